"""The benchmark's command line."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import ageing
import indexes
import lookups
from cases import CASES
from contestants import (
    Contestant,
    Copy,
    Lochan,
    LochanDeltas,
    LochanFrame,
    LochanOneThread,
    LochanPython,
    ReEncode,
)
from peers import DeltaRs, DuckDb, HudiSpark, Lance, PyIceberg

CONTESTANTS: dict[str, Callable[[Path], Contestant]] = {
    **{kind.name: kind for kind in (Lochan, LochanOneThread, LochanDeltas)},
    **{kind.name: kind for kind in (LochanPython, LochanFrame)},
    Copy.name: lambda work: Copy(Lochan(work)),
    ReEncode.name: lambda work: ReEncode(Lochan(work)),
    DeltaRs.name: DeltaRs,
    PyIceberg.name: PyIceberg,
    Lance.name: Lance,
    DuckDb.name: DuckDb,
    HudiSpark.name: HudiSpark,
}
# They choose their own contestants; only `stream` asks whether hudi-spark is one.
TARGET_STUDIES = ["scans", "scale", "wear"]
OTHER_STUDIES = ["record-index", "ageing", "indexes", "lookups", "s3", "stream", "ray", "memory"]
TARGETS = {
    "only": [*CASES, *TARGET_STUDIES],
    "contestants": [name for name in CONTESTANTS if not name.startswith("python")],
}
SHORT = {
    **TARGETS,
    "contestants": [name for name in TARGETS["contestants"] if name != HudiSpark.name],
    "rows": 500_000,
    "repetitions": 2,
    "splices": 20,
    "peer_limit": 5,
}


def names_from(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: not in {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return parse


def counts(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description="Times lochan beside its peers.")
    add = parser.add_argument
    add("--targets", action="store_true", help="run only what the table of targets needs")
    add("--short", action="store_true", help="the same on 500,000 rows and without Spark")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the targets there")
    add("--rows", type=int, default=10_000_000, help="rows in the table (default: %(default)s)")
    add("--repetitions", type=int, default=5, help="runs of each case (default: %(default)s)")
    add("--commits", type=int, default=2000, help="the age in `ageing` (default: %(default)s)")
    add("--splices", type=int, default=200, help="the commits in `wear` (default: %(default)s)")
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
    lists = {"--only": [*CASES, *TARGET_STUDIES, *OTHER_STUDIES], "--contestants": [*CONTESTANTS]}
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
        "--peer-limit",
        type=float,
        default=20,
        help="the seconds at which a peer's upsert is stopped; Spark gets ten times as many "
        "(default: %(default)s)",
    )
    add(
        "--dir",
        type=Path,
        default=Path(__file__).parents[1] / "build" / "bench",
        help="keeps the generated data; the tables are written here too (default: build/bench)",
    )
    args = parser.parse_args()
    if args.targets or args.short:
        parser.set_defaults(**(SHORT if args.short else TARGETS))
        args = parser.parse_args()
    if (
        min(args.rows, args.index_rows, args.changes, args.memory_rows) < 10_000
        or min(args.repetitions, args.lookups, args.splices) < 1
    ):
        parser.error("a table needs at least 10000 rows, and a case at least one run")
    if any(count <= 0 or count % lookups.GROUPS_A_PARTITION for count in args.file_groups):
        parser.error(f"--file-groups takes multiples of {lookups.GROUPS_A_PARTITION}")
    if args.commits < ageing.YOUNG:
        parser.error(f"--commits must be at least {ageing.YOUNG}")
    return args
