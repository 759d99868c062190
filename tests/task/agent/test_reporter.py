import asyncio
from decimal import Decimal

import pytest
from acp import schema

from harness import Status
from harness.core.current import Current
from harness.core.states import Halt
from harness.journal.writer import Journal
from harness.task.agent import reporter as reporting
from harness.task.agent.program import Agent, Quirk
from harness.task.agent.reporter import Reporter
from tests.task.agent.kit import FIX, agent_task, fake
from tests.task.kit import call, events, finish, results, task

KEY = "sk-" + "a1" * 20


def session(run, *updates, tokens=(), asked=(), wait=0, quirks=()):
    """Feed one session's updates to a reporter, and end a prompt for each count of tokens."""
    before = run.status()

    async def report():
        async with Journal(run.folder.database) as journal:
            current = Current(run.plan(), before.settings)
            agent = Agent("pal", ("pal",), quirks=quirks)
            reporter = Reporter(journal, current, before.steps[0].id, 1, agent)
            for id in asked:
                reporter.mark_asked(id)
            for update in updates:
                sent = schema.SessionNotification.model_validate(
                    {"sessionId": "s", "update": update}
                )
                reporter.update(sent.update)
            await asyncio.sleep(wait)
            for number in tokens or [None]:
                usage = number and schema.Usage(
                    total_tokens=number, input_tokens=0, output_tokens=0
                )
                reporter.prompt_ended(schema.PromptResponse(stop_reason="end_turn", usage=usage))
            try:
                reporter.meter.check_budget()
            finally:
                await journal.commit()
            return reporter

    return asyncio.run(report())


def planned(**settings):
    return task(call("finish"), **settings)


def says(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def calls(id, **fields):
    return {"sessionUpdate": "tool_call_update", "toolCallId": id, **fields}


def costs(amount, currency="USD"):
    cost = {"amount": amount, "currency": currency}
    return {"sessionUpdate": "usage_update", "used": 999, "size": 9999, "cost": cost}


def reported(run):
    return [(event.kind, event.detail) for event in events(run, "agent_reported")]


def test_words_plans_and_unasked_calls_are_logged_whole_and_without_secrets():
    run = planned()
    entry = {"content": "Read it", "priority": "high", "status": "in_progress"}
    plan = {"sessionUpdate": "plan", "entries": [entry]}
    reporter = session(
        run,
        *map(says, f"The key is {KEY}.\n\nNow the work."),
        plan,
        plan,
        calls("1", kind="execute", title="bash", rawInput={"command": f"login {KEY}"}),
        calls("1", status="failed"),
        calls("1", status="failed"),
        calls("2", kind="read", locations=[{"path": "a.py"}]),
        calls("2", locations=[], status="completed"),
        calls("3", kind="edit", locations=[{"path": "b.py"}]),
        asked=["2"],
    )
    assert reported(run) == [
        ("words", "The key is [redacted]."),
        ("words", "Now the work."),
        ("plan", "[>] Read it"),
        ("call", "execute login [redacted] (failed)"),
        ("call", "edit b.py (unfinished)"),
    ]
    assert reporter.take_words() == "The key is [redacted].\n\nNow the work."
    assert reporter.take_words() == ""
    assert reporter.call("2").locations[0].path == "a.py"
    assert run.audit() == []
    assert run.status().agent.unasked_calls == 2


def test_a_slow_call_is_logged_while_it_runs(monkeypatch):
    monkeypatch.setattr(reporting, "SLOW_CALL_S", 0)
    run = planned()
    session(run, calls("1", kind="execute", title="make"), wait=0.001)
    assert reported(run) == [
        ("call", "execute make (running)"),
        ("call", "execute make (unfinished)"),
    ]


def test_a_flood_is_bounded_and_its_calls_are_still_counted(monkeypatch):
    monkeypatch.setattr(reporting, "MAX_EVENTS", 5)
    run = planned()
    flood = [*[says("word " * 9_000 + "\n\n")] * 20, *(calls(str(id)) for id in range(300))]
    reporter = session(run, *flood)
    assert [kind for kind, _ in reported(run)] == ["words"] * 5 + ["call"] * 5
    assert max(len(detail) for _, detail in reported(run)) == 1_000
    assert len(reporter.take_words()) <= 4_000
    assert len(events(run, "notice")) == 2
    assert run.status().agent.unasked_calls == 300


def test_cost_is_a_running_total_and_tokens_add_up_by_prompt():
    run = planned()
    session(run, costs(0.25), costs(0.75), costs(0.5), costs(1e300), tokens=[3000, 2000, 10**30])
    session(run, costs(0.25), tokens=[1000])
    session(run, costs(7, "credits"))
    session(run)
    status = run.status()
    assert (status.tokens, status.cost) == (6000, Decimal(1))
    assert status.to_json()["agent"]["costs"] == {"USD": 1.0, "CREDITS": 7.0}
    assert "6,000 tokens, 7.00 CREDITS and $1.00. That leaves out 1 session" in run.report()


@pytest.mark.parametrize("budget", ["1usd", "5000"])
def test_the_budget_counts_the_sessions_of_earlier_processes(budget):
    run = planned(budget=budget)
    session(run, costs(0.5), tokens=[2500])
    with pytest.raises(Halt) as halt:
        session(run, costs(0.5), tokens=[2500])
    assert halt.value.ending.status == Status.BUDGET_EXHAUSTED
    assert events(run, "notice") == []


def test_what_is_not_reported_is_unknown_and_the_budget_says_so_once(cockpit):
    run = planned(budget="1usd")
    session(run, costs(0))
    session(run, costs(0))
    [notice] = events(run, "notice")
    assert notice.detail.startswith("pal reports no cost in US dollars, so the budget of $1 cannot")
    status = run.status()
    assert (status.agent.tokens, status.cost) == (None, None)
    assert "pal did the work" in run.report()
    assert "tokens unknown, cost unknown" in run.report()
    assert "spent   tokens unknown, cost unknown" in cockpit("status").stdout


def test_a_run_notes_what_its_agent_reported_and_ends_at_its_budget(configs):
    configs(conf=3)
    edited = calls("1", kind="edit", status="completed", locations=[{"path": "{file}"}])
    turn = [FIX, ["update", edited], ["say", "Lowered it."], ["update", costs(0.5)]]
    run = agent_task(fake(turn), each="conf/*", budget="1usd")
    assert finish(run).status == Status.BUDGET_EXHAUSTED
    assert list(results(run).values()) == ["changed", "changed", "not finished"]
    status = run.status()
    assert (status.agent.sessions, status.cost) == (2, 1)
    note = run.folder.note(status.steps[0].id).read_text()
    assert note.endswith("\n call: edit conf/000.json (completed)\n words: Lowered it.\n ```\n")
    assert "reported 2 such calls" in run.report()


def test_a_running_total_of_tokens_is_counted_once():
    run = planned()

    session(run, tokens=[3000, 5000], quirks=[Quirk.RUNNING_TOKEN_TOTAL])

    assert run.status().agent.tokens == 5000
