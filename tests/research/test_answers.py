"""Reports of what a model read and wrote, against a stand-in server."""

import csv
import io
import re
from collections import Counter

import pytest

from tests.models.server import Fail, Server, answers, item, researcher

QUESTION = "May it be shared?"
KINDS = ["Sharing is allowed", "Sharing is allowed", "Sharing is forbidden", "Lunch is served"]
DOCS = {f"{n:02}.md": f"{KINDS[n % 4]} under clause {n}.\n" for n in range(12)}


def lawyer(seen):
    """Answers Q1 from the source. On Q2 it claims a date that no source gives."""
    if not seen.source:
        return researcher(seen)
    said = "yes" if "allowed" in seen.source else "no" if "forbidden" in seen.source else ""
    items = {"Q1": item(said, 1), "Q2": item("1 May", 99)}
    return answers(**{id: [items[id]] if said else [] for id in seen.questions})


@pytest.fixture
def server():
    with Server(lawyer) as server:
        yield server


@pytest.fixture
def with_model(research, server):
    def plan(sources=DOCS, question=QUESTION, **options):
        options = {"order": "given"} | options
        return research(question, sources, model="openai:stand-in", base_url=server.url, **options)

    return plan


def test_the_counts_in_a_stopped_report_are_those_of_the_csv(with_model):
    run = with_model(question=f"{QUESTION} [yes|no]", ask=["When does it end?"])
    run.steer("stop", at=9)
    assert run.start().wait().status == "stopped"

    _, *rows = csv.reader(io.StringIO(run.report("csv", table=True)))
    first, second = (Counter(row[column] for row in rows) for column in (3, 4))
    assert first == {"yes": 5, "no": 2, "not mentioned": 2, "not read": 3}
    assert second == {"1 May (unsupported)": 7, "not mentioned": 2, "not read": 3}
    report = run.folder.report.read_text()
    assert "Sources: yes in 5, no in 2, not mentioned in 2, not read 3." in report
    assert "Sources: unsupported in 7, not mentioned in 2, not read 3." in report
    assert "7 citations from the model rejected" in report
    invented = [line for line in report.splitlines() if "passage 99" in line]
    assert invented and all(line.startswith("- Rejected in") for line in invented)
    assert re.search(r"Spent [\d,]+ tokens \(price unknown\)\. The rest would take about", report)
    assert run.verify() == []


def test_the_written_answer_cites_quotes_that_the_report_shows(with_model, server):
    def writer(seen):
        if seen.source:
            return lawyer(seen)
        *_, last = re.findall(r"^\[(F\d+)", seen.text, re.M)
        statements = [
            {"text": "Mostly it may.", "cites": [last]},
            {"text": "Trust me.", "cites": ["F999"]},
        ]
        return {"statements": statements, "disagreements": [{"text": "Some", "cites": ["F1"]}]}

    server.respond = writer
    run = with_model({f"{n:02}.md": f"Sharing is allowed by rule {n}.\n" for n in range(33)})
    run.configure(context=32_000)
    assert run.start().wait().status == "candidate_ready"

    report = run.folder.report.read_text()
    assert "## Answer\n\nMostly it may. [F33]\n\nTrust me. *(no valid citation)*" in report
    assert "**Where the sources disagree**\n\n- Some [F1]" in report
    assert re.search(r"^> — \S+, line 1 \[F33\]$", report, re.M)
    assert "*The model's reading:* yes" in report


def test_findings_are_reported_when_the_writing_fails(with_model, server):
    server.respond = lambda seen: lawyer(seen) if seen.source else Fail(400, "no writing today")
    run = with_model()
    assert run.start().wait().status == "candidate_ready"
    report = run.folder.report.read_text()
    assert "There is no written answer" in report and "> Sharing is allowed" in report


def test_an_answer_is_not_shown_beside_findings_that_it_was_not_written_from(with_model, until):
    run = with_model()
    run.steer("stop", at=2)
    run.start().wait()
    assert "The sources agree." in run.report()
    run.steer("pause", at=5)
    run.start()
    until(lambda: run.status().status == "paused")
    assert "The sources agree." not in run.report()
    assert run.verify()[0] == "the run is paused, so report.md is from an earlier ending"
    run.stop()
    run.wait()
    assert "The sources agree." in run.report()


def test_condensing_rounds_are_on_record(with_model, findings):
    clause = "Sharing is allowed under clause {} " + "and all that follows from it " * 8
    run = with_model({f"{n}.md": clause.format(n) for n in range(40)}, context=2048)
    run.start().wait()
    assert re.search(r"Q1: round 1 condensed 40 notes \(", run.folder.report.read_text())
    assert len(findings(run)) == 40


def test_a_models_search_terms_order_sources_of_another_language(with_model, server, events):
    server.script.append({"terms": [{"question": "Q1", "words": ["forbidden"]}]})
    run = with_model(question="什么是禁止的？", order=None)
    run.steer("stop", at=3)
    run.start().wait()
    assert {event.step for event in events(run, "step_started")} == {"S03", "S07", "S11"}


def test_a_run_begun_offline_can_be_finished_with_a_model(research, server, findings):
    run = research("Is sharing allowed?", DOCS, order="given")
    run.steer("stop", at=4)
    run.start().wait()
    run.configure(model="openai:stand-in", base_url=server.url)
    assert run.start().wait().status == "candidate_ready"
    claimed = [bool(row["claim"]) for row in findings(run)]
    assert claimed == sorted(claimed, reverse=True) and set(claimed) == {True, False}
    assert "in part without a language model" in run.report()
