"""Upserts on S3: how many requests they make, and how long they take when each costs 20 ms."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from cases import Case
from contestants import Lochan, Run, RunFailed, require_rows, run_lochan
from peers import DeltaRs
from s3_server import BUCKET, Minio, seal_environment
from slow_proxy import SlowProxy

DELAY_SECONDS = 0.02
GROUP_ROWS, GROUPS_TOUCHED = 100, 3
METHODS = ["GET", "HEAD", "PUT", "POST", "DELETE"]
REQUESTS_HEADER = f"""\
| Index on S3 | File groups | Touched | Requests | {" | ".join(METHODS)} |
|---|{"--:|" * (3 + len(METHODS))}"""


@contextmanager
def serving(work: Path) -> Iterator[Minio]:
    if not shutil.which("minio"):
        raise RunFailed("the S3 server minio is not on PATH")
    seal_environment()
    (work / "minio").mkdir()
    server = Minio(work / "minio")
    os.environ.update(AWS_ENDPOINT_URL=server.url, AWS_ALLOW_HTTP="true")
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def delayed(server: Minio, seconds: float) -> Iterator[SlowProxy]:
    with SlowProxy(server.port, seconds) as proxy:
        os.environ["AWS_ENDPOINT_URL"] = proxy.url
        yield proxy
    os.environ["AWS_ENDPOINT_URL"] = server.url


def save_rows(path: Path, groups: int, value: int) -> Path:
    keys = range(groups * GROUP_ROWS)
    parts = [f"p{key // GROUP_ROWS}" for key in keys]
    pq.write_table(pa.table({"id": keys, "p": parts, "v": [value] * len(keys)}), path)
    return path


def count_requests(server: Minio, work: Path, index: str, groups: int) -> str:
    """Each partition is one file group."""
    table = f"s3://{BUCKET}/{index}-{groups}"
    layout = ["--key=id", "--partition=p", f"--index={index}"]
    layout += ["--buckets=1"] * (index == "bucket")
    run_lochan("insert", table, save_rows(work / "load.parquet", groups, 0), "--bulk", *layout)
    with delayed(server, 0) as proxy:
        run_lochan("upsert", table, save_rows(work / "batch.parquet", GROUPS_TOUCHED, 1))
    found = run_lochan("scan", table, "--columns=v", "--format=csv")[1].split()[1:]
    changed = GROUPS_TOUCHED * GROUP_ROWS
    require_rows(Counter(found), Counter({"1": changed, "0": groups * GROUP_ROWS - changed}))
    counts = Counter(head.split()[0] for _, head in proxy.requests)
    cells = [index, groups, GROUPS_TOUCHED, counts.total(), *(counts[name] for name in METHODS)]
    return f"| {' | '.join(map(str, cells))} |"


class Stage:
    """One contestant's table on the server, and a local copy by which its rows are checked."""

    def __init__(self, server: Minio, writer: Lochan | DeltaRs, case: Case, work: Path) -> None:
        self.server, self.writer, self.case = server, writer, case
        self.url = f"s3://{BUCKET}/{writer.name}"
        writer.write(case, self.url, load=True)
        self.loaded = set(server.names(self.url))
        self.copy = server.download(self.url, work / f"s3-{writer.name}")

    def run(self) -> Run:
        os.sync()
        with delayed(self.server, DELAY_SECONDS) as proxy:
            run = self.writer.write(self.case, self.url, load=False)
        added = set(self.server.names(self.url)) - self.loaded
        self.server.download(self.url, self.copy, added)
        require_rows(self.writer.checksum(self.case, self.copy), self.case.expected)
        written_bytes = sum((self.copy / name).stat().st_size for name in added)
        for name in added:
            (self.copy / name).unlink()
            self.server.files.delete_file(f"{self.url.removeprefix('s3://')}/{name}")
        outcome = f"{run.seconds:.3f} s, {len(proxy.requests)} requests"
        print(f"s3-{self.case.name}, {self.writer.name}: {outcome}", file=sys.stderr)
        return Run(run.seconds, run.peak_bytes, written_bytes)


def race(server: Minio, case: Case, work: Path, repetitions: int) -> dict[str, list[Run]]:
    stages = [Stage(server, kind(work), case, work) for kind in (Lochan, DeltaRs)]
    runs: dict[str, list[Run]] = {stage.writer.name: [] for stage in stages}
    for stage in stages * repetitions:
        runs[stage.writer.name].append(stage.run())
    return runs
