import pytest

from harness.research.values import normalise, parted, unsupported, worked_out

# fmt: off
BORNE_OUT = [
    ("30 days' notice", "upon thirty (30) days prior written notice"),
    ("30 days", "thirty (30) or sixty (60) days"),
    ("12 months", "for one (1) year"),
    ("Renews for 1 year", "renews annually"),
    ("2021-03-01", "this 1st day of March, 2021"),
    ("in March 2021, and in 2021", "this 1st day of March, 2021"),
    ("each March 1", "on the first day of March of each year"),
    ("1500000 USD", "shall not exceed $1.5 million"),
    ("$1.5m", "One Million Five Hundred Thousand Dollars ($1,500,000)"),
    ("5%", "five percent (5%) of sales"),
    ("paid to Nike Inc.", "NIKE, INCORPORATED"),
    ("signed by John Smith", "/s/ JOHN A. SMITH"),
    ("at Johnson and Johnson's cost", "Johnson & Johnson"),
    ("only in the US", "within the United States of America"),
    ("Perpetual. Either party may end it; Notice is needed", "continues until terminated"),
    ("Payment is due. Nothing is kept back", "the payment falls due in full"),
    ("Payment is due at once", "Die Zahlung ist sofort fällig"),
    ("Excludes Acme's affiliates", "Acme, but not its affiliates"),
    ("a Monthly Service Fee", "a fee for the service, paid monthly"),
    ("except for IP claims", "save for intellectual property claims"),
    ("subject to Section 12.3.1", "12.3.1 Limits."),
    ("OR 3.57, p = 0.05", "the odds ratio was 3·57 (p=.05)"),
    ("Two were late", "in 2 of 3 sources"),
    ("COVID-19 in 41 patients", "Forty-one patients had Covid 19"),
    ("任何一方提前30天通知星辰科技有限公司", "应提前三十日通知北京星辰科技有限公司"),
    ("2014-05-20，5%", "二〇一四年五月二十日起按百分之五计"),
    ("9.00 MYR", "TOTAL RM 9. 00"),
    ("2008-10-01", "made this 1s t day of October 2008"),
    ("2019-08-01", "effective as of1 August 2019"),
    ("strain SA14-14-2, in July-September 2014", "SA14-14-2 (July-September 2014)"),
    ("at 2TheMart's cost", "2TheMart pays"),
    ("100.00", "TOWEL 2 100.00"),
    ("under the UN Convention", "the United Nations Convention on Contracts"),
    ("under the U.N. Convention", "the United Nations Convention on Contracts"),
    ("$3-5 million", "from $3 million to $5 million"),
    ("20 patients", "10 -20 patients"),
    ("a fall of 5%", "the change was -5%"),
]
LACKING = [
    ("OR 3.75", "OR 3.57 (95% CI 3 to 75)", ["3.75"]),
    ("2021-03-14", "March 1, 2021, within 14 days, 3 copies", ["2021-03-14"]),
    ("by March 14", "March 1, 2021, within 14 days", ["March 14"]),
    ("14 copies", "on March 14, 2021", ["14"]),
    ("capped at $7,654,321", "capped at 7 times 654 or $321", ["$7,654,321"]),
    ("$1.5", "$1.5 million", ["$1.5"]),
    ("500 EUR", "$500", ["500 EUR"]),
    ("30 months", "thirty (30) days", ["30 months"]),
    ("5%", "five (5) days", ["5%"]),
    ("5 years", "5. Term. Two years, as in Section 5.", ["5 years"]),
    ("binds 4D5", "binds 2D5 in 4 mice", ["4D5"]),
    ("under the EU Convention", "the United Nations Convention", ["EU Convention"]),
    ("under the UN Charter", "the United Nations Convention", ["UN Charter"]),
    ("a rise of 5%", "the change was -5%", ["5%"]),
    ("paid to Globex", "paid to Acme", ["Globex"]),
    ("Globex pays the fee", "Acme pays the fee", ["Globex"]),
    ("Smith shall sign. Initech's seal", "Jones shall sign and seal", ["Smith", "Initech's"]),
    ("Globex Corp pays", "Acme Corp pays", ["Globex Corp"]),
    ("John Smith signs", "Mary Smith and John Doe", ["John Smith"]),
    ("Delaware law", "the laws of Nevada", ["Delaware"]),
    ("caused by H5N1", "caused by H1N1", ["H5N1"]),
    ("raises IL-8", "raises IL-6 in 8 patients", ["IL-8"]),
    ("see Section 12.3.2", "12.3.1 Limits.", ["12.3.2"]),
    ("付给蓝天科技有限公司60天", "付给星辰科技有限公司三十日", ["60天", "蓝天科技有限公司"]),
]
PARTED = [
    ("date", "Two years after 1996-01-01", "", "Two years after 1996-01-01"),
    ("date", "the day before May 1, 2020", "", "the day before May 1, 2020"),
    ("date", "2020-05-01 or on delivery", "", "2020-05-01 or on delivery"),
    ("date", "May 1, 2020, unless renewed", "2020-05-01", "unless renewed"),
    ("money", "$500 per month", "500 USD", "per month"),
    ("money", "at least $1.5 million", "1500000 USD", "at least"),
    ("money", "half of $500", "", "half of $500"),
    ("money", "$500 plus costs", "", "$500 plus costs"),
    ("money", "5% of sales", "", "5% of sales"),
    ("money", "the fees of the last 12 months", "", "the fees of the last 12 months"),
    ("duration", "thirty (30) days", "30 days", ""),
    ("duration", "3 to 5 days", "", "3 to 5 days"),
    ("duration", "perpetual", "", "perpetual"),
    ("number", "45%", "45", "%"),
    ("number", "10-20", "", "10-20"),
]
TERMS = ["From February 14, 2021 to August 13, 2022: eighteen (18) months, or two years, with 90"
         " days' notice or 10 business days. 3 seats at $400, $50 for setup, 15% off, 20 EUR."]
