"""Change messages from a file: their order, their keys, bad ones, and exactly once."""

import json
import random
import signal
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from messages import PLACEHOLDER, MessageFile, canal, debezium, order, postgres

SHORT_HISTORY = ["--set=hoodie.keep.min.commits=2", "--set=hoodie.keep.max.commits=3"]


@pytest.fixture
def stream(lochan, table):
    return MessageFile(lochan, table)


def wait_until(is_done):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


# ---- What changes mean ----


def test_case_18_a_placeholder_keeps_the_last_real_value(stream, table_type):
    stream.ingest(*(postgres("c", order(key, note=f"large {key}")) for key in (1, 2)))
    stream.ingest(
        postgres("u", order(1, ts=2, note=PLACEHOLDER)),
        postgres("u", order(2, ts=2, note="changed")),
        postgres("u", order(2, ts=3, note=PLACEHOLDER)),
        postgres("u", order(2, ts=4, note=PLACEHOLDER)),
    )
    assert stream.rows("ts", "note") == [(2, "large 1"), (4, "changed")]
    message = stream.ingest(postgres("u", order(9, note=PLACEHOLDER)), status=3)
    assert "line 7" in message
    assert "note" in message


@pytest.mark.parametrize("index", ["bloom", "global-bloom"])
def test_a_key_with_a_nul_keeps_its_own_values(stream, index):
    flags = [f"--index={index}", "--missing=keep"]
    stream.ingest(
        {"id": "a", "note": "x", "n": 1}, {"id": "a\0b", "note": "y", "n": 1}, flags=flags
    )
    stream.ingest({"id": "a\0b", "n": 2}, flags=flags)
    assert stream.rows("note", "n") == [("x", 1), ("y", 2)]


def test_options_may_come_from_a_pipe(lochan, stream):
    stream.append(order(1, ts=5, note="newer"), order(1, ts=1, note="older"))
    setting = "hoodie.datasource.write.precombine.field=ts\n"
    lochan(*stream.command("--once", "--config=/dev/stdin"), input=setting)
    assert stream.rows("note") == [("newer",)]
    done = lochan("check", stream.table, "--config=/dev/stdin", input="memory=lots\n", status=2)
    assert "memory" in done.stderr


def test_a_change_that_is_set_aside_does_not_hide_the_one_before(stream, table_type):
    stream.ingest(postgres("c", order(1)), postgres("c", order(2)))
    rekeyed = [postgres("d", before=order(1)), postgres("c", order(1, note=PLACEHOLDER))]
    rekeyed.append(postgres("u", order(1, ts=2, note=PLACEHOLDER)))
    assert stream.ingest(*rekeyed, flags=["--dead-letters=dead"])["dead_letters"] == 2
    assert stream.rows("id") == [(2,)]


def test_case_19_a_tombstone_only_moves_the_position(stream, table_type):
    stream.ingest(debezium("c", order(1)), debezium("d", before=order(1)), "null")
    assert stream.ingest("null", "null")["commits"] == 1
    assert stream.ingest(debezium("c", order(1, note="again")))["messages"] == 1
    assert stream.rows("note") == [("again",)]


@pytest.mark.parametrize("index", ["bloom", "global-bloom"])
def test_case_20_a_changed_key_or_partition_leaves_no_row_behind(stream, table_type, index):
    flags = ["--partition=p", f"--index={index}"]
    stream.ingest(canal("INSERT", order(1), order(5), order(6)), flags=flags)
    old = [{"id": 1}, {"id": 5, "p": "a"}, {"id": 6, "p": "a", "note": None}]
    report = stream.ingest(canal("UPDATE", order(2), order(5, p="b"), order(6), old=old))
    assert report["commits"] == 1
    assert stream.rows("id", "p") == [(2, "a"), (5, "b"), (6, "a")]


