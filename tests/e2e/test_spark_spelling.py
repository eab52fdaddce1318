"""Our keys and folders are compared with those that Hudi's own code makes."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from relay import ADOPT, rows_of
from table_files import WRITE, settings, stored

TIME = "hoodie.keygen.timebased."
META = ["n", "_hoodie_record_key", "_hoodie_partition_path"]
MOMENTS = [
    datetime(2024, 3, 10, 6, 59, 59, 120450, tzinfo=UTC) + timedelta(hours=n) for n in (0, 9)
]
MOMENTS += [datetime(1969, 12, 31, 23, 59, 59, 999999, tzinfo=UTC), None]
TYPED = {
    "flag": [True, False, True, None],
    "small": pa.array([-1, 0, 2**31 - 1, None], pa.int32()),
    "single": pa.array([0.1, -1e-4, 1234567.0, None], pa.float32()),
    "real": [1.0, 0.30000000000000004, 1.5e7, None],
    "amount": pa.array([0, Decimal("-2.5e-8"), Decimal("12.5"), None], pa.decimal128(20, 9)),
    "day": [date(2024, 2, 29), date(1900, 1, 1), date(9999, 12, 31), None],
    "moment": MOMENTS,
    "nested": [{"text": "a/b c:é%="}, {"text": ""}, {"text": None}, {"text": "😀"}],
}
TYPED_FIELDS = ",".join(TYPED).replace("nested", "nested.text")
CUSTOM = {WRITE + "keygenerator.class": "org.apache.hudi.keygen.CustomKeyGenerator"}

# Each is a key, a partition, other options and columns.
LAYOUTS = {
    "every type": (
        "n," + TYPED_FIELDS,
        TYPED_FIELDS.removesuffix(",nested.text") + ",text",
        {WRITE + "hive_style_partitioning": "true", WRITE + "partitionpath.urlencode": "true"},
        {**TYPED, "text": ["a/b c:é%=", "", None, "\"#'*?\\{[]^}+\x7f\t"]},
    ),
    "timestamps as text": (
        "n,moment",
        "n",
        {WRITE + "keygenerator.consistent.logical.timestamp.enabled": "true"},
        {"moment": MOMENTS},
    ),
    "folders from numbers": (
        "n",
        "n:simple,moment:timestamp",
        {
            **CUSTOM,
            TIME + "timestamp.type": "EPOCHMICROSECONDS",
            TIME + "output.dateformat": "yyyy-MM-dd'T'HH_hha_m_ss.SSSS_D_MMM_yy_Z",
            TIME + "timezone": "America/New_York",
        },
        {"moment": MOMENTS},
    ),
    "folders from text": (
        "n",
        "text",
        {
            WRITE + "keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator",
            TIME + "timestamp.type": "DATE_STRING",
            TIME + "input.dateformat": "yyyy-MM-dd'T'HH:mm:ss.SSSZ,yyyyMMdd,d MMMM yyyy h a",
            TIME + "output.dateformat": "yyyy/MM/dd/HH",
        },
        {"text": ["2023-04-03T23:01:00.12-05:00", "20240229", "4 July 2024 12 AM", None]},
    ),
}


def spark_options(key, partition, others=None):
    fields = {"recordkey": key, "partitionpath": partition, "precombine": "ts"}
    return {**{f"{WRITE}{role}.field": name for role, name in fields.items()}, **(others or {})}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_our_keys_and_folders_are_sparks(lochan, spark, table, tmp_path, layout):
    *arguments, columns = LAYOUTS[layout]
    options = spark_options(*arguments)
    rows = pa.table({"n": range(4), "ts": [1] * 4, **columns})
    theirs = tmp_path / "theirs"
    spark.write("upsert", theirs, rows, options)
    lochan.write("upsert", table, rows, *settings(options))
    found, expected = (lochan.scan(t, "--meta").select(META).sort_by("n") for t in (table, theirs))
    assert found.to_pylist() == expected.to_pylist()
    assert lochan.write("upsert", theirs, rows, *ADOPT, *settings(options))["inserted"] == 0


def test_a_bulk_insert_that_spells_timestamps_its_own_way(lochan, spark, table, tmp_path):
    """Spark's row writer and its upsert disagree. We follow a table that has only the one, and
    refuse a table of ours to which it has added."""
    options = spark_options("id", "p")
    first, second = (rows_of([moment], ts=1) for moment in MOMENTS[:2])
    theirs = tmp_path / "theirs"
    spark.write("bulk_insert", theirs, first, options)
    assert lochan.write("upsert", theirs, first, *ADOPT)["updated"] == 1
    assert stored(lochan, theirs, "record_key") == ["2024-03-10 06:59:59.12"]

    lochan.write("upsert", table, first, *settings(options))
    spark.write("bulk_insert", table, second, options)
    assert "duplicates" in lochan("upsert", table, lochan.batch(second), status=3).stderr
    lochan.write("overwrite", table, lochan.scan(table), "--all")
    assert lochan.write("upsert", table, second)["updated"] == 1


@pytest.mark.parametrize(("kind", "digits"), [("Double", 15), ("Float", 7)])
def test_reals_are_spelled_as_java_spells_them(lochan, spark, table, kind, digits):
    choose = random.Random(1)
    values = [10 ** choose.uniform(-29, digits - 0.01) for _ in range(300)]
    values += [round(value, 3) for value in values] + [2.0**n for n in range(-9, digits * 3)]
    java = spark.session._jvm.java.lang
    ids = pa.array(values, pa.type_for_alias(kind.lower())).unique()
    lochan.write("upsert", table, rows_of(ids, ts=1), "--key=id")
    expected = [getattr(java, kind).toString(value) for value in ids.to_pylist()]
    assert stored(lochan, table, "record_key") == sorted(expected)
