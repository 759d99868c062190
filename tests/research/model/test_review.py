"""A review: its sections, what it calls missing, and its references in every format."""

import io
import re
import sqlite3
from contextlib import closing

import bibtexparser
import docx
import pytest
import rispy

from harness import Status
from harness.core.documents import Work
from harness.journal.research import literature
from tests.models.server import researcher

REVIEW = {
    "statements": [
        {"section": "", "text": "Seals are to blame.", "cites": ["F1", "F2", "F3"]},
        {"section": "Wear", "text": "They wear out.", "cites": ["F1"]},
        {"section": "## Heat [F2]", "text": "They melt.", "cites": ["F2"]},
        {"section": "wear", "text": "Grit wears them.", "cites": ["F3"]},
    ],
    "disagreements": [{"text": "They differ on the station.", "cites": ["F1", "F2"]}],
    "uncovered": ["The cost of repairs", 7, ""],
}
AUTHORS = ("Smith, Jo", "Lee*, Kim")


@pytest.fixture(autouse=True)
def reviewer(server):
    server.respond = lambda seen: REVIEW if '"uncovered"' in seen.text else researcher(seen)


def with_works(run):
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        literature.store_work(
            db, "S01", Work(title="Seals", authors=AUTHORS, year=2020, doi="10.1000/a")
        )
        literature.store_work(db, "S02", Work(title="<b>Pumps</b>", authors=AUTHORS, year=2020))
    return run


def test_a_broad_answer_has_sections_and_cites_by_author_and_year(research, server):
    run = with_works(research(3))
    assert run.finish().status == Status.CANDIDATE_READY
    report = run.report()
    assert re.findall("^### (.*)", report, re.M) == [
        "Wear",
        "Heat",
        "Where the sources disagree",
        "What no source covers",
    ]
    assert report.index("Grit wears") < report.index("### Heat")
    cited = r"(Smith and Lee\* 2020b [F1]; Smith and Lee\* 2020a [F2]; 002.txt [F3])"
    assert f"Seals are to blame. {cited}" in report
    assert "<strong>Smith, Jo; Lee*, Kim (2020a)</strong>. &lt;b&gt;Pumps" in run.report("html")
    paragraphs = [p.text for p in docx.Document(io.BytesIO(run.export("docx"))).paragraphs]
    assert "Smith, Jo; Lee*, Kim (2020b). Seals. doi:10.1000/a (S01, 000.txt)" in paragraphs

    calls = len(server.requests)
    run.finish()
    assert (run.report(), len(server.requests), run.verify()) == (report, calls, [])
    run.folder.report.write_text(report.replace("2020b, line", "2021, line"))
    assert any("has a quote" in problem and "2021, line" in problem for problem in run.verify())


def test_nothing_is_said_to_be_missing_from_a_source_that_was_not_read(research):
    run = research(4)
    run.steer("stop", at=3)
    run.finish()
    assert "### Not found in what was read\n\n- The cost of repairs\n\n" in run.report()
    assert "did not see: 1 source not read." in run.report()
    assert "Bibliography" not in run.report()


def test_a_question_that_asks_for_a_value_gets_a_short_answer(research):
    run = research(2, question="Where did the pump fail?")
    run.finish()
    assert "The sources agree. [F1] [F2]" in run.report()


def test_offline_the_cited_works_alone_go_to_a_reference_manager(research):
    sources = ["The pump failed.\n", "Cats purr.\n", "A pump failed again.\n"]
    run = with_works(research(sources, model=None, base_url=None))
    run.finish()
    assert r"- **Smith, Jo; Lee\*, Kim (2020)**. Seals." in run.report()
    entries = bibtexparser.parse_string(run.report("bib")).entries
    assert {e.key: e["title"] for e in entries} == {
        "smith2020seals": "Seals",
        "source002txt": "002.txt",
    }
    assert [r["title"] for r in rispy.loads(run.export("ris").decode())] == ["Seals", "002.txt"]
