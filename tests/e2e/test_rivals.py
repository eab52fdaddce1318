"""Writers, services and readers at one table: the result is that of the commits in order."""

import itertools
import json
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pytest
from command import THOROUGH, some
from faults import LAYOUT, NON_BLOCKING, FaultyTable
from py4j.protocol import Py4JJavaError

WRITERS = 8
COMMITS = 1000 if THOROUGH else 40
SPARK_COMMITS = 10
KEYS, PARTITIONS = 60, 6
EXIT_CONFLICT = 4
SOON_CLEANED = [
    "--set=hoodie.clean.policy=KEEP_LATEST_COMMITS",
    "--set=hoodie.clean.commits.retained=10",
    "--set=hoodie.keep.min.commits=12",
    "--set=hoodie.keep.max.commits=15",
]
LAYOUTS = {
    "mor-bloom": ["--type=mor"],
    "mor-record": ["--type=mor", "--index=record"],
    "mor-non-blocking": ["--type=mor", "--index=bucket", "--buckets=2", f"--set={NON_BLOCKING}"],
    "mor-bucket": ["--type=mor", "--index=bucket", "--buckets=2"],
    "cow-global-bloom": ["--index=global-bloom"],
}
LOCKS = "org.apache.hudi.client.transaction.lock"
BESIDE_LOCHAN = {
    "hoodie.write.concurrency.mode": "optimistic_concurrency_control",
    "hoodie.clean.failed.writes.policy": "LAZY",
    "hoodie.write.lock.provider": f"{LOCKS}.FileSystemBasedLockProvider",
}


def as_csv(rows):
    return "\n".join([FaultyTable.header, *rows.values()]).encode()


