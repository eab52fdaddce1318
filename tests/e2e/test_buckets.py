"""The two bucket indexes: placement, what is refused, pruning, and resizing a ring."""

import itertools
import signal

import pyarrow as pa
import pytest
from bucket_table import ENGINES, MANUAL, SPLIT_ALL, STRIDE, BucketTable, java_bucket
from faults import COMMITTING, CONFLICT, DATA_WRITTEN, NO_RETRIES, OK
from table_files import disown, edit_properties, snapshot

HASH_FIELD = "--set=hoodie.bucket.index.hash.field="


@pytest.fixture
def orders(lochan, table):
    made = BucketTable(lochan, table)
    yield made
    made.stop_all()


@pytest.fixture(params=ENGINES, ids="-".join)
def layout(request):
    return [f"--index={request.param[0]}", f"--type={request.param[1]}", "--buckets=4", MANUAL]


@pytest.fixture
def ring(orders):
    orders.put(range(40), 1, "--index=consistent-bucket", "--type=mor", "--buckets=2", MANUAL)
    orders.put(range(30, 50), 2)
    return orders


def test_every_write_and_service_keeps_one_group_for_each_bucket(lochan, orders, layout):
    orders.put(range(2), 1, *layout)
    orders.put(range(1, 30), 2)
    orders.put(range(30, 60), 3, "--bulk", operation="insert")
    groups = orders.groups()
    lochan("delete", orders.path, "--where", "id = 7")
    del orders.values[7]
    orders.check()
    orders.put(range(5, 70), 4)
    if "--type=mor" in layout:
        lochan("compact", orders.path)
    assert lochan.json("cluster", orders.path)["instant"] is None
    assert orders.groups() == groups
    orders.check()

    lochan("cluster", orders.path, "--sort-by=v,id")
    assert len(orders.groups()) == len(groups) and not set(orders.groups()) & set(groups)
    orders.put(range(60, 80), 5)
    orders.check()

    orders.values = {id: value for id, value in orders.values.items() if id % 2}
    orders.put(range(0, 20, 2), 6, operation="overwrite")
    orders.put(range(10, 30), 7)
    orders.check()
    orders.values = {}
    orders.put([2], 8, "--all", operation="overwrite")
    orders.put(range(30), 9)
    orders.check()
    assert len(orders.groups("b")) <= 4


def test_a_load_that_spills_reaches_every_bucket(lochan, table):
    ids = range(100_000)
    rows = pa.table({"id": ids, "text": [f"{id:060}" for id in ids]})
    flags = ["--key=id", "--index=bucket", "--buckets=61", "--memory=16M"]
    assert lochan.write("insert", table, rows, "--bulk", *flags)["files_written"] == 61
    for count in (61, 7):
        lochan("reindex", table, f"--buckets={count}", "--memory=16M")
        found = lochan.scan(table, "--meta").sort_by("id")
        assert found.select(["id", "text"]).to_pydict() == rows.to_pydict()
        for row in found.take(list(ids[::97])).to_pylist():
            assert row["_hoodie_record_key"] == str(row["id"])
            assert int(row["_hoodie_file_name"][:8]) == java_bucket([str(row["id"])], count)


@pytest.mark.parametrize("hashed", ["id,r", "R"])
def test_hash_fields_choose_the_bucket_and_prune_reads(lochan, table, hashed):
    rows = [{"r": r, "id": id} for r in ["eu", "日本", "k😀", "a,b", "1:2"] for id in range(12)]
    flags = ["--key=r,id", "--index=bucket", "--buckets=8", HASH_FIELD + hashed]
    lochan.write("upsert", table, rows, *flags)
    lochan.write("upsert", table, rows, *flags)
    for row in lochan.scan(table, "--meta").to_pylist():
        values = [row["r"], str(row["id"])][: len(hashed.split(","))]
        assert int(row["_hoodie_file_name"][:8]) == java_bucket(values, 8)
    for where, count, prunes in [
        ("r = '日本' AND id = 3", 1, True),
        ("r IN ('eu', '1:2') AND id IN (4, 99)", 2, True),
        ("r = 'k😀'", 12, hashed == "R"),
        ("r = 'a,b' AND id = 3", 1, False),
        ("r = 'eu' OR id = 3", 16, False),
    ]:
        report = lochan.json("scan", table, "--where", where, "-o", "out.csv")
        assert (report["rows"], report["ruled_out"]["files"]["bucket"] > 0) == (count, prunes)
    ambiguous = lochan.batch([{"r": "x,r:eu", "id": 1}])
    assert "two different rows" in lochan("upsert", table, ambiguous, status=3).stderr


