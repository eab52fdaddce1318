"""The package installs into a new environment, from a wheel or from git, and works there.

The builds reuse the objects in build/; with LOCHAN_THOROUGH they compile everything.
"""

import base64
import importlib.metadata
import os
import re
import shutil
import ssl
import subprocess
import sys
import sysconfig
from hashlib import sha256
from pathlib import Path

import pytest
from command import ROOT, THOROUGH
from http_servers import HOST, FaultyServer, Reply
from kafka_server import PASSWORD, USER
from python_examples import blocks_of, promised_output

pytestmark = [pytest.mark.plain_build, pytest.mark.xdist_group("wheel")]
# What every Linux has, by the manylinux rules.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|resolv|z|expat|gcc_s|stdc\+\+)\.so")


def run(*command, cwd, status=0, **variables):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def build_settings():
    if THOROUGH:
        return {}
    launchers = {f"CMAKE_{name}_COMPILER_LAUNCHER" for name in ("C", "CXX")}
    reuse = dict.fromkeys(launchers, Path(__file__).with_name("reuse-object"))
    return reuse | {"LOCHAN_REUSED_BUILD": ROOT / "build", "AUDITWHEEL_ZIP_COMPRESSION_LEVEL": 0}


def install(requirement, folder):
    """Gives the bin folder of a new environment that has nothing but lochan."""
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    pip = [sys.executable, "-m", "pip", "--python", "env", "install", "--no-cache-dir"]
    run(*pip, requirement, cwd=folder, **build_settings())
    return folder / "env" / "bin"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT / "scripts" / "wheel", "dist", cwd=folder, LOCHAN_VENV=sys.prefix, **build_settings())
    (wheel,) = folder.glob("dist/lochan-*-cp311-abi3-manylinux_*.whl")
    yield install(wheel, folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """From a commit of the files as they are now, which are those that build/ was made of."""
    folder = tmp_path_factory.mktemp("git")
    git = ["git", "--git-dir", folder / "repository", "--work-tree", ROOT]
    run("git", "init", "--bare", "repository", cwd=folder)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "All", cwd=ROOT)
    yield install(f"git+file://{folder}/repository", folder)
    shutil.rmtree(folder)


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)


def test_the_readme_example_runs_and_the_command_reads_its_table(installed, tmp_path):
    example = blocks_of("README.md")[0]
    lend_pandas = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})\n"
    output = run(installed / "python", "-c", lend_pandas + example, cwd=tmp_path)
    assert output.splitlines() == promised_output(example)
    scan = ["get", "sales", "2", "--columns=status", "-q"]
    assert run(installed / "lochan", *scan, cwd=tmp_path) == "status\nPAID\n"


def test_it_needs_no_other_package_and_has_its_types(installed, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n7\n")
    program = """
import importlib.metadata, importlib.resources, sys, lochan
assert [each.name for each in importlib.metadata.distributions()] == ["lochan"]
assert importlib.metadata.version("lochan") == lochan.__version__
assert importlib.resources.files(lochan).joinpath("py.typed").is_file()
lochan.Table("first").upsert("rows.csv", key="id")
lochan.Table("second").upsert(lochan.Table("first").scan(), key="id")
lochan.Table("second").scan().write(sys.stdout, "jsonl")
"""
    assert run(installed / "python", "-c", program, cwd=tmp_path) == '{"id":7}\n'


def test_the_wheel_loads_only_its_own_libraries(from_wheel, s3_url, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n7\n")
    program = """
import sys
def libraries():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
before = libraries()
import lochan
assert lochan.Table("local").upsert("rows.csv", key="id", index="state").inserted == 1
assert lochan.Table(sys.argv[1]).upsert("rows.csv", key="id").inserted == 1
print(*libraries() - before)
"""
    loaded = run(from_wheel / "python", "-c", program, s3_url, cwd=tmp_path).split()
    own = [path for path in loaded if path.startswith(str(from_wheel.parent))]
    assert all(f"/lib{name}-" in "".join(own) for name in ("rocksdb", "curl", "rdkafka", "zstd"))
    others = [path for path in loaded if path not in own and "/lib-dynload/" not in path]
    pythons = run("ldd", *[path for path in loaded if "/lib-dynload/" in path], cwd=tmp_path)
    stems = [Path(path).name.split(".so")[0] + ".so" for path in others]
    assert [stem for stem in stems if not SYSTEM_LIBRARY.match(stem) and stem not in pythons] == []


def test_the_wheel_has_the_licence_of_each_library(from_wheel):
    (site,) = from_wheel.parent.glob("lib/*/site-packages")
    (installed,) = importlib.metadata.distributions(path=[str(site)])
    files = {str(file).partition("-info/licenses/")[2]: file for file in installed.files}
    del files[""]
    texts = {name: file.read_binary() for name, file in files.items()}
    for name, text in texts.items():
        assert base64.urlsafe_b64decode(files[name].hash.value + "=") == sha256(text).digest()
    packages = dict(line.split()[:2] for line in texts["CONTENTS.txt"].decode().splitlines()[1:])
    assert set(packages) == {path.name for path in site.glob("lochan.libs/*")} | {"xxhash.h"}
    assert all(b"copyright" in texts[f"{package}.txt"].lower() for package in packages.values())
    (curl,) = (package for name, package in packages.items() if name.startswith("libcurl-"))
    assert b"Daniel Stenberg" in texts[f"{curl}.txt"]
    assert b"END OF TERMS AND CONDITIONS" in texts["common-licenses/Apache-2.0"]


@pytest.fixture
def system_certificates(from_wheel, monkeypatch):
    """No variable names any others, once the wheel is installed."""
    for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


def as_on_red_hat(certificate):
    """Runs a command where the certificate is the only one, in a mount namespace of its own."""
    script = """
        mkdir -p etc/pki/tls/certs && cp "$0" etc/pki/tls/certs/ca-bundle.crt &&
        cp /etc/hosts /etc/passwd etc && mount --bind etc /etc && exec "$@"
    """
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, certificate]


@pytest.mark.usefixtures("system_certificates")
def test_the_wheel_verifies_certificates(from_wheel, tmp_path, monkeypatch):
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    files = ["-keyout", "key.pem", "-out", "own.pem", "-addext", f"subjectAltName=IP:{HOST}"]
    run("openssl", *request.split(), *files, cwd=tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    describe = [from_wheel / "lochan", "describe", "s3://lake/orders"]
    with FaultyServer(lambda _: Reply(403), tls) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        # It has read the system's certificates, and this is none of them.
        assert "self-signed" in run(*describe, cwd=tmp_path, status=1)
        assert "403" in run(*describe, cwd=tmp_path, status=1, SSL_CERT_FILE="own.pem")
        if THOROUGH:
            assert "403" in run(*as_on_red_hat("own.pem"), *describe, cwd=tmp_path, status=1)


if THOROUGH:  # It needs a broker of its own.

    @pytest.mark.usefixtures("system_certificates")
    def test_the_wheel_trusts_kafka_by_the_systems_certificates(from_wheel, kafka, tmp_path):
        login = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}
        login |= {"sasl.username": USER, "sasl.password": PASSWORD}
        source = f"kafka://{kafka.guarded_address}/{kafka.new_topic(1)}"
        ingest = [from_wheel / "lochan", "ingest", "orders", "--from", source, "--once", "--key=id"]
        ingest += [f"--set={name}={value}" for name, value in login.items()]
        assert "verify failed" in run(*ingest, cwd=tmp_path, status=1)
        assert "0 changes" in run(*as_on_red_hat(kafka.certificate), *ingest, cwd=tmp_path)
