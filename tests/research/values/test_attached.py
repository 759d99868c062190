import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.documents import Document
from harness.core.questions import Question
from harness.research.offline.values import find
from harness.research.values import bears_out, dates
from harness.research.values.forms import read


def shown(type, text, asked="", order=""):
    """Each value, with its caveat in brackets, and a question mark if it is unclear."""
    return [
        each.value + (f" ({each.caveat})" if each.caveat else "") + "?" * each.unclear
        for each in read(type, text, asked, order)
        if not {"bare number", "seldom a quantity"} & set(each.traits)
    ]


@pytest.mark.parametrize(
    ("type", "text", "asked", "expected"),
    [
        ("money", "Result: (€1,200)", "", ["-1200 EUR"]),
        ("money", "Cash flow was $(310) in May.", "", ["-310 USD"]),
        ("money", "It was ($2.4) million.", "", ["-2400000 USD"]),
        ("money", "Due: –$12.50", "", ["-12.50 USD"]),
        ("money", "Soit 4,2 M€.", "", ["4200000 EUR"]),
        ("money", "Tax RM 000\nPEN 2 BOX M\nTotal: RM 9.00", "", ["0 MYR", "9 MYR"]),
        ("money", "In thousands.\n\n2023: $41; 2024: $45", "", ["41000 USD", "45000 USD"]),
        ("money", "Figures in £m\nSales: 4.1", "", ["4100000 GBP"]),
        ("money", "$B\nTotal: $9", "", ["9 USD?"]),
        ("money", "Due: $-12.50", "", ["-12.50 USD"]),
        ("money", "Due: £12.50 CR", "", ["-12.50 GBP"]),
        ("money", "Due: £12.50-\nThanks", "", ["-12.50 GBP"]),
        ("money", "The fee ($40) is due.", "", ["40 USD"]),
        ("money", "It is forty dollars ($40).", "", ["40 USD", "40 USD"]),
        ("money", "Operating result ($40)\n", "", ["40 USD?"]),
        ("money", "It made a deficit of £3m.", "What was the result?", ["-3000000 GBP"]),
        ("money", "It made a £3m loss.", "What was the loss?", ["3000000 GBP"]),
        ("number", "The low was minus 12 degrees.", "", ["-12 (degrees)"]),
        ("money", "(in millions of euros)\nItem: Sales; Sum: €12.5", "", ["12500000 EUR"]),
        ("money", "$ in thousands\n\nSales   $1,200\n", "", ["1200000 USD"]),
        ("money", "(in thousands)\nEarnings per share: $1.20", "", ["1.20 USD?"]),
        ("money", "(in thousands)\nSales: $9\n\n# Fees\nEntry: $5", "", ["9000 USD", "5 USD?"]),
        ("money", "Sales ($'000): 410; Fee: $5", "", ["410000 USD", "5 USD"]),
        ("money", "Price (EUR): 410", "", ["410 EUR"]),
        ("money", "Sold in thousands of shops. Price: $5", "", ["5 USD"]),
        ("number", "Visitors (millions): 2.5", "", ["2500000"]),
        ("money", "Es waren 1,5 Mrd. Euro.", "", ["1500000000 EUR"]),
        ("money", "Soit 3 millions d'euros.", "", ["3000000 EUR"]),
        ("money", "two and a half million dollars", "", ["2500000 USD"]),
        ("money", "half a million dollars", "", ["500000 USD"]),
        ("money", "Umsatz: TEUR 420", "", ["420000 EUR"]),
        ("money", "Es waren 1.250 T€.", "", ["1250000 EUR"]),
        ("money", "Angaben in TEUR\nUmsatz: 420\nKosten: 7 TEUR", "", ["420000 EUR", "7000 EUR"]),
        ("money", "It costs 80p, or £.50 used.", "", ["0.80 GBP", "0.50 GBP"]),
        ("money", "five dollars and ten cents", "", ["5.10 USD"]),
        ("money", "ACME SDN. BHD.\nTotal 9.00", "", ["9"]),
        ("money", "ACME SDN BHD 4471\nTotal 9.00", "", ["9"]),
        ("number", "It is 1.2e-3 in all.", "", ["0.0012"]),
        ("number", "It is 2-3/4 inches.", "", ["2.75 (inches)"]),
        ("duration", "for a year and a half", "", ["18 months"]),
        ("duration", "for 2 1/2 years", "", ["30 months"]),
        ("date", "平成元年2月3日", "", ["1989-02-03"]),
    ],
)
def test_a_sign_or_a_scale_is_read_with_its_figure(type, text, asked, expected):
    assert shown(type, text, asked) == expected


