"""Who is measured. Each run starts from a fresh table and is checked before its time counts."""

import fnmatch
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import pyarrow.parquet as pq
from cases import Case, Checksum

TIMED_OUT = 128 + signal.SIGALRM
DATA_FILES = (".parquet", ".hfile", ".lance")
LOCHAN = os.environ.get("LOCHAN_BIN") or str(Path(__file__).parents[1] / "build" / "lochan")


class RunFailed(Exception):
    """A contestant stopped with an error, or left the wrong rows."""


class OutOfTime(RunFailed):
    """A peer was stopped at its limit."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"over {seconds:g}")
        self.seconds = seconds


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    written_bytes: int = 0


def run_process(command: list[str], limit: float = 0) -> tuple[Run, str]:
    """GNU time starts the process, because a child of this one would inherit its peak memory."""
    with tempfile.NamedTemporaryFile("r") as peak_kib:
        start = time.perf_counter()
        measured = ["time", "-f", "%M", "-o", peak_kib.name, *command]
        done = subprocess.run(measured, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if limit and done.returncode == TIMED_OUT:
            raise OutOfTime(limit)
        if done.returncode != 0:
            raise RunFailed(f"exit status {done.returncode}: {done.stderr.strip()}")
        return Run(seconds, int(peak_kib.read()) * 1024), done.stdout


def peak_bytes_of(pid: int) -> int:
    """So far, or 0 if the process has just ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(kib) * 1024 for kib in re.findall(r"VmHWM:\s*(\d+) kB", status))


def run_lochan(*arguments: object) -> tuple[Run, str]:
    return run_process([LOCHAN, *map(str, arguments)])


def run_job_with_output(job: str, limit: float = 0, /, **arguments: object) -> tuple[Run, str]:
    script = str(Path(__file__).with_name("jobs.py"))
    command = [sys.executable, script, job, json.dumps(arguments, default=str), str(limit)]
    run, printed = run_process(command, limit)
    *output, seconds = printed.splitlines()
    return replace(run, seconds=float(seconds)), "\n".join(output)


def run_job(job: str, limit: float = 0, /, **arguments: object) -> Run:
    return run_job_with_output(job, limit, **arguments)[0]


def require_rows(found: object, expected: object) -> None:
    if found != expected:
        raise RunFailed(f"wrong rows: {found}, not {expected}")


def scanned_checksum(case: Case, table: Path) -> Checksum:
    """DuckDB cannot read logs, so lochan's scan merges them for it."""
    with tempfile.TemporaryDirectory(dir=table.parent) as folder:
        rows = Path(folder, "rows.parquet")
        run_lochan("scan", table, "-o", rows)
        return case.checksum([rows])


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def link_or_copy(source: str, target: str) -> None:
    """No contestant changes a data file in place, so a link serves as a copy."""
    (os.link if source.endswith(DATA_FILES) or ".log." in source else shutil.copy)(source, target)


def hudi_snapshot(table: Path) -> list[Path]:
    """The newest committed base file of each file group, found without the writer's help."""
    committed = {path.name.split("_")[0] for path in table.glob(".hoodie/timeline/*_*.*commit")}
    newest = {}
    for path in sorted(table.rglob("[!.]*.parquet"), key=lambda path: path.stem.split("_")[-1]):
        if path.stem.split("_")[-1] in committed:
            newest[path.parent, path.stem.split("_")[0]] = path
    return sorted(newest.values())


class Contestant(ABC):
    name: str
    is_peer = False
    limit: float = 0  # the seconds after which a peer's timed run is stopped

    def takes(self, case: Case) -> bool:
        return not (case.is_merge_on_read or case.is_csv or case.workload.is_loaded_by_spark)

    @abstractmethod
    def run(self, case: Case, folder: Path) -> Run:
        """Does the case once in `folder`, which does not exist yet and is deleted afterwards."""

    @abstractmethod
    def version(self) -> str: ...


class TableWriter(Contestant):
    def __init__(self, work: Path) -> None:
        self.work = work / self.name

    @abstractmethod
    def write(self, case: Case, table: Path, *, load: bool) -> Run: ...

    @abstractmethod
    def checksum(self, case: Case, table: Path) -> Checksum: ...

    def loaded(self, case: Case) -> Path:
        """The contestant's own table of the workload's rows."""
        table = self.work / case.workload.table_name
        if not table.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            partial = table.with_name("loading")
            shutil.rmtree(partial, ignore_errors=True)
            self.write(case, partial, load=True)
            partial.rename(table)
        return table

    def run(self, case: Case, folder: Path) -> Run:
        if not case.is_load:
            shutil.copytree(self.loaded(case), folder, copy_function=link_or_copy)
        bytes_before = folder_bytes(folder)
        os.sync()
        run = self.write(case, folder, load=case.is_load)
        require_rows(self.checksum(case, folder), case.expected)
        kept = self.work / case.workload.table_name
        if case.is_load and not case.is_csv and not kept.exists():
            shutil.copytree(folder, kept, copy_function=link_or_copy)
        return replace(run, written_bytes=folder_bytes(folder) - bytes_before)


