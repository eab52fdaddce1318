"""The README and the docs, followed as a reader would. development.md lists the kinds of block."""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from command import BINARY, ROOT, TIMEOUT_SECONDS
from python_examples import promised_output

pytestmark = pytest.mark.plain_build

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
RUNNABLE = {"sh", "console", "python"}
DATA = {"text", "json", "properties"}

# What an example may run here; also curl, with the address of one of the suite's servers.
PROGRAMS = {"lochan", "./upsert", "export", "echo", "printf", "cat", "rm", "jq"}
PROGRAMS |= {"cc", "pkg-config", "cmake"}
# Commands that cannot be nested in the suite: the file that runs each, and its words there.
ELSEWHERE = {
    "scripts/demo": ("tests/e2e/test_demo.py", "def test_demo"),
    "scripts/test": (".ci/run", "scripts/test"),
    "cmake -B build -G Ninja && ninja -C build": ("scripts/test", "configure build"),
    "ninja -C build": ("scripts/test", "build build"),
    "ninja -C build && ctest --test-dir build": ("scripts/test", "unit_tests build"),
    '.venv/bin/pytest -m "not java"': ("scripts/test", '-m "not java"'),
    ".venv/bin/pytest tests/e2e/test_spark_keys.py -x": (
        "tests/e2e/test_spark_keys.py",
        "def test",
    ),
    "LOCHAN_THOROUGH=1 .venv/bin/pytest -n auto tests/e2e/test_sweep.py": (
        "tests/e2e/test_sweep.py",
        "def test",
    ),
}
# The words by which a block shows that it needs a server.
SERVERS = {
    "ray": r"lochan\.ray",
    "s3": "s3://",
    "hdfs": "hdfs://",
    "kafka": "kafka://",
    "hbase": "hbase-rest",
    "spark": r"spark\.read|from_spark",
}
# Instants, file ids, durations and sizes.
VARYING = re.compile(r"\b\d{17}\b|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\d.]+ (m?s|([KMG]i)?B)\b")

C_PROGRAM = """#include <lochan/split.h>
lochan_error err; lochan_table *table; lochan_options *options; lochan_report *report;
lochan_input *input, *like, *part; struct ArrowArrayStream arrow_stream; int64_t updated;
lochan_split *split; lochan_outcome *outcome; lochan_bytes description, *parcels;
size_t part_count, task_count, parcel_count;
void example(void) {{ {} }}
"""


class Block(NamedTuple):
    kind: str
    text: str

    @property
    def server(self):
        return next((name for name, sign in SERVERS.items() if re.search(sign, self.text)), None)


class Command(NamedTuple):
    line: str
    output: str | None = None
    status: int = 0


def blocks_in(page):
    return [Block(*found) for found in FENCED.findall(page.read_text())]


def prose_of(page):
    return FENCED.sub("", page.read_text())


