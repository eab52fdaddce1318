"""A whole upsert with every index, and whether `advise` picks one that is near the best."""

import argparse
import json
import os
import shutil
import statistics
import sys
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cases import Case
from contestants import Run, link_or_copy, require_rows, run_lochan, scanned_checksum

PER_PARTITION = ["bloom", "simple", "bucket", "consistent-bucket", "partitioned-record", "state"]
GLOBAL = ["global-bloom", "global-simple", "record", "global-state", "hbase"]
INDEXES = PER_PARTITION + GLOBAL
# In a table without partitions these are other indexes by a second name.
SECOND_NAMES = ["global-bloom", "global-simple", "partitioned-record", "state"]
# The cases that share a loaded table.
WORKLOADS = [["recent", "spread"], ["uuids-random"]]
CLOSE_ENOUGH = 1.2

HEADER = """\
| Case | Type | Index | Seconds | Range | Times the best | Lookup ms | Read MiB | Peak MiB |
|---|---|---|--:|--:|--:|--:|--:|--:|"""
ADVICE_HEADER = """\
| Case | Type | Unique in | Judged by | Advised | Best | Times the best | Within 20% |
|---|---|---|---|---|---|--:|---|"""


def index_flags(index: str, buckets: int) -> list[str]:
    if index.endswith("state"):
        return ["--index=state", f"--set=index.global.enabled={str(index in GLOBAL).lower()}"]
    return [f"--index={index}", *[f"--buckets={buckets}"] * index.endswith("bucket")]


def run_json(*arguments: object) -> tuple[Run, Any]:
    run, printed = run_lochan(*arguments, "--json")
    return run, json.loads(printed)


def hbase_flags(gateway: str, cleanup: ExitStack) -> list[str]:
    """For a new HBase table, which is dropped at the end."""
    name = f"lochan_bench_{uuid.uuid4().hex}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(method: str, body: bytes | None = None) -> None:
        headers = {"Content-Type": "application/json"}
        opener.open(
            urllib.request.Request(f"{gateway}/{name}/schema", body, headers, method=method)
        )

    ask("PUT", b'{"ColumnSchema": [{"name": "_s"}]}')
    cleanup.callback(ask, "DELETE")
    return [f"--set=lochan.index.hbase.gateway={gateway}", f"--set=hoodie.index.hbase.table={name}"]


@dataclass
class Timings:
    runs: list[Run] = field(default_factory=list)
    lookups: list[Any] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    def cells(self, best: float) -> list[str]:
        seconds = [run.seconds for run in self.runs]
        return [
            f"{self.seconds:.3f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            f"{self.seconds / best:.2f}",
            f"{statistics.median(lookup['seconds'] for lookup in self.lookups) * 1000:.0f}",
            f"{self.lookups[0]['bytes_read'] / 2**20:.1f}",
            f"{max(run.peak_bytes for run in self.runs) / 2**20:.0f}",
        ]


