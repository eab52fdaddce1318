"""Situations that have hurt users of Hudi and its peers, each with its right result."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

BOTH_TYPES = pytest.mark.usefixtures("table_type")
LAYOUT = ["--key", "id", "--partition", "p", "--order-by", "ts"]
INDEXES = pytest.mark.parametrize("index", ["bloom", "simple"])


def row(id, ts, p="a", **more):
    return {"id": id, "p": p, "ts": ts, **more}


def rows_of(lochan, table):
    return sorted(lochan.scan(table).to_pylist(), key=lambda found: (found["p"], found["id"]))


def files_in(table):
    return sorted(path for path in table.rglob("*") if path.is_file())


@INDEXES
@BOTH_TYPES
def test_a_key_is_unique_only_within_its_partition(lochan, table, index):
    lochan.write("upsert", table, [row(1, 1)], *LAYOUT, "--index", index)
    result = lochan.write("upsert", table, [row(1, 2, p="b")])
    assert (result["inserted"], result["updated"]) == (1, 0)
    assert rows_of(lochan, table) == [row(1, 1), row(1, 2, p="b")]
    assert "global index" in " ".join(lochan("upsert", "--help").stdout.split())


@INDEXES
@pytest.mark.parametrize("by_marker", [False, True])
@BOTH_TYPES
def test_a_delete_competes_by_its_ordering_value(lochan, table, index, by_marker):
    def delete(rows):
        if by_marker:
            return lochan.write("upsert", table, [{**r, "_hoodie_is_deleted": True} for r in rows])
        return lochan.write("delete", table, rows)

    lochan.write("upsert", table, [row(1, 20), row(2, 20)], *LAYOUT, "--index", index)
    result = delete([row(1, 10)])
    assert (result["deleted"], result["ignored"], result["instant"]) == (0, 1, None)
    assert delete([row(1, 30)])["deleted"] == 1
    assert rows_of(lochan, table) == [row(2, 20)]
    assert delete([row(2, None)])["deleted"] == 1
    assert rows_of(lochan, table) == []


def test_an_upsert_older_than_a_delete_loses_only_to_a_log(lochan, table, table_type):
    lochan.write("upsert", table, [row(1, 10)], *LAYOUT)
    lochan.write("delete", table, [row(1, 30)])
    result = lochan.write("upsert", table, [row(1, 20)])
    expected = (1, 0, [row(1, 20)]) if table_type == "cow" else (0, 1, [])
    assert (result["inserted"], result["ignored"], rows_of(lochan, table)) == expected


@BOTH_TYPES
def test_a_delete_without_the_ordering_column_wins(lochan, table):
    lochan.write("upsert", table, [row(1, 20)], *LAYOUT)
    assert lochan.write("delete", table, [{"id": 1, "p": "a"}])["deleted"] == 1


def test_a_delete_without_the_partition_column_is_refused(lochan, table):
    lochan.write("upsert", table, [row(1, 20)], *LAYOUT)
    done = lochan("delete", table, lochan.batch([{"id": 1}]), status=3)
    assert "no column p" in done.stderr


@pytest.mark.parametrize("operation", ["upsert", "insert", "overwrite"])
@pytest.mark.parametrize(("line", "column"), [(",a,5", "id"), ("3,a,", "ts")])
def test_a_null_key_or_ordering_value_is_refused(lochan, table, tmp_path, operation, line, column):
    bad = tmp_path / "bad.csv"
    bad.write_text(f"id,p,ts\n2,a,5\n{line}\n")
    lochan(operation, table, bad, *LAYOUT, status=3)
    assert not table.exists()

    lochan.write("upsert", table, [row(1, 1)], *LAYOUT)
    before = files_in(table)
    message = lochan(operation, table, bad, status=3).stderr
    assert f"bad.csv, row 2 (line 3), column {column}" in message
    assert files_in(table) == before


@BOTH_TYPES
def test_any_value_beats_a_stored_null(lochan, table):
    lochan.write("upsert", table, [row(1, 50), row(2, 50)], *LAYOUT)
    (path,) = table.glob("a/*.parquet")
    stored = pq.ParquetFile(path).read()
    at = stored.schema.get_field_index("ts")
    pq.write_table(stored.set_column(at, "ts", pa.array([None, 50], pa.int64())), path)
    result = lochan.write("upsert", table, [row(1, -7), row(2, -7)])
    assert (result["updated"], result["ignored"]) == (1, 1)
    assert rows_of(lochan, table) == [row(1, -7), row(2, 50)]


@pytest.mark.parametrize("types", [(pa.int32(), pa.int64()), (pa.int64(), pa.int32())])
@BOTH_TYPES
def test_ordering_values_are_cast_to_the_stored_type(lochan, table, types):
    for ts, kind in [(9, types[0]), (10, types[1]), (9, types[1])]:
        lochan.write("upsert", table, {"id": [1], "p": ["a"], "ts": pa.array([ts], kind)}, *LAYOUT)
    assert rows_of(lochan, table) == [row(1, 10)]
    assert lochan.scan(table).schema.field("ts").type == types[0]


@pytest.mark.parametrize("ts", [2**31, 10.5])
def test_a_value_that_the_stored_type_cannot_hold_is_refused(lochan, table, ts):
    lochan.write("upsert", table, {"id": [1], "p": ["a"], "ts": pa.array([9], pa.int32())}, *LAYOUT)
    assert (
        "row 1, column ts" in lochan("upsert", table, lochan.batch([row(1, ts)]), status=3).stderr
    )
    assert rows_of(lochan, table) == [row(1, 9)]


@pytest.mark.parametrize(("ts", "warns"), [("9", True), ("2025-01-01", False)])
def test_numbers_as_ordering_text_get_a_warning(lochan, table, ts, warns):
    done = lochan("upsert", table, lochan.batch([row(1, ts)]), *LAYOUT)
    assert ("looks numeric" in done.stderr) == warns


def test_false_positives_are_reported_and_change_no_count(lochan, table):
    loose = ["--set", "hoodie.index.bloom.fpp=0.5"]
    lochan.write("upsert", table, [row(id, 1) for id in range(1000, 3000, 2)], *LAYOUT, *loose)
    result = lochan.write("upsert", table, [row(id, 2) for id in range(1500, 2500)])
    assert (result["inserted"], result["updated"]) == (500, 500)
    assert 150 < result["index"]["false_positives"] < 350
    assert len(rows_of(lochan, table)) == 1500


def test_an_overfull_filter_is_survived_and_replaced(lochan, table):
    lochan.write("upsert", table, [row(id, 1) for id in range(100, 300, 2)], *LAYOUT)
    (path,) = table.glob("a/*.parquet")
    every_bit_set = {"org.apache.hudi.bloomfilter": "/////wAAAAQBAAAACv8D"}
    pq.write_table(pq.ParquetFile(path).read().replace_schema_metadata(every_bit_set), path)
    for false_positives, first in [(10, 151), (0, 201)]:
        batch = [row(id, 2) for id in [*range(first, first + 20, 2), 100]]
        result = lochan.write("upsert", table, batch)
        assert (result["inserted"], result["updated"]) == (10, 1)
        assert result["index"]["false_positives"] == false_positives


def test_three_rows_get_a_small_filter(lochan, table):
    lochan.write("upsert", table, [row(id, 1) for id in range(3)], *LAYOUT)
    (path,) = table.glob("a/*.parquet")
    assert 0 < len(pq.read_metadata(path).metadata[b"org.apache.hudi.bloomfilter"]) < 100


@pytest.mark.parametrize("entry", [b"org.apache.hudi.bloomfilter", b"hoodie_max_record_key"])
def test_a_damaged_key_summary_doubles_no_key(lochan, table, entry):
    batch = [row(id, 1) for id in range(1000, 2000)]
    lochan.write("upsert", table, batch, *LAYOUT)
    (path,) = table.glob("a/*.parquet")
    content, value = path.read_bytes(), pq.read_metadata(path).metadata[entry]
    at = content.index(value, content.rindex(entry)) + len(value) // 2
    path.write_bytes(content[:at] + b"00" + content[at + 2 :])
    assert "damaged" in lochan("upsert", table, lochan.batch(batch)).stderr
    assert rows_of(lochan, table) == batch


@BOTH_TYPES
def test_a_null_list_element_needs_the_three_level_shape(lochan, table):
    batch = [row(1, 1, box={"tags": ["x"]}), row(2, 1, box={"tags": ["y", None]})]
    message = lochan("upsert", table, lochan.batch(batch), *LAYOUT, status=3).stderr
    assert "row 2, column box" in message
    assert "parquet.avro.write-old-list-structure=false" in message
    option = ["--set", "parquet.avro.write-old-list-structure=false"]
    lochan.write("upsert", table, batch[:1], *LAYOUT, *option)
    lochan.write("upsert", table, batch)
    assert rows_of(lochan, table) == batch


@BOTH_TYPES
def test_a_replayed_event_log_holds_no_event_twice(lochan, table):
    start = dt.datetime(2025, 7, 1, tzinfo=dt.UTC)
    events = [{"at": start + dt.timedelta(seconds=n), "event": f"e{n}"} for n in range(600)]
    layout = ["--key", "at,event", "--set", "hoodie.parquet.small.file.limit=0"]
    for first in range(0, 500, 100):
        lochan.write("insert", table, events[first : first + 100], *layout)
    result = lochan.write("insert", table, events[450:] + events[590:], "--drop-duplicates")
    assert (result["inserted"], result["ignored"], result["files_written"]) == (100, 60, 1)
    assert (result["index"]["files_considered"], result["index"]["files_read"]) == (5, 1)
    assert lochan.scan(table).sort_by("at").to_pylist() == events
