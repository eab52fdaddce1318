"""Writes that are killed, fail, pause or race lose no row, double none and leave nothing behind."""

import base64
import json
import os
import random
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from faults import (
    COMMITTING,
    CONFLICT,
    DATA_WRITTEN,
    IO,
    LAYOUT,
    NO_MEMORY,
    NO_RETRIES,
    NO_WAIT,
    OK,
    REFUSED,
    UNCERTAIN,
    FaultyTable,
    read_avro,
    rewrite_avro,
)

STORED = "1,a,old 2,b,old"
BATCH = "1,a,new 3,c,new"
APPLIED = "1,a,new 2,b,old 3,c,new"


@pytest.fixture
def empty(lochan, table):
    faulty = FaultyTable(lochan, table)
    yield faulty
    faulty.stop_all()


@pytest.fixture
def orders(empty):
    empty.write(STORED)
    return empty


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


def each_call(table, operation="upsert"):
    """Yields each system call of writing BATCH, having put the table back as it was."""
    original = table.path.with_name("original")
    if table.path.exists():
        shutil.copytree(table.path, original)
    traced = table.run("none", 0, BATCH, operation=operation)
    assert traced.returncode == OK, traced.stderr
    for number, call in enumerate(traced.stdout.splitlines(), 1):
        table.copy_from(original)
        yield number, call


def assert_next_write_recovers(table, rows):
    done = table.run("none", 0, "9,b,next", NO_WAIT)
    assert done.returncode == OK, done.stderr
    assert table.rows() == f"{rows} 9,b,next".strip()
    table.assert_tidy()


# ---- Kills and failures ----


@pytest.mark.parametrize("start", ["table", "overwrite", "nothing", "dead write"])
def test_a_kill_at_any_call(empty, start):
    operation = "overwrite" if start == "overwrite" else "upsert"
    before, after = ("", BATCH) if start == "nothing" else (STORED, APPLIED)
    if before:
        empty.write(before)
    if start == "dead write":
        empty.run("kill", COMMITTING, "2,b,dead 4,d,dead")
    committed = False
    for number, call in each_call(empty, operation):
        # A kill here leaves the same names as one at the next call.
        if call.startswith(("sync", "write")):
            continue
        assert empty.run("kill", number, BATCH, operation=operation).returncode == -signal.SIGKILL
        if before:
            assert empty.rows() == (after if committed else before), call
        assert_next_write_recovers(empty, after if committed else before)
        committed |= call.startswith("rename") and call.endswith("commit")
    assert committed


@pytest.mark.parametrize(
    ("fault", "outcomes"),
    [("fail", {OK, IO}), ("break", {OK, IO, UNCERTAIN}), ("starve", {OK, NO_MEMORY})],
)
def test_a_failure_at_any_call(orders, fault, outcomes):
    found, statuses = orders.all_files(), set()
    for number, call in each_call(orders):
        status = orders.run(fault, number, BATCH).returncode
        statuses.add(status)
        rows = APPLIED if status in (OK, UNCERTAIN) else STORED
        assert orders.rows() == rows, call
        if fault == "fail" and status == IO:
            assert orders.all_files() - {".hoodie/lock", ".hoodie/.aux/lock"} == found, call
        assert_next_write_recovers(orders, rows)
    assert statuses == outcomes


def test_the_order_of_syncs_survives_a_power_cut(orders):
    """Replays the calls on a model in which nothing lasts until it is synced."""
    unsynced_names, unsynced_data, stages = set(), set(), []
    made, last_written = [], None

    def assert_durable(*endings):
        for path in made:
            if path.name.endswith(endings):
                assert not {path, *path.parents} & (unsynced_names | unsynced_data), path

    for call in orders.run("none", 0, BATCH).stdout.splitlines():
        name, text = call.split(" ", 1)
        path = Path(text)
        if name == "create" and path.suffix == ".parquet":
            assert any(file.name.startswith(f"{path.name}.marker.") for file in made)
            assert_durable(".requested", ".inflight", ".MERGE", ".CREATE", "_metadata")
            stages.append("data")
        if name == "rename" and path.suffix == ".commit":
            assert last_written not in unsynced_data
            assert_durable(".parquet")
            stages.append("commit")
        if name in ("create", "mkdir", "rename"):
            unsynced_names.add(path)
            made.append(path)
        elif name == "write":
            unsynced_data.add(last_written := path)
        elif name == "sync":
            unsynced_data.discard(path)
            unsynced_names -= {child for child in unsynced_names if child.parent == path}
    assert_durable(".commit")
    assert stages[-1] == "commit" and "data" in stages


