import fcntl
import os
import shutil
import socket
import sys

import pytest

from harness.tools import sandbox
from tests.gate.driver import Task, call
from tests.gate.service import Service

confined = pytest.mark.skipif(sandbox.problem() is not None, reason="no working sandbox")


@pytest.fixture
def task(tmp_path):
    return Task(tmp_path)


def shell(command, **args):
    return call("shell", command=command, **args)


@confined
def test_a_confined_command_reads_the_project_and_writes_scratch_unasked(task):
    (task.root / "a b").write_text("héllo")
    task.do(shell("cp 'a b' $SCRATCH/copy && cat $SCRATCH/copy"), shell("echo no >&2; exit 3"))
    assert task.outputs == ["exit code 0\nhéllo", "exit code 3\nno"]
    assert [result.ok for result in task.results] == [True, False]
    assert [row.verdict for row in task.audit] == ["allow", "allow"]
    assert (task.folder / "workspace/scratch/copy").read_text() == "héllo"


@confined
@pytest.mark.parametrize("home", ["outside", "project", "project/home"])
def test_a_confined_command_sees_no_secret(task, tmp_path, monkeypatch, home):
    monkeypatch.setenv("HOME", str(tmp_path / home))
    monkeypatch.setenv("INNOCENT", "private")
    hidden = [".env", "a/b.pem", ".aws/config", ".git/config", "old/cockpit.db", "old/notes"]
    for path in [*(task.root / name for name in hidden), tmp_path / home / ".history"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("private")
    (task.root / "a/open").write_text("public")
    task.do(shell(f"grep -rhE 'priv[a]te|publ[i]c|Do the t[a]sk' {tmp_path}; env | grep priv[a]te"))
    assert task.outputs == ["exit code 1\npublic"]


@confined
@pytest.mark.skipif(not os.path.exists("/bin/bash"), reason="connects by way of bash")
def test_a_confined_command_reaches_no_port_and_no_socket(task, monkeypatch):
    monkeypatch.chdir(task.root)
    with Service() as service, socket.socket(socket.AF_UNIX) as listening:
        listening.bind("daemon")
        probes = [f"bash -c ': > /dev/tcp/127.0.0.1/{service.server_port}'", "test -S daemon"]
        calls = [shell(probe, unconfined=free) for free in (False, True) for probe in probes]
        task.do(*calls, allow=tuple(f"shell:{probe}" for probe in probes))
    assert [result.ok for result in task.results] == [False, False, True, True]


@confined
@pytest.mark.parametrize("ending", ["exit", "timeout", "kill"])
def test_a_confined_command_leaves_no_process_behind(task, ending):
    scratch = task.folder / "workspace/scratch"
    daemon = "cd $SCRATCH; setsid flock lock sh -c 'touch held; sleep 600' &"
    command = f"{daemon} until [ -e held ]; do sleep 0.01; done"
    if ending == "exit":
        task.do(shell(command))
    elif ending == "timeout":
        task.do(shell(f"{command}; sleep 600"), timeout=2)
        assert task.outputs == ["the command was ended after 2 s"]
    else:
        with task.killed(shell(f"{command}; sleep 600")):
            task.until((scratch / "held").exists)
    assert (scratch / "held").exists()
    with (scratch / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_without_a_sandbox_even_a_harmless_command_asks(task, monkeypatch):
    (task.outside / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(task.outside))
    assert sandbox.problem() is not None
    task.do(shell("echo a"), shell("echo b"), shell("echo b > c"), allow=("shell:echo b*",))
    assert [row.rules for row in task.audit] == [["unconfined_command"]] * 3
    assert [row.granted for row in task.audit] == [False, True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_sandbox_that_does_not_work_says_why(task, monkeypatch):
    (task.outside / "bwrap").write_text("#!/bin/sh\necho no permission >&2; exit 1")
    (task.outside / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(task.outside))
    assert "no permission" in sandbox.problem()

    switch = task.outside / "switch"
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", switch)
    assert "AppArmor" not in sandbox.remedy()
    switch.write_text("1\n")
    assert f"{task.outside}/bwrap flags=(unconfined) {{ userns, }}" in sandbox.remedy()


def test_an_unconfined_command_runs_once_approved(task):
    task.script(shell("echo made > a", unconfined=True), approvals="defer")
    [request] = task.requests
    assert (request.detail, request.syntax) == ("echo made > a", "shell")
    assert not (task.root / "a").exists()
    task.run.approve(request.id)
    assert task.resume() == "candidate_ready"
    assert (task.root / "a").read_text() == "made\n"


def test_an_unconfined_command_that_runs_out_of_time_has_an_unknown_outcome(task):
    task.do(shell("sleep 600", unconfined=True), allow=("shell:sleep *",), timeout=0.1)
    assert [request.kind for request in task.requests] == ["outcome"]


def test_long_output_keeps_both_ends_and_a_malformed_command_is_refused(task):
    task.do(shell("seq 500000"), shell(" "), shell("a\0b"), allow=("shell:seq *",))
    long, *refused = task.outputs
    assert long.startswith("exit code 0\n1\n2\n")
    assert long.endswith("\n500000")
    assert "characters cut" in long
    assert [output.startswith("wrong arguments") for output in refused] == [True, True]


@pytest.mark.parametrize("mode", [pytest.param("confined", marks=confined), "asked", "no sandbox"])
def test_every_command_starts_in_the_project_and_has_a_scratch_folder(task, monkeypatch, mode):
    if mode == "no sandbox":
        monkeypatch.setattr(sandbox, "problem", lambda: "there is none")
    command = 'pwd > "${SCRATCH:?}/where"'
    task.script(shell(command, unconfined=mode == "asked"), approvals="defer")
    if mode != "confined":
        task.run.approve(task.requests[0].id)
        task.run.start().wait()
    assert (task.folder / "workspace/scratch/where").read_text() == f"{task.root.resolve()}\n"
