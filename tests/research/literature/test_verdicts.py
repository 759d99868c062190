"""A person's verdicts: how they are kept and taken back, counted, drawn and exported."""

import io
import re

import docx
import pytest

from harness import Run, Settings, StepState
from harness.journal.research import literature
from tests.models.server import Server
from tests.research.literature.test_screening import (
    ADULTS,
    CHILDREN,
    HUMANS,
    QUESTION,
    TRIAL,
    screener,
)

ENTRIES = [
    f"TI  - Among adults\nDO  - 10.1000/a\nAB  - {TRIAL}",
    "TI  - Among adults\nDO  - 10.1000/A",
    f"TI  - In a school\nAB  - {CHILDREN}",
    "TI  - Blood pressure, with only a title",
    "TI  - Harbour cranes\nAB  - They rust.",
]


@pytest.fixture
def review(project):
    (project / "found.ris").write_text("".join(f"TY  - JOUR\n{e}\nER  - \n" for e in ENTRIES))
    settings = Settings(screen=[HUMANS, ADULTS], order="given")
    with Run.research(QUESTION, records=["found.ris"], settings=settings) as run:
        yield run


def states(run):
    run.start().wait()
    assert run.verify() == []
    return {step.id: step.state for step in run.status().steps}


def marks(run):
    """Each exported record's keywords and notes, by its title."""
    entries = run.report("ris").split("ER  - ")[:-1]
    return {re.search("TI  - (.*)\r", e)[1]: re.findall("(?:KW|N1)  - (.*)\r", e) for e in entries}


def test_verdicts_are_kept_in_order_and_only_the_latest_counts(review):
    states(review)
    assert (
        review.status().flow.line == "found 5, duplicates 1, unscreened 4, included by a person 0"
    )

    review.include("S03", "fits")
    review.exclude("S01, S04")
    review.exclude("S02", "children")
    assert review.include("S03").count == 0
    review.include("S01")
    assert (review.unjudge("S04").count, review.unjudge("S04").count) == (1, 0)
    review.steer("redo all")
    states(review)

    given = [(id, v.included, v.reason, v.decided_by) for id, v in review.verdicts().items()]
    by = review.by
    assert given == [
        ("S03", True, "fits", by),
        ("S02", False, "children", by),
        ("S01", True, "", by),
    ]
    assert review.status().flow.line == (
        "found 5, duplicates 1, unscreened 1, excluded 1, included by a person 2"
    )


def test_the_written_report_says_that_it_is_out_of_date_until_the_client_closes(review):
    states(review)
    with Run.open(review.folder.path) as screening:
        screening.include("S01")
        screening.exclude("S02")
        report = review.folder.report.read_text()
        assert report.startswith("**Out of date:**") and report.count("Out of date") == 1
        assert review.verify() == [
            "report.md is from before the latest corrections: `resume` writes it again"
        ]
    report = review.folder.report.read_text()
    assert "Out of date" not in report and "| Included by a person | 1 |" in report
    assert "The stopping test was not met" in report
    assert review.verify() == []

    review.folder.report.write_text(report.replace("| Unscreened | 2 |", "| Unscreened | 0 |"))
    assert "report.md lacks a line of the true report: | Unscreened | 2 |" in review.verify()


def test_taking_an_exclusion_back_undoes_its_own_skip_and_no_other(review):
    review.steer("skip S04")
    review.exclude("S02, S03")
    review.unjudge("S03")
    assert [id for id, state in states(review).items() if state == StepState.DONE] == ["S01", "S03"]

    review.exclude("S04")
    review.unjudge("all")
    assert [id for id, state in states(review).items() if state != StepState.DONE] == ["S04"]


