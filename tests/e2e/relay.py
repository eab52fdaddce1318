"""A table that lochan and Spark write in turn, beside a plain model of the rows it must hold."""

import pyarrow as pa
from command import as_table
from referee import read_with_hudi_rs

WRITE = "hoodie.datasource.write."
# What the first write to another writer's table must say.
ADOPT = ("--index", "bloom", "--timeline-zone", "UTC")


def assert_same_rows(found, expected, reader):
    """Compares in any order. repr tells -0.0 from 0.0, and lets NaN equal itself."""
    assert sorted(found.column_names) == sorted(expected.column_names), reader
    found = found.select(expected.column_names).cast(expected.schema)
    lines = [sorted(map(repr, rows.to_pylist())) for rows in (found, expected)]
    assert lines[0] == lines[1], f"{reader} gives {lines[0]}\nand not {lines[1]}"


def as_flags(options):
    return [f"--set={name}={value}" for name, value in options.items()]


def base_files(table):
    return sorted(path for path in table.rglob("*.parquet") if not path.name.startswith("."))


def rows_of(ids, ts, **columns):
    """One row for each id. A column is given as a list, or as one value for all rows."""
    ids = ids if isinstance(ids, pa.Array) else pa.array(ids)
    columns = {"id": ids, "p": "a", "ts": ts, "v": f"at {ts}", **columns}
    lists = (list, pa.Array)
    return pa.table({n: c if isinstance(c, lists) else [c] * len(ids) for n, c in columns.items()})


class Relay:
    """`options` are Hudi's, and go to both writers."""

    def __init__(self, lochan, spark, table, key="id", partition="p", options=None):
        self.lochan, self.spark, self.table = lochan, spark, table
        self.identity = [name for name in f"{key},{partition}".split(",") if name]
        self.options = {
            WRITE + "recordkey.field": key,
            WRITE + "precombine.field": "ts",
            **({WRITE + "partitionpath.field": partition} if partition else {}),
            "hoodie.index.type": "BLOOM",
            **(options or {}),
        }
        self.model = {}
        self.schema = None

    def by_lochan(self, operation, rows, *args):
        result = self.lochan.write(operation, self.table, rows, *as_flags(self.options), *args)
        self._apply(operation, as_table(rows))
        return result

    def by_spark(self, operation, rows, options=None):
        self.spark.write(operation, self.table, rows, {**self.options, **(options or {})})
        self._apply(operation, as_table(rows))

    def _apply(self, operation, rows):
        self.schema = self.schema or rows.schema
        if operation.endswith("overwrite"):
            replaced = set(rows["p"].to_pylist())
            self.model = {k: row for k, row in self.model.items() if row["p"] not in replaced}
        for row in rows.to_pylist():
            key = tuple(row[name] for name in self.identity)
            if key in self.model and "ts" in row and row["ts"] < self.model[key]["ts"]:
                continue
            if operation == "delete":
                self.model.pop(key, None)
            else:
                self.model[key] = row

    def expected(self):
        return pa.Table.from_pylist(list(self.model.values()), self.schema)

    def check(self, spark_options=None):
        """All three readers must give the model's rows."""
        expected = self.expected()
        assert_same_rows(self.lochan.scan(self.table), expected, "lochan")
        assert_same_rows(self.spark.read(self.table, spark_options), expected, "Spark")
        assert_same_rows(read_with_hudi_rs(self.table), expected, "hudi-rs")
