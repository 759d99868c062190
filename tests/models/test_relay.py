"""Many calls in flight, which go through a process of their own."""

import os
import signal
import subprocess
import sys

import pytest

from harness import Status
from harness.models import relay
from tests.models.server import CUT, HANG, Fail, researcher

MANY = 20


def relays(parent):
    listed = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True)
    rows = (line.split(None, 2) for line in listed.splitlines())
    return [int(pid) for pid, of, args in rows if int(of) == parent and "models.relay" in args]


def test_answers_and_faults_come_back_to_the_calls_they_belong_to(research, server, model):
    server.script += [Fail(429, headers={"Retry-After": "0.1"}), CUT]
    run = research(50, model=model, jobs=MANY)
    end = run.finish()
    assert (end.status, end.counts["done"], end.estimated) == (Status.CANDIDATE_READY, 50, True)
    assert "rate limited (HTTP 429" in run.notices and "the connection was cut" in run.notices
    assert len(run.findings()) == 50 and run.verify() == []
    assert relays(os.getpid()) == []


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_stuck_relay_is_replaced_and_its_calls_are_charged(
    research, server, until, monkeypatch, blow
):
    monkeypatch.setattr(relay, "_GRACE_SECONDS", 0)
    server.respond = lambda seen: HANG
    run = research(MANY, jobs=MANY, timeout=8).start()
    until(lambda: len(server.requests) == MANY)
    server.respond = researcher
    [pid] = relays(os.getpid())
    os.kill(pid, blow)
    end = run.wait()
    assert (end.counts["done"], len(server.readings), end.estimated) == (MANY, 2 * MANY, True)
    assert "the process that calls the model ended" in run.notices


@pytest.mark.parametrize("python", ["/missing/python", "/bin/false"])
def test_the_loop_makes_the_calls_if_no_relay_starts(research, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    assert research(3, jobs=MANY).finish().counts["done"] == 3


def test_a_client_that_cannot_be_made_fails_with_its_cause(research, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/missing")
    [step] = research(jobs=MANY).finish().steps
    assert "No such file" in step.reason


def test_a_relay_ends_quietly_with_a_killed_loop(research, server, until):
    server.respond = lambda seen: HANG
    run = research(MANY, jobs=MANY).detach()
    until(lambda: len(server.requests) == MANY)
    [pid] = relays(run.folder.holder())
    run.kill()
    ask = ["ps", "-ww", "-o", "args=", "-p", str(pid)]
    until(lambda: b"relay" not in subprocess.run(ask, capture_output=True, check=False).stdout)
    assert (run.folder.path / "loop.log").read_text() == ""
