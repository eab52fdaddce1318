"""Files that pyarrow and DuckDB write, in every type, encoding, codec and page layout."""

import random
import struct
from decimal import Decimal

import duckdb
import parquet_dump as dump
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

INTEGERS = {
    f"{sign}int{bits}": getattr(pa, f"{sign}int{bits}")()
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
REALS = {"float": pa.float32(), "double": pa.float64()}
TIMES = {
    "date": pa.date32(),
    "millis": pa.timestamp("ms"),
    "micros": pa.timestamp("us", "UTC"),
    "nanos": pa.timestamp("ns"),
}
DECIMALS = {f"decimal{digits}": pa.decimal128(digits, 2) for digits in (2, 9, 18, 19, 38)}
BYTES = {"string": pa.string(), "binary": pa.binary()}
FIXED = {"fixed": pa.binary(5), **DECIMALS}
NESTED = {
    "list": pa.list_(pa.int32()),
    "lists": pa.list_(pa.list_(pa.string())),
    "struct": pa.struct({"a": pa.bool_(), "b": pa.struct({"c": pa.string(), "d": pa.float64()})}),
    "map": pa.map_(pa.int64(), pa.list_(pa.decimal128(20, 3))),
    "deep": pa.list_(
        pa.struct(
            [
                pa.field("tags", pa.map_(pa.string(), pa.struct({"x": pa.int64()}))),
                pa.field("id", pa.int32(), nullable=False),
                pa.field("ids", pa.list_(pa.field("item", pa.int64(), nullable=False))),
            ]
        )
    ),
}
FLAT = {"bool": pa.bool_(), **INTEGERS, **REALS, **TIMES, **BYTES, **FIXED}
ODD_REALS = [0.0, -0.0, float("nan"), float("inf"), float("-inf"), 2.0**-24]


def random_scalar(rng, kind):
    if kind == pa.bool_():
        return rng.random() < 0.5
    if pa.types.is_floating(kind):
        return rng.choice(ODD_REALS) if rng.random() < 0.05 else rng.uniform(-1e4, 1e4)
    if pa.types.is_decimal(kind):
        greatest = 10 ** rng.randint(1, kind.precision) - 1
        return Decimal(f"{rng.randint(-greatest, greatest)}e-{kind.scale}")
    if kind == pa.string():
        return "prefix/" * rng.choice([0, 1, 6, 20]) + "".join(
            rng.choices("aé€z", k=rng.randrange(4))
        )
    if kind == pa.binary():
        return rng.randbytes(rng.choice([0, 1, 31, 32, 33]))
    if pa.types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    bits = rng.randint(1, kind.bit_width)
    return rng.getrandbits(bits) - (0 if pa.types.is_unsigned_integer(kind) else 1 << bits - 1)


def random_value(rng, field, null_share):
    kind = field.type
    if field.nullable and rng.random() < null_share:
        return None
    if pa.types.is_struct(kind):
        return {member.name: random_value(rng, member, null_share) for member in kind}
    if not pa.types.is_nested(kind):
        return random_scalar(rng, kind)
    length = rng.choice([0, 1, 2, 3, 9])
    if pa.types.is_map(kind):
        keys = dict.fromkeys(random_scalar(rng, kind.key_type) for _ in range(length))
        return [(key, random_value(rng, kind.item_field, null_share)) for key in keys]
    return [random_value(rng, kind.value_field, null_share) for _ in range(length)]


def random_rows(types, count, null_share, seed=0):
    """`null_share` None makes the columns required. Values come alone and in runs."""
    rng = random.Random(seed)
    schema = pa.schema(pa.field(n, t, nullable=null_share is not None) for n, t in types.items())
    columns = []
    for field in schema:
        values = []
        while len(values) < count:
            values += [random_value(rng, field, null_share or 0)] * rng.choice([1] * 30 + [20])
        columns.append(pa.array(values[:count], field.type))
    return pa.table(columns, schema=schema)


@pytest.fixture
def save(tmp_path):
    def write(rows, **options):
        path = tmp_path / "rows.parquet"
        pq.write_table(pa.table(rows), path, store_schema=False, **options)
        return path

    return write


def check_every_way(path, rows):
    rng = random.Random(len(rows))
    rows = dump.natural(rows)
    dump.assert_same_rows(dump.read(path), rows)
    for share in (0.004, 0.3):
        positions = [row for row in range(len(rows)) if rng.random() < share]
        dump.assert_same_rows(dump.take(path, positions), rows.take(pa.array(positions, "int64")))
    ends = sorted(rng.choices(range(len(rows) + 1), k=12))
    ranges = list(zip(ends[::2], ends[1::2], strict=True))
    found = dump.batches(path, ranges)[:-1]
    assert [first + i for first, batch in found for i in range(len(batch))] == [
        row for begin, end in ranges for row in range(begin, end)
    ]
    for first, batch in found:
        assert any(begin <= first <= end - len(batch) for begin, end in ranges)
        dump.assert_same_rows(batch, rows.slice(first, len(batch)))


SMALL_PAGES = {"data_page_size": 200, "write_batch_size": 67, "row_group_size": 450}
ENCODINGS = {
    "PLAIN": FLAT | NESTED,
    "RLE": {"bool": pa.bool_()},
    "DELTA_BINARY_PACKED": INTEGERS | TIMES,
    "DELTA_LENGTH_BYTE_ARRAY": BYTES,
    "DELTA_BYTE_ARRAY": BYTES | FIXED,
    "BYTE_STREAM_SPLIT": INTEGERS | REALS | FIXED,
}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("null_share", [None, 0.2])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings(save, encoding, null_share, version):
    rows = random_rows(ENCODINGS[encoding], 1000, null_share)
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": version}
    check_every_way(save(rows, **options, **SMALL_PAGES), rows)


@pytest.mark.parametrize("page_index", [False, True])
@pytest.mark.parametrize("null_share", [0, 0.1, 0.97, 1])
def test_dictionaries_that_overflow_into_plain_pages(save, null_share, page_index):
    rows = random_rows(FLAT | NESTED, 1000, null_share)
    path = save(rows, dictionary_pagesize_limit=700, write_page_index=page_index, **SMALL_PAGES)
    check_every_way(path, rows)
    dump.check_zones(path, rows, by_page=True)


@pytest.mark.parametrize("simd", ["on", "off"])
def test_dictionary_indices_of_many_widths(save, monkeypatch, simd):
    monkeypatch.setenv("LOCHAN_SIMD", simd)
    rng = random.Random(1)
    rows = pa.table({f"{b}": [rng.getrandbits(b) for _ in range(20_003)] for b in range(16)})
    dump.assert_same_rows(dump.read(save(rows)), rows)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_codecs(save, codec, version):
    rows = random_rows(BYTES | REALS | {"list": NESTED["list"]}, 3000, 0.1)
    rows = rows.append_column("zeros", pa.repeat("\0" * 500, len(rows)))
    options = {"compression": codec, "data_page_version": version, "use_dictionary": ["float"]}
    dump.assert_same_rows(dump.read(save(rows, write_page_checksum=True, **options)), rows)


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9])
def test_few_rows(save, count):
    rows = random_rows(FLAT | NESTED, count, 0.3).append_column("nothing", pa.nulls(count))
    check_every_way(save(rows, write_page_index=True), rows)


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_prefixes_and_suffixes_of_every_length(save, encoding):
    rng, values = random.Random(2), [b""]
    for _ in range(20_000):
        values.append(values[-1][: rng.randrange(100)] + rng.randbytes(rng.randrange(70)))
    rows = pa.table({"s": values})
    path = save(rows, use_dictionary=False, column_encoding=encoding, data_page_size=5000)
    dump.assert_same_rows(dump.read(path), rows)


