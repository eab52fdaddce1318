"""Writes to MinIO through a proxy that misbehaves. Each commits once or changes nothing."""

import email.utils
import itertools
import json
import os
import random
import signal
import threading
import time

import pyarrow as pa
import pytest
from command import THOROUGH
from http_servers import Reply, faulty_proxy
from s3_table import LEASE, LOCK, S3Table, is_commit

plain_build = pytest.mark.plain_build
# With 1, the store goes away at every request of a write in turn.
OUTAGE_STRIDE = 1 if THOROUGH else 9
IMPATIENT = {"AWS_MAX_ATTEMPTS": "2"}
UNCERTAIN = 5


@pytest.fixture
def proxy(minio):
    with faulty_proxy(minio.port) as running:
        yield running


@pytest.fixture
def table(lochan, minio, s3_url):
    return S3Table(lochan, minio, s3_url)


def once_for_each(fault, wanted=lambda request: True):
    """Spoils the first attempt at each request."""
    seen = set()

    def choose(request):
        key = request.method, request.path, request.body
        is_new = key not in seen and wanted(request)
        seen.add(key)
        return fault if is_new else None

    return choose


@pytest.mark.parametrize("fault", ["lose", pytest.param(503, marks=plain_build)])
def test_every_change_meets_a_fault(table, proxy, fault):
    proxy.fault = once_for_each(fault, lambda request: request.method != "GET")
    assert table.upsert(1, through=proxy).stderr.count("warning") == 0
    table.check()
    assert table.lease()["expired"]


@plain_build
def test_random_faults(lochan, minio, s3_url, proxy):
    table = S3Table(lochan, minio, s3_url, "--type=mor", "--index=record")
    rng = random.Random(1)
    stalls = iter(["stall", "lose"])
    faults = [503, 500, "reset", "lose", "cut", *[None] * 35]
    proxy.fault = lambda request: next(stalls, None) if is_commit(request) else rng.choice(faults)
    for number in (1, 2):
        table.upsert(number, through=proxy, env={"LOCHAN_S3_STALL_MS": "900"})
    table.check()


@plain_build
def test_the_store_goes_away(table, proxy):
    table.upsert(1, through=proxy)
    statuses = set()
    for number, at in enumerate(range(len(proxy.requests), 7, -OUTAGE_STRIDE), start=2):
        count = itertools.count()
        proxy.fault = lambda _, at=at, count=count: {-1: None, 0: "lose", 1: "reset"}[
            max(-1, min(1, next(count) - at))
        ]
        status = table.upsert(number, through=proxy, env=IMPATIENT, status=(0, 1, 4, 5)).returncode
        if status == UNCERTAIN and (number, number) in table.rows():
            table.batches.append(number)
        assert table.rows() == table.expected()
        table.let_leases_run_out()
        statuses.add(status)
    table.upsert(1000)
    table.check()
    assert {0, 1} <= statuses


@pytest.mark.parametrize("lands", [True, pytest.param(False, marks=plain_build)])
def test_a_commit_without_an_answer_keeps_the_lock_and_its_files(table, proxy, lands):
    proxy.fault = lambda request: "reset" if is_commit(request) else None
    done = table.upsert(1, through=proxy, env=IMPATIENT, status=UNCERTAIN)
    assert "may or may not have landed" in done.stderr
    assert not table.lease()["expired"]
    if lands:
        assert proxy.answer(next(filter(is_commit, proxy.requests))).status == 200
        table.batches.append(1)
    table.let_leases_run_out()
    assert ("rolled back" in table.upsert(2).stderr) != lands
    table.check()


@plain_build
def test_a_refusal_does_not_speak_for_an_earlier_attempt(table, proxy):
    """libcurl repeats a request by itself if a connection that it has used before is closed."""
    first = iter(["reset"])
    proxy.fault = lambda request: next(first, 503) if is_commit(request) else None
    table.upsert(1, through=proxy, env=IMPATIENT, status=UNCERTAIN)
    assert proxy.answer(next(filter(is_commit, proxy.requests))).status == 200
    table.batches.append(1)
    assert table.rows() == table.expected()


@plain_build
def test_a_commit_that_is_turned_down_is_cleared_away(table, proxy):
    proxy.fault = lambda request: 503 if is_commit(request) else None
    table.upsert(1, through=proxy, env=IMPATIENT, status=1)
    table.check()


@plain_build
@pytest.mark.parametrize("place", ["with the lock", "without the lock"])
def test_a_writer_that_sleeps_past_its_lease_changes_nothing_more(lochan, table, proxy, place):
    def has_written(request):
        return request.method == "PUT" and request.path.endswith(".parquet")

    def is_time(request):
        if place == "without the lock":
            return ".marker." in request.path
        return "timeline" in request.path and any(map(has_written, proxy.requests))

    def stop_once(request):
        if is_time(request) and not stopped:
            stopped.append(sleeper.send_signal(signal.SIGSTOP))

    stopped, proxy.fault = [], stop_once
    flags = [f"--set={LEASE}=3", "--set=hoodie.write.num.retries.on.conflict.failures=0"]
    env = {**os.environ, "AWS_ENDPOINT_URL": proxy.url}
    with lochan.start("upsert", table.url, table.batch(1), *flags, env=env) as sleeper:
        try:
            while not stopped and sleeper.poll() is None:
                time.sleep(0.02)
            time.sleep(3.6)
            assert "rolled back" in table.upsert(2).stderr
            before = len(proxy.requests)
        finally:
            sleeper.send_signal(signal.SIGCONT)
        assert sleeper.wait() in (1, 4), sleeper.stderr.read()
    assert {request.method for request in proxy.requests[before:]} <= {"GET", "HEAD"}
    table.check()