@pytest.mark.parametrize(
    ("type", "text", "first", "last"),
    [
        ("money", "about £2-4m", "2000000 GBP (about)", "4000000 GBP (about)"),
        ("money", "between $2 and $4 billion", "2000000000 USD", "4000000000 USD"),
        ("money", "2 to 4 million euros", "2000000 EUR", "4000000 EUR"),
        ("money", "$500 to $2 million", "500 USD", "2000000 USD"),
        ("number", "10–15%", "10 (%)", "15 (%)"),
        ("duration", "takes two to three weeks", "2 weeks", "3 weeks"),
        ("duration", "takes 6-8 weeks", "6 weeks", "8 weeks"),
        ("date", "held 3-5 May 2021", "2021-05-03", "2021-05-05"),
        ("date", "held May 3–5, 2021", "2021-05-03", "2021-05-05"),
        ("date", "from 30 April to 5 May 2021", "2021-04-30", "2021-05-05"),
        ("date", "from March to June 2021", "2021-03", "2021-06"),
        ("date", "May 3, 2021 through May 2, 2024", "2021-05-03", "2024-05-02"),
    ],
)
def test_a_range_is_clear_only_if_the_question_names_an_end(type, text, first, last):
    assert shown(type, text, "Where does it start?") == [first]
    assert shown(type, text, "What is the maximum?") == [last]
    assert [each.unclear for each in read(type, text, "What is it?")] == [True, True]


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("money", "The fee was cut from $90 to $70.", ["70 USD"]),
        ("money", "The fee rose to $90, up from $70.", ["90 USD"]),
        ("money", "The fee rose to $90 from $70.", ["90 USD"]),
        ("money", "The fee was $90 but is now $70.", ["70 USD"]),
        ("money", "The fee is $70 (previously $90).", ["70 USD"]),
        ("money", "The fee, previously $90, is now $70.", ["70 USD"]),
        ("money", "The fee is no longer $90.", []),
        ("date", "It was moved from 1 May 2020 to 9 May 2020.", ["2020-05-09"]),
        ("place", "It is held in France, not in Spain.", ["France"]),
        ("date", "two weeks before 1 May 2020", ["2020-04-17 (two weeks before 1 May 2020)"]),
    ],
)
def test_a_value_that_is_denied_replaced_or_counted_from_gives_way(type, text, expected):
    assert shown(type, text) == expected


