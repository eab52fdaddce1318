#!/usr/bin/env python3
"""The workloads of unusual shape.

    shapes.py wide|nested DIR [--rows 500000] [--seed 1]

writes these Parquet files (key id, no partition, ordering ts):

    load    every row: wide has 200 columns, and nested a list of 384 floats
    spread  1% of the rows, with new values in three columns, or a new list

Needs numpy and pyarrow.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WIDE_COLUMNS, WIDE_CHANGES = 198, 3
DIMENSIONS = 384
LABELS = pa.array([f"label-{n}" for n in range(50)])


def wide_values(count: int, rng: np.random.Generator, columns: int) -> dict[str, pa.Array]:
    kinds = {
        "label": lambda: LABELS.take(rng.integers(0, len(LABELS), count)),
        "price": lambda: pa.array(np.round(rng.lognormal(4, 1, count), 2)),
        "total": lambda: pa.array(rng.integers(0, 10**7, count), mask=rng.random(count) < 0.3),
        "grade": lambda: pa.array(rng.integers(0, 10, count, dtype=np.int32)),
    }
    names = [list(kinds)[number % len(kinds)] for number in range(columns)]
    return {f"{name}_{number}": kinds[name]() for number, name in enumerate(names)}


def make_values(shape: str, count: int, rng: np.random.Generator, *, load: bool) -> pa.Table:
    if shape == "wide":
        return pa.table(wide_values(count, rng, WIDE_COLUMNS if load else WIDE_CHANGES))
    floats = rng.standard_normal(count * DIMENSIONS, dtype=np.float32)
    offsets = np.arange(count + 1, dtype=np.int32) * DIMENSIONS
    return pa.table({"embedding": pa.ListArray.from_arrays(offsets, floats)})


def workloads(shape: str, rows: int, seed: int) -> dict[str, pa.Table]:
    rng = np.random.default_rng(seed)
    load = make_values(shape, rows, rng, load=True)
    load = load.add_column(0, "id", [np.arange(rows)]).add_column(1, "ts", [np.arange(rows)])
    batch = load.take(rng.choice(rows, max(rows // 100, 1), replace=False))
    changes = make_values(shape, len(batch), rng, load=False)
    changes = changes.append_column("ts", [rows + np.arange(len(batch))])
    for name in changes.column_names:
        batch = batch.set_column(batch.schema.get_field_index(name), name, changes[name])
    return {"load": load, "spread": batch}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a wide or a nested workload.")
    parser.add_argument("shape", choices=["wide", "nested"])
    parser.add_argument("dir", type=Path)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.dir.mkdir(parents=True, exist_ok=True)
    for name, table in workloads(args.shape, args.rows, args.seed).items():
        path = args.dir / f"{name}.parquet"
        pq.write_table(table, path, compression="zstd", row_group_size=50_000)


if __name__ == "__main__":
    main()
