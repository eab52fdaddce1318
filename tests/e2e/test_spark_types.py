"""Every type survives a relay between lochan and Spark, and reads alike in Spark and hudi-rs."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from relay import ADOPT, Relay, assert_same_rows, rows_of

OLD_LISTS = "parquet.avro.write-old-list-structure"
POINT = pa.struct([("x", pa.int32()), ("label", pa.string())])
NAN, INFINITY = float("nan"), float("inf")
MOMENTS = [datetime(2025, 7, 6, 1, 2, 3, 456789), datetime(1969, 12, 31, 23, 59, 59, 999999)]

# A column's name, Arrow type, Spark type and values. Nulls fill the remaining rows.
COLUMNS = [
    ("flag", pa.bool_(), "boolean", [True, False]),
    ("tiny", pa.int8(), "int", [-128, 127]),
    ("small", pa.int16(), "int", [-32768, 32767]),
    ("medium", pa.int32(), "int", [-(2**31), 2**31 - 1, 0]),
    ("large", pa.int64(), "bigint", [-(2**63), 2**63 - 1, 0]),
    ("single", pa.float32(), "float", [1.5, NAN, -INFINITY, -0.0]),
    ("wide", pa.float64(), "double", [5e-324, NAN, INFINITY, -0.0]),
    ("price", pa.decimal128(9, 2), "decimal(9,2)", [Decimal("-9999999.99"), Decimal("0.01")]),
    ("total", pa.decimal128(18, 0), "decimal(18,0)", [Decimal(10**18 - 1), Decimal(-1)]),
    ("exact", pa.decimal128(38, 10), "decimal(38,10)", [Decimal(f"-{'9' * 28}.{'9' * 10}")]),
    ("text", pa.string(), "string", ["", "naïve 日本 😀", "nul\0inside", "x" * 70_000]),
    ("raw", pa.binary(), "binary", [b"", b"\x00\xff\xfe"]),
    ("day", pa.date32(), "date", [date(2025, 7, 6), date(1969, 12, 31), date(9999, 12, 31)]),
    ("moment", pa.timestamp("us", "UTC"), "timestamp", [m.replace(tzinfo=UTC) for m in MOMENTS]),
    ("point", POINT, "struct<x:int,label:string>", [(1, "a"), (None, None)]),
    ("numbers", pa.list_(pa.int64()), "array<bigint>", [[1, 2, 3], []]),
    ("grid", pa.list_(pa.list_(pa.string())), "array<array<string>>", [[["a"], []], []]),
    ("tags", pa.map_(pa.string(), pa.int32()), "map<string,int>", [[("a", 1)], [("b", None)], []]),
    (
        "deep",
        pa.struct(
            [("by_name", pa.map_(pa.string(), pa.list_(pa.decimal128(5, 1)))), ("at", POINT)]
        ),
        "struct<by_name:map<string,array<decimal(5,1)>>,at:struct<x:int,label:string>>",
        [([("k", [Decimal("1.5")])], (7, "z")), (None, None), ([("k", None)], (None, None))],
    ),
]
ROWS = 5


def every_type(first_id, ts):
    columns = {
        name: pa.array(values + [None] * (ROWS - len(values)), arrow_type)
        for name, arrow_type, _, values in COLUMNS
    }
    return rows_of(range(first_id, first_id + ROWS), ts, **columns)


def test_every_type_in_our_table(lochan, spark, table):
    relay = Relay(lochan, spark, table)
    relay.by_lochan("upsert", every_type(0, ts=1))
    types = dict(spark.load(table).dtypes)
    assert [types[name] for name, *_ in COLUMNS] == [column[2] for column in COLUMNS]
    relay.check()

    # Spark's merge carries our rows through Hudi's Avro reader, which is stricter than a query.
    relay.by_spark("upsert", every_type(ROWS - 1, ts=2))
    relay.check()
    assert relay.by_lochan("upsert", every_type(2, ts=3))["updated"] == ROWS
    relay.check()


@pytest.mark.parametrize("operation", ["upsert", "bulk_insert"])
def test_every_type_in_sparks_table(lochan, spark, table, operation):
    """The two operations use different Parquet writers, which shape lists and decimals apart."""
    relay = Relay(lochan, spark, table)
    relay.by_spark(operation, every_type(0, ts=1))
    assert relay.by_lochan("upsert", every_type(3, ts=2), *ADOPT)["updated"] == 2
    relay.check()
    relay.by_spark("upsert", every_type(6, ts=3))
    relay.check()


def test_several_lists_of_structs(lochan, spark, table):
    """Hudi 1.0.2 reads these, but cannot merge even its own such files ("Can't redefine")."""
    relay = Relay(lochan, spark, table)
    lists = {"single": [[{"x": 1}, {"x": None}], []], "pairs": [[{"x": 1, "y": "a"}], None]}
    relay.by_lochan("upsert", rows_of([1, 2], ts=1, **lists))
    relay.by_lochan("upsert", rows_of([2, 3], ts=2, **lists))
    relay.check()


def test_timestamps_without_a_zone_are_stored_as_utc(lochan, spark, table):
    """Hudi 1.0.2 has no type for them."""
    relay = Relay(lochan, spark, table)
    relay.by_lochan("upsert", rows_of([1, 2], ts=1, wall=MOMENTS))
    assert dict(spark.load(table).dtypes)["wall"] == "timestamp"
    relay.by_spark("upsert", rows_of([2, 3], ts=2, wall=[m.replace(tzinfo=UTC) for m in MOMENTS]))
    relay.check()


def test_a_list_of_structs(lochan, spark, table):
    relay = Relay(lochan, spark, table)
    points = pa.array([[(1, None), (None, "b")], []], pa.list_(POINT))
    relay.by_lochan("upsert", rows_of([1, 2], ts=1, points=points))
    relay.by_spark("upsert", rows_of([2, 3], ts=2, points=points))
    relay.check()


@pytest.fixture
def three_level_lists(spark):
    """Spark takes the option from Hadoop's configuration only, not from a write's options."""
    hadoop = spark.session.sparkContext._jsc.hadoopConfiguration()
    hadoop.set(OLD_LISTS, "false")
    yield
    hadoop.unset(OLD_LISTS)


@pytest.mark.usefixtures("three_level_lists")
def test_case_29_null_list_elements(lochan, spark, table):
    first = rows_of([1, 2], ts=1, items=[[1, None], [None]])
    refused = lochan("upsert", table, lochan.batch(first), "--key", "id", status=3)
    assert OLD_LISTS in refused.stderr

    relay = Relay(lochan, spark, table, options={OLD_LISTS: "false"})
    relay.by_lochan("upsert", first)
    relay.by_spark("upsert", rows_of([2, 3], ts=2, items=[[None, 2], []]))
    relay.check()
    relay.by_lochan("upsert", rows_of([3, 4], ts=3, items=[[None, None], [4]]))
    relay.check()


def test_spark_filters_by_our_statistics(lochan, spark, table):
    """Spark skips pages by their bounds, so bounds that a splice left stale would lose rows."""
    relay = Relay(lochan, spark, table)
    ids = list(range(60_000))
    relay.by_lochan("upsert", rows_of(ids, ts=1, n=ids))
    relay.by_lochan("upsert", rows_of([7, 45_000, 60_000], ts=2, n=[10**9, -5, None], v="é"))
    relay.by_lochan("delete", rows_of([8, 30_000], ts=3, n=0))
    for where, ids_wanted in [
        ("n > 60000", [7]),
        ("n < 0", [45_000]),
        ("n IS NULL", [60_000]),
        ("v > 'b'", [7, 45_000, 60_000]),
        ("id BETWEEN 29999 AND 30001", [29_999, 30_001]),
    ]:
        wanted = pa.Table.from_pylist([relay.model[n, "a"] for n in ids_wanted], relay.schema)
        assert_same_rows(spark.read(table, where=where), wanted, where)
