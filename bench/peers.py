"""The other writers, set up as their documents advise."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from threading import Timer

import hudi_spark
from cases import Case, Checksum
from contestants import (
    HudiWriter,
    Lochan,
    OutOfTime,
    Run,
    RunFailed,
    TableWriter,
    peak_bytes_of,
    run_job,
)
from java_servers import listed_jars

WARM_UP_ROWS = 200_000
SPARK_LIMIT_FACTOR = 10
SPARK_RECORD_INDEX = {
    "hoodie.index.type": "RECORD_INDEX",
    "hoodie.metadata.enable": "true",
    "hoodie.metadata.record.index.enable": "true",
    # Spark would first build these for the whole table, and lochan does not keep them here either.
    "hoodie.metadata.index.column.stats.enable": "false",
    "hoodie.metadata.index.partition.stats.enable": "false",
}


def table_name(table: Path) -> str:
    properties = (table / ".hoodie" / "hoodie.properties").read_text()
    return str(re.findall(r"^hoodie\.table\.name=(.*)", properties, re.MULTILINE)[0])


class NativePeer(TableWriter):
    """Its jobs in jobs.py are named after its package."""

    package: str
    is_peer = True

    def write(self, case: Case, table: Path | str, *, load: bool) -> Run:
        layout = case.workload
        job = {"table": table, "key": layout.key, "partition": layout.partition}
        if load:
            rows = case.batch if case.is_csv else case.load
            return run_job(f"{self.package}_load", batch=rows, **job)
        job["ordering"] = layout.ordering
        return run_job(f"{self.package}_merge", self.limit, batch=case.batch, **job)

    def version(self) -> str:
        return f"{self.package} {version(self.package)}"


class DeltaRs(NativePeer):
    name, package = "delta-rs", "deltalake"

    def checksum(self, case: Case, table: Path) -> Checksum:
        from deltalake import DeltaTable

        files = [Path(uri.removeprefix("file://")) for uri in DeltaTable(table).file_uris()]
        return case.checksum(files, hive_partitions=True)


class PyIceberg(NativePeer):
    name = package = "pyiceberg"

    @contextmanager
    def at_home(self, table: Path) -> Iterator[Path]:
        """A table holds absolute paths, so every copy is reached through one link."""
        home = self.work.with_name("iceberg-table")
        table.mkdir(exist_ok=True)
        home.symlink_to(table)
        try:
            yield home
        finally:
            home.unlink()

    def write(self, case: Case, table: Path | str, *, load: bool) -> Run:
        with self.at_home(Path(table)) as home:
            return super().write(case, home, load=load)

    def checksum(self, case: Case, table: Path) -> Checksum:
        from jobs import ICEBERG_NAME, iceberg_catalog

        with self.at_home(table) as home:
            tasks = iceberg_catalog(str(home)).load_table(ICEBERG_NAME).scan().plan_files()
            return case.checksum([Path(task.file.file_path) for task in tasks])


class Lance(NativePeer):
    """It appends deltas, and has an index of keys."""

    name, package = "lance", "pylance"

    def takes(self, case: Case) -> bool:
        return case.is_merge_on_read

    def checksum(self, case: Case, table: Path) -> Checksum:
        import lance

        return case.checksum_of(lance.dataset(table).scanner().to_reader())


class DuckDb(NativePeer):
    """It makes no table: only one Parquet file."""

    name = package = "duckdb"

    def takes(self, case: Case) -> bool:
        return case.is_csv

    def checksum(self, case: Case, table: Path) -> Checksum:
        return case.checksum(list(table.iterdir()))


class HudiSpark(HudiWriter):
    """One JVM serves every run, so its peak memory is the peak so far."""

    name = "hudi-spark"
    is_peer = True

    def __init__(self, work: Path) -> None:
        super().__init__(work)
        settings = {
            "spark.driver.memory": "8g",
            "spark.sql.shuffle.partitions": "4",
            "spark.hadoop.parquet.compression.codec.zstd.level": "1",
        }
        jars = listed_jars("spark-kafka")
        self.spark = hudi_spark.start_spark(work / "jvm", threads=2, jars=jars, settings=settings)
        for name in ("spread", "mor-spread"):
            small = Case(name, work / "jvm", WARM_UP_ROWS)
            for load in (True, False, False):
                self.write(small, work / "jvm" / name, load=load)
        self.lochan = Lochan(work)
        self.knows_record_index = False

    def takes(self, case: Case) -> bool:
        return not case.is_csv and case.name != "indexed-load"

    def loaded(self, case: Case) -> Path:
        """Spark takes minutes to build a record index, so it is given lochan's table."""
        if case.workload.index != "record":
            return super().loaded(case)
        if not self.knows_record_index:
            small = Case(case.name, self.work.with_name("jvm"), WARM_UP_ROWS)
            table = self.work.with_name("jvm") / case.name
            self.lochan.write(small, table, load=True)
            for _ in range(3):
                self.write(small, table, load=False)
            self.knows_record_index = True
        return self.lochan.loaded(case)

    def write(self, case: Case, table: Path, *, load: bool) -> Run:
        options = {
            **hudi_spark.WRITE_OPTIONS,
            "hoodie.table.name": case.workload.name,
            "hoodie.datasource.write.table.type": (
                "MERGE_ON_READ" if case.is_merge_on_read else "COPY_ON_WRITE"
            ),
            "hoodie.datasource.write.operation": "bulk_insert" if load else "upsert",
            "hoodie.datasource.write.recordkey.field": case.workload.key,
            "hoodie.datasource.write.partitionpath.field": case.workload.partition or "",
            "hoodie.datasource.write.precombine.field": case.workload.ordering,
            "hoodie.index.type": "BLOOM",
            # By default a filter stops growing at 100,000 keys, and then matches every key.
            "hoodie.bloom.index.filter.dynamic.max.entries": "3000000",
            "hoodie.parquet.compression.codec": case.workload.codec,
        }
        if case.workload.index == "record":
            options |= {**SPARK_RECORD_INDEX, "hoodie.table.name": table_name(table)}
        start = time.perf_counter()
        with self.limited(0 if load else self.limit * SPARK_LIMIT_FACTOR):
            rows = self.spark.read.parquet(str(case.load if load else case.batch))
            rows.write.format("hudi").options(**options).mode("append").save(str(table))
        return Run(time.perf_counter() - start, self.peak_bytes())

    @contextmanager
    def limited(self, seconds: float) -> Iterator[None]:
        timer = Timer(seconds, self.spark.sparkContext.cancelAllJobs)
        if seconds:
            timer.start()
        try:
            yield
        except Exception as error:
            if timer.finished.is_set():
                raise OutOfTime(seconds) from None
            raise RunFailed(str(error)) from None
        finally:
            timer.cancel()

    def peak_bytes(self) -> int:
        pid = self.spark._jvm.java.lang.ProcessHandle.current().pid()
        return peak_bytes_of(pid)

    def version(self) -> str:
        return f"Hudi {hudi_spark.HUDI_VERSION} on Spark {self.spark.version}"
