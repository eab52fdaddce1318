"""The tasks of a split write make the logs of the record index and of secondary indexes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from key_indexes import DROP, SECONDARY, entries, places, secondary_keys
from metadata_audit import audit
from split_runner import LAYOUT, Runner, cut, in_order, orders, rows_of

import lochan as package
from lochan import Table

pytestmark = pytest.mark.plain_build

ENABLE = "hoodie.metadata.record.index.enable"
GROUPS = "hoodie.metadata.record.index.min.filegroup.count"
FORMS = {
    "record": {"index": "record", "options": {GROUPS: 3}},
    "bloom": {"table_version": 9, "options": {GROUPS: 3, ENABLE: True}},
    "partitioned": {"index": "partitioned-record", "table_version": 9},
}
ROUNDS = ["collecting", "indexing"]


class Watcher(Runner):
    """Notes the drafts, so as to tell whether the commit used them or read the keys itself."""

    def __init__(self, table, **keywords):
        super().__init__(after={"indexing": self._keep_drafts}, **keywords)
        self.table, self.drafts = table, []

    def _keep_drafts(self):
        # A second link keeps each inode from being used again.
        for path in self.table.glob(".hoodie/.drafts/*/*/*/*"):
            self.drafts.append(self.table.with_name(f"{path.parts[-3]}{path.name}"))
            self.drafts[-1].hardlink_to(path)

    def logs(self, instant):
        """For each log with entries, its partition and whether a task wrote it."""
        found = self.table.glob(f".hoodie/metadata/*_index*/.*_{instant}.log.1_0-1-0")
        return {(path.parent.name, any(map(path.samefile, self.drafts))) for path in found}


def load(lochan, table, form="record", **keywords):
    Table(table).upsert(orders(range(100)), **LAYOUT, **FORMS[form], **keywords)
    if form != "partitioned":
        lochan("config", table, f"{SECONDARY}=v")


def check_indexes(lochan, table, form="record"):
    rows = Table(table).scan(meta=True).to_arrow()
    assert sorted(entries(lochan, table, "record_index")) == places(rows)
    if form != "partitioned":
        expected = sorted(f"{row['v']}${row['id']}" for row in rows.to_pylist())
        assert secondary_keys(lochan, table, "v") == expected
    lochan("check", table)


def marked(rows, deleted):
    return rows.append_column("_hoodie_is_deleted", [[deleted] * len(rows)])


def changes(roams):
    """Deletes, updates, new keys and new partitions; and keys that move, if they may."""
    kept = [orders(range(20, 60), ts=2), orders(range(100, 400), ts=2, parts="abcd")]
    kept += [orders(range(60, 80), ts=2, parts="ba")] * roams
    rows = [marked(orders(range(20), ts=2), True), *(marked(each, False) for each in kept)]
    return cut(pa.concat_tables(rows), 3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_tasks_write_the_logs_and_stragglers_add_none(lochan, table, form, kind):
    load(lochan, table, form, type=kind)
    run = Watcher(table)
    report = run("upsert", table, changes(roams=form != "bloom"), task_size="8K")
    assert [stage for stage, count in run.rounds[-2:] if count > 1] == ROUNDS
    names = ["record_index", *["secondary_index_v"] * (form != "partitioned")]
    assert run.logs(report.instant) == {(name, True) for name in names}
    files = set(table.glob(".hoodie/metadata/**/*"))
    run.run_stragglers()
    assert set(table.glob(".hoodie/metadata/**/*")) == files
    check_indexes(lochan, table, form)


def test_hudi_finds_the_keys_of_a_first_write_and_of_the_next(lochan, spark, table):
    run = Runner()
    run("insert", table, cut(orders(range(100)), 2), **LAYOUT, **FORMS["record"])
    lochan("config", table, f"{SECONDARY}=p")
    run("upsert", table, changes(roams=True), task_size="8K")
    run.run_stragglers()
    assert [stage for stage, _ in run.rounds].count("indexing") == 2
    assert audit(spark, table, gone_keys=map(str, range(20))) == []


def test_updates_alone_need_no_further_round(table):
    Table(table).upsert(orders(range(100)), **LAYOUT, **FORMS["record"])
    run = Runner()
    run("upsert", table, [orders(range(100), ts=2)])
    assert run.rounds[-1][0] == "writing"


def test_entries_spill_in_little_memory(lochan, table):
    load(lochan, table)
    run = Watcher(table)
    report = run("upsert", table, [orders(range(8000), ts=2)], memory="1M", task_size="1G")
    assert run.logs(report.instant) == {("record_index", True), ("secondary_index_v", True)}
    check_indexes(lochan, table)


@pytest.mark.parametrize("stage", ROUNDS)
def test_a_rival_with_the_same_keys_causes_a_retry(lochan, table, stage):
    load(lochan, table)
    rival = orders(range(90, 110), ts=3, parts="z")
    run = Watcher(table, before={stage: lambda: Table(table).upsert(rival)})
    report = run("upsert", table, [orders(range(100, 120), ts=2)], task_size="1M")
    assert [each for each, _ in run.rounds].count("indexing") == 2
    assert run.logs(report.instant) == {("record_index", True), ("secondary_index_v", True)}
    expected = [orders(range(90)), rival, orders(range(110, 120), ts=2)]
    assert rows_of(table) == in_order(pa.concat_tables(expected))
    check_indexes(lochan, table)


@pytest.mark.parametrize("stage", ROUNDS)
def test_drafts_for_an_index_that_was_built_again_are_not_used(lochan, table, stage):
    def rebuild():
        lochan("config", table, f"{DROP}=record_index")
        lochan("config", table, f"{ENABLE}=true", f"{GROUPS}=5")
        lochan("config", table, f"{SECONDARY}=v")

    load(lochan, table, "bloom")
    run = Watcher(table, before={stage: rebuild})
    report = run("upsert", table, [orders(range(90, 200), ts=2)], task_size="1M")
    assert run.logs(report.instant) == {("record_index", False), ("secondary_index_v", False)}
    check_indexes(lochan, table)


@pytest.mark.parametrize("stage", ROUNDS)
def test_an_index_that_is_dropped_stays_dropped(lochan, table, stage):
    load(lochan, table, "bloom")
    run = Runner(before={stage: lambda: lochan("config", table, f"{DROP}=record_index")})
    run("upsert", table, [orders(range(200), ts=2)], task_size="1M")
    assert not list(table.glob(".hoodie/metadata/*_index*"))
    assert rows_of(table) == in_order(orders(range(200), ts=2))
    lochan("check", table)


@pytest.mark.parametrize("second", ["stored", "in the batch", "a rival's"])
def test_a_second_place_for_a_key_is_refused(lochan, table, second):
    load(lochan, table, "bloom")
    key = 7 if second == "stored" else 700
    there = orders([key], parts="y")
    rivals = {"indexing": lambda: Table(table).upsert(there)} if second == "a rival's" else {}
    parts = [orders([key], parts="z"), *[there] * (second == "in the batch")]
    with pytest.raises(package.RefusedError, match=f"the key {key} would be in the partitions"):
        Runner(before=rivals)("upsert", table, parts)
    assert not list(table.glob("z/*.parquet"))
    check_indexes(lochan, table)


def test_a_key_may_leave_one_tasks_partition_for_anothers(lochan, table):
    load(lochan, table, "bloom")
    parts = [marked(orders([0], ts=2), True), marked(orders([0], ts=2, parts="z"), False)]
    run = Runner()
    run("upsert", table, parts, task_size="1K")
    assert run.rounds[-1] == ("collecting", 2)
    assert ("0", "z") in [place[:2] for place in entries(lochan, table, "record_index")]
    check_indexes(lochan, table)


def test_giving_up_after_the_last_round_leaves_nothing(lochan, table):
    def interrupt():
        raise KeyboardInterrupt

    load(lochan, table)
    files = {path for path in table.rglob("*") if path.is_file()}
    with pytest.raises(KeyboardInterrupt):
        Runner(after={"indexing": interrupt})("upsert", table, changes(roams=True), task_size="1M")
    assert {path for path in table.rglob("*") if path.is_file()} == files


DYING_DRIVER = """
import os, signal, sys
from pathlib import Path
from split_runner import Runner, orders

