"""The contestants that are Python calls. Each runs in a process of its own, for a true peak memory.

    jobs.py JOB ARGUMENTS_AS_JSON LIMIT

prints, as its last line, the seconds that the job took, without Python's start and imports.
SIGALRM ends it after LIMIT of those seconds, unless that is 0.
"""

import importlib
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

if TYPE_CHECKING:
    from deltalake import WriterProperties
    from pyiceberg.catalog import Catalog

THREADS = 2
LEVELS = {"zstd": 1, "gzip": 6}
ICEBERG_NAME = ("bench", "rows")
CONSTANT_META = ["_hoodie_commit_time", "_hoodie_partition_path", "_hoodie_file_name"]


def for_each_file(work: Callable[[str, Path], None], files: list[str], output: str) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda file: work(file, Path(output, Path(file).name)), files))


def copy(files: list[str], output: str) -> None:
    def copy_one(source: str, target: Path) -> None:
        shutil.copyfile(source, target)
        with target.open("rb") as copied:
            os.fsync(copied.fileno())

    for_each_file(copy_one, files, output)


def re_encode(files: list[str], output: str, few_valued: list[str], codec: str) -> None:
    def rewrite_one(source: str, target: Path) -> None:
        rows = pq.ParquetFile(source).read(use_threads=False)
        names = CONSTANT_META + few_valued
        pq.write_table(
            rows, target, compression=codec, compression_level=LEVELS[codec], use_dictionary=names
        )

    for_each_file(rewrite_one, files, output)


def print_sums(streams: Iterable[Iterable[pa.RecordBatch]], summed: str) -> None:
    """Prints what scan_arrow does: the count of rows, and the sum of a column modulo 2^64."""

    def add_up(batches: Iterable[pa.RecordBatch]) -> list[tuple[int, int]]:
        return [(len(batch), pc.sum(batch[summed], min_count=0).as_py()) for batch in batches]

    with ThreadPoolExecutor(THREADS) as pool:
        sums = [pair for pairs in pool.map(add_up, streams) for pair in pairs]
    print(sum(rows for rows, _ in sums), sum(total for _, total in sums) % 2**64)


def scan_dataset(files: list[str], columns: list[str], summed: str) -> None:
    pa.set_cpu_count(THREADS)
    print_sums([ds.dataset(files).to_batches(columns=columns)], summed)


def scan_files(files: list[str], columns: list[str], summed: str) -> None:
    readers = map(pq.ParquetFile, files)
    print_sums((file.iter_batches(columns=columns, use_threads=False) for file in readers), summed)


def hudi_scan(table: str, columns: list[str], summed: str, streams: bool) -> None:
    from hudi import HudiReadOptions, HudiTableBuilder

    opened = HudiTableBuilder.from_base_uri(table).build()
    read = opened.read_stream if streams else opened.read
    print_sums([read(HudiReadOptions(projection=columns))], summed)


def stream_of(batch: str) -> pa.RecordBatchReader:
    source = pq.ParquetFile(batch)
    return pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())


def delta_writer() -> "WriterProperties":
    from deltalake import WriterProperties

    return WriterProperties(compression="ZSTD", compression_level=1)


def deltalake_load(table: str, batch: str, partition: str | None, **_: str) -> None:
    from deltalake import write_deltalake

    rows = stream_of(batch)
    write_deltalake(table, rows, partition_by=partition, writer_properties=delta_writer())


def deltalake_merge(table: str, batch: str, key: str, partition: str | None, ordering: str) -> None:
    from deltalake import DeltaTable

    rows = pq.ParquetFile(batch).read()
    predicate = f"old.{key} = new.{key}"
    if partition:
        # delta-rs advises naming the partitions, so that it reads no others.
        values = ", ".join(f"'{value}'" for value in rows[partition].unique().to_pylist())
        predicate += f" AND old.{partition} = new.{partition} AND old.{partition} IN ({values})"
    merge = DeltaTable(table).merge(
        rows, predicate, source_alias="new", target_alias="old", writer_properties=delta_writer()
    )
    merge = merge.when_matched_update_all(f"new.{ordering} >= old.{ordering}")
    merge.when_not_matched_insert_all().execute()


def iceberg_catalog(table: str) -> "Catalog":
    from pyiceberg.catalog.sql import SqlCatalog

    return SqlCatalog("bench", uri=f"sqlite:///{table}/catalog.db", warehouse=table)


def pyiceberg_load(table: str, batch: str, partition: str | None, **_: str) -> None:
    rows, catalog = pq.ParquetFile(batch).read(), iceberg_catalog(table)
    catalog.create_namespace(ICEBERG_NAME[0])
    level = {"write.parquet.compression-level": "1"}
    made = catalog.create_table(ICEBERG_NAME, rows.schema, properties=level)
    if partition:
        made.update_spec().add_identity(partition).commit()
    made.append(rows)


def pyiceberg_merge(table: str, batch: str, key: str, **_: str) -> None:
    rows = pq.ParquetFile(batch).read()
    iceberg_catalog(table).load_table(ICEBERG_NAME).upsert(rows, join_cols=[key])


def pylance_load(table: str, batch: str, key: str, **_: str) -> None:
    import lance

    lance.write_dataset(stream_of(batch), table).create_scalar_index(key, "BTREE")


def pylance_merge(table: str, batch: str, key: str, ordering: str, **_: str) -> None:
    import lance

    merge = lance.dataset(table).merge_insert(key)
    merge = merge.when_matched_update_all(f"source.{ordering} >= target.{ordering}")
    merge.when_not_matched_insert_all().execute(pq.ParquetFile(batch).read())


def duckdb_load(table: str, batch: str, **_: str) -> None:
    import duckdb

    Path(table).mkdir()
    database = duckdb.connect(config={"threads": THREADS, "preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    query = "COPY (FROM read_csv($batch)) TO $target (COMPRESSION zstd, COMPRESSION_LEVEL 1)"
    database.execute(query, {"batch": batch, "target": f"{table}/rows.parquet"})


JOBS: dict[str, Callable[..., None]] = {
    job.__name__: job
    for jobs in (
        (copy, re_encode, scan_dataset, scan_files, hudi_scan, duckdb_load),
        (deltalake_load, deltalake_merge, pyiceberg_load, pyiceberg_merge),
        (pylance_load, pylance_merge),
    )
    for job in jobs
}
# By the first word of a job's name: what is imported before the clock starts.
MODULES = {
    "hudi": ["hudi"],
    "duckdb": ["duckdb"],
    "deltalake": ["deltalake"],
    "pyiceberg": [
        *("pyiceberg.catalog.sql", "pyiceberg.io.pyarrow", "pyiceberg.table.upsert_util"),
        *("pyarrow.acero", "rich.progress", "sqlalchemy.dialects.sqlite", "sqlite3"),
    ],
    "pylance": ["lance"],
}

if __name__ == "__main__":
    for module in MODULES.get(sys.argv[1].split("_")[0], []):
        importlib.import_module(module)
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[3]))
    start = time.perf_counter()
    JOBS[sys.argv[1]](**json.loads(sys.argv[2]))
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(time.perf_counter() - start)
