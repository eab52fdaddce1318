"""Seeded random writes. Each gives its rows, its command and its effect on the model."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
from model import Model

COUNTS = ["inserted", "updated", "deleted", "ignored", "not_found"]
EPOCH = dt.datetime(2025, 1, 1, tzinfo=dt.UTC)
POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])


def maybe(rng, value):
    return None if rng.random() < 0.15 else value


def words(rng):
    return [rng.choice(["", "a", "żółw", "😀"]) for _ in range(rng.randrange(4))]


VALUES = {
    "n": (pa.int32(), lambda rng: rng.randrange(-50, 50)),
    "state": (pa.string(), lambda rng: rng.choice(["new", "paid", "sent", ""])),
    "note": (pa.string(), lambda rng: rng.randbytes(rng.randrange(40)).hex()),
    "ratio": (pa.float64(), lambda rng: rng.choice([0.5, float("inf"), rng.random()])),
    "price": (pa.decimal128(12, 2), lambda rng: Decimal(rng.randrange(-(10**9), 10**9)) / 100),
    "flag": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "seen": (pa.timestamp("us", "UTC"), lambda rng: EPOCH + dt.timedelta(rng.random())),
    "point": (POINT, lambda rng: {"x": maybe(rng, 7), "tags": maybe(rng, words(rng))}),
    "extra": (
        pa.map_(pa.string(), pa.int64()),
        lambda rng: [(f"k{i}", maybe(rng, i)) for i in range(rng.randrange(3))],
    ),
}


def data_of(row):
    return {name: row[name] for name in row if not name.startswith("_hoodie_")}


def assert_counts(result, counts):
    assert {name: result[name] for name in COUNTS} == {name: counts[name] for name in COUNTS}


class RandomWrites:
    def __init__(self, lochan, seed, key_counts):
        self.lochan = lochan
        self.rng = rng = random.Random(seed)
        self.model = Model(ordered=seed % 3 != 2)
        self.text_keys = seed % 2 == 1
        self.key_count = rng.choice(key_counts)
        self.columns = ["n", *rng.sample(sorted(VALUES.keys() - {"n"}), 5)]
        self.sizes = {
            "hoodie.parquet.page.size": rng.choice([200, 2000]),
            "hoodie.parquet.block.size": rng.choice([4000, 40000]),
            "hoodie.parquet.max.file.size": rng.choice([20000, 10**6]),
            "hoodie.parquet.compression.codec": rng.choice(["zstd", "snappy", "gzip"]),
            "hoodie.index.bloom.fpp": rng.choice([0.3, 0.0001]),
        }

    def create(self, table, settings, *flags):
        layout = ["--key", "id", "--partition", "p", *(["--order-by", "ts"] * self.model.ordered)]
        layout += [f"--set={name}={value}" for name, value in {**self.sizes, **settings}.items()]
        like = self.lochan.batch(self.as_arrow(self.rows(1)))
        self.lochan("create", table, "--like", like, *layout, *flags)

    def resources(self):
        threads, memory = self.rng.choice([1, 2, 5]), self.rng.choice(["16K", "16K", "1M", "64M"])
        return ["--threads", threads, "--memory", memory]

    def as_arrow(self, rows):
        types = {name: VALUES[name][0] for name in VALUES}
        types |= {"id": pa.string() if self.text_keys else pa.int64(), "p": pa.string()}
        types |= {"ts": pa.int64(), "_hoodie_is_deleted": pa.bool_()}
        return pa.Table.from_pylist(rows, pa.schema([(name, types[name]) for name in rows[0]]))

    def row(self, columns):
        rng = self.rng
        number = rng.randrange(self.key_count)
        key = f"{'kü～😀'[number % 4]}{number}" if self.text_keys else number - 5
        row = {"id": key, "p": rng.choice("aab"), "ts": rng.randrange(8)}
        # Most updates repeat most of the stored values, as real change batches do.
        stored = self.model.rows.get((row["p"], key), {}) if rng.random() < 0.8 else {}
        for name in columns:
            repeat = name in stored and rng.random() < 0.9
            row[name] = stored[name] if repeat else maybe(rng, VALUES[name][1](rng))
        return row

    def rows(self, count=None, columns=None):
        count = count or self.rng.choice([1, 5, 60, self.key_count])
        return [self.row(self.columns if columns is None else columns) for _ in range(count)]

    def upsert(self):
        rows = self.rows()
        return rows, ["upsert"], lambda: self.model.upsert(rows)

    def upsert_with_deletes(self):
        rows = self.rows()
        for row in rows:
            row["_hoodie_is_deleted"] = maybe(self.rng, self.rng.random() < 0.4)
            if row["_hoodie_is_deleted"]:
                row["ts"] = maybe(self.rng, row["ts"])
        return rows, ["upsert"], lambda: self.model.upsert(rows)

    def partial_update(self):
        rows = self.rows(columns=self.rng.sample(self.columns, 2))
        blank = dict.fromkeys(self.columns)
        return rows, ["upsert", "--missing", "keep"], lambda: self.model.upsert(rows, blank)

    def add_column(self):
        for name in sorted(VALUES.keys() - self.columns)[:1]:
            self.columns.append(name)
            self.model.rows = {key: {**row, name: None} for key, row in self.model.rows.items()}
        rows = self.rows()
        return rows, ["upsert", "--add-columns"], lambda: self.model.upsert(rows)

    def insert(self):
        rows, drop = self.rows(), self.rng.random() < 0.7
        flags = ["--drop-duplicates"] * drop + ["--bulk"] * (self.rng.random() < 0.3)
        return rows, ["insert", *flags], lambda: self.model.insert(rows, drop)

    def delete(self):
        names = self.rng.choice([["id", "p"], ["ts", "p", "id"]])
        rows = [{name: row[name] for name in names} for row in self.rows()]
        return rows, ["delete"], lambda: self.model.delete(rows)

    def delete_where(self):
        bound = self.rng.randrange(-50, 20)

        def below(row):
            return row["n"] is not None and row["n"] < bound

        return None, ["delete", "--where", f"n < {bound}"], lambda: self.model.delete_where(below)

    def overwrite(self):
        rows, everything = self.rows(), self.rng.random() < 0.3
        command = ["overwrite", *["--all"] * everything]
        return rows, command, lambda: self.model.overwrite(rows, everything)

    def next_write(self):
        """An operation, its arguments after the table, and the function that gives its counts."""
        moves = [self.upsert] * 6 + [self.upsert_with_deletes, self.insert, self.delete] * 2
        moves += [self.partial_update, self.add_column, self.delete_where, self.overwrite]
        rows, (operation, *flags), apply = self.rng.choice(moves)()
        if rows:
            flags.append(self.lochan.batch(self.as_arrow(rows), row_group_size=700))
        return operation, [*flags, *self.resources()], apply
