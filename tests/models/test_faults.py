"""What a run does when the server fails, by both protocols."""

import json
import random

import pytest

from harness import Status
from tests.models.server import CUT, HANG, Fail, Say, Server, researcher


@pytest.mark.parametrize(
    ("fault", "told", "charged"),
    [
        (Fail(429, headers={"Retry-After": "0.1"}), "rate limited (HTTP 429", False),
        (Fail(500), "HTTP 500", False),
        (Fail(529, code="overloaded_error"), "HTTP 529", False),
        (Fail(504), "HTTP 504", True),
        (CUT, "the connection was cut", True),
        (b"<html>Sign in</html>", "the server failed", True),
        (b"{}", "the server", True),
    ],
)
def test_a_passing_fault_is_retried_with_a_visible_wait(
    research, server, model, fault, told, charged
):
    server.script.append(fault)
    run = research(model=model)
    end = run.finish()
    assert (end.status, end.counts["done"]) == (Status.CANDIDATE_READY, 1)
    assert told in run.notices
    assert "trying again in" in run.notices
    assert (end.estimated, bool(end.maybe_billed)) == (False, charged)


def test_a_call_that_times_out_is_retried_and_may_have_been_billed(research, server, model):
    server.script.append(HANG)
    run = research(model=model, timeout=0.5)
    end = run.finish()
    assert end.counts["done"] == 1
    assert "no answer in 0.5 s" in run.notices
    assert end.tokens == sum(usage.input + usage.output for usage in server.usage)
    assert end.maybe_billed.tokens > server.requests[0].body["max_tokens"]


def test_a_wait_for_a_rate_limit_gives_way_to_a_stop(research, server, until):
    server.script.append(Fail(429, headers={"Retry-After": "500"}))
    run = research(3).start()
    until(lambda: run.status().wait)
    run.stop()
    end = run.wait()
    assert (end.status, end.counts["pending"], len(server.requests)) == (Status.STOPPED, 3, 1)


def test_a_rate_limit_leaves_fewer_calls_in_flight(research, server):
    server.latency = 0.02
    server.respond = lambda seen: Fail(429) if server.flying > 2 else researcher(seen)
    run = research(24, jobs=8)
    assert run.finish().counts["done"] == 24
    widths = [int(line.split(" s, ")[1].split()[0]) for line in run.notices.splitlines()]
    assert min(widths) <= 3


def test_every_source_is_done_though_a_fifth_of_the_calls_fail(research, server):
    chance = random.Random(1)
    faults = [Fail(429), Fail(500), Fail(503), CUT]
    server.respond = lambda s: chance.choice(faults) if chance.random() < 0.2 else researcher(s)
    assert research(60, jobs=16).finish().counts["done"] == 60
    assert len(server.readings) > 60


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fail(401, code="authentication_error"), "with --api-key-env"),
        (Fail(404, code="model_not_found"), "has no model stand-in"),
        (Fail(402, code="billing_error"), "quota is spent"),
        (Fail(429, headers={"Retry-After": "7200"}), "or with a longer --max-wait"),
        (Fail(503, "down for repairs"), "down for repairs"),
        (Fail(400, "unknown parameter"), "unknown parameter"),
    ],
)
def test_a_lasting_fault_blocks_the_run_and_fails_no_source(research, server, model, fault, cause):
    server.respond = lambda seen: fault
    run = research(3, model=model)
    end = run.finish()
    assert (end.status, end.counts["pending"], end.tokens) == (Status.BLOCKED, 3, 0)
    assert cause in end.reason
    server.respond = researcher
    assert run.finish().counts["done"] == 3


def test_a_server_that_is_not_there_is_named(research, model):
    with Server() as gone:
        pass
    end = research(3, model=model, base_url=gone.url).finish()
    assert (end.status, end.counts["failed"]) == (Status.BLOCKED, 0)
    assert f"nothing answers at {gone.url}" in end.reason


def test_a_watched_run_pauses_on_a_mistyped_model_and_takes_the_right_one(research, server, until):
    server.respond = lambda seen: Fail(404) if seen.body["model"] == "typo" else researcher(seen)
    run = research(2, model="openai:typo").start(attended=True)
    until(lambda: run.status().status == Status.PAUSED)
    assert "has no model typo" in run.status().reason
    run.configure(model="openai:stand-in")
    run.unpause()
    assert run.wait().counts["done"] == 2


