"""Split writes, compactions and scans against the same operations in one process."""

import pyarrow as pa
import pytest
from command import THOROUGH
from corpus_tables import names, unpack
from index_kinds import each_kind
from random_writes import RandomWrites
from split_runner import (
    BUCKETS,
    LAYOUT,
    Runner,
    begin,
    cut,
    in_order,
    orders,
    rows_of,
    scan,
    scan_tasks,
)
from table_files import snapshot

import lochan as package
from lochan import Table

pytestmark = pytest.mark.plain_build

COUNTS = ["inserted", "updated", "deleted", "ignored", "not_found", "moved"]
UNSERVED = ["state", "hbase", "consistent-bucket"]
MANUAL = {"hoodie.compact.inline": False}


def data_files(table):
    return {path for path in table.glob("[!.]*/*") if "partition_metadata" not in path.name}


def drafts(table):
    return [path for path in table.glob(".hoodie/.drafts/**/*") if path.is_file()]


def keywords_of(flags):
    """The keywords for the flags of one of RandomWrites' commands."""
    if "--missing" in flags:
        return {"missing": "keep"}
    return {flag[2:].replace("-", "_"): True for flag in flags}


def outcome_of(write, *arguments, **keywords):
    try:
        report = write(*arguments, **keywords)
    except (package.RefusedError, package.UnsupportedError):
        return None
    # Whether a row is appended unweighed goes by the files, which the two place differently.
    return {name: report[name] for name in COUNTS if not report.appended}


@each_kind(lambda kind: kind.name not in UNSERVED)
@pytest.mark.parametrize("seed", range(12) if THOROUGH else [0])
def test_random_writes_match_one_process(lochan, tmp_path, request, kind, kind_of_table, seed):
    seed += sum(request.node.name.encode())
    writes = RandomWrites(lochan, seed, key_counts=[40, 400])
    whole, split, run = tmp_path / "whole", tmp_path / "split", Runner(seed)
    for table in (whole, split):
        writes.create(table, {}, *kind.flags(request), "--type", kind_of_table)
    moves = [writes.upsert, writes.upsert_with_deletes] * 2
    moves += [writes.partial_update, writes.add_column, writes.insert]
    for move in [writes.upsert, *writes.rng.sample(moves, len(moves))] * (3 if THOROUGH else 1):
        rows, (operation, *flags), _ = move()
        parts, keywords = cut(writes.as_arrow(rows), 3), keywords_of(flags)
        expected = outcome_of(getattr(Table(whole), operation), parts, **keywords)
        size = writes.rng.choice(["2K", "16K"] if THOROUGH else ["8K"])
        found = outcome_of(run, operation, split, parts, task_size=size, **keywords)
        assert (found is None) == (expected is None)
        assert found == expected or not (found and expected)
        assert rows_of(split) == rows_of(whole)
        if kind_of_table == "mor" and writes.rng.random() < 0.25:
            run("compact", split)
            Table(whole).compact()
    numbers = Table(split).scan(meta=True).to_arrow()["_hoodie_commit_seqno"]
    assert len(numbers.unique()) == len(numbers)
    assert in_order(scan(scan_tasks(split))) == rows_of(whole)
    assert not drafts(split)
    lochan("check", split)


@pytest.mark.parametrize("layout", [{}, BUCKETS, {"index": "record"}], ids=str)
def test_every_round_is_shared_out(table, layout):
    small = {"hoodie.parquet.max.file.size": 8000}
    run = Runner()
    first = cut(orders(range(3000)), 4)
    run("upsert", table, first, **LAYOUT, **layout, options=small, task_size="16K")
    report = run("upsert", table, cut(orders(range(2000, 4000), ts=2), 4), task_size="16K")
    assert (report.inserted, report.updated) == (1000, 1000)
    stages = ["reading", "shuffling", "locating", "placing", "writing"]
    stages += ["collecting", "indexing"] * (layout.get("index") == "record")
    assert [stage for stage, _ in run.rounds] == stages * 2
    assert min(count for _, count in run.rounds) > 1
    expected = pa.concat_tables([orders(range(2000)), orders(range(2000, 4000), ts=2)])
    assert rows_of(table) == in_order(expected)


