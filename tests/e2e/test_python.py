"""The Python package does what the command does."""

import gzip
import json
import pickle
import re
import subprocess
import sys
import typing
import warnings
from datetime import UTC, datetime, timedelta, timezone
from html.parser import HTMLParser

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import ROOT

import lochan as package
from lochan import Table

pytestmark = pytest.mark.plain_build
LAYOUT = {"key": "id", "partition": ["dt"], "order_by": "ts"}


def orders(ids, status="NEW", ts=1):
    rows = [{"id": id, "dt": f"d{id % 2}", "status": status, "ts": ts} for id in ids]
    return pa.Table.from_pylist(rows)


def statuses(rows):
    return sorted((row["id"], row["status"]) for row in pa.table(rows).to_pylist())


@pytest.fixture
def loaded(table):
    made = Table(table)
    made.upsert(orders([1, 2, 3]), **LAYOUT)
    return made


def test_every_command_and_flag_has_its_method_and_keyword(lochan):
    commands = re.findall(r"^  (\w+)  ", lochan("--help").stdout, re.MULTILINE)
    assert {"upsert", "ingest", "inspect"} <= set(commands)
    of_the_terminal = {"json", "quiet", "help", "version", "format", "output", "rows"}
    renamed = {"set": "options", "from": "source"}
    for command in set(commands) - {"help"}:
        help = lochan(command, "--help").stdout
        flags = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", help, re.MULTILINE)) - of_the_terminal
        wanted = {renamed.get(flag, flag.replace("-", "_")) for flag in flags}
        method = package.read if command == "inspect" else getattr(Table, command)
        hints = typing.get_type_hints(method)
        (keywords,) = typing.get_args(hints.pop("keywords"))
        assert method.__doc__
        assert wanted - set(hints) == set(keywords.__annotations__) - {"progress", "on_report"}


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_writes_report_and_leave_what_the_commands_do(lochan, table, tmp_path, kind):
    layout = ["--key=id", "--partition=dt", "--order-by=ts", f"--type={kind}"]
    ours = Table.create(tmp_path / "ours", orders([1]).schema, type=kind, **LAYOUT)
    wider = orders([2, 9], "SENT", 5).append_column("note", [["a", None]])
    steps = [
        ("insert", orders(range(6)), {"bulk": True}, ["--bulk", *layout]),
        ("upsert", orders([1, 7], "PAID", 2), {"batch_id": 7}, ["--batch-id=7"]),
        ("upsert", orders([1, 8], "LOST", 3), {"batch_id": "7"}, ["--batch-id=7"]),
        ("upsert", orders([2], "DRY", 3), {"dry_run": True}, ["--dry-run"]),
        ("upsert", orders([1], "OLD", 0), {"dry_run": False, "memory": None}, []),
        ("insert", orders([1, 8]), {"drop_duplicates": True}, ["--drop-duplicates"]),
        ("delete", orders([3, 99]).select(["id", "dt"]), {}, []),
        ("overwrite", orders([4]), {"threads": 1}, []),
        ("upsert", wider, {"add_columns": True}, ["--add-columns"]),
    ]
    counts = ["inserted", "updated", "deleted", "ignored", "not_found", "repeated", "dry_run"]
    for operation, rows, keywords, flags in steps:
        got = getattr(ours, operation)(rows, **keywords)
        wanted = lochan.write(operation, table, rows, *flags)
        assert list(got) == list(wanted) == list(package.WriteReport.__annotations__)
        assert [got[name] for name in counts] == [wanted[name] for name in counts]
        assert ours.scan().to_arrow().sort_by("id") == lochan.scan(table).sort_by("id")
    assert ours.delete(where="status = 'SENT'").deleted == 2
    assert statuses(ours.scan()) == [(1, "PAID"), (4, "NEW"), (5, "NEW"), (7, "PAID")]


def test_reports_are_the_commands(lochan, loaded, table):
    for name in ("describe", "timeline", "files", "config"):
        assert getattr(loaded, name)().to_dict() == lochan.json(name, table)
    file = table / loaded.files().files[0].path
    assert package.inspect(file).to_dict() == lochan.json("inspect", file)
    assert pickle.loads(pickle.dumps(loaded)).describe() == loaded.describe()
    assert pickle.loads(pickle.dumps(loaded.describe())).key == ["id"]


