import pytest

from harness.core.documents import Document, Scan
from harness.core.questions import Question
from harness.journal.research.evidence import Doubt
from harness.research.offline.examples import Example
from harness.research.offline.values import find

INVOICE = """Harbour Paper Supplies Ltd
14 Dock Road, Leeds LS1 4AB

INVOICE

Invoice number: INV-2041
Invoice date: 3 March 2021
Due date: 2 April 2021

Bill to: Greenfield Dental LLC
Attention: Maria Okafor

| Item | Quantity | Unit price | Amount |
|---|---|---|---|
| Copy paper | 40 | £4.50 | £180.00 |
| Toner | 2 | £60.00 | £120.00 |

Subtotal: £300.00
VAT (20%): £60.00
Total: £360.00

Please pay within 30 days.
"""
RUN_TOGETHER = (
    "**Supplier:** Nordlicht GmbH **Customer:** Blue Fern Cafe **Date:** 03/04/2020 "
    "**Due:** 17/04/2020 Subtotal 1.000,00 € Total tax 190,00 € Total 1.190,00 €"
)
COLUMNS = """Northwind Traders, Inc.

| Invoice no. | Invoice date | Due date | Amount due |
|---|---|---|---|
| 7781 | Jan 5, 2022 | Feb 4, 2022 | $2,400.00 |
"""
RECEIPT = """CORNER HARDWARE SDN BHD
Date 25/12/2018 8:13 PM
Hammer 1 x 9.00 9.00
Nails 2 x 2.50 5.00
SUB TOTAL 14.00
TAX 0.84
TOTAL RM 14.84
CASH 20.00
CHANGE 5.16
"""
PAPER = """# Sleep and Memory in Older Adults: A Randomised Trial

Hannah Lindqvist1, Tomás R. Ferreira2 and Wei Zhang1

1 Department of Psychology, Uppsala University, Sweden
2 Neuro Metrics Inc., Boston, USA

Received 4 January 2019; accepted 12 June 2019; published 1 July 2019

## Abstract

Sleep may help memory in older adults, as Robert Stickgold argued in 2005 [12]. We ran a randomised
trial in Portugal. Of 980 people screened, 412 participants were enrolled, aged 65 years or more.
Participants were followed up for 18 months. In all, 23 participants (5.6%) withdrew.

## Methods

The sample size was 412. Each session took 45 minutes. The study was funded by the Wellcome Trust.
"""
CHINESE = """采购合同

买方：北京星河科技有限公司
卖方：上海远洋贸易股份有限公司

本合同于二〇一四年五月二十日在杭州市签订。交货日期为2014年8月1日。
合同总价为人民币125万元，其中定金为10万元。共采购设备三百台。保修期为三年，验收应在十个工作日内完成。
"""


def answer(question, text, examples=()):
    found = find(Question(1, question), [Document(text)], examples)
    return [candidate for candidate in found if candidate.chosen]


