"""Fills a folder for each fuzz target with seeds:  make_seeds.py BUILD FOLDER

Files of tables, CSV and JSON Lines are lochan's own output. It writes no conditions, change
messages or version 2 pages, so those come from here and from pyarrow.
"""

import datetime as dt
import decimal
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import log_files
from messages import PLACEHOLDER, canal, debezium, decimal_field, field, postgres, unscaled

# The columns of fuzz_schema in support/harness.c, and the value of each in row i.
COLUMNS = {
    "id": (pa.int64(), lambda i: i),
    "p": (pa.string(), lambda i: "a"),
    "n": (pa.int32(), lambda i: i % 5),
    "price": (pa.decimal128(10, 2), lambda i: decimal.Decimal(i) / 4),
    "f": (pa.float32(), lambda i: i / 2),
    "x": (pa.float64(), lambda i: -i * 1e10),
    "ok": (pa.bool_(), lambda i: i % 2 == 0),
    "day": (pa.date32(), lambda i: dt.date(2024, 1, 1 + i)),
    "ts": (pa.timestamp("us", "UTC"), lambda i: dt.datetime(2024, 1, 15, 10, i)),
    "bin": (pa.binary(), lambda i: bytes([255, i]) * (i % 3)),
    "tags": (pa.list_(pa.int64()), lambda i: list(range(i % 3))),
    "at": (
        pa.struct({"lat": pa.float64(), "name": pa.string()}),
        lambda i: {"lat": i, "name": 'é "b"'},
    ),
    "m": (pa.map_(pa.string(), pa.date32()), lambda i: [("k", dt.date(2024, 2, 1))][: i % 2]),
}
FLAT = list(COLUMNS)[:10]
CONDITIONS = [
    "id = 1 AND (n < -7 OR NOT price >= 2.50)",
    "p IN ('a', 'it''s') OR id NOT IN (0, 1, 1e3)",
    "at.lat IS NOT NULL AND tags IS NULL AND \"at\".name <> 'a'",
    "day > '2024-01-15' OR ts <= '2024-01-15T10:30:00+08:00'",
    "ok AND f != x AND n <= id AND ok = TRUE",
]


def rows(count, names=COLUMNS):
    def values(name):
        kind, value = COLUMNS[name]
        has_nulls = name not in ("id", "p", "n")
        return pa.array(
            [None if has_nulls and i % 4 == 2 else value(i) for i in range(count)], kind
        )

    return pa.table({name: values(name) for name in names})


