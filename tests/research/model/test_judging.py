import sqlite3
from contextlib import closing

import pytest

from harness.core.questions import Question
from harness.journal.research.evidence import Doubt, Finding
from harness.research.model.judging import judge

CLAUSE = (
    "ACME WIDGETS, INC. starts on the 1st day of January, 1996, for two (2) years, under the laws"
    " of the State of New York. Towing costs $400 per month. Liability is capped at the fees of the"
    " last twelve (12) months."
)
ROWS = "rows: service, amount money"


def judged(
    type,
    value="",
    caveat="",
    working="",
    fields=None,
    passages=(CLAUSE,),
    above="",
    asked="What does it say?",
):
    findings = [
        Finding("Q1", "S1", "a", " ".join(quote.split()), "", 1, "", "", 0, 1) for quote in passages
    ]
    question = Question(1, f"{asked} [{type}]")
    return judge(
        question, value, caveat, working, fields or {}, findings, above + "\n".join(passages)
    )


@pytest.mark.parametrize(
    ("type", "said", "value", "caveat"),
    [
        ("date", "January 1, 1996", "1996-01-01", ""),
        ("date", "Two years after 1996-01-01", "", "Two years after 1996-01-01"),
        ("money", "$400 per month", "400 USD", "per month"),
        ("money", "the fees of the last 12 months", "", "the fees of the last 12 months"),
        ("duration", "24 months", "24 months", ""),
        ("place", "the State of New York", "New York", ""),
        ("name", "Acme Widgets Inc. (the seller)", "Acme Widgets Inc.", "the seller"),
        ("name", "blacked out", "", "blacked out"),
        ("yes|no", "Yes, at 12 months of fees", "yes", "at 12 months of fees"),
        ("list", "Towing at $400.", "Towing at $400", ""),
    ],
)
def test_a_right_answer_is_found_and_keeps_its_words(type, said, value, caveat):
    item = judged(type, said)
    assert (item.value, item.caveat, item.doubt) == (value, caveat, None)
    assert judged(type, item.value, item.caveat) == item


@pytest.mark.parametrize(
    ("type", "value", "caveat", "doubt", "missing"),
    [
        ("date", "1996-02-12", "", Doubt.NOT_STATED, ("1996-02-12",)),
        ("place", "1996-01-01", "", Doubt.WRONG_TYPE, ()),
        ("date", "2 years", "", Doubt.WRONG_TYPE, ()),
        ("yes|no", "partly", "", Doubt.WRONG_TYPE, ()),
        ("yes|no", "yes", "capped at $7,654,321", Doubt.NOT_STATED, ("$7,654,321",)),
        ("text", "capped at $7,654,321", "", Doubt.NOT_STATED, ("$7,654,321",)),
        ("name", "Globex", "", Doubt.NOT_STATED, ("Globex",)),
        ("money", "12 USD", "", Doubt.NOT_STATED, ("12 USD",)),
    ],
)
def test_what_the_passages_do_not_bear_out_is_doubted(type, value, caveat, doubt, missing):
    item = judged(type, value, caveat)
    assert (item.doubt, item.missing) == (doubt, missing)
    assert value in item.text


def test_a_computed_value_is_found_only_if_its_working_holds():
    working = "1996-01-01 + 2 years"
    assert judged("date", "1997-12-31", working=working).doubt is None
    assert judged("date", "1997-12-31").doubt == Doubt.NOT_STATED
    assert judged("date", "1996-01-01", working=working).doubt == Doubt.WRONG_WORKING


def test_each_field_of_a_row_is_fitted_and_checked():
    item = judged(ROWS, fields={"Service": "towing", "amount": "$400 per month"})
    assert item.fields == {"service": "towing", "amount": "400 USD"}
    assert (item.caveat, item.doubt) == ("amount: per month", None)
    assert judged(ROWS, fields={"service": "towing", "amount": "$450"}).missing == ("450 USD",)


@pytest.mark.parametrize(
    ("value", "caveat"), [("", ""), ("Not stated", "only towing"), ("", "The text does not say.")]
)
def test_background_is_no_answer(value, caveat):
    assert judged("date", value, caveat) is None


def test_without_a_passage_a_no_is_silence_and_a_yes_is_unsupported():
    assert judged("yes|no", "no", passages=()) is None
    assert judged("yes|no", "yes", passages=()).doubt == Doubt.NO_PASSAGE


@pytest.mark.parametrize(
    ("type", "said", "passage", "value"),
    [
        ("money", "$500", "It costs $500. All sums are in CAD.", "500 CAD"),
        ("date", "03/04/2020", "From 03/04/2020 to 25/12/2020.", "2020-04-03"),
        ("name", "nike, inc.", "NIKE, INC. pays.", "nike, inc."),
        ("name", "John Smith", "/s/ JOHN A. SMITH", "John Smith"),
        ("name", "星辰科技有限公司", "甲方：星辰科技有限公司", "星辰科技有限公司"),
        ("place", "New York", "the laws of New York State", "New York"),
        ("place", "the Netherlands", "the laws of the Netherlands, excluding", "Netherlands"),
        ("place", "Ontario, Canada", "the laws of Ontario and of Canada", "Ontario, Canada"),
    ],
)
def test_a_value_is_read_as_its_source_means_it(type, said, passage, value):
    item = judged(type, said, passages=[passage])
    assert (item.value, item.doubt) == (value, None)


