import os
from subprocess import PIPE

import pytest

from harness import Run

WRONG_CALLS = [
    (["run", "Why?", "nowhere"], "nowhere"),
    (["run", "Why?", "empty"], "empty"),
    (["run", " ", "notes"], "question is empty"),
    (["run", "notes/n1.txt", "notes/n2.txt"], "the question comes first"),
    (["run", "Why?", "notes", "--base-url", "http://127.0.0.1:1"], "--model"),
    (["do", "Fix it", "--each", "notes/n1.txt", "notes/n2.txt"], "needs quotes"),
    (["run", "Why?", "notes", "--at", "2", ""], "instruction is empty"),
    (["run", "Why?", "notes", "--at", "soon", "stop"], "--at"),
    (["run", "Why?", "notes", "--sample", "0"], "--sample"),
    (["run", "Why?", "notes", "--jobs", "9" * 30], "too large"),
    (["demo", "--allow", "everything"], "everything"),
    (["demo", "--mode", "denied"], "demo edit"),
    (["do", "Fix it"], "--model or --script"),
    (["do", "Fix it", "--model", "ollama:m", "--mcp", "none.json"], "none.json"),
    (["status"], "no run"),
    (["status", "--run", "\x1b[2Jx"], "\\x1b[2Jx holds no run"),
    (["stauts"], "status"),
]


@pytest.mark.parametrize(("args", "cause"), WRONG_CALLS)
def test_a_wrong_call_gets_one_line_and_leaves_no_run(cockpit, project, notes, args, cause):
    (project / "empty").mkdir()

    done = cockpit(*args)

    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert list(project.glob(".cockpit/*/")) == []


@pytest.mark.parametrize("verb", ["stop", "kill", "accept"])
def test_what_a_run_is_in_no_state_for_is_an_error(cockpit, planned, verb):
    done = cockpit(verb)

    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1


def test_the_screen_is_refused_without_a_terminal(cockpit, planned):
    done = cockpit("attach")

    assert done.returncode == 2
    assert "log --follow" in done.stderr


def test_a_damaged_run_gets_one_line_and_hides_no_other(cockpit, data, planned, project):
    (project / ".cockpit/bad").mkdir()
    (project / ".cockpit/bad/cockpit.db").write_bytes(b"not a database" * 100)

    done = cockpit("status", "--run", "bad")

    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    listed = {row["name"]: row["status"] for row in data("list")}
    assert listed == {"bad": "unreadable", planned.folder.path.name: planned.status().status}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_under_the_output_is_named(cockpit, planned, project):
    with open("/dev/full", "w") as full, open(project / "errors", "w") as errors:
        done = cockpit("status", stdout=full, stderr=errors, capture_output=False)

    assert done.returncode == 1
    assert (project / "errors").read_text() == "cockpit: No space left on device\n"


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_does_not_harm_the_run(cockpit, notes, form):
    reader, writer = os.pipe()
    os.close(reader)

    assert cockpit.spawn("run", "Why?", notes, *form, stdout=writer, stderr=writer).wait() == 0
    assert Run.open().status().counts["done"] == 6
    printing = cockpit("log", *form, stdout=writer, stderr=PIPE, capture_output=False)
    assert (printing.returncode, printing.stderr) == (141, "")
    os.close(writer)
