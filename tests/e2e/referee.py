"""Real Hudi, on Spark and as hudi-rs. Rows go in and come out as pyarrow tables."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
from command import as_table

# The tables are tiny, so start-up and planning are all the cost there is.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
SMALL_TABLE_SETTINGS = {
    "spark.driver.memory": "2g",
    "spark.default.parallelism": "1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}


def without_meta(rows):
    return rows.select([name for name in rows.column_names if not name.startswith("_hoodie_")])


class Spark:
    """Hudi 1.0.2 on one local Spark. `session` is the SparkSession."""

    def __init__(self, work):
        import hudi_spark  # Importing pyspark is slow, and most tests do without it.

        self.session = hudi_spark.start_spark(
            work, threads=1, java_options=JAVA_OPTIONS, settings=SMALL_TABLE_SETTINGS
        )
        self.write_options = hudi_spark.WRITE_OPTIONS
        self._paths = (work / f"rows-{number}" for number in itertools.count())

    def load(self, table, options=None):
        """The table as a Spark DataFrame."""
        return self.session.read.format("hudi").options(**(options or {})).load(str(table))

    def read(self, table, options=None, *, meta=False, where=None):
        frame = self.load(table, options)
        output = next(self._paths)
        (frame.where(where) if where else frame).write.parquet(str(output))
        parts = [pq.ParquetFile(part).read() for part in sorted(output.glob("*.parquet"))]
        rows = pa.concat_tables(parts)
        return rows if meta else without_meta(rows)

    def write(self, operation, table, rows, options=None):
        """Appends with one of Hudi's operations, creating the table if it is missing."""
        source = next(self._paths)
        pq.write_table(as_table(rows), source)
        writer = self.session.read.parquet(str(source)).write.format("hudi").mode("append")
        named = {"hoodie.table.name": table.name, "hoodie.datasource.write.operation": operation}
        writer.options(**{**self.write_options, **named, **(options or {})}).save(str(table))


def read_with_hudi_rs(table, *, meta=False):
    from hudi import HudiTableBuilder

    rows = pa.Table.from_batches(HudiTableBuilder.from_base_uri(str(table)).build().read())
    return rows if meta else without_meta(rows)