def test_new_rows_of_all_shards_fill_the_small_file(table):
    Table(table).upsert(orders(range(10)), **LAYOUT)
    Runner()("upsert", table, cut(orders(range(5, 500), ts=2), 3))
    assert [file.partition for file in Table(table).files().files] == ["a", "b"]


def test_generated_keys_are_distinct(table):
    options = {"hoodie.parquet.max.file.size": 4000}
    run = Runner()
    run("insert", table, cut(orders(range(2000)), 5), options=options)
    assert dict(run.rounds)["writing"] > 1
    keys = Table(table).scan(meta=True).to_arrow()["_hoodie_record_key"]
    assert len(keys.unique()) == 2000
    assert rows_of(table) == in_order(orders(range(2000)))


def test_allowed_duplicates_are_stored_and_then_all_updated(table):
    run = Runner()
    run("insert", table, [orders(range(200))] * 2, **LAYOUT, allow_duplicates=True)
    assert run("upsert", table, cut(orders(range(200), ts=2), 2)).updated == 400
    assert rows_of(table) == in_order(pa.concat_tables([orders(range(200), ts=2)] * 2))


def test_one_part_widens_a_column_for_all(table):
    Table(table).upsert(orders([0, 1], n=pa.array([1, 2], pa.int32())), **LAYOUT)
    parts = [orders([2], n=[3]), orders([3], n=[2**40]), orders([4], n=pa.nulls(1))]
    with pytest.warns(package.TableWarning, match="widens from int32 to int64") as warned:
        Runner()("upsert", table, parts)
    assert len(warned) == 1
    assert [row["n"] for row in rows_of(table)] == [1, 2, 3, 2**40, None]


def test_a_warning_of_many_tasks_is_given_once(table):
    parts = [orders([key], ts="7") for key in range(3)]
    with pytest.warns(package.TableWarning, match="text that looks numeric") as warned:
        Runner()("upsert", table, parts, **LAYOUT)
    assert len(warned) == 1


def test_a_row_that_needs_a_base_file_stops_blind_appends_in_every_shard(table):
    layout = {**LAYOUT, **BUCKETS, "buckets": 1, "type": "mor", "options": MANUAL}
    whole = table.with_name("whole")
    delete = orders([0], _hoodie_is_deleted=[True]).set_column(2, "ts", pa.nulls(1, pa.int64()))
    parts = [delete, orders([0], ts=1), orders(range(1, 300), ts=1)]
    for each in (table, whole):
        Table(each).upsert(
            orders(range(300), ts=5), **{**layout, "index": "record", "buckets": None}
        )
    run = Runner()
    run("upsert", table, parts)
    Table(whole).upsert(parts)
    assert [stage for stage, _ in run.rounds].count("locating") == 2
    assert rows_of(table) == rows_of(whole)


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_stragglers_leave_the_table_alone(lochan, table, kind):
    run = Runner()
    Table(table).upsert(orders(range(100)), **LAYOUT, type=kind)
    run("upsert", table, cut(orders(range(50, 300), ts=2, parts="abc"), 2))
    files, rows = data_files(table), rows_of(table)
    run.run_stragglers()
    assert drafts(table)
    assert (data_files(table), rows_of(table)) == (files, rows)
    run("upsert", table, [orders([1], ts=3)])
    assert not drafts(table)
    lochan("check", table)


@pytest.mark.parametrize("stage", ["shuffling", "locating", "placing", "writing"])
@pytest.mark.parametrize("layout", [{}, {**BUCKETS, "type": "mor"}, {"index": "record"}], ids=str)
def test_a_rival_in_any_round_duplicates_no_key(table, stage, layout):
    Table(table).upsert(orders(range(100)), **LAYOUT, **layout)
    rival = pa.concat_tables([orders(range(50, 150), ts=3), orders(range(150, 200), ts=1)])
    run = Runner(before={stage: lambda: Table(table).upsert(rival)})
    run("upsert", table, cut(orders(range(200), ts=2), 2))
    expected = [
        orders(range(50), ts=2),
        orders(range(50, 150), ts=3),
        orders(range(150, 200), ts=2),
    ]
    assert rows_of(table) == in_order(pa.concat_tables(expected))
    assert [each for each, _ in run.rounds].count("locating") == 1 + (stage != "shuffling")
    assert not drafts(table)


