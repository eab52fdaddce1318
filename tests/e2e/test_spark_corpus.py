"""Tables of every version that Spark wrote read as Hudi on Spark reads them."""

import pytest
from corpus_tables import names, spelled, unpack
from table_files import WRITE, properties

MERGE_ON_READ = {WRITE + "table.type": "MERGE_ON_READ", WRITE + "recordkey.field": "id"}


def compare(lochan, spark, table, *flags, options=None):
    theirs = spark.read(table, options, meta=True)
    meta = ["--meta"] if "_hoodie_record_key" in theirs.column_names else []
    ours = lochan.scan(table, *meta, *flags)
    assert sorted(ours.column_names) == sorted(theirs.column_names), table
    assert spelled(ours.to_pylist()) == spelled(theirs.to_pylist()), table


def values(lochan, table):
    return dict(zip(*lochan.scan(table, "--columns=id,v").to_pydict().values(), strict=True))


def compare_all(lochan, spark, corpus, pattern):
    for name in names(corpus, pattern):
        compare(lochan, spark, unpack(corpus, name, lochan.folder))


@pytest.mark.parametrize("kind", ["cow-v6", "cow-v8", "mor-v6", "mor-v8"])
def test_versions_6_and_8_read_as_in_hudi_1_0(lochan, spark, corpus, kind):
    compare_all(lochan, spark, corpus, f"{kind}_*")


@pytest.mark.parametrize("kind", ["cow-v9", "mor-v9"])
def test_version_9_reads_as_in_hudi_1_1(lochan, spark_11, corpus, kind):
    compare_all(lochan, spark_11, corpus, f"{kind}_*")


@pytest.mark.parametrize(
    "name",
    [
        "cow-v6_simplekeygen_nonhivestyle_overwritetable",
        "mor-v6_nonpartitioned_rollback",
        "mor-v8_trips_8i3u1d",
    ],
)
def test_each_past_state_reads_as_in_hudi(lochan, spark, corpus, name):
    table = unpack(corpus, name, lochan.folder)
    times = [
        entry["instant"]
        for entry in lochan.json("timeline", table)["instants"]
        if entry["operation"]
    ]
    assert len(times) > 1
    for time in times[:-1]:
        compare(lochan, spark, table, "--as-of", time, options={"as.of.instant": time})


def test_version_6_with_deletes_and_a_pending_compaction(lochan, spark, table):
    options = MERGE_ON_READ | {WRITE + "precombine.field": "ts", "hoodie.write.table.version": "6"}
    options |= {
        "hoodie.compact.inline": "false",
        "hoodie.compact.schedule.inline": "true",
        "hoodie.compact.inline.max.delta.commits": "2",
    }
    spark.write("upsert", table, {"id": [1, 2, 3], "ts": [5] * 3, "v": ["a"] * 3}, options)
    spark.write("upsert", table, {"id": [1, 2], "ts": [6, 4], "v": ["b"] * 2}, options)
    spark.write("delete", table, {"id": [3], "ts": [7], "v": ["c"]}, options)
    (group,) = lochan.json("files", table)["files"]
    assert group["pending_compaction"] and group["logs"] == 2
    assert properties(table)["hoodie.table.version"] == "6"
    assert values(lochan, table) == {1: "b", 2: "a"}
    compare(lochan, spark, table)


def test_several_ordering_fields_merge_from_left_to_right(lochan, spark_11, table):
    options = MERGE_ON_READ | {"hoodie.table.ordering.fields": "a,b"}
    ids = [1, 2, 3, 4]
    for a, b, v in [([5] * 4, ["m"] * 4, "old"), ([6, 5, 5, 4], ["a", "z", "a", "z"], "new")]:
        spark_11.write("upsert", table, {"id": ids, "a": a, "b": b, "v": [v] * 4}, options)
    assert lochan.json("describe", table)["order_by"] == "a,b"
    assert values(lochan, table) == {1: "new", 2: "new", 3: "old", 4: "old"}
    compare(lochan, spark_11, table)


def test_hudi_1_1_finds_a_single_key_field_of_version_9(lochan, spark_11, table):
    rows = {"id": [1, 2], "a": ["x"] * 2, "b": ["y"] * 2, "v": ["ours"] * 2}
    lochan.write("upsert", table, rows, "--key=id", "--partition=a,b", "--table-version=9")
    spark_11.write("upsert", table, {"id": [2], "a": ["x"], "b": ["y"], "v": ["theirs"]})
    assert lochan.write("upsert", table, rows)["updated"] == 2
    assert lochan.json("describe", table)["rows"] == 2
    compare(lochan, spark_11, table)


@pytest.mark.parametrize("name", ["cow-v9_txns_simple_nometa", "mor-v9_txns_complex_nometa"])
def test_sparks_version_9_table_takes_our_write(lochan, spark_11, corpus, name):
    table = unpack(corpus, name, lochan.folder)
    theirs, rows = properties(table), lochan.scan(table)
    done = lochan.write("upsert", table, rows, "--index=simple", "--timeline-zone=UTC")
    assert (done["updated"], done["inserted"]) == (rows.num_rows, 0)
    assert theirs.items() <= properties(table).items()
    compare(lochan, spark_11, table)
