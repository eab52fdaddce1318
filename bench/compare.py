"""Times lochan beside two baselines and its peers, and prints the results in Markdown."""

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import ageing
import growth
import indexes
import lookups
import memory_cap
import object_store
import on_ray
import record_index
import scans
import stream
import targets
from cases import CASES, Case
from contestants import Contestant, OutOfTime, Run, RunFailed
from hbase_server import HBase
from options import CONTESTANTS, parse_arguments
from peers import HudiSpark
from results import HEADER, Result, Results

CORES = 2
FAILED = "failed"


def measure(
    case: Case, contestants: list[Contestant], work: Path, args: argparse.Namespace
) -> dict[str, Result]:
    """Contestants take turns, so that a slow minute of the machine falls on all of them."""
    contestants = [contestant for contestant in contestants if contestant.takes(case)]
    results = {contestant.name: Result() for contestant in contestants}
    for repetition in range(args.repetitions):
        for contestant in contestants:
            result = results[contestant.name]
            if result.setback or (contestant.is_peer and sum(result.seconds()) > args.peer_seconds):
                continue
            folder = work / f"{case.name}-{contestant.name}-{repetition}"
            try:
                result.runs.append(contestant.run(case, folder))
                outcome = f"{result.runs[-1].seconds:.3f} s"
            except OutOfTime as limit:
                result.setback = outcome = str(limit)
                result.stopped_at = limit.seconds
            except RunFailed as failure:
                result.setback, outcome = FAILED, f"failed: {failure}"
            print(f"{case.name}, {contestant.name}: {outcome}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
    return results


def run_cases(
    folder: Path,
    work: Path,
    contestants: list[Contestant],
    results: Results,
    args: argparse.Namespace,
) -> Iterator[str]:
    spark = spark_among(contestants)
    for name in (name for name in args.only if name in CASES):
        if CASES[name][0].is_loaded_by_spark and not spark:
            print(f"{name}: left out, since it needs {HudiSpark.name}", file=sys.stderr)
            continue
        case = Case(name, folder, args.rows)
        if spark and case.workload.is_loaded_by_spark:
            spark.loaded(case)
        yield from results.add(name, measure(case, contestants, work, args))


def spark_among(contestants: list[Contestant]) -> HudiSpark | None:
    return next((each for each in contestants if isinstance(each, HudiSpark)), None)


def run_timed_studies(
    folder: Path, work: Path, args: argparse.Namespace
) -> Iterator[tuple[str, dict[str, list[Run]]]]:
    """Those whose figures fit the table of the cases."""
    if "scans" in args.only:
        yield from scans.measure(Case("mor-spread", folder, args.rows), work, args.repetitions)
    if "scale" in args.only:
        yield from growth.measure_scale(folder, args.rows, work, args.repetitions)
    if "wear" in args.only:
        orders = Case("load", folder, args.rows)
        yield "worn-scan", growth.measure_wear(orders, args.rows, work, args.splices)
    if "record-index" in args.only:
        yield from record_index.measure(folder, args.rows, work, args.repetitions)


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
        yield from Results().add_runs("s3-recent", runs)
        yield from ("", object_store.REQUESTS_HEADER)
        for index in ("bucket", "record"):
            for groups in args.s3_groups:
                yield object_store.count_requests(server, work, index, groups)


def run_studies(
    folder: Path, work: Path, contestants: list[Contestant], args: argparse.Namespace
) -> Iterator[str]:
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
        yield from stream.measure(args.changes, spark_among(contestants), work)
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
    failed, results = False, Results()
    # Standard output is for the table alone, and a JVM prints its warnings there.
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with output, tempfile.TemporaryDirectory(prefix="tables-", dir=folder) as work:
        contestants = [CONTESTANTS[name](Path(work)) for name in args.contestants]
        for contestant in contestants:
            contestant.limit = args.peer_limit
        versions = "; ".join(dict.fromkeys(contestant.version() for contestant in contestants))
        lines = [f"{args.rows:,} rows on {describe_machine()}.", f"{versions}.", "", HEADER]
        try:
            for line in run_cases(folder, Path(work), contestants, results, args):
                lines.append(line)
            for name, runs in run_timed_studies(folder, Path(work), args):
                lines += results.add_runs(name, runs)
            for line in run_studies(folder, Path(work), contestants, args):
                lines.append(line)
        except RunFailed as failure:
            print(f"failed: {failure}", file=sys.stderr)
            failed = True
        finally:  # An interrupted run still shows the cases that it finished.
            if outcomes := targets.judge(results):
                lines += targets.table(outcomes)
            if args.chart:
                args.chart.write_text(targets.chart(outcomes))
            print("\n".join(lines), file=output)
    own = [each.name for each in contestants if not each.is_peer]
    setbacks = [case[who].setback for case in results.cases.values() for who in own if who in case]
    return int(failed or any(setbacks))


if __name__ == "__main__":
    sys.exit(main())
