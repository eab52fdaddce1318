"""No file of a table leads lochan outside it. Each test works in a copy, whose files are made to
name the original beside it, while the kernel reports every access to that original."""

import ctypes
import json
import os
import shutil
import struct
import subprocess
from collections import defaultdict
from contextlib import contextmanager

import pytest
from command import Lochan, some
from faults import DATA_WRITTEN, read_avro, rewrite_avro
from past_table import MANUAL, PastTable
from table_files import edit_properties, properties, settings, snapshot

METADATA = settings({"hoodie.metadata.index.column.stats.enable": "true"})
ONE_VERSION = [
    "hoodie.clean.policy=KEEP_LATEST_FILE_VERSIONS",
    "hoodie.clean.fileversions.retained=1",
]
TO_THE_ROOT = "../" * 24


@contextmanager
def watch(folder):
    """Gives a list, which at the end has what was opened, listed, changed or removed in there."""
    libc, all_events, touched = ctypes.CDLL(None), 0xFFF, []
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    assert descriptor >= 0
    folders = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
    watched = {
        libc.inotify_add_watch(descriptor, bytes(path), all_events): path for path in folders
    }
    assert -1 not in watched
    with open(descriptor, "rb", buffering=0) as events:
        yield touched
        raw = events.read(1 << 20) or b""
    while raw:
        number, _, _, size = struct.unpack_from("iIII", raw)
        touched.append(watched[number] / raw[16 : 16 + size].rstrip(b"\0").decode())
        raw = raw[16 + size :]


# ---- Tables, each left with some work to do ----


def compaction(table):
    table.layout = ["--type=mor", *MANUAL]
    table.commit("1,a,old 2,b,old")
    table.commit("1,a,new")
    table.json("compact", "--schedule")


def clustering(table):
    table.commit("1,a,old 2,b,old")
    table.commit("3,a,new", "--all", operation="overwrite")
    table.json("cluster", "--sort-by=id", "--schedule")


def clean(table):
    table.json("savepoint", table.versions(3)[0])
    table.run("kill", "remove *.parquet", "", *ONE_VERSION, operation="clean")


def rollback(table):
    table.commit("1,a,old")
    table.run("kill", DATA_WRITTEN, "1,a,dead 2,b,dead")
    table.run("kill", "remove *.parquet", "3,a,next")
    [markers] = table.path.glob(".hoodie/.temp/*")
    # Spark's timeline server keeps its markers as lines of a file.
    lines = [f"{path}.marker.CREATE\n" for path in table.path.glob("*/*.parquet")]
    (markers / "MARKERS0").write_text("".join(lines))


def restore(table):
    saved = table.versions(2)[0]
    table.json("savepoint", saved)
    table.run("kill", "remove *.parquet", saved, operation="restore")


def history(table):
    keep = {"clean.commits.retained": 1, "keep.min.commits": 2, "keep.max.commits": 3}
    keep = {f"hoodie.{name}": value for name, value in keep.items()}
    keep |= {"hoodie.clean.policy": "KEEP_LATEST_COMMITS", "hoodie.commits.archival.batch": 1}
    table.layout = [*METADATA, *settings(keep)]
    table.versions(6)


def rings(table):
    table.layout = ["--type=mor", "--index=consistent-bucket", "--buckets=2", *MANUAL]
    table.commit("1,a,old 2,a,old 3,a,old")
    table.json("cluster", "--schedule", "--set=hoodie.parquet.max.file.size=100")


def orphan(table):
    table.commit("1,a,old")
    [base] = table.path.glob("a/*.parquet")
    shutil.copy(base, base.with_name("lost-0_0-0-0_29990101000000000.parquet"))


# With the files that each is there for.
SCENES = {
    compaction: ["timeline/*.compaction.requested", "timeline/*.deltacommit"],
    clustering: ["timeline/*.clustering.requested", "timeline/*.replacecommit"],
    clean: ["timeline/*.clean.requested", "timeline/*.savepoint"],
    rollback: ["timeline/*.rollback.requested", "timeline/*.commit"],
    restore: ["timeline/*.restore.requested"],
    history: [
        "timeline/history/manifest_*",
        "timeline/*.clean",
        ".index_defs/index.json",
        "metadata/.hoodie/timeline/*.deltacommit",
    ],
    rings: [".bucket_index/**/*.hashing_meta", "timeline/*.clustering.requested"],
    orphan: [],
}


