"""The limits of docs/limits.md. Input at a limit is taken, and input past it is refused by name.
The system caps the memory and processor time of each run, so that a file which gets much of either
fails its test."""

import json
import os
import re
import resource
import struct
import subprocess
import zlib

import log_files
import pyarrow as pa
import pytest
from command import BINARY, ROOT
from table_files import edit_properties, properties_file

MIB = 1 << 20
NESTING, FIELDS = 64, 32768
# A sanitizer reserves terabytes of addresses.
CAN_CAP_MEMORY = b"__asan_init" not in BINARY.read_bytes() if BINARY.exists() else False


@pytest.fixture
def refusal(lochan):
    def run(*arguments, memory=128 * MIB, status=3):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
            if CAN_CAP_MEMORY:
                resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

        command = lochan.command(*arguments, "--threads=1")
        done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def test_the_page_of_limits_names_each_one_in_the_header():
    def names(path):
        return set(re.findall(r"\b(?:LIMIT|limit)_\w+", (ROOT / path).read_text()))

    assert names("docs/limits.md") == names("src/base/limits.h")


# ---- Parquet ----


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zigzag(number):
    return varint(2 * number)


class Long(int):
    pass


def thrift(value):
    """The compact protocol's type and bytes. A struct is a dict by field number."""
    if isinstance(value, int):
        return 6 if isinstance(value, Long) else 5, zigzag(value)
    if isinstance(value, str):
        return 8, varint(len(value)) + value.encode()
    if isinstance(value, list):
        kinds, items = zip(*map(thrift, value), strict=True)
        return 9, bytes([0xF0 | kinds[0]]) + varint(len(items)) + b"".join(items)
    fields = ((number, *thrift(item)) for number, item in value.items())
    return 12, b"".join(
        bytes([kind]) + zigzag(number) + raw for number, kind, raw in fields
    ) + b"\0"


INT64, BYTE_ARRAY = 2, 6
REQUIRED, OPTIONAL, REPEATED = range(3)
PLAIN, RLE, DELTA_BYTE_ARRAY, BROTLI = 0, 3, 7, 4


def page(count, body, encoding=PLAIN, expanded=None):
    header = {
        1: 0,
        2: expanded or len(body),
        3: len(body),
        5: {1: count, 2: encoding, 3: RLE, 4: RLE},
    }
    return thrift(header)[1] + body


def levels(count, level):
    run = varint(2 * count) + bytes([level])
    return struct.pack("<I", len(run)) + run


def parquet(rows, pages, kind=INT64, repetition=OPTIONAL, values=None, codec=0, depth=0, more=()):
    size = Long(len(pages))
    chunk = {1: kind, 2: [PLAIN], 3: ["v"], 4: codec, 5: Long(values or rows), 6: size, 7: size}
    group = {1: [{2: Long(4), 3: chunk | {9: Long(4)}}], 2: size, 3: Long(rows)}
    structs = [{3: REQUIRED, 4: "s", 5: 1}] * depth
    schema = [{4: "row", 5: 1}, *structs, {1: kind, 3: repetition, 4: "v"}]
    footer = thrift({1: 1, 2: schema, 3: Long(rows), 4: [group], **dict(more)})[1]
    return b"PAR1" + pages + footer + struct.pack("<I", len(footer)) + b"PAR1"


def nulls(count, **options):
    return parquet(count, page(count, levels(count, 0)), **options)


def growing_texts(count):
    """Each value is the one before and a letter more."""

    def rising(first, step):
        return varint(1 << 20) + varint(1) + varint(count) + zigzag(first) + zigzag(step) + b"\0"

    body = rising(0, 1) + rising(1, 0) + b"x" * count
    return parquet(count, page(count, body, DELTA_BYTE_ARRAY), BYTE_ARRAY, REQUIRED)


def one_long_row(page_count, length, padding=0):
    """A list of zeros, which goes on from page to page."""
    zeros = varint(1 << 30) + varint(1) + varint(length) + bytes(3 + padding)
    rest = page(length, levels(length, 1) + levels(length, 1) + zeros, encoding=5)
    pages = page(1, levels(1, 0) + levels(1, 1) + bytes(4)) + rest * page_count
    return parquet(1, pages, kind=1, repetition=REPEATED, values=1 + page_count * length)


def nested_struct(depth):
    return {1: nested_struct(depth - 1)} if depth else {}


def test_small_parquet_files_of_these_shapes_are_read(lochan, save):
    def rows(content):
        shown = lochan("inspect", save("f.parquet", content), "--rows", "--format=jsonl").stdout
        return [json.loads(line) for line in shown.splitlines()]

    assert rows(nulls(3)) == [{"v": None}] * 3
    assert rows(growing_texts(3)) == [{"v": "eA=="}, {"v": "eHg="}, {"v": "eHh4"}]
    assert rows(one_long_row(2, 2)) == [{"v": [0] * 5}]
    assert len(rows(nulls(1, depth=NESTING - 1, more={99: nested_struct(NESTING - 4)}))) == 1


