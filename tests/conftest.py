import compileall
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import settings

from harness.gate.secrets import holds_secret, is_secret_variable
from harness.models.config import SERVICES
from tests import forks

REPO = Path(__file__).parent.parent
IN_MEMORY = "/dev/shm"

# A property meets the same examples on every run, and a slow machine does not fail it.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_configure():
    """Compile once: with PYTHONDONTWRITEBYTECODE set, each command that a test runs would."""
    for package in ("harness", "cockpit"):
        compileall.compile_dir(REPO / package, quiet=1)
    gc.set_threshold(50_000, 20, 20)  # By default it walks the libraries' objects again and again.
    # Every commit is flushed, which is slow on a disk.
    if _can_hold_the_tests(IN_MEMORY):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", IN_MEMORY)


def _can_hold_the_tests(folder):
    """A container's is small, and runs no programs."""
    if not os.access(folder, os.W_OK) or os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return False
    return shutil.disk_usage(folder).free > 2e9


def pytest_xdist_auto_num_workers():
    """More workers than cores, as tests often wait for a process or a timer."""
    return os.cpu_count() * 3 // 2


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def _homes():
    """Apart from the tests' own folders, which may be in /dev, where a sandbox shows no tools."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder


@pytest.fixture(scope="session", autouse=True)
def _temporary_files(tmp_path_factory):
    """The product's views and scratch files lie beside the tests' folders, and go with them."""
    os.environ["TMPDIR"] = tempfile.tempdir = str(tmp_path_factory.mktemp("tmp"))


@pytest.fixture(autouse=True)
def _apart_from_the_user(_homes, monkeypatch):
    """No test sees the user's settings, keys or cache."""
    home = Path(tempfile.mkdtemp(dir=_homes))
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "DOCKER_HOST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("harness.tools.withholding.SYSTEM_RUNTIME_FOLDER", home / "run")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    providers = tuple(f"{name.upper()}_" for name in SERVICES)
    for name, value in list(os.environ.items()):
        is_secret = is_secret_variable(name) or holds_secret(value)
        if is_secret or name.startswith(("COCKPIT_", "AWS_", "GOOGLE_", *providers)):
            monkeypatch.delenv(name)
    # Without these, boto3 looks for credentials in /etc and at the machine's metadata address.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("BOTO_CONFIG", str(home / "absent"))


@pytest.fixture(scope="session")
def _fork_server():
    with forks.serving() as server:
        yield server


@pytest.fixture(autouse=True)
def _forked_processes(request, _fork_server, monkeypatch):
    """Python processes are forks of one that has imported the product, unless marked `fresh`."""
    if not request.node.get_closest_marker("fresh"):
        monkeypatch.setattr(forks.Popen, "server", _fork_server)
        monkeypatch.setattr(subprocess, "Popen", forks.Popen)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is the current one."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def sample():
    return REPO / "sample_corpus"


@pytest.fixture
def sample_key():
    return json.loads((REPO / "tests" / "sample_key.json").read_text())


@pytest.fixture
def until():
    """Wait for a condition, and return its value."""

    def wait(condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.01)
        return value

    return wait


class Command:
    """The real command, in the project folder: `cockpit("status")`, or `cockpit.spawn(...)`."""

    argv = (sys.executable, "-m", "cockpit")

    def __init__(self):
        self.spawned = []

    def __call__(self, *args, **options):
        options = {"capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run([*self.argv, *map(str, args)], **options)

    def spawn(self, *args, **options):
        options = {"stdout": subprocess.DEVNULL, "stdin": subprocess.DEVNULL} | options
        self.spawned.append(subprocess.Popen([*self.argv, *map(str, args)], **options))
        return self.spawned[-1]


@pytest.fixture
def cockpit(project):
    command = Command()
    yield command
    for process in command.spawned:
        process.kill()
        process.wait()