WORKINGS = [
    ("2021-02-14 + 18 months", "2022-08-14", True),
    ("2021-02-14 + 18 months", "2022-08-13", True),
    ("2021-02-14 + 18 months", "2022-08-12", False),
    ("2021-02-14 + 18 months", "2022-08-15", False),
    ("2021-02-14 + 18 months - 1 day", "2022-08-13", True),
    ("2021-02-14 + 18 months - 1 day", "2022-08-12", False),
    ("2021-02-14 (start date) + 2 years = 2023-02-14", "2023-02-14", True),
    ("2021-02-14 + 2 years = 2024-02-14", "2023-02-14", False),
    ("2021-02-15 + 18 months", "2022-08-15", False),
    ("2021-02-14 + 90 months", "2028-08-14", False),
    ("2021-02-14 + 10 business days", "2021-02-24", False),
    ("2022-08-13 − 90 days", "2022-05-15", True),
    ("2022-08-13 - 2021-02-14", "18 months", True),
    ("2 years + 18 months", "42 months", True),
    ("$50 + 3 × $400", "1250 USD", True),
    ("3 x ($400 + $50)", "1350 USD", True),
    ("3 * 400 = 1200; 1200 + 50", "1250 USD", True),
    ("$400/month × 18 months", "7200 USD", True),
    ("$400 - 15% × $400", "340 USD", True),
    ("3 × $400", "1200 EUR", False),
    ("4 × $400", "1600 USD", False),
    ("$400 + 20 EUR", "420 USD", False),
    ("$400 + (", "400 USD", False),
]
# fmt: on


@pytest.mark.parametrize(("words", "passage"), BORNE_OUT)
def test_right_words_are_borne_out_however_the_passage_writes_them(words, passage):
    assert unsupported(words, [passage]) == []


@pytest.mark.parametrize(("words", "passage", "lacking"), LACKING)
def test_a_value_is_looked_for_whole(words, passage, lacking):
    assert unsupported(words, [passage]) == lacking


@pytest.mark.parametrize(("type", "words", "value", "rest"), PARTED)
def test_words_that_do_not_fit_the_type_are_kept(type, words, value, rest):
    assert parted(type, words) == (value, rest)


def test_a_date_counted_from_another_is_not_that_date():
    assert normalise("date", "Two years after 1996-01-01") is None


@pytest.mark.parametrize(("working", "value", "holds"), WORKINGS)
def test_a_working_is_redone_from_the_passages(working, value, holds):
    assert worked_out(working, value, TERMS) == ([value] if holds else [])


def test_a_name_from_elsewhere_in_the_source_is_looked_for_at_a_sentences_start():
    passage = "The repair was paid for by Acme."
    source = f"The pump came from Globex. {passage}"
    assert unsupported("Globex paid for it.", [passage], source=source) == ["Globex"]
    assert unsupported("Acme paid. Corrosion caused it.", [passage], source=source) == []
