"""A small table that remembers its rows after each commit, for tests of what deletes files."""

import shutil
import signal

from faults import OK, FaultyTable, read_avro

MANUAL = ["--set=hoodie.clean.automatic=false", "--set=hoodie.compact.inline=false"]


class PastTable(FaultyTable):
    def __init__(self, lochan, path, *layout):
        super().__init__(lochan, path)
        self.layout = layout
        self.states = {}

    def json(self, command, *args):
        return self.lochan.json(command, self.path, *args)

    def refusal(self, command, *args, status=3):
        before = self.all_files()
        message = self.lochan(command, self.path, *args, status=status).stderr
        assert self.all_files() == before
        return message

    def commit(self, rows, *args, operation="upsert"):
        """Writes, and gives the instant."""
        layout = () if self.path.exists() else self.layout
        batch = self.batch(rows)
        done = self.json(operation, batch, "--key=id", "--partition=p", *layout, *args)
        self.states[done["instant"]] = self.rows()
        return done["instant"]

    def versions(self, count, first=0):
        """Gives row 1 so many new base files, and returns the instant of each."""
        instants = []
        for value in range(first, first + count):
            instant = self.commit(f"1,a,v{value}")
            if "--type=mor" in self.layout:
                instant = self.json("compact")["instant"] or instant
                self.states[instant] = self.rows()
            instants.append(instant)
        return instants

    def rows_at(self, instant):
        done = self.lochan("scan", self.path, "--as-of", instant, status=[0, 3])
        return None if done.returncode else " ".join(sorted(done.stdout.split()[1:]))

    def readable(self):
        """The commits whose states can be read. None may read wrongly."""
        found = {instant: self.rows_at(instant) for instant in self.states}
        assert all(rows in (None, self.states[instant]) for instant, rows in found.items())
        return [instant for instant, rows in found.items() if rows is not None]

    def data_files(self):
        return {name for name in self.all_files() if ".hoodie" not in name}

    def bases(self, partition="a"):
        return sorted(path.name[-25:-8] for path in (self.path / partition).glob("*.parquet"))

    def records(self, pattern):
        return [read_avro(path) for path in sorted(self.timeline.glob(pattern))]

    def kills(self, operation, operand, *settings):
        """Yields after killing the operation at each call that changes a name, from one start."""
        original = self.path.with_name("original")
        shutil.copytree(self.path, original)
        traced = self.run("none", 0, operand, *settings, operation=operation)
        assert traced.returncode == OK, traced.stderr
        for number, call in enumerate(traced.stdout.splitlines(), 1):
            if call.startswith(("rename", "remove")) and not call.endswith("/lock"):
                self.copy_from(original)
                killed = self.run("kill", number, operand, *settings, operation=operation)
                assert killed.returncode == -signal.SIGKILL, call
                yield call
