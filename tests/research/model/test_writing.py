"""The written answer: its citations, its condensing, and its failing."""

import asyncio
import re

import pytest

from harness import Settings, Status
from harness.core.questions import Question
from harness.research.model.estimate import estimate
from tests.models.server import Fail, answers, item, researcher

WITHHELD = "Left out, as not borne out by what it cites: 1 statement."


def writing(reply):
    return lambda seen: reply if '"statements"' in seen.text else researcher(seen)


def test_the_host_writes_the_references_and_marks_what_has_none(research, server):
    statements = [
        {"text": "A seal cracked [F2].", "cites": []},
        {"text": "It was sabotage.", "cites": ["F99", "F0"]},
    ]
    disagreements = [{"text": "They differ on the station.", "cites": ["F1", "F2"]}]
    server.respond = writing({"statements": statements, "disagreements": disagreements})
    run = research(2)
    assert run.finish().status == Status.CANDIDATE_READY
    lines = run.report().splitlines()
    cracked, sabotage, differ = (
        next(line for line in lines if words in line) for words in ("cracked", "sabotage", "differ")
    )
    assert re.findall(r"F\d+", cracked) == ["F2"]
    assert re.findall(r"F\d+", differ) == ["F1", "F2"]
    assert "no valid citation" in sabotage
    assert "F99" not in sabotage


@pytest.mark.parametrize("reply", [Fail(500), Fail(401), "", {"statements": [3]}])
def test_the_findings_are_reported_though_the_writing_fails(research, server, reply):
    server.respond = writing(reply)
    run = research(2)
    assert run.finish().status == Status.CANDIDATE_READY
    assert "There is no written answer" in run.report()
    assert "station number 1." in run.report()


def test_an_answer_that_could_not_be_written_is_written_on_resume(research, server):
    server.respond = writing("")
    run = research(2)
    run.finish()
    server.respond = researcher
    run.finish()
    assert "The sources agree." in run.report()


def test_notes_that_outgrow_the_window_are_condensed_in_recorded_rounds(research, server):
    run = research(80, context=1500, jobs=8)
    run.finish()
    writes = [seen for seen in server.requests if not seen.source]
    assert all(seen.tokens + seen.body["max_tokens"] <= 1500 for seen in writes)
    assert all(any(f"number {n}." in seen.text for seen in writes) for n in range(80))
    assert re.search(r"round 1 condensed 80 notes .* leaving \d+ findings out", run.report())
    assert "The sources agree." in run.report()
    assert len(run.folder.findings.read_text().splitlines()) == 80


def test_a_stopped_run_has_its_answer_and_no_answer_is_paid_for_twice(research, server):
    run = research(4)
    run.steer("stop", at=2)
    assert run.finish().status == Status.STOPPED
    assert "The sources agree." in run.report()
    spent = run.finish().tokens
    assert (run.finish().tokens, len(server.requests)) == (spent, 6)


@pytest.mark.parametrize(
    ("questions", "written"),
    [
        (["Why did it fail?", "Did it fail? [yes|no]", "Cost? [money]", "Who was there?"], 1),
        (["Did it fail? [yes|no]"], 0),
        (["Who was there?"], 1),
    ],
)
def test_a_column_that_the_host_counts_has_no_written_answer(research, server, questions, written):
    run = research(2, question=questions[0], ask=questions[1:])
    assert run.finish().status == Status.CANDIDATE_READY
    assert sum('"statements"' in seen.text for seen in server.requests) == written
    assert run.report().count("The sources agree.") == written


def test_the_answers_are_written_at_the_same_time(research, server):
    together = asyncio.Barrier(3)

    async def respond(seen):
        if '"statements"' in seen.text:
            await asyncio.wait_for(together.wait(), 20)
        return researcher(seen)

    server.respond = respond
    run = research(1, ask=["What broke?", "What was done about it?"], jobs=3)
    run.finish()
    assert run.report().count("The sources agree.") == 3


def test_the_writer_sees_each_sources_cell(research, server):
    run = research(2)
    run.finish()
    cells = [row.cells[0].text for row in run.table().rows]
    notes = re.findall(r"^\[F\d\] .*\(the source's answer: (.*)\)$", server.requests[-1].text, re.M)
    assert sorted(notes) == sorted(cells)
    assert f"{cells[0]} (the source's answer" not in server.requests[-1].text


@pytest.mark.parametrize(
    ("text", "lacking"),
    [
        ("Acme paid $3,570 on March 3, 2021.", None),
        ("In 7.txt, Acme paid for the Orion pump.", None),
        ("It was capped at $7,654,321.", "$7,654,321"),
        ("Acme paid $3,750.", "$3,750"),
        ("It was paid on 21 March 2003.", "21 March 2003"),
        ("It was paid by Globex.", "Globex"),
        ("It took 7 tries.", "7"),
    ],
)
def test_a_statement_that_its_passages_do_not_bear_out_is_left_out(research, server, text, lacking):
    server.respond = writing({"statements": [{"text": text, "cites": ["F1"]}]})
    source = "The pump failed, and Acme paid $3,570 on 3 March 2021.\n"
    run = research({"7.txt": source}, question="Why did the Orion pump fail?")
    run.finish()
    report = run.report()
    assert (f"{text} [F1]" in report, WITHHELD in report) == (not lacking, bool(lacking))
    assert run.verify() == []


def test_an_estimate_counts_only_the_answers_that_will_be_written():
    settings = Settings(model="openai:stand-in", base_url="http://127.0.0.1:1")
    plain, typed = Question(1, "Why?"), Question(2, "When? [date]")
    assert estimate(settings, [typed], []).tokens == 0
    assert estimate(settings, [plain, typed], []) == estimate(settings, [plain], [])


def test_answers_in_words_that_all_differ_are_counted_but_not_listed(research, server):
    causes = iter(["rust", "heat", "grit", "frost"])
    server.respond = lambda seen: (
        answers(Q1=[item(next(causes), *seen.passages)]) if seen.source else researcher(seen)
    )
    run = research(4)
    run.finish()
    assert "Sources: a value in 4, not mentioned in 0, not read 0." in run.report()


@pytest.mark.parametrize(("amount", "is_doubted"), [("$9 million", False), ("$9,000", True)])
def test_a_statements_figure_is_read_in_its_tables_scale(research, server, amount, is_doubted):
    def respond(seen):
        if not seen.source:
            return {"statements": [{"text": f"It came to {amount}.", "cites": ["F1"]}]}
        return answers(Q1=[item("9000000 USD", max(seen.passages))])

    server.respond = respond
    run = research(["(in thousands of dollars)\n\nRevenue: $9,000\n"], question="What revenue?")
    run.finish()
    report = run.report()
    assert (f"It came to {amount}." in report, WITHHELD in report) == (not is_doubted, is_doubted)


def test_a_figure_is_not_let_through_by_citing_nothing(research, server):
    server.respond = writing({"statements": [{"text": "It cost $7,654,321.", "cites": []}]})
    run = research(1)
    run.finish()
    assert WITHHELD in run.report() and "7,654,321" not in run.report()
