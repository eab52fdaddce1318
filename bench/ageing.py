"""What a small commit costs on a young table and on an old one, with the default services."""

import os
import random
import shutil
import statistics
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from contestants import require_rows, run_lochan

YOUNG = 50
WINDOW = 50  # Ten compactions and several archivals fall in it.
TABLE_ROWS = 10_000
BATCH_ROWS = 100
PARTITIONS = 4
HEADER = f"""\
| Type | Old commit | Median ms at {YOUNG} | Old | Ratio | Mean ms at {YOUNG} | Old | Ratio |
|---|--:|--:|--:|--:|--:|--:|--:|"""


class AgeingTable:
    """Its size stays the same, so that only its age can change the cost of a commit."""

    def __init__(self, path: Path, table_type: str) -> None:
        self.path = path
        self.commits = 0
        self.written_by: dict[int, int] = {}
        layout = ["--key=id", "--partition=part", "--order-by=ts", f"--type={table_type}"]
        self._upsert(list(range(TABLE_ROWS)), *layout)

    def _upsert(self, ids: list[int], *flags: str) -> float:
        self.commits += 1
        self.written_by.update(dict.fromkeys(ids, self.commits))
        parts = [key % PARTITIONS for key in ids]
        batch = self.path.with_suffix(".parquet")
        pq.write_table(pa.table({"id": ids, "part": parts, "ts": [self.commits] * len(ids)}), batch)
        return run_lochan("upsert", self.path, batch, *flags)[0].seconds

    def commit(self) -> float:
        return self._upsert(random.Random(self.commits).sample(range(TABLE_ROWS), BATCH_ROWS))

    def verify(self) -> None:
        lines = run_lochan("scan", self.path, "--columns=id,ts", "--format=csv")[1].splitlines()
        expected = [f"{key},{commit}" for key, commit in self.written_by.items()]
        wrong = len(set(expected) - set(lines))
        require_rows(f"{len(lines) - 1} with {wrong} wrong", f"{TABLE_ROWS} with 0 wrong")


def measure(table_type: str, work: Path, age: int) -> str:
    """A row for HEADER. The tables take turns, so that a slow minute falls on both."""
    tables = [AgeingTable(work / f"{name}-{table_type}", table_type) for name in ("young", "old")]
    for table, middle in zip(tables, (YOUNG, age), strict=True):
        print(f"ageing, {table_type}: going to commit {middle}", file=sys.stderr)
        while table.commits < middle - WINDOW // 2:
            table.commit()
    os.sync()
    young, old = zip(*([table.commit() for table in tables] for _ in range(WINDOW)), strict=True)
    for table in tables:
        table.verify()
        shutil.rmtree(table.path)
    cells = [table_type, str(age)]
    for average in (statistics.median, statistics.mean):
        cells += [f"{average(young) * 1000:.1f}", f"{average(old) * 1000:.1f}"]
        cells.append(f"{average(old) / average(young):.2f}")
    return f"| {' | '.join(cells)} |"
