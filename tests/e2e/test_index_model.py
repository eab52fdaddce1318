"""Seeded random histories under every kind of index, with services and changes of index."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import THOROUGH
from index_kinds import KINDS, each_kind
from index_model import DELETED, IndexModel
from model import Refused
from random_writes import COUNTS, data_of, maybe
from table_files import settings

SEEDS = range(5 if THOROUGH else 1)
STEPS_UNDER_AN_INDEX = 2
REFUSED = 3
TYPES = {"id": pa.string(), "p": pa.string(), "ts": pa.int64(), "n": pa.int32()}
TYPES |= {"v": pa.string(), DELETED: pa.bool_()}
MOVING = "lochan.index.update.partition.path"


class History:
    def __init__(self, lochan, table, request, kind, table_type, seed):
        self.lochan, self.table, self.request, self.type = lochan, table, request, table_type
        self.rng = rng = random.Random(f"{kind} {table_type} {seed}")
        self.model = IndexModel(ordered=rng.random() < 0.7)
        self.key_count = rng.choice([8, 40, 700])
        self.flags = {}
        self.mirror, self.resume_point = {}, "earliest"
        self.take_on(kind)
        stored = {
            "hoodie.parquet.max.file.size": rng.choice([9000, 10**6]),
            "hoodie.parquet.small.file.limit": rng.choice([0, 10**5]),
            "hoodie.compact.inline": rng.choice(["true", "false"]),
            "hoodie.clean.policy": "KEEP_LATEST_COMMITS",
            "hoodie.clean.commits.retained": 3,
            "hoodie.keep.min.commits": 4,
            "hoodie.keep.max.commits": 5,
        }
        layout = ["--key", "id", "--partition", "p", "--type", table_type, *self.flags_of(kind)]
        met = [kind, *partners(kind, table_type, seed)]
        needs_9 = any(each.name == "partitioned-record" for each in met)
        layout += ["--table-version", 9 if needs_9 else rng.choice([8, 8, 9])]
        layout += ["--order-by", "ts"] * self.model.ordered
        self.run("create", "--like", self.save(self.rows()), *layout, *settings(stored))

    def take_on(self, kind):
        self.kind, self.model.is_global = kind, kind.is_global

    def flags_of(self, kind):
        """An index that comes back finds what it left behind."""
        if kind not in self.flags:
            self.flags[kind] = kind.flags(self.request)
        return self.flags[kind]

    def run(self, command, *flags, status=0):
        done = self.lochan(command, self.table, *flags, "--json", status=status)
        print(command, *flags, done.stdout, done.stderr)  # The history of a test that fails.
        return json.loads(done.stdout)

    def save(self, rows):
        schema = pa.schema([(name, TYPES[name]) for name in rows[0]])
        return self.lochan.batch(pa.Table.from_pylist(rows, schema), row_group_size=300)

    def row(self, folders):
        rng = self.rng
        number = rng.randrange(self.key_count)
        key = f"{'kü～😀'[number % 4]}{number}"
        # Most keys have a home, so that some histories can take on a global index.
        folder = rng.choice(folders or ["abc"[number % 3]])
        row = {"id": key, "p": folder, "ts": rng.randrange(8), "n": rng.randrange(50)}
        # How long a log remembers a delete depends on the services, so no row is that late.
        if self.type == "mor" and not self.kind.is_global and self.kind.shape != "directory":
            is_absent = not self.model.place_of(row)
            row["ts"] = max(row["ts"], self.model.graves.get((folder, key), 0) * is_absent)
        return {**row, "v": maybe(rng, rng.randbytes(6).hex())}

    def rows(self, *, without=()):
        folders = self.rng.choice(["abc", "ab", "c", None, None])
        rows = [self.row(folders) for _ in range(self.rng.choice([1, 5, 40, self.key_count]))]
        return [{name: row[name] for name in row if name not in without} for row in rows]

    def write(self, operation, rows, apply, *flags):
        flags = [*([self.save(rows)] if rows else []), *flags]
        flags += ["--threads", self.rng.choice([1, 3]), "--memory", self.rng.choice(["16K", "64M"])]
        try:
            counts = apply()
        except Refused:
            self.run(operation, *flags, status=REFUSED)
            return
        result = self.run(operation, *flags)
        known = [name for name in [*COUNTS, "moved"] if result[name] is not None]
        assert {name: result[name] for name in known} == {name: counts[name] for name in known}
        assert (len(known) <= len(COUNTS)) == (result["appended"] > 0)

    def upsert(self):
        rows = self.rows()
        self.write("upsert", rows, lambda: self.model.upsert(rows))

    def upsert_with_deletes(self):
        rows, some_lack_ts = self.rows(), self.rng.random() < 0.4
        for row in rows:
            row[DELETED] = self.rng.random() < 0.4
            if row[DELETED] and some_lack_ts:
                row["ts"] = maybe(self.rng, row["ts"])
        self.write("upsert", rows, lambda: self.model.upsert(rows))

    def partial_update(self):
        rows = self.rows(without=["v"])
        self.write("upsert", rows, lambda: self.model.upsert(rows, {"v": None}), "--missing=keep")

    def insert(self):
        rows, drop = self.rows(), self.rng.random() < 0.8
        flags = ["--drop-duplicates"] * drop + ["--bulk"] * (self.rng.random() < 0.3)
        self.write("insert", rows, lambda: self.model.insert(rows, drop), *flags)

    def delete(self):
        optional = ["ts", *["p"] * self.kind.is_global]
        rows = self.rows(without=["n", "v", *(n for n in optional if self.rng.random() < 0.5)])
        self.write("delete", rows, lambda: self.model.delete(rows))

    def delete_where(self):
        folder, bound = self.rng.choice("abc"), self.rng.randrange(50)

        def apply():
            return self.model.remove(lambda _, row: row["p"] == folder and row["n"] < bound)

        self.write("delete", None, apply, "--where", f"p = '{folder}' and n < {bound}")

    def overwrite(self):
        rows, everything = self.rows(), self.rng.random() < 0.2
        flags = ["--all"] * everything
        self.write("overwrite", rows, lambda: self.model.overwrite(rows, everything), *flags)

    def switch_moving(self):
        self.model.moves = not self.model.moves
        self.run("config", f"{MOVING}={self.model.moves}")

    def serve(self):
        services = [["cluster"], ["cluster", "--sort-by", "n"], ["clean"]]
        services += [["compact"], ["compact", "--schedule"]] * (self.type == "mor")
        self.run(*self.rng.choice(services))

    def reindex(self, kind):
        model, flags = self.model, self.flags_of(kind)
        if kind.is_global and (copies := model.second_copies()):
            self.run("reindex", *flags, status=REFUSED)
            keys = [{"p": folder, "id": key} for folder, key in copies]
            self.write("delete", keys, lambda: model.delete(keys))
        if not kind.is_global and (strays := model.strays()):
            self.run("reindex", *flags, status=REFUSED)
            if not model.moves:
                self.switch_moving()
            self.write("upsert", strays, lambda: model.upsert(strays))
        self.run("reindex", *flags)
        self.take_on(kind)

    def live(self, steps):
        for _ in range(steps):
            held = {key for _, key in self.model.rows}
            self.step()
            self.follow_revivals(held)
            self.check()
            if THOROUGH:
                self.lochan("check", self.table)
            if len(self.model.rows) % 3:
                self.follow_changes()

    def follow_changes(self):
        """Whatever moved or was reindexed meanwhile, the changes keep a copy equal to the table."""
        changes = self.lochan.folder / "changes.parquet"
        flags = ["--since", self.resume_point, "--deletes", "--meta", "-o", changes]
        report = self.run("scan", *flags, status=[0, REFUSED])
        if "error" in report:
            assert "have been cleaned" in report["error"]["message"]
            self.mirror, self.resume_point = {}, "earliest"
            return
        self.resume_point = report["resume_point"]
        for row in pq.ParquetFile(changes).read().to_pylist():
            place = row["_hoodie_partition_path"], row["id"]
            if row.pop(DELETED):
                assert self.mirror.pop(place) == data_of(row)
            else:
                self.mirror[place] = data_of(row)
        assert self.mirror == self.model.rows

    def follow_revivals(self, held):
        """Whether a deleted key comes back in its old folder depends on the services."""
        model, kind = self.model, self.kind
        if self.type == "cow" or model.moves or not kind.is_global or kind.shape != "search":
            return
        for row in self.lochan.scan(self.table, "--meta").to_pylist():
            place = row["_hoodie_partition_path"], row["id"]
            if row["id"] not in held and place in model.past:
                model.rows[place] = model.rows.pop((row["p"], row["id"]))

    def step(self):
        writes = [self.upsert] * 6 + [
            self.upsert_with_deletes,
            self.delete,
            self.partial_update,
        ] * 2
        writes += [self.insert, self.delete_where, self.overwrite]
        self.rng.choice([*writes, self.serve, self.serve, self.serve, self.switch_moving])()

    def check(self):
        folder = self.rng.choice([None, None, "a"])
        where = ["--where", f"p = '{folder}'"] if folder else []
        rows = self.lochan.scan(self.table, "--meta", *where).to_pylist()
        found = {(row["_hoodie_partition_path"], row["id"]): data_of(row) for row in rows}
        assert len(found) == len(rows), "a key is doubled"
        assert found == {
            at: row for at, row in self.model.rows.items() if folder in (None, row["p"])
        }


def partners(kind, table_type, seed):
    """Each pair of kinds meets once a seed, on the two table types by turns."""
    found = []
    for other in KINDS[: KINDS.index(kind)]:
        types = [name for name in kind.types if name in other.types]
        if types[(KINDS.index(other) + seed) % len(types)] == table_type:
            found.append(other)
    return found


@pytest.mark.parametrize("seed", SEEDS)
@each_kind()
def test_history_matches_the_model(lochan, table, request, kind, kind_of_table, seed):
    history = History(lochan, table, request, kind, kind_of_table, seed)
    history.upsert()
    history.live(STEPS_UNDER_AN_INDEX * (2 if seed == 0 else 8))
    for other in partners(kind, kind_of_table, seed):
        for next_kind in (other, kind):
            history.reindex(next_kind)
            history.live(STEPS_UNDER_AN_INDEX * (1 if seed == 0 else 3))
    assert lochan.json("check", table)["unchecked"] == []
