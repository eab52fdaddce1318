"""Compaction and clustering: when they run, and what becomes of a plan that is not finished."""

import datetime as dt
import os
import random
import shutil
import signal
import subprocess

import pyarrow.parquet as pq
import pytest

LAYOUT = ["--key", "id", "--partition", "p", "--order-by", "ts"]
MANUAL = "hoodie.compact.inline=false"
COMPACT = "hoodie.compact.inline."


def sets(*settings):
    return [word for setting in settings for word in ("--set", setting)]


class Orders:
    """A table of eight rows in two partitions, and what it should hold."""

    def __init__(self, lochan, path, *settings, type="mor"):
        self.lochan, self.path, self.versions = lochan, path, {}
        self.update(*range(8), flags=[*LAYOUT, "--type", type, *sets(*settings)])

    def update(self, *ids, flags=(), operation="upsert", **options):
        batch = [{"id": id, "p": "ab"[id % 2], "ts": self.versions.get(id, 0) + 1} for id in ids]
        result = self.lochan.write(operation, self.path, batch, *flags, **options)
        self.versions |= {row["id"]: row["ts"] for row in batch}
        return result

    def check(self, *flags):
        found = self.lochan.scan(self.path, *flags).to_pylist()
        assert sorted((row["id"], row["ts"]) for row in found) == sorted(self.versions.items())

    def pending(self):
        return [entry["action"] for entry in self.lochan.json("describe", self.path)["pending"]]

    def compactions(self, writes):
        """Which of so many writes, counted from 1, are followed by a compaction."""
        return [n for n in range(1, writes + 1) if self.update(n % 8)["compaction"]]


@pytest.fixture
def faulty(build):
    def start(fault, when, service, table):
        command = [build / "faulty_write", fault, str(when), service, table, "-", "threads=1"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    return start


def stopped(process):
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    return process


def finish(process):
    process.send_signal(signal.SIGCONT)
    process.communicate()
    return process.returncode


def test_compaction_changes_no_row_and_no_commit_time(lochan, table):
    orders = Orders(lochan, table, MANUAL)
    orders.update(0, 1)
    orders.update(0)
    columns = ["--columns", "id,ts,_hoodie_commit_time,_hoodie_commit_seqno"]
    before = lochan.scan(table, *columns).sort_by("id")
    assert lochan.json("describe", table)["uncompacted_commits"] == 3
    preview = lochan.json("compact", table, "--dry-run")
    assert (preview["instant"], preview["file_groups"], preview["log_files"]) == (None, 2, 3)
    assert lochan.json("compact", table)["files_written"] == 2
    assert lochan.scan(table, *columns).sort_by("id") == before
    described = lochan.json("describe", table)
    assert (described["logs"], described["uncompacted_commits"]) == (0, 0)
    assert lochan.json("compact", table)["instant"] is None


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], [4]),
        ([MANUAL], []),
        (["hoodie.compact.inline=true", COMPACT + "max.delta.commits=3"], [2, 5]),
        (["compaction.delta_commits=2"], [1, 3, 5]),
        (["hoodie.compact.trigger.strategy=TIME_ELAPSED"], []),
        (
            [COMPACT + "trigger.strategy=TIME_ELAPSED", COMPACT + "max.delta.seconds=0"],
            [1, 2, 3, 4, 5],
        ),
        ([COMPACT + "trigger.strategy=NUM_AND_TIME"], []),
        ([COMPACT + "trigger.strategy=NUM_AND_TIME", COMPACT + "max.delta.seconds=0"], [4]),
        ([COMPACT + "trigger.strategy=NUM_OR_TIME"], [4]),
        (
            [COMPACT + "trigger.strategy=NUM_OR_TIME", COMPACT + "max.delta.seconds=0"],
            [1, 2, 3, 4, 5],
        ),
    ],
)
def test_triggers(lochan, table, settings, expected):
    orders = Orders(lochan, table, *settings)
    assert orders.compactions(5) == expected
    orders.check()