def values(question, text, examples=()):
    return sorted(candidate.value for candidate in answer(question, text, examples))


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        (INVOICE, "What is the invoice date?", ["2021-03-03"]),
        (INVOICE, "When was the invoice issued?", ["2021-03-03"]),
        (INVOICE, "When is payment due?", ["2021-04-02"]),
        (INVOICE, "When is the invoice due?", ["2021-04-02"]),
        (INVOICE, "What is the total amount of the invoice? [money]", ["360 GBP"]),
        (INVOICE, "What is the subtotal? [money]", ["300 GBP"]),
        (INVOICE, "How much is the VAT?", ["60 GBP"]),
        (INVOICE, "Who is the supplier?", ["Harbour Paper Supplies Ltd"]),
        (INVOICE, "Who issued the invoice?", ["Harbour Paper Supplies Ltd"]),
        (INVOICE, "Who is billed?", ["Greenfield Dental LLC"]),
        (INVOICE, "How long is there to pay?", ["30 days"]),
        (RUN_TOGETHER, "What is the invoice date?", ["2020-04-03"]),
        (RUN_TOGETHER, "What is the due date?", ["2020-04-17"]),
        (RUN_TOGETHER, "What is the total? [money]", ["1190 EUR"]),
        (RUN_TOGETHER, "Who is the supplier?", ["Nordlicht GmbH"]),
        (RUN_TOGETHER, "Who is the customer?", ["Blue Fern Cafe"]),
        (COLUMNS, "What is the invoice date?", ["2022-01-05"]),
        (COLUMNS, "What is the due date?", ["2022-02-04"]),
        (COLUMNS, "What is the total amount? [money]", ["2400 USD"]),
        (COLUMNS, "What is the invoice number? [number]", ["7781"]),
        (RECEIPT, "What is the total paid? [money]", ["14.84 MYR"]),
        (RECEIPT, "When was the receipt issued?", ["2018-12-25"]),
        (RECEIPT, "Which company issued the receipt? [name]", ["CORNER HARDWARE SDN BHD"]),
        (PAPER, "Who are the authors?", ["Hannah Lindqvist", "Tomás R. Ferreira", "Wei Zhang"]),
        (PAPER, "When was the paper published?", ["2019-07-01"]),
        (PAPER, "When was the paper accepted?", ["2019-06-12"]),
        (PAPER, "What is the sample size? [number]", ["412"]),
        (PAPER, "How many participants were enrolled?", ["412"]),
        (PAPER, "How many participants withdrew?", ["23"]),
        (PAPER, "How many people were screened?", ["980"]),
        (PAPER, "How long was the follow-up?", ["18 months"]),
        (PAPER, "In which country was the trial run?", ["Portugal"]),
        (PAPER, "Who funded the study?", ["Wellcome Trust"]),
        (CHINESE, "合同是什么时候签订的？", ["2014-05-20"]),
        (CHINESE, "何时交货？", ["2014-08-01"]),
        (CHINESE, "合同总价是多少？", ["1250000 CNY"]),
        (CHINESE, "定金是多少钱？", ["100000 CNY"]),
        (CHINESE, "保修期有多久？", ["3 years"]),
        (CHINESE, "采购了多少台设备？", ["300"]),
        (CHINESE, "卖方是谁？", ["上海远洋贸易股份有限公司"]),
        (CHINESE, "合同在哪里签订？", ["杭州市"]),
    ],
    ids=lambda argument: argument if isinstance(argument, str) and len(argument) < 60 else "",
)
def test_the_question_picks_among_the_values_of_its_type(text, question, expected):
    assert values(question, text) == expected


def test_a_labelled_value_is_sure_and_quoted_with_its_label():
    best, other = find(Question(1, "What is the due date?"), [Document(INVOICE)])[:2]
    assert (INVOICE[best.start : best.end], best.sure) == ("Due date: 2 April 2021", True)
    assert (other.value, other.chosen) == ("2021-03-03", False)
    assert best.score > other.score > 0


@pytest.mark.parametrize("text", [INVOICE, PAPER, COLUMNS], ids=["invoice", "paper", "columns"])
@pytest.mark.parametrize(
    "question",
    [
        "When did the volcano erupt?",
        "How many moons has Saturn?",
        "How much does a ferry ticket cost?",
        "How long is the warranty?",
        "Who is the goalkeeper?",
        "Where was the wreck found?",
    ],
)
def test_a_question_on_another_subject_has_no_sure_answer(text, question):
    assert not any(candidate.sure for candidate in answer(question, text))


def test_a_date_that_its_source_does_not_settle_is_unsure_and_shows_both_readings():
    found = find(Question(1, "What is the due date?"), [Document("Due date: 03/04/2020")])
    assert {candidate.value for candidate in found} == {"2020-04-03", "2020-03-04"}
    assert not any(candidate.sure for candidate in found)


@pytest.mark.parametrize(
    ("clue", "expected"),
    [
        ("Sent: 25/03/2020", "2020-04-03"),
        ("Sent: 02/25/2020", "2020-03-04"),
        ("Dates are MM/DD/YYYY.", "2020-03-04"),
    ],
)
def test_the_rest_of_its_source_settles_a_date(clue, expected):
    [best] = answer("What is the due date?", f"Due date: 03/04/2020\n\n{clue}")
    assert (best.value, best.sure) == (expected, True)


