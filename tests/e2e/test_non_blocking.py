"""Non-blocking writers: what goes through side by side, and what must still conflict."""

import itertools
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import THOROUGH
from faults import (
    CONFLICT,
    FILE_WRITTEN,
    LAYOUT,
    NO_RETRIES,
    NON_BLOCKING,
    OK,
)
from messages import MessageFile, canal, order
from ordered_table import MANUAL, METADATA, MODE, OPTIMISTIC, STORED, OrderedTable
from split_runner import Runner, orders, rows_of


@pytest.fixture
def make(lochan, table):
    made = []

    def make(*flags, path=table, ordered=True):
        made.append(OrderedTable(lochan, path))
        made[-1].write(STORED, *MODE, MANUAL, *["--order-by=ts"] * ordered, *flags)
        return made[-1]

    yield make
    for each in made:
        each.stop_all()


# Ours begins, the rivals run, and ours commits: at once, or after it has lost a conflict.
RACES = {
    "other keys": ("upsert 1,a,20,ours", ["upsert 3,a,20,rival"], False),
    "ours is newer": ("upsert 1,a,30,ours", ["upsert 1,a,20,rival"], False),
    "ours is older": ("upsert 1,a,20,ours", ["upsert 1,a,30,rival"], False),
    "empty bucket": ("upsert 2,a,30,ours", ["upsert 2,a,20,rival 4,a,20,rival"], False),
    "new partition": ("upsert 1,b,20,ours 3,b,20,ours", ["upsert 1,b,30,rival"], False),
    "we delete a new key": ("delete 2,b,30,", ["upsert 2,b,20,rival 4,b,20,rival"], False),
    "newer delete": ("upsert 1,a,20,ours 3,a,20,ours", ["delete 1,a,30,"], False),
    "other key erased": ("upsert 1,a,20,ours", ["erase 3,a"], False),
    "both erase": ("erase 1,a", ["erase 1,a"], False),
    "compaction": ("upsert 1,a,30,ours 2,a,1,ours", ["upsert 1,a,20,rival", "compact"], False),
    "plan": ("upsert 1,a,30,ours 2,a,1,ours", ["upsert 2,a,2,rival", "schedule"], False),
    "rival patches": ("upsert 1,a,20,ours", ["patch 1,a,30"], False),
    "rival inserts a base file": ("upsert 2,a,20,ours", ["insert 2,a,20,rival 4,a,1,rival"], False),
    "optimistic rival": ("upsert 1,a,30,ours", ["optimistic 1,a,20,rival"], False),
    "tie": ("upsert 1,a,20,ours", ["upsert 1,a,20,rival"], True),
    "tie with a delete": ("delete 1,a,20,", ["upsert 1,a,20,rival"], True),
    "tie, then compaction": ("upsert 1,a,20,ours", ["upsert 1,a,20,rival", "compact"], True),
    "our key is erased": ("upsert 1,a,20,ours", ["erase 1,a"], True),
    "we erase": ("erase 1,a", ["upsert 1,a,20,rival"], True),
    "we patch": ("patch 1,a,30", ["upsert 1,a,20,rival"], True),
    "we insert": ("insert 5,a,30,ours", ["upsert 5,a,20,rival"], True),
    "we insert a base file": ("insert 2,a,30,ours", ["upsert 2,a,20,rival"], True),
    "we are optimistic": ("optimistic 1,a,20,ours", ["upsert 3,a,20,rival"], True),
    "rival makes another group": ("upsert 2,a,30,ours", ["optimistic 2,a,20,rival"], True),
    "rival overwrites": ("upsert 1,a,20,ours", ["overwrite 2,a,20,rival"], True),
}


@pytest.mark.parametrize("race", RACES)
def test_a_race_ends_as_if_the_rivals_had_gone_first(lochan, make, tmp_path, race):
    ours, rivals, conflicts = RACES[race]
    table, serial = make(*METADATA), make(path=tmp_path / "serial")
    for text in (*rivals, ours):
        serial.step(text)
    paused = table.begin(ours, NO_RETRIES)
    for text in rivals:
        table.step(text)
    done = table.finish(paused)
    assert done.returncode == (CONFLICT if conflicts else OK), done.stderr
    if conflicts:
        table.step(ours)
    assert table.rows() == serial.rows()
    lochan("compact", table.path)
    assert table.rows() == serial.rows()
    table.assert_sound()


@pytest.mark.parametrize(
    ("first", "conflicts"), [("upsert 1,a,20,first", False), ("erase 1,a", True)]
)
def test_the_writer_that_began_last_wins_a_tie_at_once(make, first, conflicts):
    table = make()
    earlier, later = table.begin(first), table.begin("upsert 1,a,20,second", NO_RETRIES)
    assert table.finish(earlier).returncode == OK
    assert table.finish(later).returncode == (CONFLICT if conflicts else OK)
    assert table.rows() == ("" if conflicts else "1,a,20,second ") + "3,a,10,old"


