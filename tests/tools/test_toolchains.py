"""The sandbox runs tools that are installed in the home folder, and shows nothing else of it."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.tools import sandbox
from tests.task.kit import call, events, finish, task

pytestmark = pytest.mark.skipif(sandbox.problem() is not None, reason="no working sandbox")

PYTHON = Path(os.path.realpath(sys.executable))


@pytest.fixture
def home(monkeypatch):
    home = Path.home() / "home"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", os.defpath)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION"):
        monkeypatch.delenv(name, raising=False)
    put(home / "diary", "private")
    (home / "project/run/workspace/scratch").mkdir(parents=True)
    return home


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def confined(home, command):
    done = asyncio.run(sandbox.run(command, home / "project", home / "project/run", 60))
    return done.output.decode().strip()


def leaks(home):
    return confined(home, f"grep -Rsl 'priv[a]te' {home}")


def activate(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")


@pytest.mark.parametrize("option", ["--symlinks", "--copies"])
@pytest.mark.parametrize("place", ["project/.venv", ".virtualenvs/my project"])
def test_a_virtual_environment_runs_with_its_packages(home, monkeypatch, place, option):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", option, home / place], check=True)
    put(next((home / place).glob("lib/*/site-packages")) / "mine.py", "print('found')")
    activate(monkeypatch, home / place / "bin")
    assert confined(home, "python -c 'import mine, sqlite3'") == "found"
    assert "Read-only" in confined(home, f"touch '{home / place}/bin/new'")


def test_a_base_interpreter_is_reached_through_links_as_uv_lays_them(home):
    pythons = home / ".local/share/uv/python"
    put(pythons / "cpython-3.12.1/bin/python3.12", "#!/bin/sh\necho base")
    put(pythons / "cpython-3.12.1/lib/python3.12/os.py")
    (pythons / "cpython-3.12").symlink_to("cpython-3.12.1")
    put(home / ".local/bin/other", "private")
    (home / ".local/bin/python3.12").symlink_to(pythons / "cpython-3.12/bin/python3.12")
    put(home / "env/pyvenv.cfg", f"home = {home}/.local/bin\n")
    for name in ("pip.conf", "bin/postactivate", "bin/.env"):
        put(home / "env" / name, "private")
    (home / "env/bin/python").symlink_to(home / ".local/bin/python3.12")
    (home / "project/.venv").symlink_to("../env")
    assert confined(home, ".venv/bin/python") == "base"
    assert leaks(home) == ""


@pytest.mark.parametrize(
    ("prefix", "mark"),
    [
        ("miniforge3", "conda-meta/history"),
        (".nvm/versions/node/v22.1.0", "include/node/node.h"),
        (".local", "lib/python3.12/os.py"),
    ],
)
def test_an_installation_on_the_path_runs_without_its_settings(home, monkeypatch, prefix, mark):
    put(home / prefix / mark)
    put(home / prefix / "lib/tool.sh", "#!/bin/sh\necho ran")
    for name in (".condarc", "conda-meta/state", "etc/npmrc", "envs/other/lib/x"):
        if prefix == "miniforge3" or "conda" not in name:
            put(home / prefix / name, "private")
    put(home / ".local/share/keyrings/login", "private")
    (home / prefix / "bin").mkdir()
    (home / prefix / "bin/tool").symlink_to("../lib/tool.sh")
    activate(monkeypatch, home / prefix / "bin")
    assert confined(home, "tool") == "ran"
    assert leaks(home) == ""


def test_a_pyenv_shim_finds_the_version_chosen_above_the_project(home, monkeypatch):
    pyenv = home / ".pyenv"
    shim = f"#!/bin/sh\nexec {pyenv}/versions/$(cat ../.python-version)/bin/python"
    put(pyenv / "shims/python", shim)
    put(pyenv / "versions/3.9.1/bin/python", "#!/bin/sh\necho 3.9.1")
    put(pyenv / "versions/3.9.1/lib/python3.9/os.py")
    put(home / ".python-version", "3.9.1")
    activate(monkeypatch, pyenv / "shims")
    assert confined(home, "python") == "3.9.1"
    assert leaks(home) == ""


def test_a_folder_is_not_shown_because_the_project_or_the_path_points_at_it(home, monkeypatch):
    for name in ("work/bin/python", "work/lib/notes", "bin/script", "lib/notes"):
        put(home / name, "private")
    put(home / "pyvenv.cfg")
    put(home / "project/env/pyvenv.cfg", f"home = {home}/work/bin\n")
    (home / "project/env/bin").symlink_to(home / "work/bin")
    (home / "project/env/lib").symlink_to(home / "work/lib")
    (home / "project/loop").symlink_to("loop")
    monkeypatch.setenv("PATH", f"{home}/bin:{home}/work/bin:{os.defpath}")
    assert confined(home, "echo started") == "started"
    assert leaks(home) == ""


@pytest.mark.parametrize(
    ("kind", "check"),
    [
        ("checks", "cd . && timeout 9 lint"),
        ("checks", "sh -c 'lint;'"),
        ("final_checks", "~/bin/lint"),
    ],
)
def test_the_shell_finds_the_programs_that_the_checks_use(home, project, monkeypatch, kind, check):
    put(home / "tools/lint-1.0", "#!/bin/sh\necho linted")
    put(home / "bin/other", "#!/bin/sh\necho private")
    (home / "bin/lint").symlink_to("../tools/lint-1.0")
    activate(monkeypatch, home / "bin")
    with task(call("shell", command="lint; other; true"), **{kind: (check,)}) as run:
        assert finish(run).status == "candidate_ready"
        [result] = events(run, "tool_result")
    assert "linted" in result.detail
    assert "other: not found" in result.detail