class Scene:
    def __init__(self, folder, build):
        self.lochan = Lochan(folder)
        self.table = PastTable(self.lochan, folder / "original", *MANUAL)
        build(self.table)
        self.original, self.copy = self.table.path, folder / "copy"
        self.names = sorted(
            str(path.relative_to(self.original)) for path in self.original.rglob("*")
        )

    def fresh_copy(self):
        shutil.rmtree(self.copy, ignore_errors=True)
        return shutil.copytree(self.original, self.copy)

    def counterpart(self, text):
        """The absolute path of what the text names in the original, or else of a partition."""
        last = text.rpartition("/")[2]
        named = (name for name in self.names if last and name.rpartition("/")[2].startswith(last))
        return str(self.original / next(named, "a"))

    def work(self, case, status=range(5), **options):
        """Runs every kind of command on the copy, and gives what they touched in the original."""
        first = next(iter(self.table.states))
        commands = [
            ["scan"],
            ["scan", "--as-of", first],
            ["scan", "--since", first, "--deletes"],
            *[["restore", first]] * any(".restore" in name for name in self.names),
            ["check", "--repair"],
            ["compact"],
            ["cluster"],
            ["upsert", self.table.batch("1,a,next 9,b,next")],
            ["clean", *(f"--set={setting}" for setting in ONE_VERSION)],
        ]
        with watch(self.original) as touched:
            for command, *arguments in commands:
                done = self.lochan(command, self.copy, *arguments, status=None, **options)
                assert done.returncode in status, (case, command, done.stderr)
        return touched


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    class Scenes(dict):
        def __missing__(self, build):
            self[build] = Scene(tmp_path_factory.mktemp(build.__name__), build)
            return self[build]

    return Scenes()


each_scene = pytest.mark.parametrize("build", SCENES, ids=lambda build: build.__name__)


@each_scene
def test_a_copy_finishes_its_pending_plans_and_leaves_the_original_alone(scenes, build):
    """Like Spark's, the plans of clustering, cleaning and rollback hold absolute paths."""
    scene = scenes[build]
    copy = PastTable(scene.lochan, scene.fresh_copy())
    if build in (clustering, clean, rollback):
        [plan] = copy.path.glob(f".hoodie/{SCENES[build][0]}")
        assert bytes(scene.original / "a") in plan.read_bytes()
    assert scene.work("unchanged") == []
    assert copy.pending() == [] and {"1,a,next", "9,b,next"} <= set(copy.rows().split())
    scene.lochan("check", copy.path)


# ---- Every text in every kind of file ----

MAPS = ("partitionTo", "partitionMetadata", "PerPartition", "indexDefinitions")


def replace_texts(value, replace, field=""):
    """Calls `replace` with the name of the field for each text, and each key of a map."""
    if isinstance(value, str):
        if value.startswith("[{"):  # A plan has its ring's nodes as JSON.
            return json.dumps(replace_texts(json.loads(value), replace, field))
        return replace(field, value)
    if isinstance(value, list):
        return [replace_texts(item, replace, field) for item in value]
    if not isinstance(value, dict):
        return value
    if any(word in field for word in MAPS):
        return {replace(field, k): replace_texts(v, replace, "item") for k, v in value.items()}
    return {key: replace_texts(item, replace, key) for key, item in value.items()}


def load(path):
    return read_avro(path) if path.read_bytes().startswith(b"Obj") else json.loads(path.read_text())


def point_outside(scene, pattern, field, prefix):
    def replace(name, text):
        return prefix + scene.counterpart(text)[1:] if name == field else text

    for path in scene.fresh_copy().glob(f".hoodie/{pattern}"):
        changed = replace_texts(load(path), replace)
        if path.read_bytes().startswith(b"Obj"):
            rewrite_avro(path, lambda record, changed=changed: record.update(changed))
        else:
            path.write_text(json.dumps(changed))