def test_the_window_holds_back_all_but_the_plain_command(lochan, table):
    def window(begin_hours, end_hours, zone):
        now = dt.datetime.now(dt.UTC)
        begin, end = (now + dt.timedelta(hours=hours) for hours in (begin_hours, end_hours))
        span = f"lochan.compact.window={begin:%H:%M}-{end:%H:%M}"
        lochan("config", table, span, f"lochan.compact.window.zone={zone}")

    orders = Orders(lochan, table, COMPACT + "max.delta.commits=1")
    for hours, zone, is_open in [
        ((1, -1), "UTC", False),
        ((-1, 1), "+08:00", False),
        ((7, 9), "+08:00", True),
        ((2, 1), "UTC", True),
        ((1, 2), "UTC", False),
    ]:
        window(*hours, zone)
        assert bool(orders.compactions(1)) == is_open
    assert lochan.json("compact", table, "--if-due")["instant"] is None
    assert lochan.json("compact", table)["completion"]
    assert "22:00-06:00" in lochan("config", table, "lochan.compact.window=9-5", status=2).stderr


def test_writes_go_on_between_a_plan_and_its_run(lochan, table):
    orders = Orders(lochan, table, "hoodie.compact.schedule.inline=true")
    assert orders.compactions(4) == [4]
    orders.update(0, 1, 20)
    assert orders.pending() == ["compaction"]
    orders.check()
    assert lochan.json("compact", table, "--if-due")["resumed"] == 1
    assert lochan.json("describe", table)["logs"] == 2
    orders.check()


def test_writes_go_on_beside_a_running_compaction(lochan, table, faulty):
    orders = Orders(lochan, table, MANUAL)
    orders.update(0, 1)
    compactor = stopped(faulty("stop", "open *.parquet", "compact", table))
    orders.update(0, 2, 21, flags=sets("hoodie.write.num.retries.on.conflict.failures=0"))
    assert lochan.json("compact", table)["resumed"] == 0
    assert finish(compactor) == 0
    assert orders.pending() == []
    orders.check()


def test_an_overwrite_during_a_compaction_stands(lochan, table, faulty):
    orders = Orders(lochan, table, MANUAL)
    orders.update(0, 1)
    lochan("compact", table, "--schedule")
    orders.versions = {id: ts for id, ts in orders.versions.items() if id % 2}
    orders.update(2, operation="overwrite")
    assert lochan.json("compact", table)["files_written"] == 1
    orders.check()


@pytest.mark.parametrize("is_inline", [True, False])
def test_a_killed_compaction_is_finished_and_twenty_commits_follow(
    lochan, table, faulty, is_inline
):
    orders = Orders(lochan, table, *[MANUAL] * (not is_inline))
    orders.update(0, 1)
    faulty("kill", "rename *.commit", "compact", table).communicate()
    assert lochan.json("describe", table)["pending_compactions"] == 1
    for n in range(20):
        orders.update(n % 10)
        orders.check()
    assert lochan.json("describe", table)["pending_compactions"] == (not is_inline)
    assert lochan.json("compact", table)["resumed"] == (not is_inline)
    orders.check("--read-optimized")


@pytest.mark.parametrize("service", ["compact", "cluster"])
@pytest.mark.parametrize("fault", ["kill", "fail"])
def test_a_fault_at_any_step_loses_nothing(lochan, table, tmp_path, faulty, service, fault):
    orders = Orders(lochan, table, MANUAL)
    orders.update(8, operation="insert", flags=["--bulk"])
    orders.update(0)
    versions = orders.versions
    orders.path = tmp_path / "copy"
    shutil.copytree(table, orders.path)
    calls = faulty("none", 0, service, orders.path).communicate()[0].count(b"\n")
    assert calls > 20
    for call in range(1, calls + 1, 2):
        shutil.rmtree(orders.path)
        shutil.copytree(table, orders.path)
        orders.versions = dict(versions)
        faulty(fault, call, service, orders.path).communicate()
        orders.update(2)
        lochan(service, orders.path)
        assert orders.pending() == []
        orders.check()


def test_a_service_that_fails_leaves_the_write_committed(lochan, table):
    settings = ["hoodie.clustering.inline=true", "hoodie.clustering.inline.max.commits=1"]
    settings.append("hoodie.clustering.plan.strategy.sort.columns=absent")
    batch = lochan.batch([{"id": 1, "p": "a", "ts": 1}])
    done = lochan("upsert", table, batch, *LAYOUT, *sets(*settings))
    assert "committed, but clustering failed" in done.stderr
    assert lochan.scan(table).num_rows == 1


