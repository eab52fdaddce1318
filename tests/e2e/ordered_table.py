"""A table of non-blocking writers, whose rows have an ordering value."""

from faults import FILE_WRITTEN, NON_BLOCKING, OK, FaultyTable

MODE = ["--type=mor", "--index=bucket", "--buckets=2", f"--set={NON_BLOCKING}"]
OPTIMISTIC = "hoodie.write.concurrency.mode=optimistic_concurrency_control"
MANUAL = "--set=hoodie.compact.inline=false"
METADATA = [
    "--set=hoodie.metadata.enable=true",
    "--set=hoodie.metadata.index.column.stats.enable=true",
    "--set=hoodie.metadata.index.partition.stats.enable=true",
]
# The odd ids share a bucket.
STORED = "1,a,10,old 3,a,10,old"


class OrderedTable(FaultyTable):
    header = "id,p,ts,v"

    def step(self, text):
        """Runs "OPERATION ROW..."; `erase` takes keys alone, and `patch` rows without `v`."""
        name = text.partition(" ")[0]
        if name in ("compact", "schedule"):
            return self.lochan("compact", self.path, *["--schedule"] * (name == "schedule"))
        done = self.finish(self.begin(text, when=None))
        assert done.returncode == OK, done.stderr
        return done

    def begin(self, text, *settings, when=FILE_WRITTEN):
        name, _, rows = text.partition(" ")
        operation, self.header, more = {
            "erase": ("delete", "id,p", []),
            "patch": ("upsert", "id,p,ts", ["missing=keep"]),
            "insert": ("insert", OrderedTable.header, ["drop-duplicates=true"]),
            "overwrite": ("overwrite", OrderedTable.header, [OPTIMISTIC]),
            "optimistic": ("upsert", OrderedTable.header, [OPTIMISTIC]),
        }.get(name, (name, OrderedTable.header, []))
        try:
            if when is None:
                return self.start("none", 0, rows, *more, *settings, operation=operation)
            return self.pause(when, rows, *more, *settings, operation=operation)
        finally:
            del self.header

    def file_ids(self):
        return {file["file_id"] for file in self.lochan.json("files", self.path)["files"]}

    def assert_sound(self):
        assert self.lochan.json("check", self.path, status=None)["findings"] == []
