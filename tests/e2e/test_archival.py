"""Old instants move to the history, and no reader, writer or crash is any the worse for it."""

import io
import json
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from faults import COMMITTING, CONFLICT, DATA_WRITTEN, LAYOUT, NO_RETRIES, OK, FaultyTable
from table_files import disown, snapshot

# Two commits go whenever there are four.
SHORT = ["hoodie.keep.min.commits=2", "hoodie.keep.max.commits=3"]


class AgeingTable(FaultyTable):
    """Each commit adds a row in a partition of its own, so a commit that is lost shows."""

    def __init__(self, lochan, path):
        super().__init__(lochan, path)
        self.history = self.timeline / "history"
        self.expected = []

    def next_row(self):
        number = 100 + len(self.expected)
        self.expected.append(f"{number},p{number},v")
        return self.expected[-1]

    def commit(self, count, *settings):
        """Through the tool, which spares the disk its syncs."""
        for _ in range(count):
            done = self.run("none", 0, self.next_row(), *settings)
            assert done.returncode == OK, done.stderr
        return done

    def assert_whole(self, note=None):
        assert self.rows() == " ".join(sorted(self.expected)), note

    def commits(self):
        return [
            name[:17] for name in self.instant_files() if "_" in name and name.endswith("commit")
        ]

    def manifest(self):
        version = (self.history / "_version_").read_text()
        return json.loads((self.history / f"manifest_{version}").read_text())["files"]

    def archived(self):
        files = [pq.read_table(self.history / entry["fileName"]) for entry in self.manifest()]
        return sorted((row for file in files for row in file.to_pylist()), key=instant_time)

    def blocker(self):
        return self.lochan.json("describe", self.path)["archival_blocked_by"]

    def time_between(self, position):
        """An unused time just after that of an active commit."""
        return str(int(self.commits()[position]) + 1)


def instant_time(row):
    return row["instantTime"]


@pytest.fixture
def new(lochan, table):
    ageing = AgeingTable(lochan, table)
    yield ageing
    ageing.stop_all()


@pytest.fixture
def short(new):
    """Its next commit makes archival due."""
    new.commit(1)
    new.lochan("config", new.path, *SHORT)
    new.commit(2)
    return new


# ---- The files ----


def test_hudis_defaults_and_the_bytes_that_are_kept(lochan, new):
    new.commit(30)
    assert not list(new.history.iterdir())
    before = lochan.json("timeline", new.path)["instants"]
    bodies = [(new.timeline / name).read_bytes() for name in new.instant_files() if "_" in name]
    new.commit(1)

    assert len(new.instant_files()) == 3 * 20
    name = f"{before[0]['instant']}_{before[10]['instant']}_0.parquet"
    assert (new.history / "_version_").read_bytes() == b"1"
    [entry] = new.manifest()
    assert (entry["fileName"], entry["fileLen"]) == (name, (new.history / name).stat().st_size)
    assert new.archived() == [
        {
            "instantTime": instant["instant"],
            "completionTime": instant["completion"],
            "action": "commit",
            "metadata": body,
            "plan": None,
            "version": 1,
        }
        for instant, body in zip(before[:11], bodies[:11], strict=True)
    ]
    listed = lochan.json("timeline", new.path, "--archived")["instants"]
    assert [instant.pop("archived") for instant in listed] == [True] * 11 + [False] * 20
    assert listed[:30] == before
    described = lochan.json("describe", new.path)
    assert (described["archived"], described["archival_blocked_by"]) == (11, None)
    new.assert_whole()


def test_ten_files_of_a_level_become_one_and_batch_ids_are_kept(lochan, new):
    settings = ["hoodie.keep.min.commits=1", "hoodie.keep.max.commits=2"]
    for number in range(230):
        assert new.run("none", 0, f"1,a,v{number}", f"batch-id=b{number}", *settings).stderr == ""
    levels = [entry["fileName"][-9] for entry in new.manifest()]
    assert sorted(levels) == ["0"] * 4 + ["1", "2"]
    records = [next(fastavro.reader(io.BytesIO(row["metadata"]))) for row in new.archived()]
    ids = [
        record["extraMetadata"]["lochan.batch.id"]
        for record in records
        if "extraMetadata" in record
    ]
    assert ids == [f"b{number}" for number in range(228)]
    assert len(list(new.history.glob("manifest_*"))) <= 4
    assert len(list(new.history.glob("*.parquet"))) <= 6 + 10

    for number in (0, 205, 227, 229):
        done = new.write("1,a,again", "--batch-id", f"b{number}", "--json")
        assert json.loads(done.stdout)["repeated"]
    assert new.rows() == "1,a,v229"
    assert not json.loads(new.write("1,a,new", "--batch-id", "b", "--json").stdout)["repeated"]


