"""Models that reason: room for it, the effort, and replies that hold no answer.

Reasoning counts against the reply's limit: see `max_completion_tokens` in the `openai` client, and
`budget_tokens` in the `anthropic` client.
"""

import json

import pytest

from harness import Settings, Status, UsageError
from harness.core.documents import Document
from harness.core.questions import Question
from harness.models.server import Server
from harness.research.model.estimate import estimate
from tests.models.server import Fail, Say, researcher

REASONERS = ["openai:gpt-5.5", "anthropic:claude-sonnet-5-5", "anthropic:claude-haiku-4-5"]


def reasoning_for(tokens):
    return lambda seen: Say(json.dumps(researcher(seen)), reasoning_tokens=tokens)


def effort_in(seen):
    nested = seen.body.get("reasoning") or seen.body.get("output_config") or {}
    return seen.body.get("reasoning_effort") or nested.get("effort")


@pytest.mark.parametrize("effort", [None, "none", "high"])
@pytest.mark.parametrize("name", REASONERS)
def test_each_call_is_paid_for_once_and_nobody_is_asked(research, server, name, effort):
    run = research(2, model=name, effort=effort)
    assert run.finish().counts["done"] == 2
    assert "The sources agree." in run.report()
    assert (len(server.requests), server.refusals) == (3, [])


@pytest.mark.parametrize(
    ("name", "chosen", "sent"),
    [
        ("openai:gpt-5.5", None, ["low", None]),
        ("anthropic:claude-sonnet-5-5", None, ["low", None]),
        ("openai:gpt-5.5", "high", ["high", "high"]),
        ("openai:gpt-4o", "high", [None, None]),
        ("openai:stand-in", "high", [None, None]),
    ],
)
def test_effort_is_low_for_reading_and_goes_only_where_taken(research, server, name, chosen, sent):
    research(model=name, effort=chosen).finish()
    assert list(map(effort_in, server.requests)) == sent


def test_an_effort_that_the_server_refuses_is_not_sent_again(research, server):
    server.script.append(Fail(400, "Unsupported parameter: 'reasoning_effort'"))
    assert research(2, model="openai:gpt-5.5").finish().counts["done"] == 2
    assert list(map(effort_in, server.readings)) == ["low", None, None]


def test_an_effort_that_does_not_exist_is_refused(research):
    with pytest.raises(UsageError, match="--effort takes none, low, medium or high"):
        research(effort="hard")


def test_an_unknown_model_is_left_room_too(research, server):
    server.reasons = True
    assert research(2, context=32_000).finish().counts["done"] == len(server.readings) == 2


def test_room_that_was_used_up_grows_for_every_later_call(research, server):
    server.respond = reasoning_for(9_000)
    run = research(3, model="openai:gpt-5.5")
    assert (run.finish().counts["done"], len(server.readings)) == (3, 4)
    assert run.notices.count("allowing more") == 1


def test_room_grows_only_once(research, server):
    server.respond = reasoning_for(90_000)
    [step] = research(model="openai:gpt-5.5").finish().steps
    assert (step.state, len(server.readings)) == ("failed", 2)
    assert step.reason.endswith("lower --effort")


def test_a_small_window_is_shared_between_the_source_and_reasoning(research, server, long_text):
    server.respond = reasoning_for(1_500)
    assert research([long_text(600)], context=4096).finish().counts["done"] == 1
    assert max(seen.tokens + seen.body["max_tokens"] for seen in server.requests) <= 4096
    read = " ".join(seen.source for seen in server.readings[1:])
    assert read.split() == long_text(600).split()
    assert len(server.readings) < 30


def test_a_small_window_does_not_turn_on_an_unknown_models_thinking(research, server):
    assert research(model="anthropic:stand-in", context=4096).finish().counts["done"] == 1
    assert [usage.reasoning for usage in server.usage] == [0, 0]


@pytest.mark.parametrize("name", REASONERS)
def test_a_small_budget_reads_what_it_can_and_writes_an_answer(research, server, name):
    run = research(40, model=name, budget="12k", jobs=8)
    end = run.finish()
    assert (end.status, server.refusals) == (Status.BUDGET_EXHAUSTED, [])
    assert end.tokens <= 12_000
    assert end.counts["failed"] == 0 < end.counts["done"]
    assert "The sources agree." in run.report()


def test_the_last_answer_in_the_reasoning_is_used_if_there_is_no_other(research, server):
    draft = '{"answers": [{"question": "Q1", "items": []}]}'
    server.respond = lambda seen: Say(reasoning=f"{draft}? No: {json.dumps(researcher(seen))}")
    [step] = research().finish().steps
    assert (step.findings, len(server.readings)) == (1, 1)


# See `refusal` and `finish_reason` in the `openai` client, and `stop_reason` in `anthropic`.
@pytest.mark.parametrize("say", [Say(refusal="I cannot help."), Say(filtered=True)])
def test_a_refusal_is_named_and_paid_for_once(research, server, model, say):
    server.script.append(say)
    first, second = research(2, model=model).finish().steps
    assert (first.state, second.state, len(server.readings)) == ("failed", "done", 2)
    assert first.reason.startswith("the model refused")
    if say.refusal:
        assert say.refusal in first.reason


def test_the_estimate_allows_for_reasoning(research, server):
    text, name = "The pump failed at station number one.", "openai:gpt-5.5"
    expected = estimate(Settings(model=name), [Question(1, "Why?")], [Document(text)] * 5)
    end = research([f"{text} {number}" for number in range(5)], model=name).finish()
    assert end.cost <= expected.cost <= 2 * end.cost


def test_llama_cpp_gets_the_schema_in_the_field_that_it_heeds_on_responses(research, server):
    research(model="llamacpp-responses:stand-in").finish()
    assert server.requests[0].body["response_format"]["json_schema"]["schema"]["properties"]


@pytest.mark.parametrize(
    ("name", "effort"), [("anthropic:claude-haiku-4-5", None), ("openai:gpt-5.5", "low")]
)
async def test_less_room_lowers_thinking_and_never_turns_it_on(server, name, effort):
    model = Server(Settings(model=name, base_url=server.url))
    await model.connect()
    assert model.reasoning(None, None, has_reasoned=True).within(3000).effort == effort
    await model.aclose()
