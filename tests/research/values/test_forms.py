from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.research.values import bears_out, comparable, currency, normalise
from harness.research.values.forms import mentions
from harness.research.values.text import passage_around

WRITTEN = {
    "date": {
        "2014-05-20": [
            "the 20th day of May, 2014", "May 20, 2014", "MAY 20,2014", "20 May 2014", "20-May-14",
            "the twentieth of May 2014", "Tuesday, May 20th, 2014", "5/20/14", "20/05/2014",
            "20.05.2014", "2014/5/20", "2014-05-20T10:30:00Z", "二〇一四年五月二十日",
            "2014 年 5 月 20 日", "２０１４年５月２０日", "20 de mayo de 2014", "20. Mai 2014",
            "20 мая 2014 г.",
        ],
        "2020-04-03": ["03.04.2020", "3 Apr. 2020"],
        "2014-09": ["Sept. 2014", "2014年9月"],
        "1998": ["1998年"],
        None: ["03/04/2020", "30 February 2020", "2020-13-01", "soon", "", "May 20", "1.2.3"],
    },
    "duration": {
        "2 years": ["two (2) years", "2 (two) years", "a two-year", "2 yrs", "两年", "zwei Jahren",
                    "the second anniversary", "the second (2nd) anniversary", "dos años", "2 года"],
        "18 months": ["eighteen months", "1.5 years", "1 year and 6 months", "一年半", "18个月",
                      "one and a half years"],
        "6 months": ["half a year", "半年"],
        "1 year": ["a year", "ONE (1) YEAR"],
        "120 days": ["one hundred and twenty calendar days"],
        "10 business days": ["ten working days", "十个工作日"],
        None: ["3", "2014年5月20日", "for ever", "2 to 3 years"],
    },
    "number": {
        "1250000": ["1,250,000", "1.25 million", "1.250.000", "1 250 000", "12,50,000", "125万",
                    "一百二十五万", "one million two hundred fifty thousand"],
        "-3.5": ["−3.50", "-3,5"],
        "1.125": [],
        "0": ["zero"],
        "412": ["412 patients"],
        None: ["many", "3 or 4", "1e9", "十十两"],
    },
    "money": {
        "1250000 USD": ["$1.25 million", "US$1,250,000.00", "USD1250000", "$1.25m", "125万美元",
                        "1.25 million dollars"],
        "1250000.50 EUR": ["1.250.000,50 €", "EUR 1 250 000,5"],
        "1250 EUR": ["1.250 €"],
        "1.8590 EUR": ["1,8590 €"],
        "1250000 CNY": ["125万元", "人民币壹佰贰拾伍万元整", "RMB 1,250,000"],
        "-20 GBP": ["-£20"],
        "40 CAD": ["$40 CAD", "C$40"],
        "99.90": ["99.9"],
        None: ["free", "$5 or $6"],
    },
    "place": {
        "New York": ["the State of New York", "NEW  YORK"],
        "United States": ["U.S.A.", "United States of America"],
        "中国": ["中华人民共和国"],
        "Little Snoring": [],
    },
    "name": {"Nike, Inc.": [" Nike,  Inc. "], None: [" "]},
}  # fmt: skip


@pytest.mark.parametrize(
    ("type", "text", "normal"),
    [
        (type, text, normal)
        for type, values in WRITTEN.items()
        for normal, texts in values.items()
        for text in ([normal, *texts] if normal else texts)
    ],
)
def test_a_value_as_people_write_it_has_one_normal_form(type, text, normal):
    assert normalise(type, text) == normal


@given(
    st.sampled_from(["date", "duration", "number", "money"]),
    st.lists(st.sampled_from([*"0125.,/- $€年月日万半十两点", "May", " years", "2020", "one "])),
)
def test_whatever_is_typed_is_refused_or_gets_a_form_that_stays(type, pieces):
    normal = normalise(type, "".join(pieces))
    if normal is not None:
        assert normalise(type, normal) == normal
        assert comparable(type, normal) is not None


