"""Keys keep one spelling in a table, and no partition value leads anywhere harmful."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from relay import ADOPT, rows_of
from table_files import WRITE, disown, edit_properties, properties, settings, snapshot, stored

BARE_KEY = "hoodie.write.complex.keygen.new.encoding"
ENCODE = WRITE + "partitionpath.urlencode"
HIVE_STYLE = WRITE + "hive_style_partitioning"
ONE_KEY_TWO_FOLDERS = ("--key", "id", "--partition", "p,q")
BY_P = ("--key", "id", "--partition", "p")
MOMENT = datetime(2024, 1, 15, 10, 30, 0, 120000, tzinfo=UTC)
DEFAULT_FOLDER = "__HIVE_DEFAULT_PARTITION__"


@pytest.mark.parametrize(("bare", "keys"), [("true", ["1", "2"]), ("false", ["id:1", "id:2"])])
def test_a_complex_key_of_one_field_is_spelled_as_the_table_has_it(lochan, table, bare, keys):
    rows = rows_of([1], ts=1, q="b")
    lochan.write("upsert", table, rows, *ONE_KEY_TWO_FOLDERS, *settings({BARE_KEY: bare}))
    disown(table)
    other = settings({BARE_KEY: "false" if bare == "true" else "true"})
    refused = lochan("upsert", table, lochan.batch(rows), *ADOPT, *other, status=3)
    assert f"stored with the key '{keys[0]}'" in refused.stderr

    assert lochan.write("upsert", table, rows_of([1, 2], ts=2, q="b"), *ADOPT)["updated"] == 1
    assert lochan.write("upsert", table, rows_of([1, 2], ts=3, q="b"))["updated"] == 2
    assert stored(lochan, table, "record_key") == keys


def test_a_spelling_that_cannot_be_told_must_be_given(lochan, table):
    batch = lochan.batch(rows_of([1], ts=1, q="b"))
    lochan("create", table, "--like", batch, *ONE_KEY_TWO_FOLDERS)
    disown(table)
    assert BARE_KEY in lochan("upsert", table, batch, *ADOPT, status=3).stderr
    lochan("upsert", table, batch, *ADOPT, *settings({BARE_KEY: "false"}))
    assert stored(lochan, table, "record_key") == ["id:1"]


def test_a_table_with_two_spellings_is_refused(lochan, table):
    lochan.write("upsert", table, rows_of([1], ts=1, q="b"), *ONE_KEY_TWO_FOLDERS)
    edit_properties(table, {BARE_KEY: "false"})
    lochan.write("upsert", table, rows_of([2], ts=1, q="c"))
    disown(table)
    before = snapshot(table)
    done = lochan("upsert", table, lochan.batch(rows_of([2], ts=2, q="c")), *ADOPT, status=3)
    assert "duplicates" in done.stderr
    assert snapshot(table) == before


def test_folders_that_the_properties_do_not_explain_are_refused(lochan, table):
    batch = lochan.batch(rows_of([1], ts=1))
    lochan("upsert", table, batch, *BY_P, *settings({HIVE_STYLE: "true"}))
    edit_properties(table, without=["lochan.", HIVE_STYLE])
    assert "'p=a', not 'a'" in lochan("upsert", table, batch, *ADOPT, status=3).stderr
    result = lochan.json("upsert", table, batch, *ADOPT, *settings({HIVE_STYLE: "true"}))
    assert result["updated"] == 1


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pa.array([MOMENT]), "1705314600120000"),
        (pa.array([MOMENT], pa.timestamp("ms", "Asia/Tokyo")), "1705314600120000"),
        (pa.array([date(2024, 1, 15)]), "2024-01-15"),
        (pa.array([Decimal("12.5")], pa.decimal128(10, 2)), "12.50"),
    ],
    ids=["timestamp", "timestamp in milliseconds", "date", "decimal"],
)
def test_a_bulk_load_and_an_upsert_spell_a_typed_key_alike(lochan, table, values, text):
    lochan.write("insert", table, rows_of(values, ts=1, p=values), "--bulk", *BY_P)
    assert lochan.write("upsert", table, rows_of(values, ts=2, p=values))["updated"] == 1
    as_csv = lochan("scan", table).stdout
    assert lochan.json("upsert", table, "-", input=as_csv)["inserted"] == 0
    assert stored(lochan, table, "record_key") == stored(lochan, table, "partition_path") == [text]


@pytest.mark.parametrize(
    ("spelling", "key"), [("text", "2024-01-15 18:30:00.12"), ("millis", "1705314600120")]
)
def test_another_spelling_of_timestamps_is_followed(lochan, table, spelling, key):
    zone = "--timeline-zone=Asia/Shanghai"
    option = settings({"lochan.key.timestamps": spelling})
    lochan.write("upsert", table, rows_of([MOMENT], ts=1), *BY_P, zone, *option)
    disown(table)
    result = lochan.write("upsert", table, rows_of([MOMENT], ts=2), "--index=bloom", zone)
    assert result["updated"] == 1
    assert properties(table)["lochan.key.timestamps"] == spelling
    assert stored(lochan, table, "record_key") == [key]


@pytest.mark.parametrize(
    ("value", "cure"),
    [
        ("..", HIVE_STYLE),
        (".", HIVE_STYLE),
        (".hoodie", HIVE_STYLE),
        (".hoodie_partition_metadata", HIVE_STYLE),
        ("{outside}", ENCODE),
        ("a/", ENCODE),
        ("a//b", ENCODE),
        ("a\0b", ENCODE),
        ("a\nb", ENCODE),
        ("10:30", ENCODE),
        ("taken/below", ENCODE),
        ("deep", ENCODE),
        ("../outside", ENCODE),
        ("a/../../outside", ENCODE),
        ("x/.hoodie/timeline", ENCODE),
        ("é" * 128, None),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_harmful_partition_value_is_refused(lochan, table, tmp_path, value, cure):
    lochan.write("upsert", table, rows_of([1, 2], ts=1, p=["taken", "deep/down"]), *BY_P)
    value = value.format(outside=tmp_path / "outside")
    batch = lochan.batch(rows_of([3, 4], ts=1, p=["fine", value]))
    before = sorted(tmp_path.rglob("*"))
    message = lochan("upsert", table, batch, status=3).stderr
    assert "row 2, column p" in message
    assert sorted(tmp_path.rglob("*")) == before
    if cure:
        assert cure in message
        lochan("upsert", "cured", batch, *BY_P, *settings({cure: "true"}))
        assert set(lochan.scan("cured")["p"].to_pylist()) == {"fine", value}
        assert not (tmp_path / "outside").exists()


def test_ordinary_partition_values_become_folders(lochan, table):
    values = ["é日本", "a b", "2025/07/06", "N/A", ".net", "é" * 127, "", None]
    rows = rows_of(range(len(values)), ts=1, p=values)
    lochan.write("upsert", table, rows, *BY_P)
    assert lochan.write("upsert", table, rows)["inserted"] == 0
    assert lochan.scan(table).sort_by("id")["p"].to_pylist() == values
    folders = {str(file.parent.relative_to(table)) for file in table.rglob("*.parquet")}
    assert folders == {value or DEFAULT_FOLDER for value in values}


def test_nested_partitions_are_refused_when_far_apart_in_the_input(lochan, table):
    files = [lochan.batch(rows_of(range(50_000), ts=1, p=p)) for p in ["a/b", "a"]]
    assert ENCODE in lochan("upsert", table, *files, *BY_P, "--threads=2", status=3).stderr
    assert not table.exists()