def test_a_sync_that_fails_in_the_background_fails_the_write(orders):
    """Three of these files are enough to be synced while the fourth is written."""
    noise = base64.b64encode(random.Random(1).randbytes(120_000 * 100)).decode()
    values = [noise[at : at + 160_000] for at in range(0, len(noise), 160_000)]
    batch = " ".join(f"{10 + n},{p},{value}" for p in "wxyz" for n, value in enumerate(values))
    for partition in "wxyz":
        failed = orders.run("fail", f"sync */{partition}/*.parquet", batch)
        assert failed.returncode == IO, failed.stderr
        assert f"/{partition}/" in failed.stderr
        assert orders.rows() == STORED

    calls = orders.run("none", 0, batch).stdout.splitlines()
    commit = next(n for n, call in enumerate(calls) if re.fullmatch(r"rename .*\.commit", call))
    files = list(orders.path.glob("[w-z]/*.parquet"))
    assert len(files) == 4
    assert {f"sync {file}" for file in files} <= set(calls[:commit])


def test_a_rollback_records_what_it_removed(orders):
    orders.run("kill", COMMITTING, BATCH)
    (dead,) = [time for time in orders.pending() if time.isdigit()]
    doomed = sorted(map(str, orders.path.glob(f"*/*_{dead}.parquet")))
    assert len(doomed) == 2
    assert f"rolled back the write {dead}" in orders.write("9,b,next").stderr

    info = {"commitTime": dead, "action": "commit"}
    plan = read_avro(next(orders.timeline.glob("*.rollback.requested")))
    assert plan["instantToRollback"] == info
    assert [request["filesToBeDeleted"][0] for request in plan["RollbackRequests"]] == doomed
    done = read_avro(next(orders.timeline.glob("*.rollback")))
    assert (done["commitsRollback"], done["instantsRollback"]) == ([dead], [info])
    assert done["totalFilesDeleted"] == 2
    assert done["partitionMetadata"]["c"]["successDeleteFiles"] == doomed[1:]


def test_a_rollback_resumed_in_a_copy_leaves_the_original_alone(lochan, orders, tmp_path):
    orders.run("kill", DATA_WRITTEN, BATCH)
    orders.run("kill", "remove *.parquet", "9,b,next")
    found = orders.all_files()
    copy = FaultyTable(lochan, tmp_path / "copy")
    copy.copy_from(orders.path)
    assert_next_write_recovers(copy, STORED)
    assert len(list(copy.timeline.glob("*.rollback"))) == 1
    assert orders.all_files() == found


# ---- Other writers' pending instants ----


def test_a_stopped_writer_is_never_rolled_back(orders):
    paused = orders.pause(DATA_WRITTEN, BATCH, NO_RETRIES)
    age(next(orders.heartbeats.iterdir()), 86400)
    assert "roll" not in orders.write("9,b,next").stderr
    assert orders.finish(paused).returncode == OK
    assert orders.rows() == f"{APPLIED} 9,b,next"
    orders.assert_tidy()


def test_the_heartbeat_is_kept_fresh(orders):
    paused = orders.pause(DATA_WRITTEN, BATCH, "hoodie.client.heartbeat.interval_in_ms=10")
    heartbeat = next(orders.heartbeats.iterdir())
    age(heartbeat, 86400)
    lock = orders.path / ".hoodie" / "lock"
    lock.touch()
    paused.send_signal(signal.SIGCONT)
    wait_until(lambda: heartbeat.stat().st_mtime > time.time() - 3600, paused)
    lock.unlink()
    assert orders.finish(paused).returncode == OK


