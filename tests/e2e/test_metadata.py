"""The metadata table's life: made, kept true, compacted, rebuilt, dropped and refused."""

import json
import shutil

import pyarrow as pa
import pytest
from command import THOROUGH
from corpus_tables import names, spelled, unpack
from faults import FaultyTable
from metadata_table import (
    ENABLE,
    assert_files_are_true,
    assert_settled,
    compactions,
    data_files,
    folder,
    instants,
    listed,
)
from table_files import disown, edit_properties, properties, snapshot

PREFIX = "hoodie.metadata."
COLUMN_STATS = PREFIX + "index.column.stats.enable"
RECORD_INDEX = PREFIX + "record.index.enable"
SECONDARY = PREFIX + "index.secondary.column"
DROP = PREFIX + "index.drop"
COMPACT = PREFIX + "compact.max.delta.commits"
ADOPT = ["--index", "simple", "--timeline-zone", "UTC"]
COMMITS = 200 if THOROUGH else 45


@pytest.fixture
def orders(lochan, table):
    return FaultyTable(lochan, table)


def sets(*options):
    return [f"--set={option}" for option in options]


def described(lochan, table):
    found = lochan.json("describe", table)["metadata_table"]
    assert found == listed(table)
    assert found == sorted(path.name for path in folder(table).glob("[a-z]*"))
    return found


@pytest.mark.parametrize(
    ("options", "partitions"),
    [
        ([], ""),
        (["metadata.enabled=true"], "files"),
        ([f"{COLUMN_STATS}=true"], "column_stats files partition_stats"),
        ([f"{COLUMN_STATS}=true", PREFIX + "enable=false"], ""),
        ([PREFIX + "index.bloom.filter.enable=true"], "bloom_filters files"),
        ([f"{SECONDARY}=V"], "files record_index secondary_index_v"),
    ],
)
def test_a_new_table_gets_what_its_options_ask_for(lochan, table, orders, options, partitions):
    orders.write("1,a,x", *sets(*options))
    assert described(lochan, table) == partitions.split()
    made = lochan.folder / "made"
    lochan(
        "create",
        made,
        "--like",
        orders.batch("1,a,x"),
        "--key=id",
        "--partition=p",
        *sets(*options),
    )
    assert described(lochan, made) == partitions.split()


def test_a_bad_wish_changes_nothing(lochan, table, orders):
    assert "no column w" in orders.write("1,a,x", *sets(f"{SECONDARY}=w"), status=2).stderr
    assert not (table / ".hoodie" / "hoodie.properties").exists()
    orders.write("1,a,x", *sets(ENABLE))
    before = snapshot(table)
    assert "no column w" in lochan("config", table, f"{SECONDARY}=w", status=2).stderr
    columns = PREFIX + "index.column.stats.column.list"
    assert "names w" in lochan("config", table, f"{columns}=v,w", status=2).stderr
    assert "no partition nope" in lochan("config", table, f"{DROP}=nope", status=3).stderr
    assert "config" in orders.write("1,a,y", *sets(f"{DROP}=files"), status=2).stderr
    assert "__all_partitions__" in orders.write("1,__all_partitions__,y", status=3).stderr
    lochan("config", table, f"{DROP}=files", "--set=dry-run=true")
    assert snapshot(table) == before


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_config_adds_and_drops_partitions(lochan, table, orders, kind):
    orders.write("1,a,x 2,b,x", "--type", kind)
    orders.write("1,a,y")
    steps = [
        (ENABLE, "files"),
        (f"{COLUMN_STATS}=true", "column_stats files partition_stats"),
        (f"{DROP}=partition_stats", "column_stats files"),
        (f"{SECONDARY}=v", "column_stats files record_index secondary_index_v"),
        (f"{RECORD_INDEX}=false", "column_stats files"),
        (PREFIX + "enable=false", ""),
        (f"{RECORD_INDEX}=true", "files record_index"),
        (f"{DROP}=files", ""),
    ]
    for number, (change, partitions) in enumerate(steps):
        assert lochan.json("config", table, change) == lochan.json("config", table), change
        assert described(lochan, table) == partitions.split(), change
        assert not orders.write(f"2,b,{number} {10 + number},c,z").stderr.count("warning")
        assert described(lochan, table) == partitions.split(), change
        if partitions:
            assert_files_are_true(lochan, table)
    assert not folder(table).exists()
    definitions = json.loads((table / ".hoodie" / ".index_defs" / "index.json").read_text())
    assert definitions == {"indexDefinitions": {}}


