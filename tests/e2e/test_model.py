"""Seeded random histories, applied to a model, to a spliced table and to a plainly merged one."""

import datetime as dt
import os
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from model import Model, Refused

SEEDS = range(int(os.environ.get("LOCHAN_MODEL_SEEDS", "10")))
STEPS = 22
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


class History:
    def __init__(self, lochan, folder, seed):
        self.lochan = lochan
        self.rng = rng = random.Random(seed)
        self.model = Model(ordered=seed % 3 != 2)
        self.text_keys = seed % 2 == 1
        self.key_count = rng.choice([30, 600, 2500])
        self.columns = ["n", *rng.sample(sorted(VALUES.keys() - {"n"}), 5)]
        self.spliced, self.merged = folder / "spliced", folder / "merged"
        sizes = {
            "hoodie.parquet.page.size": rng.choice([200, 2000]),
            "hoodie.parquet.block.size": rng.choice([4000, 40000]),
            "hoodie.parquet.max.file.size": rng.choice([20000, 10**6]),
            "hoodie.parquet.compression.codec": rng.choice(["zstd", "snappy", "gzip"]),
            "hoodie.index.bloom.fpp": rng.choice([0.3, 0.0001]),
        }
        layout = ["--key", "id", "--partition", "p", *(["--order-by", "ts"] * self.model.ordered)]
        layout += [word for name in sizes for word in ("--set", f"{name}={sizes[name]}")]
        like = lochan.batch(self.as_arrow(self.rows(1)))
        lochan("create", self.spliced, "--like", like, *layout)
        plain = ["--index", "simple", "--set", "lochan.write.splice=false"]
        lochan("create", self.merged, "--like", like, *layout, *plain)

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
            for row in self.model.rows.values():
                row[name] = None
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

    def step(self):
        moves = [self.upsert] * 6 + [self.upsert_with_deletes, self.insert, self.delete] * 2
        moves += [self.partial_update, self.add_column, self.delete_where, self.overwrite]
        rows, (operation, *flags), apply = self.rng.choice(moves)()
        if rows:
            flags.append(self.lochan.batch(self.as_arrow(rows), row_group_size=700))
        flags += ["--threads", self.rng.choice([1, 2, 5])]
        flags += ["--memory", self.rng.choice(["1M", "64M"])]
        try:
            counts = apply()
        except Refused:
            for table in (self.spliced, self.merged):
                self.lochan(operation, table, *flags, status=3)
            return
        for table in (self.merged, self.spliced):
            result = self.lochan.json(operation, table, *flags)
            assert {name: result[name] for name in COUNTS} == {n: counts[n] for n in COUNTS}
        self.model.commit(result["instant"])

    def check(self):
        for table in (self.merged, self.spliced):
            rows = self.lochan.scan(table, "--meta").to_pylist()
            assert len(rows) == len(self.model.rows)
            found = {(row["p"], row["id"]): row for row in rows}
            assert {key: data_of(row) for key, row in found.items()} == self.model.rows
            assert len({row["_hoodie_commit_seqno"] for row in rows}) == len(rows)
        for key, row in found.items():
            assert row["_hoodie_commit_time"] == self.model.written_at[key]
            assert (row["_hoodie_partition_path"], row["_hoodie_record_key"]) == (
                key[0],
                str(key[1]),
            )


def data_of(row):
    return {name: row[name] for name in row if not name.startswith("_hoodie_")}


def check_with_other_readers(path, connection, rng):
    """Filters make both readers lean on the statistics, which the splice must keep true."""
    file = pq.ParquetFile(path, page_checksum_verification=True)
    rows = file.read().to_pylist()
    assert {row["_hoodie_file_name"] for row in rows} <= {path.name}
    for name in ["id", "ts", "n", "_hoodie_commit_time"] if rows else []:
        value = rng.choice(rows)[name]
        if value is None:
            continue
        expected = [row["_hoodie_commit_seqno"] for row in rows if row[name] == value]
        by_arrow = pq.read_table(path, filters=[(name, "=", value)], partitioning=None)
        assert by_arrow["_hoodie_commit_seqno"].to_pylist() == expected
        query = f"select _hoodie_commit_seqno from read_parquet(?) where {name} = ?"
        by_duckdb = connection.execute(query, [str(path), value]).fetchall()
        assert [number for (number,) in by_duckdb] == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_history_matches_the_model(lochan, tmp_path, seed):
    history = History(lochan, tmp_path, seed)
    for _ in range(STEPS):
        history.step()
        history.check()
    files = sorted(history.spliced.glob("*/*.parquet"))
    assert files
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        for path in files:
            check_with_other_readers(path, connection, history.rng)