def test_a_models_judgement_is_said_apart_and_stands_again_once_a_verdict_is_gone(review):
    with Server(screener) as server:
        review.configure(model="openai:stand-in", base_url=server.url)
        assert states(review)["S02"] == StepState.SKIPPED
        review.exclude("S04", "off topic")
        review.include("S01")
        exported = marks(review)
        review.include("S02")
        flow = review.status().flow
        assert (flow.included_by_person, flow.kept_by_model, flow.screened_out) == (2, 1, {})
        review.unjudge("S02")
        assert states(review)["S02"] == StepState.SKIPPED

    assert exported.pop("In a school")[:2] == ["turned down by a model", "ASReview_not_seen"]
    assert exported == {
        "Among adults": ["included by a person", "ASReview_relevant", f"included by {review.by}"],
        "Blood pressure, with only a title": ["kept by a model", "ASReview_not_seen"],
        "Harbour cranes": [
            "excluded by a person",
            "ASReview_irrelevant",
            f"excluded by {review.by}: off topic",
        ],
    }
    drawn = [
        *("Records identified (n = 5)", "Removed before screening (n = 1)", "Duplicates (n = 1)"),
        *("Records screened (n = 4)", "Records excluded (n = 2)"),
        *("By a person (n = 1)", "– off topic (n = 1)"),
        *("By a model (n = 1)", f"– not met: {ADULTS} (n = 1)"),
        *("Records included (n = 2)", "By a person (n = 1)", "Kept by a model (n = 1)"),
    ]
    assert boxes(review) == drawn
    tables = docx.Document(io.BytesIO(review.export("docx"))).tables
    [chart] = (table for table in tables if table.cell(0, 0).text == "Identification")
    lines = (p.text for row in chart.rows for cell in row.cells for p in cell.paragraphs)
    assert [line.replace("\xa0", " ") for line in lines if "(n" in line] == drawn


def boxes(run):
    return re.findall(r">([^<>]+ \(n = \d+\))<", run.report("html").replace("\xa0", " "))


def test_the_chart_has_no_stage_that_did_not_happen(review):
    assert boxes(review)[3:] == [
        "Records to screen (n = 4)",
        "Records not screened (n = 4)",
        "Not reached (n = 4)",
        "Records included (n = 0)",
    ]


def test_a_criterion_given_as_a_reason_is_one_that_was_not_met(review):
    reasons = {"S01": "2", "S02": ADULTS.upper(), "S03": "3", "S04": "a letter"}
    for step, reason in reasons.items():
        review.exclude(step, reason)
    unmet = f"not met: {ADULTS}"
    assert [given.reason for given in review.verdicts().values()] == [unmet, unmet, "3", "a letter"]


def test_the_commands_say_when_screening_can_stop(project, cockpit):
    entries = (f"TY  - JOUR\nTI  - Trial {n}\nER  - \n" for n in range(22))
    (project / "many.ris").write_text("".join(entries))
    with Run.research(QUESTION, records=["many.ris"]) as run:
        *first, last_but_one, last, _ = states(run)
        for step in first:
            run.include(step)
    assert cockpit("exclude", last_but_one).stdout == "excluded 1 source\n"
    assert "You can stop" in cockpit("include", last).stdout
    assert "You can stop" in cockpit("status").stdout
    assert "You can stop" in cockpit("screen", "--json").stderr


def test_a_screened_review_begins_with_what_was_included(review):
    states(review)
    review.include("S03")
    review.include("S04")
    review.exclude("S02", "2")
    report = review.report()
    sections = dict(part.split("\n", 1) for part in report.split("\n## ")[1:])

    assert "**A person has screened 3 of 4 records and included 2. The stopping" in report
    assert list(sections)[:3] == ["Selection of sources", "Included by a person", "Findings"]
    listed = re.findall(r"\((S\d+, .*)\)", sections["Included by a person"])
    assert listed == ["S03, title only", "S04, abstract only"]
    assert "(S01, abstract only, not screened by a person)" in sections["Other works cited"]
    assert f"1 by {review.by}: not met: {ADULTS}** — S02" in sections["Excluded"]
    assert dict(re.findall(r"\| (S\d+) \| .*? \| (.*?) \|", sections["Sources"])) == {
        "S01": "unscreened",
        "S03": "included by a person",
        "S04": "included by a person",
    }
    assert review.verify() == []


def test_a_record_with_only_a_title_is_not_said_to_have_an_abstract(review):
    states(review)
    extents = {row.step.id: row.cells[0].extent for row in review.table().rows}
    assert (extents["S02"], extents["S03"]) == ("abstract only", "title only")
    assert "Complete: 4 of 4 sources done; 3 abstract only, 1 title only" in review.report()
    assert "Read only in part: title only" in review.folder.note("S03").read_text()
    assert "read only in part" not in review.report()


def test_verdicts_in_bulk_do_not_pass_for_a_finished_screening(review):
    review.exclude("all")
    assert "Verdicts given in bulk: 4. The stopping test was not met" in review.report()


def test_a_model_whose_calls_failed_has_judged_nothing(review):
    failed = literature.Screening("doubt", doubt="call_failed")
    with review._client.writing() as db:
        literature.store_screening(db, "S01", [HUMANS, ADULTS], failed)
    assert "No model has judged a source by them. Read in doubt: 1 where" in review.report()