THOUSANDS = "(in thousands of dollars)\n\nStaff: 12\n"


@pytest.mark.parametrize(
    ("above", "passage", "right", "wrong"),
    [
        ("", "Result: ($7,450)", "-7450 USD", "7450 USD"),
        ("", "| Result | ($7,450) |", "-7450 USD", "7450 USD"),
        ("", "Result: -$7,450", "-7450 USD", "7450 USD"),
        ("", "Due: £12.50 CR", "-12.50 GBP", "12.50 GBP"),
        ("", "It made a loss of $7,450.", "-7450 USD", "7450 USD"),
        (THOUSANDS, "Result: 4,200", "4200000 USD", "4200 USD"),
        (THOUSANDS, "Result: 4,200", "4200000", "4200"),
        (THOUSANDS, "| Result | $4,200 | $3,900 |", "4200000 USD", "4200 USD"),
        (THOUSANDS, "Result: ($4,200)", "-4200000 USD", "-4200 USD"),
        (THOUSANDS, "Result ($4,200)", "4200000 USD", "42000 USD"),
        (THOUSANDS, "Result per share: $1.20", "1.20 USD", "-1.20 USD"),
        (THOUSANDS, "Sales    9,000\nResult   (4,200)\nTax   7", "-4200000 USD", "4200000 USD"),
        ("", "It is $1.5 \nMillion.", "1500000 USD", "1.50 USD"),
        ("", "It will be $3-5 million.", "3000000 USD", "3 USD"),
        ("", "It is thirty ($30).", "30 USD", "-30 USD"),
        ("", "The result ($40) is paid out.", "40 USD", "-40 USD"),
        ("", "It is half a million dollars.", "500000 USD", "1000000 USD"),
        ("", "Ergebnis: TEUR 420", "420000 EUR", "420 EUR"),
    ],
)
def test_a_figure_is_found_only_with_its_sign_and_scale(above, passage, right, wrong):
    asking = {"passages": [passage], "above": above, "asked": "What was the result?"}
    item = judged("money", right, **asking)
    assert (item.value, item.doubt) == (right, None)
    assert judged("money", wrong, **asking).missing == (wrong,)


@pytest.mark.parametrize(
    ("type", "said", "doubt"),
    [
        ("money", {"value": "7450000 USD", "caveat": "a loss"}, None),
        ("money", {"value": "7450000 USD", "asked": "What was the net loss?"}, None),
        ("money", {"value": "-7450000 USD", "asked": "What was the net loss?"}, None),
        ("money", {"value": "-7450000 USD", "caveat": "shown as ($7,450), in thousands"}, None),
        ("money", {"value": "-7450 USD", "caveat": "in thousands"}, Doubt.NOT_STATED),
        ("money", {"value": "1550000 USD", "working": "$9,000,000 - $7,450,000"}, None),
        ("money", {"value": "1550 USD", "working": "$9,000 - $7,450"}, Doubt.WRONG_WORKING),
        ("money", {"value": "9000000 USD", "working": "$9,000 × 1,000"}, None),
        ("money", {"value": "9000000 USD", "working": "9,000 x 1000 = 9,000,000"}, None),
        (
            "money",
            {"value": "9000000000 USD", "working": "$9,000 × 1,000,000"},
            Doubt.WRONG_WORKING,
        ),
        ("text", {"value": "a loss of 7,450 thousand"}, None),
        ("text", {"value": "a loss of $7,450 (in thousands)"}, None),
        ("text", {"value": "a profit of $7.45 million"}, Doubt.NOT_STATED),
        ("number", {"value": "31"}, None),
    ],
)
def test_a_sign_may_be_said_in_words_but_a_value_needs_its_scale(type, said, doubt):
    passage = "Sales: $9,000; Result: ($7,450); Shops: 31"
    assert judged(type, **said, passages=[passage], above=THOUSANDS).doubt == doubt


def test_a_sum_of_bare_figures_does_not_lose_their_scale():
    table = {"passages": ["Sales: 9,000; Grants: 500"], "above": THOUSANDS}
    assert judged("money", "9500000 USD", working="9,000,000 + 500,000", **table).doubt is None
    assert judged("money", "9500 USD", working="9,000 + 500", **table).doubt == Doubt.WRONG_WORKING


def test_a_working_must_give_the_value_and_not_only_the_caveat():
    item = judged("date", "1996-01-01", "ends 1998-01-01", "1996-01-01 + 2 years")
    assert item.doubt == Doubt.WRONG_WORKING


def test_verify_holds_a_stored_cell_to_its_passages(research):
    run = research(1)
    run.finish()
    assert run.verify() == []
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        db.execute("UPDATE answers SET items = json_set(items, '$[0].caveat', 'up to $7,654,321')")
    assert "S01, Q1: its passages do not bear out “$7,654,321”" in run.verify()


@pytest.mark.parametrize("asked", ["Who towed it?", "Who towed it? [name]"])
@pytest.mark.parametrize(
    ("said", "missing"),
    [("Globex towed it", ("Globex",)), ("Acme towed it", ()), ("The one who towed it", ())],
)
def test_where_a_name_is_asked_for_a_sentence_s_first_word_is_checked(asked, said, missing):
    findings = [Finding("Q1", "S1", "a", CLAUSE, "", 1, "", "", 0, 1)]
    assert judge(Question(1, asked), said, "", "", {}, findings, CLAUSE).missing == missing