def test_files_that_are_cleaned_under_a_task_cause_a_retry(table):
    keep = {
        "hoodie.clean.policy": "KEEP_LATEST_FILE_VERSIONS",
        "hoodie.clean.fileversions.retained": 1,
    }
    Table(table).upsert(orders(range(100)), **LAYOUT, options=keep)
    first = data_files(table)

    def rewrite():
        Table(table).upsert(orders(range(100), ts=2))
        Table(table).clean()
        assert not first & data_files(table)

    assert (
        Runner(before={"locating": rewrite})("upsert", table, [orders(range(100), ts=3)]).updated
        == 100
    )
    assert rows_of(table) == in_order(orders(range(100), ts=3))


def test_all_shards_see_the_snapshot_from_before_a_compaction(table):
    Table(table).upsert(orders(range(200)), **LAYOUT, type="mor", options=MANUAL)
    Table(table).delete(orders(range(50)))
    Table(table).compact(schedule=True)
    run = Runner(before={"locating": Table(table).compact})
    run("upsert", table, cut(orders(range(100, 200), ts=2), 2))
    expected = pa.concat_tables([orders(range(50, 100)), orders(range(100, 200), ts=2)])
    assert rows_of(table) == in_order(expected)


def test_a_conflict_without_retries_changes_nothing(table):
    Table(table).upsert(orders(range(10)), **LAYOUT)
    run = Runner(before={"writing": lambda: Table(table).upsert(orders(range(10), ts=2))})
    never = {"hoodie.write.num.retries.on.conflict.failures": 0}
    with pytest.raises(package.ConflictError, match="changed the same file group"):
        run("upsert", table, [orders(range(20), ts=3)], options=never)
    assert rows_of(table) == in_order(orders(range(10), ts=2))
    assert len(data_files(table)) == 4
    assert not drafts(table)


def test_a_batch_id_a_dry_run_and_an_empty_batch_commit_nothing(table):
    run = Runner()
    first = run("upsert", table, [orders(range(10))], **LAYOUT, batch_id="a")
    before = snapshot(table)
    again = run("upsert", table, [orders(range(20), ts=2)], batch_id="a")
    assert (again.repeated, again.instant) == (True, first.instant)
    tried = run("upsert", table, [orders(range(20), ts=2)], dry_run=True)
    assert (tried.inserted, tried.updated, tried.instant) == (10, 10, None)
    assert run("upsert", table, [orders(range(1)).slice(0, 0)]).instant is None
    assert snapshot(table) == before


@pytest.mark.parametrize(
    ("operation", "parts", "message"),
    [
        (
            "upsert",
            [orders([20]), orders([21, 22]).set_column(0, "id", [[21, None]])],
            "part 1: .*row 2",
        ),
        ("insert", [orders(range(20, 200)), orders([77])], "the key '77' is repeated"),
        ("insert", [orders(range(20, 200)), orders([3])], "the key '3' is already in the table"),
        ("upsert", [orders([20]), orders([21], more=[1])], "--add-columns"),
    ],
)
def test_bad_rows_leave_no_trace(table, operation, parts, message):
    Table(table).upsert(orders(range(10)), **LAYOUT)
    before = snapshot(table)
    with pytest.raises(package.RefusedError, match=message):
        Runner()(operation, table, parts)
    assert snapshot(table) == before


@pytest.mark.parametrize(
    ("stage", "changed", "message"),
    [
        ("reading", orders([1], more=[1]), "columns that the write was not begun with"),
        ("shuffling", orders([1, 3]), "other rows than when it was first read"),
        ("shuffling", orders([1], parts="z"), "other rows than when it was first read"),
    ],
)
def test_a_part_that_changes_is_refused(table, stage, changed, message):
    parts = [orders([1])]
    run = Runner(before={stage: lambda: parts.insert(0, changed)})
    with pytest.raises(package.RefusedError, match=message):
        run("upsert", table, parts, **LAYOUT, add_columns=True, missing="null")
    assert not table.exists()


def test_a_worker_without_the_table_is_refused(table):
    Table(table).upsert(orders(range(10)), **LAYOUT)
    run = Runner(before={"locating": lambda: table.rename(table.with_name("elsewhere"))})
    with pytest.raises(package.RefusedError, match="this worker finds no table"):
        run("upsert", table, [orders(range(10), ts=2)])


