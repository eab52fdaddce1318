"""Rows through the C interface as Arrow streams, with pyarrow on the other side."""

import ctypes
import datetime as dt
import gc
import random
import struct
from decimal import Decimal

import pyarrow as pa
import pytest

# Python cannot load a library that was built with sanitizers.
pytestmark = pytest.mark.plain_build

Stream = ctypes.c_void_p * 5


class Error(ctypes.Structure):
    _fields_ = [("status", ctypes.c_int), ("message", ctypes.c_char * 1020)]


class LochanError(Exception):
    pass


class Library:
    """The few calls that move rows."""

    def __init__(self, path):
        self._library = ctypes.CDLL(str(path))

    def call(self, name, *args):
        error = Error()
        if getattr(self._library, f"lochan_{name}")(*args, ctypes.byref(error)):
            raise LochanError(error.message.decode())

    def make(self, name, *args):
        handle = ctypes.c_void_p()
        self.call(name, *args, ctypes.byref(handle))
        return handle

    def options(self, values):
        options = self.make("options_new")
        for name, value in values.items():
            self.call("options_set", options, name.encode(), value.encode())
        return options

    def with_input(self, rows, use):
        stream = Stream()
        pa.RecordBatchReader.from_stream(rows)._export_to_c(ctypes.addressof(stream))
        handle = self.make("input_new")
        try:
            self.call("input_add_stream", handle, stream)
            return use(handle)
        finally:
            self._library.lochan_input_free(handle)

    def with_table(self, path, values, use):
        table, options = self.make("table_open", bytes(path)), self.options(values)
        try:
            return use(table, options)
        finally:
            self._library.lochan_options_free(options)
            self._library.lochan_table_close(table)

    def export(self, rows):
        stream = Stream()
        self.call("rows_to_arrow", rows, stream)
        with pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)) as reader:
            result = reader.read_all()
        result.validate(full=True)
        return result

    def read(self, rows):
        return self.export(self.with_input(rows, lambda handle: self.make("read", handle, None)))

    def upsert(self, path, rows, **values):
        def write(table, options):
            self.with_input(rows, lambda handle: self.call("upsert", table, handle, options, None))

        self.with_table(path, values, write)

    def scan(self, path, **values):
        return self.export(self.with_table(path, values, lambda *args: self.make("scan", *args)))


@pytest.fixture(scope="module")
def library(build):
    return Library(build / "liblochan.so")