def test_values_compare_by_their_type():
    assert comparable("date", "2014-05-20") == date(2014, 5, 20)
    assert comparable("date", "2014") == date(2014, 1, 1)
    assert comparable("duration", "12 months") == comparable("duration", "one year") == 365
    assert comparable("money", "1250.50 EUR") == Decimal("1250.5")
    assert comparable("place", "São Paulo") == "sao paulo"
    assert comparable("number", "several") is None
    assert [currency("5 EUR"), currency("5")] == ["EUR", ""]


@pytest.mark.parametrize(
    ("type", "quote", "right", "wrong"),
    [
        ("date", "signed this 20th day of May, 2014", "2014-05-20", "2014-05-21"),
        ("date", "on ~~1 May 2014~~ 2 May 2014", "2014-05-02", "2014-05-01"),
        ("duration", "for twelve (12) months", "1 year", "12 years"),
        ("number", "we enrolled 1,412 adults", "1412", "412"),
        ("number", "it survives 10⁶ cycles", "1000000", "106"),
        ("number", "a rate of 2.5 × 10^-3 an hour", "0.0025", "2.5"),
        ("number", "add 1½ cups", "1.5", "1"),
        ("number", "add 2 3⁄4 cups", "2.75", "3"),
        ("money", "the fee is $500¹ a year", "500 USD", "5001 USD"),
        ("money", "the fee is $10² a year", "10 USD", "100 USD"),
        ("money", "a fee of €1.25 million", "1250000 EUR", "1250000 USD"),
        ("place", "the law of West Virginia", "West Virginia", "Virginia"),
        ("place", "适用中华人民共和国法律", "China", "Japan"),
        ("name", "by NIKE, INCORPORATED and", "Nike, Inc.", "Nik"),
        ("names", "Smith & Sons of Leeds", "Smith and Sons", "Smithson"),
        ("name", "联系人是王小明先生", "王小明", "王大明"),
    ],
)
def test_a_quote_bears_out_only_the_value_that_it_holds(type, quote, right, wrong):
    assert bears_out(type, right, quote, quote)
    assert not bears_out(type, wrong, quote, quote)


def test_the_rest_of_the_source_settles_what_a_quote_bears_out():
    source = "Sent 03/04/2020. Paid 25/04/2020."
    assert bears_out("date", "2020-04-03", "Sent 03/04/2020.", source)
    assert not bears_out("date", "2020-03-04", "Sent 03/04/2020.", source)


@pytest.mark.parametrize(
    ("value", "passage"),
    [("2 May 2014", "It opened on 2 May 2014."), ("2014-05-02", "Opening day\n\n2014-05-02")],
)
def test_a_values_passage_is_its_sentence_or_comes_with_its_label(value, passage):
    text = "It opened on 2 May 2014. It was busy.\n\nOpening day\n\n2014-05-02\n\nThe end."
    start, end = passage_around(text, text.index(value), text.index(value) + len(value))
    assert text[start:end] == passage


def test_a_passage_in_an_endless_sentence_is_cut_around_its_value():
    text = "word " * 500 + "on 2 May 2014 " + "word " * 500
    start, end = passage_around(text, text.index("2 May"), text.index("2014") + 4)
    assert "2 May 2014" in text[start:end]
    assert 300 < end - start <= 400


@pytest.mark.parametrize(
    ("type", "text", "found"),
    [
        ("place", "It is governed by English law, and written in French.", ["England"]),
        ("names", "made by BROOKS’ BOTTLING COMPANY, LLC today", ["BROOKS’ BOTTLING COMPANY, LLC"]),
        ("names", "IN WITNESS WHEREOF, we sign", []),
        ("names", "the party named in Annexure A (the buyer)", []),
    ],
)
def test_what_agreements_say_is_read_as_they_mean_it(type, text, found):
    listed = [each for each in mentions(type, text, text) if "unlisted" not in each.traits]
    assert [each.value for each in listed] == found