def test_struck_text_gives_no_value():
    found = find(Question(1, "What is the fee? [money]"), [Document("The fee is ~~$900~~ $750.")])
    assert [candidate.value for candidate in found] == ["750 USD"]


def shipment(day):
    return f"Ordered: {day} May 2021\nDispatched: {day} June 2021\nArrived: {day} July 2021\n"


def taught(month, count):
    days = range(11, 11 + count)
    return [Example(Document(shipment(day)), values=(f"2021-{month}-{day}",)) for day in days]


def test_examples_teach_a_word_that_the_question_lacks():
    assert values("When was it sent?", shipment(28)) != ["2021-06-28"]
    assert values("When was it sent?", shipment(28), taught("06", 2)) == ["2021-06-28"]


def test_examples_outweigh_the_question_only_as_they_add_up():
    assert values("When was it dispatched?", shipment(28), taught("07", 1)) == ["2021-06-28"]
    assert values("When was it dispatched?", shipment(28), taught("07", 10)) == ["2021-07-28"]


def test_examples_without_an_answer_teach_to_choose_none():
    def letter(day):
        return f"{day} May 2021\n\nThank you for your letter."

    examples = [Example(Document(letter(day))) for day in range(11, 16)]
    assert values("When was it signed?", letter(28)) == ["2021-05-28"]
    assert values("When was it signed?", letter(28), examples) == []


def test_an_example_may_be_a_passage_without_a_value():
    texts = [shipment(day) for day in range(11, 15)]
    examples = [Example(Document(text), ((text.index("Arr"), len(text)),)) for text in texts]
    assert values("When was it delivered?", shipment(28), examples) == ["2021-07-28"]


def test_an_answer_is_found_after_thousands_of_other_values():
    text = "".join(f"Reading {number}\n" for number in range(3000)) + "\nFaulty meters: 17\n"
    assert values("How many meters were faulty?", text) == ["17"]


RESULTS = """| Item | 2023 | 2024 |
|---|---|---|
| Revenue | $410 | $455 |
| Costs | $300 | $320 |
"""
ORDERS = """| town | customer | quantity | total |
|---|---|---|---|
| Tolmouth | Alder Pottery | 12 | 1250.50 |
| Skerrow | Heron Cycles | 3 | 310.25 |
| Pellam | Quill Cheeses | 40 | 18400.75 |
"""
# The same, as the readers of CSV, Word and other files write them.
RESULTS_READ = "Item: Revenue; 2023: $410; 2024: $455\n\nItem: Costs; 2023: $300; 2024: $320"
ORDERS_READ = """town: Skerrow; customer: Heron Cycles; quantity: 3; total: 310.25

town: Pellam; customer: Quill Cheeses; quantity: 40; total: 18400.75"""


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        (RESULTS_READ, "What was revenue in 2023? [money]", "410 USD"),
        (RESULTS_READ, "What were the costs in 2024? [money]", "320 USD"),
        (ORDERS_READ, "What is the total for Skerrow? [money]", "310.25"),
        (ORDERS_READ, "What is the quantity for Heron Cycles? [number]", "3"),
        (RESULTS, "What was revenue in 2024? [money]", "455 USD"),
        (RESULTS, "What was revenue in 2023? [money]", "410 USD"),
        (RESULTS, "What were the costs in 2023? [money]", "300 USD"),
        (ORDERS, "What is the total for Heron Cycles? [money]", "310.25"),
        (ORDERS, "What is the total for Tolmouth? [money]", "1250.50"),
        (ORDERS, "What is the quantity for Quill Cheeses? [number]", "40"),
    ],
    ids=lambda argument: "" if "\n" in argument else argument,
)
def test_the_question_names_a_row_and_a_column(text, question, expected):
    [best] = answer(question, text)
    assert (best.value, best.doubt) == (expected, None)


