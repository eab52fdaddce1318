"""The record index and secondary indexes say what the table's rows say, and reads use them."""

import datetime
import json
import random
import shutil
from decimal import Decimal

import pyarrow as pa
import pytest
from command import THOROUGH
from corpus_tables import names, unpack
from key_indexes import (
    DROP,
    FEW_GROUPS,
    SECONDARY,
    WITH_RECORD_INDEX,
    entries,
    places,
    ruled_out,
    run_tool,
    secondary_keys,
)
from table_files import disown, properties

LAYOUT = ("--key=id", "--partition=p", "--order-by=ts", FEW_GROUPS)
SCHEMA = pa.schema({"id": pa.int64(), "p": pa.string(), "ts": pa.int64(), "tag": pa.string()})
MARKED = SCHEMA.append(pa.field("_hoodie_is_deleted", pa.bool_()))
EXTRA_STEPS = 20 if THOROUGH else 3
PARTITIONS = ["a", "b-c_d", "e.f"]
FORMS = {
    "record": ["--index=record"],
    "bloom": ["--index=bloom", WITH_RECORD_INDEX, "--table-version=9"],
    "partitioned": ["--index=partitioned-record", "--table-version=9"],
}


def rows_of(ids, p=None, ts=1, tag=None):
    made = [
        {"id": id, "p": p or PARTITIONS[id % 3], "ts": ts, "tag": tag or f"t{id}"} for id in ids
    ]
    return pa.Table.from_pylist(made, SCHEMA)


def listed(table):
    return properties(table).get("hoodie.table.metadata.partitions", "").split(",")


def commits(lochan, table):
    instants = lochan.json("timeline", table)["instants"]
    return [each["instant"] for each in instants if each["action"].endswith("commit")]


def replay(lochan, table, instants, held, *memory):
    """Applies the key changes of completed commits to a dict from partition and key to file id."""
    for instant in instants:
        changes = entries(lochan, table, instant, *memory)
        signs = [sign for *_, sign in changes]
        assert signs == sorted(signs, reverse=True), "an addition came before a removal"
        for key, partition, file_id, sign in changes:
            if sign == "+":
                held[partition, key] = file_id
            else:
                assert held.pop((partition, key)) == file_id
    return sorted((key, partition, file_id) for (partition, key), file_id in held.items())


def random_steps(lochan, table, chance, roams):
    """Ordering values are few, so that rows and deletes both win and lose."""

    def batch(schema, moves=roams):
        made = [
            {
                "id": id,
                "p": chance.choice(PARTITIONS) if moves else PARTITIONS[id % 3],
                "ts": chance.randrange(4),
                "tag": chance.choice(["x", "y", "$\\", None]),
                "_hoodie_is_deleted": chance.random() < 0.3,
            }
            for id in chance.sample(range(24), 8)
        ]
        return pa.Table.from_pylist(made, schema)

    def overwrite():
        rows = batch(SCHEMA, moves=False).slice(0, 2)
        lochan("overwrite", table, lochan.batch(rows), status=(0, 3) if roams else 0)

    steps = [
        lambda: lochan.write("upsert", table, batch(SCHEMA)),
        lambda: lochan.write("upsert", table, batch(MARKED)),
        lambda: lochan.write("upsert", table, batch(MARKED)),
        lambda: lochan.write("insert", table, batch(SCHEMA), "--drop-duplicates", "--bulk"),
        lambda: lochan.write("delete", table, batch(SCHEMA).select(["id", "p"]).slice(0, 3)),
        lambda: lochan("delete", table, "--where", "tag = 'y' AND ts < 2"),
        lambda: lochan("cluster", table, "--sort-by=tag"),
        lambda: lochan("compact", table, status=None),
        lambda: lochan.write("overwrite", table, batch(SCHEMA), "--all"),
        overwrite,
    ]
    return chance.sample(steps, len(steps)) + chance.choices(steps, k=EXTRA_STEPS)


def expected_secondary_keys(rows, null_text):
    texts = {None: null_text, "$\\": "\\$\\\\"}
    pairs = ((texts.get(row["tag"], row["tag"]), row["id"]) for row in rows.to_pylist())
    return sorted(f"{text}${id}" for text, id in pairs if text is not None)


