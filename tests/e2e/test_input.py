"""Users' CSV and JSON Lines files, compared with Python's csv, json and decimal modules."""

import csv
import gzip
import io
import json
import math
import os
import random
import resource
import subprocess
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

REFUSED = 3
ORDERS = [{"id": 1, "name": "Zoë 😀", "price": 1.5}, {"id": 2, "name": "a,\nb", "price": None}]
ORDERS_CSV = 'id,name,price\n1,Zoë 😀,1.5\n2,"a,\nb",\n'
ORDERS_JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ORDERS)

seeded = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def save(lochan, content, name="rows"):
    (lochan.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(lochan, path, *flags, **options):
    """The rows of a file as a pyarrow table."""
    done = lochan("inspect", path, "--rows", "--format", "parquet", *flags, text=False, **options)
    return pq.read_table(io.BytesIO(done.stdout))


def as_parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def sorted_rows(lochan, table):
    return lochan.scan(table).sort_by("id").to_pylist()


@pytest.mark.parametrize("text", [ORDERS_CSV, ORDERS_JSONL], ids=["csv", "jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
def test_encodings(lochan, text, encoding, mark):
    assert read(lochan, save(lochan, (mark + text).encode(encoding))).to_pylist() == ORDERS


@pytest.mark.parametrize(
    "content",
    [ORDERS_CSV.encode(), ORDERS_JSONL.encode("utf-16"), as_parquet(ORDERS)],
    ids=["csv", "jsonl", "parquet"],
)
def test_pipes_and_gzip(lochan, content):
    members = gzip.compress(content[:21]) + gzip.compress(b"") + gzip.compress(content[21:])
    assert read(lochan, "-", input=content).to_pylist() == ORDERS
    assert read(lochan, "-", input=members).to_pylist() == ORDERS
    assert read(lochan, save(lochan, members)).to_pylist() == ORDERS

    fifo = lochan.folder / "fifo"
    os.mkfifo(fifo)
    threading.Thread(target=fifo.write_bytes, args=[content], daemon=True).start()
    assert read(lochan, fifo).to_pylist() == ORDERS


def test_standard_input_is_read_from_its_position(lochan):
    with (lochan.folder / save(lochan, "skipped\nid\n1\n")).open("rb", buffering=0) as file:
        for position, want in [(8, "id\n1\n"), (0, "skipped\nid\n1\n")]:
            file.seek(position)
            command = lochan.command("inspect", "-", "--rows", "--format", "csv")
            assert subprocess.check_output(command, stdin=file, text=True) == want


def test_damaged_gzip_is_refused(lochan, table):
    packed = gzip.compress(ORDERS_CSV.encode())
    wrong_sum = packed[:-8] + bytes(4) + packed[-4:]
    for content in [packed[:2], packed[:20], packed[:-1], wrong_sum, packed + b"more"]:
        done = lochan("upsert", table, save(lochan, content), "--key", "id", status=REFUSED)
        assert "rows: the gzip data is" in done.stderr
    assert not table.exists()


def test_wrong_arguments(lochan, table):
    assert "only once" in lochan("upsert", table, "-", "-", "--key", "id", status=2).stderr
    assert "folder" in lochan("upsert", table, ".", "--key", "id", status=2).stderr
    done = lochan("inspect", save(lochan, "a\n"), "--rows", "--encoding", "ebcdic", status=2)
    assert "windows-1252" in done.stderr


@pytest.mark.parametrize(
    ("content", "flag", "value", "want"),
    [
        ("id,v\n1,03/04/2025\n", "--date-order", "dmy", date(2025, 4, 3)),
        ("id;v\n1;1,234\n", "--decimal-mark", ",", 1.234),
        ("id;v;w, net, all\n1;2;3,5,6\n", "--delimiter", ";", 2),
        ("made,today\nid,v,w\n1,2,3\n", "--header-line", "2", 2),
        (b"id,v\n1,\x80\n", "--encoding", "windows-1252", "€"),
    ],
)
def test_the_named_flag_settles_a_refusal(lochan, table, content, flag, value, want):
    write = ["upsert", table, save(lochan, content), "--key", "id"]
    assert flag in lochan(*write, status=REFUSED).stderr
    assert not table.exists()
    lochan(*write, flag, value)
    assert lochan.scan(table)["v"].to_pylist() == [want]


@seeded
@given(
    rows=st.lists(st.tuples(*[st.text('a é",;|\t\r\n') | st.text()] * 2), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
    lineterminator=st.sampled_from(["\n", "\r\n", "\r"]),
    simd=st.sampled_from(["on", "off"]),
)
def test_text_matches_the_csv_module(lochan, rows, delimiter, lineterminator, simd):
    rows = [(i, *row) for i, row in enumerate([("x", "y"), *rows])]
    dialect = {"delimiter": delimiter, "lineterminator": lineterminator}
    text = as_csv([("id", "a", "b"), *rows], quoting=csv.QUOTE_NONNUMERIC, **dialect)
    got = read(lochan, save(lochan, text), env={"LOCHAN_SIMD": simd})
    assert [tuple(row.values()) for row in got.to_pylist()] == rows


numbers = st.one_of(
    st.integers(-(10**40), 10**40).map(str),
    st.integers(2**63 - 2, 2**63 + 2).map(str),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.decimals(-(10**18), 10**18, places=4).map(str),
)


@seeded
@given(texts=st.lists(numbers, min_size=1, max_size=4), as_json=st.booleans())
def test_inferred_numbers_keep_their_digits(lochan, texts, as_json):
    lines = [f'{{"v": {text}}}' for text in texts] if as_json else ["v", *texts]
    column = read(lochan, save(lochan, "\n".join(lines)))["v"]
    want = [Decimal(text) for text in texts]
    assert [Decimal(str(value)) for value in column.to_pylist()] == want
    if all(text.lstrip("-").isdigit() for text in texts):
        assert (column.type == pa.int64()) == all(-(2**63) <= value < 2**63 for value in want)
    else:
        survive = all(Decimal(repr(float(value))) == value for value in want)
        assert (column.type == pa.float64()) == survive


def test_whole_numbers_of_every_length(lochan, table):
    digits = "9182736450918273645"
    texts = [digits[:size] for size in range(1, len(digits) + 1)]
    lochan("upsert", table, save(lochan, "\n".join(["id", *texts])), "--key", "id")
    assert sorted(lochan("scan", table).stdout.split()[1:]) == texts
    for text in (digits[:7], digits[:8], digits[:9], digits):
        for place in range(len(text)):
            wrong = text[:place] + "/:"[place % 2] + text[place + 1 :]
            done = lochan("upsert", table, save(lochan, f"id\n{wrong}\n"), status=REFUSED)
            assert wrong in done.stderr


def maybe(values):
    return st.none() | values


words = st.text().map("w".__add__)
point = st.fixed_dictionaries({"n": maybe(st.integers(-(2**63), 2**63 - 1)), "s": maybe(words)})
record = st.fixed_dictionaries(
    {"ok": maybe(st.booleans()), "at": maybe(point), "path": maybe(st.lists(maybe(point)))}
)


@seeded
@given(
    rows=st.lists(record), layout=st.sampled_from(["lines", "spread", "array"]), raw=st.booleans()
)
def test_objects_match_the_json_module(lochan, rows, layout, raw):
    rows = [*rows, {"ok": True, "at": {"n": 1, "s": "w"}, "path": [{"n": 1, "s": "w"}]}]
    sparse = [{key: value for key, value in row.items() if value is not None} for row in rows]
    style = {"ensure_ascii": not raw, "indent": 1 if layout == "spread" else None}
    documents = [sparse] if layout == "array" else sparse
    text = "\n".join(json.dumps(document, **style) for document in documents)
    assert read(lochan, save(lochan, text)).to_pylist() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_of_many_blocks(lochan, encoding):
    chance = random.Random(7)
    pieces = ["\r\n", '"', ",", "😀", "plain text " * 3]
    rows = [(i, "s" + "".join(chance.choices(pieces, k=6)), 1) for i in range(60_000)]
    rows += [(60_000, "long\n" * 500_000, 1), (60_001, "last", 0.5)]
    text = as_csv([("id", "s", "v"), *rows])
    path = save(lochan, gzip.compress(text.encode(encoding), 1))
    got = read(lochan, path, "--threads", "4")
    assert got["v"].type == pa.float64()
    assert [tuple(row.values()) for row in got.to_pylist()] == rows

    path = save(lochan, (text + "1,2\n" + text).encode(encoding))
    done = lochan("inspect", path, "--rows", "--threads", "4", status=REFUSED)
    line = text.count("\n") + 1
    assert f"row {len(rows) + 1} (line {line}): the row has 2 fields" in done.stderr


def test_a_block_of_many_batches(lochan, table):
    text = "id\n" + "".join(f"{i}\n" for i in range(50_000))
    lochan("upsert", table, save(lochan, text), "--key", "id")
    assert sorted(lochan.scan(table)["id"].to_pylist()) == list(range(50_000))
    done = lochan("upsert", table, save(lochan, text + "x\n"), status=REFUSED)
    assert "row 50001 (line 50002), column id: 'x'" in done.stderr


def test_more_files_than_descriptors(lochan, table):
    spellings = [
        lambda i: f"id,v\n{i},{i}\n",
        lambda i: gzip.compress(f'{{"v": {i}, "id": {i}}}'.encode()),
        lambda i: as_parquet([{"id": i, "v": i}]),
    ]
    paths = [save(lochan, spellings[i % 3](i), f"part-{i}") for i in range(200)]
    command = lochan.command("upsert", table, *paths, "--key", "id", "--threads", "2")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    subprocess.run(command, cwd=lochan.folder, preexec_fn=limit, check=True, capture_output=True)
    assert sorted_rows(lochan, table) == [{"id": i, "v": i} for i in range(200)]


def test_later_batches_are_read_by_the_tables_types(lochan, table):
    first = "id,zip,price,day\n1,01067,0.1234567890123456789,2025-01-02\n"
    lochan("upsert", table, save(lochan, first), "--key", "id")
    later = "Orders\n\nDAY;Price;ZIP;ID\r\n13/4/2025;1.000,5;75001;2,0\r\n"
    lochan("upsert", table, save(lochan, later))
    want = [
        {
            "id": 1,
            "zip": "01067",
            "price": Decimal("0.1234567890123456789"),
            "day": date(2025, 1, 2),
        },
        {"id": 2, "zip": "75001", "price": Decimal("1000.5"), "day": date(2025, 4, 13)},
    ]
    assert sorted_rows(lochan, table) == want

    bad = "id,zip,price,day\n3,1,1,2025-01-02\n\n4,1,1,2025-02-30\n"
    done = lochan("upsert", table, save(lochan, bad), status=REFUSED)
    assert "rows, row 2 (line 4), column day: '2025-02-30'" in done.stderr
    lochan("upsert", table, save(lochan, ""))
    assert sorted_rows(lochan, table) == want
    lochan("delete", table, save(lochan, "id\n1\n\n"))
    assert sorted_rows(lochan, table) == want[1:]


@pytest.mark.parametrize("output", ["csv", "jsonl"])
def test_scan_output_reads_back(lochan, tmp_path, output):
    moment = datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)
    member = pa.struct([("x", pa.float64()), ("b", pa.binary())])
    columns = {
        "real": ([math.nan, -math.inf, -0.0, 1.234], pa.float64()),
        "single": ([0.1, 3.4e38, 1e-45, math.inf], pa.float32()),
        "money": ([Decimal("1.234"), Decimal("-0.001"), Decimal(0), None], pa.decimal128(38, 3)),
        "text": (["", " padded ", 'a,"b"\r\n', "NULL"], pa.string()),
        "bytes": ([b"", b"\xff\x00", None, b"abc"], pa.binary()),
        "day": ([date.min, date.max, date(1970, 1, 1), None], pa.date32()),
        "instant": ([moment, None, None, None], pa.timestamp("us", "UTC")),
        "local": ([moment.replace(tzinfo=None), None, None, None], pa.timestamp("us")),
        "flag": ([True, False, None, None], pa.bool_()),
        "points": ([[], [None, {"x": math.nan, "b": b"\n"}], [{}], None], pa.list_(member)),
        "counts": ([[], [("", 1), ("k", None)], None, None], pa.map_(pa.string(), pa.int32())),
    }
    rows = {name: pa.array([*values, None], kind) for name, (values, kind) in columns.items()}
    batch = lochan.batch({"id": range(5), **rows})
    layout = ["--key", "id", "--set", "parquet.avro.write-old-list-structure=false"]
    lochan("upsert", "first", batch, *layout)
    lochan("create", "second", "--like", batch, *layout)
    text = lochan("scan", "first", "--format", output, text=False).stdout
    lochan("upsert", "second", "-", input=text)
    want = repr(sorted_rows(lochan, tmp_path / "first"))
    assert repr(sorted_rows(lochan, tmp_path / "second")) == want
