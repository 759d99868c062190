import json
import os
import pty
from contextlib import suppress

import pytest

from harness import Run

WRITE = {"tool": "write", "args": {"path": "{file}", "content": "new\n"}}


@pytest.fixture(autouse=True)
def _temporary_files_stay_with_the_test(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@pytest.fixture
def data(cockpit):
    """What a command prints with --json: one value, or a list of them for JSON Lines."""

    def read(*args, code=0):
        done = cockpit(*args, "--json")
        assert done.returncode == code, done.stderr
        values = [json.loads(line) for line in done.stdout.splitlines()]
        if args[0] in ("log", "audit", "demo", "do", "resume", "run") and "--dry-run" not in args:
            return values
        (value,) = values
        return value

    return read


@pytest.fixture
def notes(project):
    """Six short sources in notes/."""
    (project / "notes").mkdir()
    for n in range(1, 7):
        text = f"The pump number {n} failed because its seal had worn out in the winter.\n"
        (project / "notes" / f"n{n}.txt").write_text(text)
    return "notes"


@pytest.fixture
def planned(notes):
    """A research run that no loop has started."""
    with Run.research("Why did the pump fail?", [notes]) as run:
        yield run


@pytest.fixture
def rewrite(project):
    """The arguments of a task that rewrites a.txt and b.txt."""
    for name in ("a.txt", "b.txt"):
        (project / name).write_text("old\n")
    (project / "script.jsonl").write_text(json.dumps(WRITE))
    return ("do", "Rewrite them", "--in-place", "--each", "*.txt", "--script", "script.jsonl")


@pytest.fixture
def latest(until):
    """The run that a spawned command makes, once its loop has begun."""

    def opened():
        until(Run.folders)
        run = Run.open()
        until(lambda: any(event.event == "run_started" for event in run.events()))
        return run

    return opened


@pytest.fixture
def on_terminal(cockpit):
    """Run a command in a pty, typing `keys` ahead; return its exit code and what it drew."""

    def run(*args, keys=""):
        ours, theirs = pty.openpty()
        env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "PAGER": "cat"}
        process = cockpit.spawn(*args, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
        os.close(theirs)
        os.write(ours, keys.encode())
        drawn = b""
        with suppress(OSError):  # Linux ends a pty's output with EIO.
            while chunk := os.read(ours, 65536):
                drawn += chunk
        os.close(ours)
        return process.wait(), drawn.decode()

    return run