def die_at_the_lock(stage, done, total):
    if stage == "waiting for the lock":
        os.kill(os.getpid(), signal.SIGKILL)

run = Runner(after={"indexing": Path(sys.argv[1], ".hoodie/lock").touch})
run("upsert", sys.argv[1], [orders(range(50, 200), ts=2, parts="ba")], progress=die_at_the_lock)
"""


def test_a_driver_that_dies_with_the_logs_in_place_is_rolled_back(lochan, table):
    load(lochan, table)
    files = set(table.rglob("*"))
    env = {**os.environ, "PYTHONPATH": f"{Path(__file__).parent}:{os.environ['PYTHONPATH']}"}
    done = subprocess.run([sys.executable, "-c", DYING_DRIVER, table], env=env)
    assert done.returncode == -signal.SIGKILL
    logs = set(table.glob(".hoodie/metadata/*_index*/*")) - files
    assert {path.parent.name for path in logs} == {"record_index", "secondary_index_v"}
    assert not [path for path in table.glob(".hoodie/.drafts/**/*") if path.is_file()]
    (table / ".hoodie/lock").unlink()
    with pytest.warns(package.TableWarning, match="rolled back"):
        Table(table).upsert(orders([150], ts=3))
    assert not any(path.exists() for path in logs)
    assert rows_of(table) == in_order(pa.concat_tables([orders(range(100)), orders([150], ts=3)]))
    check_indexes(lochan, table)
