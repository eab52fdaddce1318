"""Each setting has Hudi's effect or is refused by name, and so is each feature of a table."""

import json
import re
import zlib

import fastavro
import pyarrow as pa
import pytest
from corpus_tables import unpack
from relay import ADOPT, rows_of
from table_files import (
    WRITE,
    disown,
    edit_properties,
    footers,
    properties,
    properties_file,
    settings,
    snapshot,
    stored,
)

LAYOUT = ("--key", "id", "--partition", "p", "--order-by", "ts")
MODEL = "org.apache.hudi.common.model."
SPARK_JOB = f"""
# As a Spark job has them
hoodie.table.name = trips
{WRITE}table.type=COPY_ON_WRITE
{WRITE}recordkey.field=id
{WRITE}partitionpath.field=p
{WRITE}precombine.field=ts
{WRITE}operation=upsert
hoodie.index.type=SIMPLE
hoodie.metadata.enable=false
hoodie.compact.inline=false
hoodie.upsert.shuffle.parallelism=200
"""
FLINK_JOB = f"""
connector: hudi
path: orders/
table.type: COPY_ON_WRITE
hoodie.table.name: trips
{WRITE}recordkey.field: id
{WRITE}partitionpath.field: p
write.precombine.field: ts
index.type: SIMPLE
index.global.enabled: false
write.tasks: 4
"""


@pytest.fixture
def loaded(lochan, table):
    lochan.write("upsert", table, rows_of([1, 2], ts=5), *LAYOUT)
    return table


@pytest.fixture
def refuse(lochan, table):
    """Runs a write that must fail and change nothing, and returns its message."""

    def run(*args, operation="upsert", status=3):
        before = snapshot(table)
        done = lochan(operation, table, lochan.batch(rows_of([1], ts=9)), *args, status=status)
        assert snapshot(table) == before
        return done.stderr

    return run


def configured(lochan, table, *args):
    entries = lochan.json("config", table, *args)["settings"]
    return {entry["name"]: (entry["value"], entry["origin"]) for entry in entries}


@pytest.mark.parametrize("job", [SPARK_JOB, FLINK_JOB], ids=["spark", "flink"])
def test_a_jobs_settings_make_the_table(lochan, table, tmp_path, job):
    (tmp_path / "job").write_text(job)
    first = lochan("upsert", table, lochan.batch(rows_of([1, 2], ts=5)), "--config", "job")
    assert "warning" not in first.stderr
    result = lochan.write("upsert", table, rows_of([1, 2], ts=[4, 6]), "--config", "job")
    assert (result["updated"], result["ignored"], result["index"]["kind"]) == (1, 1, "simple")
    assert stored(lochan, table, "partition_path") == ["a", "a"]
    assert lochan.json("describe", table, "--config", "job")["name"] == "trips"


def test_a_new_table_has_hudis_properties_and_no_run_options(lochan, tmp_path):
    table = tmp_path / "2025 my-orders"
    options = {WRITE + "operation": "upsert", "hoodie.parquet.compression.codec": "GZIP"}
    lochan.write(
        "upsert", table, rows_of([1], ts=1), "--key=ID", "--batch-id=b", *settings(options)
    )
    found = properties(table)
    assert found["hoodie.table.name"] == "_2025_my_orders"
    assert found["hoodie.table.checksum"] == str(zlib.crc32(b"._2025_my_orders"))
    assert found["hoodie.table.recordkey.fields"] == "id"
    assert found["hoodie.table.timeline.timezone"] == "UTC"
    assert found["hoodie.record.merge.mode"] == "COMMIT_TIME_ORDERING"
    fastavro.parse_schema(json.loads(found["hoodie.table.create.schema"]))
    assert {name for name in found if not name.startswith("hoodie.")} == {
        "lochan.index.type",
        "lochan.parquet.compression.codec",
        "lochan.table.creator",
    }