def test_a_history_without_lochans_notes_or_a_version_file(lochan, short):
    """As Hudi leaves it when it has merged the files, and is about to write the version."""
    short.commit(1, "batch-id=early")
    short.commit(4)
    rows = short.archived()
    name = f"{rows[0]['instantTime']}_{rows[-1]['instantTime']}_1.parquet"
    schema = pq.read_schema(short.history / short.manifest()[0]["fileName"]).remove_metadata()
    shutil.rmtree(short.history)
    short.history.mkdir()
    pq.write_table(pa.Table.from_pylist(rows, schema), short.history / name, compression="gzip")
    entry = {"fileName": name, "fileLen": (short.history / name).stat().st_size}
    (short.history / "manifest_9").write_text('{"files": []}')
    (short.history / "manifest_10").write_text(json.dumps({"files": [entry]}))

    assert json.loads(short.write("1,a,again", "--batch-id", "early", "--json").stdout)["repeated"]
    short.commit(2)
    assert (short.history / "_version_").read_text() == "11"
    assert len(lochan.json("timeline", short.path, "--archived")["instants"]) == 10
    short.assert_whole()


@pytest.mark.parametrize("victim", ["manifest_1", "*.parquet"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_damaged_history_is_named(lochan, short, victim, damage):
    short.commit(1)
    [path] = short.history.glob(victim)
    damage(path)
    assert path.name in lochan("timeline", short.path, "--archived", status=1).stderr
    if path.suffix == ".parquet":
        short.assert_whole()


def test_the_schema_is_found_in_the_history(lochan, short):
    lochan("upsert", short.path, "-", "--add-columns", input="id,p,v,extra\n1,a,v,7\n")
    for row in ("2,a,v", "3,a,v"):
        short.write(row, "--missing", "null")
    shutil.rmtree(short.path / "a")
    for name in short.instant_files():
        (short.timeline / name).write_bytes(b"")
    assert lochan.scan(short.path).column_names == ["id", "p", "v", "extra"]


# ---- Reading through the history ----


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_time_travel_and_incremental_reads_reach_archived_commits(lochan, new, kind):
    lochan("create", new.path, "--like", new.batch("1,a,v"), *LAYOUT, "--type", kind)
    lochan("config", new.path, *SHORT, "hoodie.compact.inline.max.delta.commits=2")
    rows = [f"{number % 3},a,v{number}" for number in range(14)]
    for row in rows:
        assert new.run("none", 0, row).returncode == OK
    instants = lochan.json("timeline", new.path, "--archived")["instants"]
    writes = [instant for instant in instants if instant["operation"] == "UPSERT"]
    assert len(writes) == 14 and all(write["archived"] for write in writes[:10])

    def scan(*args):
        return sorted(lochan("scan", new.path, *args).stdout.split()[1:])

    for at, write in enumerate(writes[:-2]):
        assert scan("--as-of", write["completion"]) == sorted(rows[max(at - 2, 0) : at + 1])
        span = ["--since", write["completion"], "--until", writes[at + 2]["completion"]]
        assert scan(*span) == sorted(rows[at + 1 : at + 3])


@pytest.mark.parametrize("notes", [True, False])
def test_an_archived_log_that_completed_after_a_compaction_is_still_merged(lochan, new, notes):
    new.write("1,a,old 2,a,old 3,b,old", "--type", "mor")
    lochan("config", new.path, *SHORT, "hoodie.compact.inline.max.delta.commits=1")
    lochan("config", new.path, "hoodie.compact.inline=false")
    new.write("2,a,early")
    slow = new.pause("sync *.log.*", "1,a,slow", NO_RETRIES)
    [time] = new.pending()
    compaction = lochan.json("compact", new.path)["instant"]
    assert new.finish(slow).returncode == OK
    for number in range(6):
        new.write(f"3,b,v{number}")
    assert time < compaction < new.commits()[0]
    if not notes:
        for path in new.history.glob("manifest_*"):
            path.write_text(path.read_text().replace("lochanLastCompletion", "other"))
    assert new.rows() == "1,a,slow 2,a,early 3,b,v5"
    assert lochan.json("compact", new.path)["log_files"] == 1 + 6
    assert new.rows() == "1,a,slow 2,a,early 3,b,v5"


@pytest.mark.parametrize("trigger", ["NUM_COMMITS", "TIME_ELAPSED"])
def test_archival_does_not_put_off_a_compaction(lochan, new, trigger):
    new.write("1,a,old", "--type", "mor")
    [first] = new.commits()
    for path in new.timeline.glob(f"{first}*"):
        shutil.copy(path, path.with_name(re.sub(r"\d{17}", "20200101000000000", path.name)))
    commits = 6 if trigger == "NUM_COMMITS" else 1
    lochan("config", new.path, *SHORT, f"hoodie.compact.inline.max.delta.commits={commits}")
    for number in range(3):
        new.write(f"1,a,v{number}", "--set", "hoodie.compact.inline=false")
    assert ("20200101000000000" in new.commits()) == (trigger == "NUM_COMMITS")
    done = new.write("1,a,new", "--json", "--set", f"hoodie.compact.trigger.strategy={trigger}")
    assert json.loads(done.stdout)["compaction"]


# ---- When ----


def test_another_writers_table_is_archived_only_when_asked(lochan, new):
    new.commit(1)
    disown(new.path)
    new.commit(4, *SHORT, "index=bloom")
    assert len(new.commits()) == 5
    new.commit(1, *SHORT, "hoodie.archive.automatic=true")
    assert len(new.commits()) == 2
    new.assert_whole()


def test_bounds_that_contradict_each_other_are_refused(lochan, short):
    before = snapshot(short.path)
    bad = "hoodie.keep.min.commits=3"
    assert "must be above" in lochan("config", short.path, bad, status=2).stderr
    assert "must be above" in short.write("1,a,v", "--set", bad, status=2).stderr
    assert snapshot(short.path) == before


def test_a_backlog_goes_in_steps(short):
    for time in range(20200101000000000, 20200101000000205):
        (short.timeline / f"{time}_{time}.commit").touch()
    short.commit(1)
    assert (len(short.commits()), len(short.manifest()), len(short.archived())) == (2, 2, 207)
    short.assert_whole()


# ---- Blockers ----


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("{between}.commit.requested", "pending commit {between}"),
        ("{between}.compaction.requested", "pending compaction {between}"),
        ("{between}.clustering.requested", "pending clustering {between}"),
        ("{second}_{between}.savepoint", "savepoint {second}"),
        ("{second}.savepoint.inflight", "savepoint {second}"),
    ],
)
def test_archival_stops_at_a_blocker_and_names_it(short, file, words):
    times = {"second": short.commits()[1], "between": short.time_between(1)}
    first = short.commits()[0]
    blocker = short.timeline / file.format(**times)
    blocker.touch()
    stray = short.path / "p100" / f"other-0_0-0-0_{times['between']}.parquet"
    shutil.copy(next(stray.parent.glob("*.parquet")), stray)
    short.commit(5)
    assert short.commits()[0] == (first if "savepoint" in file else times["second"])
    assert words.format(**times) in short.blocker()
    short.assert_whole()

    stray.unlink()
    blocker.unlink()
    short.commit(1)
    assert (len(short.commits()), short.blocker()) == (2, None)
    short.assert_whole()


