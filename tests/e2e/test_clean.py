"""Cleaning deletes what retention has given up, and nothing else."""

import shutil
import subprocess

import pytest
from faults import DATA_WRITTEN, OK, rewrite_avro
from past_table import MANUAL, PastTable
from table_files import disown, snapshot

COMMITS = "hoodie.clean.commits.retained"
ONE_COMMIT = f"--set={COMMITS}=1"
ONE_VERSION = "hoodie.clean.fileversions.retained=1"
NEWEST_ONLY = f"--set={ONE_VERSION}"
SHORT_TIMELINE = ["--set=hoodie.keep.min.commits=2", "--set=hoodie.keep.max.commits=3"]


def let_time_pass(table, zone):
    """Moving the timeline's zone east makes every instant that much older."""
    table.json("config", f"lochan.timeline.zone={zone}")


def leave_pending_clean(table):
    table.run("kill", "rename *.clean.inflight", "", ONE_VERSION, operation="clean")
    [plan] = table.timeline.glob("*.clean.requested")
    return plan


# ---- Policies ----


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ([], 5),
        ([f"{COMMITS}=2"], 3),
        (["hoodie.cleaner.commits.retained=1"], 2),
        (["clean.retain_commits=1", "clean.retain_hours=1"], 5),
        (["clean.policy=KEEP_LATEST_COMMITS", "clean.retain_commits=1", "clean.retain_hours=1"], 2),
        (["hoodie.cleaner.policy=KEEP_LATEST_FILE_VERSIONS"], 3),
        (["clean.retain_file_versions=1"], 1),
        (["hoodie.clean.hours.retained=0"], 2),
    ],
)
def test_a_write_cleans_by_the_policy(past_table, settings, kept):
    table = past_table(*(f"--set={setting}" for setting in settings))
    instants = table.versions(5)
    assert table.bases() == table.readable() == instants[-kept:]
    assert len(table.records("*.clean")) == 5 - kept


def test_the_default_keeps_ten_commits_and_a_day(past_table):
    table = past_table("--timeline-zone=-12:00")
    instants = table.versions(13)
    let_time_pass(table, "+11:00")
    assert table.json("clean")["files_deleted"] == 0
    let_time_pass(table, "+13:00")
    instants += table.versions(1, first=13)
    assert table.bases() == instants[-11:]


@pytest.mark.parametrize("retention", [f"{COMMITS}=5", "hoodie.clean.hours.retained=2"])
def test_files_outlive_the_archival_of_their_commits(past_table, retention):
    table = past_table("--timeline-zone=+01:00", f"--set={retention}", *SHORT_TIMELINE)
    instants = table.versions(4)
    let_time_pass(table, "+04:00")
    instants += table.versions(5, first=4)
    assert len(table.records("*_*.commit")) <= 3
    assert table.bases() == table.readable() == instants[-6:]


def test_the_records_are_those_that_hudi_continues_from(untended):
    instants = untended.versions(3)
    before = untended.data_files()
    dry = untended.json("clean", ONE_COMMIT, "--dry-run")
    assert (untended.data_files(), dry["instant"]) == (before, None)
    size = sum((untended.path / path).stat().st_size for path in dry["paths"])
    done = untended.json("clean", ONE_COMMIT)
    gone = sorted(before - untended.data_files())
    assert sorted(done["paths"]) == sorted(dry["paths"]) == gone
    assert (done["files_deleted"], done["bytes_deleted"]) == (len(gone), size)
    assert untended.bases() == instants[1:]

    [plan] = untended.records("*.clean.requested")
    assert untended.records("*.clean.inflight") == [plan]
    planned = plan["filePathsToBeDeletedPerPartition"]["a"]
    assert sorted(file["filePath"] for file in planned) == [str(untended.path / p) for p in gone]
    [record] = untended.records("*.clean")
    assert plan["version"] == record["version"] == 2
    assert plan["earliestInstantToRetain"]["timestamp"] == instants[-1]
    assert record["earliestCommitToRetain"] == record["lastCompletedCommitTimestamp"]
    assert record["earliestCommitToRetain"] == instants[-1]
    assert sorted(record["partitionMetadata"]["a"]["successDeleteFiles"]) == [p[2:] for p in gone]
    assert untended.json("clean", ONE_COMMIT)["instant"] is None