@pytest.mark.parametrize("shared", [[], [1], [2999]])
def test_without_an_ordering_field_only_an_overtaken_key_is_written_again(make, shared):
    """The keys outgrow the memory, so the logs are compared a shard at a time."""
    table = make(ordered=False)
    ours = " ".join(f"{key},a,1,ours" for key in range(1, 6000, 2))
    paused = table.begin(f"upsert {ours}", "memory=1M")
    table.step("upsert " + " ".join(f"{key},a,2,rival" for key in [6001, *shared]))
    done = table.finish(paused)
    assert done.returncode == OK
    assert bool(re.search(r"^remove .*inflight$", done.stdout, re.MULTILINE)) == bool(shared)
    assert table.rows().split() == sorted([*ours.split(), "6001,a,2,rival"])


def test_a_write_that_had_to_look_at_a_slice_still_blocks_nobody(make):
    table = make()
    table.step("erase 3,a")
    paused = table.begin("upsert 1,a,5,stale 5,a,5,ours", NO_RETRIES)
    table.step("upsert 7,a,20,rival")
    assert table.finish(paused).returncode == OK
    assert table.rows() == "1,a,10,old 5,a,5,ours 7,a,20,rival"


def test_a_rivals_log_that_hudi_has_cleaned_away_is_a_conflict(lochan, make):
    table = make()
    paused = table.begin("upsert 1,a,20,ours")
    table.step("upsert 1,a,20,rival")
    lochan("compact", table.path)
    for log in table.path.glob("a/.*.log.*"):  # lochan's own cleaner would wait for the write.
        if table.pending()[0] not in log.name:
            log.unlink()
    assert table.finish(paused).returncode == OK
    assert table.rows() == "1,a,20,ours 3,a,10,old"


@pytest.mark.parametrize(
    "index",
    [
        ["--set=hoodie.metadata.record.index.enable=true"],
        [
            "--set=hoodie.metadata.record.index.enable=true",
            "--set=hoodie.metadata.index.secondary.column=v",
        ],
    ],
    ids=["record", "secondary"],
)
def test_an_index_that_follows_keys_brings_conflicts_back(make, index):
    table = make(*METADATA, *index)
    paused = table.begin("upsert 1,a,30,old", NO_RETRIES)
    table.step("delete 1,a,20,")
    done = table.finish(paused)
    assert done.returncode == CONFLICT and "_index" in done.stderr
    table.step("upsert 1,a,30,old 2,b,1,new")
    assert table.rows() == "1,a,30,old 2,b,1,new 3,a,10,old"
    table.assert_sound()


def test_a_delete_by_condition_sees_what_was_written_meanwhile(make):
    table = make()
    paused = table.pause(FILE_WRITTEN, "v = 'old'", operation="delete-where")
    table.step("upsert 1,a,20,rival 5,a,20,old")
    assert table.finish(paused).returncode == OK
    assert table.rows() == "1,a,20,rival"


def test_a_delete_without_a_partition_value_is_warned_of(lochan, make):
    table = make()
    found = table.all_files()
    done = lochan("delete", table.path, "-", "--input-format=csv", input="id,p\n1,\n")
    assert "1 of the deletes have no partition value" in done.stderr
    assert table.all_files() == found


def test_a_batch_id_and_the_schema_are_still_guarded(lochan, make):
    table = make()
    twin = table.begin("upsert 5,a,1,twin", "batch-id=7")
    narrow = table.begin("upsert 7,a,1,narrow")
    table.write("9,a,1,first", "--batch-id=7")
    assert table.finish(twin).returncode == OK
    wider = {"id": [1], "p": ["a"], "ts": [20], "v": ["wide"], "w": [5]}
    lochan.write("upsert", table.path, wider, "--add-columns")
    assert table.finish(narrow).returncode == CONFLICT
    assert table.rows() == "1,a,20,wide,5 3,a,10,old, 9,a,1,first,"


def test_an_incremental_read_delivers_each_write_once(lochan, make):
    table = make()

    def poll(since):
        done = lochan("scan", table.path, "--since", since)
        return sorted(done.stdout.split()[1:]), max(ended for _, ended in table.times())

    _, position = poll("20000101000000000")
    paused = table.begin("upsert 1,a,20,lost 3,a,40,ours 2,b,1,ours", NO_RETRIES)
    table.step("upsert 1,a,30,rival 3,a,30,rival")
    rows, position = poll(position)
    assert rows == ["1,a,30,rival", "3,a,30,rival"]
    table.step("compact")
    assert table.finish(paused).returncode == OK
    assert poll(position)[0] == ["2,b,1,ours", "3,a,40,ours"]