@pytest.mark.parametrize("markers", ["direct", "server", "none"])
@pytest.mark.parametrize("heartbeat", ["none", "fresh", "expired"])
def test_hudis_pending_write_is_rolled_back_only_once_expired(orders, heartbeat, markers):
    orders.run("kill", DATA_WRITTEN, BATCH)
    (pending,) = orders.pending()
    beat, folder = orders.heartbeats / pending, orders.path / ".hoodie" / ".temp" / pending
    beat.write_bytes(b"")
    age(beat, 130 if heartbeat == "expired" else 100)
    if heartbeat == "none":
        beat.unlink()
    if markers != "direct":
        shutil.rmtree(folder)
    if markers == "server":
        folder.mkdir()
        (folder / "MARKERS.type").write_text("TIMELINE_SERVER_BASED")

    found = orders.all_files()
    assert ("no heartbeat" in orders.write("9,b,next").stderr) == (heartbeat == "none")
    assert orders.rows() == f"{STORED} 9,b,next"
    if heartbeat == "expired":
        orders.assert_tidy()
    else:
        assert orders.all_files() > found


@pytest.mark.parametrize("killed", [False, True])
def test_a_write_that_hudi_rolled_back_does_not_commit(orders, killed):
    paused = orders.pause(DATA_WRITTEN, BATCH, NO_RETRIES)
    for file in orders.timeline.glob(f"{orders.pending()[0]}.*"):
        file.unlink()
    if killed:
        orders.stop_all()
    else:
        done = orders.finish(paused)
        assert done.returncode == CONFLICT and "rolled back this write" in done.stderr
    assert_next_write_recovers(orders, STORED)


def test_a_write_that_hudi_is_rolling_back_does_not_commit(orders):
    orders.run("kill", DATA_WRITTEN, BATCH)
    paused = orders.pause(DATA_WRITTEN, BATCH, NO_RETRIES)
    (ours,) = orders.pending()
    plan = orders.timeline / f"{ours}1.rollback.requested"
    shutil.copy(next(orders.timeline.glob("*.rollback.requested")), plan)
    rewrite_avro(plan, lambda record: record["instantToRollback"].update(commitTime=ours))
    assert orders.finish(paused).returncode == CONFLICT
    assert orders.rows() == STORED


def test_a_pending_restore_refuses_writes(orders):
    paused = orders.pause(DATA_WRITTEN, BATCH)
    (orders.timeline / "20200101000000000.restore.requested").touch()
    assert orders.finish(paused).returncode == REFUSED
    assert "restore" in orders.write(BATCH, status=3).stderr
    assert orders.rows() == STORED


@pytest.mark.parametrize("action", ["clustering", "replacecommit"])
def test_a_pending_clustering_keeps_its_file_groups(orders, action):
    def record(name, **fields):
        listed = [{"name": field, "type": kind} for field, kind in fields.items()]
        return {"type": "record", "name": name, "fields": listed}

    slices = {"type": "array", "items": record("Slice", fileId="string", partitionPath="string")}
    groups = {"type": "array", "items": record("Group", slices=slices)}
    schema = record("Request", clusteringPlan=record("Plan", inputGroups=groups))
    file_id = next(orders.path.glob("a/*.parquet")).name.split("_")[0]
    plan = {"inputGroups": [{"slices": [{"fileId": file_id, "partitionPath": "a"}]}]}
    commit = next(orders.timeline.glob("*.commit"))
    request = shutil.copy(commit, orders.timeline / f"{commit.name[:17]}1.{action}.requested")
    rewrite_avro(request, lambda record: record.update(clusteringPlan=plan), schema)

    assert "clustering" in orders.write("1,a,new", "--set", NO_RETRIES, status=4).stderr
    orders.write("2,b,new")
    assert orders.rows() == "1,a,old 2,b,new" and request.exists()


# ---- The lock ----


@pytest.mark.parametrize("place", [".hoodie", ".hoodie/.aux", "../locks"])
def test_we_and_hudis_lock_provider_exclude_each_other(orders, place):
    lock = (orders.path / place / "lock").resolve()
    settings = [f"hoodie.write.lock.filesystem.path={lock.parent}"] * (place == "../locks")
    paused = orders.pause(COMMITTING, BATCH, *settings)
    assert lock.exists()
    assert "another lochan writer" in orders.write("9,b,next", "--set", NO_WAIT, status=4).stderr
    assert orders.finish(paused).returncode == OK

    lock.touch(exist_ok=False)
    done = orders.run("none", 0, "9,b,next", NO_WAIT, *settings)
    assert done.returncode == CONFLICT and f"{lock} is held by a Hudi writer" in done.stderr
    assert done.stdout.count(f"rename {lock}") == 1, "a wait that ran out is not repeated"
    assert lock.exists() and orders.rows() == APPLIED


