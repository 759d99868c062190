"""Typed answers from a model, and what it is shown of a person's corrections."""

import json

import pytest

from harness.core.documents import Document
from harness.core.questions import Question
from harness.journal.steps import Step
from harness.research.model import claims
from tests.models.server import Fail, researcher

TEXT = "Nike, Inc. and Acme LLC signed in Delaware on 20 May 2014 for three years, at $1,250,000."


@pytest.mark.parametrize(
    ("question", "said", "value", "sure"),
    [
        ("Signed? [date]", "May 20, 2014", "2014-05-20", True),
        ("Signed? [date]", "2014-05-21", "2014-05-21", False),
        ("Signed? [date]", "after the audit", "after the audit", False),
        ("Signed? [date]", "", "", False),
        ("When was it signed?", "after the audit", "after the audit", True),
        ("When was it signed?", "21 May 2014", "2014-05-21", False),
        ("Term? [duration]", "3 years.", "3 years", True),
        ("Price? [money]", "1.25 million USD", "1250000 USD", True),
        ("Law? [place]", "Texas", "Texas", False),
        ("Who are the parties?", "Acme LLC;Nike, Inc.", "Acme LLC; Nike, Inc.", True),
        ("Who are the parties?", "Acme LLC; Puma SE", "Acme LLC; Puma SE", False),
        ("Who are the parties?", "two companies", "two companies", True),
    ],
)
def test_a_value_is_normalised_and_must_be_borne_out(question, said, value, sure):
    asked = Question(1, question)
    source = claims.Source(Step("S01", "a.txt", ""), Document(TEXT), "hash")
    entry = claims.PieceAnswer(question="Q1", findings=[{"quote": TEXT}], answer=said)
    answer = claims.merged(asked, [source.checked(asked, entry, 0, len(TEXT))], TEXT)
    assert ("; ".join(item.text for item in answer.items), answer.findings[0].sure) == (value, sure)


def test_the_type_is_asked_for_and_a_value_that_no_quote_holds_is_unsure(research, server):
    entry = {"question": "Q1", "findings": [{"quote": TEXT}], "answer": "1 June 2015"}
    server.script.append({"answers": [entry]})
    run = research([TEXT], question="Signed? [date]")
    run.finish()
    [seen] = server.readings
    assert "YYYY-MM-DD" in seen.text
    assert "YYYY-MM-DD" in json.dumps(seen.body["response_format"])
    assert run.table().rows[0].cells[0].text == "2015-06-01 (unsure)"
    assert run.verify() == []


def test_a_correction_reaches_other_sources_calls_and_the_written_answer(research, server):
    run = research(2, jobs=1)
    run.finish()
    run.set("S01", "Q1", "frost damage")
    server.requests.clear()
    run.steer("redo Q1")
    run.finish()
    own, other, writing = (seen.text for seen in server.requests)
    assert "frost damage" not in own
    assert '"answer": "frost damage"' in other
    assert "000.txt: frost damage" in writing


def test_both_models_are_named_for_a_source_that_they_shared(research, server, long_text):
    def one_piece_only(seen):
        return researcher(seen) if len(server.requests) == 1 else Fail(401)

    server.respond = one_piece_only
    run = research([long_text(200)], context=2000)
    assert run.finish().status == "blocked"
    first = server.readings[0].source
    server.respond = researcher
    run.configure(model="openai:second", base_url=server.url)
    run.finish()
    assert [seen.source for seen in server.readings].count(first) == 1
    assert "Read by openai:second and openai:stand-in." in run.report()
    assert "Read by openai:stand-in and openai:second." in run.folder.note("S01").read_text()
    assert run.verify() == []