@pytest.mark.parametrize("filler", [order(1, "", 0, None), {"id": 1}])
def test_case_21_a_delete_without_its_partition_is_found_or_refused(lochan, tmp_path, filler):
    for index, status in (("bloom", 2), ("global-simple", 0)):
        stream = MessageFile(lochan, tmp_path / index)
        flags = ["--partition=p", "--order-by=ts", f"--index={index}", "--dead-letters=dead"]
        stream.ingest(postgres("c", order(1, ts=5)), postgres("c", order(2)), flags=flags)
        outcome = stream.ingest(postgres("d", before=filler), flags=flags, status=status)
        assert not status or "global index" in outcome
        assert stream.rows("id") == ([(1,), (2,)] if status else [(2,)])


def test_case_22_the_position_orders_changes_as_numbers(stream, table_type):
    def change(key, note, file, pos, **source):
        return debezium("u", order(key, note=note), order(key), file=file, pos=pos, **source)

    stream.ingest(
        change(1, "later", "bin.000009", 123),
        change(1, "earlier", "bin.000009", 23),
        change(2, "later", "bin.1000000", 4),
        change(2, "earlier", "bin.999999", 900),
        change(3, "old server", "bin.000009", 900),
        change(3, "new server", "bin.000001", 4, ts_ms=2000),
    )
    assert stream.rows("note") == [("later",), ("later",), ("new server",)]


def test_an_ordering_column_decides_but_a_delete_without_one_wins(stream, table_type):
    rows = [order(1, ts=9, note="greater"), order(1, ts=8), order(2, ts=9), order(3, ts=9)]
    stream.ingest(*(postgres("c", row) for row in rows), flags=["--order-by=ts"])
    stream.ingest(postgres("d", before=order(2, ts=8)), postgres("d", before=order(3, "", 0, "")))
    assert stream.rows("id", "note") == [(1, "greater"), (2, "n")]


def test_without_a_schema_a_postgres_delete_may_carry_defaults_and_still_wins(stream, table_type):
    stream.ingest(postgres("c", order(1, ts=9), fields=None), flags=["--order-by=ts"])
    stream.ingest(postgres("d", before=order(1, "", 1, "default"), fields=None))
    assert stream.rows() == []


@pytest.mark.parametrize("image", [{"note": "x"}, {"id": 1, "ts": 7}])
def test_case_23_a_partial_update_names_the_row_image(stream, image):
    stream.ingest(canal("INSERT", order(1)))
    types = dict.fromkeys(image, "varchar(9)")
    assert "binlog_row_image" in stream.ingest(canal("UPDATE", image, types=types), status=3)
    if "id" in image:
        stream.ingest(flags=["--missing=keep"])
    assert stream.rows() == [order(1, ts=image.get("ts", 1))]


def test_one_table_is_chosen_from_a_shared_source(stream):
    other = canal(
        "INSERT", {"id": 2, "name": "x"}, types={"id": "int", "name": "text"}, table="users"
    )
    stream.append(canal("INSERT", order(1)), other, canal("INSERT", order(3), table="orders_1"))
    for _ in range(2):
        assert "--source-table" in stream.ingest(status=2)
    assert stream.ingest(flags=["--source-table=shop.orders*"])["skipped"] == 1
    assert stream.rows() == [order(1), order(3)]


def test_jobs_for_two_source_tables_cannot_share_a_position(lochan, stream):
    stream.append(*(canal("INSERT", order(n), table=f"orders_{n}") for n in (1, 2)))
    stream.ingest(flags=["--source-table=orders_1"])
    assert "passed over orders_2" in stream.ingest(flags=["--source-table=orders_2"], status=2)
    assert stream.ingest(canal("INSERT", order(3), table="orders_1"))["changes"] == 1
    widened = lochan(*stream.command("--once", "--source-table=orders_*"))
    assert "earlier messages are not read again" in widened.stderr
    stream.ingest(flags=["--source-table=orders_2", "--reset"])
    stream.ingest(flags=["--source-table=orders_2"])
    assert stream.rows("id") == [(1,), (2,), (3,)]


# ---- Bad messages ----