@pytest.mark.parametrize(
    ("type", "text"),
    [
        ("money", "The fee is increased by $20."),
        ("money", "The fee is 5% of $2,000."),
        ("money", "The fee is half of $2,000."),
        ("money", "The fee is $20 plus postage."),
        ("money", "The fee is $20 or $30."),
        ("money", "The fee does not include the $20 charge."),
        ("money", "The fee is $20 mil."),
        ("money", "Sales grew from $4 in 2022 to $5 in 2023."),
        ("money", "The fee is $20, rising to $30."),
        ("money", "The fee of $20 no longer applies."),
        ("money", "The fee is $20 more than before."),
        ("duration", "It takes 2 years and 10 days."),
        ("date", "a fortnight after 1 May 2020"),
        ("date", "this 1s t day of October 2008"),
        ("date", "on 25/07/7017"),
        ("number", "It is 5 ± 2."),
        ("number", "It is 40k."),
        ("number", "It is two thirds."),
        ("duration", "It takes 2 or 3 years."),
        ("date", "ten business days after 1 May 2020"),
        ("date", "for three years from 1 May 2020"),
        ("date", "30 days after the invoice of 1 May 2020"),
        ("date", "in 2009-10"),
        ("date", "in 2019/20"),
        ("place", "It is not governed by the law of Texas."),
    ],
)
def test_what_is_attached_and_not_understood_leaves_a_value_unclear(type, text):
    values = shown(type, text)
    assert values
    assert all(value.endswith("?") for value in values)


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("number", "It weighs 5 kg in all.", "5 (kg)"),
        ("number", "It weighs about 5lb.", "5 (about lb)"),
        ("number", "Weight (kg): 5", "5 (kg)"),
        ("number", "It has 5 large plots.", "5"),
        ("number", "There are 5 in all.", "5"),
        ("money", "Up to $400 per month, if due.", "400 USD (up to per month)"),
        ("money", "It shall not exceed $400.", "400 USD (not exceed)"),
        ("money", "It is £40 plus VAT.", "40 GBP (plus VAT)"),
        ("duration", "not less than 30 days before it ends", "30 days (not less than)"),
        ("date", "no later than 1 May 2020", "2020-05-01 (no later than)"),
        ("date", "Date: 25/12/2018 8:13 PM", "2018-12-25"),
    ],
)
def test_qualifiers_and_units_go_into_the_caveat(type, text, expected):
    assert shown(type, text, "How many plots are there?") == [expected]


@pytest.mark.parametrize(
    ("type", "written", "value"),
    [("name", "Zoë Hélène Brûlé", "Zoë Hélène Brûlé"), ("date", "3 février 2020", "2020-02-03")],
)
def test_decomposed_accents_read_as_composed_ones(type, written, value):
    text = unicodedata.normalize("NFD", f"déjà vu: {written}.")
    [found] = read(type, text)
    assert found.value == value
    assert unicodedata.normalize("NFC", text[found.start : found.end]) == written


def test_fellow_sources_settle_a_date_only_if_they_agree():
    day_first, month_first = ["On 25/04/2020", "On 13/01/2021"], ["On 04/25/2020", "On 1/13/21"]
    for fellows, expected in [
        (day_first, "2020-04-03"),
        (month_first, "2020-03-04"),
        (day_first + month_first, "2020-04-03?"),
        (day_first[:1], "2020-04-03?"),
    ]:
        assert shown("date", "On 03/04/2020", order=dates.shared_order(fellows)) == [expected]


def test_a_quote_bears_out_what_its_source_means_by_it():
    source = "(in thousands)\nSales: $410\nResult: ($12)"
    assert bears_out("money", "-12000 USD", "Result: ($12)", source)
    assert not bears_out("money", "-12000 USD", "Sales: $410", source)


@given(
    st.sampled_from(["date", "duration", "number", "money"]),
    st.lists(
        st.sampled_from(
            [*"0125.,/-– $€():\n万", "May ", " years", "2020", " to ", " after ", "(£m)", " cents"]
        )
    ),
)
def test_any_text_is_read_in_order(type, pieces):
    text = "".join(pieces)
    found = read(type, text)
    assert all(0 <= each.start < each.end <= len(text) for each in found)
    assert [each.start for each in found] == sorted(each.start for each in found)


def test_a_column_of_dates_is_found_in_the_order_that_its_sources_share():
    question = Question(1, "What is the invoice date? [date]")
    documents = [Document(f"Invoice date: 04/{day}/2020") for day in ("03", "25", "26")]
    assert not find(question, documents[:1])[0].sure
    first = find(question, documents)[0]
    assert (first.value, first.sure) == ("2020-04-03", True)