def test_reading_the_past_and_the_changes(loaded):
    first = loaded.timeline().instants[0]
    second = loaded.upsert(orders([2, 4], "PAID", 2))
    changes = loaded.scan(since=first.completion, columns=["status", "id"])
    assert statuses(changes) == [(2, "PAID"), (4, "PAID")]
    assert changes.resume_point == second.completion
    then = datetime.strptime(first.instant, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC)
    for time in (first.instant, then, then.astimezone(timezone(timedelta(hours=-7)))):
        assert statuses(loaded.scan(as_of=time)) == [(1, "NEW"), (2, "NEW"), (3, "NEW")]
    assert statuses(loaded.get([2, "3", 99])) == statuses(loaded.get(pa.array([2, 3])))
    assert statuses(loaded.get([2, 3])) == [(2, "PAID"), (3, "NEW")]
    assert statuses(loaded.get("12")) == statuses(loaded.get([])) == []
    assert loaded.scan(limit=0).to_arrow().shape == (0, 4)


def test_locate_and_advise(loaded):
    verdicts = loaded.locate(orders([1, 9], ts=2))
    assert (verdicts.report.keys, verdicts.report.verdicts.update) == (2, 1)
    assert verdicts.to_arrow().sort_by("key")["verdict"].to_pylist() == ["update", "insert"]
    advice = loaded.advise([orders([1], ts=2), orders([2, 8], ts=2)])
    assert advice.recommendation.index in [each.index for each in advice.candidates]
    assert loaded.describe().commits == 1


def test_services(table):
    made = Table(table)
    made.insert(orders([1, 2]), type="mor", **LAYOUT)
    made.insert(orders([3]), bulk=True)
    made.upsert(orders([1], "PAID", 2))
    assert made.compact().log_files == 1
    assert made.cluster(sort_by=["status"]).completion
    made.reindex(index="bucket", buckets=2)
    assert (made.describe().index, made.describe().buckets) == ("bucket", 2)
    kept = made.upsert(orders([2], "PAID", 2)).instant
    made.savepoint(kept)
    made.rollback(made.upsert(orders([3], "LOST", 3)).instant)
    made.delete(where="id = 1")
    made.restore(kept)
    made.savepoint(kept, delete=True)
    assert "savepoint" not in [each.action for each in made.timeline().instants]
    assert made.clean(options={"hoodie.clean.fileversions.retained": 1}).files_deleted > 0
    assert statuses(made.scan()) == [(1, "PAID"), (2, "PAID"), (3, "NEW")]


def test_check_reports_damage_and_shows_its_plan(loaded, table):
    assert not loaded.check().damaged
    stored = table / loaded.files().files[0].path
    next_year = int(loaded.describe().last_commit[:4]) + 1
    orphan = stored.with_name(f"orphan-0_0-0-0_{next_year}0101000000000.parquet")
    orphan.write_bytes(stored.read_bytes())
    found, plans = loaded.check(), []
    assert found.damaged
    assert orphan.name in str(found.findings)
    assert not loaded.check(repair=True, on_report=plans.append).damaged
    assert [plan.findings for plan in plans] == [found.findings]


def test_a_keyword_beats_options_and_those_beat_a_file(loaded, tmp_path):
    def setting(report, name):
        return next((each.value, each.origin) for each in report.settings if each.name == name)

    name, file = "hoodie.clean.commits.retained", tmp_path / "settings"
    file.write_text(f"{name}=3\nlimit=1\n")
    assert setting(loaded.config({name: 2}), name) == ("2", "table")
    assert setting(loaded.config(config=file), name) == ("3", "option")
    assert setting(loaded.config(config=file, options={name: 4}), name) == ("4", "option")
    assert len(loaded.scan(limit=3, options={"limit": 2}, config=file).to_arrow()) == 3