@pytest.mark.parametrize(
    "build, pattern",
    [(build, pattern) for build, patterns in SCENES.items() for pattern in patterns],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_no_text_in_a_file_leads_outside(scenes, build, pattern):
    scene, texts = scenes[build], defaultdict(list)
    for path in scene.original.glob(f".hoodie/{pattern}"):
        replace_texts(load(path), lambda field, text: texts[field].append(text))
    assert texts
    cases = [(field, prefix) for field in texts for prefix in (TO_THE_ROOT, "/", "file:///")]
    # A partition is the one text that is used as it stands.
    partitions = [(field, TO_THE_ROOT) for field in texts if "a" in texts[field]]
    for case in {*partitions, *some(cases, 2, pattern)}:
        point_outside(scene, pattern, *case)
        assert scene.work(case) == [], case


FOLDER_PROPERTIES = {
    "hoodie.timeline.path": ".hoodie/timeline",
    "hoodie.timeline.history.path": ".hoodie/timeline/history",
    "hoodie.archivelog.folder": ".hoodie/timeline/history",
    "hoodie.table.index.defs.path": ".hoodie/.index_defs/index.json",
    "hoodie.table.metadata.partitions": "a",
    "hoodie.table.metadata.partitions.inflight": "a",
    "hoodie.bootstrap.base.path": "a",
    "lochan.base.path": "a",
    "lochan.metrics": "a/metrics",
}


@pytest.mark.parametrize("name", FOLDER_PROPERTIES)
def test_no_property_leads_outside(scenes, name):
    scene = scenes[history]
    target = str(scene.original / FOLDER_PROPERTIES[name])
    for value in (TO_THE_ROOT + target[1:], *some([target, f"file://{target}"], 1, name)):
        edit_properties(scene.fresh_copy(), {name: value})
        assert scene.work(value) == [], value


@pytest.mark.parametrize("place", ["partition", "file"])
def test_no_record_of_the_metadata_table_leads_outside(lochan, build, tmp_path, place):
    """The names are replaced by others as long, in an HFile whose checksums are then turned off."""
    table = PastTable(lochan, tmp_path / "t")
    first = table.commit("1,00_decoy,old")
    table.commit("2,b,old")
    table.commit("3,b,new", "--set=hoodie.metadata.enable=true")
    for instant in table.timeline.glob(f"{first}*"):
        instant.unlink()  # As if archived, so that only the metadata table names its file.
    decoy = shutil.copytree(table.path / "00_decoy", tmp_path / "decoy")
    [base] = decoy.glob("*.parquet")
    old, new = (b"00_decoy", b"../decoy")
    if place == "file":
        new = b"x/../../../decoy/"
        old = base.name[: len(new)].encode()
        (table.path / "00_decoy" / "x").mkdir()
        base.rename(decoy / base.name[len(new) :])
    [hfile] = table.path.glob(".hoodie/metadata/files/*.hfile")
    subprocess.run([build / "hfile_copy", hfile.parent, hfile, hfile.name], check=True)
    raw = bytearray(hfile.read_bytes().replace(old, new))
    for magic in (b"DATABLK*", b"IDXLEAF2", b"IDXROOT2", b"FILEINF2"):
        at = -1
        while (at := raw.find(magic, at + 1)) >= 0:
            raw[at + 24] = 0
    hfile.write_bytes(raw)
    with watch(decoy) as touched:
        assert "not a plain path" in lochan("scan", table.path, status=3).stderr
        lochan("check", table.path, "--repair", status=[0, 1])
    assert touched == []


@pytest.mark.parametrize(
    "value", ["../original/a", "a/../../original/a", "{original}/a", ".hoodie"]
)
def test_no_partition_value_leads_outside(scenes, value):
    scene = scenes[orphan]
    copy = PastTable(scene.lochan, scene.fresh_copy())
    batch = copy.batch(f"1,{value.format(original=scene.original)},new")
    with watch(scene.original) as touched:
        for command in ("upsert", "delete", "overwrite"):
            assert "cannot be a partition" in copy.refusal(command, batch)
    assert touched == []


def test_a_stored_lock_folder_loses_no_content(lochan, tmp_path):
    table, other = PastTable(lochan, tmp_path / "t"), tmp_path / "other" / "lock"
    table.commit("1,a,old", f"--set=hoodie.write.lock.filesystem.path={other.parent}")
    assert str(other.parent) in properties(table.path).values()
    other.write_text("another program's")
    os.utime(other, (0, 0))
    table.write("1,a,new", "--set=hoodie.write.lock.wait_time_ms=0", status=4)
    assert other.read_text() == "another program's"


# ---- Symbolic links ----


def link_to_original(scene, name):
    link = scene.fresh_copy() / name
    shutil.rmtree(link) if link.is_dir() else link.unlink()
    link.symlink_to(scene.original / name)


@each_scene
def test_no_link_is_followed(scenes, build):
    scene = scenes[build]
    for name in {"a", *some(scene.names, 3, build.__name__)}:
        link_to_original(scene, name)
        assert scene.work(name) == [], name


@pytest.mark.parametrize("pattern", ["a", "a/*.parquet", ".hoodie", ".hoodie/timeline/*.commit"])
def test_a_link_is_refused_by_name_unless_it_is_trusted(scenes, pattern):
    scene = scenes[orphan]
    name = min(scene.original.glob(pattern), key=lambda path: "lost" in path.name)
    name = name.relative_to(scene.original)
    link_to_original(scene, name)
    message = scene.lochan("scan", scene.copy, status=3).stderr
    assert f"{scene.copy / name} is a symbolic link" in message
    with watch(scene.original) as touched:
        trusted = scene.lochan("scan", scene.copy, env={"LOCHAN_FOLLOW_LINKS": "1"})
    assert touched and trusted.stdout.split()[1:] == ["1,a,old"]


def test_the_tables_own_path_may_have_links(lochan, tmp_path):
    (tmp_path / "disk" / "t").mkdir(parents=True)
    (tmp_path / "lake").symlink_to("disk")
    (tmp_path / "orders").symlink_to("lake/t")
    table = PastTable(lochan, tmp_path / "orders")
    table.write("1,a,old", *METADATA)
    table.write("1,a,new")
    assert table.rows() == "1,a,new" and snapshot(tmp_path / "disk")
