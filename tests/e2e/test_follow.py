"""One table following another."""

import random

import pytest
from messages import order


@pytest.fixture
def follow(lochan, table, tmp_path):
    def run(*flags, status=0):
        copy = tmp_path / "copy"
        done = lochan("ingest", copy, f"--from=table:{table}", "--once", *flags, status=status)
        return done.stderr if status else sorted(lochan.scan(copy).to_pylist(), key=by_id)

    return run


def by_id(row):
    return row["id"]


@pytest.mark.parametrize(
    "layout", [[], ["--partition="], ["--partition=note", "--index=global-bloom"]]
)
def test_a_copy_equals_the_matching_rows(lochan, table, follow, table_type, layout):
    chance, rows = random.Random(table_type), {}
    for ts in range(7):
        keys = chance.sample(range(20), 8)
        batch = [
            order(key, chance.choice("ab"), ts, chance.choice(["x", "y", "z", None]))
            for key in keys
        ]
        marked = [row | {"_hoodie_is_deleted": ts > 0 and chance.random() < 0.3} for row in batch]
        lochan.write("upsert", table, marked, "--key=id", "--partition=p", "--index=global-bloom")
        for row in marked:
            rows.pop(row["id"], None)
            if not row["_hoodie_is_deleted"] and row["note"] in ("x", "y"):
                rows[row["id"]] = {name: row[name] for name in ("note", "id", "p")}
        if ts % 3 != 1:
            copied = follow("--columns=note,id,p", "--where=note <> 'z' AND ts >= 0", *layout)
            assert copied == sorted(rows.values(), key=by_id)


def test_a_copy_keeps_its_own_columns_if_told_to(lochan, table, follow, tmp_path, table_type):
    lochan.write("upsert", table, [order(1), order(2)], "--key=id")
    follow(f"--type={table_type}")
    lochan.write("upsert", tmp_path / "copy", [order(1) | {"own": 5}], "--add-columns")
    marked = [order(key, note="new") | {"_hoodie_is_deleted": key == 2} for key in (1, 2, 3)]
    lochan.write("upsert", table, marked)
    copied = [(row["id"], row["note"], row["own"]) for row in follow("--missing=keep")]
    assert copied == [(1, "new", 5), (3, "new", None)]


def test_a_copy_follows_added_columns_and_commits_only_for_news(lochan, table, follow, tmp_path):
    lochan.write("upsert", table, [order(1)], "--key=id")
    follow()
    follow()
    lochan.write("upsert", table, [order(2) | {"extra": 5}], "--add-columns")
    assert [row["extra"] for row in follow()] == [None, 5]
    assert len(lochan.json("timeline", tmp_path / "copy")["instants"]) == 2


def test_a_layout_that_would_keep_old_rows_is_refused(lochan, table, follow):
    lochan.write("upsert", table, [order(1)], "--key=id", "--partition=p")
    assert "global index" in follow("--partition=note", status=3)
    assert "lacks id" in follow("--key=ts", status=3)


def test_a_copy_can_start_at_the_latest_commit_and_be_reset(lochan, table, follow):
    lochan.write("upsert", table, [order(1)], "--key=id")
    assert follow("--start=latest") == []
    lochan.write("upsert", table, [order(2)])
    assert follow("--start=latest") == [order(2)]
    assert follow("--reset") == [order(2)]
    assert follow() == [order(1), order(2)]


def test_a_reset_applies_a_new_condition_to_old_rows(lochan, table, follow):
    lochan.write("upsert", table, [order(1), order(2)], "--key=id")
    assert follow("--where=id = 1") == [order(1)]
    follow("--where=id = 2", "--reset")
    assert follow("--where=id = 2") == [order(2)]