@pytest.mark.parametrize(
    "setting",
    [
        "hoodie.metadata.index.expression.enable=true",
        "hoodie.compaction.record.merger.strategy=00000000-0000-0000-0000-000000000000",
        "hoodie.index.hbase.security.authentication=kerberos",
        "hoodie.index.hbase.zkquorum=zk",
        "connector=iceberg",
        f"{WRITE}payload.class={MODEL}PartialUpdateAvroPayload",
        WRITE + "keygenerator.class=com.example.Keys",
        "hoodie.write.table.version=6",
        "hoodie.populate.meta.fields=false",
        "hoodie.combine.before.upsert=false",
        "hoodie.parquet.compression.codec=lzo",
    ],
)
def test_what_lochan_lacks_is_refused_by_name(refuse, table, setting):
    assert f"{setting} is not supported" in refuse(*LAYOUT, "--set", setting)
    assert not table.exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([f"--set={WRITE}recordkey.field=v"], "disagree"),
        (["--index=bloom", "--set=hoodie.index.type=SIMPLE"], "disagree"),
        ([f"--set={WRITE}operation=delete"], "disagrees with the command"),
        ([f"--set={WRITE}insert.drop.duplicates=true"], "is for insert"),
        (["--set=path=elsewhere"], "disagrees with the table's path"),
        ([f"--set='{WRITE}partitionpath.field'='v',"], "has quotes in its name"),
        (["--index=blom"], "--index takes bloom, simple"),
        (["--memory=256"], "a size such as"),
        (["--set=hoodie.index.bloom.fpp=2"], "between 0 and 1"),
        (["--timeline-zone=Mars/Olympus"], "unknown time zone"),
        (["--set=hoodie.table.timeline.timezone=LOCAL"], "--timeline-zone"),
        ([f"--set={WRITE}keygenerator.type=NON_PARTITION"], "no partition field"),
        ([f"--set={WRITE}keygenerator.type=CUSTOM"], "city:simple"),
    ],
)
def test_options_that_make_no_sense_are_wrong_usage(refuse, args, message):
    assert message in refuse(*LAYOUT, *args, status=2)


def test_an_unknown_option_gets_the_nearest_name(lochan, loaded):
    meant = {
        "hoodie.parquet.max.filesize": "hoodie.parquet.max.file.size",
        "hoodie.cleaner.commit.retained": "hoodie.cleaner.commits.retained",
        "hoodie.clean.hours.to.retain": "hoodie.clean.hours.retained",
        "hoodie.metadata.enabled": "hoodie.metadata.enable",
        "hoodie.archive.automatc": "hoodie.archive.automatic",
    }
    tuning = [
        "hoodie.clean.async.enabled",
        "hoodie.cleaner.incremental.mode",
        "hoodie.archive.async",
    ]
    done = lochan("describe", loaded, *settings(dict.fromkeys([*meant, *tuning], 1)))
    assert dict(re.findall(r"option (\S+) is ignored.* (\S+)\n", done.stderr)) == meant


def test_a_read_of_some_paths_is_refused_and_not_widened(lochan, loaded):
    glob = "hoodie.datasource.read.incr.path.glob=a/*"
    assert "--where" in lochan("scan", loaded, "--set", glob, status=3).stderr


def test_a_read_passes_over_write_settings_but_not_over_a_query_type(lochan, loaded):
    assert len(lochan.scan(loaded, *settings({"hoodie.index.type": "BUCKET"}))) == 2
    query = "hoodie.datasource.query.type=incremental"
    assert query in lochan("scan", loaded, "--set", query, status=2).stderr


@pytest.mark.parametrize(
    "option",
    [
        "--key=v",
        "--key=id,v",
        "--partition=v",
        f"--set={WRITE}partitionpath.field=",
        "--order-by=id",
        "--index=simple",
        "--timeline-zone=+08:00",
        "--set=hoodie.table.name=other",
        f"--set={WRITE}hive_style_partitioning=true",
        f"--set={WRITE}keygenerator.type=COMPLEX",
        "--set=hoodie.record.merge.mode=COMMIT_TIME_ORDERING",
    ],
)
@pytest.mark.usefixtures("loaded")
def test_a_layout_cannot_be_contradicted(refuse, option):
    assert "contradicts the table" in refuse(option)