@pytest.mark.parametrize("type", ["cow", "mor"])
def test_clustering_merges_small_files(lochan, table, type):
    orders = Orders(lochan, table, MANUAL, type=type)
    for id in (10, 12):
        orders.update(id, operation="insert", flags=["--bulk"])
    orders.update(0, 10)
    columns = ["--columns", "id,_hoodie_commit_time,_hoodie_commit_seqno,_hoodie_record_key"]
    before = lochan.scan(table, *columns).sort_by("id")
    result = lochan.json("cluster", table)
    assert (result["file_groups"], result["files_written"]) == (3, 1)
    assert lochan.scan(table, *columns).sort_by("id") == before
    assert lochan.json("cluster", table)["instant"] is None
    assert orders.update(0, 12)["updated"] == 2
    orders.check()


def test_inline_clustering(lochan, table):
    orders = Orders(lochan, table, "hoodie.clustering.inline=true", type="cow")
    results = [orders.update(id, operation="insert", flags=["--bulk"]) for id in range(10, 26, 2)]
    assert [n for n, result in enumerate(results) if result["clustering"]] == [2, 6]
    orders.check()


@pytest.mark.parametrize("memory", ["1M", "64M"])
def test_clustering_sorts_across_files(lochan, table, memory):
    rng = random.Random(1)
    cities = [None, "", "Oslo", "Łódź"]
    rows = [{"id": id, "city": rng.choice(cities), "n": rng.random()} for id in range(40_000)]
    for half in (rows[::2], rows[1::2]):
        lochan.write("insert", table, half, "--key", "id", "--bulk")
    size = sets("hoodie.clustering.plan.strategy.target.file.max.bytes=400000")
    result = lochan.json("cluster", table, "--sort-by", "City,n", "--memory", memory, *size)
    files = [pq.read_table(path) for path in table.glob(f"*_{result['instant']}.parquet")]
    assert len(files) == result["files_written"] > 1

    def order(row):
        return cities.index(row["city"]), row["n"]

    parts = [file.select(["id", "city", "n"]).to_pylist() for file in files]
    parts.sort(key=lambda part: order(part[0]))
    assert [row for part in parts for row in part] == sorted(rows, key=order)


def test_a_pending_clustering_shuts_out_writes_to_its_files(lochan, table):
    orders = Orders(lochan, table, type="cow")
    orders.update(10, operation="insert", flags=["--bulk"])
    assert lochan.json("cluster", table, "--schedule")["completion"] is None
    no_retry = sets("hoodie.write.num.retries.on.conflict.failures=0")
    batch = lochan.batch([{"id": 0, "p": "a", "ts": 9}])
    assert "lochan cluster" in lochan("upsert", table, batch, *no_retry, status=4).stderr
    orders.update(1, 12, flags=no_retry)
    assert lochan.json("cluster", table)["resumed"] == 1
    orders.update(0)
    orders.check()


@pytest.mark.parametrize("service", [["compact"], ["cluster", "--sort-by", "id"]])
def test_a_copied_tables_plan_leaves_the_original_alone(lochan, table, tmp_path, service):
    orders = Orders(lochan, table, MANUAL)
    orders.update(0)
    lochan(service[0], table, *service[1:], "--schedule")
    orders.path = shutil.copytree(table, tmp_path / "copy")
    shutil.rmtree(table)
    assert lochan.json(service[0], orders.path)["resumed"] == 1
    assert not table.exists()
    orders.check("--read-optimized")


@pytest.mark.parametrize("service", [["compact"], ["cluster", "--sort-by=ts"]])
def test_a_dry_run_counts_the_plan_that_is_waiting(lochan, table, service):
    Orders(lochan, table, MANUAL).update(0, 1)
    lochan.json(*service, table, "--schedule")
    preview, done = lochan.json(*service, table, "--dry-run"), lochan.json(*service, table)
    for result in (preview, done):
        assert (result["resumed"], result["file_groups"], result["log_files"]) == (1, 2, 2)


def test_a_sort_is_not_lost_to_a_waiting_plan(lochan, table):
    orders = Orders(lochan, table, MANUAL)
    orders.update(0, 1)
    lochan.json("compact", table, "--schedule")
    assert "left unsorted" in lochan("cluster", table, "--sort-by=ts").stderr
    lochan.json("compact", table)
    lochan.json("cluster", table, "--sort-by=id", "--schedule")
    assert lochan.json("cluster", table, "--sort-by=ts,id")["resumed"] == 1
    assert lochan.scan(table)["id"].to_pylist() == [2, 4, 6, 0, 3, 5, 7, 1]
