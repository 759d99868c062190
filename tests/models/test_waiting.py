"""A run waits for a server that is down or at its limit, and goes on by itself."""

import time
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from cockpit import words
from cockpit.values import DURATION
from harness import Status
from harness.api import notifying
from harness.core.states import Cause
from harness.events import RunWaitEnded, RunWaiting
from harness.models.resets import seconds_until_reset
from tests.models.server import Fail, Server, researcher

HOUR = 3600
LIMIT = Fail(429, headers={"Retry-After": "7200"})


def fail_from(server, fault, begins=lambda seen: "number 1." in seen.text):
    """Have every request fail, from the first that `begins` is true of. Return those requests."""
    failed = []

    def respond(seen):
        if not failed and not begins(seen):
            return researcher(seen)
        failed.append(seen)
        return fault

    server.respond = respond
    return failed


def is_writing(seen):
    return '"statements"' in seen.text


@pytest.mark.parametrize(("fault", "cause"), [(Fail(503), "outage"), (Fail(429), "usage_limit")])
def test_an_outage_is_waited_out_and_spends_nothing(research, server, until, fault, cause):
    failed = fail_from(server, fault)
    run = research(3).start()
    until(lambda: len(failed) > 12)
    waiting = run.status()
    assert (waiting.status, waiting.to_json()["wait"]["cause"]) == (Status.RUNNING, cause)
    assert "of openai:stand-in, next try at" in words.after_status(waiting)
    server.respond = researcher
    end = run.wait()
    assert (end.status, end.counts["done"], end.wait) == (Status.CANDIDATE_READY, 3, None)
    assert not end.estimated
    told = [type(event) for event in run.events() if isinstance(event, RunWaiting | RunWaitEnded)]
    assert told == [RunWaiting, RunWaitEnded]
    assert len(run.notices.splitlines()) == 3
    refused_tries = 3
    answered = len(server.requests) - len(failed)
    assert sum(row.tool == "model" for row in run.audit()) == answered + refused_tries


def test_an_outage_calls_nobody_until_it_blocks_the_run(
    research, server, until, tmp_path, monkeypatch
):
    monkeypatch.setattr(notifying, "GATHER_SECONDS", 0.01)
    failed, calls = fail_from(server, Fail(503)), tmp_path / "calls"
    run = research(3, notify=f"cat >> {calls}").start(attended=True)
    until(lambda: len(failed) > 12)
    assert not calls.exists()
    run.configure(max_wait=0)
    until(lambda: calls.exists() and '"run_paused"' in calls.read_text())
    run.stop()
    run.wait()
    assert len(calls.read_text().splitlines()) == 2


def test_a_gateway_that_is_down_is_sent_the_work_only_once(research, server):
    failed = fail_from(server, Fail(502))
    end = research(3, max_wait=0.1).finish()
    assert (end.status, end.cause, end.counts["failed"]) == (Status.BLOCKED, Cause.OUTAGE, 0)
    assert sum(bool(seen.source) for seen in failed) == 1


def test_a_server_that_answered_an_earlier_loop_is_waited_for_and_no_other(research, server, until):
    fail_from(server, Fail(503))
    run = research(3, max_wait=0)
    assert run.finish().cause == Cause.OUTAGE
    with Server() as gone:
        pass
    run.configure(max_wait=None, base_url=gone.url)
    assert "nothing answers" in run.finish().reason
    run.configure(base_url=server.url)
    run.start()
    until(lambda: run.status().wait)
    server.respond = researcher
    assert run.wait().counts["done"] == 3


def test_a_server_that_has_gone_since_the_last_loop_is_waited_for(research, until):
    with Server() as first:
        fail_from(first, Fail(401))
        run = research(3, base_url=first.url)
        assert "wants a key" in run.finish().reason
    run.start()
    assert "nothing answers" in until(lambda: run.status().wait).reason
    run.stop()
    assert run.wait().status == Status.STOPPED


@pytest.mark.parametrize(
    ("said", "cause"),
    [("Check your billing details.", None), ("Please try again in 2h.", Cause.USAGE_LIMIT)],
)
def test_a_spent_quota_is_a_usage_limit_only_if_it_comes_back(research, server, said, cause):
    server.respond = lambda seen: Fail(429, said, "insufficient_quota")
    end = research().finish()
    assert (end.status, end.cause, len(server.requests)) == (Status.BLOCKED, cause, 1)