def test_decimals_stored_as_integers(save):
    rows = random_rows(DECIMALS, 1000, 0.1)
    path = save(rows, store_decimal_as_integer=True, **SMALL_PAGES)
    assert {leaf.physical_type for leaf in pq.ParquetFile(path).schema} >= {"INT32", "INT64"}
    check_every_way(path, rows)
    dump.check_zones(path, rows, by_page=False)


def test_every_float16(save):
    bits = pa.py_buffer(struct.pack("<65536H", *range(65536)))
    rows = pa.table({"half": pa.Array.from_buffers(pa.float16(), 65536, [None, bits])})
    path = save(rows, row_group_size=1000)
    dump.assert_same_rows(dump.read(path), rows)
    dump.check_zones(path, rows, by_page=False)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_files_of_duckdb(tmp_path, version):
    path = tmp_path / "rows.parquet"
    rows = random_rows(INTEGERS | REALS | BYTES | DECIMALS | NESTED, 2500, 0.1)
    options = f"row_group_size 2048, parquet_version {version}"
    with duckdb.connect() as connection:
        connection.register("rows", rows)
        connection.execute(f"copy rows to '{path}' ({options})")
    check_every_way(path, rows)
    dump.check_zones(path, rows, by_page=True)


def test_int96_is_exact_or_refused(save):
    nanos = [-86_400_000_001_000, None, 0, 1_700_000_000_123_456_000]
    rows = pa.table({"at": pa.array(nanos, pa.timestamp("ns", "UTC"))})
    path = save(rows, use_deprecated_int96_timestamps=True)
    dump.assert_same_rows(dump.read(path), rows.cast(pa.schema({"at": pa.timestamp("us", "UTC")})))
    lists = pa.array([[0, None], None, [1000, 1001]], pa.list_(pa.timestamp("ns")))
    with pytest.raises(dump.RefusedError, match=r"rows.parquet, column at.*row 3: .*INT96"):
        dump.read(save({"at": lists}, use_deprecated_int96_timestamps=True))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (pa.time32("ms"), "TIME"),
        (pa.list_(pa.time64("ns")), "TIME"),
        (pa.decimal256(39, 1), r"DECIMAL\(39,1\)"),
    ],
)
def test_types_that_hudi_cannot_hold_are_named(save, kind, name):
    with pytest.raises(dump.RefusedError, match=f"rows.parquet: column odd: .*{name}"):
        dump.read(save({"id": [1], "odd": pa.nulls(1, kind)}))


