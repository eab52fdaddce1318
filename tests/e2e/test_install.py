"""An installed lochan serves a C program, through pkg-config or CMake, shared or static."""

import os
import subprocess

import pytest
from command import ROOT

pytestmark = [pytest.mark.plain_build, pytest.mark.xdist_group("install")]
EXAMPLES = ROOT / "examples"


def run(*command, **variables):
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("liblochan.a")).parent


def check_example(program, folder, shared, **variables):
    assert ("liblochan.so" in run("readelf", "--dynamic", program)) == shared
    table, batch = folder / "orders", folder / "batch.csv"
    batch.write_text("order_id,dt,status,ts\n1,2025-07-06,CREATED,1\n2,2025-07-06,PAID,1\n")
    run(program, table, batch, **variables)
    batch.write_text("order_id,dt,status,ts\n1,2025-07-06,PAID,2\n")
    output = run(program, table, batch, **variables)
    assert output.endswith(": 0 inserted, 1 updated\npaid orders: 2\n")


@pytest.mark.parametrize("shared", [True, False], ids=["shared", "static"])
def test_pkg_config(libdir, tmp_path, shared):
    mode = [] if shared else ["--static"]
    flags = run(
        "pkg-config", *mode, "--cflags", "--libs", "lochan", PKG_CONFIG_PATH=libdir / "pkgconfig"
    )
    if not shared:
        flags = flags.replace("-llochan", "-l:liblochan.a")
    program = tmp_path / "upsert"
    run("cc", "-std=c11", "-pedantic-errors", EXAMPLES / "upsert.c", *flags.split(), "-o", program)
    check_example(program, tmp_path, shared, LD_LIBRARY_PATH=libdir)


@pytest.mark.parametrize(("target", "shared"), [("upsert", True), ("upsert_static", False)])
def test_cmake_package(prefix, tmp_path, target, shared):
    folder = tmp_path / "build"
    run("cmake", "-S", EXAMPLES, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder, "--target", target)
    check_example(folder / target, tmp_path, shared)


def test_headers_stand_alone_in_cpp(prefix):
    headers = list(prefix.glob("include/lochan/*.h"))
    assert headers
    run("c++", "-fsyntax-only", "-pedantic-errors", "-I", prefix / "include", "-xc++", *headers)


def test_installed_command_runs(prefix, lochan):
    assert run(prefix / "bin" / "lochan", "--version") == lochan("--version").stdout
