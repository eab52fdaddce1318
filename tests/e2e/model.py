"""A table as a dict, with the rules of docs/writing.md applied one row at a time."""

import copy
from collections import Counter


class Refused(Exception):
    pass


class Model:
    """Rows are dicts with the key `id`, the partition `p` and the ordering column `ts`."""

    def __init__(self, ordered):
        self.ordered = ordered
        self.rows = {}
        self.written_at = {}
        # For each key that a log deletes: the delete's `ts`, and that log's file id and instant.
        self.logged_deletes = {}
        self.ordered_deletes = {}  # The `ts` of each delete in the write under way.
        self._changed = []

    def copy(self):
        """Rows are never changed in place, so the copies can share them."""
        other = Model(self.ordered)
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        return other

    def wins(self, newer, older):
        return not self.ordered or None in (newer["ts"], older["ts"]) or newer["ts"] >= older["ts"]

    def precombine(self, batch, counts):
        """For each key its winning row, and whether a delete without `ts` cleared its way."""
        winners = {}
        for row in batch:
            key = row["p"], row["id"]
            older, cleared = winners.get(key, (None, False))
            counts["ignored"] += older is not None
            if older is None or self.wins(row, older):
                winners[key] = row, cleared or row["ts"] is None
        return winners

    def put(self, key, row):
        self.rows[key] = {name: row[name] for name in row if name != "_hoodie_is_deleted"}
        self.logged_deletes.pop(key, None)
        self._changed.append(key)

    def upsert(self, batch, blank=None):
        """`blank` has the values of the columns that a new row of a partial batch lacks."""
        counts = Counter()
        for key, (row, cleared) in self.precombine(batch, counts).items():
            stored, is_delete = self.rows.get(key), row.get("_hoodie_is_deleted")
            rival = stored or (not is_delete and self.logged_deletes.get(key))
            if rival and not (cleared or self.wins(row, rival)):
                counts["ignored"] += 1
            elif is_delete:
                if stored and not cleared:
                    self.ordered_deletes[key] = row["ts"]
                counts["deleted" if self.rows.pop(key, None) else "not_found"] += 1
            else:
                counts["updated" if stored else "inserted"] += 1
                self.put(key, {**(stored or blank or {}), **row})
        return counts

    def delete(self, batch):
        return self.upsert([{"ts": None, **row, "_hoodie_is_deleted": True} for row in batch])

    def insert(self, batch, drop_duplicates):
        counts = Counter()
        winners = self.precombine(batch, counts)
        counts["ignored"] += len(winners.keys() & self.rows.keys())
        if counts["ignored"] and not drop_duplicates:
            raise Refused
        for key, (row, _) in winners.items():
            if key not in self.rows:
                counts["inserted"] += 1
                self.put(key, row)
        return counts

    def delete_where(self, condition):
        before = len(self.rows)
        self.rows = {key: row for key, row in self.rows.items() if not condition(row)}
        return Counter(deleted=before - len(self.rows))

    def overwrite(self, batch, everything):
        partitions = {row["p"] for row in batch}
        counts = self.delete_where(lambda row: everything or row["p"] in partitions)
        return counts + self.insert(batch, drop_duplicates=True)

    def commit(self, instant):
        self.written_at.update(dict.fromkeys(self._changed, instant))
        self._changed, self.ordered_deletes = [], {}