def test_a_stated_reset_is_waited_for_while_steering_and_pausing_work(research, server, until):
    failed = fail_from(server, LIMIT)
    run = research(3).start(attended=True)
    until(lambda: run.status().wait)
    wait = run.status().wait
    assert wait.is_reset
    assert HOUR < datetime.fromisoformat(wait.until).timestamp() - time.time() <= 2 * HOUR
    run.steer("skip S03")
    until(lambda: run.status().counts["skipped_by_instruction"])
    until(lambda: len(failed) > 1 and run.status().wait)
    run.pause()
    until(lambda: sum(event.event == "step_parked" for event in run.events()) == 2)
    assert (run.status().status, run.status().wait) == (Status.PAUSED, None)
    server.respond = researcher
    run.unpause()
    assert run.wait().counts["done"] == 2


def test_the_written_answer_is_waited_for_until_a_stop(research, server, until):
    fail_from(server, Fail(503), is_writing)
    run = research(2).start()
    until(lambda: run.status().wait)
    run.stop()
    assert run.wait().counts["done"] == 2
    assert "has no written answer" in run.notices


def test_a_request_that_brings_the_server_down_each_time_fails_alone(research, server):
    def respond(seen):
        if "number 1." in seen.text:
            server.script.append(Fail(503))
            return Fail(502)
        return researcher(seen)

    server.respond = respond
    end = research(3).finish()
    assert [step.state for step in end.steps] == ["done", "failed", "done"]


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("Please try again in 6m0s. Visit", 360),
        ("Please retry in 20.5s.", 20.5),
        ("Your quota will reset after 1h2m3s.", HOUR + 123),
        ("or try again in 2 days 17 hours 14 minutes.", 65 * HOUR + 14 * 60),
        ("usage limit reached|1780318800", HOUR),
        ("You've hit your limit · resets 3pm (Europe/Paris)", HOUR),
        ("resets 12:50am (UTC)", 12 * HOUR + 50 * 60),
        ("resets Wed 12:00am (UTC)", 36 * HOUR),
        ("resets Jun 3 at 2am (UTC)", 38 * HOUR),
        ("or try again at Jun 2nd, 2026 12:30 PM UTC.", 24.5 * HOUR),
        ("Access resets at 10:57 AM GMT-3.", HOUR + 57 * 60),
        ("You will regain access on 2026-07-01 at 00:00 UTC.", 29.5 * 24 * HOUR),
        ("You've hit your usage limit. Try again after 5m17s.", 317),
        ("Please retry after 86400 seconds. Please go here", 24 * HOUR),
        ("You will regain access on Jun 3, 2026 at 00:00 UTC.", 36 * HOUR),
        ("resets 11:58am (UTC)", None),
        ("resets May 30, 9am (UTC)", None),
        ("resets 3pm (Nowhere/Known)", None),
        ("resets 25:61", None),
        ("try again in 999999999 days", None),
        ("Please try again later, or retry 3 times", None),
    ],
)
def test_a_reset_is_read_from_a_refusal(said, seconds):
    assert seconds_until_reset(said, datetime(2026, 6, 1, 12, tzinfo=UTC)) == seconds


def test_a_time_with_no_zone_is_local():
    now = datetime(2026, 6, 1, 12).astimezone()
    assert seconds_until_reset("try again at 4:20 PM.", now) == 4 * HOUR + 20 * 60


def test_a_duration_is_read_as_people_type_it():
    assert list(map(DURATION, ["0", "90", "15m", "1h 30min", "2 Days"])) == [
        0,
        90,
        900,
        5400,
        172800,
    ]


@pytest.mark.parametrize("fault", [Fail(503), Fail(429)])
def test_no_ping_is_paid_for_after_refusals_that_were_free(research, server, fault):
    pings = []

    def respond(seen):
        if "Say OK." in seen.text:
            pings.append(seen)
            return fault
        return fault if "number 1." in seen.text and len(pings) < 3 else researcher(seen)

    server.respond = respond
    end = research(3, max_wait=60).finish()
    assert (end.counts["done"], len(pings), end.maybe_billed) == (3, 3, None)


@pytest.mark.parametrize(
    "fault",
    [
        Fail(400, "You have reached your specified API usage limits. @", "invalid_request_error"),
        Fail(429, "You have reached your API usage limits. @", "rate_limit_error"),
    ],
)
def test_anthropics_limit_for_a_month_is_a_usage_limit(research, server, fault):
    reset = f"You will regain access on {date.today() + timedelta(9)} at 00:00 UTC."
    server.respond = lambda seen: replace(fault, message=fault.message.replace("@", reset))
    end = research(model="anthropic:stand-in").finish()
    assert (end.cause, len(server.requests)) == (Cause.USAGE_LIMIT, 1)