def test_a_replacecommit_stays_until_its_old_files_are_gone(short):
    [old_file] = short.path.glob("p100/*.parquet")
    short.expected[0] = "1,p100,new"
    instant = json.loads(short.write("1,p100,new", "--json", operation="overwrite").stdout)[
        "instant"
    ]
    inflight = (short.timeline / f"{instant}.replacecommit.inflight").read_bytes()
    short.commit(5)
    assert short.commits()[0] == instant
    assert f"replacecommit {instant}" in short.blocker()
    short.assert_whole()

    old_file.unlink()
    short.commit(1)
    [row] = [row for row in short.archived() if row["instantTime"] == instant]
    assert (row["action"], row["plan"]) == ("replacecommit", inflight)
    short.assert_whole()


def test_cleaning_frees_overwrites_and_old_cleans_go_along(lochan, short):
    first = short.commits()[-1]
    for number in range(12):
        short.expected[0] = f"1,p100,v{number}"
        done = short.run(
            "none", 0, short.expected[0], "hoodie.clean.commits.retained=2", operation="overwrite"
        )
        assert (done.returncode, done.stderr) == (OK, "")
        short.assert_whole()
    assert len(short.instant_files()) <= 3 * 10
    cleans = [row for row in short.archived() if row["action"] == "clean"]
    assert cleans and all(
        "policy" in next(fastavro.reader(io.BytesIO(row["plan"]))) for row in cleans
    )
    assert "cleaned" in lochan("scan", short.path, "--as-of", first, status=3).stderr


