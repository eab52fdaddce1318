"""pyarrow and DuckDB read the Parquet files that lochan writes and splices."""

import datetime
import decimal
import random
import struct
import subprocess
import zipfile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

CANNOT_SPLICE = 3
DELETE = -1
SMALL = {"page_rows": 100, "page_bytes": 2000, "dictionary_bytes": 3000, "row_group_bytes": 60_000}
EPOCH = datetime.datetime(2025, 1, 1)


def some(make, most=3):
    return lambda rng, n: [make(rng, n) for _ in range(rng.randrange(most + 1))]


def maybe(make):
    return lambda rng, n: None if rng.random() < 0.2 else make(rng, n)


def number(rng, _):
    return rng.randrange(-(2**31), 2**31)


def word(rng, _):
    return rng.choice(["", "PAID", "SHIPPED", "naïve", "語"])


def moment(rng, n):
    return EPOCH + datetime.timedelta(seconds=n, milliseconds=rng.randrange(1000))


def money(digits):
    return lambda rng, _: decimal.Decimal(f"{rng.randrange(1 - 10**digits, 10**digits)}e-2")


def pair(rng, n):
    return {"a": maybe(number)(rng, n), "b": maybe(some(word))(rng, n)}


PAIR = pa.struct([("a", pa.int32()), ("b", pa.list_(pa.string()))])
FLAT = {
    "id": (pa.int64(), lambda _, n: n),
    "flag": (pa.bool_(), maybe(lambda rng, _: rng.random() < 0.3)),
    "small": (pa.int32(), maybe(number)),
    "wide": (pa.int64(), lambda rng, _: rng.randrange(-(2**63), 2**63)),
    "single": (pa.float32(), maybe(lambda rng, _: rng.randrange(-50, 50) / 4)),
    "real": (pa.float64(), lambda rng, _: rng.gauss(0, 1)),
    "price": (pa.decimal128(10, 2), maybe(money(10))),
    "total": (pa.decimal128(38, 2), money(38)),
    "day": (pa.date32(), lambda rng, n: moment(rng, n * 500).date()),
    "at": (pa.timestamp("us", "UTC"), maybe(moment)),
    "wall": (pa.timestamp("ms"), moment),
    "status": (pa.string(), maybe(word)),
    "key": (pa.string(), lambda _, n: f"key-{n:08}"),
    "long": (pa.string(), maybe(lambda rng, n: "é" * rng.randrange(28, 40) + str(n))),
    "blob": (pa.binary(), lambda rng, _: rng.randbytes(rng.randrange(5))),
    "nothing": (pa.string(), lambda *_: None),
}
NESTED = {
    "numbers": (pa.list_(pa.int32()), maybe(some(number))),
    "grid": (pa.list_(pa.list_(pa.string())), maybe(some(some(word)))),
    "pair": (PAIR, maybe(pair)),
    "pairs": (pa.list_(PAIR), some(pair)),
    "tags": (
        pa.map_(pa.string(), pa.int32()),
        maybe(lambda rng, n: [(key, maybe(number)(rng, n)) for key in "xyz"[: rng.randrange(4)]]),
    ),
}
# Two levels cannot hold a null element, and DuckDB takes a lone member there for the element.
THREE_LEVEL = {
    "holes": (pa.list_(pa.list_(pa.int32())), maybe(some(maybe(some(maybe(number)))))),
    "lone": (pa.list_(pa.struct([("a", pa.int32())])), some(lambda r, n: {"a": number(r, n)})),
}


def make_rows(columns, ids, seed):
    rng = random.Random(seed)
    return pa.table(
        {
            name: pa.array([make(rng, n) for n in ids], kind)
            for name, (kind, make) in columns.items()
        }
    )


