"""What a reading call tells the model, and the reply's parts on their way to the cell."""

from harness.core.questions import Question
from harness.models.briefing import word_briefing
from harness.research.model import prompt
from tests.models.server import answers, item

INVOICE = """\
The service starts on 14 February 2021 and lasts 18 months, unless renewed.

Towing costs 400 EUR per month.

Towing costs 400 EUR per month.
"""


def request(*questions):
    return prompt.request(word_briefing("A goal", (), "", 10_000), questions, "a.txt", (), 500)


def item_schema(*questions):
    entry = request(*questions).schema["properties"]["answers"]["items"]
    return entry["properties"]["items"]["items"]["properties"]


def test_a_question_is_sent_with_its_name_its_form_and_its_instructions():
    question = Question(1, "When does it end? [date]", "Expiry", "Count from\nthe start.")
    assert request(question).instructions.endswith(
        "Q1: When does it end? (Column: Expiry) Answer with a date, as YYYY-MM-DD."
        " Instructions: Count from the start."
    )


def test_the_schema_has_choices_and_fields_only_where_they_are_asked_for():
    choice, rows = Question(1, "Paid? [yes|no]"), Question(2, "Lines? [rows: what, cost money]")
    assert list(item_schema(choice)) == ["cites", "working", "value", "caveat", "near"]
    assert item_schema(choice)["cites"]["items"] == {"type": "integer"}
    assert item_schema(choice)["value"]["enum"] == ["", "yes", "no"]
    assert item_schema(choice, rows)["value"] == {"type": "string"}
    assert item_schema(choice, rows)["fields"]["required"] == ["what", "cost"]
    assert "cost (an amount, in digits, with its currency)" in request(rows).instructions


def test_caveats_working_and_rows_reach_the_cells(research, server, model):
    working, blank = "2021-02-14 + 18 months", {"service": "", "amount": ""}
    row = {"service": "towing", "amount": "400 EUR"}
    server.script.append(
        answers(
            Q1=[item("2022-08-14", 1, working=working, caveat="unless renewed", fields=blank)],
            Q2=[item("", n, fields=row, caveat="per month") for n in (2, 3)],
        )
    )
    rows = "Lines? [rows: service, amount money]"
    run = research([INVOICE], question="When does it end? [date]", ask=[rows], model=model)
    run.finish()
    end, lines = run.table().rows[0].cells
    assert (end.state, end.items[0].text) == ("found", "2022-08-14 (unless renewed)")
    assert end.items[0].working == working
    assert (lines.state, [each.fields for each in lines.items]) == ("found", [row, row])
    assert "Goal: When does it end?" not in server.readings[0].text
    assert run.verify() == []
