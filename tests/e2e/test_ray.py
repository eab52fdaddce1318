"""lochan.ray on a cluster of two nodes, against one process and against Spark."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import ROOT, THOROUGH, TIMEOUT_SECONDS
from metadata_audit import audit
from python_examples import blocks_of
from ray_cluster import NODES, RayCluster, connect
from s3_server import client_environment
from s3_table import expire_leases
from split_runner import BUCKETS, LAYOUT, Runner, cut, in_order, orders, rows_of
from table_files import WRITE

import lochan as package
from lochan import Table, _native
from lochan._keywords import General
from lochan._request import Request, sources_of

# All take Spark's worker, so that the cluster starts once.
pytestmark = [
    pytest.mark.plain_build,
    pytest.mark.xdist_group("spark"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:ray"),
]

SMALL = {"task_size": "32K"}
INDEXES = {"bloom": {}, "bucket": BUCKETS, "record": {"index": "record"}}
CASES = [
    (storage, index, kind)
    for storage in ("disk", "s3")
    for index in INDEXES
    for kind in ("cow", "mor")
]
COUNTS = ["inserted", "updated", "ignored", "moved", "appended"]


def each_of(cases):
    return pytest.mark.parametrize(("storage", "index", "kind"), CASES if THOROUGH else cases)


@pytest.fixture(scope="module")
def cluster(minio):
    with mock.patch.dict(os.environ):
        running = RayCluster(client_environment(minio.url))
        try:
            connect(running.address)
            import lochan.ray  # noqa: F401

            yield running
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()
            running.stop()


@pytest.fixture
def ray(cluster):
    return sys.modules["ray"]


@pytest.fixture
def location(storage, table, s3_url):
    return s3_url if storage == "s3" else table


@pytest.fixture
def files_of(minio):
    """A function that names all the files of a table."""

    def names(location):
        if isinstance(location, str):
            return set(minio.names(location))
        return {str(path.relative_to(location)) for path in location.rglob("*") if path.is_file()}

    return names


@pytest.fixture
def spark_rows(spark, minio, tmp_path):
    """Without its metadata table, Spark reads whatever files lie in the folders.

    It also holds a record index against the rows.
    """

    def read(location, audits=True):
        if isinstance(location, str):
            location = minio.download(location, tmp_path / "downloaded")
        if audits and (location / ".hoodie/metadata/record_index").exists():
            assert audit(spark, location) == []
        return in_order(spark.read(location, {"hoodie.metadata.enable": "false"}))

    return read


def changes():
    """Updates, stale rows, new keys and other partitions, with keys that repeat across blocks."""
    rng = random.Random(1)
    keys = [rng.randrange(1500) for _ in range(2000)]
    rows = {"id": keys, "p": rng.choices("aabc", k=2000), "ts": rng.choices(range(4), k=2000)}
    return cut(pa.table({**rows, "v": [f"change {number}" for number in range(2000)]}), 4)


def layout(index, kind):
    """Changes to a small file that is being filled would not go to a log."""
    options = {"hoodie.parquet.small.file.limit": 0} if kind == "mor" else {}
    return {**LAYOUT, **INDEXES[index], "type": kind, "options": options}


def load(location, index, kind):
    Table(location).insert(orders(range(1000)), **layout(index, kind))


def data_files(names):
    return {name for name in names if not name.startswith(".hoodie")}


def commits(location):
    instants = Table(location).timeline().instants
    return [each.instant for each in instants if each.completion and "commit" in each.action]


def collect(ray, dataset):
    return pa.concat_tables(ray.get(dataset.to_arrow_refs()))


@each_of([("disk", "bucket", "mor"), ("disk", "record", "cow"), ("s3", "bloom", "mor")])
def test_a_cluster_writes_what_one_process_does(
    ray, lochan, location, tmp_path, spark_rows, index, kind
):
    whole = tmp_path / "whole"
    load(whole, index, kind)
    expected = Table(whole).upsert(changes())
    first = ray.data.from_arrow(cut(orders(range(1000)), 3))
    package.ray.insert(first, location, **layout(index, kind), **SMALL)
    report = package.ray.upsert(ray.data.from_arrow(changes()), Table(location), **SMALL)
    assert [report[name] for name in COUNTS] == [expected[name] for name in COUNTS]
    assert list(report) == list(expected)
    assert len(commits(location)) == 2
    assert rows_of(location) == spark_rows(location) == rows_of(whole)
    if kind == "mor":
        assert package.ray.compact(location, **SMALL).file_groups > 1
        assert rows_of(location, read_optimized=True) == rows_of(whole)
    lochan("check", location)


def test_spark_goes_on_writing_beside_a_stragglers_drafts(ray, spark, table, spark_rows):
    package.ray.insert(ray.data.from_arrow(cut(orders(range(1000)), 2)), table, **LAYOUT, **SMALL)
    run = Runner()
    run("upsert", table, [orders(range(900, 1100), ts=2)])
    run.run_stragglers()
    fields = {"recordkey": "id", "partitionpath": "p", "precombine": "ts"}
    options = {f"{WRITE}{name}.field": column for name, column in fields.items()}
    spark.write("upsert", table, orders(range(1050, 1150), ts=3), options)
    expected = [orders(range(900)), orders(range(900, 1050), ts=2), orders(range(1050, 1150), ts=3)]
    assert rows_of(table) == spark_rows(table) == in_order(pa.concat_tables(expected))


def dying_once(folder):
    """A stand-in for the task function. The first worker to write a file is killed as it does, and
    the first to write logs of an index when it has.
    """

    def die_once(name):
        if not (folder / name).exists():
            (folder / name).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    def die_while_writing(stage, done, total):
        if stage == "writing":
            die_once("killed")

    def run(description, threads, block_count, *inputs):
        request = Request(General, {"threads": threads, "progress": die_while_writing})
        part = sources_of(inputs[:block_count]) or None
        result, *parcels = _native.task_run(request, description, part, inputs[block_count:])
        if sys.modules["ray"].get_runtime_context().get_task_name() == "lochan indexing":
            die_once("killed indexing")
        return (result, *parcels) if parcels else result

    return run


@each_of([("disk", "bloom", "cow"), ("s3", "record", "mor")])
def test_a_killed_worker_leaves_one_right_commit(
    ray, lochan, location, tmp_path, monkeypatch, spark_rows, files_of, index, kind
):
    whole = tmp_path / "whole"
    for each in (whole, location):
        load(each, index, kind)
    Table(whole).upsert(changes())
    monkeypatch.setattr(package.ray, "_run_task", dying_once(tmp_path))
    report = package.ray.upsert(ray.data.from_arrow(changes()), location, **SMALL)
    assert (tmp_path / "killed").exists()
    assert (tmp_path / "killed indexing").exists() == (index == "record")
    assert commits(location)[1:] == [report.instant]
    written = [name for name in files_of(location) if report.instant in name]
    assert len(data_files(written)) == report.files_written
    assert not [name for name in written if ".drafts" in name]
    assert rows_of(location) == spark_rows(location) == rows_of(whole)
    lochan("check", location)


DRIVER = """
import os, signal, sys
from ray_cluster import connect
connect(sys.argv[1])
import lochan.ray, pyarrow.parquet, ray

