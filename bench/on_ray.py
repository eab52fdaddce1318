"""An upsert on Ray as its batch grows tenfold: the driver's memory, and where the time goes.

The cluster has two nodes of one CPU. A batch changes orders of all days, and a fifth of it is new.
Each write has a new driver, whose memory is shown before it calls lochan and at its peak.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from cases import Case
from contestants import link_or_copy, require_rows, run_lochan, run_process, scanned_checksum
from indexes import as_row
from orders import make_orders
from ray_cluster import RayCluster

LAYOUT = ["--key=order_id", "--partition=dt", "--order-by=ts"]
FILE_ROWS = 250_000
STORE_BYTES = 400 << 20
STAGES = ["reading", "shuffling", "locating", "placing", "writing"]
STAGES += ["collecting", "indexing", "committing"]
HEADER = f"""\
| Index | Batch rows | Driver MiB before | At its peak | One process s | Ray s | \
{" | ".join(stage.capitalize() for stage in STAGES)} |
|---|{"--:|" * (5 + len(STAGES))}"""


def write_batch(folder: Path, stored: int, count: int) -> list[Path]:
    rng = np.random.default_rng(count)
    new = count // 5
    changed = rng.choice(stored - 1, count - new, replace=False)
    positions = rng.permutation(np.concatenate([changed, stored + np.arange(new)]))
    folder.mkdir()
    for start in range(0, count, FILE_ROWS):
        rows = make_orders(positions[start : start + FILE_ROWS], stored, rng)
        rows = rows.set_column(rows.schema.get_field_index("ts"), "ts", pc.add(rows["ts"], 1))
        pq.write_table(rows, folder / f"{start}.parquet")
    return sorted(folder.iterdir())


def measure_upsert(case: Case, loaded: Path, batch: list[Path], address: str) -> list[str]:
    alone, shared = loaded.with_name("alone"), loaded.with_name("shared")
    for table in (alone, shared):
        shutil.copytree(loaded, table, copy_function=link_or_copy)
    one_process, _ = run_lochan("upsert", alone, *batch)
    driver = str(Path(__file__).with_name("ray_driver.py"))
    run, printed = run_process([sys.executable, driver, address, str(shared), *map(str, batch)])
    expected = case.after(batch)
    for table in (alone, shared):
        require_rows(scanned_checksum(case, table), expected)
        shutil.rmtree(table)
    found = json.loads(printed.splitlines()[-1])
    mebibytes = [found["bytes_before"] / 2**20, run.peak_bytes / 2**20]
    seconds = [one_process.seconds, found["seconds"], *(found.get(stage, 0) for stage in STAGES)]
    return [*(f"{each:.0f}" for each in mebibytes), *(f"{each:.2f}" for each in seconds)]


def measure(case: Case, rows: int, indexes: list[str], work: Path) -> Iterator[str]:
    counts = [rows // 20, rows // 2]
    batches = [write_batch(work / f"batch-{count}", rows, count) for count in counts]
    yield from ("", HEADER)
    with mock.patch.dict(os.environ):
        cluster = RayCluster({}, STORE_BYTES)
        try:
            for index in (name for name in ("bloom", "record") if name in indexes):
                loaded = work / f"ray-{index}"
                run_lochan("insert", loaded, case.load, *LAYOUT, f"--index={index}")
                for count, batch in zip(counts, batches, strict=True):
                    cells = measure_upsert(case, loaded, batch, cluster.address)
                    yield as_row(index, f"{count:,}", *cells)
                shutil.rmtree(loaded)
        finally:
            cluster.stop()
