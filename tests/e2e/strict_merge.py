"""A table's slices merged by Hudi 1.0.2's rules, failing wherever Hudi would fail or double a key.

Hudi compares ordering values only of one Java class. It takes a null, and a delete without a value,
for the int 0, which here stands as None beside a column of any other type.
"""

import log_files
import pyarrow.parquet as pq

KEY = "_hoodie_record_key"


def log_records(path, ordering):
    """Yields key, ordering value and row; the row of a delete is None."""
    for block in log_files.read_blocks(path):
        for record in block.records():
            if block.kind == log_files.DELETE:
                yield record["key"], record["ordering"]["value"] or None, None
            else:
                yield record[KEY], record.get(ordering), record


def merge_slice(base_rows, logs, ordering):
    """`ordering` is None under commit-time ordering."""

    def beats(value, row, older_value):
        return not ordering or (row is None and value is None) or value >= older_value

    latest = {}
    for log in logs:
        for key, value, row in log_records(log, ordering):
            if key not in latest or beats(value, row, latest[key][0]):
                latest[key] = value, row
    for base_row in base_rows:
        record = latest.pop(base_row[KEY], None)
        row = record[1] if record and beats(*record, base_row.get(ordering)) else base_row
        if row:
            yield row
    assert not any(row for _, row in latest.values()), "Hudi's index would miss a key"


def merged_rows(lochan, table, ordering="ts"):
    listed, rows = lochan.json("files", table), []
    for file in listed["files"]:
        logs = [table / log["path"] for log in listed["logs"] if log["file_id"] == file["file_id"]]
        base_rows = pq.ParquetFile(table / file["path"]).read().to_pylist()
        rows += merge_slice(base_rows, logs, ordering)
    return [{name: row[name] for name in row if not name.startswith("_hoodie")} for row in rows]