def spans_in(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def commands_in(block):
    def without_comment(line):
        return re.sub(r"(^| +)# .*", "", line)

    text = block.text.replace("\\\n", "")
    if block.kind == "sh":
        return [Command(line) for line in map(without_comment, text.splitlines()) if line]
    before, *entries = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert not before, "a console block begins with a command"
    commands = []
    for line, _, output in (entry.partition("\n") for entry in entries):
        if line == "echo $?":
            commands[-1] = commands[-1]._replace(status=int(output))
        else:
            commands.append(Command(without_comment(line), output))
    return commands


def runs_here(line):
    return line not in ELSEWHERE and not line.startswith("bench/run")


def unknown_programs(line):
    unquoted = re.sub(r"'[^']*'|\"[^\"$]*\"", "''", line)
    programs = re.findall(r"(?:^|[|;&(`] *)(?:\w+=[^\s$]* +)*([^\s|;&=)]+)(?=[\s)]|$)", unquoted)
    return set(programs) - PROGRAMS - ({"curl"} if hosts_in(line) else set())


def hosts_in(text):
    """Buckets and the clusters of hdfs:// are no hosts: variables say where those are."""
    urls = re.findall(r"\b(?!s3a?:|hdfs:)\w+://([^\s/,'\"]+)", text)
    return {*urls, *re.findall(r"[\w.-]*[a-z.][\w.-]*:\d{4,5}\b", text)}


def pages_needing(server):
    def needs(page):
        return any(block.kind in RUNNABLE and block.server == server for block in blocks_in(page))

    return pytest.mark.parametrize("page", list(filter(needs, PAGES)), ids=lambda page: page.name)


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Reader:
    """Has a shell and a Python, both in a folder that stands for the checkout."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "build").symlink_to(BINARY.parent)
        self.variables = {"HOME": str(folder), "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        self.python_names = {}

    def follow(self, page, server=None, addresses=None):
        """Runs the blocks that need no server or this one, whose `addresses` replace the page's."""
        addresses = addresses or {}
        for block in blocks_in(page):
            if block.kind not in RUNNABLE or block.server not in (None, server):
                continue
            for theirs, ours in addresses.items():
                block = block._replace(text=block.text.replace(theirs, ours))
            assert hosts_in(block.text) <= hosts_in(" ".join(addresses.values())), block.text
            if block.kind == "python":
                self.run_python(block.text)
                continue
            for command in commands_in(block):
                if runs_here(command.line):
                    self.run(command)

    def run(self, command):
        assert not unknown_programs(command.line), f"nothing covers {command.line}"
        saved = self.folder / "variables"
        script = f"set -a -o pipefail; trap 'env -0 > \"$0\"' EXIT\n{command.line}"
        done = subprocess.run(
            ["bash", "-c", script, saved],
            cwd=self.folder,
            env={**os.environ, **self.variables},
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        self.variables = dict(each.split("=", 1) for each in saved.read_text().split("\0")[:-1])
        assert done.returncode == command.status, f"{command.line}\n{done.stdout}"
        if command.output is not None:
            assert VARYING.sub("#", done.stdout) == VARYING.sub("#", command.output), command.line

    def run_python(self, program):
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as output:
            exec(program, self.python_names)
        if promised := promised_output(program):
            assert output.getvalue().splitlines() == promised


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pages_needing(None)
def test_examples(reader, page):
    reader.follow(page)


@pages_needing("s3")
def test_examples_on_s3(reader, page, minio, s3_url):
    place = s3_url.rpartition("/")[0]
    reader.follow(page, "s3", {"http://127.0.0.1:9000": minio.url, "s3://lake": place})
    assert minio.names(place)


@pages_needing("hdfs")
def test_examples_on_hdfs(reader, page, hdfs):
    node, folder = f"127.0.0.1:{hdfs.port}", f"/{reader.folder.name}"
    addresses = {"namenode:9870": node, "https://nn1:9871,https://nn2:9871": f"http://{node}"}
    reader.follow(page, "hdfs", {**addresses, "/warehouse": folder})
    assert hdfs.files(folder)


@pages_needing("kafka")
def test_examples_from_kafka(reader, page, kafka, lochan):
    topic, producer = kafka.new_topic(), kafka.producer()
    for message in (ROOT / "examples" / "canal.jsonl").read_text().splitlines():
        producer.produce(topic, message)
    assert producer.flush(TIMEOUT_SECONDS) == 0
    reader.follow(page, "kafka", {"broker:9092/shop": f"{kafka.address}/{topic}"})
    assert sorted(lochan.scan("live")["order_id"].to_pylist()) == [1001, 1002]


@pages_needing("hbase")
def test_examples_with_hbase(reader, page, hbase):
    reader.follow(page, "hbase", {"http://hbase-rest:8080": hbase.gateway})
    assert "1001" in hbase.rows("orders_index")


@pages_needing("spark")
def test_examples_with_spark(reader, page, spark):
    # Those options keep Hudi from starting a timeline server, which listens on every address.
    reader.python_names.update(spark=spark.session, local=spark.write_options)
    reader.follow(page, "spark", {".save(": ".options(**local).save("})


@pages_needing("ray")
def test_examples_with_ray_run_beside_its_cluster(page):
    assert f'blocks_of("docs/{page.name}")' in (ROOT / "tests" / "e2e" / "test_ray.py").read_text()
    assert {block.kind for block in blocks_in(page) if block.server == "ray"} == {"python"}


@each_page
def test_no_block_goes_untested(page):
    assert not re.findall(r"^ *(?:```|~~~).*|\n\n    .*", prose_of(page), re.MULTILINE)
    for block in blocks_in(page):
        assert block.kind in {*RUNNABLE, *DATA, "c", "synopsis"}, block.text
        if block.kind in DATA:
            assert not re.search(r"^(\$ |lochan |scripts/|bench/)", block.text, re.MULTILINE)
        if block.kind == "c":
            compiler = ["cc", "-fsyntax-only", "-Werror", "-I", ROOT / "include", "-xc", "-"]
            subprocess.run(compiler, input=C_PROGRAM.format(block.text), text=True, check=True)


def shell_lines():
    blocks = [each for page in PAGES for each in blocks_in(page) if each.kind in ("sh", "console")]
    return [command.line for block in blocks for command in commands_in(block)]


def test_what_cannot_run_here_runs_elsewhere():
    assert set(ELSEWHERE) <= set(shell_lines())
    for path, words in ELSEWHERE.values():
        assert words in (ROOT / path).read_text()


def test_the_benchmark_takes_the_arguments_shown(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from compare import parse_arguments

    lines = [*shell_lines(), *(span for page in PAGES for span in spans_in(page))]
    runs = [line for line in lines if line.startswith("bench/run")]
    assert runs
    for line in runs:
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        parse_arguments()


def test_commands_in_prose_and_synopses_have_their_flags(lochan):
    forms = [span for page in PAGES for span in spans_in(page)]
    for block in (each for page in PAGES for each in blocks_in(page) if each.kind == "synopsis"):
        forms += re.split(r"\n(?! )", block.text)
    flags = {}
    for words in (form.split() for form in forms if re.match(r"lochan [a-z]", form)):
        flags.setdefault(words[1], set()).update(re.findall(r"--[a-z-]+", " ".join(words)))
    assert flags
    for name, shown in flags.items():
        assert shown <= set(re.findall(r"--[a-z-]+", lochan("help", name).stdout)), name


@each_page
def test_links_and_paths_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    for span in spans_in(page):
        if re.fullmatch(r"(bench|cli|examples|include|python|scripts|src|tests)/[a-z_/.-]*", span):
            assert (ROOT / span).exists()


def test_the_readme_lists_every_page():
    index = PAGES[0].read_text().partition("## Docs")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in index] == []


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("sh\nlochan scan nothing", "there is no table"),
        ("console\n$ echo 4 rows\n5 rows", "echo 4 rows"),
        ("console\n$ echo\n\n$ echo $?\n3", "echo"),
        ("python\nprint(4)  # 5", "'4'"),
        ("sh\nsleep 0", "nothing covers"),
        ("sh\nnow=$(date)", "nothing covers"),
        ("sh\necho 'a | b' | wc -l", "nothing covers"),
        ("sh\necho http://elsewhere/", "elsewhere"),
        ("sh\necho --set kafka.bootstrap.servers=elsewhere:9092", "elsewhere"),
    ],
)
def test_a_wrong_example_fails(reader, tmp_path, block, complaint):
    page = tmp_path / "page.md"
    page.write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(page)