class Rewriter:
    """Runs tests/tools/parquet_rewrite.c in one folder."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.count = 0

    def run(self, rows, edits=(), **options):
        self.count += 1
        result = self.folder / f"{self.count}.parquet"
        pq.write_table(rows, self.folder / "rows")
        (self.folder / "edits").write_bytes(b"".join(struct.pack("<qq", *edit) for edit in edits))
        options = {"rows": "rows", "edits": "edits", "to": result.name, **options}
        command = [self.program, self.folder, *(f"{k}={v}" for k, v in options.items())]
        return result, subprocess.run(command, capture_output=True, text=True, timeout=120)

    def write(self, rows, edits=(), **options):
        result, done = self.run(rows, edits, **options)
        assert done.returncode == 0, done.stderr
        return result

    def splice(self, source, old, fresh, seed, **options):
        """Deletes and updates a few rows, appends the rest of `fresh`, and says what to expect."""
        rng = random.Random(seed)
        positions = sorted(rng.sample(range(len(old)), min(len(old) // 2, len(fresh) // 2, 8)))
        edits = [(at, DELETE if i % 4 == 3 else i) for i, at in enumerate(positions)]
        sources = dict(edits)
        order = [
            len(old) + sources[at] if at in sources else at
            for at in range(len(old))
            if sources.get(at) != DELETE
        ]
        order += range(len(old) + len(edits), len(old) + len(fresh))
        result = self.write(fresh, edits, append=len(edits), **{"from": source.name}, **options)
        return result, pa.concat_tables([old, fresh]).take(order)


@pytest.fixture
def rewriter(build, tmp_path):
    return Rewriter(build / "parquet_rewrite", tmp_path)


def check(path, expected, filters=()):
    found = pq.ParquetFile(path, page_checksum_verification=True).read()
    assert found.cast(expected.schema).equals(expected)
    database = duckdb.connect()
    database.register("expected", expected)
    for condition in ["true", *filters]:
        ours = f"SELECT * FROM read_parquet('{path}') WHERE {condition}"
        theirs = f"SELECT * FROM expected WHERE {condition}"
        found, wanted = (pa.table(database.sql(query).arrow()) for query in (ours, theirs))
        assert found.cast(wanted.schema).equals(wanted), condition


FILTERS = [
    "id BETWEEN 700 AND 720",
    "id >= 10000",
    "key = 'key-00000123'",
    "price < -99000000",
    "status = 'PAID' AND small IS NULL",
    "real > 2.5",
    "long > repeat('é', 39)",
]


def chunks(path):
    metadata = pq.read_metadata(path)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        yield from map(group.column, range(metadata.num_columns))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {**SMALL, "two_level_lists": 1, "codec": "gzip"},
        {**SMALL, "delta_encodings": 1, "no_dictionaries": 1, "codec": "snappy"},
        {**SMALL, "codec": "lz4_raw"},
        {**SMALL, "codec": "none", "delta_encodings": 1},
    ],
)
def test_written_and_spliced_files_hold_their_rows(rewriter, options):
    columns = FLAT | NESTED | ({} if "two_level_lists" in options else THREE_LEVEL)
    rows = make_rows(columns, range(1500), 0)
    path = rewriter.write(rows, **options)
    check(path, rows, FILTERS)
    for seed in range(1, 4):
        fresh = make_rows(columns, range(seed * 10000, seed * 10000 + 150), seed)
        path, rows = rewriter.splice(path, rows, fresh, seed, **options)
    check(path, rows, FILTERS)
    encodings = {name for chunk in chunks(path) for name in chunk.encodings}
    deltas = {"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY"} if "delta_encodings" in options else set()
    assert encodings - {"PLAIN", "PLAIN_DICTIONARY", "RLE"} == deltas


def test_statistics_and_types_are_those_that_pyarrow_writes(rewriter, tmp_path):
    rows = make_rows(FLAT, range(1000), 0).drop_columns("long")
    path = rewriter.write(rows, page_rows=100)
    assert pq.read_schema(path) == rows.schema
    for ours, theirs in zip(chunks(path), chunks(tmp_path / "rows"), strict=True):
        assert ours.has_column_index and ours.has_offset_index
        assert ours.statistics.to_dict() == theirs.statistics.to_dict()
    metadata = pq.read_metadata(path)
    assert metadata.created_by.startswith("lochan version ")
    assert metadata.metadata == {b"note": b"rewritten"}


def test_lists_and_maps_take_the_shape_of_hudis_avro_writer(rewriter):
    rows = make_rows(NESTED, range(5), 0).select(["grid", "tags"])
    path = rewriter.write(rows, two_level_lists=1, root_name="hoodie.t.t_record")
    query = f"SELECT name, repetition_type, converted_type FROM parquet_schema('{path}')"
    root, *elements = duckdb.sql(query).fetchall()
    assert root[0] == "hoodie.t.t_record"
    assert elements == [
        ("grid", "OPTIONAL", "LIST"),
        ("array", "REPEATED", "LIST"),
        ("array", "REPEATED", "UTF8"),
        ("tags", "OPTIONAL", "MAP"),
        ("key_value", "REPEATED", "MAP_KEY_VALUE"),
        ("key", "REQUIRED", "UTF8"),
        ("value", "OPTIONAL", None),
    ]


def test_a_null_element_in_two_levels_names_the_option(rewriter):
    _, done = rewriter.run(pa.table({"sizes": [[1, None]]}), two_level_lists=1)
    assert done.returncode == 1
    assert "column sizes" in done.stderr
    assert "parquet.avro.write-old-list-structure=false" in done.stderr


def test_a_file_may_have_no_rows(rewriter):
    rows = make_rows(FLAT | NESTED, range(3), 0)
    none = rows.slice(0, 0)
    check(rewriter.write(none), none)
    everything = [(at, DELETE) for at in range(3)]
    emptied = rewriter.write(none, everything, **{"from": rewriter.write(rows).name})
    check(emptied, none)
    check(rewriter.write(rows, **{"from": emptied.name}), rows)


def test_a_nan_is_not_filtered_out_by_statistics(rewriter):
    path = rewriter.write(pa.table({"x": [1.0, float("nan"), 2.0]}))
    assert duckdb.sql(f"SELECT count(*) FROM '{path}' WHERE x > 5").fetchall() == [(1,)]


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_pages_that_do_not_compress_and_wide_dictionaries(rewriter, codec):
    rng = random.Random(0)
    count = 200_000
    rows = pa.table(
        {
            "noise": [rng.getrandbits(63) for _ in range(count)],
            "many": [0 if n < 4000 else rng.randrange(10**6) for n in range(count)],
        }
    )
    path = rewriter.write(rows, codec=codec, dictionary_bytes=4 << 20)
    check(path, rows)
    assert [chunk.has_dictionary_page for chunk in chunks(path)] == [False, True]


@pytest.mark.parametrize(
    "how",
    [
        {"compression": "zstd", "write_page_index": True, "write_page_checksum": True},
        {"compression": "zstd", "write_page_index": True, "data_page_version": "2.0"},
        {"compression": "zstd", "version": "1.0", "dictionary_pagesize_limit": 1000},
        {"compression": "zstd", "write_statistics": False, "use_dictionary": False},
        {"compression": "brotli", "write_page_index": True},
        {
            "compression": "zstd",
            "use_dictionary": False,
            "column_encoding": {"id": "DELTA_BINARY_PACKED", "real": "BYTE_STREAM_SPLIT"},
        },
    ],
)
def test_splices_files_of_pyarrow(rewriter, tmp_path, how):
    columns = FLAT | (NESTED | THREE_LEVEL if how.get("write_page_index") else {})
    rows = make_rows(columns, range(1500), 0)
    path = tmp_path / "source"
    pq.write_table(rows, path, row_group_size=400, data_page_size=500, write_batch_size=70, **how)
    for seed, group_bytes in enumerate([60_000, 0], 1):
        fresh = make_rows(columns, range(seed * 10000, seed * 10000 + 20), seed)
        options = {**SMALL, "row_group_bytes": group_bytes}
        result, expected = rewriter.splice(path, rows, fresh, seed, **options)
        check(result, expected, FILTERS)
    assert pq.read_metadata(result).num_row_groups == 1
    unedited = rewriter.write(rows.slice(0, 0), row_group_bytes=1, **{"from": path.name})
    check(unedited, rows, FILTERS)


@pytest.mark.parametrize(
    ("old", "new", "how"),
    [
        (pa.table({"a": [1]}), pa.table({"b": [1]}), {}),
        (pa.table({"a": [1]}), pa.table({"a": [1], "b": [1]}), {}),
        (pa.table({"a": [1]}), pa.table({"a": [1.0]}), {}),
        (pa.table({"a": ["x"]}), pa.table({"a": [b"x"]}), {}),
        (pa.table({"a": [{"x": 1}]}), pa.table({"a": [{"y": 1}]}), {}),
        (pa.table({"a": [EPOCH]}), pa.table({"a": [EPOCH]}), {"coerce_timestamps": "ms"}),
        (
            pa.table({"a": [1]}, pa.schema([pa.field("a", pa.int64(), False)])),
            pa.table({"a": [1]}),
            {},
        ),
        (
            pa.table({"a": [decimal.Decimal("1.5")]}),
            pa.table({"a": [decimal.Decimal("1.5")]}),
            {"store_decimal_as_integer": True},
        ),
        (pa.table({"a": [[1]]}), pa.table({"a": [[1]]}), {"write_page_index": False}),
    ],
)
def test_pages_that_would_mean_something_else_are_not_spliced(rewriter, tmp_path, old, new, how):
    pq.write_table(old, tmp_path / "source", **how)
    _, done = rewriter.run(new, **{"from": "source"})
    assert done.returncode == CANNOT_SPLICE, done.stderr
    pq.write_table(new, tmp_path / "source", write_page_index=True)
    rewriter.write(new, **{"from": "source"})


def test_splices_base_files_of_hudi(rewriter, tmp_path, corpus):
    spliced = 0
    for archive in sorted((corpus / "hudi-tables").glob("cow-*.zip")):
        with zipfile.ZipFile(archive) as table:
            names = [n for n in table.namelist() if n.endswith(".parquet") and "/." not in n]
            if not names:
                continue
            source = tmp_path / "source"
            source.write_bytes(table.read(max(names, key=lambda n: table.getinfo(n).file_size)))
        rows = pq.ParquetFile(source).read()
        two_levels = any(".array" in chunk.path_in_schema for chunk in chunks(source))
        fresh = pa.concat_tables([rows.take(list(reversed(range(len(rows))))), rows])
        options = {"codec": next(chunks(source)).compression, "two_level_lists": int(two_levels)}
        check(*rewriter.splice(source, rows, fresh, 0, **options))
        spliced += 1
    assert spliced >= 10