@pytest.mark.parametrize("form", FORMS)
def test_the_indexes_follow_every_write_and_service(lochan, table, table_type, form):
    lochan.write("upsert", table, rows_of(range(12)), *LAYOUT, *FORMS[form])
    if form != "partitioned":
        lochan("config", table, f"{SECONDARY}=tag")
    chance = random.Random(f"{form} {table_type}")
    held, seen = {}, set()
    for step in random_steps(lochan, table, chance, roams=form != "bloom"):
        step()
        rows = lochan.scan(table, "--meta")
        assert sorted(entries(lochan, table, "record_index")) == places(rows)
        if form != "partitioned":
            expected = expected_secondary_keys(rows, "\0" if form == "bloom" else None)
            assert secondary_keys(lochan, table, "tag") == expected
        new = [instant for instant in commits(lochan, table) if instant not in seen]
        seen.update(new)
        assert replay(lochan, table, new, held) == places(rows)


def test_key_changes_are_the_same_in_little_memory(lochan, table, table_type):
    lochan.write("upsert", table, rows_of(range(600), "a"), *LAYOUT)
    lochan.write("delete", table, rows_of(range(0, 600, 2), "a", ts=2))
    lochan.write("upsert", table, rows_of(range(400, 800), "a", ts=3))
    expected = places(lochan.scan(table, "--meta"))
    assert replay(lochan, table, commits(lochan, table), {}, 20_000) == expected


def test_key_changes_of_a_cleaned_commit_are_refused(lochan, table):
    for ids in ([1], [2], [3]):
        lochan.write("upsert", table, rows_of(ids, "a"), *LAYOUT)
    versions = ("hoodie.clean.policy=KEEP_LATEST_FILE_VERSIONS", "fileversions.retained=1")
    lochan("clean", table, "--set", versions[0], "--set", f"hoodie.clean.{versions[1]}")
    for instant in commits(lochan, table):
        done = run_tool(lochan, table, instant)
        assert (done.returncode, done.stdout) == (3, "")


def test_key_changes_of_sparks_commits_add_up_to_its_rows(lochan, corpus, tmp_path):
    for name in names(corpus, "*-v[89]_t[rx]*"):
        table = unpack(corpus, name, tmp_path)
        expected = places(lochan.scan(table, "--meta"))
        assert replay(lochan, table, commits(lochan, table), {}) == expected, name


def test_sparks_indexes_are_rebuilt_with_the_same_entries(lochan, corpus, tmp_path):
    for name in names(corpus, "*-v9_txns_*_meta") + ["mor-v8_trips_8i3u1d"]:
        table = unpack(corpus, name, tmp_path)
        stored = json.loads((table / ".hoodie/.index_defs/index.json").read_text())
        secondary = {
            partition: stored["indexDefinitions"][partition]["sourceFields"][0]
            for partition in listed(table)
            if partition.startswith("secondary_index_")
        }
        sparks = {
            each: sorted(entries(lochan, table, each)) for each in ["record_index", *secondary]
        }
        assert secondary and all(sparks.values())
        lochan("config", table, "index=bloom", "timeline-zone=UTC", f"{DROP}=record_index")
        assert not (table / ".hoodie/metadata/record_index").exists()
        lochan("config", table, WITH_RECORD_INDEX.removeprefix("--set="))
        assert sorted(entries(lochan, table, "record_index")) == sparks["record_index"], name
        for partition, column in secondary.items():
            lochan("config", table, f"{SECONDARY}={column}")
            assert secondary_keys(lochan, table, column) == [key for key, *_ in sparks[partition]]
        shutil.rmtree(table)


@pytest.mark.parametrize(
    ("form", "operation", "rows", "flags"),
    [
        ("bloom", "upsert", rows_of([0], "z"), []),
        ("bloom", "upsert", pa.concat_tables([rows_of([7], "y"), rows_of([7], "z")]), []),
        ("bloom", "overwrite", rows_of([0], "z"), []),
        ("bloom", "insert", rows_of([0]), ["--allow-duplicates"]),
        ("bloom", "insert", rows_of([7, 7]), ["--allow-duplicates"]),
        ("bloom-partitioned", "insert", rows_of([0]), ["--allow-duplicates"]),
    ],
)
def test_a_second_place_for_a_key_is_refused(lochan, table, form, operation, rows, flags):
    partitioned = ["--table-version=9", "--set=hoodie.metadata.record.level.index.enable=true"]
    lochan.write("upsert", table, rows_of(range(3)), *LAYOUT, *FORMS.get(form, partitioned))
    before = places(lochan.scan(table, "--meta"))
    message = lochan(operation, table, lochan.batch(rows), *flags, status=3).stderr
    assert f"the key {rows['id'][0]} would be" in message and f"{DROP}=record_index" in message
    assert places(lochan.scan(table, "--meta")) == before
    assert sorted(entries(lochan, table, "record_index")) == before
    lochan.write("insert", table, rows_of([8]), "--allow-duplicates")


