"""A table keeps its types while the values fit, and otherwise widens safely or refuses."""

import pyarrow as pa
import pytest
from faults import read_avro, rewrite_avro
from table_files import snapshot

pytestmark = pytest.mark.usefixtures("table_type")
LAYOUT = ["--key", "id", "--order-by", "ts"]
INT32, INT64, FLOAT, DOUBLE = pa.int32(), pa.int64(), pa.float32(), pa.float64()


def batch(ids, **columns):
    return {"id": ids, "ts": [1] * len(ids), **columns}


def column(lochan, table, name):
    return lochan.scan(table).sort_by("id")[name]


def test_columns_match_by_name_and_keep_their_type_if_they_can(lochan, table):
    first = batch([1, 2, 3, 4], a=pa.array([1, 2, 3, 4], INT32), b=[0.5] * 4)
    lochan.write("upsert", table, first, *LAYOUT)
    without_b = lochan.batch(batch([1], a=[10]))
    with_c = lochan.batch(batch([2], a=[20], c=["new"], b=[7]))
    assert "--missing" in lochan("upsert", table, without_b, status=3).stderr
    assert "--add-columns" in lochan("upsert", table, with_c, status=3).stderr
    lochan("upsert", table, without_b, "--missing", "keep")
    lochan("upsert", table, with_c, "--add-columns")
    assert lochan.scan(table).schema.types[2:] == [INT32, DOUBLE, pa.string()]
    done = lochan("upsert", table, lochan.batch(batch([3], a=[2**40])), "--missing", "keep")
    assert "column a widens from int32 to int64" in done.stderr
    assert lochan.scan(table).schema.types[2:] == [INT64, DOUBLE, pa.string()]
    assert lochan.scan(table).sort_by("id").to_pydict() == batch(
        [1, 2, 3, 4], a=[10, 20, 2**40, 4], b=[0.5, 7, 0.5, 0.5], c=[None, "new", None, None]
    )


@pytest.mark.parametrize(
    ("stored", "value", "becomes"),
    [
        (INT32, -(2**31), INT32),
        (INT32, 2**31, INT64),
        (INT32, 7.0, INT32),
        (INT32, 2.0**40, INT64),
        (INT32, 0.5, DOUBLE),
        (FLOAT, 0.25, FLOAT),
        (FLOAT, 1 / 3, DOUBLE),
        (FLOAT, 2**24 + 1, DOUBLE),
    ],
)
def test_a_column_widens_only_as_far_as_a_value_needs(lochan, table, stored, value, becomes):
    lochan.write("upsert", table, batch([1, 2, 3], v=pa.array([1, 2, 3], stored)), *LAYOUT)
    lochan.write("upsert", table, batch([2], v=pa.array([20], stored)))
    lochan.write("upsert", table, batch([3, 4, 5], v=[value, value, None]))
    found = column(lochan, table, "v")
    assert (found.type, found.to_pylist()) == (becomes, [1, 20, value, value, None])


def test_the_last_value_decides_for_the_whole_write(lochan, table):
    lochan.write("upsert", table, batch([0], v=pa.array([0], FLOAT)), *LAYOUT)
    exact = pa.array([0.1], FLOAT)[0].as_py()
    values = [exact, 0.1] * 20_000 + [1 / 3]
    rows = lochan.batch(batch(range(len(values)), v=values), row_group_size=5000)
    lochan("upsert", table, rows, "--threads", 4)
    assert column(lochan, table, "v").to_pylist() == values


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "id,ts,v\n2,1,{}\n"), ("a.jsonl", '{{"id":2,"ts":1,"v":{}}}\n')],
)
def test_text_widens_an_integer(lochan, table, tmp_path, name, text):
    lochan.write("upsert", table, batch([1, 2], v=pa.array([1, 2], INT32)), *LAYOUT)
    for value, becomes in [(2**31 - 1, INT32), (2**31, INT64)]:
        (tmp_path / name).write_text(text.format(value))
        lochan("upsert", table, name)
        found = column(lochan, table, "v")
        assert (found.type, found.to_pylist()) == (becomes, [1, value])


def test_nested_values_widen_one_by_one(lochan, table):
    def box(small, tags, sizes):
        members = {"small": small, "tags": pa.list_(tags), "sizes": pa.map_(pa.string(), sizes)}
        return pa.struct(members.items())

    old = {"small": 1, "tags": [1, 2], "sizes": [("x", 0.5)]}
    new = {"small": 2, "tags": [3, 2**40], "sizes": [("y", 1 / 3)]}
    narrow, wide = box(INT32, INT32, FLOAT), box(INT64, INT64, DOUBLE)
    lochan.write("upsert", table, batch([1, 2, 3], box=pa.array([old] * 3, narrow)), *LAYOUT)
    lochan.write("upsert", table, batch([2], box=pa.array([old], narrow)))
    lochan.write("upsert", table, batch([3], box=pa.array([new], wide)))
    found = column(lochan, table, "box")
    assert (found.type, found.to_pylist()) == (box(INT32, INT64, DOUBLE), [old, old, new])


@pytest.mark.parametrize(
    ("name", "value"),
    [("id", 2**31), ("p", 2**31), ("ts", 2**31), ("long", 0.5), ("double", 2**53 + 1)],
)
def test_an_unsafe_change_is_refused_whole(lochan, table, name, value):
    small = {name: pa.array([1], INT32) for name in ["id", "p", "ts", "v"]}
    first = {**small, "long": [1], "double": [1.0]}
    lochan.write("upsert", table, first, *LAYOUT, "--partition", "p")
    before = snapshot(table)
    rows = lochan.batch({**first, "v": [2**40], name: [value]})
    assert f"row 1, column {name}" in lochan("upsert", table, rows, status=3).stderr
    assert snapshot(table) == before


@pytest.mark.parametrize("service", ["COMPACT", "LOG_COMPACT"])
def test_a_service_does_not_bring_an_older_schema_back(lochan, table, service):
    lochan.write("upsert", table, batch([1]), *LAYOUT)
    lochan.write("upsert", table, batch([1], added=["kept"]), "--add-columns")
    last = lochan.write("upsert", table, batch([2], added=["new"]))["instant"]
    commits = sorted(table.glob(".hoodie/timeline/*_*commit"))
    old = {"schema": read_avro(commits[0])["extraMetadata"]["schema"]}
    rewrite_avro(commits[2], lambda it: it.update(operationType=service, extraMetadata=old))
    assert lochan.scan(table, "--as-of", last).column_names == ["id", "ts", "added"]
    assert column(lochan, table, "added").to_pylist() == ["kept", "new"]