class Seeds:
    def __init__(self, build, folder, scratch):
        self.build, self.folder, self.scratch = build, folder, scratch

    def add(self, target, name, content):
        path = self.folder / target / f"seed-{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, program, *arguments):
        command = [self.build / program, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    def write(self, operation, name, batch, *flags):
        table, file = self.scratch / name, self.scratch / "batch.parquet"
        pq.write_table(batch, file)
        self.run("lochan", operation, table, file, "--quiet", *flags)
        return table


def add_parquet(seeds):
    def rewrite(name, names, *options):
        pq.write_table(rows(24, names), seeds.scratch / "rows.parquet")
        seeds.run("parquet_rewrite", seeds.scratch, "rows=rows.parquet", f"to={name}", *options)
        seeds.add("parquet", name, (seeds.scratch / name).read_bytes())

    def by_pyarrow(name, batch, **options):
        file = seeds.scratch / name
        pq.write_table(batch, file, store_schema=False, write_page_index=True, **options)
        seeds.add("parquet", name, file.read_bytes())

    small = ["codec=uncompressed", "page_rows=10"]
    table = seeds.write("insert", "flat", rows(24, FLAT))
    seeds.add("parquet", "scan", seeds.run("lochan", "scan", table, "--quiet", "--format=parquet"))
    for name in COLUMNS:
        rewrite(f"column-{name}", [name], *small)
    rewrite("delta", ["id", "p", "bin"], *small, "delta_encodings=1", "no_dictionaries=1")
    rewrite("two-level", ["tags", "m"], *small, "two_level_lists=1")
    for codec in ("snappy", "gzip", "lz4_raw"):
        rewrite(codec, ["id", "bin"], f"codec={codec}")
    plain = {"compression": "none", "use_dictionary": False}
    encodings = {"x": "BYTE_STREAM_SPLIT", "p": "DELTA_LENGTH_BYTE_ARRAY", "ok": "RLE"}
    by_pyarrow("encodings", rows(24, encodings), column_encoding=encodings, **plain)
    by_pyarrow("version-2", rows(24, ["f", "tags"]), data_page_version="2.0", **plain)
    by_pyarrow("row-groups", rows(24, ["n", "at"]), row_group_size=9, compression="brotli")


def add_records(seeds, block):
    """The forms in which the targets take one record: the deletes, or a row of each column."""
    if block.kind == log_files.DELETE:
        seeds.add("log", "deletes", b"\0" + block.content[8:])
        return
    schema = json.loads(block.headers[log_files.SCHEMA])
    row = next(row for row in block.records() if row["id"] == 1)
    for column in schema["fields"]:
        if column["name"] in COLUMNS:
            narrow = {"type": "record", "name": "r", "fields": [column]}
            seed = json.dumps(narrow).encode() + b"\0" + log_files.encode(row, narrow)[4:]
            for target in ("log", "avro"):
                seeds.add(target, f"column-{column['name']}", seed)


def add_table_files(seeds):
    layout = ["--key=id", "--partition=p", "--order-by=n", "--type=mor", "--index=record"]
    wishes = ["index.column.stats.enable=true", "record.index.min.filegroup.count=1"]
    layout += [f"--set=hoodie.metadata.{wish}" for wish in [*wishes, "compact.max.delta.commits=3"]]
    table = seeds.write("upsert", "table", rows(6), *layout)
    seeds.write("upsert", "table", rows(4))
    seeds.add(
        "csv", "scan", seeds.run("lochan", "scan", table, "--quiet", "--columns=" + ",".join(FLAT))
    )
    seeds.add("jsonl", "scan", seeds.run("lochan", "scan", table, "--quiet", "--format=jsonl"))
    seeds.write("delete", "table", rows(3, ["id", "p", "n"]))
    seeds.run("lochan", "compact", table, "--quiet")
    seeds.run("lochan", "cluster", table, "--quiet")

    hoodie = table / ".hoodie"
    seeds.add("properties", "table", (hoodie / "hoodie.properties").read_bytes())
    for number, log in enumerate(sorted(table.glob("a/.*.log.*"))):
        seeds.add("log", number, log.read_bytes())
        add_records(seeds, log_files.read_blocks(log)[0])
    seeds.add("log", "hfile", max(hoodie.glob("metadata/files/.*.log.*")).read_bytes())
    for partition in ("files", "column_stats", "record_index"):
        hfile = max(hoodie.glob(f"metadata/{partition}/*.hfile"), key=lambda f: f.stat().st_size)
        copy = seeds.add("hfile", partition, hfile.read_bytes())
        seeds.run("hfile_copy", copy.parent, hfile, f"{copy.name}-plain")
    for instant in sorted(hoodie.glob("timeline/*.*")):
        if (content := instant.read_bytes()).startswith(b"Obj"):
            seeds.add("avro", instant.name.partition(".")[2], content)
    properties = (hoodie / "hoodie.properties").read_text()
    schema = re.search(r"create\.schema=(.*)", properties)[1]
    seeds.add("avro", "schema", schema.replace("\\", ""))


def add_texts(seeds):
    for number, condition in enumerate(CONDITIONS):
        seeds.add("where", number, condition)
    sheet = (
        'Orders\r\n\r\nid;price;day;p\r\n1;1.234,50;15.01.2024;"a;\r\n""b"""\r\n2;;31.12.2023;é\r\n'
    )
    seeds.add("csv", "sheet", sheet.encode("utf-8-sig"))
    seeds.add("csv", "utf-16", "id\tok\tts\n1\tyes\t1/15/2024 10:30 PM\n".encode("utf-16"))
    seeds.add("properties", "escapes", "! note\na\\ b : \\u00e9\\ud83d\\ude00\\\n   c\\t\r\nd\n")


def add_messages(seeds):
    def add(name, *messages):
        lines = (json.dumps(message, separators=(",", ":")) + "\n" for message in messages)
        seeds.add("messages", name, "".join(lines))

    types = {"id": "bigint(20) unsigned", "p": "varchar(8)", "price": "decimal(10,2)"}
    types |= {"day": "date", "ts": "datetime(3)", "bin": "blob", "ok": "bit(1)", "e": "enum('a')"}
    row = {"id": 1, "p": "a", "price": "2.50", "day": "2024-01-15", "ts": "2024-01-15 10:30:00"}
    row |= {"bin": "ÿ", "ok": 1, "e": 1}
    add("canal", canal("INSERT", row, types=types))
    add("canal-move", canal("UPDATE", row, old=[{"p": "b"}], types=types))
    fields = [field("id", "int64"), field("p"), decimal_field("price", 2), field("bin", "bytes")]
    fields += [field("day", "int32", "io.debezium.time.Date")]
    fields += [field("ts", "int64", "io.debezium.time.MicroTimestamp")]
    fields += [field("tags", "array") | {"items": {"type": "int64"}}]
    fields += [field("at", "struct") | {"fields": [field("lat", "double")]}]
    row = {"id": 1, "p": "a", "price": unscaled(250), "bin": "/w==", "day": 19737, "ts": 10**15}
    row |= {"tags": [1], "at": {"lat": 1.5}}
    add("debezium", debezium("c", row, fields=fields, file="bin.000003", pos=4, row=0))
    row = {"id": 1, "p": "a", "x": 1.5, "note": "n", "m": {"k": "2024-01-15"}}
    update = postgres("u", row | {"note": PLACEHOLDER}, row, fields=None, lsn=7)
    add("postgres", postgres("c", row, fields=None), update, postgres("d", None, row, fields=None))


def main(build, folder):
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Seeds(Path(build), Path(folder), Path(scratch))
        for add in (add_parquet, add_table_files, add_texts, add_messages):
            add(seeds)


if __name__ == "__main__":
    main(*sys.argv[1:])