def test_a_layout_can_be_repeated_in_other_words(lochan, loaded):
    before = properties_file(loaded).read_bytes()
    same = [
        "--key=ID",
        "--partition=P",
        "--type=cow",
        "--table-version=8",
        "--timeline-zone=+00:00",
    ]
    options = {
        WRITE + "keygenerator.class": "org.apache.hudi.keygen.SimpleAvroKeyGenerator",
        WRITE + "payload.class": MODEL + "DefaultHoodieRecordPayload",
    }
    result = lochan.write("upsert", loaded, rows_of([1], ts=6), *same, *settings(options))
    assert result["updated"] == 1
    assert properties_file(loaded).read_bytes() == before


def test_the_overwrite_payload_lets_an_older_row_win(lochan, table):
    payload = settings({WRITE + "payload.class": MODEL + "OverwriteWithLatestAvroPayload"})
    lochan.write("upsert", table, rows_of([1], ts=5), *LAYOUT, *payload)
    lochan.write("upsert", table, rows_of([1], ts=4))
    assert lochan.scan(table)["ts"].to_pylist() == [4]


@pytest.mark.parametrize(
    ("setting", "count"),
    [(WRITE + "insert.drop.duplicates=true", 3), ("hoodie.datasource.insert.dup.policy=none", 4)],
)
def test_insert_takes_hudis_duplicate_policy(lochan, loaded, setting, count):
    lochan.write("insert", loaded, rows_of([2, 3], ts=6), "--set", setting)
    assert len(lochan.scan(loaded)) == count


def test_the_operation_can_ask_for_a_whole_overwrite(lochan, loaded):
    operation = settings({WRITE + "operation": "insert_overwrite_table"})
    lochan.write("overwrite", loaded, rows_of([7], ts=1, p="b"), *operation)
    assert lochan.scan(loaded)["id"].to_pylist() == [7]


def test_range_pruning_can_be_turned_off(lochan, table):
    """With a filter that lets almost any key pass, only the range can rule the file out."""
    weak = settings({"hoodie.index.bloom.fpp": 0.9})
    lochan.write("upsert", table, rows_of([f"a{n}" for n in range(500)], ts=1), *LAYOUT, *weak)
    absent = rows_of([f"z{n}" for n in range(500)], ts=1)

    def false_positives(prune):
        option = settings({"hoodie.bloom.index.prune.by.ranges": prune})
        result = lochan.write("upsert", table, absent, "--dry-run", *option)
        return result["index"]["false_positives"]

    assert false_positives("true") == 0 < false_positives("false")


def column(footer, name):
    return footer.row_group(0).column(footer.schema.names.index(name))


def filter_type(footer):
    return footer.metadata.get(b"hoodie_bloom_filter_type_code")