TEXTS = ["", "é", "exactly 12 b", "too long to lie inside a view"]
BYTES = [text.encode() + b"\xff" for text in TEXTS]
DECIMALS = [Decimal("-9999.99"), Decimal("0.01"), Decimal("12.50")]
DAYS = [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(9999, 12, 31)]
TIMES = [dt.datetime(1969, 12, 31, 23, 59, 59), dt.datetime(2024, 2, 29, 12)]
INSTANTS = [time.replace(tzinfo=dt.UTC) for time in TIMES]
LEAVES = [
    (pa.null(), [None]),
    (pa.bool_(), [True, False]),
    *((pa.type_for_alias(f"int{n}"), [-(2 ** (n - 1)), 2 ** (n - 1) - 1]) for n in (8, 16, 32, 64)),
    *((pa.type_for_alias(f"uint{n}"), [0, 2**n - 1]) for n in (8, 16, 32, 64)),
    *(
        (kind, [0.5, -65504.0, 2.0**-24, float("inf")])
        for kind in ("float16", "float32", "float64")
    ),
    *((kind(6, 2), DECIMALS) for kind in (pa.decimal32, pa.decimal64, pa.decimal128)),
    (pa.decimal256(38, 2), DECIMALS),
    (pa.date32(), DAYS),
    (pa.date64(), DAYS),
    *((pa.timestamp(unit), TIMES) for unit in ("s", "ms", "us", "ns")),
    (pa.timestamp("us", "Asia/Tokyo"), INSTANTS),
    *((kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((kind, BYTES) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    (pa.binary(2), [b"ab", b"\0\0"]),
]


def random_mask(rng, count):
    share = rng.choice([0, 0.3, 0.3, 1]) if rng.random() < 0.8 else 0
    return pa.array([rng.random() < share for _ in range(count)], pa.bool_())


def random_leaf(rng, count, leaf):
    kind, values = leaf
    nulls = random_mask(rng, count).to_pylist()
    return pa.array([None if null else rng.choice(values) for null in nulls], kind)


def random_parent(rng, count, depth):
    """Values lie under its nulls, and its offsets do not start at 0."""
    mask = random_mask(rng, count)
    ends = sorted(rng.randrange(2 * count + 1) for _ in range(count + 1))
    child = random_array(rng, 2 * count, depth - 1)
    keys = pa.array([f"k{i}" for i in range(2 * count + 1)]).slice(1)
    starts = [rng.randrange(count + 1) for _ in range(count)]
    sizes = [rng.randrange(3) for _ in range(count)]
    indexes = [None if null else rng.randrange(3) for null in mask.to_pylist()]
    makers = [
        lambda: pa.StructArray.from_arrays([child[:count], child[count:]], ["a", "b"], mask=mask),
        lambda: pa.ListArray.from_arrays(ends, child, mask=mask),
        lambda: pa.LargeListArray.from_arrays(ends, child, mask=mask),
        lambda: pa.ListViewArray.from_arrays(starts, sizes, child, mask=mask),
        lambda: pa.LargeListViewArray.from_arrays(starts, sizes, child, mask=mask),
        lambda: pa.FixedSizeListArray.from_arrays(child, 2, mask=mask),
        lambda: pa.MapArray.from_arrays(ends, keys, child, mask=mask),
        lambda: pa.DictionaryArray.from_arrays(
            pa.array(indexes, rng.choice(["int8", "uint16", "int64"])), child[:3]
        ),
        lambda: pa.RunEndEncodedArray.from_arrays(
            [1, 2, count], random_leaf(rng, 4, rng.choice(LEAVES))[1:]
        ),
    ]
    return rng.choice(makers)()


def random_array(rng, count, depth):
    """Sliced at every level."""
    skip = rng.randrange(3, 12)
    if depth == 0:
        return random_leaf(rng, skip + count, rng.choice(LEAVES))[skip:]
    return random_parent(rng, skip + count, depth)[skip:]


def plain(value):
    """A value in a form that does not depend on the type that held it."""
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    if isinstance(value, dt.datetime) and not value.tzinfo:
        return value.replace(tzinfo=dt.UTC)
    return value


def assert_same_rows(found, wanted):
    assert found.column_names == wanted.column_names
    for name in wanted.column_names:
        assert plain(found[name].to_pylist()) == plain(wanted[name].to_pylist()), wanted[name].type


def test_every_type_is_stored_and_scanned(library, table, hudi_rs):
    columns = {
        f"c{i}": pa.array([None, *(values * 4)[:4], None], kind)
        for i, (kind, values) in enumerate(LEAVES)
    }
    rows = pa.table({"id": range(6), **columns})[1:]
    library.upsert(table, rows, key="id")
    assert_same_rows(library.scan(table).sort_by("id"), rows)
    assert_same_rows(hudi_rs(table).sort_by("id"), rows)
    assert library.scan(table, columns="id", where="id = 3").to_pylist() == [{"id": 3}]


@pytest.mark.parametrize("depth", range(4))
def test_random_layouts_keep_their_values(library, depth):
    rng = random.Random(depth)
    for _ in range(40):
        count = rng.randrange(1, 20)
        batch = pa.record_batch({name: random_array(rng, count, depth) for name in "abc"})
        rows = pa.Table.from_batches([batch, batch[:0], batch[1:]])
        assert_same_rows(library.read(rows), rows)


def test_every_float16_widens_exactly(library):
    bits = struct.pack("<65536H", *range(65536))
    halves = pa.Array.from_buffers(pa.float16(), 65536, [None, pa.py_buffer(bits)])
    found = library.read(pa.table({"h": halves}))["h"].to_pylist()
    assert list(map(repr, found)) == list(map(repr, struct.unpack("<65536e", bits)))


def test_an_extension_type_is_its_storage(library):
    ids = pa.ExtensionArray.from_storage(pa.uuid(), pa.array([b"x" * 16], pa.binary(16)))
    assert library.read(pa.table({"u": ids}))["u"].to_pylist() == [b"x" * 16]


def test_a_large_array_is_cut_up_and_released(library, table):
    gc.collect()
    before = pa.total_allocated_bytes()
    ids = pa.array(range(150_000))
    rows = pa.table({"id": ids, "s": pa.array(["a", None, "ccc"] * 50_000).dictionary_encode()})
    library.upsert(table, rows, key="id", threads="3")
    found = library.read(rows)
    assert found["id"].num_chunks > 5
    assert found.equals(rows.cast(found.schema))
    assert library.scan(table).sort_by("id").equals(found)
    del ids, rows, found
    assert pa.total_allocated_bytes() == before


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pa.array([1, 2], pa.time32("s")), "column v: .* type time"),
        (pa.array([{"d": 1}] * 2, pa.struct({"d": pa.duration("s")})), "v: member d: .* duration"),
        (pa.array([1, 2], pa.decimal256(39, 0)), "column v: .* decimal"),
        (pa.array([0, 2**62], pa.timestamp("s")), "row 4, column v"),
        (pa.array([0, 1], pa.timestamp("ns")), "row 4, column v: the value 1970"),
        (pa.array([0, 1], pa.int64()).view(pa.date64()), "row 4, column v"),
        (pa.array([b"a", b"\xff"]).view(pa.string()), "row 4, column v: .* not UTF-8"),
        (pa.DictionaryArray.from_arrays([0, 1], ["a"], safe=False), "row 4, column v: .* bounds"),
        (pa.array([[(1, 1)]] * 2, pa.map_(pa.int32(), pa.int32())), "column v .* keys"),
    ],
)
def test_what_hudi_cannot_hold_is_refused_by_name(library, table, values, message):
    parts = [values[:1], values[:1], values]
    rows = pa.table({"id": range(4), "v": pa.chunked_array(parts)})
    with pytest.raises(LochanError, match=message):
        library.upsert(table, rows, key="id")
    assert not list(table.glob("*.parquet"))


def test_a_stream_that_fails_writes_nothing(library, table):
    first = pa.record_batch({"id": [1]})
    library.upsert(table, pa.table({"id": [0]}), key="id")

    def batches():
        yield first
        raise ValueError("the cable came out")

    with pytest.raises(LochanError, match="the cable came out"):
        library.upsert(table, pa.RecordBatchReader.from_batches(first.schema, batches()))
    assert library.scan(table).to_pylist() == [{"id": 0}]


def test_a_scan_that_fails_says_why(library, table):
    library.upsert(table, pa.table({"id": [0]}), key="id")
    (path,) = table.glob("*.parquet")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(OSError, match=path.name):
        library.scan(table)
