#!/usr/bin/env python3
"""The random-key workload, where key ranges prune nothing.

    uuids.py DIR [--rows 10000000] [--seed 1]

writes these Parquet files (key id, no partition, ordering ts):

    load    every row, keyed by a random UUID
    random  10,000 changed rows drawn evenly from the table, and 1,000 new ones

The batch keeps its size whatever --rows is, so it also shows how cost grows with the table.
Needs numpy and pyarrow.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

UPDATES, INSERTS = 10_000, 1_000
HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
CITIES = pa.array([f"city-{n}" for n in range(20)])
STATUSES = pa.array(["requested", "driving", "done", "cancelled"])


def as_strings(rows_of_bytes: np.ndarray) -> pa.Array:
    count, width = rows_of_bytes.shape
    offsets = pa.py_buffer(np.arange(count + 1, dtype=np.int64) * width)
    strings = pa.LargeStringArray.from_buffers(count, offsets, pa.py_buffer(rows_of_bytes))
    return strings.cast(pa.string())


def random_ids(count: int, rng: np.random.Generator) -> pa.Array:
    text = HEX[rng.integers(0, 16, (count, 36), dtype=np.uint8)]
    text[:, [8, 13, 18, 23]] = ord("-")
    text[:, 14] = ord("4")
    return as_strings(text)


def make_rows(
    ids: pa.Array, first_ts: int, words: np.ndarray, rng: np.random.Generator
) -> pa.Table:
    count = len(ids)
    notes = words[rng.integers(0, len(words), (count, 8), dtype=np.uint16)].reshape(count, 64)
    return pa.table(
        {
            "id": ids,
            "ts": first_ts + np.arange(count),
            "city": CITIES.take(rng.integers(0, len(CITIES), count)),
            "fare": np.round(rng.uniform(2.5, 250, count), 2),
            "status": STATUSES.take(rng.integers(0, len(STATUSES), count)),
            "note": as_strings(notes),
        }
    )


def workloads(rows: int, seed: int) -> dict[str, pa.Table]:
    rng = np.random.default_rng(seed)
    words = rng.integers(ord("a"), ord("z") + 1, (512, 8), dtype=np.uint8)
    words[:, 7] = ord(" ")
    ids = random_ids(rows, rng)
    changed = ids.take(rng.choice(rows, UPDATES, replace=False))
    batch = pa.concat_arrays([changed, random_ids(INSERTS, rng)])
    return {"load": make_rows(ids, 0, words, rng), "random": make_rows(batch, rows, words, rng)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the random-key workload.")
    parser.add_argument("dir", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.dir.mkdir(parents=True, exist_ok=True)
    for name, table in workloads(args.rows, args.seed).items():
        pq.write_table(table, args.dir / f"{name}.parquet", compression="zstd")
        print(f"{name}: {len(table)} rows")


if __name__ == "__main__":
    main()
