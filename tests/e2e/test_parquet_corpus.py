"""Every Parquet file of the corpus reads as pyarrow reads it."""

import json
import random
import zipfile
from pathlib import Path

import parquet_dump as dump
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import CORPUS

NAMES = sorted(path.name for path in (CORPUS / "parquet").glob("*.parquet"))

# Where pyarrow fails or errs, the values are those that the corpus documents.
KEYS = pa.list_(pa.struct({"key": pa.string(), "value": pa.string()}))
SPARK_MICROS = [
    1704141296123456,
    1704070800000000,
    253402225200000000,
    1735599600000000,
    None,
    9089380393200000000,
]
DOCUMENTED = {
    "incorrect_map_schema.parquet": {
        "my_map": pa.array([[("parent", "another"), ("name", "report")]], KEYS)
    },
    "int96_from_spark.parquet": {"a": pa.array(SPARK_MICROS, pa.timestamp("us", "UTC"))},
}


def expected_rows(path):
    if path.name in DOCUMENTED:
        return pa.table(DOCUMENTED[path.name])
    file = pq.ParquetFile(path)
    rows = file.read()
    for leaf in file.schema:
        if leaf.physical_type == "INT96":
            instants = rows[leaf.path].cast(pa.timestamp("us", "UTC"))
            rows = rows.set_column(rows.column_names.index(leaf.path), leaf.path, instants)
    return rows


def check_file(path):
    rows = dump.natural(expected_rows(path))
    dump.assert_same_rows(dump.read(path), rows)
    positions = sorted(random.Random(path.name).sample(range(len(rows)), (len(rows) + 2) // 3))
    dump.assert_same_rows(dump.take(path, positions), rows.take(pa.array(positions, pa.int64())))
    dump.check_zones(path, rows, by_page=False)
    dump.check_zones(path, rows, by_page=True)


@pytest.mark.parametrize("name", NAMES)
def test_rows_positions_and_zones(corpus, name):
    check_file(corpus / "parquet" / name)


def test_the_largest_base_file_of_each_hudi_table(corpus, tmp_path):
    checked = 0
    for path in sorted((corpus / "hudi-tables").glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            files = [file for file in archive.infolist() if file.filename.endswith(".parquet")]
            if files:
                check_file(Path(archive.extract(max(files, key=lambda f: f.file_size), tmp_path)))
                checked += 1
    assert checked


@pytest.mark.parametrize("name", NAMES)
def test_the_command_shows_the_same_rows(corpus, lochan, tmp_path, name):
    path, copy = corpus / "parquet" / name, tmp_path / "copy.parquet"
    rows = expected_rows(path)
    lines = lochan("inspect", path, "--rows", "--format", "jsonl").stdout.split("\n")[:-1]
    assert [len(json.loads(line)) for line in lines] == [rows.num_columns] * len(rows)
    lochan("inspect", path, "--rows", "--format", "parquet", "-o", copy)
    if name == "null_list.parquet":  # the type null is written as string
        rows = rows.cast(pa.schema({"emptylist": pa.list_(pa.string())}))
    dump.assert_same_rows(dump.natural(pq.read_table(copy)), rows)