def test_files_and_frames_make_one_commit(loaded, tmp_path):
    file = tmp_path / "more \udcff.csv"
    file.write_text("id;dt;status;ts\n4;d0;NA;1\n")
    assert loaded.upsert([file, orders([5])], null_text="NA").inserted == 2
    assert statuses(loaded.scan(where="id > 3")) == [(4, None), (5, "NEW")]
    assert statuses(package.read(str(file))) == [(4, "NA")]
    with open(tmp_path / "out.parquet", "wb") as out:
        assert loaded.scan().write(out, "parquet").rows == 5
    assert statuses(pq.read_table(out.name)) == statuses(loaded.scan())
    with gzip.open(tmp_path / "out.gz", "wb") as out, pytest.raises(TypeError, match="GzipFile"):
        loaded.scan().write(out, "csv")


def test_a_table_keeps_its_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Table("orders")
    monkeypatch.chdir("/")
    made.upsert(orders([1]), key="id")
    assert made.location == str(tmp_path / "orders")
    assert statuses(Table(tmp_path / "orders").scan()) == [(1, "NEW")]


def test_rows_are_read_once_and_outlive_their_owners(loaded, tmp_path):
    rows = loaded.scan()
    first, second = (pa.RecordBatchReader.from_stream(rows) for _ in range(2))
    batch = first.read_next_batch()
    with pytest.raises(pa.ArrowInvalid, match="read already"):
        second.read_all()
    with pytest.raises(package.UsageError, match="read already"):
        rows.to_polars()
    with open(tmp_path / "out", "wb") as out, pytest.raises(package.UsageError, match="already"):
        rows.write(out, "csv")
    del rows, second
    assert len(batch) + len(first.read_all()) == 3
    del first
    assert set(batch["status"].to_pylist()) == {"NEW"}


def test_a_query_of_a_table_updates_it(loaded):
    with duckdb.connect() as database:
        database.register("stored", loaded.scan(where="id < 3"))
        query = database.sql("SELECT id, dt, 'PAID' AS status, ts + 1 AS ts FROM stored")
        assert loaded.upsert(query).updated == 2
    assert statuses(loaded.scan()) == [(1, "PAID"), (2, "PAID"), (3, "NEW")]


def failing_stream():
    def batches():
        yield from orders([8]).to_batches()
        raise RuntimeError("the source went away")

    return pa.RecordBatchReader.from_batches(orders([1]).schema, batches())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda t: t.upsert(orders([1]), dry_rn=True), TypeError, "did you mean 'dry_run'"),
        (lambda t: t.upsert(orders([1]), bulk=True), TypeError, "'bulk'"),
        (lambda t: t.upsert(orders([1]), dry_run=object()), TypeError, "dry.run"),
        (lambda t: t.upsert(orders([1]), key={"id", "dt"}), TypeError, "key"),
        (lambda t: t.upsert([{"id": 1}]), TypeError, "not dict"),
        (lambda t: t.rollback(None), TypeError, "expected text"),
        (lambda t: t.get(1.0), TypeError, "a key is"),
        (lambda t: t.get(orders([1]).to_pandas()), TypeError, "not a DataFrame"),
        (lambda t: t.get({"id": 1}), TypeError, "not a dict"),
        (lambda t: t.scan(since=datetime(2025, 7, 6)), package.UsageError, "since.*needs a zone"),
        (lambda t: t.upsert([]), package.UsageError, "no file or stream"),
        (lambda t: t.upsert(pa.chunked_array([[1]])), package.UsageError, "single values"),
        (lambda t: t.upsert(orders([1]), threads=-1), package.UsageError, "threads"),
        (lambda t: t.delete(), package.UsageError, "either"),
        (lambda t: t.delete(orders([1]), where="id = 2"), package.UsageError, "either"),
        (lambda t: t.delete(where=""), package.UsageError, "condition"),
        (lambda t: t.delete(where="id > 0\0 AND id < 0"), package.UsageError, "NUL"),
        (lambda t: t.scan(columns=["id,dt"]), package.UsageError, "comma"),
        (lambda t: t.insert(orders([1])), package.RefusedError, "stream 1.* row 1"),
        (lambda t: t.upsert(orders([1]), key="ts"), package.RefusedError, "key"),
        (lambda t: t.upsert("missing.csv"), package.NotFoundError, "missing.csv"),
        (lambda t: t.scan(config="missing"), package.NotFoundError, "missing"),
        (lambda t: Table(t.location + "x").scan(), package.NotFoundError, "no table"),
        (lambda t: Table("gs://lake/orders"), package.UnsupportedError, "gs"),
        (lambda t: Table.create(t.location, pa.table({"id": [1]})), package.ExistsError, "exists"),
        (lambda t: t.upsert(failing_stream()), package.StorageError, "the source went away"),
    ],
)
def test_what_is_refused_changes_nothing(loaded, call, error, words):
    before = loaded.timeline()
    with pytest.raises(error, match=words):
        call(loaded)
    assert loaded.timeline() == before


