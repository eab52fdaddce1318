"""Fixtures of the end-to-end tests: the command, the corpus, and real Hudi as the referee."""

import os
import shutil
from pathlib import Path

import pytest
from command import BINARY, ROOT, Lochan
from referee import Spark, read_with_hudi_rs

CORPUS = Path(os.environ.get("LOCHAN_CORPUS_DIR") or ROOT.parent / "shared" / "corpus")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks whatever needs Spark, and keeps it on one worker so that one JVM serves the run."""
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)
            item.add_marker(pytest.mark.xdist_group("spark"))


def fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


@pytest.fixture(scope="session")
def build():
    """The build folder under test, which holds the command and the programs of tests/tools."""
    return BINARY.parent


@pytest.fixture
def lochan(tmp_path):
    if not BINARY.exists():
        pytest.fail(f"{BINARY} is missing: build it, or name another in LOCHAN_BIN")
    return Lochan(tmp_path)


@pytest.fixture
def table(tmp_path):
    """A path at which no table exists yet."""
    return tmp_path / "orders"


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip(f"no corpus at {CORPUS}; LOCHAN_CORPUS_DIR names another folder")
    return CORPUS


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java 17")
    referee = Spark(tmp_path_factory.mktemp("spark"))
    yield referee
    referee.session.stop()


@pytest.fixture(scope="session")
def hudi_rs():
    """A function that reads a table's snapshot with hudi-rs."""
    return read_with_hudi_rs