class ContendedTable(FaultyTable):
    """Notes each acknowledged commit, by its completion time."""

    def __init__(self, lochan, path, *layout, moves_rows=False):
        super().__init__(lochan, path)
        self.moves_rows = moves_rows
        self.commits = {}
        self.is_over = threading.Event()
        self.commit({key: f"{key},p{key % PARTITIONS},first" for key in range(KEYS // 2)}, *layout)

    def changes(self, chance, label, keys=range(KEYS)):
        shift = chance.randrange(PARTITIONS) if self.moves_rows else 0
        chosen = chance.sample(keys, 3)
        return {key: f"{key},p{(key + shift) % PARTITIONS},{label}" for key in chosen}

    def command(self, *flags, deletes=False):
        operation = "delete" if deletes else "upsert"
        return [operation, self.path, "-", "--input-format=csv", "--json", *LAYOUT, *flags]

    def commit(self, rows, *flags, deletes=False):
        """Returns whether the write was acknowledged."""
        command = self.command(*flags, deletes=deletes)
        done = self.lochan(*command, input=as_csv(rows), status=[0, EXIT_CONFLICT])
        if done.returncode == 0 and (completion := json.loads(done.stdout)["completion"]):
            assert completion not in self.commits
            self.commits[completion] = dict.fromkeys(rows) if deletes else rows
        return done.returncode == 0

    def write_many(self, writer, count):
        chance = random.Random(writer)
        for turn in range(count):
            rows, deletes = self.changes(chance, f"{writer}-{turn}"), chance.random() < 0.2
            while not self.commit(rows, deletes=deletes):
                pass

    def write_under_fire(self, writer, count):
        """Kills each write at some moment, and then repeats it. Returns how many it killed."""
        chance, seconds, killed = random.Random(writer), 0, 0
        for turn in range(count):
            rows, batch = self.changes(chance, f"{writer}-{turn}"), f"--batch-id={writer}-{turn}"
            with self.lochan.start(*self.command(batch), stdin=subprocess.PIPE) as process:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(as_csv(rows), timeout=chance.uniform(0, seconds))
                process.kill()
            killed += process.returncode == -signal.SIGKILL
            start = time.monotonic()
            while not self.commit(rows, batch):
                pass
            seconds = time.monotonic() - start
        return killed

    def repeat(self, action):
        """Runs it until the writers are done, and gives its results."""
        results = [action()]
        while not self.is_over.wait(0.1):
            results.append(action())
        return results

    def snapshots(self):
        rows = {}
        for completion in sorted(self.commits):
            rows.update(self.commits[completion])
            yield " ".join(sorted(filter(None, rows.values())))

    def read(self):
        """A reader that is slower than ten commits is told so, and gives no rows."""
        done = self.lochan("scan", self.path, status=None)
        assert done.returncode == 0 or "clean" in done.stderr, done.stderr
        return None if done.returncode else " ".join(sorted(done.stdout.split()[1:]))

    def assert_serial(self, *readers):
        snapshots = list(self.snapshots())
        assert self.rows() == snapshots[-1]
        for reads in readers:
            at = 0
            assert any(reads)
            for rows in filter(None, reads):
                assert rows in snapshots[at:]
                at = snapshots.index(rows, at)


@pytest.mark.parametrize("layout", list(LAYOUTS)[: None if THOROUGH else 3])
def test_eight_writers_beside_services_and_readers(lochan, table, layout):
    is_global = "record" in layout or "global" in layout
    table = ContendedTable(lochan, table, *LAYOUTS[layout], *SOON_CLEANED, moves_rows=is_global)
    services = ["compact" if "mor" in layout else "cluster", "clean"]
    with ThreadPoolExecutor(WRITERS + 4) as pool:
        try:
            readers = [pool.submit(table.repeat, table.read) for _ in range(2)]
            tenders = [
                pool.submit(
                    table.repeat, partial(lochan, name, table.path, status=[0, EXIT_CONFLICT])
                )
                for name in services
            ]
            list(pool.map(table.write_many, range(WRITERS), itertools.repeat(COMMITS // WRITERS)))
        finally:
            table.is_over.set()
    assert all(tender.result() for tender in tenders)
    table.assert_serial(*(reader.result() for reader in readers))


@pytest.mark.parametrize("layout", some(LAYOUTS, 2, seed=1))
def test_writers_that_are_killed_at_any_moment(lochan, table, layout):
    table = ContendedTable(lochan, table, *LAYOUTS[layout], *SOON_CLEANED)
    with ThreadPoolExecutor(4) as pool:
        try:
            reader = pool.submit(table.repeat, table.read)
            assert all(pool.map(table.write_under_fire, range(3), itertools.repeat(COMMITS // 4)))
        finally:
            table.is_over.set()
    table.assert_serial(reader.result())
    for service in ("compact" if "mor" in layout else "cluster", "clean", "check"):
        lochan(service, table.path)


def completions(table, action):
    names = table.instant_files()
    return {name[18:35] for name in names if name[17] == "_" and name.endswith(f".{action}")}


def roll_back_abandoned(table):
    """Spark leaves a write that lost a conflict pending, and that holds cleaning up.

    One of lochan's has a heartbeat for as long as it is pending.
    """
    pending = set(table.pending())
    pending -= {path.name for path in table.heartbeats.iterdir()}
    for instant in pending.intersection(table.pending()):
        if any(table.timeline.glob(f"{instant}.*commit.requested")):
            table.lochan("rollback", table.path, instant)


@pytest.mark.long_form
@pytest.mark.parametrize("kind", ["mor", "cow"])
def test_spark_and_lochan_write_at_once(lochan, table, spark, kind):
    """They share stored keys only, since Hudi misses a key that two writers insert."""
    unarchived = [
        "--set=hoodie.compact.inline=false",
        "--set=hoodie.clean.policy=KEEP_LATEST_COMMITS",
        "--set=hoodie.clean.commits.retained=300",
        "--set=hoodie.keep.min.commits=5000",
        "--set=hoodie.keep.max.commits=5001",
    ]
    table = ContendedTable(lochan, table, f"--type={kind}", *unarchived)
    options = {
        **BESIDE_LOCHAN,
        "hoodie.metadata.enable": "false",
        "hoodie.compact.inline": "false",
        "hoodie.archive.automatic": "false",
        "hoodie.clean.automatic": "false",
    }
    chance, sparks_chance, sparks_commits = random.Random(1), random.Random(2), []
    everywhere = range(KEYS // 2)
    keys = [everywhere]

    def write_ours():
        table.commit(table.changes(chance, f"ours-{len(table.commits)}", keys[0]))
        table.is_over.wait(0.05)

    def tend():
        for service in ("compact", "clean") if kind == "mor" else ("clean",):
            lochan(service, table.path, status=[0, EXIT_CONFLICT])
        table.is_over.wait(1)

    def write_sparks(rows):
        ids, partitions, values = zip(*(row.split(",") for row in rows.values()), strict=True)
        frame = pa.table({"id": list(map(int, ids)), "p": partitions, "v": values})
        try:
            spark.write("upsert", table.path, frame, options)
        except Py4JJavaError as error:
            assert "HoodieWriteConflictException" in str(error)
            roll_back_abandoned(table)
            return False
        sparks_commits.append(rows)
        return True

    with ThreadPoolExecutor(3) as pool:
        try:
            reader, writer, tender = (
                pool.submit(table.repeat, action) for action in (table.read, write_ours, tend)
            )
            for turn in range(SPARK_COMMITS):
                # Spark is so much slower that it wins only where lochan leaves it a partition.
                rows = table.changes(sparks_chance, f"sparks-{turn}", everywhere[::PARTITIONS])
                while not write_sparks(rows):
                    keys[0] = [key for key in everywhere if key % PARTITIONS]
                if turn == SPARK_COMMITS // 2:
                    keys[0] = everywhere
            while len(table.commits) + SPARK_COMMITS < COMMITS and not writer.done():
                time.sleep(0.1)
        finally:
            table.is_over.set()
    assert writer.result() and tender.result()
    assert completions(table, "clean")
    writes = completions(table, "deltacommit" if kind == "mor" else "commit")
    foreign = sorted(writes - set(table.commits))
    table.commits.update(zip(foreign, sparks_commits, strict=True))
    table.assert_serial(reader.result())
    seen = spark.read(table.path).to_pylist()
    assert " ".join(sorted("{id},{p},{v}".format(**row) for row in seen)) == table.rows()