def test_a_page_that_fails_its_checksum_is_refused(save):
    path = save({"s": ["needle"]}, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
    with pytest.raises(dump.RefusedError, match=r"rows.parquet, column s: row 1: .*checksum"):
        dump.read(path)


PAIR = pa.struct({"a": pa.int64(), "b": pa.int64()})
ONE = {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        (PAIR, None, ONE),
        (pa.map_(pa.int64(), pa.int64()), [], [(1, 2)]),
        (pa.map_(pa.int64(), pa.int64()), [(1, 2), (3, 4)], [(5, 6)]),
        (pa.list_(PAIR), [ONE], [ONE, ONE]),
        (pa.list_(PAIR), [None, ONE], [ONE, None]),
        (pa.struct({"a": pa.int64(), "b": PAIR}), {"a": 1, "b": None}, {"a": 1, "b": ONE}),
        (pa.struct({"a": pa.list_(pa.int64()), "b": pa.int64()}), None, {"a": [1, 2], "b": 3}),
    ],
)
def test_leaves_that_disagree_about_their_rows_are_refused(save, kind, one, other):
    """The last leaf has two rows exchanged, which leaves all counts as they were."""
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    exchanged = save({"c": pa.array([one, one, other, one], kind)}, **options).read_bytes()
    path = save({"c": pa.array([one, one, one, other], kind)}, **options)
    group = pq.read_metadata(path).row_group(0)
    chunk = group.column(group.num_columns - 1)
    begin, end = chunk.data_page_offset, chunk.data_page_offset + chunk.total_compressed_size
    content = path.read_bytes()
    assert len(content) == len(exchanged)
    path.write_bytes(content[:begin] + exchanged[begin:end] + content[end:])
    refusal = r"rows.parquet, column c .*: row 3: its levels contradict"
    with pytest.raises(dump.RefusedError, match=refusal):
        dump.read(path)
    with pytest.raises(dump.RefusedError, match=refusal):
        dump.take(path, [0, 2, 3])


def test_encrypted_files_are_named(save):
    path = save({"id": [1]})
    path.write_bytes(b"PARE" + path.read_bytes()[4:-4] + b"PARE")
    with pytest.raises(dump.RefusedError, match="encrypted"):
        dump.read(path)


def test_page_headers_may_be_long(save):
    rows = pa.table({"s": [letter * 4000 for letter in "abcdef"]})
    check_every_way(save(rows, use_dictionary=False, data_page_size=1, write_batch_size=2), rows)


def test_a_large_row_group_comes_in_batches(save):
    rows = pa.table({"id": range(100_000)})
    found = dump.batches(save(rows))[:-1]
    assert [first for first, _ in found] == list(range(0, 100_000, 16384))
    dump.assert_same_rows(pa.concat_tables(batch for _, batch in found), rows)


@pytest.mark.parametrize("in_lists", [False, True])
def test_batches_stay_small_when_a_dictionary_repeats_a_large_value(save, in_lists):
    values = pa.DictionaryArray.from_arrays([0] * 3000 + [1] * 300, ["", "x" * 100_000])
    path = save({"s": pa.ListArray.from_arrays(range(3301), values) if in_lists else values})
    found = [batch for _, batch in dump.batches(path)]
    assert max(batch.nbytes for batch in found) < 16 << 20
    dump.assert_same_rows(pa.concat_tables(found), pq.read_table(path))


def test_zones_have_the_bounds_that_the_file_gives(save):
    rows = random_rows(FLAT, 1000, 0.1)
    path = save(rows, write_page_index=True, use_dictionary=False, **SMALL_PAGES)
    for by_page in (False, True):
        for name, zones in zip(FLAT, dump.check_zones(path, rows, by_page), strict=True):
            assert all(zone[2] != dump.UNKNOWN_COUNT for zone in zones), name
            assert all(least.is_valid for *_, least, _ in zones), name
    assert len(dump.zones(path, by_page=False)[4]) == 3
    assert len(dump.zones(path, by_page=True)[4]) > 9


@pytest.mark.parametrize("positions", [[2, 1], [1, 1], [3], [2**64 - 1]])
def test_positions_out_of_order_are_refused(save, positions):
    with pytest.raises(dump.RefusedError, match="out of order"):
        dump.take(save({"id": [1, 2, 3]}), positions)
