"""The budget, the gate, and paying for nothing twice."""

import json
from decimal import Decimal

import pytest

from harness import Settings, Status
from harness.core.documents import Document
from harness.core.questions import Question
from harness.core.states import Cause
from harness.models import ledger
from harness.research.model.estimate import estimate
from tests.models.server import HANG, Fail, Say, researcher

PRICED = "openai:gpt-4o-mini"


@pytest.mark.parametrize("jobs", [1, 16])
def test_a_run_stays_inside_its_budget_and_still_writes_its_answer(research, server, jobs):
    server.latency = 0.005
    run = research(40, budget="8k", jobs=jobs)
    end = run.finish()
    assert end.status == Status.BUDGET_EXHAUSTED
    assert 4000 < end.tokens <= 8000
    assert end.counts["failed"] == 0 < end.counts["pending"]
    assert server.peak <= 5
    assert "The sources agree." in run.report()

    run.configure(budget="100k")
    assert run.finish().counts["done"] == len(server.readings) == 40


def test_a_budget_in_money_holds(research):
    end = research(60, model=PRICED, budget="0.003usd", jobs=4).finish()
    assert end.status == Status.BUDGET_EXHAUSTED
    assert Decimal("0.001") < end.cost <= Decimal("0.003")


def test_lost_calls_leave_the_budget_alone_and_are_shown_apart(research, server):
    def respond(seen):
        is_lost = seen.source and len(server.readings) % 2
        return Fail(502) if is_lost else researcher(seen)

    server.respond = respond
    run = research(10, model="openai:gpt-5.5", budget="0.5usd", jobs=1)
    end = run.finish()
    assert (end.status, end.counts["done"], end.estimated) == (Status.CANDIDATE_READY, 10, False)
    assert end.cost == pytest.approx(server.bill, rel=Decimal("0.02"))
    assert end.to_json()["maybe_billed"]["cost"] > 0.5
    assert f"may have been billed up to {end.maybe_billed.tokens:,} tokens" in run.report()


@pytest.mark.parametrize("jobs", [1, 8])
def test_ten_bad_gateways_in_a_row_do_not_end_a_run(research, server, jobs):
    def respond(seen):
        return Fail(502) if 1 < len(server.requests) <= 11 else researcher(seen)

    server.respond = respond
    run = research(6, model="openai:gpt-5.5", budget="0.5usd", jobs=jobs)
    end = run.finish()
    assert (end.status, end.counts["done"]) == (Status.CANDIDATE_READY, 6)


@pytest.mark.parametrize("jobs", [1, 8])
def test_the_budget_bounds_the_bill_when_only_pings_come_back(research, server, jobs):
    server.respond = lambda seen: Fail(504) if seen.source else researcher(seen)
    run = research(12, model=PRICED, budget="20k", jobs=jobs)
    end = run.finish()
    assert (end.status, end.cause) == (Status.BLOCKED, Cause.OUTAGE)
    one_call = end.maybe_billed.tokens / len(server.readings)
    assert 20_000 <= end.maybe_billed.tokens < 20_010 + one_call
    server.respond = researcher
    assert run.finish().status == Status.CANDIDATE_READY


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_gateway_that_loses_only_the_work_is_waited_for(
    research, server, jobs, until, monkeypatch
):
    monkeypatch.setattr(ledger, "LONGEST_REST", 1e9)
    server.respond = lambda seen: Fail(502) if seen.source else researcher(seen)
    run = research(3, model=PRICED, budget="20k", jobs=jobs).start()
    until(lambda: run.status().wait)
    server.respond = researcher
    monkeypatch.setattr(ledger, "LONGEST_REST", 0)
    end = run.wait()
    assert (end.status, end.counts["done"]) == (Status.CANDIDATE_READY, 3)
    assert 0 < end.maybe_billed.tokens < 20_000


def test_a_budget_too_small_for_one_call_makes_none(research, server):
    end = research(2, budget="100").finish()
    assert (end.status, end.tokens, server.requests) == (Status.BUDGET_EXHAUSTED, 0, [])


def test_an_answer_that_the_budget_cuts_short_says_so(research, server, long_text):
    def verbose(seen):
        reply = researcher(seen)
        for answer in reply.get("answers", ()):
            answer["items"][0]["caveat"] = long_text(6)
        return reply

    server.respond = verbose
    run = research(40, budget="15k")
    assert run.finish().tokens <= 15_000
    assert "the budget kept" in run.report()


