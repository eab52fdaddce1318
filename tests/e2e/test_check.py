"""`check` finds each kind of damage that is planted in a table, and none that is not there."""

import json
import os
import shutil
import subprocess
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import THOROUGH
from corpus_tables import names, unpack
from faults import FaultyTable, rewrite_avro
from metadata_table import folder as metadata_of
from metadata_table import listed
from table_files import disown, settings, snapshot

LAYOUT = ["--key", "id", "--partition", "p", "--order-by", "ts"]
EVERY_PARTITION = settings(
    {
        "hoodie.metadata.index.column.stats.enable": "true",
        "hoodie.metadata.index.bloom.filter.enable": "true",
        "hoodie.metadata.index.secondary.column": "v",
        "hoodie.metadata.record.index.min.filegroup.count": 3,
    }
)
SHORT_TIMELINE = settings({"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3})
GREATEST = 0x0102030405060708
DAMAGED = 1


def rows(ids, ts=1, p=None):
    return [{"id": f"k{i}", "p": p or "abc"[i % 3], "ts": ts, "v": f"v{i % 7}"} for i in ids]


def load(lochan, table, *flags):
    return lochan.write("upsert", table, rows(range(60)), *LAYOUT, *flags)["instant"]


def update(lochan, table, ids, ts=2):
    return lochan.write("upsert", table, rows(ids, ts))["instant"]


def content(lochan, table):
    return lochan.scan(table).sort_by("id").to_pylist()


def the_file(table, pattern):
    [path] = table.glob(pattern)
    return path


def rewrite(path, change, keep_footer=False):
    """Has `change` edit the first row of a base file."""
    stored = pq.ParquetFile(path)
    values = stored.read().to_pylist()
    values[0].update(change)
    schema = stored.schema_arrow if keep_footer else stored.schema_arrow.remove_metadata()
    pq.write_table(pa.Table.from_pylist(values, schema), path)


def check(lochan, table, *flags):
    """The findings, which a check must report without changing anything."""
    before = snapshot(table)
    done = lochan("check", table, "--json", *flags, status=[0, DAMAGED])
    report = json.loads(done.stdout)
    assert report["damaged"] == bool(report["findings"]) == (done.returncode == DAMAGED)
    assert all(bool(found["repair"]) != bool(found["advice"]) for found in report["findings"])
    assert snapshot(table) == before
    return report["findings"]


def places(lochan, table, *flags):
    return {(found["kind"], found["place"]) for found in check(lochan, table, *flags)}


def only(lochan, table, kind, path, *flags):
    """The one finding, which has no repair."""
    [found] = check(lochan, table, *flags)
    assert (found["kind"], table / found["place"], found["repair"]) == (kind, path, None)
    assert check(lochan, table, "--repair", *flags) == [found]
    return found


def repair(lochan, table, action):
    plan = check(lochan, table, "--repair", "--dry-run")
    assert {found["repair"] for found in plan} == {action}
    report = lochan.json("check", table, "--repair")
    assert (report["repaired"], report["findings"]) == (plan, [])


# ---- Files ----


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_lost_file_of_an_archived_commit(lochan, table, kind):
    load(lochan, table, "--type", kind, "--set=hoodie.compact.inline=false", *SHORT_TIMELINE)
    instant = update(lochan, table, [0])
    for ts in range(3, 9):
        update(lochan, table, [1], ts)
    assert instant not in [each["instant"] for each in lochan.json("timeline", table)["instants"]]
    assert check(lochan, table) == []
    lost = the_file(table, f"a/*{instant}*")
    lost.unlink()
    assert instant in only(lochan, table, "missing_file", lost)["message"]


def test_every_missing_file_is_named_and_the_metadata_table_kept(lochan, table):
    load(lochan, table, "--index", "record")
    lost = {the_file(table, f"{name}/*.parquet") for name in "ac"}
    for path in lost:
        path.unlink()
    assert places(lochan, table, "--repair") == {
        ("missing_file", str(path.relative_to(table))) for path in lost
    }
    assert "Not checked: the metadata table" in lochan("check", table, status=DAMAGED).stderr


def test_a_lost_partition_marker(lochan, table):
    load(lochan, table)
    wanted = content(lochan, table)
    (table / "b" / ".hoodie_partition_metadata").unlink()
    assert places(lochan, table) == {("missing_file", "b")}
    repair(lochan, table, "mark_partition")
    assert content(lochan, table) == wanted


def test_a_lost_partition_is_not_passed_over_in_silence(lochan, tmp_path):
    local, anywhere = tmp_path / "local", tmp_path / "anywhere"
    load(lochan, local)
    load(lochan, anywhere, "--index=global-bloom")
    spared = lochan("scan", local, "--where=p != 'b'").stdout
    assert ",a," in spared
    for table in local, anywhere:
        (table / "b" / ".hoodie_partition_metadata").unlink()
    # The first would be hidden from scans, and the second would store k1 twice.
    for table, batch in (local, rows([1], ts=2)), (anywhere, rows([1], ts=2, p="c")):
        before = snapshot(table)
        assert (
            f"{table}/b holds rows" in lochan("upsert", table, lochan.batch(batch), status=1).stderr
        )
        assert snapshot(table) == before
    assert "lochan check" in lochan("scan", local, status=1).stderr
    shutil.rmtree(local / "b")
    assert f"{local}/b holds rows" in lochan("scan", local, status=1).stderr
    assert f"{local}/b holds rows" in lochan("scan", local, "--where=p > 'a'", status=1).stderr
    assert lochan("scan", local, "--where=p != 'b'").stdout == spared


@pytest.mark.parametrize("value", ["b/", "/b"])
def test_a_partition_with_a_spare_slash_is_not_taken_for_lost(lochan, table, value):
    """Hudi's commit has the value as it came, and the folder's path drops the slash."""

    def respell(commit):
        stats = commit["partitionToWriteStats"]
        stats[value] = [{**stat, "partitionPath": value} for stat in stats.pop("b")]

    load(lochan, table)
    wanted = content(lochan, table)
    rewrite_avro(the_file(table, ".hoodie/timeline/*_*.commit"), respell)
    assert content(lochan, table) == wanted


def test_a_changed_byte_in_any_column(lochan, table):
    load(lochan, table)
    path = the_file(table, "b/*.parquet")
    whole, group = path.read_bytes(), pq.read_metadata(path).row_group(0)
    for chunk in map(group.column, range(group.num_columns)):
        end = (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size
        path.write_bytes(whole[: end - 1] + bytes([whole[end - 1] ^ 1]) + whole[end:])
        [found] = check(lochan, table)
        assert found["kind"] == "damaged_file" and chunk.path_in_schema in found["message"]
    path.write_bytes(whole[:-20])
    only(lochan, table, "damaged_file", path)


def test_a_damaged_log(lochan, table):
    load(lochan, table, "--type", "mor")
    update(lochan, table, [0])
    log = the_file(table, f"a/.*{update(lochan, table, [0, 3], 3)}.log*")
    whole = log.read_bytes()
    for damaged in whole[:-9], b"", whole.replace(b"k3", b"k4"):
        log.write_bytes(damaged)
        assert places(lochan, table) == {("damaged_file", str(log.relative_to(table)))}


@pytest.mark.parametrize("age", [0, 9])
def test_a_damaged_commit(lochan, table, age):
    instant = load(lochan, table)
    for ts in range(age):
        update(lochan, table, [1], 2 + ts)
    commit = the_file(table, f".hoodie/timeline/{instant}_*")
    for damaged in commit.read_bytes()[:-40], b"":
        commit.write_bytes(damaged)
        [found] = check(lochan, table)
        assert found["kind"] == "damaged_file" and instant in found["message"]


def test_orphans_are_set_aside(lochan, table):
    load(lochan, table)
    wanted = content(lochan, table)
    instant = update(lochan, table, [0, 1])
    for path in table.glob(f".hoodie/timeline/{instant}*"):
        path.unlink()
    orphans = {path.relative_to(table): path.read_bytes() for path in table.glob(f"?/*{instant}*")}
    assert places(lochan, table) == {("orphan_file", str(path)) for path in orphans} != set()
    repair(lochan, table, "set_aside")
    aside = table / ".hoodie" / ".aux" / "lochan_orphans"
    assert snapshot(aside) == {aside / path: data for path, data in orphans.items()}
    assert content(lochan, table) == wanted


def test_an_orphan_on_s3(lochan, minio, s3_url):
    load(lochan, s3_url, "--index", "record")
    path = "a/x_0-0-0_29990101000000000.parquet"
    minio.write(f"{s3_url}/{path}", b"orphan")
    [found] = lochan.json("check", s3_url, "--repair")["repaired"]
    assert (found["kind"], found["place"]) == ("orphan_file", path)
    assert minio.read(f"{s3_url}/.hoodie/.aux/lochan_orphans/{path}") == b"orphan"


def test_a_file_that_is_read_without_a_commit(lochan, table):
    load(lochan, table)
    original = the_file(table, "a/*.parquet")
    copy = original.with_name("0000" + original.name)
    shutil.copy(original, copy)
    assert places(lochan, table, "--repair") == {
        ("orphan_file", f"a/{copy.name}"),
        ("duplicate_key", "a"),
    }


# ---- Keys ----


@pytest.mark.parametrize("flags", [[], ["--bulk"]])
def test_keys_twice_in_a_partition(lochan, table, flags):
    load(lochan, table)
    lochan.write("insert", table, rows([4, 7]), "--allow-duplicates", *flags)
    found = only(lochan, table, "duplicate_key", table / "b")
    assert (found["count"], found["keys"]) == (2, ["k4", "k7"])


def test_a_key_in_two_partitions_offends_only_a_global_index(lochan, table):
    load(lochan, table)
    lochan.write("upsert", table, rows([0], p="c"))
    assert "bloom" in lochan("check", table, "--index", "global-bloom", status=3).stderr
    disown(table)
    assert check(lochan, table) == []
    found = only(lochan, table, "duplicate_key", table / "a", "--index", "global-bloom")
    assert found["keys"] == ["k0"] and "'c'" in found["message"]


def test_more_keys_than_fit_in_memory(lochan, table):
    count = 3_000_000 if THOROUGH else 150_000
    ids = [*range(count), *range(0, count, 1000)]
    lochan.write("insert", table, {"id": ids}, "--key", "id", "--allow-duplicates")
    [found] = check(lochan, table, "--memory", "1M")
    assert found["count"] == count // 1000 and len(found["keys"]) == 10
    done = lochan("check", table, "--memory", "1M", env={"TMPDIR": "absent"}, status=None)
    assert done.returncode and "absent" in done.stderr


@pytest.mark.parametrize("index", ["bucket", "consistent-bucket"])
def test_keys_in_the_wrong_bucket(lochan, table, index):
    load(lochan, table, "--type", "mor", "--index", index, "--buckets", 2)
    wanted = content(lochan, table)
    one, other = sorted(table.glob("a/*.parquet"))
    one.rename(table / "spare"), other.rename(one), (table / "spare").rename(other)
    findings = check(lochan, table)
    assert {(found["kind"], table / found["place"]) for found in findings} == {
        ("wrong_bucket", path) for path in (one, other)
    }
    assert sum(found["count"] for found in findings) == 20
    lochan("reindex", table, "--index", index, "--buckets", 2)
    assert check(lochan, table) == [] and content(lochan, table) == wanted


def test_another_count_of_buckets(lochan, table):
    load(lochan, table, "--index", "bucket", "--buckets", 4)
    disown(table, {"hoodie.index.type": "", "hoodie.bucket.index.num.buckets": ""})
    assert check(lochan, table, "--index", "bucket", "--buckets", 4) == []
    for count in 3, 5:
        findings = check(lochan, table, "--index", "bucket", "--buckets", count)
        assert {found["kind"] for found in findings} == {"wrong_bucket"}


def test_a_row_outside_its_folder(lochan, table):
    load(lochan, table)
    rewrite(the_file(table, "a/*.parquet"), {"p": "elsewhere"})
    [found] = check(lochan, table)
    assert (found["kind"], found["keys"]) == ("wrong_partition", ["k0"])
    assert lochan.scan(table, "--where", "p = 'elsewhere'").num_rows == 0
    repair(lochan, table, "stop_folder_pruning")
    assert lochan.scan(table, "--where", "p = 'elsewhere'").num_rows == 1


# ---- Indexes and statistics ----


def test_a_footer_that_rules_out_a_key(lochan, table):
    load(lochan, table)
    path = the_file(table, "a/*.parquet")
    rewrite(path, {"id": "z", "_hoodie_record_key": "z"}, keep_footer=True)
    findings = check(lochan, table)
    assert [(found["kind"], found["keys"]) for found in findings] == [("wrong_index", ["z"])] * 2
    assert "filter" in findings[0]["message"] and "range" in findings[1]["message"]
    lochan("cluster", table, "--sort-by", "id")
    assert check(lochan, table) == []


@pytest.mark.parametrize("occurrence", [0, -1])
def test_a_page_index_or_footer_that_rules_out_a_value(lochan, table, occurrence):
    lochan.write("upsert", table, [*rows(range(9)), *rows([9], GREATEST)], *LAYOUT)
    path = the_file(table, "a/*.parquet")
    whole, bound = path.read_bytes(), GREATEST.to_bytes(8, "little")
    last = pq.read_metadata(path).row_group(0).column(8)
    after_pages = (
        last.dictionary_page_offset or last.data_page_offset
    ) + last.total_compressed_size
    at = [i for i in range(after_pages, len(whole)) if whole.startswith(bound, i)][occurrence]
    path.write_bytes(whole[:at] + (7).to_bytes(8, "little") + whole[at + 8 :])
    assert "row 4 of column ts" in only(lochan, table, "wrong_statistics", path)["message"]


@pytest.mark.parametrize("version", [8, 9])
def test_a_metadata_table_that_disagrees_with_the_rows(lochan, table, version):
    load(lochan, table, "--index", "record", "--table-version", version, *EVERY_PARTITION)
    partitions = listed(table)
    assert check(lochan, table) == [] and len(partitions) == 6
    rewrite(the_file(table, "a/*.parquet"), {"id": "z", "_hoodie_record_key": "z"})
    findings = check(lochan, table)
    assert {(found["kind"], found["place"]) for found in findings} == {
        ("wrong_statistics" if "stats" in name else "wrong_index", f".hoodie/metadata/{name}")
        for name in partitions
    }
    of_keys = [found for found in findings if found["place"].endswith("record_index")]
    assert [found["keys"] for found in of_keys] == [["z"], ["k0"]]
    repair(lochan, table, "rebuild_metadata")
    assert listed(table) == partitions and lochan("get", table, "z").stdout.count("\n") == 2


def test_entries_that_name_the_wrong_group(lochan, table):
    load(lochan, table, "--index", "partitioned-record", "--table-version", 9)
    lochan.write("insert", table, rows([60]), "--bulk")
    one, other = sorted(table.glob("a/*.parquet"))
    one.rename(table / "spare"), other.rename(one), (table / "spare").rename(other)
    [found] = [each for each in check(lochan, table) if each["place"].endswith("record_index")]
    assert found["count"] == 21 and "wrong file group" in found["message"]
    repair(lochan, table, "rebuild_metadata")


@pytest.mark.parametrize(
    "lost", ["", "files", "column_stats", "secondary_index_v/*0002*", "*/*0000*"]
)
def test_lost_parts_of_the_metadata_table(lochan, table, lost):
    load(lochan, table, "--index", "record", *EVERY_PARTITION)
    update(lochan, table, [0])
    for path in list(metadata_of(table).glob(lost)) if lost else [metadata_of(table)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    repair(lochan, table, "rebuild_metadata")
    assert lochan.write("upsert", table, rows(range(60), 3))["updated"] == 60


def test_no_record_index_is_built_over_a_doubled_key(lochan, table):
    load(lochan, table, "--index", "record")
    rewrite(the_file(table, "a/*.parquet"), {"id": "k1", "_hoodie_record_key": "k1"})
    assert ("duplicate_key", "a") in places(lochan, table, "--repair")


# ---- Instants ----


def leave_pending(table, instant, heartbeat):
    the_file(table, f".hoodie/timeline/{instant}_*").unlink()
    path = table / ".hoodie" / ".heartbeat" / instant
    path.write_text(heartbeat)
    return path


@pytest.mark.parametrize("flags", [[], ["--type", "mor", "--index", "record"]])
def test_a_dead_write_is_rolled_back_after_the_plan_is_shown(lochan, table, flags):
    load(lochan, table, *flags)
    wanted = content(lochan, table)
    instant = update(lochan, table, [0, 99])
    leave_pending(table, instant, "lochan\n")
    assert places(lochan, table) == {("stuck_instant", instant)}
    said = lochan("check", table, "--repair").stderr
    assert said.index("--repair will roll it back") < said.index("rolled back the write")
    assert said.endswith("1 repaired, no damage left\n")
    assert not list(table.glob(f"?/*{instant}*")) and content(lochan, table) == wanted


def test_another_writer_is_stuck_only_when_it_is_overdue(lochan, table):
    load(lochan, table)
    instant = update(lochan, table, [0])
    heartbeat = leave_pending(table, instant, "")
    assert check(lochan, table) == []
    os.utime(heartbeat, (0, 0))
    assert [found["repair"] for found in check(lochan, table)] == ["roll_back"]
    heartbeat.unlink()
    assert check(lochan, table) == []
    (table / ".hoodie" / "timeline" / "20200101000000000.commit.requested").touch()
    found = only(lochan, table, "stuck_instant", table / "20200101000000000")
    assert "lochan rollback" in found["advice"]


def test_a_plan_is_stuck_only_once_it_has_died(lochan, table):
    load(lochan, table, "--type", "mor")
    update(lochan, table, [0])
    instant = lochan.json("compact", table, "--schedule")["instant"]
    assert check(lochan, table) == []
    (table / ".hoodie" / "timeline" / f"{instant}.compaction.inflight").touch()
    (table / ".hoodie" / ".heartbeat" / instant).write_text("lochan\n")
    assert "lochan compact" in only(lochan, table, "stuck_instant", table / instant)["advice"]
    lochan("compact", table)
    assert check(lochan, table) == []


@pytest.mark.parametrize("fault", ["kill", "break", "starve"])
def test_a_repair_that_is_cut_short_can_be_run_again(lochan, tmp_path, fault):
    damaged, trial = FaultyTable(lochan, tmp_path / "damaged"), FaultyTable(lochan, tmp_path / "t")
    few_groups = "--set=hoodie.metadata.record.index.min.filegroup.count=1"
    damaged.write("1,a,old 2,b,old", "--index=record", few_groups)
    lost = json.loads(damaged.write("3,c,lost", "--json").stdout)["instant"]
    dead = json.loads(damaged.write("1,a,dead", "--json").stdout)["instant"]
    leave_pending(damaged.path, dead, "lochan\n")
    for path in damaged.timeline.glob(f"{lost}*"):
        path.unlink()
    orphan = the_file(damaged.path, "c/*.parquet")
    assert {found["repair"] for found in check(lochan, damaged.path)} == {
        "set_aside",
        "roll_back",
        "rebuild_metadata",
    }

    trial.copy_from(damaged.path)
    calls = trial.run("none", 0, "", "repair=true", operation="check").stdout.count("\n")
    for call in range(1 + len(fault), calls, 1 if THOROUGH else calls // 6):
        trial.copy_from(damaged.path)
        trial.run(fault, call, "", "repair=true", operation="check")
        lochan("check", trial.path, "--repair")
        assert the_file(trial.path, f"**/{orphan.name}").read_bytes() == orphan.read_bytes()
        trial.write("1,a,new 3,c,new")
        assert trial.rows() == "1,a,new 2,b,old 3,c,new", call
        assert listed(trial.path) == ["files", "record_index"]


@pytest.mark.long_form
@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_spark_goes_on_writing_after_a_repair(lochan, table, spark, kind):
    few_groups = "--set=hoodie.metadata.record.index.min.filegroup.count=1"
    load(lochan, table, "--type", kind, "--index=record", few_groups)
    wanted = {row["id"]: row for row in rows(range(60)) + rows([0, 1, 97, 98], ts=3)}
    lost = lochan.write("upsert", table, rows([96], p="d"))["instant"]
    leave_pending(table, update(lochan, table, [0, 97], ts=9), "lochan\n")
    for path in table.glob(f".hoodie/timeline/{lost}*"):
        path.unlink()
    (table / "b" / ".hoodie_partition_metadata").unlink()
    reports = [lochan.json("check", table, "--repair", status=status) for status in (DAMAGED, 0)]
    repairs = {found["repair"] for report in reports for found in report["repaired"]}
    assert repairs == {"mark_partition", "set_aside", "roll_back", "rebuild_metadata"}

    options = {
        "hoodie.metadata.enable": "true",
        "hoodie.metadata.record.index.enable": "true",
        "hoodie.index.type": "RECORD_INDEX",
        "hoodie.datasource.write.precombine.field": "ts",
    }
    spark.write("upsert", table, rows([0, 1, 97, 98], ts=3), options)
    expected = [wanted[key] for key in sorted(wanted)]
    assert spark.read(table).sort_by("id").to_pylist() == expected == content(lochan, table)
    assert check(lochan, table) == []


# ---- Sound tables ----


def test_text_from_the_table_cannot_reach_the_terminal(lochan, table):
    lochan.write("insert", table, {"id": ["\x1b[2J"] * 2}, "--key", "id", "--allow-duplicates")
    done = lochan("check", table, status=DAMAGED)
    assert "\\x1b[2J' is stored 2 times" in done.stdout and "\x1b" not in done.stdout + done.stderr
    assert "no table" in lochan("check", "absent", status=3).stderr


def test_writers_beside_a_check_are_no_damage(lochan, table):
    hasty = {
        "hoodie.clean.commits.retained": 1,
        "hoodie.compact.inline.max.delta.commits": 2,
        "hoodie.metadata.compact.max.delta.commits": 3,
    }
    flags = [*EVERY_PARTITION, *SHORT_TIMELINE, *settings(hasty)]
    load(lochan, table, "--type", "mor", "--index", "record", *flags)
    for turn in range(120 if THOROUGH else 5):
        batch = lochan.batch(rows(range(turn, turn + 70, 5), turn + 2, "abcd"[turn % 4]))
        with lochan.start("upsert", table, batch, stdin=subprocess.DEVNULL) as writer:
            while writer.poll() is None:
                lochan("check", table, status=[0, 4])
        assert writer.returncode == 0
    assert check(lochan, table) == []


def test_the_corpus_has_no_damage_but_the_keys_that_spark_doubled(lochan, corpus, hudi_rs):
    for name in [*names(corpus, "cow-*"), *names(corpus, "mor-*")]:
        table = unpack(corpus, name, lochan.folder)
        report = lochan.json("check", table, status=[0, DAMAGED])
        stored = [] if name.endswith("empty") else hudi_rs(table, meta=True).to_pylist()
        meta = ["_hoodie_partition_path", "_hoodie_record_key"]
        counts = Counter(tuple(map(row.get, meta)) for row in stored)
        doubled = {("duplicate_key", *at) for at, count in counts.items() if count > 1 and at[1]}
        findings = report["findings"]
        assert {
            (f["kind"], f["place"], key) for f in findings for key in f["keys"] or [""]
        } == doubled
        assert (report["rows"], report["unchecked"]) == (len(stored), []), name