def test_the_command_clean_archives_and_has_a_dry_run(lochan, short):
    lochan("config", short.path, "hoodie.archive.automatic=false")
    short.commit(3)
    assert "hoodie.archive.automatic" in short.blocker()
    before = snapshot(short.path / ".hoodie" / "timeline")
    assert lochan.json("clean", short.path, "--dry-run")["archived"] == 4
    assert snapshot(short.path / ".hoodie" / "timeline") == before
    assert lochan.json("clean", short.path)["archived"] == len(short.archived()) == 4


@pytest.mark.parametrize("ending", ["runs on", "markers only"])
def test_files_of_a_write_that_hudi_rolled_back_never_become_committed(short, ending):
    zombie = short.pause(DATA_WRITTEN, "1,p100,zombie", NO_RETRIES)
    [time] = short.pending()
    for path in short.timeline.glob(f"{time}.*"):
        path.unlink()
    if ending == "markers only":
        short.stop_all()
        (short.heartbeats / time).unlink()
    short.commit(6)
    short.assert_whole()
    if ending == "runs on":
        assert f"write {time}" in short.blocker()
        assert short.finish(zombie).returncode == CONFLICT
        short.commit(1)
    assert short.commits()[0] > time
    assert not list(short.path.glob(f"*/*{time}*"))


def test_a_slow_write_stays_while_it_is_among_the_last_to_complete(short):
    slow = short.pause(DATA_WRITTEN, short.next_row())
    [time] = short.pending()
    short.commit(5)
    assert short.finish(slow).returncode == OK
    assert short.commits()[0] == time
    short.commit(2)
    assert time not in short.commits()
    short.assert_whole()


def test_case_14_a_dead_write_and_empty_instant_files(lochan, new):
    new.commit(4)
    commit, clean, rollback = (new.time_between(position) for position in range(3))
    for name in (
        f"{commit}_{commit}.commit",
        f"{clean}_{clean}.clean",
        f"{rollback}_{rollback}.rollback",
    ):
        (new.timeline / name).touch()
    assert new.run("kill", COMMITTING, "1,p100,dead").returncode == -signal.SIGKILL
    dead = new.pending()[-1]
    longest = 0
    for _ in range(50):
        new.commit(1)
        longest = max(longest, len(new.commits()))
    assert (longest, new.pending(), new.blocker()) == (30, [], None)
    actions = {row["instantTime"]: row["action"] for row in new.archived()}
    assert (actions[commit], actions[rollback]) == ("commit", "rollback")
    assert list(actions.values()).count("rollback") == 2
    assert not list(new.path.glob(f"*/*{dead}*"))
    # The newest clean stays.
    assert new.instant_files()[0] == f"{clean}_{clean}.clean"
    new.assert_whole()

    # Nothing tells whether the writer of this one is dead.
    unknown = new.time_between(-1)
    (new.timeline / f"{unknown}.commit.requested").touch()
    assert unknown in new.commit(31).stderr
    assert f"pending commit {unknown}" in lochan("describe", new.path).stdout


# ---- Crashes ----


def archival_calls(table, row):
    """Yields each call after the commit, having put the table back as it was."""
    original = table.path.with_name("original")
    shutil.copytree(table.path, original)
    calls = table.run("none", 0, row).stdout.splitlines()
    first = next(at for at, call in enumerate(calls) if "/history/" in call)
    for number, call in enumerate(calls[first:], first + 1):
        table.copy_from(original)
        yield number, call


@pytest.fixture
def about_to_merge(short):
    for _ in range(18):
        short.run("none", 0, short.expected[0])
    assert len(short.manifest()) == 9
    return short


