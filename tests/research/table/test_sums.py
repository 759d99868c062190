"""The host's sums: what goes into one, what is kept apart, and what is left out."""

from dataclasses import replace

import pytest

from harness import UsageError
from harness.core.questions import Question
from harness.journal.research.evidence import Doubt, Item
from harness.journal.steps import Step
from harness.research.table import query
from harness.research.table.cells import Cell, CellState, Grid, Row
from harness.research.table.sums import total

LINES = "[rows: service, amount money, due date]"


def found(*items):
    return Cell(CellState.FOUND, tuple(Item(i) if isinstance(i, str) else i for i in items))


def unsure(*items):
    return replace(found(*items), state=CellState.UNSURE)


def line(service, amount, **rest):
    return Item(fields={"service": service, "amount": amount}, **rest)


def table(type, cells, vendors=None):
    questions = (Question(1, "Who?", "Vendor"), Question(2, f"What? {type}", "Fees"))
    pairs = enumerate(zip(vendors or [found("Ash")] * len(cells), cells, strict=True), 1)
    return Grid(questions, tuple(Row(Step(f"S0{n}", f"{n}.txt", ""), pair) for n, pair in pairs))


def test_amounts_are_added_exactly_and_never_across_currencies():
    cells = map(found, ["0.1 USD", "0.2 USD", "5 EUR", "-2 EUR", "7"])
    assert total(table("[money]", list(cells)), "fees").lines() == [
        "7 (1 value)",
        "3 EUR (2 values)",
        "0.3 USD (2 values)",
    ]


def test_units_are_kept_apart():
    terms = table("[duration]", [found("1 year"), found("2 years"), found("30 days")])
    assert total(terms, "Q2").lines() == ["30 days (1 value)", "3 years (2 values)"]
    loads = [found(Item("2", "kg")), found(Item("3", "kg")), found(Item("4", "lb"))]
    assert total(table("[number]", loads), "Q2").lines() == ["5 kg (2 values)", "4 lb (1 value)"]


def test_all_that_is_left_out_is_named():
    cells = [
        found("1 USD"),
        unsure("10 USD"),
        found(Item("100 USD", "per month")),
        found(Item("", "blacked out")),
        Cell(CellState.NOT_MENTIONED),
        Cell(CellState.NOT_READ),
    ]
    assert total(table("[money]", cells), "Q2").lines() == [
        "1 USD (1 value)",
        "Left out, not read (1): S06",
        "Left out, blank (1): S05",
        "Left out, unsure (1): S02 10 USD",
        "Left out, caveat (1): S03 100 USD (per month)",
        "Left out, no plain amount (1): S04 blacked out",
    ]


def test_each_value_is_in_exactly_one_group():
    vendors = [found("Ash"), found("ASH"), found("Elm", "Ash"), unsure("Ash"), found()]
    grid = table("[money]", [found(f"{2**n} USD") for n in range(5)], vendors)
    assert {each.group: each.amount for each in total(grid, "Q2", "Vendor").sums} == {
        "Ash": 3,
        "Ash; Elm": 4,
        "Ash (unsure)": 8,
        "(no value)": 16,
    }


def test_rows_are_added_by_field_and_a_doubtful_one_spoils_no_other():
    doubtful = line("towing", "900 EUR", doubt=Doubt.NOT_STATED)
    cut_short = replace(found(line("Towing", "50 EUR"), line("fuel", "7 EUR")), gaps="page 2")
    grid = table(LINES, [unsure(line("towing", "400 EUR"), doubtful), cut_short])
    totals = total(grid, "Q2.amount", "service")
    assert totals == total(grid, "Fees", "fees.Service")
    assert totals.lines()[:2] == ["fuel: 7 EUR (1 value)", "towing: 450 EUR (2 values)"]
    assert [(each.step, each.why) for each in totals.left_out] == [
        ("S01", "unsure"),
        ("S02", "part not read"),
    ]


def test_an_answer_in_words_is_counted_and_selected_as_those_words():
    grid = table("[duration]", [found("1 year"), found(Item("", "perpetual"))])
    assert [each.value for each in query.count(grid, "Q2")] == ["1 year", "perpetual"]
    meets = query.row_test(grid.questions, "Q2=Perpetual", grid.rows)
    assert list(map(meets, grid.rows)) == [False, True]


@pytest.mark.parametrize(
    ("name", "by", "message"),
    [
        ("Q1", None, "Vendor has no number"),
        ("Q2.due", None, "say which to add: Fees.amount"),
        ("Q2.price", None, "there are service, amount, due"),
        ("Q2", "Q2", "group by a column without rows"),
        ("Q2", "Q9", "no question “Q9”"),
    ],
)
def test_what_cannot_be_added_is_refused(name, by, message):
    with pytest.raises(UsageError, match=message):
        total(table(LINES, []), name, by)