def test_replaced_groups_go_and_let_their_commit_be_archived(untended):
    untended.commit("1,a,old 2,b,old")
    untended.commit("2,b,changed")
    overwrite = untended.commit("1,a,new", "--all", operation="overwrite")
    assert untended.json("clean", ONE_COMMIT)["archived"] == 0
    assert untended.bases("b")
    for key in range(3, 10):
        untended.commit(f"{key},c,v")
    if "--type=mor" in untended.layout:
        untended.json("compact")
    rows = untended.rows()
    assert untended.json("clean", ONE_COMMIT, *SHORT_TIMELINE)["archived"]
    assert not list(untended.timeline.glob(f"{overwrite}*"))
    assert (untended.bases(), untended.rows()) == ([overwrite], rows)
    assert not (untended.path / "b").exists()


def test_another_writers_table_is_cleaned_only_when_asked(past_table):
    table = past_table()
    table.versions(2)
    disown(table.path)
    table.commit("1,a,x", "--index=bloom", NEWEST_ONLY)
    assert len(table.bases()) == 3
    last = table.commit("1,a,y", NEWEST_ONLY, "--set=hoodie.clean.automatic=true")
    assert table.bases() == [last]


# ---- What is kept ----


def test_a_savepoint_keeps_its_files_until_it_is_deleted(untended):
    untended.commit("1,a,old 2,b,old")
    saved = untended.commit("1,a,saved 2,b,saved")
    untended.json("savepoint", saved)
    untended.commit("2,b,new", operation="overwrite")
    instants = untended.versions(3)
    untended.json("clean", NEWEST_ONLY)
    assert untended.rows_at(saved) == "1,a,saved 2,b,saved"
    assert len(untended.bases()) == 2
    assert untended.records("*.clean")[0]["extraMetadata"]["savepointed_timestamps"] == saved
    untended.json("savepoint", saved, "--delete")
    untended.commit("3,c,v", NEWEST_ONLY, "--set=hoodie.clean.automatic=true")
    assert untended.bases() == instants[-1:]
    assert len(untended.data_files()) == 3


def test_a_running_write_keeps_what_it_read(past_table):
    table = past_table(*MANUAL)
    instants = table.versions(3)
    slow = table.pause(DATA_WRITTEN, "2,b,slow")
    instants += table.versions(2, first=3)
    table.json("clean", NEWEST_ONLY)
    assert table.bases() == instants[1:]
    assert table.records("*.clean")[0]["earliestCommitToRetain"] == instants[2]
    assert table.finish(slow).returncode == OK
    table.json("clean", NEWEST_ONLY)
    assert (table.bases(), table.rows()) == (instants[-1:], "1,a,v4 2,b,slow")


@pytest.mark.parametrize("command", ["upsert", "delete"])
def test_a_write_whose_snapshot_is_cleaned_under_it_still_finds_its_keys(lochan, untended, command):
    untended.versions(2)
    untended.commit("2,b,old")
    slow = lochan.start(command, untended.path, "-", "--input-format=csv", stdin=subprocess.PIPE)
    untended.started.append(slow)
    # This is more than a pipe holds, so the table is open by the time that it has been read.
    slow.stdin.write(b"id,p,v\n" + b"1,a,slow\n" * 50000)
    slow.stdin.flush()
    untended.versions(1, first=2)
    untended.json("clean", NEWEST_ONLY)
    errors = slow.communicate()[1]
    assert slow.returncode == 0, errors
    assert untended.rows() == ("1,a,slow 2,b,old" if command == "upsert" else "2,b,old")


def test_a_slow_compaction_keeps_its_inputs_until_it_has_expired(past_table):
    table = past_table("--type=mor", *MANUAL)
    table.commit("1,a,old 2,a,old")
    table.commit("1,a,new")
    table.json("compact", "--schedule")
    for value in range(3):
        table.commit(f"2,a,v{value}")
    assert table.json("clean", NEWEST_ONLY)["files_deleted"] == 0
    table.json("compact", "--if-due", "--set=hoodie.compact.inline.max.delta.commits=99")
    assert table.json("clean", ONE_COMMIT)["files_deleted"] == 0
    table.commit("2,a,last")
    assert table.json("clean", ONE_COMMIT)["files_deleted"] == 2
    assert table.rows() == "1,a,new 2,a,last"