@pytest.mark.parametrize("fault", ["kill", "fail", "starve"])
def test_a_fault_at_any_call_of_archiving_and_merging(lochan, about_to_merge, fault):
    table = about_to_merge
    row = table.next_row()
    # A kill at a sync or a write leaves the same names as one at the next call.
    struck = {"kill": ("create", "rename", "remove"), "fail": ("sync", "write"), "starve": "rename"}
    for number, call in archival_calls(table, row):
        if "lock" in call or not call.startswith(struck[fault]):
            continue
        status = table.run(fault, number, row).returncode
        assert status == (-signal.SIGKILL if fault == "kill" else OK), call
        table.assert_whole(call)
        for _ in range(2):
            done = table.run("none", 0, row)
            assert (done.returncode, done.stderr) == (OK, ""), call
        times = [row["instantTime"] for row in table.archived()] + table.commits()
        assert len(times) == len(set(times)) == 24, call
        assert len(table.commits()) <= 3 and not table.pending(), call
        assert len(table.manifest()) < 10, call


def test_each_step_is_durable_before_the_next(short):
    steps, unsynced = [], set()
    calls = short.run("none", 0, short.next_row()).stdout.splitlines()
    for call in calls[next(at for at, call in enumerate(calls) if "/history/" in call) :]:
        name, path = call.split(" ", 1)
        path = Path(path)
        if short.timeline not in (path, *path.parents):
            continue
        if name == "sync":
            unsynced.discard(path)
        elif name == "write":
            unsynced.add(path)
        elif not path.name.startswith("."):
            step = "pending" if path.suffix in (".requested", ".inflight") else path.name
            assert not unsynced or step == steps[-1] == "pending", call
            steps.append(step)
            unsynced.add(path.parent)
    rows = short.archived()
    assert steps == [
        short.manifest()[0]["fileName"],
        "manifest_1",
        "_version_",
        *["pending"] * 4,
        *(f"{row['instantTime']}_{row['completionTime']}.commit" for row in rows),
    ]


# ---- Beside an archiver ----

BEFORE_BEGINNING = "open *.locks/lochan"


def test_a_writer_does_not_lose_to_archival(short):
    late = short.pause(BEFORE_BEGINNING, short.next_row(), NO_RETRIES)
    seen = short.commits()
    short.commit(6)
    assert not set(seen) & set(short.commits())
    assert short.finish(late).returncode == OK
    short.assert_whole()


@pytest.mark.parametrize("rival", ["same group", "same new key", "same batch"])
def test_a_writer_loses_to_an_archived_rival(short, rival):
    ours = "1,a,ours" if rival == "same new key" else "100,p100,ours"
    late = short.pause(BEFORE_BEGINNING, ours, NO_RETRIES, "batch-id=ours")
    if rival == "same batch":
        short.commit(1, "batch-id=ours")
    else:
        short.write(ours.replace("ours", "theirs"))
    time = short.commits()[-1]
    short.commit(6)
    assert time not in short.commits()
    done = short.finish(late)
    assert (done.returncode, f"concurrent write {time}" in done.stderr) == (CONFLICT, True)


@pytest.mark.parametrize("when", ["open *.commit", "open *manifest_*", "open *history/*.parquet"])
def test_what_vanishes_before_it_is_read_is_looked_for_again(short, when):
    short.commit(1, "batch-id=early")
    short.commit(2)
    repeat = short.pause(when, "1,a,again", "batch-id=early")
    held = {path for path in short.timeline.rglob("*") if path.is_file()}
    short.commit(26)
    assert {path.name for path in held if path.exists()} == {"_version_"}
    assert short.finish(repeat).returncode == OK
    short.assert_whole()


def test_readers_beside_archiving_writers(lochan, short):
    """Padding makes a listing take many system calls, so that it is far from atomic."""
    for number in range(3000):
        (short.timeline / f"padding-{number:0200}").touch()
    settled = set(short.expected)
    batches = [[short.batch(short.next_row()) for _ in range(12)] for _ in range(2)]

    def write(files):
        for file in files:
            tool = [lochan.binary.parent / "faulty_write", "none", "0", "upsert", short.path, file]
            done = subprocess.run(tool, capture_output=True, text=True)
            assert (done.returncode, done.stderr) == (OK, "")

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, files) for files in batches]
        while not all(writer.done() for writer in writers):
            rows = set(short.rows().split())
            assert rows >= settled
            settled = rows
        for writer in writers:
            writer.result()
    short.assert_whole()
    assert len(lochan.json("timeline", short.path, "--archived")["instants"]) == 27
