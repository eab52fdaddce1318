"""The defaults that protect data, and where a write puts its rows."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

BOTH_TYPES = pytest.mark.usefixtures("table_type")
LAYOUT = ["--key", "id", "--order-by", "ts"]


def rows(ids, ts=1, **more):
    return [{"id": id, "ts": ts, **more} for id in ids]


def stored(lochan, table):
    return lochan.scan(table).sort_by([("id", "ascending"), ("ts", "ascending")]).to_pylist()


def file_names(lochan, table):
    return set(lochan.scan(table, "--meta")["_hoodie_file_name"].to_pylist())


def noise(count, first=0):
    rng = random.Random(first)
    return [{"id": id, "ts": 1, "v": rng.randbytes(50)} for id in range(first, first + count)]


@pytest.mark.parametrize(
    ("layout", "winner"),
    [
        (LAYOUT, "tie"),
        (["--key", "id"], "late"),
        ([*LAYOUT, "--set", "hoodie.record.merge.mode=COMMIT_TIME_ORDERING"], "late"),
    ],
)
@BOTH_TYPES
def test_merge_modes(lochan, table, layout, winner):
    for ts, value in [(5, "first"), (5, "tie"), (4, "late")]:
        lochan.write("upsert", table, rows([1], ts, v=value), *layout)
    assert [row["v"] for row in stored(lochan, table)] == [winner]


@BOTH_TYPES
def test_commit_time_ordering_takes_the_later_row_of_a_batch(lochan, table):
    mode = ["--set", "hoodie.record.merge.mode=COMMIT_TIME_ORDERING"]
    lochan.write("upsert", table, rows([1], ts=9) + rows([1], ts=2), *LAYOUT, *mode)
    assert stored(lochan, table) == rows([1], ts=2)


def test_later_files_of_one_write_win_ties(lochan, table):
    files = [lochan.batch(rows([1], v=n)) for n in range(30)]
    assert lochan.json("upsert", table, *files, *LAYOUT, "--threads", 4)["ignored"] == 29
    assert stored(lochan, table) == rows([1], v=29)


@pytest.mark.parametrize("flags", [[], ["--bulk"]])
def test_insert_names_the_row_of_a_duplicate(lochan, table, tmp_path, flags):
    (tmp_path / "a.csv").write_text("id,p,ts\n1,x,1\n2,y,1\n\n3,x,1\n2,y,2\n")
    layout = [*LAYOUT, "--partition", "p", *flags]
    message = lochan("insert", table, "a.csv", *layout, status=3).stderr
    assert "a.csv, row 4 (line 6): the key '2' is repeated" in message
    lochan.write("insert", table, rows([1], p="x"), *layout)
    batch = lochan.batch(rows([7], p="y") + rows([8, 1], p="x"))
    message = lochan("insert", table, batch, *flags, status=3).stderr
    assert "row 3: the key '1' is already in the table" in message
    assert stored(lochan, table) == rows([1], p="x")


@BOTH_TYPES
def test_every_copy_of_an_allowed_duplicate_is_changed(lochan, table):
    lochan.write("insert", table, rows([1, 1, 2]), *LAYOUT, "--allow-duplicates")
    lochan.write("insert", table, rows([1]), "--allow-duplicates", "--bulk")
    assert lochan.write("upsert", table, rows([1], ts=2))["updated"] == 3
    assert stored(lochan, table) == rows([1, 1, 1], ts=2) + rows([2])
    assert lochan.write("delete", table, [{"id": 1}])["deleted"] == 3


@BOTH_TYPES
def test_generated_keys(lochan, table):
    instants = [lochan.write("insert", table, rows([1, 1]))["instant"] for _ in range(2)]
    keys = lochan.scan(table, "--meta")["_hoodie_record_key"].to_pylist()
    assert keys == [f"{instant}_0_{n}" for instant in instants for n in range(2)]
    assert "generated keys" in lochan("upsert", table, lochan.batch(rows([1])), status=3).stderr
    assert lochan.json("delete", table, "--where", "id = 1")["deleted"] == 4


def test_insert_does_not_delete(lochan, table):
    batch = lochan.batch(rows([1], _hoodie_is_deleted=True))
    message = lochan("insert", table, batch, *LAYOUT, status=3).stderr
    assert "row 1, column _hoodie_is_deleted" in message


def test_a_scan_with_meta_columns_can_be_written_back(lochan, table, tmp_path):
    lochan.write("upsert", table, rows([1, 2]), *LAYOUT)
    lochan.write("upsert", tmp_path / "copy", lochan.scan(table, "--meta"), *LAYOUT)
    assert stored(lochan, tmp_path / "copy") == rows([1, 2])


@BOTH_TYPES
def test_new_and_missing_columns_need_their_flags(lochan, table):
    lochan.write("upsert", table, rows([1, 2, 3], a="x"), *LAYOUT)
    wider, narrower = lochan.batch(rows([1], a="y", b=7)), lochan.batch(rows([2]))
    assert "--add-columns" in lochan("upsert", table, wider, status=3).stderr
    assert "--missing" in lochan("upsert", table, narrower, status=3).stderr
    lochan("upsert", table, wider, "--add-columns")
    lochan("upsert", table, narrower, "--missing", "null")
    lochan.write("upsert", table, rows([3, 4], b=8), "--missing", "keep")
    values = [(row["a"], row["b"]) for row in stored(lochan, table)]
    assert values == [("y", 7), (None, None), ("x", 8), (None, 8)]


def test_a_partial_update_never_nulls_what_a_row_leaves_out(lochan, table, tmp_path):
    lochan.write("upsert", table, rows([1, 2], a="x", b="x"), *LAYOUT)
    files = [lochan.batch(rows([1], a="y")), lochan.batch(rows([2], b="y"))]
    (tmp_path / "a.jsonl").write_text('{"id":1,"ts":1,"a":"y"}\n{"id":2,"ts":1,"b":"y"}\n')
    for batch in (files, ["a.jsonl"]):
        done = lochan("upsert", table, *batch, "--missing", "keep", status=3)
        assert "--missing keep" in done.stderr
    assert stored(lochan, table) == rows([1, 2], a="x", b="x")


@BOTH_TYPES
def test_an_empty_batch_commits_nothing_and_cannot_empty_the_table(lochan, table):
    lochan.write("upsert", table, rows([1]), *LAYOUT)
    empty = lochan.batch(pa.Table.from_pylist(rows([1])).slice(0, 0))
    for operation in ["upsert", "insert", "overwrite", "delete"]:
        assert lochan.json(operation, table, empty)["instant"] is None
    lochan("overwrite", table, empty, "--all", status=3)
    assert stored(lochan, table) == rows([1])


@BOTH_TYPES
def test_a_dry_run_counts_and_writes_nothing(lochan, table):
    assert lochan.write("upsert", table, rows([1]), *LAYOUT, "--dry-run")["inserted"] == 1
    assert not table.exists()
    lochan.write("upsert", table, rows([1, 2], ts=5), *LAYOUT)
    before = sorted(table.rglob("*"))
    result = lochan.write("upsert", table, rows([1, 3], ts=6) + rows([2]), "--dry-run")
    assert (result["inserted"], result["updated"], result["ignored"]) == (1, 1, 1)
    assert sorted(table.rglob("*")) == before


@BOTH_TYPES
def test_a_batch_that_changed_nothing_is_still_applied_only_once(lochan, table):
    lochan.write("upsert", table, rows([1], ts=5), *LAYOUT)
    lochan.write("upsert", table, rows([1], ts=4), "--batch-id", "b")
    lochan.write("delete", table, [{"id": 1}])
    assert lochan.write("upsert", table, rows([1], ts=4), "--batch-id", "b")["repeated"]
    assert stored(lochan, table) == []


def test_inserts_fill_small_files_and_roll_over_at_the_target(lochan, table):
    target = 200_000
    sizes = ["--set", f"hoodie.parquet.max.file.size={target}"]
    sizes += ["--set", "hoodie.parquet.small.file.limit=150000"]
    sizes += ["--set", "hoodie.parquet.page.size=4096"]
    for first in range(0, 300, 100):
        lochan.write("upsert", table, noise(100, first), *LAYOUT, *sizes)
    assert len(file_names(lochan, table)) == 1
    lochan.write("upsert", table, noise(20_000, 300))
    found = sorted((table / name).stat().st_size for name in file_names(lochan, table))
    assert len(found) > 5
    assert all(0.8 * target < size < 1.1 * target for size in found[1:])
    assert lochan.scan(table)["id"].sort().to_pylist() == list(range(20_300))


@BOTH_TYPES
def test_inserts_leave_the_files_of_a_pending_clustering_alone(lochan, table):
    for id in range(2):
        lochan.write("insert", table, rows([id]), *LAYOUT, "--bulk")
    lochan("cluster", table, "--schedule")
    lochan.write("upsert", table, rows([2]))
    assert len(file_names(lochan, table)) == 3
    lochan("cluster", table)
    assert stored(lochan, table) == rows([0, 1, 2])


def test_a_bulk_insert_leaves_small_files_alone(lochan, table):
    for id in range(3):
        lochan.write("insert", table, rows([id]), *LAYOUT, "--bulk")
    assert len(file_names(lochan, table)) == 3
    result = lochan.write("upsert", table, rows([1], ts=2) + rows([9]))
    assert (result["files_written"], result["index"]["files_read"]) == (1, 1)


@BOTH_TYPES
def test_a_batch_larger_than_the_memory_setting(lochan, table):
    small = ["--memory", "1M", "--set", "hoodie.parquet.block.size=500000"]
    lochan.write("upsert", table, noise(60_000), *LAYOUT, *small)
    changes = noise(60_000, 30_000)
    random.Random(1).shuffle(changes)
    result = lochan.write("upsert", table, changes + changes[:10], *small)
    assert (result["inserted"], result["updated"], result["ignored"]) == (30_000, 30_000, 10)
    assert stored(lochan, table) == noise(30_000) + noise(60_000, 30_000)


def test_the_first_bad_row_is_named_on_any_number_of_threads(lochan, table):
    ids = [None if n >= 25_000 and n % 1000 == 999 else n for n in range(60_000)]
    batch = lochan.batch({"id": ids, "ts": [1] * len(ids)}, row_group_size=26_000)
    assert "row 26000," in lochan("upsert", table, batch, *LAYOUT, "--threads", 4, status=3).stderr


def test_a_rewritten_file_keeps_its_codec_unless_another_is_asked_for(lochan, table):
    def codec_after(*flags):
        lochan.write("upsert", table, rows([1]), *LAYOUT, *flags)
        (name,) = file_names(lochan, table)
        group = pq.read_metadata(table / name).row_group(0)
        return {group.column(i).compression for i in range(group.num_columns)}

    assert codec_after() == {"ZSTD"}
    assert codec_after("--set", "hoodie.parquet.compression.codec=snappy") == {"SNAPPY"}
    assert codec_after() == {"SNAPPY"}


@pytest.mark.parametrize("keys", [["～", "😀"], ["a", "～", "😀", "\uffff"], ["é", "z"]])
def test_key_ranges_are_in_javas_order(lochan, table, keys):
    lochan.write("upsert", table, rows(keys), *LAYOUT)
    (name,) = file_names(lochan, table)
    footer = pq.read_metadata(table / name).metadata
    by_java = sorted(keys, key=lambda key: key.encode("utf-16-be"))
    assert footer[b"hoodie_min_record_key"].decode() == by_java[0]
    assert footer[b"hoodie_max_record_key"].decode() == by_java[-1]
    assert lochan.write("upsert", table, rows(keys))["updated"] == len(keys)


@BOTH_TYPES
def test_nested_key_and_ordering_fields(lochan, table):
    def event(id, version):
        return {"head": {"id": id, "version": version}, "v": version}

    layout = ["--key", "head.id", "--order-by", "head.version"]
    lochan.write("upsert", table, [event(1, 5), event(2, 5), event(3, 5)], *layout)
    lochan.write("upsert", table, [event(1, 4), event(2, 6)])
    lochan.write("delete", table, [{"head": {"id": 3}}])
    assert lochan.scan(table).to_pylist() == [event(1, 5), event(2, 6)]


@pytest.mark.parametrize("operation", ["upsert", "delete"])
@pytest.mark.parametrize(
    ("first", "twin", "column"),
    [
        (("x", "y,b:z"), ("x,b:y", "z"), "a"),
        (("x", None), ("x", "__null__"), "b"),
        (("", "y"), ("__empty__", "y"), "a"),
    ],
)
def test_two_rows_never_share_a_key_of_several_fields(
    lochan, table, operation, first, twin, column
):
    harmless = ("1,c:2,b", "__null__x")
    kept = [dict(zip("ab", key, strict=True)) for key in (harmless, first)]
    lochan.write("upsert", table, kept, "--key", "a,b")
    done = lochan(operation, table, lochan.batch({"a": [twin[0]], "b": [twin[1]]}), status=3)
    assert f"row 1, column {column}" in done.stderr
    assert lochan.scan(table).to_pylist() == kept


def test_a_partial_update_does_not_bring_back_deleted_values(lochan, table):
    lochan.write("upsert", table, rows([1], secret="old"), *LAYOUT)
    delete, again = rows([1], 2, _hoodie_is_deleted=True), rows([1], 3, _hoodie_is_deleted=False)
    done = lochan("upsert", table, lochan.batch(delete + again), "--missing", "keep", status=3)
    assert "the key '1' is deleted and then written again" in done.stderr
    for batch in (delete, again):
        lochan.write("upsert", table, batch, "--missing", "keep")
    assert stored(lochan, table) == rows([1], 3, secret=None)


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
def test_nan_is_no_ordering_value(lochan, table, kind):
    batch = lochan.batch({"id": [1, 2], "ts": pa.array([1, float("nan")], kind)})
    done = lochan("upsert", table, batch, *LAYOUT, status=3)
    assert "row 2, column ts: the ordering value is NaN" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--missing", "null"], ["--missing", "keep"]])
def test_no_flag_excuses_the_ordering_column(lochan, table, flags):
    lochan.write("upsert", table, rows([1]), *LAYOUT)
    done = lochan("upsert", table, lochan.batch({"id": [1]}), *flags, status=3)
    assert "has no column ts, which is part of the table's ordering" in done.stderr


@pytest.mark.parametrize("operation", ["upsert", "delete"])
@pytest.mark.parametrize("column", ["id", "p"])
def test_a_real_does_not_stand_in_for_text_that_finds_a_row(lochan, table, operation, column):
    row = {"id": "7", "p": "7"}
    lochan.write("upsert", table, [row], "--key", "id", "--partition", "p")
    done = lochan(operation, table, lochan.batch([{**row, column: 7.0}]), status=3)
    assert f"column {column} is double" in done.stderr
    assert lochan.write(operation, table, [{**row, column: 7}])[
        "updated" if operation == "upsert" else "deleted"
    ]


def test_an_overwrite_cannot_keep_missing_columns(lochan, table):
    lochan.write("upsert", table, rows([1], v="kept"), *LAYOUT)
    done = lochan("overwrite", table, lochan.batch(rows([1], 2)), "--missing", "keep", status=3)
    assert "cannot do --missing keep" in done.stderr
    assert stored(lochan, table) == rows([1], v="kept")


def test_a_name_that_matches_only_by_its_length_gets_a_warning(lochan, table):
    lochan.write("upsert", table, {"id": [1], "名前": ["a"], "a b": [1]}, "--key", "id")
    done = lochan("upsert", table, lochan.batch({"id": [1], "住所": ["b"], "a b": [1]}))
    assert "column '住所' is taken for the table's __," in done.stderr
    assert done.stderr.count("warning") == 1


def test_a_file_in_the_place_of_the_table_is_refused(lochan, table):
    done = lochan("upsert", lochan.batch(rows([1])), table, *LAYOUT, status=3)
    assert "is a file, not a table's folder" in done.stderr


def test_a_large_load_of_one_partition_is_shared_out(lochan, table):
    def rows(ids):
        return {"id": list(ids), "text": [f"{id:060}" for id in ids]}

    small = ("--memory=1M", "--threads=2", "--set=hoodie.parquet.max.file.size=200000")
    lochan.write("upsert", table, rows(range(0, 90_000, 9)), "--key=id", *small)
    result = lochan.write("upsert", table, rows(range(90_000)), *small)
    assert (result["inserted"], result["updated"]) == (80_000, 10_000)
    stored = lochan.scan(table, "--meta").sort_by("id")
    assert stored.select(["id", "text"]).to_pydict() == rows(range(90_000))
    numbers = stored["_hoodie_commit_seqno"].to_pylist()
    assert len(set(numbers)) == 90_000
    assert len({number.split("_")[1] for number in numbers[1::9]}) == 2


@pytest.mark.parametrize("memory", ["--memory=256K", "--memory=512M"])
def test_a_load_notices_one_repeated_key_among_many(lochan, table, memory):
    for repeated in (0, 12_345, 31_000):
        ids = [*range(60_000), repeated]
        batch = lochan.batch({"id": ids, "n": range(len(ids))})
        refusal = lochan("insert", table, batch, "--key=id", memory, status=3).stderr
        assert f"the key '{repeated}' is repeated" in refusal
    result = lochan.json("upsert", table, batch, "--key=id", memory)
    assert (result["inserted"], result["ignored"]) == (60_000, 1)


def test_false_positives_are_the_same_where_most_keys_are_stored(lochan, table):
    """Then the file is read without asking its filter first."""
    stored, absent = list(range(10_000, 30_000, 2)), list(range(10_001, 29_999, 2))
    lochan.write("insert", table, {"id": stored}, "--key=id", "--set=hoodie.index.bloom.fpp=0.02")
    alone, mixed = (
        lochan.write("upsert", table, {"id": ids}, "--dry-run") for ids in (absent, absent + stored)
    )
    assert (mixed["inserted"], mixed["updated"]) == (len(absent), len(stored))
    assert mixed["index"]["false_positives"] == alone["index"]["false_positives"] > 50
