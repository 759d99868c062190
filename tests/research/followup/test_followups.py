"""Follow-ups: what the host counts and checks, what they cost, and where they are kept."""

import io
import re
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from harness import CockpitError, Status, UsageError
from tests.models.server import CUT, HANG, Say

SOURCES = [
    "The pump failed at the north station.\n\nThe spare seal is kept in the cellar.\n",
    "The pump failed at the south station.\n\nThe spare seal was sold to a neighbour.\n",
    "The pump failed at the west station.\n\nNobody painted the fence this spring.\n",
]
WHERE = "Where is the spare seal?"
NO_QUERY = {"queries": [], "within": [], "terms": ""}


def choose(where=(), count="", sort="", within=()):
    query = {"where": list(where), "count": count, "sort": sort}
    return {"queries": [query], "within": list(within), "terms": ""}


def claim(*pairs):
    return {"claims": [{"text": text, "cites": cites.split()} for text, cites in pairs]}


@pytest.fixture
def ended(research, server):
    run = research(SOURCES, ask=["How long was it out? [duration]"])
    run.finish()
    server.requests.clear()
    return run


def test_offline_the_best_passages_are_kept_reported_and_verified(research):
    run = research(SOURCES, model=None, base_url=None)
    with pytest.raises(CockpitError, match="no source has been read"):
        run.followup(WHERE)
    run.finish()
    run.exclude("S02", "a copy")
    run.accept()
    with pytest.raises(UsageError, match="longer than 2,000"):
        run.followup("x" * 2001)
    answer = run.followup(WHERE)
    assert [p.quote for p in answer.passages] == ["The spare seal is kept in the cellar."]
    assert answer.looked_at == "the stored text of 2 of 3 sources (1 excluded)"
    assert (run.followups(), run.status().status, run.verify()) == ([answer], Status.ACCEPTED, [])
    assert '<aside popover id="P1.1">' in run.report("html")
    for format, part in (("docx", "word/document.xml"), ("xlsx", "xl/sharedStrings.xml")):
        assert b"in the cellar" in zipfile.ZipFile(io.BytesIO(run.export(format))).read(part)

    report = run.folder.report
    report.write_text(report.read_text().replace("in the cellar", "in the attic"))
    assert any("P1.1" in problem and "in the attic" in problem for problem in run.verify())
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        db.execute("UPDATE followups SET record = replace(record, 'cellar', 'attic')")
    assert any(problem.startswith("follow-up, P1.1") for problem in run.verify())


def test_the_host_counts_the_corrected_table_and_drops_what_a_claim_invents(ended, server):
    for step, value in (("S01", "2 years"), ("S02", "18 months"), ("S03", "5 years")):
        ended.set(step, "Q2", [value])
    ended.exclude("S03", "a draft")
    server.script += [
        choose(["Q2>1 year"], sort="-Q2"),
        claim(
            ("Two were out for over a year.", "T1"),
            ("Seven sources say so.", "T1"),
            ('It "was thrown in the river".', "P1"),
            ('The seal "is kept in the cellar" [P1].', "P99"),
        ),
    ]
    answer = ended.followup("Which were out longest, and is a spare seal kept in a cellar?")
    [figure], [passage] = answer.figures, answer.passages
    assert re.match(r"Q2>1 year in 2 of 2 .* S01 .*2 years \(set by a person\); S02", figure.text)
    assert [answer.cited_by(each) for each in answer.claims] == [["T1.1"], ["P1.1"]]
    assert (passage.step, answer.withheld, len(server.requests)) == ("S01", 2, 2)
    assert "west station" not in server.requests[-1].text
    assert "Seven" not in ended.folder.report.read_text()

    ended.confirm("S01", "Q1")
    assert ended.followups()[0].corrected == ()
    ended.set("S02", "Q2", ["1 month"])
    ended.include("S03")
    assert "Corrected since this answer: S02 Q2, S03" in ended.folder.report.read_text()
    assert ended.verify() == []