def test_a_key_may_leave_one_partition_for_another_in_one_commit(lochan, table):
    lochan.write("upsert", table, rows_of([0, 3]), *LAYOUT, *FORMS["bloom"])
    rows = pa.concat_tables([rows_of([0], ts=2), rows_of([0], "z", ts=2)])
    lochan.write("upsert", table, rows.append_column("_hoodie_is_deleted", [[True, False]]))
    lochan.write("overwrite", table, pa.concat_tables([rows_of([6]), rows_of([3], "y")]))
    found = sorted(entries(lochan, table, "record_index"))
    assert [place[:2] for place in found] == [("0", "z"), ("3", "y"), ("6", "a")]


def test_a_table_with_a_repeated_key_gets_no_record_index(lochan, table):
    lochan.write("upsert", table, pa.concat_tables([rows_of([0]), rows_of([0], "z")]), *LAYOUT)
    done = lochan("config", table, WITH_RECORD_INDEX.removeprefix("--set="), status=3)
    assert "the key 0 would be in the partitions" in done.stderr
    assert "record_index" not in listed(table)
    assert ruled_out(lochan, table, "get", 0) == (2, 0, 0)


@pytest.mark.parametrize("form", FORMS)
def test_reads_by_key_skip_the_other_files(lochan, table, table_type, form):
    lochan.write("upsert", table, rows_of(range(9)), *LAYOUT, *FORMS[form])
    first = commits(lochan, table)[0]
    lochan.write("delete", table, rows_of([4], ts=2))
    assert ruled_out(lochan, table, "get", 0, 3, 4, 99) == (2, 2, 0)
    assert ruled_out(lochan, table, "get", 4, "--as-of", first) == (1, 0, 0)
    assert ruled_out(lochan, table, "scan", "--where", "id IN (1, 2) AND ts = 1") == (2, 1, 0)
    assert ruled_out(lochan, table, "scan", "--where", "id = 1 OR tag = 't0'") == (2, 0, 0)
    assert ruled_out(lochan, table, "scan", "--where", "_hoodie_record_key = '5'") == (1, 2, 0)


def test_a_key_of_several_fields_is_put_together(lochan, table):
    rows = pa.concat_tables([rows_of(range(3)), rows_of([3]).set_column(3, "tag", [[""]])])
    lochan.write("upsert", table, rows, "--key=tag,id", "--partition=p", "--index=record")
    assert ruled_out(lochan, table, "scan", "--where=tag IN ('', 't0') AND id IN (3, 7)") == (
        1,
        2,
        0,
    )
    assert ruled_out(lochan, table, "scan", "--where=tag = 't1'") == (1, 0, 0)
    assert ruled_out(lochan, table, "get", "tag:t1,id:1") == (1, 2, 0)


def test_another_writers_index_is_used_only_if_its_keys_are_unique(lochan, table):
    lochan.write("upsert", table, rows_of(range(3)), *LAYOUT, "--index=record")
    disown(table)
    switch = "lochan.scan.prune.by.record.index"
    assert f"{switch}=true" in lochan("get", table, 1).stderr
    assert ruled_out(lochan, table, "get", 1) == (1, 0, 0)
    assert ruled_out(lochan, table, "get", 1, f"--set={switch}=true") == (1, 2, 0)
    lochan("config", table, "index=record")
    assert ruled_out(lochan, table, "get", 1) == (1, 2, 0)
    assert ruled_out(lochan, table, "get", 1, f"--set={switch}=false") == (1, 0, 0)


def test_get_finds_both_rows_of_a_key_that_spark_inserted_twice(lochan, corpus, tmp_path):
    table = unpack(corpus, "mor-v9_nonpartitioned_rollback", tmp_path)
    assert ruled_out(lochan, table, "get", "TXN-002") == (2, 0, 0)


