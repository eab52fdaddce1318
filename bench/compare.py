"""Times lochan beside two baselines and its peers, and prints the results in Markdown."""

import argparse
import os
import platform
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import ageing
import indexes
import lookups
import memory_cap
import object_store
import on_ray
import record_index
import scans
import stream
from cases import CASES, Case
from contestants import (
    Contestant,
    Copy,
    DeltaRs,
    HudiSpark,
    Lochan,
    LochanFrame,
    LochanPython,
    ReEncode,
    Run,
    RunFailed,
)
from hbase_server import HBase

CORES = 2
MIB = 1 << 20
CONTESTANTS: dict[str, Callable[[Path], Contestant]] = {
    Lochan.name: Lochan,
    LochanPython.name: LochanPython,
    LochanFrame.name: LochanFrame,
    Copy.name: lambda work: Copy(Lochan(work)),
    ReEncode.name: lambda work: ReEncode(Lochan(work)),
    DeltaRs.name: DeltaRs,
    HudiSpark.name: HudiSpark,
}
# They measure lochan alone, whoever the contestants are; only `stream` takes hudi-spark too.
STUDIES = ["scans", "record-index", "ageing", "indexes", "lookups", "s3", "stream", "ray", "memory"]
HEADER = """\
| Case | Contestant | Seconds | Range | Times lochan's | Peak MiB | Written MiB | Runs |
|---|---|--:|--:|--:|--:|--:|--:|"""


@dataclass
class Result:
    runs: list[Run] = field(default_factory=list)
    failed: bool = False

    def seconds(self) -> list[float]:
        return [run.seconds for run in self.runs]


