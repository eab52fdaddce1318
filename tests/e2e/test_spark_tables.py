"""Tables as users make and change them: by Spark SQL, from CSV, empty, and with new columns."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from relay import ADOPT, Relay, assert_same_rows, base_files, rows_of


@pytest.fixture
def sql(spark):
    """Runs statements, whose table is called `orders`."""
    for name, value in spark.write_options.items():
        spark.session.conf.set(name, value)
    yield spark.session.sql
    spark.session.sql("DROP TABLE IF EXISTS orders")
    for name in spark.write_options:
        spark.session.conf.unset(name)


def values_by_id(rows):
    return sorted(zip(rows["id"].to_pylist(), rows["v"].to_pylist(), strict=True))


def test_spark_sql_changes_our_table(lochan, spark, sql, table):
    Relay(lochan, spark, table).by_lochan("upsert", rows_of([1, 2, 3], ts=1, v="ours"))
    sql(f"CREATE TABLE orders USING hudi LOCATION '{table}'")
    sql("UPDATE orders SET v = 'updated' WHERE id = 1")
    sql("DELETE FROM orders WHERE id = 2")
    sql("""MERGE INTO orders USING (SELECT id, 'a' p, 2L ts, 'merged' v FROM range(3, 5)) AS new
           ON orders.id = new.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")

    # CREATE TABLE wrote hoodie.properties anew, without the settings that only lochan knows.
    batch = lochan.batch(rows_of([4, 5], ts=3, v="ours"))
    assert "--index" in lochan("upsert", table, batch, status=3).stderr
    assert lochan.json("upsert", table, batch, "--index", "bloom")["updated"] == 1
    expected = [(1, "updated"), (3, "merged"), (4, "ours"), (5, "ours")]
    assert values_by_id(spark.read(table)) == values_by_id(lochan.scan(table)) == expected


def test_we_change_a_table_of_spark_sql(lochan, spark, sql, table):
    sql(f"""CREATE TABLE orders (id INT, v STRING, ts BIGINT, p STRING) USING hudi
            PARTITIONED BY (p) LOCATION '{table}'
            TBLPROPERTIES (primaryKey = 'id', preCombineField = 'ts')""")
    lochan.write("upsert", table, rows_of([1, 2], ts=1, v="ours"), *ADOPT)
    sql("REFRESH TABLE orders")
    sql("UPDATE orders SET v = 'updated' WHERE id = 1")
    sql("INSERT INTO orders VALUES (3, 'inserted', 1, 'a'), (4, 'inserted', 1, 'a')")
    assert lochan.write("upsert", table, rows_of([4], ts=2, v="ours"))["updated"] == 1
    expected = [(1, "updated"), (2, "ours"), (3, "inserted"), (4, "ours")]
    assert values_by_id(spark.read(table)) == values_by_id(lochan.scan(table)) == expected


def test_spark_needs_no_options_for_our_empty_table(lochan, spark, table):
    layout = ("--key", "id", "--partition", "p", "--order-by", "ts")
    lochan("create", table, "--like", lochan.batch(rows_of([0], ts=0)), *layout)
    assert spark.read(table).column_names == ["id", "p", "ts", "v"]
    spark.write("upsert", table, rows_of([1, 2], ts=2))
    spark.write("upsert", table, rows_of([1, 2], ts=[1, 3], v="again"))
    assert lochan.write("upsert", table, rows_of([1, 3], ts=1))["ignored"] == 1
    assert values_by_id(spark.read(table)) == [(1, "at 2"), (2, "again"), (3, "at 1")]


def test_without_an_ordering_column_the_later_write_wins(lochan, spark, table):
    lochan.write("upsert", table, rows_of([1, 2], ts=9), "--key", "id")
    spark.write("upsert", table, rows_of([1, 2], ts=5))
    lochan.write("upsert", table, rows_of([2], ts=1))
    assert values_by_id(spark.read(table)) == [(1, "at 5"), (2, "at 1")]


def test_a_folder_name_that_is_no_avro_name(lochan, spark, tmp_path):
    table = tmp_path / "2025 orders-é"
    lochan.write("upsert", table, rows_of([1, 2], ts=1), "--key", "id", "--order-by", "ts")
    name = lochan.json("describe", table)["name"]
    spark.write("upsert", table, rows_of([2, 3], ts=2), {"hoodie.table.name": name})
    assert values_by_id(spark.read(table)) == [(1, "at 1"), (2, "at 2"), (3, "at 2")]


