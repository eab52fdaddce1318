"""Hudi's log files read and written with fastavro, as a second opinion on lochan's."""

import io
import json
import struct
from dataclasses import dataclass

import fastavro
import pyarrow.parquet as pq

MAGIC = b"#HUDI#"
ROLLBACK, DELETE, AVRO, HFILE, PARQUET = 0, 1, 3, 4, 5
INSTANT, TARGET, SCHEMA, COMMAND = 0, 1, 2, 3


def record(name, **fields):
    members = [{"name": member, "type": kind} for member, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


WRAPPED = {
    "Boolean": "boolean",
    "Int": "int",
    "Long": "long",
    "Float": "float",
    "Double": "double",
    "Bytes": "bytes",
    "String": "string",
}
DELETE_RECORD = record(
    "Delete",
    key=["null", "string"],
    partition=["null", "string"],
    ordering=["null", *(record(name, value=kind) for name, kind in WRAPPED.items())],
)
DELETES = {"type": "array", "items": DELETE_RECORD}


@dataclass
class Block:
    kind: int
    headers: dict
    content: bytes = b""

    def __bytes__(self):
        body = struct.pack(">iii", 1, self.kind, len(self.headers))
        for key, text in self.headers.items():
            body += struct.pack(">ii", key, len(text.encode())) + text.encode()
        body += struct.pack(">q", len(self.content)) + self.content + bytes(4)
        return MAGIC + struct.pack(">q", len(body) + 8) + body + struct.pack(">q", len(body) + 14)

    def records(self):
        content = io.BytesIO(self.content)
        if self.kind == PARQUET:
            return pq.read_table(content).to_pylist(maps_as_pydicts="strict")
        version, count = take(content, ">ii")
        assert version == 3
        if self.kind == DELETE:
            records = decode(content.read(count), DELETES)
        else:
            schema = fastavro.parse_schema(json.loads(self.headers[SCHEMA]))
            records = [decode(content.read(*take(content, ">i")), schema) for _ in range(count)]
        assert not content.read()
        return records


def take(stream, layout):
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def decode(raw, schema):
    stream = io.BytesIO(raw)
    value = fastavro.schemaless_reader(stream, schema)
    assert not stream.read()
    return value


def encode(value, schema):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return struct.pack(">i", stream.tell()) + stream.getvalue()


def data_block(schema, rows, instant="20250101000000000"):
    parsed = fastavro.parse_schema(schema)
    content = struct.pack(">ii", 3, len(rows)) + b"".join(encode(row, parsed) for row in rows)
    return Block(AVRO, {INSTANT: instant, SCHEMA: json.dumps(schema, ensure_ascii=False)}, content)


def delete_block(schema, keys, instant="20250101000000000"):
    deletes = [{"key": key, "partition": "", "ordering": ("Int", {"value": 0})} for key in keys]
    content = struct.pack(">i", 3) + encode(deletes, DELETES)
    return Block(DELETE, {INSTANT: instant, SCHEMA: json.dumps(schema)}, content)


def read_blocks(path):
    raw, blocks = io.BytesIO(path.read_bytes()), []
    while magic := raw.read(len(MAGIC)):
        start = raw.tell()
        length, version, kind, count = take(raw, ">qiii")
        headers = {}
        for _ in range(count):
            key, size = take(raw, ">ii")
            headers[key] = raw.read(size).decode()
        blocks.append(Block(kind, headers, raw.read(*take(raw, ">q"))))
        assert (magic, version, *take(raw, ">iq")) == (MAGIC, 1, 0, length + 6)
        assert raw.tell() == start + 8 + length
    return blocks