def names_from(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: not in {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return parse


def counts(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=10_000_000, help="rows in the table (default: %(default)s)")
    add("--repetitions", type=int, default=5, help="runs of each case (default: %(default)s)")
    add("--commits", type=int, default=2000, help="the age in `ageing` (default: %(default)s)")
    add("--index-rows", type=int, default=2_000_000, help="in `indexes` (default: %(default)s)")
    add("--changes", type=int, default=5_000_000, help="in `stream` (default: %(default)s)")
    add("--memory-rows", type=int, default=20_000_000, help="in `memory` (default: %(default)s)")
    add("--lookups", type=int, default=100, help="runs in `lookups` (default: %(default)s)")
    add(
        "--file-groups",
        type=counts,
        default=[500, 2000, 5000],
        metavar="N,M",
        help="the sizes in `lookups`, in multiples of 50 (default: 500,2000,5000)",
    )
    add(
        "--s3-groups",
        type=counts,
        default=[10, 100, 1000],
        metavar="N,M",
        help="the sizes in `s3`, from 3 file groups (default: 10,100,1000)",
    )
    add(
        "--hbase",
        default="",
        metavar="URL",
        help="an HBase REST gateway for `indexes`, or `start` to run one (default: leave it out)",
    )
    lists = {"--only": [*CASES, *STUDIES], "--contestants": [*CONTESTANTS]}
    for flag, known in {**lists, "--indexes": indexes.INDEXES, "--types": ["cow", "mor"]}.items():
        among = f"some of {', '.join(known)} (default: all)"
        add(flag, type=names_from(known), default=list(known), metavar="A,B", help=among)
    add(
        "--peer-seconds",
        type=float,
        default=15,
        help="a peer stops repeating a case once it has spent this long (default: %(default)s)",
    )
    add(
        "--dir",
        type=Path,
        default=Path(__file__).parents[1] / "build" / "bench",
        help="keeps the generated data; the tables are written here too (default: build/bench)",
    )
    args = parser.parse_args()
    if (
        min(args.rows, args.index_rows, args.changes, args.memory_rows) < 10_000
        or min(args.repetitions, args.lookups) < 1
    ):
        parser.error("a table needs at least 10000 rows, and a case at least one run")
    if any(count <= 0 or count % lookups.GROUPS_A_PARTITION for count in args.file_groups):
        parser.error(f"--file-groups takes multiples of {lookups.GROUPS_A_PARTITION}")
    if args.commits < ageing.YOUNG:
        parser.error(f"--commits must be at least {ageing.YOUNG}")
    return args


def measure(
    case: Case, contestants: list[Contestant], work: Path, args: argparse.Namespace
) -> dict[str, Result]:
    """Contestants take turns, so that a slow minute of the machine falls on all of them."""
    contestants = [contestant for contestant in contestants if contestant.takes(case)]
    results = {contestant.name: Result() for contestant in contestants}
    for repetition in range(args.repetitions):
        for contestant in contestants:
            result = results[contestant.name]
            if result.failed or (contestant.is_peer and sum(result.seconds()) > args.peer_seconds):
                continue
            folder = work / f"{case.name}-{contestant.name}-{repetition}"
            try:
                result.runs.append(contestant.run(case, folder))
                outcome = f"{result.runs[-1].seconds:.3f} s"
            except RunFailed as failure:
                result.failed, outcome = True, f"failed: {failure}"
            print(f"{case.name}, {contestant.name}: {outcome}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
    return results


def cells(result: Result, own: Result | None) -> list[str]:
    if result.failed:
        return ["failed"] + [""] * 5
    seconds = result.seconds()
    median = statistics.median(seconds)
    return [
        f"{median:.3f}",
        f"{min(seconds):.2f} to {max(seconds):.2f}",
        f"{median / statistics.median(own.seconds()):.2f}" if own and not own.failed else "",
        f"{max(run.peak_bytes for run in result.runs) / MIB:.0f}",
        f"{statistics.median(run.written_bytes for run in result.runs) / MIB:.1f}",
        str(len(seconds)),
    ]


def table_rows(case: str, results: dict[str, Result]) -> list[str]:
    own = results.get(Lochan.name)
    return [f"| {' | '.join([case, who, *cells(results[who], own)])} |" for who in results]


def compare_indexes(folder: Path, work: Path, args: argparse.Namespace) -> Iterator[str]:
    cases = [[Case(name, folder, args.index_rows) for name in each] for each in indexes.WORKLOADS]
    yield from ("", f"The indexes, on {args.index_rows:,} rows:")
    with ExitStack() as cleanup:
        gateway = args.hbase
        if gateway == "start":
            (work / "hbase").mkdir()
            server = HBase(work / "hbase")
            cleanup.callback(server.stop)
            gateway = server.gateway
        yield from indexes.measure(cases, work, args, gateway)


def compare_on_s3(folder: Path, work: Path, args: argparse.Namespace) -> Iterator[str]:
    with object_store.serving(work) as server:
        runs = object_store.race(server, Case("recent", folder, args.rows), work, args.repetitions)
        yield from ("", "On MinIO, with 20 ms added to each request:", "", HEADER)
        yield from table_rows("s3-recent", {who: Result(runs[who]) for who in runs})
        yield from ("", object_store.REQUESTS_HEADER)
        for index in ("bucket", "record"):
            for groups in args.s3_groups:
                yield object_store.count_requests(server, work, index, groups)


def run_studies(
    folder: Path, work: Path, contestants: list[Contestant], args: argparse.Namespace
) -> Iterator[str]:
    if "scans" in args.only:
        orders = Case("mor-spread", folder, args.rows)
        for name, runs in scans.measure(orders, work, args.repetitions):
            yield from table_rows(name, {who: Result(runs[who]) for who in runs})
    if "record-index" in args.only:
        for name, runs in record_index.measure(folder, args.rows, work, args.repetitions):
            yield from table_rows(name, {who: Result(runs[who]) for who in runs})
    if "ageing" in args.only:
        yield from ("", ageing.HEADER)
        for table_type in ("cow", "mor"):
            yield ageing.measure(table_type, work, args.commits)
    if "indexes" in args.only:
        yield from compare_indexes(folder, work, args)
    if "lookups" in args.only:
        yield from lookups.measure(args.file_groups, args.indexes, work, args.lookups)
    if "s3" in args.only:
        yield from compare_on_s3(folder, work, args)
    if "stream" in args.only:
        peer = next((each for each in contestants if isinstance(each, HudiSpark)), None)
        yield from stream.measure(args.changes, peer, work)
    if "ray" in args.only:
        yield from on_ray.measure(Case("load", folder, args.rows), args.rows, args.indexes, work)
    if "memory" in args.only:
        yield from memory_cap.measure(Case("load", folder, args.memory_rows), work)


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = models[0] if models else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Linux {platform.release()}"


def main() -> int:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    folder = args.dir.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    failed = False
    # Standard output is for the table alone, and a JVM prints its warnings there.
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with output, tempfile.TemporaryDirectory(prefix="tables-", dir=folder) as work:
        contestants = [CONTESTANTS[name](Path(work)) for name in args.contestants]
        versions = "; ".join(contestant.version() for contestant in contestants)
        lines = [f"{args.rows:,} rows on {describe_machine()}.", f"{versions}.", "", HEADER]
        try:
            for name in (name for name in args.only if name in CASES):
                results = measure(Case(name, folder, args.rows), contestants, Path(work), args)
                lines += table_rows(name, results)
                failed |= any(result.failed for result in results.values())
            for line in run_studies(folder, Path(work), contestants, args):
                lines.append(line)
        except RunFailed as failure:
            print(f"failed: {failure}", file=sys.stderr)
            failed = True
        finally:  # An interrupted run still shows the cases that it finished.
            print("\n".join(lines), file=output)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
