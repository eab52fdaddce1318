"""lochan and Spark as non-blocking writers of one table."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import NO_RETRIES, NON_BLOCKING, OK
from ordered_table import MANUAL, METADATA, MODE, STORED, OrderedTable
from relay import WRITE

LOCKS = "org.apache.hudi.client.transaction.lock"
BESIDE_LOCHAN = {
    **dict([NON_BLOCKING.split("=")]),
    "hoodie.clean.failed.writes.policy": "LAZY",
    "hoodie.write.lock.provider": f"{LOCKS}.FileSystemBasedLockProvider",
    WRITE + "table.type": "MERGE_ON_READ",
    WRITE + "precombine.field": "ts",
    "hoodie.index.type": "BUCKET",
    "hoodie.compact.inline": "false",
}


class SharedTable(OrderedTable):
    def __init__(self, lochan, path, spark, version, has_metadata):
        super().__init__(lochan, path)
        self.spark = spark
        self.metadata = {"hoodie.metadata.enable": str(has_metadata).lower()}
        flags = [*MODE, MANUAL, "--order-by=ts", f"--table-version={version}"]
        self.write(STORED, *flags, *METADATA * has_metadata)

    def by_spark(self, text, **options):
        values = [row.split(",") for row in text.split()]
        rows = [{"id": int(key), "p": p, "ts": int(ts), "v": v} for key, p, ts, v in values]
        self.spark.write("upsert", self.path, rows, BESIDE_LOCHAN | self.metadata | options)

    def assert_both_read(self, rows):
        assert self.rows() == rows
        seen = self.spark.read(self.path, self.metadata).to_pylist()
        assert " ".join(sorted("{id},{p},{ts},{v}".format(**row) for row in seen)) == rows


@pytest.mark.parametrize("has_metadata", [pytest.param(False, marks=pytest.mark.long_form), True])
def test_spark_overtakes_a_write(lochan, table, each_spark, has_metadata):
    table = SharedTable(lochan, table, *each_spark, has_metadata)
    try:
        paused = table.begin("upsert 1,a,30,ours 3,a,20,ours 1,b,20,ours 5,b,9,ours", NO_RETRIES)
        table.by_spark("1,a,20,spark 3,a,30,spark 1,b,30,spark 2,b,1,spark")
        done = table.finish(paused)
    finally:
        table.stop_all()
    assert done.returncode == OK, done.stderr
    table.assert_both_read("1,a,30,ours 1,b,30,spark 2,b,1,spark 3,a,30,spark 5,b,9,ours")
    assert len(table.file_ids()) == 2
    table.assert_sound()


@pytest.mark.long_form
@pytest.mark.parametrize("has_metadata", [False, True])
def test_spark_compacts_under_a_write(lochan, table, each_spark, has_metadata):
    table = SharedTable(lochan, table, *each_spark, has_metadata)
    compacts = {"hoodie.compact.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"}
    try:
        table.step("delete 3,a,20, 4,a,20,")
        paused = table.begin("upsert 1,a,30,ours 1,b,30,ours", NO_RETRIES)
        table.by_spark("1,a,20,spark 5,a,20,spark 3,b,20,spark", **compacts)
        assert list(table.path.glob("a/*.parquet"))
        done = table.finish(paused)
    finally:
        table.stop_all()
    assert done.returncode == OK, done.stderr
    for _ in range(2):
        table.assert_both_read("1,a,30,ours 1,b,30,ours 3,b,20,spark 5,a,20,spark")
        table.step("compact")
    table.assert_sound()


@pytest.mark.long_form
@pytest.mark.parametrize("has_metadata", [False, True])
def test_both_write_at_once_and_neither_conflicts(lochan, table, each_spark, has_metadata):
    table = SharedTable(lochan, table, *each_spark, has_metadata)
    clock, is_over, written = itertools.count(11), threading.Event(), STORED.split()

    def changes(keys, writer):
        ts = next(clock)
        written.extend(rows := [f"{key},{'ab'[key // 4]},{ts},{writer}" for key in keys])
        return " ".join(rows)

    def write_ours():
        for turn in itertools.takewhile(lambda _: not is_over.wait(0.5), itertools.count()):
            table.write(changes([turn % 3, 4 + turn % 3], "ours"), "--set", NO_RETRIES)
            if turn % 7 == 6:
                table.step("compact")

    with ThreadPoolExecutor(1) as pool:
        try:
            ours = pool.submit(write_ours)
            for turn in range(3):
                table.by_spark(changes([turn, 3, 4 + turn, 7], "spark"))
        finally:
            is_over.set()
    ours.result()
    written.sort(key=lambda row: int(row.split(",")[2]))
    table.assert_both_read(" ".join(sorted({row[:3]: row for row in written}.values())))
    table.assert_sound()
