"""Canal's changes from Kafka into a merge-on-read table of 64 buckets, compacted every 5 commits.

The broker shares the cores. A contestant's time includes the compactions that its commits made due.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hudi_spark
from contestants import LOCHAN, RunFailed, peak_bytes_of, require_rows
from kafka_server import Kafka
from order_changes import COLUMNS, OrderChanges
from peers import HudiSpark

MIB = 1 << 20
COMMITS = 20
COMMITS_A_COMPACTION = 5
SMALL_COMMIT, MOST_SMALL_COMMITS = 1000, 500
# Spark starts no further round of five commits and a compaction after this long.
PEER_SECONDS = 45
PEER_WARM_UP_CHANGES = 20_000
TABLE = {
    "hoodie.table.name": "orders",
    "hoodie.datasource.write.table.type": "MERGE_ON_READ",
    "hoodie.datasource.write.recordkey.field": "order_id",
    "hoodie.datasource.write.partitionpath.field": "dt",
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": "64",
    "hoodie.compact.inline.max.delta.commits": str(COMMITS_A_COMPACTION),
    "hoodie.parquet.compression.codec": "zstd",
    "hoodie.metadata.enable": "false",
}
RATES = """\
| Contestant | Changes | Commits | Compactions | Seconds | Changes/s | Peak MiB halfway | Peak MiB |
|---|--:|--:|--:|--:|--:|--:|--:|"""
LATENCIES = """\
| Commits | Compactions | p50 ms | p99 ms | p99 over p50 | Peak MiB halfway | Peak MiB |
|--:|--:|--:|--:|--:|--:|--:|"""


@dataclass
class Replay:
    changes: int
    commits: int
    compactions: int
    seconds: float
    peaks: list[int]

    def memory(self) -> str:
        return f"{self.peaks[len(self.peaks) // 2] / MIB:.0f} | {max(self.peaks) / MIB:.0f}"

    def rate(self) -> float:
        return self.changes / self.seconds

    def row(self, who: str) -> str:
        counts = f"{self.changes:,} | {self.commits} | {self.compactions}"
        return f"| {who} | {counts} | {self.seconds:.1f} | {self.rate():,.0f} | {self.memory()} |"


def compactions_in(table: Path) -> set[str]:
    return {path.name for path in table.glob(".hoodie/timeline/*_*.commit")}


def ingest(changes: OrderChanges, table: Path, commit_changes: int) -> tuple[Replay, Any]:
    command = [LOCHAN, "ingest", str(table), "--from", changes.source, "--once", "--json"]
    command += [f"--commit-changes={commit_changes}", *(f"--set={k}={v}" for k, v in TABLE.items())]
    earlier, compactions, peaks = compactions_in(table), set(), []
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        while job.poll() is None:
            peaks.append(peak_bytes_of(job.pid))
            if len(peaks) % 5 == 0:  # They are archived as it goes.
                compactions |= compactions_in(table)
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        if job.returncode != 0:
            raise RunFailed(f"exit status {job.returncode}")
        report = json.loads(job.communicate()[0])
    changes.check(table, changes.sent)
    count = len((compactions | compactions_in(table)) - earlier)
    return Replay(report["changes"], report["commits"], count, seconds, peaks), report


def spark_commit(peer: HudiSpark, changes: OrderChanges, table: Path, first: int, end: int) -> None:
    """What a micro-batch of Structured Streaming does. The offset orders a key's changes."""
    messages = peer.spark.read.format("kafka").options(
        assign=json.dumps({changes.topic: list(map(int, changes.offsets(0)))}),
        startingOffsets=json.dumps({changes.topic: changes.offsets(first)}),
        endingOffsets=json.dumps({changes.topic: changes.offsets(end)}),
        **{"kafka.bootstrap.servers": changes.kafka.address, "kafka.enable.metrics.push": "false"},
    )
    texts = ", ".join(f"{name} string" for name in COLUMNS)
    shape = f"type string, data array<struct<{texts}>>"
    values = [f"cast(row.{name} AS {types[2]}) {name}" for name, types in COLUMNS.items()]
    rows = (
        messages.load()
        .selectExpr("offset", f"from_json(cast(value AS string), '{shape}') canal")
        .selectExpr("offset", "canal.type", "explode(canal.data) row")
        .selectExpr("offset", "type = 'DELETE' _hoodie_is_deleted", *values)
    )
    own = {"hoodie.datasource.write.precombine.field": "offset", "hoodie.compact.inline": "true"}
    writer = rows.write.format("hudi").options(**{**hudi_spark.WRITE_OPTIONS, **TABLE, **own})
    writer.mode("append").save(str(table))


def replay_on_spark(peer: HudiSpark, changes: OrderChanges, table: Path, size: int) -> Replay:
    warm_up = min(size, PEER_WARM_UP_CHANGES)
    for first in range(0, COMMITS_A_COMPACTION * warm_up, warm_up):
        spark_commit(peer, changes, table.with_name("warm-up"), first, first + warm_up)
    start, peaks = time.perf_counter(), []
    for commit in range(COMMITS):
        if commit % COMMITS_A_COMPACTION == 0 and time.perf_counter() - start > PEER_SECONDS:
            break
        spark_commit(peer, changes, table, commit * size, (commit + 1) * size)
        peaks.append(peer.peak_bytes())
        print(f"stream, {peer.name}: at {time.perf_counter() - start:.1f} s", file=sys.stderr)
    seconds = time.perf_counter() - start
    changes.check(table, len(peaks) * size)
    return Replay(len(peaks) * size, len(peaks), len(compactions_in(table)), seconds, peaks)


def compare(kafka: Kafka, count: int, peer: HudiSpark | None, work: Path) -> Iterator[str]:
    small_commits = min(count // SMALL_COMMIT, MOST_SMALL_COMMITS)
    changes = OrderChanges(kafka, count + small_commits * SMALL_COMMIT)
    changes.send(count)
    own, _ = ingest(changes, work / "lochan", count // COMMITS)
    require_rows(own.changes, count)
    yield from ("", "Canal's changes from Kafka into 64 buckets:", "", RATES, own.row("lochan"))

    changes.send(small_commits * SMALL_COMMIT)
    small, report = ingest(changes, work / "lochan", SMALL_COMMIT)
    if peer:
        other = replay_on_spark(peer, changes, work / peer.name, count // COMMITS)
        yield from (other.row(peer.name), "", f"That is {own.rate() / other.rate():.1f} times.")
    p50, p99 = (report["commit_seconds"][name] * 1000 for name in ("p50", "p99"))
    yield from ("", f"Then lochan's commits of {SMALL_COMMIT:,} changes, in a row:", "", LATENCIES)
    times = f"{p50:.1f} | {p99:.1f} | {p99 / p50:.2f}"
    yield f"| {small.commits} | {small.compactions} | {times} | {small.memory()} |"


def measure(count: int, peer: HudiSpark | None, work: Path) -> Iterator[str]:
    work /= "stream"
    work.mkdir()
    kafka = Kafka(work)
    try:
        yield from compare(kafka, count, peer, work)
    finally:
        kafka.stop()