@pytest.mark.parametrize("index", UNSERVED)
def test_an_index_that_cannot_be_split_is_refused_by_name(table, index):
    needs = {
        "hbase": {"hbase_gateway": "http://127.0.0.1:1", "hbase_table": "keys"},
        "consistent-bucket": {"buckets": 2},
    }
    with pytest.raises(package.UnsupportedError, match=f"cannot use the {index} index"):
        begin(
            "upsert",
            table,
            [orders([1])],
            **LAYOUT,
            type="mor",
            index=index,
            **needs.get(index, {}),
        )
    assert not table.exists()


def test_a_compaction_finishes_pending_plans_first(lochan, table):
    Table(table).upsert(orders(range(200)), **LAYOUT, **BUCKETS, type="mor", options=MANUAL)
    Table(table).upsert(orders(range(100), ts=2))
    run = Runner(before={"compaction": lambda: Table(table).upsert(orders(range(50), ts=3))})
    assert run("compact", table, if_due=True).instant is None
    assert run("compact", table, schedule=True).completion is None
    report = run("compact", table)
    assert run.rounds == [("compaction", 6), ("compaction", 6)]
    assert (report.resumed, report.file_groups, report.files_written) == (1, 12, 12)
    run.run_stragglers()
    expected = [orders(range(50), ts=3), orders(range(50, 100), ts=2), orders(range(100, 200))]
    assert rows_of(table, read_optimized=True) == in_order(pa.concat_tables(expected))
    lochan("check", table)


def test_a_write_leaves_a_due_compaction_to_its_caller(table):
    often = {"hoodie.compact.inline.max.delta.commits": 3}
    Table(table).upsert(orders(range(10)), **LAYOUT, type="mor", options=often)
    reports = [Runner()("upsert", table, [orders(range(10), ts=ts)]) for ts in (2, 3)]
    assert [(each.compaction_due, each.compaction) for each in reports] == [
        (False, None),
        (True, None),
    ]


def test_scan_tasks_keep_their_snapshot_and_their_options(table):
    first = Table(table).upsert(orders(range(90), parts="abc"), **LAYOUT, type="mor")
    Table(table).upsert(orders(range(30), ts=2, parts="abc"))
    queries = [
        {"meta": True},
        {"columns": ["v", "id"], "where": "p <> 'b' AND id < 50"},
        {"where": "p = 'none'"},
        {"since": first.completion},
        {"as_of": first.instant},
        {"read_optimized": True},
    ]
    tasks = [scan_tasks(table, **query) for query in queries]
    expected = [Table(table).scan(**query).to_arrow() for query in queries]
    Table(table).upsert(orders(range(100), ts=3, parts="abc"))
    assert [len(each) for each in tasks] == [3, 2, 1, 3, 3, 3]
    for each, rows in zip(tasks, expected, strict=True):
        assert scan(each).schema == rows.schema
        assert in_order(scan(each)) == in_order(rows)


@pytest.mark.parametrize("query", [{"limit": 3}, {"since": "0", "deletes": True}], ids=str)
def test_a_scan_that_cannot_be_split_is_refused_by_name(table, query):
    Table(table).upsert(orders([1]), **LAYOUT)
    with pytest.raises(package.UnsupportedError, match=f"the option {list(query)[-1]}"):
        scan_tasks(table, **query)


@pytest.mark.filterwarnings("ignore::lochan.TableWarning")
@pytest.mark.parametrize("kind", ["cow-v6", "cow-v8", "cow-v9", "mor-v6", "mor-v8", "mor-v9"])
def test_sparks_tables_are_read_and_adopted_as_by_one_process(corpus, tmp_path, kind):
    adopt = {"index": "simple", "timeline_zone": "UTC"}
    for name in names(corpus, f"{kind}_*")[:: 1 if THOROUGH else 4]:
        whole, split = (unpack(corpus, name, tmp_path / folder) for folder in "ab")
        rows = Table(whole).scan().to_arrow()
        assert in_order(scan(scan_tasks(split))) == in_order(rows), name
        if "v6" in kind or not rows:
            continue
        expected = outcome_of(Table(whole).upsert, rows, **adopt)
        assert outcome_of(Runner(), "upsert", split, cut(rows, 2), **adopt) == expected, name
        assert rows_of(split) == rows_of(whole), name
