"""Runs tests/tools/parquet_dump.c, and compares its columns with pyarrow's."""

import json
import math
import struct
import subprocess
from base64 import b64decode

import pyarrow as pa
import pyarrow.compute as pc
from command import BINARY, TIMEOUT_SECONDS

UNKNOWN_COUNT = 2**64 - 1
PLAIN_TYPES = {
    "null": pa.null(),
    "bool": pa.uint8(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "string": pa.string(),
    "binary": pa.binary(),
}


class RefusedError(Exception):
    pass


def run(path, mode, numbers=()):
    done = subprocess.run(
        [BINARY.parent / "parquet_dump", path, mode],
        input=" ".join(map(str, numbers)).encode(),
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    if done.returncode == 3:
        raise RefusedError(done.stderr.decode())
    assert done.returncode == 0, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def name_of(column):
    return b64decode(column["name"]).decode()


def type_of(column):
    if column["type"] == "decimal":
        return pa.decimal128(column["precision"], column["scale"])
    if column["type"] == "timestamp":
        return pa.timestamp(column["unit"], None if column["local"] else "UTC")
    return PLAIN_TYPES[column["type"]]


def nested_array(column, validity, offsets):
    children = [to_array(child) for child in column["columns"]]
    if column["type"] == "struct":
        kind = pa.struct(
            zip(map(name_of, column["columns"]), (c.type for c in children), strict=True)
        )
        return pa.Array.from_buffers(kind, column["length"], [validity], children=children)
    if column["type"] == "map":
        children = [pa.StructArray.from_arrays(children, ["key", "value"])]
    kind = pa.list_(children[0].type)
    return pa.Array.from_buffers(kind, column["length"], [validity, offsets], children=children)


def to_array(column):
    """The column as Arrow, with a map as a list of structs. Checks the layout's promises."""
    validity, offsets, values = (
        pa.py_buffer(b64decode(column[name])) for name in ("validity", "offsets", "values")
    )
    length = column["length"]
    assert validity.size == ((length + 7) // 8 if column["null_count"] else 0)
    validity = validity if validity.size else None
    if column["type"] == "null":
        array = pa.nulls(length)
    elif column["columns"]:
        array = nested_array(column, validity, offsets)
    elif offsets.size:
        array = pa.Array.from_buffers(type_of(column), length, [validity, offsets, values])
    else:
        array = pa.Array.from_buffers(type_of(column), length, [validity, values])
        slots = pa.Array.from_buffers(pa.binary(array.type.byte_width), length, [None, values])
        assert set(slots.filter(array.is_null()).to_pylist()) <= {bytes(array.type.byte_width)}
    if offsets.size:
        ends = pa.Array.from_buffers(pa.int32(), length + 1, [None, offsets])
        assert ends[1:].filter(array.is_null()) == ends[:-1].filter(array.is_null())
    array.validate()
    assert array.null_count == column["null_count"]
    return array.cast(pa.bool_()) if column["type"] == "bool" else array


def to_table(batch):
    columns = batch["columns"]
    return pa.table([to_array(column) for column in columns], list(map(name_of, columns)))


def batches(path, ranges=None):
    """Each batch's first row and its rows. The last batch is empty."""
    ends = [end for pair in ranges or () for end in pair]
    found = run(path, "rows" if ranges is None else "ranges", ends)
    return [(batch["first_row"], to_table(batch)) for batch in found]


def read(path, ranges=None):
    return pa.concat_tables(rows for _, rows in batches(path, ranges))


def take(path, positions):
    return to_table(run(path, "take", positions)[0])


def zones(path, by_page):
    """For each column, a list of (begin, end, null count, least, greatest)."""
    columns = []
    for found in run(path, "pages" if by_page else "groups"):
        counts = struct.iter_unpack("<3Q", b64decode(found["zones"]))
        bounds = zip(counts, *map(to_array, found["columns"]), strict=True)
        columns.append([(*zone, least, greatest) for zone, least, greatest in bounds])
    return columns


def natural_type(kind):
    """The type that lochan's documentation promises for one of pyarrow's."""
    if isinstance(kind, pa.BaseExtensionType):
        return natural_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return natural_type(kind.value_type)
    if pa.types.is_map(kind):
        return natural_type(pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type})))
    if pa.types.is_list(kind):
        return pa.list_(natural_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct((member.name, natural_type(member.type)) for member in kind)
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    wider = dict.fromkeys([pa.int8(), pa.int16(), pa.uint8(), pa.uint16()], pa.int32())
    wider |= {pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20), pa.float16(): pa.float32()}
    return wider.get(kind, kind)


def natural(rows):
    return pa.table([c.cast(natural_type(c.type)) for c in rows.columns], rows.column_names)


def assert_same_values(found, expected, where):
    """Unlike Arrow's own comparison, tells the zeros apart and lets NaN equal NaN."""
    assert found.is_null() == expected.is_null(), where
    if pa.types.is_struct(found.type):
        for members in zip(found.flatten(), expected.flatten(), strict=True):
            assert_same_values(*members, where)
    elif pa.types.is_list(found.type):
        assert found.value_lengths() == expected.value_lengths(), where
        assert_same_values(found.flatten(), expected.flatten(), where)
    elif pa.types.is_floating(found.type):
        assert found.cast(pa.string()) == expected.cast(pa.string()), where
    else:
        assert found == expected, where


def assert_same_rows(found, expected):
    expected = natural(expected)
    assert found.schema == expected.schema
    for name, ours, theirs in zip(found.column_names, found.columns, expected.columns, strict=True):
        assert_same_values(ours.combine_chunks(), theirs.combine_chunks(), name)


def assert_bounds_hold(values, least, greatest):
    if pa.types.is_floating(values.type):
        keys = [(v, math.copysign(1, v)) for v in values.drop_null().to_pylist() if v == v]
        low, high = ((v.as_py(), math.copysign(1, v.as_py())) for v in (least, greatest))
        assert all(low <= key <= high for key in keys)
    else:
        outside = pc.or_(pc.less(values, least), pc.greater(values, greatest))
        assert not pc.any(outside).as_py()


def check_zones(path, rows, by_page):
    """Checks that the zones cover the rows and say nothing false of them, and returns them."""
    found = zones(path, by_page)
    for values, column_zones in zip(natural(rows).columns, found, strict=True):
        row = 0
        for begin, end, null_count, least, greatest in column_zones:
            assert row == begin < end
            assert null_count in (UNKNOWN_COUNT, values[begin:end].null_count)
            assert least.is_valid == greatest.is_valid
            if least.is_valid:
                assert_bounds_hold(values[begin:end], least, greatest)
            row = end
        assert row == len(rows)
    return found