def die_before_committing(stage, done, total):
    if stage == sys.argv[4] and done:
        os.kill(os.getpid(), signal.SIGKILL)

rows = ray.data.from_arrow(pyarrow.parquet.read_table(sys.argv[3]))
lochan.ray.upsert(rows, sys.argv[2], task_size="16K", progress=die_before_committing)
"""


@each_of([("s3", "record", "cow")])
def test_a_killed_driver_leaves_the_table_as_it_was(
    cluster, lochan, minio, location, tmp_path, spark_rows, files_of, index, kind
):
    load(location, index, kind)
    files, rows = data_files(files_of(location)), rows_of(location)
    pq.write_table(pa.concat_tables(changes()), batch := tmp_path / "changes.parquet")
    stage = "indexing" if index == "record" else "writing"
    command = [sys.executable, "-c", DRIVER, cluster.address, location, batch, stage]
    done = subprocess.run(command, cwd=ROOT / "scripts", timeout=TIMEOUT_SECONDS)
    assert done.returncode == -signal.SIGKILL
    assert any(".drafts" in name for name in files_of(location))
    # The data files are in place, uncommitted, while their keys are read.
    assert (data_files(files_of(location)) == files) == (stage == "writing")
    assert rows_of(location) == spark_rows(location, audits=False) == rows

    if not isinstance(location, Path):
        expire_leases(minio, location)
    with pytest.warns(package.TableWarning, match="rolled back the write"):
        Table(location).upsert(orders([1000]))
    assert rows_of(location) == in_order(orders(range(1001)))
    kept = {name for name in data_files(files_of(location)) - files if "_metadata" not in name}
    assert all(commits(location)[-1] in name for name in kept)
    lochan("check", location)


def test_parcels_cross_nodes_and_stay_off_the_driver(ray, table, monkeypatch):
    """A value that the driver holds itself is in no node's store."""
    made, places = [], []
    options = ray.remote_function.RemoteFunction.options

    def spread_and_note(function, **given):
        node = NODES[len(made) % len(NODES)]
        submit = options(function, **given, resources={node: 0.01}).remote
        return mock.Mock(remote=lambda *arguments: made.append(submit(*arguments)) or made[-1])

    def look(stage, done, total):
        if stage == "writing" and not places:
            parcels = [parcel for each in made if isinstance(each, list) for parcel in each[1:]]
            found = ray.experimental.get_object_locations(parcels)
            places.extend(found[parcel]["node_ids"] for parcel in parcels)

    dataset = ray.data.from_arrow(cut(orders(range(1000)), 2))
    monkeypatch.setattr(ray.remote_function.RemoteFunction, "options", spread_and_note)
    package.ray.upsert(dataset, table, **LAYOUT, **SMALL, progress=look)
    assert all(places)
    assert len({node for nodes in places for node in nodes}) == len(NODES)
    assert rows_of(table) == in_order(orders(range(1000)))