BAD_MESSAGES = [
    ('{"data": [', "not JSON"),
    ("[1]", "not a JSON object"),
    (canal("INSERT", order(7), order("seven")), "row 2: column id"),
    (canal("INSERT", order(None)), "id"),
    (canal("INSERT", order(7, p="..")), "column p"),
    (canal("INSERT", order(7, ts=None)), "ordering"),
    (canal("INSERT", order(7) | {"stray": 1}), "stray"),
    (canal("INSERT", {"id": "x", "junk": 1}, types={"id": "int", "junk": "int"}), "column id"),
    (canal("UPDATE", order(7), order(8), old=[{"ts": 0}]), "`old`"),
    (canal("TRUNCATE", isDdl=True), "truncates"),
    (canal("MERGE", order(7)), "MERGE"),
]


def test_a_bad_message_stops_the_job_or_is_set_aside(stream, tmp_path):
    flags = ["--partition=p", "--order-by=ts", "--input-format=canal"]
    for number, (bad, reason) in enumerate(BAD_MESSAGES):
        good = [canal("INSERT", order(100 + 2 * number + i)) for i in range(2)]
        message = stream.ingest(good[0], bad, good[1], flags=flags, status=3)
        assert f"line {3 * number + 2}: " in message
        assert reason in message
        assert stream.ingest(flags=[*flags, "--dead-letters=dead"])["messages"] == 2
    assert stream.rows() == [order(100 + i) for i in range(2 * len(BAD_MESSAGES))]
    lines = stream.path.read_text().splitlines()
    letters = [json.loads(line) for line in (tmp_path / "dead").read_text().splitlines()]
    assert [(each["line"], each["value"]) for each in letters] == list(enumerate(lines, 1))[1::3]


# ---- Exactly once ----


def test_the_position_outlasts_other_writers_and_archival(lochan, stream):
    stream.ingest(canal("INSERT", order(1)), flags=SHORT_HISTORY)
    for ts in range(8):
        lochan.write("upsert", stream.table, [order(1, ts=ts, note="other")])
    assert stream.ingest(canal("INSERT", order(2)))["changes"] == 1
    assert stream.rows("note") == [("other",), ("n",)]


def test_a_rollback_takes_the_position_back(lochan, stream):
    stream.ingest(canal("INSERT", order(1)))
    lochan("rollback", stream.table, stream.ingest(canal("INSERT", order(2)))["instant"])
    assert stream.ingest()["changes"] == 1


def test_a_replaced_file_is_refused_until_it_is_reset(stream):
    stream.ingest(canal("INSERT", order(1)))
    stream.path.write_text("")
    assert "--reset" in stream.ingest(
        canal("INSERT", order(2)), canal("INSERT", order(3)), status=3
    )
    assert stream.ingest(flags=["--reset"])["changes"] == 0
    assert stream.ingest()["changes"] == 2


def random_changes(seed, count):
    """The messages, and the rows that they leave."""
    chance, rows, messages = random.Random(seed), {}, []
    for ts in range(count):
        key, new = chance.randrange(40), order(chance.randrange(40), chance.choice("ab"), ts)
        if key not in rows:
            rows[key] = new | {"id": key}
            messages.append(canal("INSERT", rows[key]))
        elif chance.random() < 0.2:
            messages.append(canal("DELETE", rows.pop(key)))
        else:
            old = rows.pop(key)
            new["id"] = key if new["id"] in rows else new["id"]
            rows[new["id"]] = new
            changed = {name: value for name, value in old.items() if new[name] != value}
            messages.append(canal("UPDATE", new, old=[changed]))
    return messages, [rows[key] for key in sorted(rows)]


def test_two_copies_of_a_job_apply_each_change_once(lochan, stream, table_type):
    messages, rows = random_changes(table_type, 400)
    stream.ingest(messages[0], flags=["--partition=p"])
    stream.append(*messages[1:])
    command = stream.command("--once", "--json", "--commit-changes=20")
    jobs = [lochan.start(*command) for _ in range(2)]
    reports = [json.loads(job.communicate()[0]) for job in jobs]
    assert sum(report["messages"] for report in reports) == len(messages) - 1
    assert stream.rows() == rows


