"""The corpus's tables, which Hudi on Spark wrote. A name is like "mor-v8_trips_8i3u1d"."""

import json
import zipfile


def names(corpus, pattern):
    found = sorted(path.stem for path in (corpus / "hudi-tables").glob(f"{pattern}.zip"))
    assert found
    return found


def unpack(corpus, name, folder):
    """Returns the table's root."""
    with zipfile.ZipFile(corpus / "hudi-tables" / f"{name}.zip") as archive:
        archive.extractall(folder / name)
    return folder / name / name.split("-", 1)[1]


def spelled(rows):
    """A list of rows in a form that compares regardless of their order."""
    return sorted(json.dumps(row, default=str, sort_keys=True) for row in rows)