def test_a_writer_whose_lock_hudi_broke_does_not_commit(orders):
    paused = orders.pause(DATA_WRITTEN, "1,a,new", NO_RETRIES)
    lock = orders.path / ".hoodie" / ".aux" / "lock"
    lock.touch()
    paused.send_signal(signal.SIGCONT)
    first = orders.path / ".hoodie" / "lock"
    wait_until(first.exists, paused)
    first.write_bytes(b"")
    lock.unlink()
    done = orders.finish(paused)
    assert done.returncode == CONFLICT and "removed the lock" in done.stderr
    assert first.exists() and orders.rows() == STORED


@pytest.mark.parametrize(("place", "seconds"), [(".hoodie/.aux", 70), (".hoodie", 10**9)])
def test_an_expired_lock_or_one_from_before_the_boot_is_removed(orders, place, seconds):
    (orders.path / place / "lock").touch()
    age(orders.path / place / "lock", seconds)
    assert_next_write_recovers(orders, STORED)


# ---- Races ----

RACES = {
    "same new key, new partition": ("upsert 5,c,ours", "upsert 5,c,rival", True),
    "same new key, new groups": ("bulk 5,a,ours", "bulk 5,a,rival", True),
    "same group": ("upsert 1,a,ours", "upsert 5,a,rival", True),
    "our key is deleted": ("upsert 1,a,ours", "delete 1,a,rival", True),
    "rival overwrites": ("blind 5,a,ours", "overwrite 6,a,rival", True),
    "rival overwrites all": ("upsert 5,c,ours", "all 6,a,rival", True),
    "we overwrite": ("overwrite 5,a,ours", "bulk 6,a,rival", True),
    "we overwrite all": ("all 5,a,ours", "upsert 6,c,rival", True),
    "inserts that allow duplicates": ("blind 5,a,ours", "blind 5,a,rival", False),
    "other partitions": ("upsert 1,a,ours 5,c,ours", "upsert 2,b,rival 5,d,rival", False),
    "overwrites of other partitions": ("overwrite 5,a,ours", "overwrite 6,b,rival", False),
}
VARIANTS = {
    "bulk": ("insert", ["bulk=true", "drop-duplicates=true"]),
    "blind": ("insert", ["bulk=true", "allow-duplicates=true"]),
    "all": ("overwrite", ["all=true"]),
}


def as_write(text):
    name, rows = text.split(" ", 1)
    operation, settings = VARIANTS.get(name, (name, []))
    return [rows, *settings], {"operation": operation}


@pytest.mark.parametrize("race", RACES)
def test_a_race_ends_as_if_the_rival_had_gone_first(lochan, orders, tmp_path, race):
    (ours, our_options), (rival, rival_options) = map(as_write, RACES[race][:2])
    serial = FaultyTable(lochan, tmp_path / "serial")
    serial.copy_from(orders.path)
    assert serial.run("none", 0, *rival, **rival_options).returncode == OK
    assert serial.run("none", 0, *ours, **our_options).returncode == OK

    paused = orders.pause(DATA_WRITTEN, *ours, **our_options)
    assert orders.run("none", 0, *rival, **rival_options).returncode == OK
    done = orders.finish(paused)
    assert done.returncode == OK, done.stderr
    assert orders.rows() == serial.rows()
    retried = re.search(r"^remove .*inflight$", done.stdout, re.MULTILINE)
    assert bool(retried) == RACES[race][2]
    assert not orders.pending()


@pytest.mark.parametrize("stored", ["", "2,a,old"], ids=["no table", "table"])
def test_a_job_that_starts_twice_stores_its_new_key_once(empty, stored):
    if stored:
        empty.write(stored)
    first = empty.pause(DATA_WRITTEN, "1,b,first 3,b,first")
    empty.write("1,b,second 4,b,second")
    assert empty.finish(first).returncode == OK
    assert empty.rows().split() == sorted(f"1,b,first 3,b,first 4,b,second {stored}".split())
    empty.assert_tidy()


