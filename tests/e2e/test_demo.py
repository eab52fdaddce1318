"""scripts/demo leaves the table that it says it does."""

import subprocess

from command import ROOT


def test_demo(lochan, tmp_path):
    demo = [ROOT / "scripts" / "demo", "--with", lochan.binary, tmp_path]
    done = subprocess.run(demo, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    table = tmp_path / "orders"
    old, new = sorted(table.glob("2025-07-06/*.parquet"), key=lambda file: file.stem[-17:])
    assert old.name.split("_")[0] == new.name.split("_")[0]
    first, second = old.stem[-17:], new.stem[-17:]

    rows = lochan.scan(table, "--meta").sort_by("order_id").to_pydict()
    assert rows["order_id"] == [1001, 1002, 1003, 1004]
    assert rows["status"] == ["PAID", "CREATED", "CREATED", "CREATED"]
    assert rows["_hoodie_commit_time"] == [second, first, first, second]
    assert rows["_hoodie_file_name"] == [new.name] * 4

    for instant in (first, second):
        states = [file.name for file in table.glob(f".hoodie/timeline/{instant}*")]
        kinds = sorted(name.split(".", 1)[1] for name in states)
        assert kinds == ["commit", "commit.requested", "inflight"]
        assert all(name in done.stdout for name in [*states, old.name, new.name])
