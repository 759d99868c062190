import json
import signal
from subprocess import PIPE

import pytest

from harness import Status

SLOW = ("run", "Why did the pump fail?", "notes", "--jobs", 1, "--pace", 600)


def test_a_second_process_steers_pauses_resumes_and_stops(cockpit, data, notes, latest, until):
    loop = cockpit.spawn(*SLOW)
    run = latest()
    until(lambda: run.status().counts["done"])
    follower = cockpit.spawn("log", "--follow", "--json", stdout=PIPE)

    assert cockpit("steer", "--dry-run", "skip", "S06").stdout == "would skip 1: S06\n"
    assert cockpit("steer", "skip", "S06").stdout == "#1 applied: skipped 1: S06\n"
    assert run.status().counts["skipped_by_instruction"] == 1
    assert data("unsteer", "#1")["applied_at"]
    assert run.status().counts["skipped_by_instruction"] == 0

    before = run.status()
    refused = cockpit("resume", "--jobs", 4, "--at", 3, "stop")
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    assert run.status() == before

    assert data("pause")["applied_at"]
    until(lambda: run.status().status == Status.PAUSED)
    assert cockpit("resume", "--jobs", 2).returncode == 0
    until(lambda: run.status().status == Status.RUNNING)
    assert run.status().settings.jobs == 2

    assert cockpit("stop", "--wait").returncode == 0
    assert run.status().status == Status.STOPPED
    assert loop.wait() == 4
    followed = [json.loads(line) for line in follower.communicate()[0].splitlines()]
    assert followed == data("log")


def test_a_killed_run_takes_a_queued_instruction_at_resume(cockpit, data, notes, latest):
    loop = cockpit.spawn(*SLOW)
    latest()

    assert data("kill") == {"status": "interrupted"}
    assert loop.wait() == -signal.SIGKILL
    assert "takes effect at `cockpit resume`" in cockpit("steer", "skip S06").stdout
    assert "5 done, 1 skipped" in cockpit("resume", "--pace", 0).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_first_signal_is_a_soft_stop(cockpit, notes, latest, until, number):
    loop = cockpit.spawn(*SLOW)
    run = latest()
    until(lambda: run.status().counts["done"])

    loop.send_signal(number)

    assert loop.wait() == 4
    assert "1 of 6" in run.folder.report.read_text()


@pytest.mark.parametrize(("second", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_the_second_signal_kills(cockpit, project, rewrite, latest, until, second, code):
    check = "touch checking; sleep 600"
    loop = cockpit.spawn(*rewrite, "--allow", "write:{file}", "--check", check, stderr=PIPE)
    run = latest()
    until((project / "checking").exists)

    loop.send_signal(signal.SIGTERM)
    assert b"a second signal kills" in loop.stderr.readline()
    loop.send_signal(second)

    assert loop.wait() == code
    assert run.status().status == Status.INTERRUPTED


def test_a_waiting_run_prints_its_requests_and_takes_answers(
    cockpit, project, rewrite, latest, until
):
    loop = cockpit.spawn(*rewrite, "--approvals", "wait", stdout=PIPE, text=True)
    run = latest()
    until(lambda: len(run.status().approvals) == 2)
    next(line for line in loop.stdout if "cockpit approve 2" in line)

    assert cockpit("approve", 1).stdout == "approved request 1\n"
    assert cockpit("deny", 2, "--reason", "not that one").stdout == "denied request 2\n"

    assert "not that one" in loop.stdout.read()
    assert loop.wait() == 3
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["new\n", "old\n"]


def test_a_terminal_gets_a_bar_and_not_a_line_for_each_step(on_terminal, notes):
    code, drawn = on_terminal("run", "Why did the pump fail?", notes, "--no-ui")

    assert code == 0
    assert "6/6" in drawn
    assert "n3.txt" not in drawn
    assert drawn.rfind("\x1b[?25h") > drawn.rfind("\x1b[?25l")


def test_a_stop_is_worded_once(cockpit, notes):
    done = cockpit("run", "Why did the pump fail?", notes, "--at", 1, "stop")
    assert "stopped at your request" in done.stdout.splitlines()
