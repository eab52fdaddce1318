"""Looks at a table's files, and edits its properties as another writer might."""

import re

import pyarrow.parquet as pq

WRITE = "hoodie.datasource.write."


def settings(entries):
    return [f"--set={name}={value}" for name, value in entries.items()]


def properties_file(table):
    return table / ".hoodie" / "hoodie.properties"


def properties(table):
    lines = properties_file(table).read_text().splitlines()
    entries = (line.split("=", 1) for line in lines if not line.startswith("#"))
    return {name: re.sub(r"\\(.)", r"\1", value) for name, value in entries}


def edit_properties(table, changes=None, without=()):
    """Drops the keys that start with any of `without`."""
    entries = {k: v for k, v in properties(table).items() if not k.startswith(tuple(without))}
    entries.update(changes or {})
    properties_file(table).write_text("".join(f"{k}={v}\n" for k, v in entries.items()))


def disown(table, changes=None):
    """Leaves only the properties that Hudi 1.0.2 records."""
    edit_properties(table, changes, without=["lochan.", "hoodie.write."])


def snapshot(folder):
    """Every file's content, to show that nothing has changed."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def footers(lochan, table):
    return [pq.read_metadata(table / file["path"]) for file in lochan.json("files", table)["files"]]


def stored(lochan, table, meta_column):
    return sorted(lochan.scan(table, "--meta")["_hoodie_" + meta_column].to_pylist())
