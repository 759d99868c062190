import sqlite3
from contextlib import closing

import pytest

from cockpit.tui.run import requests
from cockpit.tui.run.requests import RequestDialog
from harness import Request
from harness.journal import audit


def answers(run):
    return [(row.granted, row.reason) for row in run.audit() if row.decided_by]


def ask(run, kind="approval", summary="send the parcel", grant="tool:parcels"):
    with closing(sqlite3.connect(run.folder.database, timeout=60)) as db, db:
        asked = Request(kind, None, "http", summary, "POST /parcels", grants=[grant])
        return audit.ask(db, asked, summary)


async def test_a_request_shows_its_rule_and_diff_and_y_approves_it(screen, task, project):
    run = task("a.txt").start(attended=True)
    async with screen(run, size=(80, 24)) as person:
        await person.can_answer()
        await person.sees("write a.txt", "it changes your files", "-old", "+new", "write:a.txt")
        assert "needs you" in person.app.run_screen.title
        await person.press("enter")
        assert isinstance(person.app.screen, RequestDialog)
        await person.press("y")
        await person.sees("candidate ready")
    assert (project / "a.txt").read_text() == "new\n"
    assert run.status().settings.allow == ()


async def test_a_reason_typed_straight_after_r_is_the_denial_s(screen, task, project):
    run = task("a.txt").start(attended=True)
    async with screen(run) as person:
        await person.can_answer()
        person.type("ryes, any day but today\n")
        await person.sees("✗ blocked")
    assert answers(run) == [(False, "yes, any day but today")]
    assert (project / "a.txt").read_text() == "old\n"


async def test_a_grants_the_scope_shown_and_arrows_can_choose_it(screen, task):
    run = task("a.txt").start(attended=True)
    async with screen(run) as person:
        await person.can_answer()
        await person.press("right", "right", "enter")
        await person.sees("candidate ready")
    assert run.status().settings.allow == ("write:a.txt",)


async def test_a_grant_does_not_open_the_requests_that_it_covers(screen, paused):
    ask(paused, summary="the first parcel")
    ask(paused, summary="the second parcel")
    ask(paused, summary="the letter", grant="tool:letters")
    async with screen(paused) as person:
        await person.sees("1 of 3 waiting", "the first parcel")
        await person.can_answer()
        await person.press("a")
        await person.sees("Approval 3", "the letter")


async def test_requests_come_one_at_a_time_and_can_be_left_for_later(screen, paused):
    for name in ("first", "second", "third"):
        ask(paused, summary=f"the {name} parcel")
    async with screen(paused) as person:
        await person.sees("1 of 3 waiting", "the first parcel")
        await person.can_answer()
        await person.press("n")
        await person.sees("1 of 2 waiting", "the second parcel")
        await person.press("escape")
        await person.sees("2 requests waiting", "^o open")
        await person.press("ctrl+o")
        await person.sees("Approval 2")

        paused.approve(2)
        await person.sees("Request 2 was settled elsewhere", "1 request waiting")
        assert not isinstance(person.app.screen, RequestDialog)
    assert [asked.id for asked in paused.status().approvals] == [3]


@pytest.mark.parametrize(("key", "answer"), [("h", "happened"), ("t", "retry"), ("x", "abandon")])
async def test_an_unknown_outcome_has_answers_of_its_own(screen, paused, key, answer):
    ask(paused, "outcome")
    async with screen(paused) as person:
        await person.can_answer()
        await person.sees("Unknown outcome", "POST /parcels")
        await person.press(key)
        await person.until(lambda: not paused.status().approvals)
    assert [e.answer for e in paused.events() if e.event == "outcome_resolved"] == [answer]


async def test_typing_while_requests_arrive_answers_none_and_loses_nothing(
    screen, paused, monkeypatch
):
    monkeypatch.setattr(requests, "QUIET_SECONDS", 600)  # However slowly this machine types.
    lines = ["yay a year away", "any day, say y", "y", "a", "n"]
    async with screen(paused) as person:
        for number, line in enumerate(lines, 1):
            person.type(line[:3])
            await person.until(lambda line=line: person.draft == line[:3])
            ask(paused, summary=f"within line {number}")
            await person.sees(f"? {2 * number - 1} request")
            person.type(line[3:] + "\n")
            await person.until(lambda: not person.draft)
            ask(paused, summary=f"after line {number}")
            await person.sees(f"? {2 * number} requests")
        await person.until(lambda: paused.instruction(len(lines) + 1))
    assert [row.text for row in paused.status().instructions[1:]] == lines
    assert len(paused.status().approvals) == 2 * len(lines)


async def test_a_draft_keeps_a_request_shut_however_long_it_lies(screen, paused, monkeypatch):
    monkeypatch.setattr(requests, "QUIET_SECONDS", 0)
    async with screen(paused) as person:
        await person.press("o", "k")
        ask(paused)
        await person.sees("1 request waiting")
        await person.press("a", "y")
        assert person.draft == "okay"


async def test_a_sentence_begun_as_a_request_opens_reaches_the_box(screen, paused, monkeypatch):
    monkeypatch.setattr(requests, "ANSWER_DELAY_SECONDS", 600)
    async with screen(paused) as person:
        ask(paused)
        await person.sees("Approval 1")
        await person.press("y", "a")
        assert isinstance(person.app.screen, RequestDialog)
        person.type("y, a year\nand")
        await person.until(lambda: person.draft == "and" and paused.instruction(2))
    assert paused.instruction(2).text == "yay, a year"
    assert len(paused.status().approvals) == 1


async def test_a_question_takes_a_typed_answer(screen, task):
    run = task("a.txt")
    ask(run, "question", "Which [b]port[/b]?")
    async with screen(run) as person:
        await person.can_answer()
        await person.sees("Question 1", "Which [b]port[/b]?")
        person.type("aany but 80\n")
        await person.sees("answered")
    assert [e.answer for e in run.events() if e.event == "user_answered"] == ["any but 80"]


async def test_an_isolated_step_asks_once_with_its_check_and_a_grant_for_all(screen, task):
    run = task("a.txt", "b.txt")
    run.configure(isolate=True, checks=("grep -q new {file}",))
    async with screen(run.start(attended=True), size=(80, 24)) as person:
        await person.sees("check passed: grep", "-old", "+new", "every step's own file", "s ago")
        await person.can_answer()
        await person.press("a")
        await person.sees("candidate ready")
    assert run.status().settings.allow == ("write:{file}",)


async def test_alike_requests_are_approved_together_only_as_far_as_they_were_shown(screen, paused):
    shown = [ask(paused, summary=f"parcel {number}") for number in range(12)]
    question = ask(paused, "question", "which road?")
    async with screen(paused, size=(80, 24)) as person:
        await person.can_answer()
        await person.press("l")
        await person.sees("12 alike approvals", "read on to approve")
        late = ask(paused, summary="a late parcel")
        paused.deny(shown.pop(3))
        await person.until(lambda: late in [r.id for r in person.app.run_screen.inbox.waiting])
        await person.until(lambda: len(person.app.run_screen.inbox.waiting) == 13)
        await person.press("end")
        await person.sees("parcel 11")
        await person.can_answer()
        await person.press("enter", "y")
        await person.loses_sight_of("parcel 11")
        assert len(paused.status().approvals) == 13
        while "approve all" not in person.view:
            await person.press("pagedown")
            await person.pilot.wait_for_scheduled_animations()
        await person.can_answer()
        await person.press("y")
        await person.until(lambda: len(paused.status().approvals) < 13)
    assert [request.id for request in paused.status().approvals] == [question, late]