PARQUET_REFUSALS = {
    "nulls": (lambda: nulls(68_000_000), "would expand to 272000000"),
    "values": (lambda: parquet(3 << 27, page(3 << 27, bytes(40000))), "over 268435456 values"),
    "compressed": (
        lambda: parquet(1, page(1, bytes(600), expanded=2**31 - 1), codec=BROTLI),
        "would expand to 2147483647",
    ),
    "prefixes": (lambda: growing_texts(60000), "expand past the limit"),
    "rows": (lambda: parquet(1 << 40, page(1, levels(1, 0))), "rows are too many"),
    "schema depth": (lambda: nulls(1, depth=NESTING), "64"),
    "footer depth": (lambda: nulls(1, more={99: nested_struct(NESTING + 1)}), "footer"),
}


@pytest.mark.parametrize("case", PARQUET_REFUSALS)
def test_a_small_parquet_file_cannot_ask_for_much(refusal, save, table, case):
    make, words = PARQUET_REFUSALS[case]
    message = refusal("insert", table, save("small.parquet", make()))
    assert words in message and "small.parquet" in message
    assert not table.exists()


def test_a_row_cannot_grow_from_page_to_page(refusal, save):
    file = save("small.parquet", one_long_row(400, 1 << 20))
    assert "a row that spans pages" in refusal("inspect", file, "--rows", memory=1024 * MIB)


@pytest.mark.long_form
def test_a_huge_value_that_shrinks_to_nothing_can_be_read_back(lochan, table):
    huge = pa.table({"id": [1], "v": ["x" * (300 * MIB)]})
    batch = lochan.batch(huge, compression="lz4", use_dictionary=False, write_statistics=False)
    lochan("upsert", table, batch, "--key=id")
    assert lochan.scan(table) == huge


@pytest.mark.long_form
def test_no_page_is_written_that_could_not_be_read(lochan, save, table):
    batch = save("long.parquet", one_long_row(65, 1 << 20, padding=1000))
    assert "would expand to" in lochan("insert", table, batch, status=3).stderr
    assert not list(table.glob("*.parquet"))


# ---- Avro and logs ----


def sized(content):
    return zigzag(len(content)) + content


def container(schema, block, codec=b"null"):
    entries = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", codec]
    head = b"Obj\1" + zigzag(2) + b"".join(map(sized, entries)) + bytes(17)
    return head + zigzag(1) + sized(block) + bytes(16)


def array_of(kind, count):
    return {"type": "array", "items": kind}, zigzag(count) + bytes(count + 1)


def enum(*symbols):
    return {"type": "enum", "name": "e", "symbols": symbols}


def deflated(schema, block):
    return container(schema, zlib.compress(block, 9, wbits=-15), b"deflate")


AVRO_REFUSALS = {
    "names": (
        lambda: container(*array_of(log_files.record("r", **{"n" * 50000: "int"}), 50000)),
        "expand past the limit",
    ),
    "deflate": (lambda: deflated(*array_of("int", 30_000_000)), "expand past the limit"),
    "symbol": (lambda: container(enum("s" * 1025), b"\0"), "over 1024 bytes"),
    "namespace": (
        lambda: container(
            log_files.record("n" * 100000 + ".r", a=enum("s"), b=["e"] * 20000), b"\0\0\0"
        ),
        "over 64 MiB",
    ),
}


@pytest.mark.parametrize("case", AVRO_REFUSALS)
def test_a_small_avro_file_cannot_ask_for_much(refusal, save, case):
    make, words = AVRO_REFUSALS[case]
    assert words in refusal("inspect", save("small.avro", make()), memory=512 * MIB)


def doubling(times, leaf):
    """A record that stands for two to the power of `times` leaves."""
    kind = log_files.record("r0", leaf=leaf)
    for level in range(1, times + 1):
        kind = log_files.record(f"r{level}", a=kind, b=f"r{level - 1}")
    return kind


@pytest.mark.parametrize(
    "schema, words",
    [
        (doubling(40, "int"), "over 32768 fields"),
        (doubling(12, log_files.record("long_name", **{"n" * 100000: "int"})), "over 64 MiB"),
        (doubling(12, enum(*map(str, range(5000)))), "over 64 MiB"),
        (log_files.record("r", again=["null", "r"]), "over 64 levels"),
    ],
    ids=["fields", "names", "symbols", "recursion"],
)
def test_a_small_schema_cannot_ask_for_much(refusal, save, table, schema, words):
    assert words in refusal("create", table, "--schema", save("s.avsc", json.dumps(schema)))


def test_a_log_of_false_starts_is_not_read_again_and_again(refusal, save):
    size, starts = 1 << 20, []
    for at in range(0, size - 200, 34):
        rest = size - at - 14
        starts.append(log_files.MAGIC + struct.pack(">qiiiii", rest, 1, 3, 1, 0, rest - 40))
    log = save("small.log", b"".join(starts).ljust(size, b"\0"))
    assert "too many damaged blocks" in refusal("inspect", log)


# ---- Text ----


def nested_json(depth):
    return '{"a":' * depth + "1" + "}" * depth


def wide_csv(count):
    return ",".join(f"c{i}" for i in range(count)) + "\n" + ",".join("1" * count) + "\n"


