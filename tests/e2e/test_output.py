"""Rows on their way out: each format, pipes, files, terminals and signals."""

import csv
import datetime
import decimal
import io
import json
import os
import pty
import re
import signal
import subprocess
import time
import tty
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TEXTS = [None, "", " padded ", 'a "b", c', "two\nlines", "cr\r\nlf", "a;b\tc", "日本", "\ufeffx"]
CONTROLS = "\x1b[2J\x07\x7f\x9b"


def print_rows(lochan, rows, *args):
    return lochan("inspect", lochan.batch(rows), "--rows", *args).stdout


def on_terminal(lochan, *args, status=0):
    """Everything that the command sends to a terminal."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    process = lochan.start(*args, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen:
        try:
            while chunk := screen.read(1 << 16):
                shown += chunk
        except OSError:  # how Linux ends a terminal's output
            pass
    assert process.wait() == status, shown
    return shown.decode()


@pytest.fixture
def large(lochan, table):
    """A table of several files, whose rows overflow any pipe."""
    ids = range(120_000)
    rows = {"id": ids, "p": [n * n % 11 for n in ids], "v": [f"value {n}" for n in ids]}
    lochan.write("insert", table, rows, "--bulk", "--key", "id", "--partition", "p")
    return table


def test_python_reads_our_csv_and_json(lochan):
    rows = {'n, "x"': list(range(len(TEXTS))), "text": TEXTS}
    header, *lines = csv.reader(io.StringIO(print_rows(lochan, rows), newline=""))
    assert header == list(rows)
    assert lines == [[str(n), text or ""] for n, text in enumerate(TEXTS)]
    objects = [json.loads(line) for line in print_rows(lochan, rows, "--json").splitlines()]
    assert objects == pa.table(rows).to_pylist()


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.parquet"])
def test_every_format_reads_back_to_the_same_rows(lochan, table, name):
    moment = datetime.datetime(1969, 7, 20, 20, 17, 40, 123456, datetime.UTC)
    values = {
        "flag": True,
        "real": 0.1,
        "money": decimal.Decimal("-12345678901234567890.10"),
        "day": moment.date(),
        "moment": moment,
        "raw": b"\0\xff",
        "tags": ["a,b", '"'],
        "place": {"x": 1.5, "name": "here"},
    }
    rows = [{"id": n, "text": text, **values} for n, text in enumerate(TEXTS)]
    rows.append({"id": len(rows), "text": "", **dict.fromkeys(values), "raw": b""})
    first = lochan.batch(rows)
    lochan("upsert", table, first, "--key", "id")
    lochan("scan", table, "-o", name)
    lochan("create", "copy", "--like", first, "--key", "id")
    lochan("upsert", "copy", name)
    assert lochan.scan("copy").sort_by("id").to_pylist() == rows


@pytest.mark.parametrize(
    "columns",
    [
        {"only": [None, "a", None, "", None]},
        {"only": [None, None]},
        {"only": ["a b", "c;d", "e|f"]},
        {"a": [None, "x", ""], "b": ["", None, None]},
        {"a": ["1", "007", "true"], "b": ["NULL", "NaN", "#"]},
    ],
)
def test_csv_keeps_rows_that_look_blank_or_odd(lochan, columns):
    lochan("inspect", "-", "--rows", "-o", "back.parquet", input=print_rows(lochan, columns))
    assert pq.read_table(lochan.folder / "back.parquet").to_pydict() == columns


def test_a_csv_row_of_nulls_is_skipped_with_a_warning(lochan):
    text = print_rows(lochan, {"a": ["x", None], "b": ["y", None]})
    assert text == "a,b\nx,y\n,\n"
    assert "skipped 1 row" in lochan("inspect", "-", "--rows", input=text).stderr


def test_several_files_are_read_as_one(lochan):
    (lochan.folder / "more.csv").write_text("b,a\nx,2\n")
    first = lochan.batch({"a": pa.array([1], pa.int32())})
    assert lochan("inspect", first, "more.csv", "--rows").stdout == "a,b\n1,\n2,x\n"


def test_parquet_lists_have_three_levels(lochan):
    rows = pa.table({"tags": [["a", None], None, []]})
    print_rows(lochan, rows, "-o", "out.parquet")
    written = pq.ParquetFile(lochan.folder / "out.parquet")
    assert written.schema.column(0).path == "tags.list.element"
    assert written.read().to_pylist() == rows.to_pylist()


def test_threads_keep_the_order(lochan, large):
    path = lochan.batch({"n": range(200_000)}, row_group_size=1700)
    expected = ["n", *map(str, range(200_000))]
    assert lochan("inspect", path, "--rows", "--threads", 8).stdout.split() == expected
    one, many = (lochan("scan", large, "--json", "--threads", n).stdout.split("\n") for n in (1, 5))
    assert len(one) == 120_001
    assert one == many


def test_the_table_format_aligns_by_width(lochan):
    def width(text):
        wide = sum(unicodedata.east_asian_width(c) == "W" for c in text)
        return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))

    texts = ["plain", "日本語", "e\u0301", "😀", None, "tab\t", "x" * 100, "語" * 500]
    rows = {"text": texts, "n": [10**n for n in range(len(texts))]}
    lines = print_rows(lochan, rows, "--format", "table").splitlines()
    assert {width(line) for line in lines} == {100 + 2 + len(texts)}
    shown = [line.split()[0] for line in lines[2:]]
    assert shown == [*texts[:4], "NULL", "tab\\t", texts[6], "語" * 49 + "…"]


def test_a_late_wide_value_is_shown_whole(lochan):
    lines = print_rows(lochan, {"n": [1] * 2500 + [123456]}, "--format", "table").split()
    assert lines == ["n", "-", *["1"] * 2500, "123456"]


def test_head_ends_it_quietly(lochan, large):
    for form in ("csv", "table", "parquet"):
        with lochan.start("scan", large, "--format", form) as process:
            process.stdout.read(1)
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_fails_a_read_but_not_a_commit(lochan, large):
    def status(*args):
        with open("/dev/full", "wb") as full, lochan.start(*args, stdout=full) as process:
            assert b"No space left" in process.stderr.read()
            return process.wait()

    assert status("scan", large) == status("scan", large, "--limit", 1) == 1
    assert status("describe", large) == status("--help") == 1
    assert status("delete", large, "--where", "id = 5", "--json") == 0
    assert lochan.json("describe", large)["rows"] == 119_999


def test_output_files(lochan, large, tmp_path):
    kept, link = tmp_path / "kept.csv", tmp_path / "link.csv"
    kept.write_text("old")
    kept.chmod(0o640)
    link.symlink_to(kept)
    before = set(tmp_path.iterdir())

    limited = [
        "sh",
        "-c",
        'ulimit -f 8; exec "$@"',
        "sh",
        *lochan.command("scan", large, "-o", link),
    ]
    assert subprocess.run(limited, capture_output=True).returncode == 1
    assert kept.read_text() == "old"

    report = lochan.json("scan", large, "--where", "p = 0 AND id < 12", "--columns=id", "-o", link)
    assert report.pop("rows_read") >= 2
    assert report.pop("files_considered") >= 1
    assert set(report.pop("ruled_out")) == {"partitions", "files"}
    assert report == {"rows": 2, "files_read": 1}
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("id\n0\n11\n", 0o640)
    assert link.is_symlink()
    assert set(tmp_path.iterdir()) == before
    assert lochan("scan", large, "-o", "/dev/null").stdout == ""

    with kept.open("a") as appended:
        one_row = ("--where=id = 1", "--columns=p", "-o", "/dev/stdout", "-q")
        assert lochan.start("scan", large, *one_row, stdout=appended, stderr=None).wait() == 0
    assert kept.read_text() == "id\n0\n11\np\n1\n"


def test_a_terminal_gets_a_table_and_progress(lochan, table):
    batch = lochan.batch({"id": [1], "v": ["a"]})
    progress, _, last = on_terminal(lochan, "upsert", table, batch, "--key=id").rpartition("\r")
    assert re.search(r"\w: \d", progress)
    assert last.startswith("\x1b[KCommitted")
    assert on_terminal(lochan, "upsert", table, batch, "--quiet") == ""
    assert "\r" not in lochan("upsert", table, batch).stderr
    assert on_terminal(lochan, "scan", table, "-q") == "id  v\n--  -\n 1  a\n"
    assert on_terminal(lochan, "get", table, 1).startswith("id  v\n")
    assert on_terminal(lochan, "locate", table, batch).startswith("key ")
    assert "-o" in on_terminal(lochan, "scan", table, "--format", "parquet", status=2)


def test_control_characters_never_reach_a_terminal(lochan, tmp_path):
    table = tmp_path / f"t{CONTROLS}"
    odd_name = lochan.batch({"id": [1], CONTROLS: [CONTROLS]})
    lochan.write("upsert", table, {"id": [CONTROLS]}, "--key=id", f"--batch-id={CONTROLS}")
    lines = [("scan", table, "--format", form) for form in ("table", "csv", "jsonl")]
    for form in ((), ("--json",)):
        lines += [("describe", table, *form), ("timeline", table, *form)]
        lines += [("inspect", odd_name, *form), ("inspect", odd_name, "--rows", *form)]
    shown = [on_terminal(lochan, *line, "-q") for line in lines]
    shown.append(on_terminal(lochan, CONTROLS, "--json", status=2))
    shown.append(on_terminal(lochan, "scan", table, "--columns", CONTROLS, status=2))
    for text in shown:
        assert "[2J" in text
        assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]", text)
    assert json.loads(shown[2]) == {"id": CONTROLS}
    assert lochan("scan", table).stdout == f"id\n{CONTROLS}\n"


def start_write_that_waits_for_input(lochan, table):
    def restore_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = lochan.start(
        "upsert", table, "-", stdin=subprocess.PIPE, preexec_fn=restore_interrupt
    )
    # More than a pipe holds: when this returns, the command is reading.
    process.stdin.write(b"id,p,v\n" + b"".join(b"%d,0,new\n" % n for n in range(50_000)))
    process.stdin.flush()
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_undoes_the_write(lochan, large, number):
    before = set(large.rglob("*.parquet")), set(large.glob(".hoodie/timeline/*"))
    with start_write_that_waits_for_input(lochan, large) as process:
        process.send_signal(number)
        assert b"interrupted" in process.communicate()[1]
    assert process.returncode == 1
    assert (set(large.rglob("*.parquet")), set(large.glob(".hoodie/timeline/*"))) == before


def test_a_second_signal_kills(lochan, large):
    with start_write_that_waits_for_input(lochan, large) as process:
        for _ in range(1000):
            process.send_signal(signal.SIGTERM)
            time.sleep(0.02)
            if process.poll() is not None:
                break
        assert process.poll() == -signal.SIGTERM
