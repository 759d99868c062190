"""How large a task's calls may grow, and who agrees to it."""

import json

import pytest

from tests.models.server import Say
from tests.task.kit import ANYWHERE, FIXED, events, finish, task
from tests.task.proposers.test_conversation import breaks, replying, write
from tests.task.proposers.test_model import EDIT, READ, with_model


@pytest.fixture
def server(project):
    """A model that reads 8 files, which together are well over the usual cost threshold."""
    for index in range(8):
        (project / f"{index}.txt").write_text(f"file{index} some words here\n" * 330)
    with replying(*([("read", {"path": f"{index}.txt"})] for index in range(8))) as server:
        yield server


def compactions(run):
    return [notice.detail for notice in events(run, "notice") if "compacted" in notice.detail]


def large_calls(run):
    return [row for row in run.audit() if "cost_over_threshold" in row.rules]


def test_a_large_call_asks_once_and_its_grant_covers_the_window(server):
    run = with_model(server, context=64_000, approvals="defer")
    [request] = finish(run).approvals
    assert list(request.grants) == ["spend:64k"]
    run.approve(request.id, grant=True)
    assert finish(run).status == "candidate_ready"
    assert (len(events(run, "approval_requested")), breaks(server.requests)) == (1, [])


def test_after_a_denial_the_history_is_compacted_and_nobody_is_asked_again(server):
    run = with_model(server, context=64_000, approvals="defer")
    run.deny(finish(run).approvals[0].id)
    assert finish(run).status == "candidate_ready"
    assert compactions(run)
    assert [row.granted for row in large_calls(run)] == [False]


def test_a_budget_answers_ahead_on_the_record_even_for_an_open_request(server):
    run = with_model(server, context=64_000, approvals="defer")
    assert finish(run).approvals
    run.configure(budget="1m")
    ended = finish(run)
    assert (ended.status, len(ended.approvals), compactions(run)) == ("candidate_ready", 0, [])
    assert {row.decided_by for row in large_calls(run) if row.granted} == {"--budget 1m"}
    assert run.verify() == []


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, "--budget or --cost-threshold"),
        ({"budget": "1m", "cost_threshold": 10_000}, "--cost-threshold"),
    ],
)
def test_with_nobody_to_agree_it_compacts_and_names_the_flag(server, settings, flags):
    run = with_model(server, context=64_000, **settings)
    assert (finish(run).status, large_calls(run)) == ("candidate_ready", [])
    assert compactions(run)[0].endswith(f"raise {flags}")


def test_reasoning_that_goes_back_is_judged_and_is_the_first_thing_left_out(project):
    replies = [Say(calls=[write(str(n))], reasoning_tokens=3000) for n in range(6)]
    with replying(*replies) as server:
        run = task(model="anthropic:claude-sonnet-4-6", base_url=server.url, allow=ANYWHERE)
        assert finish(run).status == "candidate_ready"
    assert max(usage.input for usage in server.usage) < 10_000
    assert server.refusals == []
    assert compactions(run)
    assert all("earlier reasoning left out" in detail for detail in compactions(run))


def test_a_local_reasoning_model_works_in_the_default_window(config):
    with replying([READ], [READ], [EDIT], reasons=True) as server:
        run = task(model="ollama:thinker", base_url=server.url, allow=ANYWHERE)
        assert finish(run).status == "candidate_ready"
    assert config.read_text() == FIXED
    assert server.requests[-1].body["reasoning_effort"] == "none"


def test_claude_is_not_held_to_a_schema_that_would_empty_a_dict(project):
    with replying(Say("Sure!"), Say(json.dumps({"call": {"tool": "finish"}}))) as server:
        run = task(model="anthropic:claude-sonnet-4-6", base_url=server.url)
        assert finish(run).status == "candidate_ready"
    assert "headers" in json.dumps(server.requests[1].body["system"])
    assert "format" not in server.requests[1].body.get("output_config", {})