@pytest.mark.parametrize("kind", ["cow", pytest.param("mor", marks=plain_build)])
@pytest.mark.parametrize("step", ["/.heartbeat/", ".inflight", ".marker."])
def test_no_file_is_sent_before_it_is_announced(lochan, minio, s3_url, proxy, kind, step):
    """The files are made while these requests are on their way."""

    def refuse_slowly(request):
        if request.method != "PUT" or step not in request.path:
            return None
        time.sleep(0.3)
        return 403

    table = S3Table(lochan, minio, s3_url, f"--type={kind}")
    proxy.fault = refuse_slowly
    assert "403" in table.upsert(1, through=proxy, status=1).stderr
    assert all("/.hoodie/" in each.path for each in proxy.requests if each.method == "PUT")
    table.check()
    assert table.lease()["expired"]


@plain_build
def test_the_snapshot_is_no_older_than_the_properties(lochan, table, proxy):
    """The two are asked for side by side."""
    forward, listed, rivals = proxy.answer, threading.Event(), iter([1])

    def answer(request):
        if request.path.endswith("hoodie.properties") and (number := next(rivals, None)):
            assert listed.wait(60)
            table.upsert(number)
        reply = forward(request)
        if request.path.endswith("%2Ftimeline%2F"):
            listed.set()
        return reply

    proxy.answer = answer
    found = lochan(
        "scan", table.url, "--columns=v", "--format=csv", env={"AWS_ENDPOINT_URL": proxy.url}
    )
    assert sorted(found.stdout.split()[1:]) == ["0", "1", "1", "1"]


@plain_build
def test_a_slow_writer_keeps_its_lease(table, proxy):
    rivals = iter([2])

    def dawdle(request):
        if ".marker." in request.path and (number := next(rivals, None)):
            beats = [each for each in proxy.requests if "/.heartbeat/" in each.path]
            name = beats[0].path[beats[0].path.index(".hoodie/") :]
            first = json.loads(beats[0].body)["validUntil"]
            while table.lease(name)["validUntil"] == first:
                time.sleep(0.05)
            warnings.append(table.upsert(number).stderr)

    warnings, proxy.fault = [], dawdle
    table.upsert(1, "--set=hoodie.client.heartbeat.interval_in_ms=200", through=proxy)
    assert len(warnings) == 1 and "rolled back" not in warnings[0]
    assert table.batches == [0, 2, 1]
    table.check()


@plain_build
def test_leases_go_by_the_stores_clock(table, proxy):
    """The store is ten minutes behind, so by this machine's clock the lease is long over."""
    forward, behind = proxy.answer, time.time() - 600

    def answer(request):
        reply = forward(request)
        reply.headers["Date"] = email.utils.formatdate(behind, usegmt=True)
        return reply

    proxy.answer = answer
    held = {"expired": False, "validUntil": int(behind + 100) * 1000, "owner": "another"}
    table.minio.write(f"{table.url}/{LOCK}", json.dumps(held).encode())
    table.upsert(1, "--set=hoodie.write.lock.wait_time_ms=50", through=proxy, status=4)
    table.upsert(1)


@pytest.mark.parametrize("header", ["if-match", pytest.param("if-none-match", marks=plain_build)])
def test_a_store_that_ignores_a_condition_needs_a_single_writer(table, proxy, header):
    forward = proxy.answer

    def answer(request):
        if request.method == "PUT" and header in request.headers:
            return Reply(200, headers={"ETag": '"1"'})
        return forward(request)

    proxy.answer = answer
    done = table.upsert(1, through=proxy, status=3)
    assert header in done.stderr.lower() and "lochan.storage.single.writer" in done.stderr
    table.check()
    table.upsert(2, "--set=lochan.storage.single.writer=true", through=proxy)
    table.check()


@plain_build
@pytest.mark.parametrize("mishap", ["error", "lose", "denied"])
def test_an_upload_in_parts(lochan, minio, s3_url, proxy, mishap):
    forward = proxy.answer
    errors = [b"  <Error><Code>InternalError</Code></Error>"]

    def completes(request):
        return request.method == "POST" and "uploadId=" in request.path

    def answer(request):
        if completes(request) and mishap == "denied":
            return Reply(200, b"<Error><Code>AccessDenied</Code></Error>")
        return Reply(200, errors.pop()) if completes(request) and errors else forward(request)

    proxy.answer = answer
    proxy.fault = once_for_each(mishap, lambda each: mishap == "lose" and "uploadId=" in each.path)
    errors *= mishap == "error"
    rng = random.Random(1)
    rows = pa.table({"id": range(900), "blob": [rng.randbytes(19000) for _ in range(900)]})
    env, status = {"AWS_ENDPOINT_URL": proxy.url}, int(mishap == "denied")
    done = lochan("insert", s3_url, lochan.batch(rows), "--key=id", env=env, status=status)
    assert any("partNumber=3" in request.path for request in proxy.requests)
    if mishap == "denied":
        assert "AccessDenied" in done.stderr and not lochan.scan(s3_url)
        assert any(each.method == "DELETE" and "uploadId=" in each.path for each in proxy.requests)
    else:
        assert lochan.scan(s3_url).sort_by("id") == rows


@plain_build
def test_keys_that_a_batch_delete_refuses_are_tried_alone(lochan, table, proxy):
    """The markers of so many files are removed together."""
    forward = proxy.answer
    refusal = b"<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    proxy.answer = lambda each: Reply(200, refusal) if "?delete" in each.path else forward(each)
    rows = lochan.batch([{"id": key, "p": f"p{key}", "v": 1} for key in range(20)])
    lochan("upsert", table.url, rows, env={"AWS_ENDPOINT_URL": proxy.url})
    assert any("?delete" in request.path for request in proxy.requests)
    assert not [name for name in table.minio.names(table.url) if ".marker." in name]
