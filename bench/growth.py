"""What a table ten times as large costs, and one whose files have been spliced many times."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import orders
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import scans
from cases import Case
from contestants import Lochan, Run, hudi_snapshot, link_or_copy, require_rows, run_lochan

MOST_LARGE_RUNS = 3
WORN_DAYS = 3
WORN_SCANS = 21  # They are short.
# Shares of the rows in each commit.
ADVANCED, REWRITTEN, REPLACED = 0.008, 0.001, 0.001
KEEP_ONE_VERSION = [
    "--set=hoodie.clean.policy=KEEP_LATEST_FILE_VERSIONS",
    "--set=hoodie.clean.fileversions.retained=1",
]


def measure_scale(
    folder: Path, rows: int, work: Path, repetitions: int
) -> Iterator[tuple[str, dict[str, list[Run]]]]:
    sizes = {Lochan.name: rows, "tenfold": rows * 10}
    writers = {who: Lochan(work / f"scale-{who}") for who in sizes}
    for name in ("load", "spread"):
        cases = {who: Case(name, folder, size) for who, size in sizes.items()}
        runs: dict[str, list[Run]] = {who: [] for who in sizes}
        for who in [*sizes] * min(repetitions, MOST_LARGE_RUNS):
            runs[who].append(writers[who].run(cases[who], work / "scale"))
            shutil.rmtree(work / "scale")
            print(f"scale-{name}, {who}: {runs[who][-1].seconds:.3f} s", file=sys.stderr)
        yield f"scale-{name}", runs
    for writer in writers.values():
        shutil.rmtree(writer.work)


class Wear:
    """The newest days of the orders, whose files are as large as in the whole table."""

    def __init__(self, rows: int) -> None:
        self.rng, self.whole_rows = np.random.default_rng(1), rows
        self.positions = np.arange(rows - rows * WORN_DAYS // orders.DAYS, rows)
        self.rows = orders.make_orders(self.positions, rows, self.rng)
        self.next_position = rows

    def fresh(self, positions: np.ndarray) -> pa.Table:
        return orders.make_orders(positions, self.whole_rows, self.rng)

    def step(self) -> pa.Table:
        """Changes the rows, and gives the batch that does the same."""
        count = len(self.rows)
        sizes = [max(round(count * share), 1) for share in (ADVANCED, REWRITTEN, REPLACED)]
        chosen = self.rng.choice(count, sum(sizes), replace=False)
        advanced, rewritten, deleted = np.split(chosen, np.cumsum(sizes)[:2])
        new = self.next_position + np.arange(len(deleted))
        self.next_position += len(new)
        parts = [orders.advance(self.rows.take(advanced), self.rng)]
        live = pa.concat_tables([*parts, self.fresh(self.positions[rewritten]), self.fresh(new)])
        batch = pa.concat_tables([live, self.rows.take(deleted)])
        self.positions[deleted] = new
        places = np.arange(count)
        places[chosen] = count + np.arange(len(chosen))
        self.rows = pa.concat_tables([self.rows, live]).take(places)
        return batch.append_column("_hoodie_is_deleted", [np.arange(len(batch)) >= len(live)])


def measure_wear(case: Case, rows: int, work: Path, commits: int) -> dict[str, list[Run]]:
    """The last commit is made twice: by a splice, and on a copy by encoding every file anew.
    A run's `written_bytes` is the size of the files that it scans."""
    wear, batch = Wear(rows), work / "wear.parquet"
    tables = {Lochan.name: work / "worn-fresh", "spliced": work / "worn-spliced"}
    pq.write_table(wear.rows, batch)
    layout = ["--key=order_id", "--partition=dt", *KEEP_ONE_VERSION]
    run_lochan("insert", tables["spliced"], batch, "--bulk", *layout)
    for commit in range(1, commits + 1):
        pq.write_table(wear.step(), batch)
        if commit == commits:
            shutil.copytree(tables["spliced"], tables[Lochan.name], copy_function=link_or_copy)
            run_lochan("upsert", tables[Lochan.name], batch, "--set=lochan.write.splice=false")
        run_lochan("upsert", tables["spliced"], batch)
    require_rows(pc.count_distinct(wear.rows["order_id"]).as_py(), len(wear.rows))
    pq.write_table(wear.rows, batch)
    by_table = {who: scans.by_lochan(table) for who, table in tables.items()}
    scanned = scans.take_turns(by_table, [batch], WORN_SCANS)
    for who, table in tables.items():
        files = hudi_snapshot(table)
        require_rows(case.checksum(files), case.checksum([batch]))
        size = sum(file.stat().st_size for file in files)
        scanned[who] = [replace(run, written_bytes=size) for run in scanned[who]]
        shutil.rmtree(table)
    return scanned