def test_a_read_is_narrowed_before_its_tasks_run(ray, table):
    Table(table).upsert(orders(range(90), parts="abc"), **LAYOUT, type="mor")
    Table(table).upsert(orders(range(30), ts=2, parts="abc"))
    query = {"columns": ["v", "id"], "where": "p <> 'b' AND id < 50"}
    expected = Table(table).scan(**query).to_arrow()
    dataset = package.ray.read(table, **query, task_size="1K")
    nothing = package.ray.read(table, where="p = 'none'")
    Table(table).upsert(orders(range(90), ts=3, parts="abc"))
    for path in (table / "b").glob("*.parquet"):
        path.unlink()
    assert in_order(collect(ray, dataset)) == in_order(expected)
    assert dataset.schema().names == ["v", "id"]
    assert (nothing.count(), nothing.schema().names) == (0, ["id", "p", "ts", "v"])


def test_a_write_takes_pandas_blocks_and_compacts_when_due(ray, table):
    often = {"hoodie.compact.inline.max.delta.commits": 2}
    Table(table).upsert(orders(range(10), n=range(10)), **LAYOUT, type="mor", options=often)
    parts = [orders(range(5), ts=2, n=pa.nulls(5)), orders(range(5, 10), ts=2, n=range(5))]
    report = package.ray.upsert(ray.data.from_pandas([part.to_pandas() for part in parts]), table)
    assert report.compaction == commits(table)[-1] != report.instant
    assert [row["n"] for row in rows_of(table, read_optimized=True)] == [None] * 5 + [*range(5)]
    assert package.ray.upsert(ray.data.from_items([]), table).instant is None


def test_an_empty_block_has_no_say_in_the_columns(ray, table):
    empty = pa.table({"id": pa.array([], pa.float64()), "other": pa.array([], pa.string())})
    package.ray.upsert(ray.data.from_arrow([empty, orders(range(5))]), table, **LAYOUT)
    assert Table(table).scan().to_arrow().schema == orders([1]).schema
    assert rows_of(table) == in_order(orders(range(5)))


def test_the_documents_example_runs(ray, tmp_path):
    """On a disk, since pyarrow would ask AWS for the region of a bucket."""
    (tmp_path / "incoming").mkdir()
    for number, status in enumerate(["NEW", "PAID"]):
        row = {"order_id": number, "dt": "2025-07-06", "ts": 1, "amount": 5, "status": status}
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / "incoming" / f"{number}.parquet")
    (example,), names = blocks_of("docs/ray.md"), {}
    exec(example.replace("s3://lake", str(tmp_path)), names)
    assert names["report"].inserted == 2
    assert collect(ray, names["paid"]).to_pylist() == [{"order_id": 1, "amount": 5}]


def test_failures_keep_their_types_and_change_nothing(ray, table, files_of):
    load(table, "bloom", "cow")
    files = files_of(table)
    dataset = ray.data.from_arrow(changes())
    with pytest.raises(package.RefusedError, match="is repeated in the input") as raised:
        package.ray.insert(dataset, table, **SMALL)
    assert type(raised.value) is package.RefusedError
    with pytest.raises(package.RefusedError, match="column v holds Python objects"):
        package.ray.upsert(
            ray.data.from_items([{"id": 1, "p": "a", "ts": 1, "v": range(2)}]), table
        )
    with pytest.raises(TypeError, match="must be a ray.data.Dataset"):
        package.ray.upsert(orders([1]), table)

    def interrupt(stage, done, total):
        if stage == "writing" and done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        package.ray.upsert(dataset, table, **SMALL, progress=interrupt)
    assert files_of(table) == files