@pytest.mark.parametrize("index", ["bloom", "simple"])
def test_get_needs_no_record_index(lochan, table, table_type, index):
    lochan.write("upsert", table, rows_of(range(3000)), *LAYOUT, f"--index={index}")
    lochan.write("upsert", table, rows_of([7], ts=2, tag="new"))
    lochan.write("delete", table, rows_of([10], ts=2))
    printed = lochan("get", table, 10, 7, 2998, 7, "absent", "--columns=id,tag").stdout
    assert sorted(printed.splitlines()) == ["2998,t2998", "7,new", "id,tag"]
    counts = lochan.json("get", table, 5, "-o", "found.csv")
    assert (counts["rows"], counts["files_considered"]) == (1, 3)
    assert counts["rows_read"] <= 2


def test_get_reads_only_the_keys_bucket(lochan, table):
    lochan.write("upsert", table, rows_of(range(40), "a"), *LAYOUT, "--index=bucket", "--buckets=4")
    counts = lochan.json("get", table, 17, "-o", "found.csv")
    assert (counts["rows"], counts["ruled_out"]["files"]["bucket"]) == (1, 3)


# For each type: a column with a null, a condition, and its first value's text in versions 8 and 9.
TYPES = {
    "text": (pa.array(["a$\\\0", "", None]), "= ''", ("a\\$\\\\\0", "a\\$\\\\\\\0")),
    "long": (pa.array([-5, 2**40, None]), f"= {2**40}", ("-5", "-5")),
    "double": (pa.array([1e10, 0.5, None]), None, ("1.0E10", "1.0E10")),
    "flag": (pa.array([True, False, None]), "= false", ("true", None)),
    "day": (
        pa.array([datetime.date(2024, 1, 21), datetime.date(1969, 1, 1), None]),
        "= '1969-01-01'",
        (None, "19743"),
    ),
    "moment": (
        pa.array([-1, 10**6, None], pa.timestamp("us", "UTC")),
        "= '1970-01-01 00:00:01'",
        ("-1", "-1"),
    ),
    "amount": (pa.array([Decimal("1.50"), Decimal("0.00"), None]), None, ("1.50", None)),
    "raw": (pa.array([b"a", b"b", None]), None, (None, None)),
}


@pytest.mark.parametrize("version", [8, 9])
def test_a_secondary_index_spells_each_type_or_refuses_it(lochan, table, version):
    """The texts are those that Hudi 1.0.2 and 1.1.1 stored for the same values."""
    rows = rows_of(range(3)).append_column("inner", [[{"n": 4}, {"n": 5}, None]])
    for name, (values, *_) in TYPES.items():
        rows = rows.append_column(name, values)
    lochan.write("upsert", table, rows, *LAYOUT, "--index=record", f"--table-version={version}")
    cases = {**TYPES, "inner.n": (None, "= 5", ("4", "4"))}
    for name, (_, condition, texts) in cases.items():
        text = texts[version - 8]
        done = lochan("config", table, f"{SECONDARY}={name}", status=3 if text is None else 0)
        if text is None:
            assert f"the column {name} of type" in done.stderr
            continue
        keys = secondary_keys(lochan, table, name.replace(".", "_"))
        assert f"{text}$0" in keys and ("\0$2" in keys) == (version == 9)
        assert len(keys) == version - 6
        if condition:
            assert ruled_out(lochan, table, "scan", f"--where={name} {condition}") == (1, 0, 2)
    assert ruled_out(lochan, table, "scan", "--where=long IS NULL") == (1, 0, 0)
    huge = rows.set_column(rows.column_names.index("double"), "double", [[2e23] * 3])
    message = lochan("upsert", table, lochan.batch(huge), status=3).stderr
    assert "2e+23" in message and f"{DROP}=secondary_index_double" in message
    lochan("config", table, f"{DROP}=secondary_index_double")
    lochan.write("upsert", table, huge)
    assert "secondary_index_double" not in listed(table)


def test_a_float_with_a_secondary_index_cannot_widen(lochan, table):
    rows = rows_of([0]).append_column("x", pa.array([1.1], pa.float32()))
    lochan.write("upsert", table, rows, *LAYOUT, "--index=record")
    lochan("config", table, f"{SECONDARY}=x")
    wider = lochan.batch(rows_of([1]).append_column("x", [[0.123456789012]]))
    assert "cannot widen" in lochan("upsert", table, wider, "--add-columns", status=3).stderr