def test_a_signal_commits_what_was_read(lochan, stream, tmp_path):
    metrics = tmp_path / "lochan.prom"
    messages, rows = random_changes(0, 60)
    stream.append(*messages[:-1])
    job = lochan.start(*stream.command("--json", "--commit-seconds=3600", "--metrics", metrics))
    last = json.dumps(messages[-1])
    with stream.path.open("a", buffering=1) as file:
        print(last[:50], end="", file=file, flush=True)
        wait_until(lambda: metrics.exists() and '"} 59.0' in metrics.read_text())
        print(last[50:], file=file)
    wait_until(lambda: f"pos:\t{stream.path.stat().st_size}\n" in descriptors_of(job))
    job.send_signal(signal.SIGTERM)
    report = json.loads(job.communicate()[0])
    assert (job.returncode, report["messages"], report["commits"]) == (0, 60, 2)
    assert stream.rows() == rows


def test_a_column_that_is_added_beside_the_job_is_kept(lochan, stream, tmp_path):
    metrics = tmp_path / "lochan.prom"
    stream.append(order(1))
    job = lochan.start(
        *stream.command("--missing=keep", "--commit-changes=1", "--metrics", metrics)
    )
    try:
        wait_until(lambda: metrics.exists() and changes_in(metrics) == 1)
        lochan.write("upsert", stream.table, [order(1) | {"own": 5}], "--add-columns")
        stream.append(order(1, note="new"))
        wait_until(lambda: changes_in(metrics) == 2)
    finally:
        job.terminate()
        job.communicate()
    assert stream.rows("note", "own") == [("new", 5)]


def changes_in(metrics):
    lines = metrics.read_text().splitlines()
    (line,) = (each for each in lines if each.startswith("lochan_ingest_changes_total"))
    return float(line.split()[-1])


def descriptors_of(process):
    folder = Path(f"/proc/{process.pid}/fdinfo")
    return "".join(file.read_text() for file in folder.iterdir())


def test_standard_input_is_applied_to_its_end(lochan, stream):
    messages, rows = random_changes(1, 100)
    text = "\n".join(map(json.dumps, messages))
    flags = ["--key=id", "--type=mor", "--index=bucket", "--buckets=2", "--commit-changes=10"]
    lochan("ingest", stream.table, "--from", "-", *flags, input=text)
    assert stream.rows() == rows
    actions = [instant["action"] for instant in lochan.json("timeline", stream.table)["instants"]]
    assert "commit" in actions, "the services run in the background"


def test_a_backlog_of_commits_is_archived_in_short_steps(lochan, stream):
    inserts = [canal("INSERT", order(key)) for key in range(41)]
    stream.ingest(
        *inserts[:40], flags=["--commit-changes=1", "--set=hoodie.archive.automatic=false"]
    )
    stream.ingest(inserts[40], flags=["--set=hoodie.archive.automatic=true"])
    history = stream.table.glob(".hoodie/timeline/history/*.parquet")
    assert sorted(pq.read_metadata(file).num_rows for file in history) == [9, 12]
    assert stream.ingest()["messages"] == 0
    assert len(stream.rows()) == 41


def test_compactions_run_beside_a_busy_ingest(lochan, table):
    stream = MessageFile(lochan, table)
    changes = [order(number % 50, "ab"[number % 2], ts=number) for number in range(400)]
    flags = ["--type=mor", "--partition=p", "--index=bucket", "--buckets=2", "--commit-changes=20"]
    often = "--set=hoodie.compact.inline.max.delta.commits=2"
    stream.ingest(*(canal("UPDATE", row) for row in changes), flags=[*flags, often])
    assert stream.rows("id", "ts") == [(row["id"], row["ts"]) for row in changes[-50:]]
    assert list(table.glob(".hoodie/timeline/*.compaction.requested"))
    lochan("check", table)