def wide_json(count):
    return json.dumps({f"c{i}": 1 for i in range(count)})


@pytest.mark.parametrize(
    "name, make, limit",
    [
        ("f.jsonl", nested_json, NESTING - 1),
        ("f.jsonl", wide_json, FIELDS),
        ("f.csv", wide_csv, FIELDS),
    ],
)
def test_the_shape_of_a_row_of_text(lochan, refusal, save, name, make, limit):
    shown = lochan("inspect", save(name, make(limit)), "--rows", "--format=jsonl").stdout
    assert shown.count(":") == limit
    message = refusal("inspect", save(name, make(limit + 1)), "--rows")
    assert "past 64 levels" in message or str(FIELDS) in message


def test_the_deepest_row_goes_into_base_files_and_logs(lochan, save, table, table_type):
    for value in "12":
        row = '{"id":1,"v":' + nested_json(NESTING - 2).replace("1", value) + "}\n"
        lochan("upsert", table, save("deep.jsonl", row), "--key=id")
        assert lochan("scan", table, "--format=jsonl").stdout == row


@pytest.mark.long_form
def test_a_line_without_an_end(refusal, save, table):
    file = save("endless.jsonl", '{"a":"' + "x" * MIB * 257)
    assert "256 MiB" in refusal("insert", table, file, memory=2048 * MIB)
    ingest = ["ingest", table, "--from", file, "--once", "--key=id"]
    assert "256 MiB" in refusal(*ingest, memory=2048 * MIB)
    file.unlink()


# ---- Tables and settings ----


@pytest.fixture
def orders(lochan, table):
    lochan.write("upsert", table, {"id": [1], "p": ["a"]}, "--key=id", "--partition=p")
    return table


def test_a_condition_nests_only_so_deep(lochan, refusal, orders):
    def condition(depth):
        return "--where=" + "(" * depth + "id = 1" + ")" * depth

    assert lochan.scan(orders, condition(NESTING - 1)).num_rows == 1
    assert "64" in refusal("scan", orders, condition(50000), status=2)


@pytest.mark.parametrize(
    "fits, too_much, words",
    [
        ("x" * 255, "x" * 256, "255 bytes"),
        ("/".join(["x" * 191] * 4) + "x", "/".join(["x" * 192] * 4), "768 bytes"),
        ("/".join("x" * NESTING), "/".join("y" * (NESTING + 1)), "64 folders"),
    ],
    ids=["name", "path", "depth"],
)
def test_the_size_of_a_partitions_path(lochan, refusal, orders, fits, too_much, words):
    lochan.write("upsert", orders, {"id": [2], "p": [fits]})
    assert words in refusal("upsert", orders, lochan.batch({"id": [3], "p": [too_much]}))
    assert sorted(lochan.scan(orders)["p"].to_pylist()) == ["a", fits]


def test_the_keys_of_a_properties_file(lochan, refusal, orders):
    edit_properties(orders, {f"note.{i}": "" for i in range(2000)})
    assert lochan.scan(orders).num_rows == 1
    edit_properties(orders, {f"note.{i}": "" for i in range(200_000)})
    assert "over 8192 keys" in refusal("scan", orders)


def test_sparse_files_are_not_read(refusal, orders, tmp_path):
    def sparse(path, size):
        path.touch()
        os.truncate(path, size)
        return path

    schema = sparse(tmp_path / "s.avsc", 64 * MIB + 1)
    assert "too large" in refusal("create", tmp_path / "new", "--schema", schema)
    job = sparse(tmp_path / "job.properties", 1 << 40)
    assert "too large" in refusal("scan", orders, "--config", job, status=2)
    sparse(properties_file(orders), 1 << 40)
    assert "over 2147483647 bytes" in refusal("scan", orders)
    for path in (job, properties_file(orders)):
        path.unlink()


def test_counts_in_settings(lochan, table):
    lochan.write("upsert", table, {"id": [1]}, "--key=id", "--index=bucket", "--buckets=77777")
    assert "256" in lochan("scan", table, "--threads=257", status=2).stderr
    file = properties_file(table)
    file.write_text(file.read_text().replace("=77777", "=100001"))
    assert "100000" in lochan("upsert", table, lochan.batch({"id": [2]}), status=[2, 3]).stderr


def test_the_digits_of_a_decimal(refusal, lochan, table):
    batch = lochan.batch({"v": pa.array([1], pa.decimal256(39, 0))})
    assert "38" in refusal("insert", table, batch)


def test_the_keys_and_levels_of_an_hfile(lochan, refusal, table):
    lochan.write("upsert", table, {"id": ["k" * 32767]}, "--key=id", "--index=record")
    assert "32767" in refusal("upsert", table, lochan.batch({"id": ["k" * 32768]}))
    assert lochan.scan(table).num_rows == 1
    hfile = next(table.glob(".hoodie/metadata/files/*.hfile"))
    before, one_level, after = hfile.read_bytes().rpartition(b"\x40\x01")
    assert one_level
    hfile.write_bytes(before + b"\x40\x11" + after)
    assert "trailer" in refusal("inspect", hfile)