@pytest.mark.parametrize(
    ("setting", "shows"),
    [
        ("hoodie.bloom.index.filter.type=SIMPLE", lambda files: not filter_type(files[0])),
        (
            "hoodie.parquet.compression.codec=snappy",
            lambda files: column(files[0], "v").compression == "SNAPPY",
        ),
        (
            "hoodie.parquet.dictionary.enabled=false",
            lambda files: not column(files[0], "v").has_dictionary_page,
        ),
        (
            "lochan.parquet.delta.encodings=true",
            lambda files: "DELTA_BINARY_PACKED" in column(files[0], "id").encodings,
        ),
        ("hoodie.parquet.block.size=32K", lambda files: files[0].num_row_groups > 1),
        ("hoodie.parquet.max.file.size=65536", lambda files: len(files) > 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_setting_is_stored_and_shows_in_the_files(lochan, tmp_path, setting, shows):
    rows = lochan.batch(rows_of(range(100_000), ts=1))
    for name, args in {"plain": [], "set": ["--set", setting]}.items():
        lochan("create", name, "--like", rows, *LAYOUT, *args)
        lochan("upsert", name, rows)
        assert shows(footers(lochan, tmp_path / name)) == bool(args)


def test_a_setting_on_a_later_write_holds_for_that_run(lochan, loaded):
    no_filling = settings({"hoodie.parquet.small.file.limit": 0})
    lochan.write("upsert", loaded, rows_of([3], ts=1), *no_filling)
    assert len(footers(lochan, loaded)) == 2
    lochan.write("upsert", loaded, rows_of([4], ts=1))
    assert len(footers(lochan, loaded)) == 2


def test_config_stores_and_resets(lochan, loaded):
    size = "hoodie.parquet.max.file.size"
    assert configured(lochan, loaded)[size] == (str(120 << 20), "default")
    assert configured(lochan, loaded, f"--set={size}=1K")[size] == ("1024", "option")
    lochan("config", loaded, "write.parquet.max.file.size=8", "index=simple")
    assert configured(lochan, loaded)[size] == (str(8 << 20), "table")
    assert lochan.write("upsert", loaded, rows_of([1], ts=6))["index"]["kind"] == "simple"
    lochan("config", loaded, f"{size}=")
    assert configured(lochan, loaded)[size] == (str(120 << 20), "default")


@pytest.mark.parametrize(
    ("change", "status"),
    [("key=v", 3), ("key=", 3), ("timeline-zone=+01:00", 3), ("index=bucket", 3), ("bulk=true", 2)],
)
def test_config_refuses_a_change_whole(lochan, loaded, change, status):
    before = snapshot(loaded)
    lochan("config", loaded, "lochan.write.splice=false", change, status=status)
    assert snapshot(loaded) == before


def test_the_first_write_to_another_writers_table_names_what_hudi_omits(lochan, loaded, refuse):
    disown(loaded, {"hoodie.table.timeline.timezone": "LOCAL", "their.own": "kept"})
    assert len(lochan.scan(loaded)) == 2
    assert "--index" in refuse("--timeline-zone=UTC")
    assert "--timeline-zone" in refuse("--index=bloom")
    before = properties(loaded)
    lochan.write("upsert", loaded, rows_of([1], ts=6), "--index=simple", "--timeline-zone=+08:00")
    added = dict(properties(loaded).items() - before.items())
    assert before.items() <= properties(loaded).items()
    assert all(name.startswith("lochan.") for name in added)
    assert lochan.write("upsert", loaded, rows_of([1], ts=7))["index"]["kind"] == "simple"
    assert "contradicts" in refuse("--timeline-zone=UTC")


def test_the_shape_of_another_writers_lists_is_learnt(lochan, table):
    option = "parquet.avro.write-old-list-structure"
    rows = rows_of([1], ts=1, tags=pa.array([[1, None]]))
    lochan.write("upsert", table, rows, *LAYOUT, f"--set={option}=false")
    disown(table)
    batch = lochan.batch(rows_of([2], ts=1, p="b", tags=pa.array([[None, 2]])))
    assert option in lochan("upsert", table, batch, *ADOPT, f"--set={option}=true", status=3).stderr
    lochan("upsert", table, batch, *ADOPT)
    assert sorted(lochan.scan(table)["tags"].to_pylist(), key=str) == [[1, None], [None, 2]]


@pytest.mark.parametrize(
    ("trace", "name", "readable"),
    [
        ({"hoodie.table.type": "OTHER"}, "unknown type", False),
        ({"hoodie.table.version": "5"}, "version 5", False),
        ({"hoodie.table.precombine.field": "ts,v"}, "several ordering fields", True),
        ({"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}, "partial-update mode", True),
        ({"hoodie.table.metadata.partitions": "files,expr_index_a"}, "expression", True),
        ({"hoodie.table.cdc.enabled": "true"}, "change data capture", True),
        ({"hoodie.bootstrap.base.path": "/old"}, "bootstrap", False),
        ({"hoodie.timeline.history.path": "old"}, "history in another folder", False),
        ({"hoodie.populate.meta.fields": "false"}, "no meta fields", True),
        ({WRITE + "drop.partition.columns": "true"}, "dropped partition columns", False),
        ({"hoodie.compaction.payload.class": "com.example.Sum"}, "custom payload", True),
        ({"hoodie.record.merge.mode": "CUSTOM"}, "custom merger", True),
        ({"hoodie.table.keygenerator.class": "com.example.Keys"}, "custom key generator", True),
        ({"hoodie.table.base.file.format": "ORC"}, "other than Parquet", False),
        ({"hoodie.bucket.index.num.buckets": "4"}, "bucket index", True),
        (".hoodie/.bucket_index/partition_bucket_index_meta", "counts by partition", True),
        (".hoodie/.schema/1.schemacommit", "schema-on-read", False),
    ],
)
def test_a_feature_of_the_table_is_refused_by_name(lochan, loaded, refuse, trace, name, readable):
    if isinstance(trace, dict):
        edit_properties(loaded, trace)
    else:
        (loaded / trace).mkdir(parents=True)
    assert name in refuse()
    done = lochan("scan", loaded, status=0 if readable else 3)
    assert len(done.stdout.splitlines()) == 3 if readable else name in done.stderr


def test_file_ids_betray_a_bucket_index(loaded, refuse):
    disown(loaded)
    (file,) = (loaded / "a").glob("*.parquet")
    file.rename(file.with_name("00000003" + file.name[8:]))
    next(loaded.glob(".hoodie/timeline/*.commit")).write_bytes(b"")  # it lists the old name
    assert "bucket index" in refuse(*ADOPT)


def test_a_type_that_cannot_be_kept_is_refused(lochan, table, refuse):
    lochan("create", table, "--like", lochan.batch(rows_of([1], ts=1)), *LAYOUT)
    schema = json.loads(properties(table)["hoodie.table.create.schema"])
    schema["fields"][-1]["type"][1] = {"type": "enum", "name": "e", "symbols": ["A"]}
    edit_properties(table, {"hoodie.table.create.schema": json.dumps(schema)})
    assert "column v has Avro's type enum" in refuse()


@pytest.mark.parametrize("damage", [None, "", "hoodie.table.name=orders\nhoodie.table.checksum=1"])
def test_the_backup_stands_in_while_hudi_updates_the_properties(lochan, loaded, damage):
    main = properties_file(loaded)
    backup = main.rename(main.with_suffix(".properties.backup"))
    if damage is not None:
        main.write_text(damage)
    assert lochan.write("upsert", loaded, rows_of([1], ts=6))["updated"] == 1
    backup.unlink()
    assert lochan("upsert", loaded, lochan.batch(rows_of([1], ts=7)), *LAYOUT, status=(1, 3)).stderr


def test_a_table_is_created_only_in_an_empty_folder(lochan, table, refuse):
    (table / ".hoodie" / "timeline" / "history").mkdir(parents=True)
    (table / "notes.txt").touch()
    assert "notes.txt" in refuse(*LAYOUT)
    (table / "notes.txt").unlink()
    assert lochan.write("upsert", table, rows_of([1], ts=1), *LAYOUT)["inserted"] == 1


@pytest.mark.parametrize(
    "name",
    ["cow-v8_complexkeygen_hivestyle", "cow-v8_nonpartitioned"]
    + ["cow-v9_timebasedkeygen_nonhivestyle", "cow-v9_txns_complex_meta"],
)
def test_our_keys_and_folders_are_those_of_sparks_tables(lochan, corpus, tmp_path, table, name):
    """A new table gets the layout and rows of one that Spark wrote."""
    theirs = unpack(corpus, name, tmp_path)
    wanted = ("recordkey", "partition.fields", "keygen", "hive_style", "urlencode")
    layout = {k: v for k, v in properties(theirs).items() if any(part in k for part in wanted)}
    three_levels = "--set=parquet.avro.write-old-list-structure=false"
    rows = lochan.scan(theirs)
    lochan.write("insert", table, rows, "--allow-duplicates", *settings(layout), three_levels)
    for meta_column in ["record_key", "partition_path"]:
        assert stored(lochan, table, meta_column) == stored(lochan, theirs, meta_column) != []