def test_a_read_by_key_opens_one_bucket_but_not_in_the_past(lochan, orders, layout):
    orders.put(range(40), 1, *layout)
    past = orders.last_commit()
    lochan("reindex", orders.path, "--buckets=5")
    for id in range(0, 12, 2):
        where = ["--where", f"id = {id} AND p = 'a'"]
        report = lochan.json("scan", orders.path, *where, "-o", "out.csv")
        assert report["rows"] == 1
        assert report["ruled_out"]["files"]["bucket"] == len(orders.groups()) - 1
        assert lochan.scan(orders.path, *where, "--as-of", past).num_rows == 1
    unpruned = "--set=hoodie.bucket.index.query.pruning=false"
    report = lochan.json("scan", orders.path, *where, unpruned, "-o", "out.csv")
    assert (report["rows"], report["ruled_out"]["files"]["bucket"]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--index=bucket"], "needs --buckets"),
        (["--index=consistent-bucket", "--buckets=2"], "only for merge-on-read"),
        (["--index=bucket", "--buckets=2", HASH_FIELD + "v"], "not a field of the key"),
        (["--buckets=2"], "does not go with"),
        (["--set=hoodie.bucket.index.partition.expressions=a,4"], "one bucket count"),
    ],
)
def test_a_new_table_needs_sound_buckets(orders, flags, reason):
    assert reason in orders.put([1], 1, *flags, status=3).stderr
    assert not orders.path.exists()


def test_case_10_other_buckets_than_the_tables_are_refused(lochan, table, layout):
    rows = lochan.batch([{"id": id, "r": id * id} for id in range(40)])
    lochan("upsert", table, rows, "--key=id,r", *layout)
    index = layout[0]
    other = "--index=consistent-bucket" if index == "--index=bucket" else "--index=bucket"
    before = snapshot(table)
    for flag in ["--buckets=8", HASH_FIELD + "r", "--index=bloom", other]:
        assert "lochan reindex" in lochan("upsert", table, rows, flag, status=3).stderr
    for change in ["hoodie.index.type=bloom", "hoodie.bucket.index.num.buckets=8"]:
        assert "lochan reindex" in lochan("config", table, change, status=3).stderr
    assert snapshot(table) == before

    disown(table)
    edit_properties(table, without=["hoodie.index.", "hoodie.bucket."])
    before = snapshot(table)
    wrong = [
        (["--index=bloom"], "has a bucket index"),
        ([other, "--buckets=4"], "has a bucket index"),
        ([index], "needs --buckets"),
        ([index, "--buckets=4", HASH_FIELD + "r"], "not written with"),
    ]
    if index == "--index=bucket":
        wrong += [([index, f"--buckets={count}"], "not written with") for count in (2, 8)]
    for flags, reason in wrong:
        assert reason in lochan("upsert", table, rows, *flags, status=3).stderr
    assert snapshot(table) == before
    lochan("upsert", table, rows, index, "--buckets=4")
    lochan("upsert", table, rows)
    lochan("upsert", table, rows, "--buckets=8", status=3)
    assert lochan.scan(table).num_rows == 40


def test_hudis_own_properties_are_followed_and_counts_by_partition_refused(orders):
    orders.put(range(9), 1, "--index=bucket", "--buckets=4")
    disown(orders.path)
    orders.put(range(9), 2, "--buckets=8", status=3)
    orders.put(range(20), 3)
    orders.check()
    (orders.path / ".hoodie/.bucket_index/partition_bucket_index_meta").mkdir(parents=True)
    assert "bucket counts by partition" in orders.put([1], 4, status=3).stderr
    orders.check()


@pytest.mark.parametrize("when", [DATA_WRITTEN, COMMITTING])
def test_case_11_a_killed_first_write_leaves_one_group(orders, layout, when):
    orders.put([1], 1, *layout)
    assert orders.run("kill", when, "2,a,1").returncode == -signal.SIGKILL
    orders.put([2], 2)
    assert len(list((orders.path / "a").glob("*.parquet"))) == 1
    orders.check()


