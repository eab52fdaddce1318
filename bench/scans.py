"""Scans of a whole table into Arrow: beside pyarrow, and through logs beside their compaction."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
from cases import Case
from contestants import (
    LOCHAN,
    Lochan,
    Run,
    RunFailed,
    hudi_snapshot,
    link_or_copy,
    require_rows,
    run_job_with_output,
    run_lochan,
    run_process,
    scanned_checksum,
)

LAYERS = 5
SUMMED = "ts"

# A scan gives its cost, and prints its count of rows and the sum of SUMMED.
Scan = Callable[[], tuple[Run, str]]


def by_lochan(table: Path) -> Scan:
    return partial(run_process, [str(Path(LOCHAN).with_name("scan_arrow")), str(table), SUMMED])


def take_turns(scans: dict[str, Scan], files: list[Path], repetitions: int) -> dict[str, list[Run]]:
    """Each scan must give the newest row of each order in `files`."""
    query = f"""
        SELECT count(*), sum(newest) FROM (
            SELECT max({SUMMED}) AS newest FROM read_parquet($files) GROUP BY order_id)"""
    rows, total = duckdb.execute(query, {"files": list(map(str, files))}).fetchall()[0]
    runs: dict[str, list[Run]] = {name: [] for name in scans}
    for _ in range(repetitions):
        for name, scan in scans.items():
            run, printed = scan()
            require_rows(printed.strip(), f"{rows} {total % 2**64}")
            print(f"scan, {name}: {run.seconds:.3f} s", file=sys.stderr)
            runs[name].append(run)
    return runs


def write_layer(load: Path, number: int, folder: Path) -> Path:
    """As the batch of `spread`, but each layer changes another 1% of the orders."""
    path = folder / f"layer-{number}.parquet"
    draw = f"md5_number_lower(concat(order_id, '/{number}'))"
    query = f"""
        SELECT * REPLACE (ts + {number} * 3600000 AS ts, 'stage {number}' AS status)
        FROM read_parquet($load) WHERE {draw} % 100 = 0 ORDER BY {draw}"""
    duckdb.execute(f"COPY ({query}) TO $path", {"load": str(load), "path": str(path)})
    return path


def measure(case: Case, work: Path, repetitions: int) -> Iterator[tuple[str, dict[str, list[Run]]]]:
    """`case` is one on a merge-on-read table of orders. Yields each comparison's name and runs."""
    loaded = Lochan(work).loaded(case)
    same_files = {"files": hudi_snapshot(loaded), "columns": case.columns, "summed": SUMMED}
    plain: dict[str, Scan] = {
        Lochan.name: by_lochan(loaded),
        "pyarrow-dataset": partial(run_job_with_output, "scan_dataset", **same_files),
        "pyarrow-files": partial(run_job_with_output, "scan_files", **same_files),
    }
    yield "scan-plain", take_turns(plain, [case.load], repetitions)

    layered, compacted = work / "layered", work / "compacted"
    shutil.copytree(loaded, layered, copy_function=link_or_copy)
    batches = [write_layer(case.load, number + 1, work) for number in range(LAYERS)]
    for batch in batches:
        run_lochan("upsert", layered, batch, "--set=hoodie.compact.inline=false")
    shutil.copytree(layered, compacted, copy_function=link_or_copy)
    run_lochan("compact", compacted)
    expected = case.after(batches)
    for table, layers in ((layered, LAYERS), (compacted, 0)):
        logs = json.loads(run_lochan("files", table, "--json")[1])["logs"]
        if len({log["instant"] for log in logs}) != layers:
            raise RunFailed(f"{table.name} does not have {layers} layers of logs")
        require_rows(scanned_checksum(case, table), expected)
    merging = {Lochan.name: by_lochan(compacted), f"lochan-{LAYERS}-logs": by_lochan(layered)}
    job = {"table": layered, "columns": case.columns, "summed": SUMMED}
    for streams in (False, True):
        name = f"hudi-rs-{LAYERS}-logs{'-streamed' * streams}"
        merging[name] = partial(run_job_with_output, "hudi_scan", **job, streams=streams)
    yield "scan-compacted", take_turns(merging, [case.load, *batches], repetitions)