@pytest.mark.parametrize("change", [f"{DROP}=record_index", f"{RECORD_INDEX}=false"])
@pytest.mark.parametrize("wish", [RECORD_INDEX, "rebuild"])
def test_a_partition_that_cannot_be_built_can_be_dropped(lochan, table, orders, wish, change):
    orders.write("1,a,x 1,b,x")
    if wish == "rebuild":
        edit_properties(table, {"lochan.metadata.rebuild": "files,record_index"})
    else:
        assert f"{DROP}=record_index" in lochan("config", table, f"{wish}=true", status=3).stderr
    assert "lacks a partition" in orders.write("2,a,x").stderr
    lochan("config", table, change)
    assert "warning" not in orders.write("3,a,x").stderr
    assert listed(table) == (["files"] if wish == "rebuild" else [])


def test_a_write_adds_a_partition_but_drops_none(lochan, table, orders):
    orders.write("1,a,x")
    orders.write("2,b,x", *sets(ENABLE))
    assert "kept up to date" in orders.write("3,c,x", *sets(PREFIX + "enable=false")).stderr
    assert_files_are_true(lochan, table)


@pytest.mark.parametrize(
    ("key", "name", "why"),
    [
        ("partitions", "expr_index_day", "expression index"),
        ("partitions", "vector_index", "does not know"),
        ("partitions.inflight", "bloom_filters", "indexing 2020"),
    ],
)
def test_what_cannot_be_maintained_is_refused_until_dropped(lochan, table, orders, key, name, why):
    orders.write("1,a,x", *sets(ENABLE))
    value = name if "inflight" in key else f"files,{name}"
    edit_properties(table, {f"hoodie.table.metadata.{key}": value})
    (folder(table) / name).mkdir()
    if "inflight" in key:
        assert "not finished" in orders.write("2,a,x", status=3).stderr
        (orders.timeline / "20200101000000000.indexing.requested").touch()
    before = snapshot(table)
    for done in orders.write("2,a,x", status=3), lochan("clean", table, status=3):
        assert why in done.stderr and f"{DROP}=" in done.stderr
    assert orders.rows() == "1,a,x" and snapshot(table) == before
    lochan("config", table, f"{DROP}={name}")
    orders.write("2,a,x")
    assert described(lochan, table) == ["files"]


def test_a_read_lists_no_folder_and_survives_a_wrong_metadata_table(lochan, table, orders):
    orders.write("1,a,x 2,b,x", *sets(ENABLE))
    (file,) = table.glob("a/*.parquet")
    shutil.copytree(table / "a", table / "unlisted")
    shutil.copy(file, file.with_name("f" * 8 + file.name[8:]))
    assert lochan.scan(table).num_rows == 2
    assert lochan.scan(table, *sets(PREFIX + "enable=false")).num_rows == 4
    shutil.rmtree(table / "unlisted")
    file.with_name("f" * 8 + file.name[8:]).unlink()

    last = json.loads(orders.write("3,c,x", "--json").stdout)["instant"]
    (log,) = folder(table).glob(f"files/.*_{last}.log.*")
    for damage in lambda: log.write_bytes(log.read_bytes()[:-9]), log.unlink:
        damage()
        done = lochan("scan", table)
        assert "3,c,x" in done.stdout and "folders are listed" in done.stderr
    lochan("config", table, f"{DROP}=files", ENABLE)
    assert_files_are_true(lochan, table)


@pytest.mark.parametrize("index", ["bloom", "record"])
def test_a_deleted_metadata_table_is_built_again(lochan, table, orders, index):
    orders.write("1,a,x 2,b,x", "--index", index, *sets(f"{COLUMN_STATS}=true"))
    edit_properties(table, without=["lochan.metadata"])
    partitions = listed(table)
    shutil.rmtree(folder(table))
    assert orders.rows() == "1,a,x 2,b,x"
    assert json.loads(orders.write("1,a,y 3,c,y", "--json").stdout)["updated"] == 1
    assert described(lochan, table) == partitions
    assert_files_are_true(lochan, table)


def test_a_clean_takes_an_emptied_partition_off_the_list(lochan, table, orders):
    orders.write("1,a,x 2,b,x", *sets(ENABLE, "hoodie.clean.commits.retained=1"))
    orders.write("2,b,y", "--all", operation="overwrite")
    orders.write("2,b,z")
    assert not (table / "a").exists()
    assert_files_are_true(lochan, table)
    orders.write("5,a,x")
    assert_files_are_true(lochan, table)
    assert orders.rows() == "2,b,z 5,a,x"