@pytest.mark.parametrize("undone", ["killed", "rolled back"])
def test_undoing_one_writer_of_a_new_group_spares_the_other(lochan, make, undone):
    table = make(*METADATA)
    first, second = table.begin("upsert 1,b,1,first"), table.begin("upsert 3,b,1,second")
    if undone == "killed":
        second.kill()
    table.finish(second)
    assert table.finish(first).returncode == OK
    if undone == "rolled back":
        lochan("rollback", table.path, max(table.times())[0])
    table.step("upsert 5,b,1,next")
    assert table.rows() == "1,a,10,old 1,b,1,first 3,a,10,old 5,b,1,next"
    table.assert_sound()


def test_buckets_get_hudis_fixed_ids_unless_those_were_replaced(make):
    table = make()
    table.step("insert 2,a,1,base")
    assert table.file_ids() == {f"0000000{n}-0000-0000-0000-000000000000-0" for n in (0, 1)}
    spent = table.file_ids()
    table.step("overwrite 2,a,1,only")
    table.step("upsert 1,a,1,back")
    assert table.rows() == "1,a,1,back 2,a,1,only" and not table.file_ids() & spent


@pytest.mark.plain_build
def test_a_split_write_is_non_blocking_too(lochan, table):
    lochan.write("upsert", table, orders([1], parts="a"), *LAYOUT, "--order-by=ts", *MODE)
    rival = {"writing": lambda: lochan.write("upsert", table, orders([1, 2], 3, "a"))}
    run = Runner(before=rival)
    run("upsert", table, [orders(range(4), 2, "a")], **{NO_RETRIES.split("=")[0]: 0})
    assert not run.before
    assert [row["ts"] for row in rows_of(table)] == [2, 3, 3, 2]
    lochan.write("overwrite", table, orders([0], 4, "a"), "--set", OPTIMISTIC)
    run("insert", table, [orders([1], 5, "a")])
    assert [row["ts"] for row in rows_of(table)] == [4, 5]


def test_two_ingests_of_one_source_apply_it_once(lochan, table):
    stream = MessageFile(lochan, table)
    stream.ingest(canal("INSERT", order(0)), flags=MODE)
    stream.append(*(canal("INSERT", order(key)) for key in range(1, 50)))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: lochan(*stream.command("--once"), status=[0, 3, 4]), range(2)))
    assert stream.rows("id") == [(key,) for key in range(50)]
    assert len(OrderedTable(lochan, table).times()) == 2


@pytest.mark.parametrize(
    "command",
    [["overwrite", "-", "--input-format=csv"], ["cluster"], ["reindex", "--index=bucket"]],
    ids=lambda command: command[0],
)
def test_replacing_file_groups_is_refused(lochan, make, command):
    table = make()
    found = table.all_files()
    done = lochan(command[0], table.path, *command[1:], input="id,p,ts,v\n1,a,1,x\n", status=3)
    assert f"{command[0]} does not go with {NON_BLOCKING}" in done.stderr
    assert table.all_files() == found


@pytest.mark.parametrize("layout", [MODE[:1], MODE[1:3]], ids=["bloom", "cow"])
def test_the_mode_needs_buckets_and_logs(lochan, table, layout):
    table = OrderedTable(lochan, table)
    words = "needs --type mor and --index bucket"
    assert words in table.write(STORED, *layout, MODE[-1], status=3).stderr
    table.write(STORED, *layout)
    assert words in lochan("config", table.path, NON_BLOCKING, status=3).stderr
    table.write(STORED)


def test_writers_with_their_own_ordering_values_never_conflict(lochan, make):
    """The writers compact as they go, and every read is the commits so far."""
    table, commits = make(*METADATA), {}
    lochan("config", table.path, "hoodie.compact.inline=true")
    clock = itertools.count(11)

    def write_many(writer):
        chance = random.Random(writer)
        for _ in range(125 if THOROUGH else 8):
            ts = next(clock)
            rows = [(key, "abc"[key % 3], ts, f"by{writer}") for key in chance.sample(range(12), 4)]
            text = "\n".join([table.header, *(",".join(map(str, row)) for row in rows)])
            flags = ["--input-format=csv", "--json", f"--set={NO_RETRIES}"]
            done = lochan("upsert", table.path, "-", *flags, input=text)
            commits[json.loads(done.stdout)["completion"]] = rows

    with ThreadPoolExecutor(8) as pool:
        writers, reads = [pool.submit(write_many, writer) for writer in range(6)], []
        while not reads or not all(writer.done() for writer in writers):
            reads.append(table.rows())
        for writer in writers:
            writer.result()
    model = {(key, "a"): (key, "a", 10, "old") for key in (1, 3)}
    snapshots = [STORED]
    for completion in sorted(commits):
        for row in commits[completion]:
            model[row[:2]] = max(row, model.get(row[:2], row))
        snapshots.append(" ".join(sorted(",".join(map(str, row)) for row in model.values())))
    assert set(reads) <= set(snapshots) and table.rows() == snapshots[-1]
    lochan("compact", table.path)
    assert table.rows() == snapshots[-1]
    table.assert_sound()
