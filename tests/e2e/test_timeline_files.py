"""Timelines and file listings: Hudi's as we read them, and ours as fastavro reads them."""

import base64
import json
import shutil

import fastavro
import pytest
from corpus_tables import names, unpack
from faults import FaultyTable, read_avro


@pytest.fixture
def orders(lochan, table):
    faulty = FaultyTable(lochan, table)
    faulty.write("1,a,old 2,b,old")
    faulty.write("1,a,new 3,a,new")
    return faulty


def writer_schema(path):
    with path.open("rb") as file:
        return json.loads(fastavro.reader(file).metadata["avro.schema"])


def shape(path):
    return fastavro.schema.to_parsing_canonical_form(writer_schema(path))


def test_every_kind_of_hudis_instant_file_reads_as_fastavro_reads_it(lochan, corpus, tmp_path):
    kinds = {}
    for name in names(corpus, "*"):
        for path in sorted((unpack(corpus, name, tmp_path) / ".hoodie").rglob("[0-9]*")):
            if path.is_file() and path.read_bytes().startswith(b"Obj\x01"):
                kinds[name[:6], path.name.split(".", 1)[1]] = path
    assert len({kind for _, kind in kinds}) >= 10
    for path in kinds.values():
        assert lochan.json("inspect", path)["content"] == read_avro(path), path


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_every_avro_type_in_several_blocks(lochan, tmp_path, codec):
    types = {
        "n": "null",
        "b": "boolean",
        "i": "int",
        "l": "long",
        "f": "float",
        "d": "double",
        "s": "string",
        "y": "bytes",
        "e": {"type": "enum", "name": "E", "symbols": ["X", "Y"]},
        "x": {"type": "fixed", "name": "other.F", "size": 2},
        "m": {"type": "map", "values": {"type": "array", "items": "E"}},
        "next": ["null", "space.R"],
    }
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "R", "namespace": "space", "fields": fields}
    plain = {"n": None, "b": True, "i": -7, "l": -(2**63), "f": 1.5, "d": 1e300, "e": "Y"}
    plain |= {"s": "é" * 9000, "m": {"": [], "k": ["X", "Y"]}}

    def record(binary):
        inner = {**plain, "y": binary, "x": binary, "next": None}
        return {**inner, "next": inner}

    with (tmp_path / "values.avro").open("wb") as file:
        fastavro.writer(file, schema, [record(b"\xff\0")] * 3, codec=codec, sync_interval=1)
    content = lochan.json("inspect", tmp_path / "values.avro")["content"]
    assert content == [record(base64.b64encode(b"\xff\0").decode())] * 3


def test_our_records_have_the_schemas_of_hudis(orders, corpus, tmp_path):
    orders.run("kill", "sync *.parquet", "4,a,dead")
    orders.write("5,b,new", operation="overwrite")
    for name, patterns in {
        "cow-v8_nonpartitioned": ["*.commit"],
        "cow-v9_txns_simple_overwrite": ["*.replacecommit", "*.replacecommit.inflight"],
        "mor-v9_nonpartitioned_rollback": ["*.rollback", "*.rollback.requested"],
    }.items():
        theirs = unpack(corpus, name, tmp_path) / ".hoodie" / "timeline"
        for pattern in patterns:
            assert shape(next(orders.timeline.glob(pattern))) == shape(next(theirs.glob(pattern)))


def test_a_commit_describes_its_files(orders):
    commit = read_avro(max(orders.timeline.glob("*.commit")))
    old, new = sorted(orders.path.glob("a/*.parquet"), key=lambda path: path.stem[-17:])
    ((stat,),) = commit["partitionToWriteStats"].values()
    expected = {
        "fileId": new.name.split("_")[0],
        "path": f"a/{new.name}",
        "partitionPath": "a",
        "prevCommit": old.stem[-17:],
        "prevBaseFile": old.name,
        "numWrites": 2,
        "numInserts": 1,
        "numUpdateWrites": 1,
        "numDeletes": 0,
        "fileSizeInBytes": new.stat().st_size,
    }
    assert {field: stat[field] for field in expected} == expected
    assert (commit["operationType"], commit["compacted"]) == ("UPSERT", False)
    assert len(orders.instant_files()) == 6


def test_files_of_archived_commits_count(orders):
    for path in orders.timeline.glob(f"{orders.instant_files()[0][:17]}*"):
        path.unlink()
    orders.write("2,b,new")
    assert orders.rows() == "1,a,new 2,b,new 3,a,new"


def test_stray_files_are_passed_over(orders):
    base = next(orders.path.glob("b/*.parquet"))
    log = f".{base.name.split('_')[0]}_{base.stem[-17:]}.log.1_0-0-0"
    for name in [".DS_Store", f".{base.name}.crc", f"._{base.name}", f"x{base.name}.tmp"]:
        (base.parent / name).write_text("junk")
    for name in [f".{log}.crc", f"{log}.cdc", "_SUCCESS", "notes_on_this.parquet"]:
        (base.parent / name).write_text("junk")
    (orders.path / "__MACOSX" / "b").mkdir(parents=True)
    (orders.path / "__MACOSX" / "b" / "._.hoodie_partition_metadata").touch()
    shutil.copy(base, orders.path / "__MACOSX" / "b")
    (orders.timeline / ".DS_Store").touch()
    orders.write("2,b,new")
    assert orders.rows() == "1,a,new 2,b,new 3,a,new"


@pytest.mark.parametrize("name", [".id-0_{}.log.1_0-0-0", "id-0_0-0-0_{}.orc"])
def test_logs_and_other_formats_are_refused_by_name(lochan, orders, name):
    name = name.format(orders.instant_files()[0][:17])
    (orders.path / "b" / name).touch()
    assert name in lochan("scan", orders.path, status=3).stderr
    assert name in orders.write("2,b,new", status=3).stderr


@pytest.mark.parametrize("token", ["0-0-00", "99-9-9"])
def test_of_two_attempts_at_a_file_the_commit_names_the_right_one(orders, token):
    old, new = sorted(orders.path.glob("a/*.parquet"), key=lambda path: path.stem[-17:])
    file_id, _, ending = new.name.split("_")
    shutil.copy(old, new.with_name(f"{file_id}_{token}_{ending}"))
    assert orders.rows() == "1,a,new 2,b,old 3,a,new"


def test_an_empty_commit_file_is_a_commit_and_a_damaged_one_is_named(lochan, orders):
    orders.write("4,b,new", operation="overwrite")
    max(orders.timeline.glob("*.commit")).write_bytes(b"")
    assert orders.rows() == "1,a,new 3,a,new 4,b,new"
    replace = next(orders.timeline.glob("*.replacecommit"))
    replace.write_bytes(replace.read_bytes()[:-20])
    assert replace.name in lochan("scan", orders.path, status=(1, 3)).stderr


@pytest.mark.parametrize(("first", "second"), [("x", "x/y"), ("x/y/z", "x")])
def test_a_partition_that_would_hide_another_is_refused(lochan, table, first, second):
    nested = FaultyTable(lochan, table)
    nested.write(f"1,{first},v")
    done = nested.write(f"2,{second},v", status=None)
    # Where slashes are escaped the two folders are siblings, and both rows must be there.
    assert done.returncode in (0, 3)
    assert nested.rows() == f"1,{first},v" + f" 2,{second},v" * (done.returncode == 0)
    nested.assert_tidy()