@pytest.mark.parametrize("compacted", [False, True])
def test_a_rollback_rebuilds_only_what_it_must(lochan, table, orders, compacted):
    options = sets(f"{SECONDARY}=v", f"{COMPACT}={5 if compacted else 9}")
    orders.write("1,a,x", *options)
    last = json.loads(orders.write("1,a,y 2,b,y", "--json").stdout)["instant"]
    assert bool(compactions(table)) == compacted
    (folder(table) / "witness").touch()
    lochan("rollback", table, last)
    assert (folder(table) / "witness").exists() != compacted
    assert listed(table) == ["files", "record_index", "secondary_index_v"]
    assert "lochan.metadata.rebuild" not in properties(table)
    assert_files_are_true(lochan, table)
    assert_settled(table)
    assert lochan.scan(table, "--where", "v = 'x'").num_rows == 1


def test_the_data_table_archives_only_what_is_compacted(lochan, table, orders):
    keep = ["hoodie.keep.min.commits=1", "hoodie.keep.max.commits=2", f"{COMPACT}=6"]
    for turn in range(4):
        orders.write(f"1,a,v{turn}", *sets(ENABLE, *keep))
    report = lochan.json("describe", table)
    assert report["archived"] == 0 and "metadata table" in report["archival_blocked_by"]
    orders.write("1,a,last")
    assert lochan.json("describe", table)["archived"] == 4


@pytest.mark.parametrize("owner", ["lochan", "another writer"])
def test_it_stays_bounded(lochan, table, orders, owner):
    orders.write("1,a,x", *ADOPT, *sets(f"{RECORD_INDEX}=true", "hoodie.clean.commits.retained=2"))
    if owner != "lochan":
        disown(table)
    for turn in range(COMMITS):
        orders.write(f"{turn % 3},a,{turn}", *ADOPT)
        assert len(instants(folder(table))[0]) <= 32
    assert len(list(folder(table).glob("files/*.hfile"))) <= 3
    assert len(list(data_files(folder(table)))) < 90
    assert len(list(folder(table).glob(".hoodie/timeline/history/*"))) < 50
    # Hudi's times for a build would now lie before archived instants.
    lochan("config", table, f"{COLUMN_STATS}=true")
    assert min(instants(folder(table))[0]) > "2"
    assert lochan.scan(table, "--where", f"v = '{COMMITS - 1}'").num_rows == 1
    for turn in range(11):
        orders.write(f"{turn + 3},b,{turn}")
    assert_files_are_true(lochan, table)
    assert lochan.scan(table, "--where", "id < 5").num_rows == 5


def latest(table, rows):
    """One row of each key: Spark's inserts have left some keys twice."""
    if properties(table)["hoodie.table.recordkey.fields"] != "txn_id":
        return rows
    by_key = {row["txn_id"]: row for row in rows.sort_by("txn_ts").to_pylist()}
    return pa.Table.from_pylist(list(by_key.values()), rows.schema)


@pytest.mark.parametrize("kind", ["cow-v8", "cow-v9", "mor-v8", "mor-v9"])
def test_sparks_tables_take_upserts(lochan, corpus, hudi_rs, kind):
    for name in names(corpus, f"{kind}_*"):
        table = unpack(corpus, name, lochan.folder)
        rows, partitions = lochan.scan(table), listed(table)
        if "no_metafields" in name:
            done = lochan("upsert", table, lochan.batch(rows), *ADOPT, status=3)
            assert "no meta fields" in done.stderr
            continue
        if not rows.num_rows:
            rows = pa.Table.from_pylist([{"id": 1}], rows.schema)
        else:
            assert lochan.write("delete", table, latest(table, rows)[:1], *ADOPT)["deleted"], name
        wanted = set(spelled(latest(table, rows).to_pylist()))
        for options in [], sets(f"{COMPACT}=1"), []:
            lochan.write("upsert", table, rows, *ADOPT, *options)
            found = spelled(lochan.scan(table).to_pylist())
            assert set(found) == wanted and len(found) <= rows.num_rows, name
        assert spelled(hudi_rs(table).to_pylist()) == found, name
        assert listed(table) == partitions
        if partitions:
            assert compactions(table)[-1] > sorted(instants(table)[0])[-2]
            assert_files_are_true(lochan, table)