class HudiWriter(TableWriter):
    def takes(self, case: Case) -> bool:
        return not (case.is_csv or case.workload.is_loaded_by_spark)

    def checksum(self, case: Case, table: Path) -> Checksum:
        if case.is_merge_on_read and not case.is_load:
            return scanned_checksum(case, table)
        return case.checksum(hudi_snapshot(table))


class Lochan(HudiWriter):
    name = "lochan"
    flags: tuple[str, ...] = ()

    def takes(self, case: Case) -> bool:
        return True

    def loaded(self, case: Case) -> Path:
        if case.workload.is_loaded_by_spark:
            return self.work.with_name("hudi-spark") / case.workload.table_name
        return super().loaded(case)

    def write(self, case: Case, table: Path | str, *, load: bool) -> Run:
        if not load:
            adopting = ["--index=bloom", "--timeline-zone=UTC"] * case.workload.is_loaded_by_spark
            return run_lochan("upsert", table, case.batch, *adopting, *self.flags)[0]
        layout = ["--key", case.workload.key, "--order-by", case.workload.ordering]
        layout += ["--type", case.workload.table_type, "--index", case.workload.index]
        if case.workload.partition:
            layout += ["--partition", case.workload.partition]
        rows = case.batch if case.is_csv else case.load
        return run_lochan("insert", table, rows, "--bulk", *layout, *self.flags)[0]

    def version(self) -> str:
        return run_lochan("--version")[1].strip()


class LochanOneThread(Lochan):
    name = "lochan-1-thread"
    flags = ("--threads=1",)

    def takes(self, case: Case) -> bool:
        return case.name in ("load", "spread")


class LochanDeltas(Lochan):
    name = "lochan-deltas"
    flags = ("--set=lochan.parquet.delta.encodings=true",)

    def takes(self, case: Case) -> bool:
        return case.name in ("load", "spread")


class LochanPython(HudiWriter):
    """The command's write as a call of the package, on the same file."""

    name = "python"
    reads_first = False

    def write(self, case: Case, table: Path, *, load: bool) -> Run:
        layout = case.workload
        job = {"table": table, "reads_first": self.reads_first, "operation": "upsert"}
        job["rows"] = case.load if load else case.batch
        if load:
            job |= {"operation": "insert", "bulk": True, "key": layout.key, "index": layout.index}
            job |= {"partition": layout.partition, "order_by": layout.ordering}
            job["type"] = layout.table_type
        script = str(Path(__file__).with_name("python_write.py"))
        run, seconds = run_process([sys.executable, script, json.dumps(job, default=str)])
        return replace(run, seconds=float(seconds))

    def version(self) -> str:
        return f"Python {platform.python_version()}"


class LochanFrame(LochanPython):
    """The same, on rows that pyarrow has read beforehand."""

    name = "python-frame"
    reads_first = True

    def version(self) -> str:
        return f"frames of pyarrow {version('pyarrow')}"


class Baseline(Contestant):
    """Works on those files of lochan's loaded table that the write must replace."""

    def __init__(self, lochan: Lochan) -> None:
        self.lochan = lochan
        self.files: dict[str, list[Path]] = {}

    def takes(self, case: Case) -> bool:
        return not (case.is_merge_on_read or case.is_csv)

    @abstractmethod
    def process(self, case: Case, files: list[Path], output: Path) -> Run: ...

    def run(self, case: Case, folder: Path) -> Run:
        if case.name not in self.files:
            self.files[case.name] = case.files_hit(hudi_snapshot(self.lochan.loaded(case)))
        files = self.files[case.name]
        folder.mkdir()
        os.sync()
        run = self.process(case, files, folder)
        for file in files:
            if pq.read_metadata(folder / file.name).num_rows != pq.read_metadata(file).num_rows:
                raise RunFailed(f"rows of {file.name} are missing")
        return replace(run, written_bytes=folder_bytes(folder))


class Copy(Baseline):
    name = "copy"

    def process(self, case: Case, files: list[Path], output: Path) -> Run:
        return run_job("copy", files=files, output=output)

    def version(self) -> str:
        return f"Python {sys.version.split()[0]}"


class ReEncode(Baseline):
    name = "re-encode"

    def process(self, case: Case, files: list[Path], output: Path) -> Run:
        layout = case.workload
        names = [name for each in layout.few_valued for name in fnmatch.filter(case.columns, each)]
        return run_job(
            "re_encode", files=files, output=output, few_valued=names, codec=layout.codec
        )

    def version(self) -> str:
        return f"pyarrow {version('pyarrow')}"
