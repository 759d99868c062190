"""Many calls in flight, which go through a process of their own."""

import os
import signal
import subprocess

from harness import Status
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


def test_a_relay_that_dies_is_replaced_and_its_calls_are_charged(research, server, until):
    server.respond = lambda seen: HANG
    run = research(MANY, jobs=MANY).start()
    until(lambda: len(server.requests) == MANY)
    server.respond = researcher
    [relay] = relays(os.getpid())
    os.kill(relay, signal.SIGKILL)
    end = run.wait()
    assert (end.counts["done"], len(server.readings), end.estimated) == (MANY, 2 * MANY, True)
    assert "the process that calls the model ended" in run.notices


def test_a_relay_ends_quietly_with_a_killed_loop(research, server, until):
    server.respond = lambda seen: HANG
    run = research(MANY, jobs=MANY).detach()
    until(lambda: len(server.requests) == MANY)
    [relay] = relays(run.folder.holder())
    run.kill()
    ask = ["ps", "-ww", "-o", "args=", "-p", str(relay)]
    until(lambda: b"relay" not in subprocess.run(ask, capture_output=True, check=False).stdout)
    assert (run.folder.path / "loop.log").read_text() == ""