def test_columns_that_each_side_adds(lochan, spark, table):
    relay = Relay(lochan, spark, table)
    relay.by_lochan("upsert", rows_of([1, 2, 3], ts=1, p=list("aab")))
    for write, rows, flags in [
        (relay.by_lochan, rows_of([2], ts=2, ours=1.5), ["--add-columns"]),
        (relay.by_spark, rows_of([4], ts=3, ours=2.5, theirs="x"), []),
        (relay.by_lochan, rows_of([5], ts=4, p="b", ours=3.5, theirs="y"), []),
    ]:
        write("upsert", rows, *flags)
        relay.schema = rows.schema
        assert_same_rows(spark.read(table), relay.expected(), "Spark")
    assert_same_rows(lochan.scan(table), relay.expected(), "lochan")


def test_a_column_that_spark_widens(lochan, spark, table):
    relay = Relay(lochan, spark, table)
    relay.by_lochan("upsert", rows_of([1, 2, 3], ts=1, p=list("abc"), n=pa.array([7] * 3, "int32")))
    wide = rows_of([4], ts=2, n=2**40)
    relay.by_spark("upsert", wide)
    relay.schema = wide.schema
    relay.by_lochan("upsert", rows_of([5], ts=3, p="b", n=2**41))
    assert_same_rows(lochan.scan(table), relay.expected(), "lochan")
    assert_same_rows(spark.read(table), relay.expected(), "Spark")


def test_required_columns(lochan, spark, table):
    def required(rows):
        return rows.cast(pa.schema([field.with_nullable(False) for field in rows.schema]))

    relay = Relay(lochan, spark, table)
    relay.by_lochan("upsert", required(rows_of([1, 2], ts=1)))
    relay.by_spark("upsert", rows_of([2, 3], ts=2))
    relay.by_lochan("upsert", required(rows_of([3, 4], ts=3)))
    relay.check()


@pytest.mark.parametrize("codec", ["snappy", "gzip", "uncompressed"])
def test_codecs(lochan, spark, table, codec):
    relay = Relay(lochan, spark, table, options={"hoodie.parquet.compression.codec": codec})
    relay.by_lochan("upsert", rows_of([1, 2], ts=1))
    relay.by_lochan("upsert", rows_of([2, 3], ts=2))
    relay.check()


def test_delta_encodings(lochan, spark, table):
    relay = Relay(lochan, spark, table, options={"lochan.parquet.delta.encodings": "true"})
    relay.by_lochan("upsert", rows_of(range(30_000), ts=1))
    relay.by_lochan("upsert", rows_of([5, 25_000, 30_000], ts=2))
    group = pq.read_metadata(base_files(table)[-1]).row_group(0)
    used = {name for n in range(group.num_columns) for name in group.column(n).encodings}
    assert {"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY"} <= used
    relay.check()
    relay.by_spark("upsert", rows_of([6, 30_001], ts=3))
    relay.check()


def test_we_continue_after_spark_clusters(lochan, spark, table):
    relay = Relay(lochan, spark, table)
    relay.by_lochan("insert", rows_of([1, 2], ts=1), "--bulk")
    relay.by_lochan("insert", rows_of([3, 4], ts=1), "--bulk")
    inline = {"hoodie.clustering.inline": "true", "hoodie.clustering.inline.max.commits": "1"}
    relay.by_spark("upsert", rows_of([1], ts=2), inline)
    assert list(table.glob(".hoodie/timeline/*.replacecommit"))
    assert relay.by_lochan("upsert", rows_of([2, 4, 5], ts=3))["updated"] == 2
    relay.by_spark("upsert", rows_of([3, 5], ts=4))
    relay.check()


@pytest.mark.parametrize(
    "key",
    [datetime(2025, 7, 6, 1, 2, 3, 456000, tzinfo=UTC), Decimal("0.00000010")],
    ids=["timestamp", "decimal"],
)
def test_case_9_we_follow_the_key_spelling_of_sparks_bulk_insert(lochan, spark, table, key):
    Relay(lochan, spark, table).by_spark("bulk_insert", rows_of([key], ts=1))
    assert lochan.write("upsert", table, rows_of([key], ts=2), *ADOPT)["updated"] == 1
    assert spark.read(table)["ts"].to_pylist() == [2]
