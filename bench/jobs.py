"""The contestants that are Python calls. Each runs in a process of its own, for a true peak memory.

    jobs.py JOB ARGUMENTS_AS_JSON

prints, as its last line, the seconds that the job took, without Python's start and imports.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable, WriterProperties, write_deltalake

THREADS = 2
DELTA_WRITER = WriterProperties(compression="ZSTD", compression_level=1)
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


def re_encode(files: list[str], output: str, few_valued: list[str]) -> None:
    def rewrite_one(source: str, target: Path) -> None:
        rows = pq.ParquetFile(source).read(use_threads=False)
        names = CONSTANT_META + few_valued
        pq.write_table(rows, target, compression="zstd", compression_level=1, use_dictionary=names)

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


def delta_load(table: str, batch: str, partition: str | None) -> None:
    source = pq.ParquetFile(batch)
    rows = pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())
    write_deltalake(table, rows, partition_by=partition, writer_properties=DELTA_WRITER)


def delta_merge(table: str, batch: str, key: str, partition: str | None, ordering: str) -> None:
    rows = pq.ParquetFile(batch).read()
    predicate = f"old.{key} = new.{key}"
    if partition:
        # delta-rs advises naming the partitions, so that it reads no others.
        values = ", ".join(f"'{value}'" for value in rows[partition].unique().to_pylist())
        predicate += f" AND old.{partition} = new.{partition} AND old.{partition} IN ({values})"
    merge = DeltaTable(table).merge(
        rows, predicate, source_alias="new", target_alias="old", writer_properties=DELTA_WRITER
    )
    merge = merge.when_matched_update_all(f"new.{ordering} >= old.{ordering}")
    merge.when_not_matched_insert_all().execute()


JOBS: dict[str, Callable[..., None]] = {
    job.__name__: job
    for job in (copy, re_encode, scan_dataset, scan_files, delta_load, delta_merge)
}

if __name__ == "__main__":
    start = time.perf_counter()
    JOBS[sys.argv[1]](**json.loads(sys.argv[2]))
    print(time.perf_counter() - start)