@pytest.mark.parametrize(
    ("script", "calls", "failure"),
    [
        (["no", "no", "no"], 3, "unusable"),
        ([choose(["Q9=yes"]), choose(["all"]), claim(("In the cellar.", "P1"))], 3, ""),
        ([NO_QUERY, claim(("In 41 places.", "P1")), claim(("In 42.", "P1"))], 3, "numbers"),
        ([NO_QUERY, CUT], 2, "server|connection"),
    ],
)
def test_whatever_the_model_does_it_gets_three_calls(ended, server, script, calls, failure):
    server.script += script
    answer = ended.followup(WHERE)
    assert (len(server.requests), answer.calls) == (calls, calls)
    assert re.search(failure or "^$", answer.failure)
    assert "spare seal" in answer.passages[0].quote


def test_a_try_lost_to_reasoning_is_one_of_the_three(research, server):
    run = research(SOURCES, model="openai:gpt-5.5")
    run.finish()
    server.requests.clear()
    server.script.extend([Say("{}", reasoning_tokens=9_000), NO_QUERY, claim(), claim()])
    assert run.followup(WHERE).calls == len(server.requests) == 3


def test_the_figures_are_given_though_the_model_writes_no_answer(ended, server):
    server.script += [choose(count="Q1"), "no", "no"]
    answer = ended.followup("How many pumps failed?")
    assert [figure.query for figure in answer.figures] == ["--count Q1"]
    assert "Q1 is yes in 3." in ended.report()


def test_prompts_fit_a_small_window_and_a_spent_budget_leaves_the_passages(research, server):
    run = research(60, context=1500, jobs=8)
    run.finish()
    server.script += [choose(count="Q1"), claim(("It failed in 60.", "T1"))]
    assert run.followup("How often did the pump fail?").claims
    assert all(seen.tokens + seen.body["max_tokens"] <= 1500 for seen in server.requests[-2:])
    run.configure(budget=str(run.status().tokens + 10))
    made, answer = len(server.requests), run.followup("Which station?")
    assert ("budget" in answer.failure, len(answer.passages)) == (True, 6)
    assert (len(server.requests), run.status().status) == (made, Status.CANDIDATE_READY)


def test_a_live_loop_answers_from_its_own_ledger(research, server, until):
    run = research(SOURCES, jobs=1)
    run.steer("pause", at=1)
    run.start(attended=True)
    until(lambda: run.status().status == Status.PAUSED)
    before = run.status().tokens
    server.script += [NO_QUERY, claim(("In the cellar.", "P1"))]
    assert "1 of 3 sources (2 not read)" in run.followup(WHERE).looked_at
    assert run.status().tokens > before
    assert [row.tool for row in run.audit()].count("model") == 3
    run.unpause()
    assert run.wait().status == Status.CANDIDATE_READY
    assert "In the cellar. [P1.1]" in run.folder.report.read_text()


def test_after_a_kill_no_stored_reply_is_paid_for_again(ended, server, until):
    server.script += [NO_QUERY, HANG]
    command = [sys.executable, "-m", "cockpit", "followup", WHERE]
    with subprocess.Popen(command) as asking:
        until(lambda: len(server.requests) == 2)
        asking.kill()
    assert ended.followups() == []
    server.respond = lambda seen: claim(("In the cellar.", "P1"))
    answer = ended.followup(WHERE)
    assert (answer.id, answer.claims[0].text, len(server.requests)) == (1, "In the cellar.", 3)


def test_a_question_that_has_its_answer_is_paid_for_again_only_after_a_change(ended, server):
    def ask(*script):
        server.script += script
        return ended.followup(WHERE).id

    answered = (NO_QUERY, claim(("In the cellar.", "P1")))
    assert ask("no", "no", "no") == 1
    assert (ask(*answered), ask(), len(server.requests)) == (2, 2, 5)
    ended.configure(model="openai:another")
    assert ask(*answered) == 3
    ended.exclude("S03", "a draft")
    assert ask(*answered) == 4