def test_a_rival_that_adds_a_column_keeps_it(lochan, orders):
    paused = orders.pause(DATA_WRITTEN, BATCH)
    lochan.write(
        "upsert", orders.path, {"id": [2], "p": ["b"], "v": ["x"], "w": [7]}, "--add-columns"
    )
    assert orders.finish(paused).returncode == CONFLICT
    assert orders.rows() == "1,a,old, 2,b,x,7"
    orders.assert_tidy()


def test_a_batch_id_is_applied_once_even_in_a_race(lochan, orders):
    paused = orders.pause(DATA_WRITTEN, "5,c,second", "batch-id=7")
    first = json.loads(orders.write("5,d,first", "--batch-id", "7", "--json").stdout)
    assert orders.finish(paused).returncode == OK
    orders.write("9,b,next", "--batch-id", "77")
    again = json.loads(orders.write("5,e,third", "--batch-id", "7", "--json").stdout)
    assert again["instant"] == first["instant"]
    assert orders.rows() == f"{STORED} 5,d,first 9,b,next"
    orders.assert_tidy()


def test_many_writers_create_one_table_and_share_its_keys(lochan, empty):
    batches = [
        [empty.batch(f"{turn},a,shared {100 + 10 * writer + turn},a,own") for turn in range(4)]
        for writer in range(5)
    ]

    def write_all(files):
        patient = "hoodie.write.num.retries.on.conflict.failures=100"
        return [lochan.json("upsert", empty.path, f, *LAYOUT, "--set", patient) for f in files]

    with ThreadPoolExecutor(len(batches)) as pool:
        results = [result for results in pool.map(write_all, batches) for result in results]
    keys = [row.split(",")[0] for row in empty.rows().split()]
    assert len(keys) == len(set(keys)) == sum(result["inserted"] for result in results) == 24
    times = [result[field] for result in results for field in ("instant", "completion")]
    assert len(set(times)) == len(times)
    empty.assert_tidy()


# ---- Clocks and time zones ----


@pytest.mark.parametrize("when", [1, DATA_WRITTEN], ids=["before", "during"])
def test_a_clock_that_steps_back_is_waited_for_or_refused(orders, when):
    (first,) = orders.times()
    refused = orders.run("rewind", when, BATCH)
    assert refused.returncode == REFUSED and "ahead of the clock" in refused.stderr
    assert orders.times() == {first}
    assert orders.run("lag", when, BATCH).returncode == OK
    (second,) = orders.times() - {first}
    assert first[1] < second[0] < second[1]
    assert orders.rows() == APPLIED
    orders.assert_tidy()


def as_if_written_by_spark_at(table, hours):
    """Makes the table's one commit that of another writer, whose clocks are `hours` ahead."""
    commit = next(table.timeline.glob("*.commit"))
    local = (datetime.now(UTC) + timedelta(hours=hours, seconds=-1)).strftime("%Y%m%d%H%M%S")
    times = dict(zip(commit.stem.split("_"), (f"{local}000", f"{local}001"), strict=True))
    for path in [*table.timeline.iterdir(), *table.path.glob("*/*.parquet")]:
        name = path.name
        for old, new in times.items():
            name = name.replace(old, new)
        path.rename(path.with_name(name))
    properties = table.path / ".hoodie" / "hoodie.properties"
    lines = properties.read_text().splitlines(keepends=True)
    properties.write_text(
        "".join(line for line in lines if not line.startswith("lochan") and "timezone" not in line)
    )


@pytest.mark.parametrize(("hours", "zone"), [(8, "Asia/Shanghai"), (-8, "-08:00")])
def test_a_local_timeline_needs_its_zone_and_then_stays_in_order(orders, hours, zone):
    as_if_written_by_spark_at(orders, hours)
    index = ["--index", "simple"]
    assert "--timeline-zone" in orders.write(BATCH, *index, status=3).stderr
    behind = orders.write(BATCH, *index, "--timeline-zone=-11:00", status=3)
    assert "ahead of the clock" in behind.stderr

    orders.write("1,a,first", *index, f"--timeline-zone={zone}", env={"TZ": "UTC"})
    instant = json.loads(orders.write(BATCH, "--json", env={"TZ": "Europe/Paris"}).stdout)[
        "instant"
    ]
    theirs = datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=hours)
    assert (
        timedelta(0) <= theirs - datetime.strptime(instant, "%Y%m%d%H%M%S%f") < timedelta(hours=0.5)
    )
    assert orders.rows() == APPLIED