def test_two_writers_that_create_one_bucket_conflict(orders, layout):
    orders.put([1], 1, *layout)
    other = next(id for id in range(4, 99, 2) if java_bucket([str(id)], 4) == java_bucket("2", 4))
    first = orders.pause(DATA_WRITTEN, f"{other},a,1", NO_RETRIES)
    orders.put([2], 2)
    assert orders.finish(first).returncode == CONFLICT
    assert len(orders.groups()) == 1
    orders.check()


def test_cluster_splits_and_merges_within_the_bounds(lochan, ring):
    def resize(*settings):
        lochan("cluster", ring.path, *(f"--set=hoodie.bucket.index.{each}" for each in settings))
        ring.put(range(20, 60), len(ring.rings()) + 2)
        ring.check()
        nodes = ring.rings()[-1]["nodes"]
        assert sorted(node["fileIdPrefix"] + "-0" for node in nodes) == ring.groups()
        return [node["value"] for node in nodes]

    assert resize("split.threshold=0", "merge.threshold=0", "max.num.buckets=3") == [
        536870911,
        1073741824,
        2147483647,
    ]
    assert len(resize("split.threshold=0")) == 6
    assert len(resize()) == 2
    assert resize("min.num.buckets=1") == [2147483647]
    assert resize("split.threshold=0") == [1073741823, 2147483647]
    assert [each["seqNo"] for each in ring.rings()] == list(range(6))


def test_a_pending_resize_shuts_writes_out_and_can_be_undone(lochan, ring):
    start = ring.last_commit()
    lochan("savepoint", ring.path, start)
    plan = lochan.json("cluster", ring.path, "--schedule", "--set", SPLIT_ALL)["instant"]
    assert "pending clustering" in ring.put([1], 3, "--set", NO_RETRIES, status=4).stderr
    assert lochan.json("cluster", ring.path)["instant"] == plan
    assert len(ring.groups()) == 4
    lochan("rollback", ring.path, plan)
    assert len(ring.rings()) == 1 and len(ring.groups()) == 2
    kept = dict(ring.values)
    lochan("cluster", ring.path, "--set", SPLIT_ALL)
    ring.put(range(60), 4)
    ring.put(range(9), 5, operation="overwrite")
    lochan("restore", ring.path, start)
    ring.values = kept
    assert len(ring.rings()) == 1
    ring.put(range(45, 55), 6)
    ring.check()


def test_a_write_planned_on_the_old_ring_plans_again(lochan, ring):
    write = ring.pause("open */a", ring.text(range(60), 3))
    lochan("cluster", ring.path, "--set", SPLIT_ALL)
    assert ring.finish(write).returncode == OK
    ring.values = dict.fromkeys(range(60), 3)
    ring.check()


def test_a_damaged_ring_is_named(ring):
    (path,) = (ring.ring_folder / "a").iterdir()
    whole = path.read_text()
    escaping = whole.replace('"fileIdPrefix":"', '"fileIdPrefix":"../')
    for text in ["", whole[:-9], escaping, whole.replace("1073741824", "-1"), '{"nodes":[]}']:
        path.write_text(text)
        assert path.name in ring.put([2], 3, status=(1, 3)).stderr
    path.unlink()
    assert "lochan reindex" in ring.put([2], 3, status=3).stderr
    ring.lochan("reindex", ring.path)
    ring.put([2], 3)
    ring.check()


def test_a_resize_can_be_killed_at_any_step(lochan, ring, tmp_path):
    copy = BucketTable(lochan, tmp_path / "copy")
    settings = [SPLIT_ALL, "hoodie.bucket.index.max.num.buckets=3"]
    seen = set()
    for step in itertools.count(1, STRIDE):
        copy.copy_from(ring.path)
        copy.values = dict(ring.values)
        killed = copy.run("kill", step, "", *settings, operation="cluster").returncode
        copy.put(range(25, 55), 3)
        copy.check()
        seen.add((len(copy.rings()), len(copy.rings("b")), len(copy.groups())))
        if not killed:
            break
    assert seen == {(1, 1, 2), (2, 2, 3)}