def test_spare_files_go_with_their_slice(past_table):
    table = past_table(*MANUAL)
    table.versions(1)
    [base] = table.path.glob("a/*.parquet")
    file_id, _, rest = base.name.split("_")
    shutil.copy(base, base.with_name(f"{file_id}_9-9-9_{rest}"))
    base.with_name(f".{base.name}.crc").touch()
    last = table.commit("1,a,new")
    assert table.json("clean", NEWEST_ONLY)["files_deleted"] == 2
    assert [last in name for name in table.data_files()] == [True]


# ---- Cost ----


def test_a_write_looks_only_where_commits_have_expired(past_table):
    table = past_table(ONE_COMMIT)
    table.commit("1,a,old 2,b,old")
    table.versions(2)
    [base] = table.path.glob("b/*.parquet")
    older = base.with_name(base.name[:-25] + "20200101000000000.parquet")
    shutil.copy(base, older)
    table.versions(2, first=2)
    assert older.exists()
    assert table.json("clean")["paths"] == [f"b/{older.name}"]


def test_commits_that_left_nothing_to_delete_are_not_read_again(past_table):
    table = past_table(ONE_COMMIT)
    instants = [table.commit(f"{key},p{key},v") for key in range(12)]
    assert not list(table.timeline.glob("*clean*"))
    [commit] = table.timeline.glob(f"{instants[3]}_*")
    commit.write_bytes(b"damaged")
    assert "warning" not in table.write("20,z,v").stderr


# ---- Pending cleans ----


def test_a_clean_that_is_killed_is_finished_by_the_next(untended):
    untended.commit("2,b,old")
    untended.versions(2)
    untended.commit("1,a,new", "--all", operation="overwrite")
    files = untended.data_files()
    untended.states = dict(list(untended.states.items())[-2:])
    for call in untended.kills("clean", "", ONE_VERSION):
        assert untended.readable(), call
        untended.json("clean", NEWEST_ONLY)
        [record] = untended.records("*.clean")
        assert record["totalFilesDeleted"] == len(files) - 1, call
        assert (len(untended.data_files()), untended.rows()) == (1, "1,a,new"), call


def test_two_processes_may_finish_one_clean(past_table):
    table = past_table(*MANUAL)
    instants = table.versions(3)
    slow = table.pause("remove *.parquet", "", ONE_VERSION, operation="clean")
    assert table.json("clean")["resumed"] == 1
    assert table.finish(slow).returncode == OK
    assert (len(table.records("*.clean")), table.bases()) == (1, instants[-1:])


def test_the_plan_of_a_copied_table_leaves_the_original_alone(lochan, untended):
    instants = untended.versions(3)
    leave_pending_clean(untended)
    copy = PastTable(lochan, untended.path.with_name("copy"))
    copy.copy_from(untended.path)
    before = snapshot(untended.path)
    assert copy.json("clean")["resumed"] == 1
    assert (copy.bases(), copy.rows()) == (instants[-1:], "1,a,v2")
    assert snapshot(untended.path) == before


def test_a_plan_cannot_delete_what_is_needed_or_lies_outside(lochan, past_table):
    table = past_table(*MANUAL)
    instants = table.versions(2)
    outside = table.path.with_name("outside")
    shutil.copytree(table.path / "a", outside)
    bases = [{"filePath": str(path)} for path in outside.glob("*.parquet")]
    wanted = {
        "a": bases,
        "../outside": bases,
        str(outside): bases,
        ".hoodie": [{"filePath": "hoodie.properties"}, {"filePath": ".."}],
    }
    plan = leave_pending_clean(table)
    rewrite_avro(plan, lambda record: record.update(filePathsToBeDeletedPerPartition=wanted))
    assert "stays" in lochan("clean", table.path).stderr
    assert (table.bases(), table.rows(), table.pending()) == (instants[1:], "1,a,v1", [])
    assert len(list(outside.glob("*.parquet"))) == 2


def test_an_empty_plan_is_withdrawn_by_the_next_write(past_table):
    table = past_table()
    table.versions(1)
    (table.timeline / "20200101000000000.clean.requested").touch()
    assert "withdrew" in table.write("2,a,v").stderr
    table.assert_tidy()


def test_a_plan_that_hudi_is_still_writing_is_left_alone(past_table):
    table = past_table()
    table.versions(1)
    plan = table.timeline / f"{max(table.times())[1]}1.clean.requested"
    plan.touch()
    patient = "--set=hoodie.client.heartbeat.interval_in_ms=3600000"
    assert "withdrew" not in table.write("2,a,v", patient).stderr
    assert plan.exists()
