"""The benchmark runs, and gives no time to a contestant that leaves the wrong rows."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from command import ROOT

pytestmark = pytest.mark.plain_build


def run_bench(binary, command):
    path = f"{ROOT}/scripts:{os.environ['PYTHONPATH']}"
    env = {**os.environ, "LOCHAN_BIN": str(binary), "PYTHONPATH": path}
    return subprocess.run(command, env=env, capture_output=True, text=True)


def bench(binary, folder, contestants, only="load,point", *flags):
    command = [sys.executable, ROOT / "bench" / "compare.py", "--dir", folder, "--rows=10000"]
    command += ["--repetitions=1", "--commits=50", f"--only={only}", f"--contestants={contestants}"]
    done = run_bench(binary, [*command, *flags])
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines()[5:] if line]
    return done, {(row[0], row[1]): row[2] for row in rows if len(row) > 2}


def test_each_contestant_gets_a_time(lochan, tmp_path):
    contestants = "lochan,python,python-frame,copy,re-encode,delta-rs"
    done, seconds = bench(lochan.binary, tmp_path, contestants)
    assert done.returncode == 0, done.stderr
    for case in ("load", "point"):
        assert all(float(seconds[case, who]) >= 0 for who in contestants.split(","))


def test_a_peer_that_is_too_slow_is_stopped(lochan, tmp_path):
    done, seconds = bench(lochan.binary, tmp_path, "lochan,delta-rs", "point", "--peer-limit=1e-4")
    assert done.returncode == 0, done.stderr
    assert seconds["point", "delta-rs"] == "over 0.0001"
    assert "| point | delta-rs / lochan | 3 | 10 | over 0.0" in done.stdout
    assert "| not known |" in done.stdout


def test_targets_are_judged_against_the_fastest_peer_and_in_their_direction(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    import targets
    from contestants import Run
    from results import Results

    results = Results()
    times = {"lochan": 2, "copy": 0.5, "delta-rs": 30, "pyiceberg": 8, "hudi-spark": 100}
    results.add_runs("point", {who: [Run(seconds, 0)] for who, seconds in times.items()})
    outcomes = targets.judge(results)
    assert list(targets.table(outcomes))[2:] == [
        "| point | lochan / copy | at most 3 | 1.5 | 4.00 | **no** |",
        "| point | pyiceberg / lochan | 3 | 10 | 4.00 | yes |",
        "| point | hudi-spark / lochan | 15 | 50 | 50.00 | the aim too |",
    ]
    texts = [each.text for each in ElementTree.fromstring(targets.chart(outcomes))]
    assert "point: pyiceberg / lochan" in texts


def test_a_peer_without_a_time_does_not_flatter_a_ratio(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    import targets
    from contestants import Run
    from results import Result, Results

    results = Results()
    timed = {"lochan": Result([Run(2, 0)]), "pyiceberg": Result([Run(18, 0)])}
    results.add("recent", {**timed, "delta-rs": Result([Run(8, 0)], "over 20", 20)})
    results.add("nested", {**timed, "delta-rs": Result([], "failed")})
    assert list(targets.table(targets.judge(results)))[2:] == [
        "| recent | delta-rs / lochan | 3 | 10 | over 4.00 | yes |",
        "| nested | pyiceberg / lochan; delta-rs failed | 3 | 10 | 9.00 | yes |",
    ]


def test_a_worn_table_keeps_its_rows(lochan, tmp_path):
    done, seconds = bench(lochan.binary, tmp_path, "lochan", "wear", "--splices=3")
    assert done.returncode == 0, done.stderr
    assert float(seconds["worn-scan", "spliced"]) > 0


@pytest.mark.long_form
def test_the_short_mode_judges_every_target_that_needs_no_spark(lochan, tmp_path):
    command = [sys.executable, ROOT / "bench" / "compare.py", "--dir", tmp_path, "--short"]
    done = run_bench(lochan.binary, [*command, "--rows=10000", "--repetitions=1"])
    assert done.returncode == 0, done.stderr
    assert "failed" not in done.stdout
    assert len(done.stdout.split("| Holds |")[1].split("\n| ")) == 1 + 26


def test_a_write_that_changes_nothing_gets_no_time(lochan, tmp_path):
    idle = tmp_path / "idle"
    idle.write_text(f'#!/bin/sh\n[ "$1" = upsert ] || exec "{lochan.binary}" "$@"\n')
    idle.chmod(0o755)
    done, seconds = bench(idle, tmp_path, "lochan")
    assert done.returncode == 1
    assert "wrong rows" in done.stderr
    assert seconds["point", "lochan"] == "failed" != seconds["load", "lochan"]


@pytest.mark.long_form
def test_logs_scans_and_ageing_get_times(lochan, tmp_path):
    done, seconds = bench(lochan.binary, tmp_path, "lochan,copy", "mor-spread,scans,ageing")
    assert done.returncode == 0, done.stderr
    assert ("mor-spread", "copy") not in seconds
    rows = [("mor-spread", "lochan"), ("scan-plain", "pyarrow-files"), ("mor", "50")]
    assert all(float(seconds[row]) >= 0 for row in [*rows, ("scan-compacted", "lochan-5-logs")])


def test_the_record_index_gets_times(lochan, tmp_path):
    done, seconds = bench(lochan.binary, tmp_path, "lochan", "record-upsert,record-index")
    assert done.returncode == 0, done.stderr
    rows = [("record-upsert", "lochan"), ("record-load", "simple"), ("record-locate", "lochan")]
    assert all(float(seconds[row]) >= 0 for row in rows)


@pytest.mark.long_form
def test_indexes_lookups_and_advice_get_figures(lochan, tmp_path):
    small = ["--index-rows=10000", "--indexes=bloom,global-state", "--types=mor"]
    small += ["--file-groups=50", "--lookups=1"]
    done, _ = bench(lochan.binary, tmp_path, "lochan", "indexes,lookups", *small)
    assert done.returncode == 0, done.stderr
    starts = ["| spread | mor | global-state | 0.", "| uuids-random | mor | table | replay | "]
    assert all(start in done.stdout for start in [*starts, "| random | global-state | 50 | "])


def test_a_stream_gets_a_rate_and_latencies(lochan, kafka, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCHAN_BIN", str(lochan.binary))
    monkeypatch.syspath_prepend(ROOT / "bench")
    import stream

    rows = [line.split(" | ") for line in stream.compare(kafka, 2000, None, tmp_path)]
    assert ["| lochan", "2,000", "20"] in [row[:3] for row in rows]
    assert rows[-1][0] == "| 2"
    assert float(rows[-1][2]) > 0


def test_s3_gets_times_and_counts(lochan, minio, tmp_path):
    done, cells = bench(lochan.binary, tmp_path, "lochan", "s3", "--s3-groups=4")
    assert done.returncode == 0, done.stderr
    assert all(float(cells["s3-recent", who]) > 0 for who in ("lochan", "delta-rs"))
    assert cells["bucket", "4"] == cells["record", "4"] == "3"


def test_upserts_under_a_cap_get_their_peaks(lochan, tmp_path):
    done, _ = bench(lochan.binary, tmp_path, "lochan", "memory", "--memory-rows=10000")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| all inserted |") == done.stdout.count("| all updated |") == 4
