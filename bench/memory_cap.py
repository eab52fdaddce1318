"""The peak memory of upserts that are many times larger than `--memory`."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
from cases import Case
from contestants import hudi_snapshot, require_rows, run_lochan, scanned_checksum

MIB = 1 << 20
CAP_MIB = 256
LAYOUTS = {
    "30 partitions": ["--partition=dt"],
    "one partition": [],
    "record index": ["--partition=dt", "--index=record"],
    "record index, merge-on-read": ["--partition=dt", "--index=record", "--type=mor"],
}
HEADER = """\
| Table | Step | Seconds | Peak MiB |
|---|---|--:|--:|"""


def changes_of(load: Path) -> Path:
    """Every order an hour later with a new status, in random order."""
    batch = load.with_name("all.parquet")
    if not batch.exists():
        query = """SELECT * REPLACE ('CLOSED' AS status, ts + 3600000 AS ts)
                   FROM read_parquet($load) ORDER BY hash(order_id)"""
        partial = batch.with_suffix(".partial")
        with duckdb.connect(config={"temp_directory": str(load.with_name("sorting"))}) as database:
            rows = database.sql(query, params={"load": str(load)})
            rows.write_parquet(str(partial), compression="zstd")
        partial.rename(batch)
    return batch


def measure(case: Case, work: Path) -> Iterator[str]:
    """Upserts every order into a new table, and then a change to every order."""
    steps = {"inserted": case.load, "updated": changes_of(case.load)}
    expected = {effect: case.checksum([batch]) for effect, batch in steps.items()}
    yield from ("", f"Upserts of {case.expected.rows:,} rows with --memory {CAP_MIB}M:", "", HEADER)
    table = work / "memory"
    for name, layout in LAYOUTS.items():
        flags = ["--key=order_id", "--order-by=ts", *layout, f"--memory={CAP_MIB}M", "--json"]
        for effect, batch in steps.items():
            run, printed = run_lochan("upsert", table, batch, *flags)
            if "--type=mor" in layout:
                require_rows(scanned_checksum(case, table), expected[effect])
            else:
                require_rows(json.loads(printed)[effect], expected[effect].rows)
                require_rows(case.checksum(hudi_snapshot(table)), expected[effect])
            line = f"| {name} | all {effect} | {run.seconds:.1f} | {run.peak_bytes / MIB:.0f} |"
            print(line, file=sys.stderr)
            yield line
        shutil.rmtree(table)