@pytest.mark.parametrize(
    ("text", "question", "doubt"),
    [
        (RESULTS, "What was revenue? [money]", Doubt.RIVALS),
        (ORDERS, "What is the total? [money]", Doubt.RIVALS),
        (RESULTS_READ, "What was revenue? [money]", Doubt.RIVALS),
        (
            "Fee: $900\nFee: $40\n\nPlease send $900 by post.",
            "What is the fee? [money]",
            Doubt.RIVALS,
        ),
        (RESULTS, "What was revenue in 2025? [money]", Doubt.NEAR_MATCH),
        (ORDERS, "What is the total for Birch Pottery? [money]", Doubt.NEAR_MATCH),
        ("Fee: $900", "What is the late fee? [money]", Doubt.NEAR_MATCH),
        ("Due date: 03/04/2020", "What is the due date?", Doubt.NOT_UNDERSTOOD),
    ],
    ids=lambda argument: "" if "\n" in argument else argument,
)
def test_a_value_that_is_not_safe_says_why(text, question, doubt):
    [best] = answer(question, text)
    assert (best.sure, best.doubt) == (False, doubt)


@pytest.mark.parametrize(
    ("text", "question", "doubt"),
    [
        ("Total: $11.48", "What is the total? [money]", Doubt.SCANNED_ONCE),
        ("Total: $11.48\nPaid: $11.48", "What is the total? [money]", None),
        ("Governing law: Oregon", "Which law governs? [place]", None),
    ],
)
def test_digits_from_a_scan_are_sure_only_if_they_were_read_twice(text, question, doubt):
    [best] = find(Question(1, question), [Document(text, scanned=(Scan(0, len(text), 1),))])
    assert best.doubt == doubt


def test_a_papers_references_give_no_value():
    cited = "".join(f"{n}. Ames B. Sleep. J Rest. Retracted 3 May 2001.\n" for n in range(1, 6))
    text = f"{PAPER}\n## References\n\n{cited}"
    found = find(Question(1, "When was it retracted?"), [Document(text)])
    assert "2001-05-03" not in [candidate.value for candidate in found]


def test_the_other_sources_settle_a_date():
    texts = ["Due date: 03/04/2020", *(f"Due date: 05/{day}/2020" for day in range(20, 28))]
    best = find(Question(1, "What is the due date?"), [Document(text) for text in texts])[0]
    assert (best.value, best.sure) == ("2020-03-04", True)


@pytest.mark.parametrize(
    "text",
    [
        "Total (excluding tax): 96.00\n\nTotal with tax: 101.76",
        "Total: 0.00\n\nTotal sales: 101.76",
        "Total; 101.76\n\nPaid; 150.00",
    ],
)
def test_a_total_is_not_a_part_of_it_or_nothing(text):
    assert values("What is the total? [money]", text) == ["101.76"]


def test_an_amount_with_another_right_beside_it_is_unsure():
    [candidate] = answer("What is the total? [money]", "Total: $20.00 $1.20")
    assert candidate.doubt == Doubt.RIVALS


def test_the_only_date_in_a_source_is_offered_as_a_guess():
    text = "Thank you for calling. " * 20 + "Till 4, 24/07/2016 14:21" + " Come again." * 40
    [candidate] = answer("When was it bought? [date]", text)
    assert (candidate.value, candidate.sure) == ("2016-07-24", False)


def test_only_in_a_scan_may_a_word_of_the_question_have_a_wrong_letter():
    text, question = "Tatal: 165.00\n\nCash: 200.00", Question(1, "What is the total? [money]")
    scan = Document(text, scanned=(Scan(0, len(text), 1),))
    assert [each.value for each in find(question, [scan]) if each.chosen] == ["165"]
    assert values(question.text, text) == []


def test_a_stray_dollar_sign_does_not_put_the_month_first():
    text = "Date: 05/12/2016\n\nBag $4 RM 15.90\n\nCash RM 20.00"
    assert values("What is the date? [date]", text) == ["2016-12-05"]


def test_one_name_is_not_sure_to_be_all_of_several():
    text = 'The parties are Acme Widgets, Inc., a firm (the "Seller"), and one buyer, Quenby.'
    [lone] = answer("Who are the parties?", text)
    assert (lone.value, lone.doubt) == ("Acme Widgets, Inc.", Doubt.RIVALS)
