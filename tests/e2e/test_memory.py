"""Operations on far more than `--memory` keep to it, by the peak that the kernel saw."""

import json
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from command import THOROUGH, TIMEOUT_SECONDS

pytestmark = pytest.mark.plain_build

MIB = 1 << 20
CAP = (256 if THOROUGH else 64) * MIB
# A quarter more, as in the benchmark. A small cap cannot shrink the batches and pages at hand.
MOST = CAP + max(CAP // 4, 40 * MIB)
MANY = CAP // 80  # narrow rows: their keys alone take twice the cap
WIDE_BYTES = 4000


class Capped:
    """Runs commands on a table, and checks the peak of each."""

    def __init__(self, lochan, table):
        self.lochan, self.table = lochan, table

    def run(self, operation, *args):
        """GNU time starts the command, because a child of pytest would inherit its peak."""
        peak = self.lochan.folder / "peak"
        command = self.lochan.command(operation, self.table, *args, f"--memory={CAP}")
        if not any(word.startswith("--threads") for word in command):
            command.append("--threads=2")
        timed = ["time", "-f", "%M", "-o", peak, *command]
        done = subprocess.run(timed, capture_output=True, text=True, timeout=10 * TIMEOUT_SECONDS)
        assert done.returncode == 0, done.stderr
        peak_bytes = int(peak.read_text()) * 1024
        assert peak_bytes < MOST, f"{' '.join(command)} took {peak_bytes // MIB} MiB"
        return done.stdout

    def __call__(self, operation, *args):
        return json.loads(self.run(operation, *args, "--json"))

    def batch(self, rows):
        """The pages of an input are outside the cap, so they are kept small."""
        options = {"data_page_size": 1 << 16, "write_batch_size": 64, "row_group_size": 1 << 16}
        return self.lochan.batch(rows, use_dictionary=False, compression="none", **options)

    def expect(self, rows):
        output = self.lochan.folder / "scanned.parquet"
        self.run("scan", "-o", output)
        found = pq.read_table(output).select(rows.column_names).sort_by("id")
        assert found.cast(rows.schema).equals(rows.sort_by("id"))


@pytest.fixture
def capped(lochan, table):
    return Capped(lochan, table)


def random_bytes(count, width, seed):
    values = pa.py_buffer(np.random.default_rng(seed).bytes(count * width))
    return pa.Array.from_buffers(pa.binary(width), count, [None, values]).cast(pa.binary())


def rows_of(count, width, ts, partitions=1):
    """The same keys in another order for each `ts`."""
    ids = np.random.default_rng(ts).permutation(count)
    columns = {"id": ids, "ts": np.full(count, ts), "p": ids % partitions}
    return pa.table({**columns, "value": random_bytes(count, width, ts)})


LAYOUT = ["--key=id", "--order-by=ts", "--partition=p"]


def test_one_row_or_none_in_a_large_table(capped):
    """Case 15. The long form has a table of 2 GB."""
    count = (8 if THOROUGH else 2) * CAP // WIDE_BYTES
    rows = rows_of(count, WIDE_BYTES, 1)
    capped("insert", capped.batch(rows), "--bulk", *LAYOUT, "--type=mor")
    files = set(capped.table.glob("0/*"))
    assert sum(file.stat().st_size for file in files) > count * WIDE_BYTES

    nothing = capped("upsert", capped.batch(rows.slice(0, 0)))
    assert (nothing["files_written"], nothing["instant"]) == (0, None)
    assert set(capped.table.glob("0/*")) == files

    changed = rows_of(1, WIDE_BYTES, 2)
    one = capped("upsert", capped.batch(changed))
    assert (one["updated"], one["files_written"]) == (1, 1)
    assert capped("compact")["files_written"] == 1
    assert len(set(capped.table.glob("0/*.parquet")) - files) == 1
    capped.expect(pa.concat_tables([rows.filter(pc.field("id") != 0), changed]))


# The partitions, and the flags. Each has its own way of holding keys.
TABLES = {
    "one partition": (1, []),
    "record": (3, ["--index=record"]),
    "many threads": (12, ["--threads=8"]),
    "global-bloom": (3, ["--index=global-bloom"]),
    "bucket": (1, ["--index=bucket", "--buckets=3"]),
}


@pytest.mark.parametrize("kind", list(TABLES) if THOROUGH else ["one partition"])
def test_batches_of_many_keys(capped, kind):
    partitions, flags = TABLES[kind]
    first, second = (rows_of(MANY, 8, ts, partitions) for ts in (1, 2))
    assert capped("upsert", capped.batch(first), *LAYOUT, *flags)["inserted"] == MANY
    assert capped("upsert", capped.batch(second), *flags)["updated"] == MANY
    doomed = second.filter(pc.field("id") >= 1000).select(["id", "p"])
    assert capped("delete", capped.batch(doomed), *flags)["deleted"] == MANY - 1000
    capped.expect(second.filter(pc.field("id") < 1000))


def test_wide_rows_are_replaced_sorted_and_overwritten(capped):
    count = 2 * CAP // WIDE_BYTES
    first, second = (rows_of(count, WIDE_BYTES, ts) for ts in (1, 2))
    # Such rows take next to nothing in a file, so that one row group has them all.
    blank = first.set_column(3, "value", pa.repeat(bytes(WIDE_BYTES), count))
    capped("insert", capped.batch(blank), *LAYOUT)
    batch = capped.batch(second)
    assert capped("upsert", batch)["updated"] == count
    capped("cluster", "--sort-by=id")
    capped.expect(second)
    assert capped("overwrite", batch)["inserted"] == count


def test_logs_larger_than_the_cap(capped):
    count, width = MANY // 2, 300
    first, second, third = (rows_of(count, width, ts) for ts in (1, 2, 3))
    blank = first.set_column(3, "value", pa.repeat(bytes(width), count))
    capped("insert", capped.batch(blank), *LAYOUT, "--type=mor")
    assert capped("upsert", capped.batch(second))["updated"] == count
    assert sum(log.stat().st_size for log in capped.table.glob("0/.*.log.*")) > 2 * CAP
    capped.expect(second)
    capped("compact")
    assert capped("delete", "--where=id >= 10")["deleted"] == count - 10
    # Rows that follow such a delete cannot go to a log.
    assert capped("upsert", capped.batch(third))["inserted"] == count - 10
    capped.expect(third)


def test_indexes_are_built_and_checked(capped):
    capped("insert", capped.batch(rows_of(MANY, 8, 1, 3)), "--bulk", *LAYOUT)
    capped("reindex", "--index=record")
    capped("check")
    capped("reindex", "--index=bucket", "--buckets=2")
    assert capped("delete", "--where=id >= 10")["deleted"] == MANY - 10
    capped.expect(rows_of(MANY, 8, 1, 3).filter(pc.field("id") < 10))


def test_a_stream_larger_than_the_cap(capped):
    count, text = 2 * CAP // 1000, "x" * 1000
    lines = capped.lochan.folder / "lines.jsonl"
    lines.write_text("".join(f'{{"id": {n // 2}, "text": "{n}{text}"}}\n' for n in range(count)))
    capped.run("ingest", "--from", lines, "--once", "--key=id", "--type=mor")
    ids = range((count + 1) // 2)
    texts = [f"{min(2 * id + 1, count - 1)}{text}" for id in ids]
    capped.expect(pa.table({"id": ids, "text": texts}))
