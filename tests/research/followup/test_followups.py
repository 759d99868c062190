"""Follow-ups: what the host counts and checks, what they cost, and where they are kept."""

import io
import re
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import CockpitError, Run, Settings, Status, UsageError
from tests.models.server import CUT, HANG, Say

SOURCES = [
    "The pump failed at the north station.\n\nThe spare seal is kept in the cellar.\n",
    "The pump failed at the south station.\n\nThe spare seal was sold to a neighbour.\n",
    "The pump failed at the west station.\n\nNobody painted the fence this spring.\n",
]
WHERE = "Where is the spare seal?"
NO_QUERY = {"queries": [], "within": [], "terms": ""}


def choose(where=(), **columns):
    return {"queries": [{"where": list(where), **columns}], "within": [], "terms": ""}


def claim(*pairs):
    return {"claims": [{"text": text, "cites": cites.split()} for text, cites in pairs]}


@pytest.fixture
def ended(research, server):
    run = research(SOURCES, ask=["How long was it out? [duration]"])
    run.finish()
    server.requests.clear()
    return run


def test_among_many_sources_those_with_the_words_together_are_ranked(research, monkeypatch):
    monkeypatch.setattr("harness.research.followup.material._SHORTLIST", 2)
    apart = [f"Ferry {n} is late. The seal is worn. Ask for a spare." for n in range(4)]
    run = research([*apart, "The ferries carry spare seals.", *SOURCES], model=None, base_url=None)
    run.finish()
    answer = run.followup("Which ferry has a spare seal?")
    assert answer.passages[0].quote == "The ferries carry spare seals."
    assert len({passage.step for passage in answer.passages}) == 2


def test_among_many_sources_another_spelling_is_still_found(research, monkeypatch):
    monkeypatch.setattr("harness.research.followup.material._SHORTLIST", 2)
    run = research([*SOURCES, "The quarantine lasts nine days."], model=None, base_url=None)
    run.finish()
    [passage] = run.followup("What about quarentine?").passages
    assert passage.quote == "The quarantine lasts nine days."


def test_a_quote_from_a_source_that_has_changed_is_flagged(research):
    run = research(SOURCES, model=None, base_url=None)
    run.finish()
    answer = run.followup("What is in the cellar?")
    [source] = {passage.source for passage in answer.passages}
    assert answer.stale == ()
    Path(source).write_text("The cellar is empty.")
    assert run.followup("What is kept in the cellar?").stale == (source,)
    run.refresh()
    run.finish()
    assert [each.stale for each in run.followups()] == [(source,)] * 2
    assert run.followup("What is in the cellar?").stale == ()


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
    assert "Corrected or excluded since this answer: S02 Q2, S03" in ended.folder.report.read_text()
    assert ended.verify() == []


TRIAL = (
    "The pump failed at the north station.\n\n"
    "On 4 March 2021 Norvale Labs paid $1,250,000 for a trial in Leeds,"
    " where 12 patients had an odds ratio of 3.57.\n"
)


@pytest.mark.parametrize(
    ("text", "cites", "stands"),
    [
        ("The odds ratio was 3.57 in twelve patients.", "P1", True),
        ("It was paid by Norvale Labs on 2021-03-04.", "P1", True),
        ("The trial in S01 cost $1.25 million.", "P1 P99", True),
        ("The passages do not settle it.", "", True),
        ("The odds ratio was 3.75.", "P1", False),
        ("The odds ratio was 57.3.", "P1", False),
        ("It was paid on 12 March 2021.", "P1", False),
        ("No passage speaks of Acme Corp.", "", True),
        ("It was paid by Acme Corp.", "P1", False),
        ("It was held in Bristol.", "P1", False),
        ("Yes, it was capped at $7,654,321.", "P1", False),
        ("It was a trial.", "P99 P0 T99", False),
        ("It had 12 patients.", "", False),
    ],
)
def test_a_claim_stands_only_on_whole_values_in_what_it_cites(
    research, server, text, cites, stands
):
    run = research([TRIAL])
    run.finish()
    server.script += [NO_QUERY, claim(("There was a trial.", "P1"), (text, cites))]
    answer = run.followup("Did Acme Corp cap the trial in Leeds at $7,654,321?")
    assert [each.text for each in answer.claims[1:]] == [text] * stands
    assert answer.withheld == (not stands)