def test_a_key_is_sent_but_never_stored(research, server, model, monkeypatch):
    key = "plain0words0as0a0key"
    monkeypatch.setenv("GATEWAY", key)
    server.respond = lambda seen: Fail(401, f"{key} is wrong")
    run = research(model=model, api_key_env="GATEWAY")
    assert "is wrong" in run.finish().reason
    assert key in json.dumps(server.requests[0].headers)
    files = [path for path in run.folder.path.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize("fault", [Fail(500, "choked"), Fail(400, "choked")])
def test_a_source_that_the_server_chokes_on_fails_alone(research, server, fault):
    server.respond = lambda seen: fault if "number 1." in seen.text else researcher(seen)
    end = research(3).finish()
    assert [step.state for step in end.steps] == ["done", "failed", "done"]
    assert "choked" in end.steps[1].reason


def test_a_server_that_refuses_schemas_is_given_them_in_the_prompt(research, server):
    server.respond = lambda seen: Fail(400) if "response_format" in seen.body else researcher(seen)
    assert research(3).finish().counts["done"] == 3
    assert len(server.readings) == 4


@pytest.mark.parametrize(
    "too_long",
    [
        Fail(400, "request exceeds the available context size"),
        Say("{}", input_tokens=2000),
        Fail(429, "Request too large for m on tokens per min (TPM): Limit 3200, Requested 9000."),
    ],
    ids=["refused", "cut silently", "over a minute's tokens"],
)
def test_a_prompt_too_long_for_the_server_is_read_whole_in_smaller_pieces(
    research, server, model, long_text, too_long
):
    most = 3200
    server.respond = lambda seen: too_long if seen.tokens > most else researcher(seen)
    run = research([long_text(450)], model=model, context=32_000)
    end = run.finish()
    assert (end.steps[0].state, end.steps[0].reason) == ("done", "")
    assert "taking the window to be" in run.notices
    read = " ".join(seen.source for seen in server.readings if seen.tokens <= most)
    assert read.split() == long_text(450).split()


def test_a_window_too_small_for_any_piece_blocks_the_run(research, server, long_text):
    server.respond = lambda seen: Fail(400, "prompt is too long")
    end = research([long_text(100)] * 2).finish()
    assert (end.status, end.counts["failed"]) == (Status.BLOCKED, 0)
    assert "window is too small" in end.reason


UNUSABLE = [
    ("", "empty"),
    ("I would rather not.", "malformed"),
    ('{"answers": "none"}', "malformed"),
    ('{"answers": [{"question": "Q1", "items": 3}]}', "malformed"),
    (Say('{"answers": [{"question": "Q1", "items": [{"cit', cut_off=True), "cut off"),
    (Say('<think>{"answers": [{"question": "Q1", "items": []}]}', cut_off=True), "cut off"),
]


@pytest.mark.parametrize(("reply", "reason"), UNUSABLE)
def test_unusable_replies_are_asked_again_and_then_fail_the_source(
    research, server, model, reply, reason
):
    server.script.extend([reply] * 4)
    first, second = research(2, model=model).finish().steps
    assert (first.state, first.reason) == ("failed", f"the model's replies were {reason}")
    assert (second.state, second.findings) == ("done", 1)


@pytest.mark.parametrize(
    "wrapping",
    [
        '<think>Perhaps {"answers": []}?</think>\n@',
        'Perhaps {"answers": []}?</think>@',
        "Here you are:\n```json\n@\n```\nAnything else?",
    ],
)
def test_a_reply_is_found_inside_thinking_and_chatter(research, server, model, wrapping):
    server.respond = lambda seen: wrapping.replace("@", json.dumps(researcher(seen)))
    assert research(model=model).finish().steps[0].findings == 1
    assert len(server.readings) == 1


def test_a_server_that_counts_less_than_any_window_blocks_the_run(research, server, long_text):
    server.respond = lambda seen: Say("{}", input_tokens=100)
    end = research([long_text(300), long_text(301)]).finish()
    assert (end.status, end.counts["failed"], len(server.requests)) == ("blocked", 0, 1)
    assert "read only 100 tokens" in end.reason
