"""What is measured: the workloads, their cases, and the rows that each case must leave."""

import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

GENERATORS = {
    "orders": ["orders.py"],
    "uuids": ["uuids.py"],
    "wide": ["shapes.py", "wide"],
    "nested": ["shapes.py", "nested"],
}


@dataclass(frozen=True)
class Workload:
    name: str
    key: str
    partition: str | None
    few_valued: tuple[str, ...]  # the columns that the re-encode baseline gives a dictionary
    ordering: str = "ts"
    table_type: str = "cow"
    index: str = "bloom"
    rows_divisor: int = 1  # for a table of large rows, or one that Spark is slow to make
    codec: str = "zstd"
    is_loaded_by_spark: bool = False

    @property
    def table_name(self) -> str:
        return f"{self.name}_{self.table_type}_{self.index}_{self.codec}"

    def generate(self, folder: Path, rows: int) -> Path:
        """The folder of the workload's Parquet files, which are made once for each size."""
        rows //= self.rows_divisor
        data = folder / f"{self.name}-{rows}"
        if not data.exists():
            partial = data.with_suffix(".partial")
            script, *shape = GENERATORS[self.name]
            command = [sys.executable, str(Path(__file__).with_name(script)), *shape]
            command += [str(partial), "--rows", str(rows)]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            partial.rename(data)
        return data


ORDERS = Workload("orders", "order_id", "dt", ("dt", "sku", "quantity", "status", "city"))
ORDERS_MOR = replace(ORDERS, table_type="mor")
UUIDS = Workload("uuids", "id", None, ("city", "status"))
UUIDS_RECORD = replace(UUIDS, table_type="mor", index="record")
ORDERS_GZIP = replace(ORDERS, rows_divisor=5, codec="gzip", is_loaded_by_spark=True)
WIDE = Workload("wide", "id", None, ("label_*", "grade_*"), rows_divisor=20)
NESTED = Workload("nested", "id", None, (), rows_divisor=40)

# A case's name, its workload and the file that it writes into the table.
CASES = {
    "load": (ORDERS, "load"),
    "csv-load": (ORDERS, "load"),
    "recent": (ORDERS, "recent"),
    "spread": (ORDERS, "spread"),
    "rewrite": (ORDERS, "rewrite"),
    "point": (ORDERS, "point"),
    "mor-spread": (ORDERS_MOR, "spread"),
    "uuids-load": (UUIDS, "load"),
    "uuids-random": (UUIDS, "random"),
    "indexed-load": (UUIDS_RECORD, "load"),
    "record-upsert": (UUIDS_RECORD, "random"),
    "wide": (WIDE, "spread"),
    "nested": (NESTED, "spread"),
    "spark-gzip": (ORDERS_GZIP, "spread"),
}


@dataclass(frozen=True)
class Checksum:
    """Stands for a set of rows in any order: their number, and the sum of their hashes."""

    rows: int
    total: int


def as_csv(load: Path) -> Path:
    text = load.with_suffix(".csv")
    if not text.exists():
        duckdb.read_parquet(str(load)).write_csv(str(load.with_suffix(".partial")))
        load.with_suffix(".partial").rename(text)
    return text


class Case:
    def __init__(self, name: str, folder: Path, rows: int) -> None:
        self.name = name
        self.workload, batch = CASES[name]
        data = self.workload.generate(folder, rows)
        self.load = data / "load.parquet"
        self.batch = data / f"{batch}.parquet"
        self.is_load = self.batch == self.load
        self.is_csv = name == "csv-load"
        if self.is_csv:
            self.batch = as_csv(self.load)
        self.is_merge_on_read = self.workload.table_type == "mor"
        self.columns = pq.read_schema(self.load).names
        # A reader of CSV chooses its own types.
        types = duckdb.read_parquet(str(self.load)).types
        casts = [f"{name}::{kind}" for name, kind in zip(self.columns, types, strict=True)]
        self._sums = f"count(*), sum(hash({', '.join(casts)}))"
        self.expected = self.checksum([self.load]) if self.is_load else self.after([self.batch])

    def after(self, batches: list[Path]) -> Checksum:
        """Every row of a batch is newer than the loaded one, so the batch always wins."""
        key, ordering = self.workload.key, self.workload.ordering
        query = f"""
            SELECT {self._sums} FROM (
                SELECT * FROM read_parquet($load) AS stored
                ANTI JOIN read_parquet($batches) AS batch USING ({key})
                UNION ALL SELECT * FROM read_parquet($batches)
                QUALIFY {ordering} = max({ordering}) OVER (PARTITION BY {key}))"""
        files = {"load": str(self.load), "batches": list(map(str, batches))}
        return Checksum(*duckdb.execute(query, files).fetchall()[0])

    def checksum(self, files: list[Path], *, hive_partitions: bool = False) -> Checksum:
        query = f"""
            SELECT {self._sums} FROM read_parquet(
                $files, hive_partitioning = {hive_partitions}, hive_types_autocast = false)"""
        return Checksum(*duckdb.execute(query, {"files": list(map(str, files))}).fetchall()[0])

    def checksum_of(self, rows: pa.RecordBatchReader) -> Checksum:
        return Checksum(*duckdb.from_arrow(rows).aggregate(self._sums).fetchall()[0])

    def files_hit(self, files: list[Path]) -> list[Path]:
        """Those of a loaded table's files that hold a key of the batch."""
        if self.is_load:
            return files
        query = f"""
            SELECT DISTINCT filename FROM read_parquet($files, filename = true) AS stored
            SEMI JOIN read_parquet($batch) AS batch USING ({self.workload.key}) ORDER BY filename"""
        found = duckdb.execute(query, {"files": list(map(str, files)), "batch": str(self.batch)})
        return [Path(name) for (name,) in found.fetchall()]
