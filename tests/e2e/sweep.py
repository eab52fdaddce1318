"""Operations on small tables of every kind, and what must hold after one of them met a fault."""

import shutil
from dataclasses import dataclass

from faults import COMMITTING, NON_BLOCKING, OK, ON_INSTANT, FaultyTable

STORED = "1,a,old 2,b,old 4,a,old"
BATCH = "1,a,new 3,c,new"
APPLIED = "1,a,new 2,b,old 3,c,new 4,a,old"
# It names every key, so that an index which lost or misplaced one doubles it.
NEXT = "1,a,next 2,b,next 3,c,next 4,a,next"
METADATA = "hoodie.metadata.enable=true"
UNTENDED = ["hoodie.clean.automatic=false", "hoodie.compact.inline=false"]
EAGER = [
    "hoodie.clean.policy=KEEP_LATEST_COMMITS",
    "hoodie.clean.commits.retained=1",
    "hoodie.keep.min.commits=2",
    "hoodie.keep.max.commits=3",
    "hoodie.compact.inline.max.delta.commits=2",
    "hoodie.metadata.compact.max.delta.commits=2",
]
GLOBAL = ["global-bloom", "global-simple", "record", "global-state"]
OF_LOGS = ["consistent-bucket", "non-blocking-bucket"]
INDEXES = ["bloom", "simple", "bucket", *OF_LOGS, "partitioned-record", "state", *GLOBAL]


@dataclass(frozen=True)
class Scenario:
    deed: str
    table_type: str
    index: str
    has_metadata: bool

    def __str__(self):
        return f"{self.deed}-{self.table_type}-{self.index}" + "-metadata" * self.has_metadata

    def is_possible(self):
        needs_logs = self.deed == "compact" or self.index in OF_LOGS
        return not (
            (needs_logs and self.table_type == "cow")
            or ("record" in self.index and not self.has_metadata)
            or (self.deed == "move" and self.index not in GLOBAL)
        )

    def layout(self):
        index = self.index.replace("global-state", "state").removeprefix("non-blocking-")
        settings = [f"type={self.table_type}", f"index={index}"]
        settings += [f"index.global.enabled={self.index in GLOBAL}".lower()] * (index == "state")
        settings += ["buckets=2"] * ("bucket" in index)
        settings += ["table-version=9"] * (index == "partitioned-record")
        settings += [NON_BLOCKING] * (self.index == "non-blocking-bucket")
        return settings + [METADATA] * self.has_metadata


WRITES = ["create", "upsert", "move", "delete", "after-a-kill"]
OTHERS = ["insert", "overwrite", "tend", "compact", "cluster", "clean", *ON_INSTANT, "reindex"]
SCENARIOS = [
    scenario
    for deed in WRITES + OTHERS
    for table_type in ("cow", "mor")
    for index in (INDEXES if deed in WRITES else ["bloom", "record"])
    for has_metadata in (False, True)
    if (scenario := Scenario(deed, table_type, index, has_metadata)).is_possible()
]


class SweptTable(FaultyTable):
    """A table made ready for a scenario's deed, which takes its rows from `before` to `after`."""

    def __init__(self, lochan, folder, scenario):
        self.disk = folder / "disk"
        self.disk.mkdir()
        super().__init__(lochan, self.disk / "orders")
        self.original = folder / "original"
        self.operation, self.operand, self.settings = "upsert", BATCH, []
        self.before, self.after = STORED, APPLIED
        self.layout = scenario.layout()
        self._prepare(scenario.deed)
        shutil.copytree(self.disk, self.original)

    def _commit(self, rows, *settings, **options):
        done = self.run("none", 0, rows, *settings, **options)
        assert done.returncode == OK, done.stderr

    def _prepare(self, deed):
        if deed == "create":
            self.before, self.after, self.settings = "", BATCH, self.layout
            return
        small = "hoodie.parquet.small.file.limit=0"
        self._commit("1,a,old 2,b,old", *self.layout, *(EAGER if deed == "tend" else UNTENDED))
        self._commit("4,a,old", small)
        if deed == "move":
            self.operand, self.after = "1,b,new", "1,b,new 2,b,old 4,a,old"
        elif deed == "delete":
            self.operation, self.after = deed, "2,b,old 4,a,old"
        elif deed == "after-a-kill":
            self.run("kill", COMMITTING.replace("*", "*/orders/.hoodie/timeline/*"), NEXT)
        elif deed == "insert":
            self.operation, self.operand = deed, "3,c,new"
            self.after = "1,a,old 2,b,old 3,c,new 4,a,old"
        elif deed == "overwrite":
            self.operation, self.after = deed, "1,a,new 2,b,old 3,c,new"
        elif deed == "tend":
            for _ in range(3):
                self._commit(STORED)
        elif deed != "upsert":
            self._prepare_service(deed)

    def _prepare_service(self, deed):
        self.operation, self.operand, self.before = deed, "", APPLIED
        stored = self._last_commit()
        self._commit(BATCH)
        if deed == "clean":
            self._commit("", operation="cluster")
            for _ in range(2):
                self._commit(APPLIED)
            self.settings = EAGER[:2]
        elif deed == "reindex":
            self.settings = ["index=bucket", "buckets=2"]
        elif deed == "savepoint":
            self.operand = stored
        elif deed == "restore":
            self._commit(stored, operation="savepoint")
            self._commit("2,b,new")
            self.before = APPLIED.replace("2,b,old", "2,b,new")
            self.operand, self.after = stored, STORED
        elif deed == "rollback":
            self.operand, self.after = self._last_commit(), STORED

    def _last_commit(self):
        return max(name[:17] for name in self.instant_files() if name.endswith("commit"))

    def reset(self):
        shutil.rmtree(self.disk)
        shutil.copytree(self.original, self.disk)

    def attempt(self, fault, when):
        return self.run(fault, when, self.operand, *self.settings, operation=self.operation)

    def assert_sound(self, *allowed):
        """The table holds one of these sets of rows, and the next write needs no help."""
        exists = (self.path / ".hoodie" / "hoodie.properties").exists()
        rows = self.rows() if exists else ""
        assert rows in allowed, "wrong rows"
        if self.operation == "restore":  # the one deed that must be finished before a write
            self._commit(self.operand, operation="restore")
        self._commit(NEXT, *([] if self.before else self.layout))
        assert self.rows() == NEXT
        findings = self.lochan.json("check", self.path, status=None)["findings"]
        pending = self.pending()
        left = {name[:17]: name[18:] for name in self.instant_files() if name[:17] in pending}
        # Such a plan is in no writer's way, and waits for its service.
        assert all(
            state.startswith(("compaction", "clean", "savepoint")) for state in left.values()
        )
        assert [each for each in findings if each["place"] not in left] == []
        return rows
