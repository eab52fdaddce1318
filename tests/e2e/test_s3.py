"""Tables on a real S3 server."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import THOROUGH
from http_servers import faulty_proxy
from index_kinds import KINDS
from s3_server import SECRET
from s3_table import CROWD, LOCK, PARTS, S3Table
from test_index_model import SEEDS, History

plain_build = pytest.mark.plain_build
OWN_KINDS = [kind for kind in KINDS if kind.name != "hbase"]


def crowd(minio, folder):
    """Objects that sort before every data file fill the first page of each listing."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: minio.write(f"{folder}/{name}", b""), CROWD))


@plain_build
def test_conformance(build, s3_url):
    environment = {**os.environ, "LOCHAN_TEST_STORAGE": s3_url}
    done = subprocess.run(build / "storage_conformance_test", env=environment, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@plain_build
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind_of_table", ["cow", "mor"])
def test_history_matches_the_model(lochan, minio, s3_url, request, kind_of_table, seed):
    """The two types share half of the kinds between them, unless the long form is asked for."""
    kinds = [kind for kind in OWN_KINDS if kind_of_table in kind.types]
    first = next(kind for kind in kinds if kind.name == "partitioned-record")  # for its version
    history = History(lochan, s3_url, request, first, kind_of_table, seed)
    history.upsert()
    for kind in kinds if THOROUGH else kinds[3 * (kind_of_table == "mor") :: 4]:
        if kind != history.kind:
            history.reindex(kind)
        history.upsert()
        history.live(5 * THOROUGH)
        history.check()
    if kind_of_table == "cow" or THOROUGH:
        crowd(minio, f"{s3_url}/a")
    history.live(3)


def test_the_hbase_index(lochan, s3_url, request, hbase):
    history = History(lochan, s3_url, request, KINDS[-1], "cow", 0)
    history.upsert()
    history.upsert()
    history.check()


@plain_build
def test_every_command(lochan, minio, s3_url, tmp_path):
    indexes = ["--set=hoodie.metadata.enable=true", "--index=record"]
    table = S3Table(lochan, minio, s3_url, "--type=mor", "--timeline-zone=UTC", *indexes)
    table.upsert(1)
    saved = lochan.json("timeline", s3_url)["instants"][-1]["instant"]
    lochan("savepoint", s3_url, saved)
    table.upsert(2)
    lochan("restore", s3_url, saved)
    table.batches.pop()
    table.upsert(3)
    lochan("rollback", s3_url, lochan.json("timeline", s3_url)["instants"][-1]["instant"])
    table.batches.pop()
    assert table.rows() == table.expected()
    lochan("savepoint", s3_url, saved, "--delete")

    changes = tmp_path / "changes.jsonl"
    changes.write_text(json.dumps({"id": 9, "p": PARTS[1], "v": 9}) + "\n")
    lochan("ingest", s3_url, "--from", changes, "--once")
    assert json.loads(lochan("get", s3_url, "9", "--format=jsonl").stdout)["v"] == 9
    assert PARTS[1] in lochan("locate", s3_url, changes).stdout
    assert "record" in lochan("advise", s3_url, changes).stdout
    lochan("delete", s3_url, "--where", "id = 9")
    assert lochan.json("compact", s3_url)["instant"]
    assert lochan.json("cluster", s3_url, "--sort-by=v")["instant"]
    keep = ["hoodie.clean.commits.retained=1", "hoodie.keep.min.commits=2"]
    lochan("config", s3_url, *keep, "hoodie.keep.max.commits=3")
    table.upsert(4)
    table.upsert(5)
    lochan("clean", s3_url)
    names = minio.names(s3_url)
    assert not any(saved in name for name in names if name.startswith(tuple(PARTS)))
    assert ".hoodie/timeline/history/_version_" in names
    assert table.rows() == table.expected()
    assert "no damage" in (checked := lochan("check", s3_url)).stdout + checked.stderr
    assert lochan.json("describe", s3_url)["location"] == s3_url
    files = lochan.json("files", s3_url)["files"]
    assert {file["path"] for file in files} <= set(names)
    assert lochan.json("inspect", f"{s3_url}/{files[0]['path']}")["rows"] > 0
    copy = minio.download(s3_url, tmp_path / "copy")
    assert lochan.scan(copy, "--meta") == lochan.scan(s3_url, "--meta")


@plain_build
def test_two_writers_in_a_crowded_partition(lochan, minio, s3_url):
    table = S3Table(lochan, minio, s3_url)
    crowd(minio, f"{s3_url}/{PARTS[0]}")
    batches = [[table.batch(number) for number in range(first, 5, 2)] for first in (1, 2)]

    def write(files):
        return [lochan.json("upsert", s3_url, file) for file in files]

    with ThreadPoolExecutor(2) as pool:
        results = sum(pool.map(write, batches), [])
    order = sorted(zip([each["instant"] for each in results], [1, 3, 2, 4], strict=True))
    table.batches += [number for _, number in order]
    assert [(each["inserted"], each["updated"]) for each in results] == [(1, 2)] * 4
    table.check()


def test_the_lock_is_hudis(lochan, minio, s3_url):
    table = S3Table(lochan, minio, s3_url)
    ours = table.lease()
    assert list(ours) == ["expired", "validUntil", "owner"] and ours["expired"] is True
    theirs = {"expired": False, "validUntil": ours["validUntil"] + 10**6, "owner": "x", "more": 1}
    minio.write(f"{s3_url}/{LOCK}", json.dumps(theirs).encode())
    done = table.upsert(1, "--set=hoodie.write.lock.wait_time_ms=50", status=4)
    assert LOCK in done.stderr and table.lease() == theirs
    minio.write(f"{s3_url}/{LOCK}", b"{")
    assert "is no lease" in table.upsert(1, status=(1, 3)).stderr
    minio.write(f"{s3_url}/{LOCK}", json.dumps({**theirs, "validUntil": 1}).encode())
    table.upsert(1)
    table.check()


@plain_build
@pytest.mark.parametrize("index", ["bucket", "record"])
def test_requests_do_not_grow_with_the_table(lochan, minio, s3_url, index):
    def requests(url, partitions):
        rows = [{"id": number, "p": f"p{number}", "v": 0} for number in range(partitions)]
        layout = ["--key=id", "--partition=p", f"--index={index}"]
        lochan.write("insert", url, rows, *layout, *["--buckets=1"] * (index == "bucket"))
        with faulty_proxy(minio.port) as proxy:
            lochan.write("upsert", url, [{**rows[0], "v": 1}], env={"AWS_ENDPOINT_URL": proxy.url})
        # A lease is renewed by the clock.
        return [
            each for each in proxy.requests if not re.search(r"/\.(locks|heartbeat)/", each.path)
        ]

    assert len(requests(f"{s3_url}/large", 12)) <= len(requests(f"{s3_url}/small", 2)) + 1


@plain_build
def test_an_upsert_asks_for_little(lochan, minio, s3_url):
    """Each of these requests waits for the one before, or is of no use twice."""
    table = S3Table(lochan, minio, s3_url)
    with faulty_proxy(minio.port) as proxy:
        table.upsert(1, through=proxy)
    reads = [each.path for each in proxy.requests if each.method == "GET"]
    assert sum(path.endswith("%2Ftimeline%2F") for path in reads) == 4
    assert sum(path.endswith(".parquet") for path in reads) == len(PARTS)
    assert not any(".temp%2F" in path for path in reads)
    assert not [name for name in minio.names(s3_url) if ".marker." in name]
    table.check()


@plain_build
def test_a_large_footer_is_one_read(lochan, minio, s3_url):
    lochan.write("insert", s3_url, pa.table({"id": range(200_000)}), "--key=id")
    [name] = [name for name in minio.names(s3_url) if name.endswith(".parquet")]
    assert pq.read_metadata(pa.BufferReader(minio.read(f"{s3_url}/{name}"))).serialized_size > 2**19
    with faulty_proxy(minio.port) as proxy:
        found = lochan.json("inspect", f"{s3_url}/{name}", env={"AWS_ENDPOINT_URL": proxy.url})
    assert found["rows"] == 200_000 and len(proxy.requests) == 1


def test_refusals_name_their_cause(lochan, minio, s3_url):
    assert "there is no table at " + s3_url in lochan("scan", s3_url, status=(1, 3)).stderr
    assert "NoSuchBucket" in lochan("scan", "s3://missing/orders", status=1).stderr
    wrong = lochan("scan", s3_url, env={"AWS_SECRET_ACCESS_KEY": "hunter2"}, status=1).stderr
    assert "SignatureDoesNotMatch" in wrong and "hunter2" not in wrong
    assert "hunter2" not in lochan("scan", "s3a://id:hunter2@lake/orders", status=2).stderr
    minio.write(f"{s3_url}/notes.txt", b"mine")
    done = lochan("insert", s3_url, lochan.batch([{"id": 1}]), status=3)
    assert "notes.txt" in done.stderr and minio.names(s3_url) == ["notes.txt"]


def test_keys_stay_out_of_messages_and_of_the_table(lochan, minio, s3_url):
    batch, url = lochan.batch([{"id": 1}]), "s3a://id:hunter2@lake/x.csv"
    names = ["spark.hadoop.fs.s3a.secret.key", "fs.s3a.endpoint", "hoodie.aws.secret.key"]
    said = lochan("insert", s3_url, batch, *(f"--set={name}=hunter2" for name in names)).stderr
    assert all(f"{name} has no effect" in said for name in names)
    said += lochan("insert", s3_url, batch, f"--set=path={url}", status=2).stderr
    for command in (["insert", s3_url, url], ["scan", s3_url, "-o", url]):
        said += (problem := lochan(*command, status=2).stderr)
        assert "not a URL" in problem
    stored = b"".join(minio.read(f"{s3_url}/{name}") for name in minio.names(s3_url))
    assert "hunter2" not in said and b"hunter2" not in stored and SECRET.encode() not in stored


def test_a_partition_cannot_hide_another(lochan, s3_url):
    lochan.write("insert", s3_url, [{"id": 1, "p": "a/b"}], "--key=id", "--partition=p")
    for values in (["a"], ["a/b/c"], ["x", "x/y"], ["x/y", "x"]):
        rows = lochan.batch([{"id": 2, "p": value} for value in values])
        lochan("insert", s3_url, rows, status=3)
    assert lochan.scan(s3_url).to_pylist() == [{"id": 1, "p": "a/b"}]
