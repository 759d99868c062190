"""Typed answers from a model, and what it is shown of a person's corrections."""

import pytest

from tests.models.server import Fail, answers, item, researcher

TEXT = "Nike, Inc. and Acme LLC signed in Delaware on 20 May 2014 for three years, at $1,250,000."


@pytest.mark.parametrize(
    ("question", "said", "cell"),
    [
        ("Signed? [date]", "May 20, 2014", "2014-05-20"),
        ("Signed? [date]", "2014-05-21", "2014-05-21 (unsure)"),
        ("Signed? [date]", "after the audit", "after the audit"),
        ("Signed? [date]", "", "not mentioned"),
        ("When was it signed?", "21 May 2014", "2014-05-21 (unsure)"),
        ("Term? [duration]", "3 years.", "3 years"),
        ("Price? [money]", "1.25 million USD", "1250000 USD"),
        ("Law? [place]", "Texas", "Texas (unsure)"),
        ("Who are the parties?", "Acme LLC;Nike, Inc.", "Acme LLC; Nike, Inc."),
        ("Who are the parties?", ["Acme LLC", "Puma SE"], "Acme LLC; Puma SE (unsure)"),
        ("Who are the parties?", "some companies", "some companies"),
    ],
)
def test_a_value_is_normalised_and_must_be_borne_out(research, server, question, said, cell):
    server.script.append(answers(Q1=[item(said, 1)]))
    run = research([TEXT], question=question)
    run.finish()
    assert run.table().rows[0].cells[0].text == cell


def test_the_type_is_asked_for_and_a_value_that_no_quote_holds_is_unsure(research, server):
    server.script.append(answers(Q1=[item("1 June 2015", 1)]))
    run = research([TEXT], question="Signed? [date]")
    run.finish()
    [seen] = server.readings
    assert "YYYY-MM-DD" in seen.text
    assert run.table().rows[0].cells[0].text == "2015-06-01 (unsure)"
    assert run.verify() == []


def test_a_value_that_the_model_calls_a_near_miss_is_kept_and_unsure(research, server):
    server.script.append(answers(Q1=[item("3 years", 1, near=True, caveat="the term")]))
    run = research([TEXT], question="How much notice? [duration]")
    run.finish()
    [cell] = run.table().rows[0].cells
    assert (cell.state, cell.values, cell.caveats) == ("unsure", ("3 years",), ("the term",))


def test_the_empty_form_sent_back_is_not_taken_for_silence(research, server):
    server.respond = lambda seen: answers(Q1=[item("")])
    run = research([TEXT], question="Signed? [date]")
    run.finish()
    [row] = run.table().rows
    assert (row.step.state, row.cells[0].state) == ("failed", "not read")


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
