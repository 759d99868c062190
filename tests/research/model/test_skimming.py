"""Skimming: what is sent, how the cells say so, and what reading the rest pays for."""

import re

import pytest

from harness import Status
from tests.models.server import answers, item, researcher

CAUSE = "The pump failed because its impeller cracked."
BEFORE, AFTER = "That night was very cold.", "Nobody had noticed."
HIDDEN = "Rust had eaten through the housing."


def quoting(*sentences):
    """A model that cites these sentences, where it was sent them."""

    def respond(seen):
        reply = researcher(seen)
        for entry in reply.get("answers", ()):
            cites = seen.citing(*sentences)
            entry["items"] = [item("wear", *cites)] if cites else []
        return reply

    return respond


@pytest.fixture
def sources(long_text, server):
    """Two long sources, of which the second shares no word with the question, and a short one."""
    server.respond = quoting(CAUSE, HIDDEN)
    filler = long_text(150)
    section = f"# Aftermath\n\n{long_text(30)}{BEFORE} {CAUSE} {AFTER}\n\n"
    return [f"{filler}{section}{filler}", f"{filler}{HIDDEN}\n\n{filler}", f"{CAUSE}\n"]


def cells(run, question=0):
    return [row.cells[question] for row in run.table().rows]


def carry_out(run, server, text):
    server.requests.clear()
    id = run.steer(text)
    assert run.finish().status == Status.CANDIDATE_READY
    assert run.verify() == []
    return run.instruction(id).merge_note


def test_a_skim_sends_the_best_passages_and_claims_no_absence(research, server, sources):
    run = research(sources, skim=True, jobs=1)
    run.finish()

    first, _, short = (seen.source for seen in server.readings)
    assert f"{BEFORE}\n{CAUSE}\n{AFTER}" in first
    assert "Aftermath" in first
    assert len(first) < len(sources[0]) / 4
    assert short.strip() == CAUSE
    found, blank, whole = cells(run)
    assert (found.text, whole.text) == ("wear (skimmed)", "wear")
    assert blank.label == "not mentioned in the part skimmed"
    [quote] = found.findings
    assert quote.start == sources[0].index(CAUSE)
    assert quote.locator == f"line {sources[0][: quote.start].count(chr(10)) + 1}"
    assert [cell["skimmed"] for cell in run.table().to_json()] == [True, True, False]
    assert "Complete: 3 of 3 sources done; 2 only skimmed" in run.folder.report.read_text()
    assert run.verify() == []


@pytest.mark.parametrize(
    ("said", "paid", "left"),
    [
        ("redo Q2 in full", [["Q2"], ["Q2"]], [(True, False), (True, False)]),
        ("redo S02, in full", [["Q1", "Q2"]], [(True, True), (False, False)]),
        ("redo S02 Q1 in full", [["Q1"]], [(True, True), (False, True)]),
        ("redo skimmed in full except S01", [["Q1", "Q2"]], [(True, True), (False, False)]),
        ("redo S03 in full", [], [(True, True), (True, True)]),
    ],
)
def test_a_redo_in_full_pays_only_for_skimmed_cells(research, server, sources, said, paid, left):
    run = research(sources, ask=["What cracked?"], skim=True, context=32_000)
    run.finish()
    carry_out(run, server, said)

    assert [list(seen.questions) for seen in server.readings] == paid
    whole = [source.replace("# ", "").split() for source in sources]
    assert all(seen.source.split() in whole for seen in server.readings)
    assert [tuple(cell.skimmed for cell in row.cells) for row in run.table().rows[:2]] == left


def test_a_redo_in_full_of_a_state_takes_those_cells_and_not_their_rows(research, server, sources):
    def respond(seen):
        if not seen.source:
            return researcher(seen)
        return answers(
            Q1=[item("wear", min(seen.passages))], Q2=[item("77 bolts", min(seen.passages))]
        )

    server.respond = respond
    run = research(sources[:1], ask=["What cracked?"], skim=True, context=32_000)
    run.finish()
    carry_out(run, server, "redo unsure in full")
    assert [list(seen.questions) for seen in server.readings] == [["Q2"]]


def test_a_passage_that_a_skim_left_out_cannot_be_cited(research, server, sources):
    def respond(seen):
        if not seen.source:
            return researcher(seen)
        assert "\n[…]\n" in seen.text
        left_out = min(set(range(1, max(seen.passages))) - set(seen.passages))
        return answers(Q1=[item("wear", *seen.citing(CAUSE), left_out)])

    server.respond = respond
    run = research([f"{sources[0]}The pump failed again.\n"], skim=True)
    run.finish()
    [cell] = cells(run)
    assert ([finding.quote for finding in cell.findings], len(cell.rejected)) == ([CAUSE], 1)


def test_the_models_terms_and_a_persons_examples_find_other_wordings(research, server, sources):
    def respond(seen):
        terms = {"terms": [{"question": "Q1", "words": ["rust"]}]}
        return terms if "search terms" in seen.text else quoting(HIDDEN)(seen)

    taught = research([sources[1], f"{HIDDEN}\n"], skim=True)
    taught.finish()
    assert not cells(taught)[0].findings
    taught.set("S02", "Q1", ["rust"], quotes=[HIDDEN])
    carry_out(taught, server, "redo S01 Q1")
    assert cells(taught)[0].text == "wear (skimmed)"

    server.respond = respond
    prompted = research(sources[1:2], skim=True)
    prompted.finish()
    assert cells(prompted)[0].text == "wear (skimmed)"


def test_a_late_question_is_priced_both_ways_and_the_price_holds(research, server, sources):
    run = research(sources)
    run.finish()
    prices = r"about ([\d,]+) tokens .* in full; `skim Q2` makes it about ([\d,]+) tokens"
    note = carry_out(run, server, "ask What cracked?\nskim Q2")
    in_full, skimmed = (int(n.replace(",", "")) for n in re.search(prices, note).groups())
    assert [cell.skimmed for cell in cells(run, 1)] == [True, True, False]
    assert skimmed < in_full / 2

    alone = research(sources, question="What cracked?", skim=True)
    assert alone.estimate().tokens == skimmed
    spent = alone.finish().tokens
    assert spent <= skimmed < 2 * spent
    assert "skimmed; `redo Q2 in full` makes it" in alone.preview("ask Who noticed?")


def test_a_step_in_flight_is_read_again_in_full(research, server, sources):
    def respond(seen):
        if seen.source and not asked:
            asked.append(run.steer("redo Q1 in full"))
        return quoting(HIDDEN)(seen)

    asked, server.respond = [], respond
    run = research(sources[1:2], skim=True)
    run.finish()
    assert [cell.text for cell in cells(run)] == ["wear"]


def test_a_question_for_an_ended_run_is_priced_before_it_is_paid_for(research, sources, cockpit):
    run = research(sources[:1])
    run.finish()
    shown = cockpit("steer", "ask What cracked?", "--run", run.folder.path).stdout
    assert "queued" in shown
    assert "in full; `skim Q2` makes it about" in shown


@pytest.mark.parametrize(("questions", "is_warned"), [(1, False), (5, True)])
def test_a_skim_that_saves_nothing_says_so(research, sources, questions, is_warned):
    run = research(sources, ask=[f"What of seal {n}?" for n in range(1, questions)], skim=True)
    warning = run.skim_warning()
    run.finish()
    assert warning.startswith("--skim saves nothing") == is_warned
    assert run.notices.count("--skim saves") == is_warned
    assert any(cell.skimmed for cell in cells(run)) != is_warned