def test_the_host_adds_and_groups_and_a_models_own_sum_is_dropped(research, server):
    run = research(5, ask=["What did it cost? [money]", "Who paid? [buyer|seller]"])
    run.finish()
    paid = [("1200 EUR", "buyer"), ("34.50 EUR", "buyer"), ("70 EUR", "seller"), ("9 EUR", "buyer")]
    for number, (amount, payer) in enumerate(paid, 1):
        run.set(f"S0{number}", "Q2", [amount])
        run.set(f"S0{number}", "Q3", [payer])
    run.set("S05", "Q2", ["400 EUR"], caveat="per month")
    run.exclude("S04", "a draft")
    server.script += [
        choose(sum="Q3"),
        choose(sum="Q2", by="Q3"),
        claim(("The buyer paid €1,234.50.", "T1"), ("Together they paid €1,304.50.", "T1")),
    ]
    answer = run.followup("What did each side pay?")
    assert "Q3 has no number, money or duration to add" in server.requests[-2].text
    [figure] = answer.figures
    assert figure.query == "--sum Q2 --by Q3"
    assert "buyer: 1234.50 EUR (2 values); seller: 70 EUR (1 value)" in figure.text
    assert "Left out, caveat (1): S05 400 EUR (per month)" in figure.text
    assert [each.text for each in answer.claims] == ["The buyer paid €1,234.50."]
    run.set("S03", "Q3", ["buyer"])
    assert run.followups()[0].corrected == ("S03 Q3",)


COLUMNS = """
[[column]]
name = "Cap"
question = "What is the most that is owed?"
instructions = "Leave out tax."

[[column]]
name = "Lines"
question = "What is billed? [rows: service, amount money]"
"""


def test_the_model_sees_names_caveats_and_rows_and_is_told_of_those_left_out(project, server):
    (project / "columns.toml").write_text(COLUMNS)
    (project / "bill.txt").write_text("The towing is billed, and so is the storage.\n")
    settings = Settings(model="openai:stand-in", base_url=server.url)
    with Run.research(sources=["bill.txt"], columns="columns.toml", settings=settings) as run:
        run.start().wait()
        run.set("S01", "Cap", ["all fees " * 20], caveat="in North America only")
        storage = [{"service": f"storage in bay {n}", "amount": "2 EUR"} for n in range(40)]
        run.set("S01", "Lines", [{"service": "towing", "amount": "400 EUR"}, *storage])
        query = choose(["Cap=found"], sum="Lines.amount", by="service")
        server.script += [query, claim(("It is €400.", "T2"))]
        answer = run.followup("What is billed for towing?")

    lookup, answering = (seen.text for seen in server.requests[-2:])
    assert "Q1 “Cap” (text) What is the most that is owed? Leave out tax." in lookup
    assert "Q2 “Lines” (rows: Q2.service text, Q2.amount money)" in lookup
    assert "… (in North America only) (set by a person)" in answering
    totals, row = (figure.text for figure in answer.figures)
    assert totals.startswith("Q1=found in 1 of 1 source. ")
    assert re.search(r"by service: towing: 400 EUR \(1 value\); .*; and 29 smaller sums", totals)
    assert "Lines: What is billed? service: towing, amount: 400 EUR; " in row
    assert f"amount: 2 EUR; and {40 - row.count('storage')} more" in row


@pytest.mark.parametrize(
    ("script", "calls", "failure"),
    [
        (["no", "no", "no"], 3, "unusable"),
        ([choose(["Q9=yes"]), choose(["all"]), claim(("In the cellar.", "P1"))], 3, ""),
        ([NO_QUERY, claim(("In 41 places.", "P1")), claim(("In 42.", "P1"))], 3, "not bear out"),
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


def test_a_claim_may_give_a_figure_in_its_tables_scale(research, server):
    run = research(["(in thousands of dollars)\n\nRevenue from the ferry service: $9,000\n"])
    run.finish()
    amounts = ("$9 million", "$9 billion", "$9,000")
    server.script += [NO_QUERY, claim(*((f"It was {amount}.", "P1") for amount in amounts))]
    answer = run.followup("What was the revenue from the ferry service?")
    assert "thousands" not in answer.passages[0].quote
    assert [each.text for each in answer.claims] == ["It was $9 million."]
