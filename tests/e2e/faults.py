"""A small table whose writes can be killed, paused or failed at any system call."""

import os
import re
import shutil
import signal
import subprocess

import fastavro
from command import TIMEOUT_SECONDS

# Values of lochan_status, with which tests/tools/faulty_write.c exits.
OK, IO, NO_MEMORY, REFUSED, CONFLICT, UNCERTAIN = 0, 1, 2, 4, 9, 10
LAYOUT = ["--key", "id", "--partition", "p"]
NO_RETRIES = "hoodie.write.num.retries.on.conflict.failures=0"
NO_WAIT = "hoodie.write.lock.wait_time_ms=0"
NON_BLOCKING = "hoodie.write.concurrency.mode=NON_BLOCKING_CONCURRENCY_CONTROL"
# At this call a write has begun and made its files, and does not hold the lock.
DATA_WRITTEN = "sync *.parquet"
FILE_WRITTEN = "sync */orders/?/*0000000?-*"  # the same for a bucket's log or base file
COMMITTING = "rename *commit"
ON_INSTANT = ("savepoint", "restore", "rollback")


def rewrite_avro(path, change, schema=None):
    """Applies `change` to the record of an instant's file."""
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        record, schema = next(reader), schema or reader.writer_schema
    change(record)
    with path.open("wb") as file:
        fastavro.writer(file, schema, [record])


def read_avro(path):
    with path.open("rb") as file:
        return next(fastavro.reader(file))


class FaultyTable:
    """Rows are written as "id,p,v" and separated by blanks."""

    header = "id,p,v"

    def __init__(self, lochan, path):
        self.lochan = lochan
        self.path = path
        self.timeline = path / ".hoodie" / "timeline"
        self.heartbeats = path / ".hoodie" / ".heartbeat"
        self.started = []
        self._batches = 0

    def batch(self, rows):
        self._batches += 1
        path = self.lochan.folder / f"{self.path.name}-{self._batches}.csv"
        path.write_text("\n".join([self.header, *rows.split()]) + "\n")
        return path

    def write(self, rows, *args, operation="upsert", **options):
        return self.lochan(operation, self.path, self.batch(rows), *LAYOUT, *args, **options)

    def rows(self):
        return " ".join(sorted(self.lochan("scan", self.path).stdout.split()[1:]))

    def copy_from(self, other):
        shutil.rmtree(self.path, ignore_errors=True)
        if other.exists():
            shutil.copytree(other, self.path)

    def start(self, fault, when, rows, *settings, operation="upsert"):
        """For an operation on an instant, `rows` is that instant; for delete-where, a condition."""
        tool = self.lochan.binary.parent / "faulty_write"
        operand = rows if operation in (*ON_INSTANT, "delete-where") else self.batch(rows)
        arguments = [tool, fault, str(when), operation, self.path, operand]
        process = subprocess.Popen(
            [*arguments, "key=id", "partition=p", *settings],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *args, **options):
        return self.finish(self.start(*args, **options))

    def pause(self, when, *args, fault="stop", **options):
        process = self.start(fault, when, *args, **options)
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert event.si_code == os.CLD_STOPPED, process.communicate()
        return process

    @staticmethod
    def finish(process):
        process.send_signal(signal.SIGCONT)
        output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def stop_all(self):
        for process in self.started:
            if process.returncode is None:
                process.kill()
                process.communicate()

    def instant_files(self):
        return sorted(path.name for path in self.timeline.iterdir() if path.is_file())

    def pending(self):
        names = self.instant_files()
        return sorted({name[:17] for name in names} - {name[:17] for name in names if "_" in name})

    def times(self):
        """The requested and completion time of each completed instant but a savepoint."""
        files = self.timeline.glob("*_*")
        names = (re.fullmatch(r"(\d+)_(\d+)\.(?!savepoint)\w+", file.name) for file in files)
        return {name.groups() for name in names if name}

    def all_files(self):
        return {str(path.relative_to(self.path)) for path in self.path.rglob("*") if path.is_file()}

    def assert_tidy(self):
        """Every file belongs to a completed instant, and every folder of data holds some."""
        expected = {".hoodie/hoodie.properties", ".hoodie/.locks/lochan"}
        for name in self.instant_files():
            if not (match := re.fullmatch(r"(\d{17})_\d{17}\.(\w+)", name)):
                continue
            time, action = match.groups()
            inflight = f"{time}.inflight" if action == "commit" else f"{time}.{action}.inflight"
            states = (name, inflight, f"{time}.{action}.requested")
            expected |= {f".hoodie/timeline/{state}" for state in states}
            stats = read_avro(self.timeline / name).get("partitionToWriteStats", {})
            for partition, files in stats.items():
                expected.add(f"{partition}/.hoodie_partition_metadata")
                expected |= {stat["path"] for stat in files}
        assert {name for name in self.all_files() if "/lochan_undone/" not in name} == expected
        assert not list(self.path.glob(".hoodie/.temp/*"))