def test_each_status_has_its_exception():
    header = (ROOT / "include/lochan/lochan.h").read_text()
    renamed = {"IO": "STORAGE", "NO_MEMORY": "OUT_OF_MEMORY"}
    statuses = re.findall(
        r"^    LOCHAN_(\w+) = ([1-9]\d*)", header.split("lochan_status;")[0], re.M
    )
    assert statuses
    for name, number in statuses:
        wanted = getattr(package, renamed.get(name, name).title().replace("_", "") + "Error")
        error = pickle.loads(pickle.dumps(package._errors.error_of(int(number), b"text")))
        assert (type(error), str(error)) == (wanted, "text")


@pytest.mark.parametrize("collect", ["to_arrow", "to_pandas", "to_polars"])
def test_damage_found_midway_is_a_typed_error(loaded, table, collect):
    rows = loaded.scan()
    (table / loaded.files().files[-1].path).write_bytes(b"PAR1" * 2000)
    with pytest.raises(package.CorruptError, match=r"\.parquet"):
        getattr(rows, collect)()


def test_a_warning_points_at_the_caller_and_as_an_error_stops_the_write(loaded):
    misspelt = {"hoodie.parquet.max.fle.size": 3}
    with warnings.catch_warnings(action="error"), pytest.raises(package.TableWarning):
        loaded.upsert(orders([4]), options=misspelt)
    with pytest.warns(package.TableWarning, match="hoodie.parquet.max.file.size") as caught:
        assert loaded.upsert(orders([4]), options=misspelt).inserted == 1
    assert [each.filename for each in caught] == [__file__]


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_notebook_shows_the_layout_and_rows_as_text(tmp_path):
    made = Table(tmp_path / "<b>")
    assert "no table" in Page(made).texts[-1]
    Table.create(made.location, orders([1]), options={"hoodie.table.name": "t"}, **LAYOUT)
    assert "int64" in Page(made).texts
    made.upsert(orders(range(20), "<script>&"), batch_id="<i>")
    page = Page(made)
    assert page.tags == Page(made.timeline()).tags == {"table", "tr", "th", "td"}
    assert page.texts.count("<script>&") == 5
    assert page.texts[page.texts.index("rows") + 1] == "20"
    assert "<i>" in Page(made.timeline()).texts


def test_a_type_checker_knows_the_keywords_and_results(tmp_path):
    program = """import lochan
table = lochan.Table("orders")
count: int | None = table.upsert("rows.csv", key=["a", "b"], type="mor").inserted
table.upsert("rows.csv", type="more")
table.scan(wher="a = 1")
text: str = table.delete(where="a = 1").deleted
"""
    command = [sys.executable, "-m", "mypy", "--output=json", "--ignore-missing-imports"]
    command += ["--no-site-packages", "--cache-dir=/dev/null", "-c", program]
    env = {"MYPYPATH": str(ROOT / "python")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["line"] for each in found if each["severity"] == "error"] == [4, 5, 6], found


def test_a_path_may_begin_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    pq.write_table(orders([1]), tmp_path / "rows.parquet")
    assert Table("~/orders").upsert("~/rows.parquet", **LAYOUT).inserted == 1
    assert (tmp_path / "orders" / ".hoodie").is_dir()