def test_usage_is_the_providers_and_each_call_is_an_audited_spend(research, server, model):
    server.respond = lambda seen: Say(
        '{"answers": [{"question": "Q1", "items": []}]}', (), False, 321
    )
    run = research(3, model=model)
    end = run.finish()
    assert (end.tokens, end.cost, end.estimated) == (3 * (321 + 12), None, False)
    assert [row.effects[0]["kind"] for row in run.audit() if row.tool == "model"] == ["spend"] * 3


def test_usage_that_the_server_leaves_out_is_estimated_and_marked(research, server):
    server.script.append(Say('{"answers": [{"question": "Q1", "items": []}]}', input_tokens=0))
    run = research()
    end = run.finish()
    assert end.estimated
    assert "by estimate" in run.report()
    assert "Spent" not in run.report()
    assert end.tokens >= server.requests[0].tokens


def test_a_call_over_the_threshold_is_not_made_without_a_persons_word(research, server):
    [step] = research(cost_threshold=100).finish().steps
    assert (step.state, server.requests) == ("failed", [])
    assert "costs more than the threshold" in step.reason

    run = research(cost_threshold=100, approvals="defer")
    end = run.finish()
    assert (end.status, end.tokens, server.requests) == (Status.BLOCKED, 0, [])
    run.approve(end.approvals[0].id)
    assert run.finish().counts["done"] == len(server.readings) == 1


def test_a_kill_inside_a_source_loses_only_the_call_in_flight(research, server, long_text, until):
    server.respond = lambda seen: HANG if len(server.requests) == 3 else researcher(seen)
    run = research([long_text(700)]).detach(attended=False)
    until(lambda: len(server.requests) == 3)
    run.kill()
    assert run.status().maybe_billed
    run.configure(context=8000)
    assert run.finish().counts["done"] == 1
    answered = [*server.readings[:2], *server.readings[3:]]
    assert " ".join(seen.source for seen in answered).split() == long_text(700).split()
    assert len(run.findings()) == len(answered)


def test_a_stop_does_not_wait_for_a_very_long_source(research, server, long_text):
    run = research([long_text(2500)])

    def respond(seen):
        if len(server.requests) == 1:
            run.stop()
        return researcher(seen)

    server.respond = respond
    assert (run.finish().status, len(server.requests)) == (Status.STOPPED, 1)
    assert run.finish().counts["done"] == 1
    assert " ".join(seen.source for seen in server.readings).split() == long_text(2500).split()


def test_the_estimate_is_near_what_a_run_then_costs(research, server, long_text):
    texts = [long_text(size) for size in (10, 100, 1000)]
    settings = Settings(model=PRICED, base_url=server.url)
    documents = [*map(Document, texts), Document("")]
    expected = estimate(settings, [Question(1, "Why did the pump fail?")], documents)
    assert (expected.estimated, server.requests) == (True, [])
    end = research(texts, model=PRICED).finish()
    assert end.tokens <= expected.tokens <= 1.5 * end.tokens
    assert end.cost <= expected.cost <= 2 * end.cost


@pytest.mark.parametrize(
    "name", ["anthropic:claude-sonnet-5-5", "openai:gpt-5.5", "openai:gpt-5.6"]
)
def test_sources_share_a_cached_prefix_and_the_cost_is_the_bill(research, server, long_text, name):
    run = research(4, model=name, ask=[f"{long_text(12)} What of part {n}?" for n in range(6)])
    end = run.finish()
    first, *later = server.usage[:4]
    assert (first.cache_read, len(later)) == (0, 3)
    assert all(usage.cache_read > 0.8 * usage.input for usage in later)
    assert all(usage.cache_write == 0 for usage in later)
    assert end.cost == pytest.approx(server.bill, rel=Decimal("0.02"))

    shown = end.to_json()
    assert shown["cached_tokens"] == sum(usage.cache_read for usage in server.usage)
    assert shown["cache_write_tokens"] == sum(usage.cache_write for usage in server.usage)
    assert shown["reasoning_tokens"] == sum(usage.reasoning for usage in server.usage)
    assert f"{end.cached_tokens:,} read from the cache" in run.report()


# See `usage.cost` in `pydantic_ai.models.openrouter`.
def test_what_openrouter_says_it_billed_is_the_cost(research, server):
    message = {"role": "assistant", "content": '{"answers": [{"question": "Q1", "items": []}]}'}
    body = {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "maker/unlisted",
        "provider": "Maker",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 400, "completion_tokens": 9, "total_tokens": 409, "cost": 0.07},
    }
    server.script.append(json.dumps(body).encode())
    assert research(model="openrouter:maker/unlisted").finish().cost == Decimal("0.07")
