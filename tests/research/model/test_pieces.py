"""Reading a long source: whole where that is allowed, and otherwise in pieces that add up."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import Status
from tests.models.server import Fail, Say, answers, item, researcher

OPENING = "Acme LLC and Nike, Inc. agree that the deal may not be assigned."
ENDING = "ACME LLC may assign it to Puma SE for a fee of $400."
ASSIGN = "Can it be assigned? [yes|no]"


@pytest.fixture
def contract(long_text):
    """A source that takes two calls under the cost threshold."""
    return f"{OPENING}\n\n{long_text(600)}{ENDING}\n"


def by_piece(first, last, settled=None):
    """A model that gives these values for the opening and the ending, and then settles them."""

    def respond(seen):
        if not seen.source:
            return researcher(seen)
        if "gave rival answers" in seen.text:
            return settled(seen)
        said = [(OPENING, first), (ENDING, last)]
        return answers(
            Q1=[item(v, n) for text, values in said for n in seen.citing(text) for v in values]
        )

    return respond


def only_cell(run):
    assert run.finish().status == Status.CANDIDATE_READY
    assert run.verify() == []
    return run.table().rows[0].cells[0]


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"budget": "1m"}, 1),
        ({"allow": ("spend:50k",)}, 1),
        ({}, 2),
        ({"budget": "1m", "cost_threshold": 10_000}, 2),
        ({"budget": "1m", "context": 10_000}, 2),
    ],
)
def test_a_source_is_read_whole_where_that_is_allowed(research, server, contract, settings, calls):
    run = research([contract], **{"context": 1_000_000} | settings)
    expected = run.estimate().tokens
    end = run.finish()
    assert (len(server.readings), end.approvals) == (calls, [])
    assert " ".join(seen.source for seen in server.readings).split() == contract.split()
    assert ("piece" in server.readings[0].text) == (calls > 1)
    assert end.tokens <= expected <= 1.5 * end.tokens


@pytest.mark.parametrize(("allowed", "calls"), [(True, 4), (False, 8)])
def test_a_person_is_asked_once_for_the_run(research, server, contract, allowed, calls):
    sources = [f"{contract}Copy {n}." for n in range(4)]
    run = research(sources, context=1_000_000, approvals="defer", jobs=4)
    [request] = run.finish().approvals
    assert (server.readings, list(request.grants)) == ([], ["spend:1000k"])
    if allowed:
        run.approve(request.id, grant=True)
    else:
        run.deny(request.id)
    end = run.finish()
    assert (end.counts["done"], len(end.approvals), len(server.readings)) == (4, 0, calls)


def test_a_later_piece_gets_the_opening_and_what_was_found(research, server, contract):
    def respond(seen):
        if seen.source and seen.citing(ENDING):
            return answers(Q1=[item("Puma SE", *seen.citing(ENDING), 1), item("Nike, Inc.", 200)])
        return by_piece(["Acme LLC"], [])(seen)

    server.respond = respond
    cell = only_cell(research([contract], question="Parties? [names]", context=32_000))
    first, later = server.readings
    assert "its first piece" in first.text and "a later piece" in later.text
    assert f"[1] {OPENING}" in later.text and 'Found for Q1: ["Acme LLC"]' in later.text
    assert {finding.quote for finding in cell.items[1].findings} == {OPENING, ENDING}
    assert cell.rejected == ("passage 200",)


def test_a_last_call_settles_rivals(research, server, contract):
    def settled(seen):
        return answers(Q1=[item("yes", *seen.citing(ENDING, OPENING), caveat="to Puma SE only")])

    server.respond = by_piece(["no"], ["yes"], settled)
    cell = only_cell(research([contract], question=ASSIGN, context=32_000))
    assert (cell.state, cell.text, len(server.readings)) == ("found", "yes (to Puma SE only)", 3)
    assert {finding.quote for finding in cell.findings} == {OPENING, ENDING}


@pytest.mark.parametrize(
    "reply",
    [
        answers(Q1=[item("no", 1), item("yes", 2)]),
        answers(Q1=[item("yes", 9999)]),
        answers(Q1=[]),
        "I cannot tell.",
    ],
)
def test_rivals_that_are_not_settled_are_unsure(research, server, contract, reply):
    server.respond = by_piece(["no"], ["yes"], lambda seen: reply)
    cell = only_cell(research([contract], question=ASSIGN, context=32_000))
    assert (cell.state, cell.values, len(server.readings)) == ("unsure", ("no", "yes"), 3)


@pytest.mark.parametrize(
    ("question", "first", "last", "values"),
    [
        (ASSIGN, ["yes"], ["Yes."], ("yes",)),
        ("Terms? [list]", ["no assigning"], ["a fee", "No assigning"], ("no assigning", "a fee")),
        (
            "Parties? [names]",
            ["Acme LLC", "Nike, Inc."],
            ["ACME LLC; Puma SE"],
            ("Acme LLC", "Nike, Inc.", "Puma SE"),
        ),
    ],
)
def test_pieces_are_joined_without_doubles(
    research, server, contract, question, first, last, values
):
    server.respond = by_piece(first, last)
    cell = only_cell(research([contract], question=question, context=32_000))
    assert (cell.state, cell.values, len(server.readings)) == ("found", values, 2)
    assert {finding.quote for finding in cell.findings} == {OPENING, ENDING}


def test_no_stored_value_is_cut_short(research, server, long_text):
    words = "the valves and the seals " * 60 + "were inspected"
    entries = [item(f"entry {n}", n) for n in range(1, 41)]
    server.script.append(answers(Q1=[item(words, 1, caveat=words)], Q2=entries))
    run = research([long_text(40)], ask=["Entries? [list]"], context=32_000)
    run.finish()
    text, listed = run.table().rows[0].cells
    assert (text.values, text.caveats) == ((words,), (words,))
    assert (listed.state, len(listed.values), len(listed.findings)) == ("found", 40, 40)


def test_a_reply_that_is_cut_off_gets_more_room_before_the_source_is_cut(
    research, server, contract
):
    server.script.append(Say('{"answers": [', cut_off=True))
    only_cell(research([contract], context=1_000_000, budget="1m"))
    cut, again = server.readings
    assert cut.source == again.source
    rooms = [max(v for k, v in seen.body.items() if "max_" in k) for seen in (cut, again)]
    assert rooms[0] < rooms[1]


def test_a_run_with_a_paid_reply_that_quotes_instead_of_citing_resumes(research, server, contract):
    server.script += [answers(Q1=[]), Fail(401)]
    run = research([contract], question=ASSIGN, context=32_000)
    assert run.finish().status == Status.BLOCKED
    quoting = {"question": "Q1", "findings": [{"quote": OPENING}], "answer": "no"}
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        [[id, key]] = db.execute("SELECT id, key FROM calls WHERE answer IS NOT NULL")
        db.execute(
            "UPDATE calls SET key = ?, answer = json_set(answer, '$.text', ?) WHERE id = ?",
            (f"{key.partition('~')[0]}/Q1/0/0/26000", json.dumps({"answers": [quoting]}), id),
        )
    server.respond = by_piece(["no"], [])
    assert only_cell(run).text == "no"
