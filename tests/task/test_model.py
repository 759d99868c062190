"""A model as the proposer: the real client against a stand-in, and on request a real model."""

import re

import pytest

from tests.models.server import Fail, Say, Server
from tests.task.kit import ANYWHERE, CHECK_CONFIG, CONFIG, FIXED, events, finish, task

READ = ("read", {"path": "config.json"})
EDIT = ("edit", {"path": "config.json", "old": "30", "new": "5"})
FINISH = ("finish", {"summary": "done"})


def with_model(server, provider="openai", **settings):
    settings = {"allow": ANYWHERE, "context": 16_000} | settings
    return task(model=f"{provider}:stand-in", base_url=server.url, **settings)


def natively(*calls):
    """Answers with these calls in turn, and from then on with the last."""
    left = list(calls)
    return lambda seen: Say(calls=[left.pop(0) if left[1:] else left[0]])


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_model_does_the_task_through_native_calls(provider, config):
    with Server(natively(READ, EDIT, ("check", {}), FINISH)) as server:
        ended = finish(with_model(server, provider, checks=(CHECK_CONFIG,)))
    assert (ended.status, config.read_text()) == ("candidate_ready", FIXED)
    assert {"read", "edit", "check", "finish", "stop"} < set(server.requests[0].tools)
    assert '"timeout": 30' in server.requests[1].text
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "to_tools", [Say("Sure!"), Fail(400, "no tools")], ids=["ignores", "refuses"]
)
def test_a_server_without_tool_calls_is_asked_for_json(to_tools, config):
    left = [READ, EDIT, FINISH]

    def respond(seen):
        if seen.tools:
            return to_tools
        if "response_format" not in seen.body:
            return "OK"
        return {"call": dict(zip(("tool", "args"), left.pop(0), strict=True))}

    with Server(respond) as server:
        ended = finish(with_model(server))
    assert (ended.status, config.read_text()) == ("candidate_ready", FIXED)
    assert sum(bool(seen.tools) for seen in server.requests) == 1


def test_the_model_sees_a_denials_reason_and_new_guidance_and_no_turn_is_paid_twice(config):
    with Server(natively(READ, EDIT, ("stop", {"reason": "I was told no"}))) as server:
        run = with_model(server, allow=(), approvals="defer")
        run.deny(finish(run).approvals[0].id, "not on Fridays")
        run.steer("mind the retries")
        assert finish(run).status == "blocked"
    [_, _, last] = server.requests
    assert "not on Fridays" in last.text
    assert "mind the retries" in last.text


def test_a_model_that_repeats_itself_is_warned_and_then_stopped(config):
    with Server(natively(READ)) as server:
        assert "repeats itself" in finish(with_model(server)).reason
    assert ["made that call before" in seen.text for seen in server.requests] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "answer",
    [
        Say(""),
        Say("I did it."),
        Say(calls=[("write", "{not json")]),
        Say(calls=[EDIT], cut_off=True),
    ],
    ids=["empty", "prose", "malformed", "cut off"],
)
def test_unusable_answers_fail_the_step_and_change_nothing(answer, config):
    with Server(lambda seen: answer) as server:
        assert "no usable call" in finish(with_model(server)).reason
    assert config.read_text() == CONFIG


def test_a_long_history_is_compacted_on_the_record_keeping_goal_guidance_and_denials(project):
    for number in range(12):
        (project / f"{number}.txt").write_text(f"file{number} " + "word " * 2000)
    reads = [("read", {"path": f"{number}.txt"}) for number in range(12)]
    with Server(natively(("delete", {"path": "0.txt"}), *reads, FINISH)) as server:
        run = with_model(server, allow=(), context=4096)
        run.steer("mind the retries")
        finish(run)
    last = server.requests[-1]
    for kept in ("Fix it", "mind the retries", "denied before execution", "file11", "cut to fit"):
        assert kept in last.text
    assert max(seen.tokens for seen in server.requests) < 3072
    sizes = re.search(r"from about ([\d,]+) tokens to ([\d,]+)", events(run, "notice")[-1].detail)
    assert int(sizes[1].replace(",", "")) > 4096 > int(sizes[2].replace(",", ""))


def test_a_spent_budget_leaves_the_step_to_be_resumed(config):
    with Server(natively(READ, EDIT, FINISH)) as server:
        run = with_model(server, budget="100")
        assert finish(run).status == "budget_exhausted"
        run.configure(budget="200k")
        assert finish(run).status == "candidate_ready"