@pytest.mark.parametrize(
    ("index", "lost"),
    [
        ("record", "*-0001-*"),
        ("record", "*-0009-*"),
        ("record", "*-000[5-9]-*"),
        ("record", "*-index-*"),
        ("partitioned-record", "*-index-a-*"),
    ],
)
def test_lost_file_groups_of_the_index_cost_no_row(lochan, table, index, lost):
    rows = [{"id": f"k{i}", "p": "ab"[i % 2], "v": 0} for i in range(40)]
    layout = ["--key", "id", "--partition", "p", "--table-version", 9, "--index", index]
    lochan.write("upsert", table, rows, *layout)
    lochan.write("upsert", table, [{**rows[1], "v": 1}])
    for path in (table / ".hoodie" / "metadata" / "record_index").glob(lost):
        path.unlink()
    done = lochan("get", table, *(row["id"] for row in rows))
    assert done.stdout.count("\n") == 1 + len(rows) and "check --repair" in done.stderr
    assert "check --repair" in lochan("upsert", table, lochan.batch(rows), status=1).stderr
    lochan("check", table, "--repair")
    assert lochan.write("upsert", table, rows)["updated"] == len(rows)


def test_a_lost_last_group_is_noticed_without_a_stored_count(lochan, table):
    """As in an index that Hudi built."""
    rows = [{"id": f"k{i}", "v": 0} for i in range(200)]
    lochan.write("upsert", table, rows, "--key=id", "--index=record")
    lochan.write("upsert", table, [{**rows[0], "v": 1}])
    folder = table / ".hoodie" / "metadata" / "record_index"
    marker = folder / ".hoodie_partition_metadata"
    marker.write_text(marker.read_text().replace("lochan.file.groups=10\n", ""))
    assert "lochan" not in marker.read_text()
    for path in folder.glob("*-0009-*"):
        path.unlink()
    assert "lost file groups" in lochan("upsert", table, lochan.batch(rows), status=1).stderr


@pytest.mark.parametrize(
    ("partition", "compactions"), [("record_index", 0), ("record_index", 6), ("files", 0)]
)
def test_a_lost_base_file_of_the_metadata_table_costs_no_row(lochan, table, partition, compactions):
    rows = [{"id": f"k{i}", "p": "ab"[i % 2], "v": 0} for i in range(40)]
    lochan.write("upsert", table, rows, "--key=id", "--partition=p")
    lochan("reindex", table, "--index=record", FEW_GROUPS)
    # Enough to clean the first slices away, and then to leave a log in each group.
    for step in range(compactions + 1):
        added = [{"id": f"n{step}-{i}", "p": "b", "v": 0} for i in range(12)]
        compacts = step < compactions
        every = f"--set=hoodie.metadata.compact.max.delta.commits={1 if compacts else 99}"
        lochan.write("upsert", table, added, every)
        rows += added
    lochan.write("upsert", table, [{**rows[1], "v": 1}])
    folder = table / ".hoodie" / "metadata" / partition
    first = min(folder.glob("*.hfile")).name.split("_")[0]
    for path in folder.glob(f"{first}_*.hfile"):
        path.unlink()
    done = lochan("get", table, *(row["id"] for row in rows))
    assert done.stdout.count("\n") == 1 + len(rows) and "lost the base file" in done.stderr
    assert "check --repair" in lochan("upsert", table, lochan.batch(rows), status=1).stderr
    lochan("check", table, "--repair")
    assert lochan.write("upsert", table, rows)["updated"] == len(rows)


@pytest.mark.parametrize("lost", ["*-0001-*", "*-0009-*"])
def test_a_lost_file_group_of_a_secondary_index_costs_no_row(lochan, table, lost):
    rows = [{"id": f"k{i}", "v": f"v{i}"} for i in range(40)]
    layout = ["--key", "id", "--table-version", 9, "--index", "record"]
    lochan.write("upsert", table, rows, *layout, "--set=hoodie.metadata.index.secondary.column=v")
    lochan.write("upsert", table, rows[:1])
    for path in (table / ".hoodie" / "metadata" / "secondary_index_v").glob(lost):
        path.unlink()
    for row in rows[:5]:
        assert lochan.scan(table, "--where", f"v = '{row['v']}'").to_pylist() == [row]