class Contest:
    """One workload in tables of one type. A state belongs to its table's path, so each table is
    loaded and written at the same one, and kept elsewhere in between."""

    def __init__(self, loading: Case, table_type: str, work: Path) -> None:
        self.loading, self.table_type = loading, table_type
        self.folder = work / f"indexes-{loading.workload.name}-{table_type}"
        self.live = self.folder / "live"
        self.table = self.live / "table"
        self.indexes: list[str] = []

    def takes(self, index: str) -> bool:
        if index == "consistent-bucket":
            return self.table_type == "mor"
        return bool(self.loading.workload.partition) or index not in SECOND_NAMES

    def load(self, index: str, flags: list[str]) -> None:
        workload = self.loading.workload
        layout = [f"--key={workload.key}", f"--order-by={workload.ordering}", *flags]
        layout += [f"--partition={workload.partition}"] * bool(workload.partition)
        layout += [f"--type={self.table_type}", f"--set=lochan.index.state.path={self.live}/state"]
        layout.append("--table-version=9")  # The partitioned record index needs it.
        shutil.rmtree(self.live, ignore_errors=True)
        run = run_lochan("insert", self.table, self.loading.load, "--bulk", *layout)[0]
        print(f"{self.folder.name}, {index}: loaded in {run.seconds:.1f} s", file=sys.stderr)
        self.live.rename(self.folder / index)
        self.indexes.append(index)

    def put_in_place(self, index: str) -> None:
        shutil.rmtree(self.live, ignore_errors=True)
        shutil.copytree(self.folder / index, self.live, copy_function=link_or_copy)
        os.sync()

    def advise(self, case: Case, index: str, *flags: str) -> Any:
        self.put_in_place(index)
        return run_json("advise", self.table, case.batch, *flags)[1]

    def measure(self, case: Case, repetitions: int) -> dict[str, Timings]:
        """The indexes take turns. The rows are checked after each one's first run."""
        timings = {index: Timings() for index in self.indexes}
        for repetition in range(repetitions):
            for index, timing in timings.items():
                self.put_in_place(index)
                if index == "hbase":  # It is still ahead of the table, and a dry run rebuilds it.
                    run_lochan("upsert", self.table, case.batch, "--dry-run")
                run, result = run_json("upsert", self.table, case.batch)
                if repetition == 0:
                    require_rows(scanned_checksum(case, self.table), case.expected)
                timing.runs.append(run)
                timing.lookups.append(result["index"])
        return timings

    def rivals(self, index: str) -> list[str]:
        """Those that keep a key unique where `index` does."""
        rule = GLOBAL if index in GLOBAL else PER_PARTITION
        if not self.loading.workload.partition:
            rule = INDEXES
        return [each for each in self.indexes if each in rule]

    def judge_advice(self, case: Case, timings: dict[str, Timings]) -> Iterator[list[str]]:
        asked = [("bloom", []), ("bloom", ["--replay"]), ("global-bloom", [])]
        for index, flags in (pair for pair in asked if pair[0] in timings):
            report = self.advise(case, index, *flags)
            advice, rivals = report["recommendation"], self.rivals(index)
            picked = advice["index"]
            if picked == "state" and "global-state" in rivals:
                picked = "global-state"
            best = min(rivals, key=lambda each: timings[each].seconds)
            verdict = ["", "not measured"]
            if picked in timings:
                ratio = timings[picked].seconds / timings[best].seconds
                verdict = [f"{ratio:.2f}", "yes" if ratio <= CLOSE_ENOUGH else "no"]
            yield [report["table"]["unique_in"], advice["judged_by"], picked, best, *verdict]


def load_all(
    contest: Contest, case: Case, indexes: list[str], gateway: str, cleanup: ExitStack
) -> None:
    """Bloom always takes part: `advise` starts from it, and gives the count of buckets."""
    contest.load("bloom", [])
    buckets = contest.advise(case, "bloom")["buckets"]["count"]
    for index in filter(contest.takes, indexes):
        if index == "hbase" and gateway:
            contest.load(index, ["--index=hbase", *hbase_flags(gateway, cleanup)])
        elif index not in ("bloom", "hbase"):
            contest.load(index, index_flags(index, buckets))


def as_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def measure(
    cases: list[list[Case]], work: Path, args: argparse.Namespace, gateway: str
) -> Iterator[str]:
    advice = []
    yield from ("", HEADER)
    for sharing in cases:
        for table_type in args.types:
            with ExitStack() as cleanup:
                contest = Contest(sharing[0], table_type, work)
                cleanup.callback(shutil.rmtree, contest.folder, ignore_errors=True)
                load_all(contest, sharing[0], args.indexes, gateway, cleanup)
                for case in sharing:
                    timings = contest.measure(case, args.repetitions)
                    best = min(timing.seconds for timing in timings.values())
                    for index, timing in timings.items():
                        yield as_row(case.name, table_type, index, *timing.cells(best))
                    for cells in contest.judge_advice(case, timings):
                        advice.append(as_row(case.name, table_type, *cells))
    yield from ("", ADVICE_HEADER, *advice)
