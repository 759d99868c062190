"""Caveats, working, rivals and rows: how they are shown, exported and corrected."""

import io
import json

import docx
import openpyxl
import pytest

from harness import Item, UsageError
from tests.models.fixtures import research, server
from tests.research.report.test_exports import rows
from tests.research.table import fees

__all__ = ["research", "server"]

KEPT = [
    "400 EUR (per month)",
    "perpetual",
    "(computed: 2021-02-14 + 18 months)",
    "service: towing, amount: 400 EUR (each call)",
    "cleaning (weekly)",
    "there are rival answers",
    fees.LONG,
]


@pytest.fixture
def run(research, server):
    return fees.read(research, server)


def cell(run, number):
    return run.row("S01").cells[number - 1]


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_json_gives_caveats_working_rows_and_doubts(run, cockpit):
    rent, licence, end, law, charges, listed = lines(cockpit("table", "--json").stdout)
    assert (rent["values"], rent["caveats"], rent["name"]) == (["400 EUR"], ["per month"], "")
    assert (licence["values"], licence["caveats"]) == ([""], ["perpetual"])
    assert (end["values"], end["working"]) == (["2022-08-14"], "2021-02-14 + 18 months")
    assert (listed["values"], listed["caveats"]) == ([fees.LONG, "cleaning"], ["", "weekly"])
    assert {each["state"] for each in (rent, licence, end, listed)} == {"found"}
    assert (law["state"], law["doubt"]) == ("unsure", "there are rival answers")
    assert charges["rows"][0] == {"service": "towing", "amount": "400 EUR"}
    assert charges["state"] == "unsure"
    assert "do not state 99" in charges["doubt"]


def test_every_page_keeps_the_whole_meaning(run):
    tables = docx.Document(io.BytesIO(run.export("docx"))).tables
    word = " ".join(c.text for table in tables for row in table.rows for c in row.cells)
    for page in (run.report(), run.report("html"), run.report("csv", table=True), word):
        assert [words for words in KEPT if words not in page] == []
    assert run.verify() == []


def test_the_printed_table_keeps_caveats_and_says_why_a_cell_is_unsure(run, cockpit):
    printed = cockpit("table").stdout
    assert all(
        word in printed for word in ("month)", "perpetual", "(computed:", "rival", "gaskets")
    )


def test_a_tally_says_how_many_values_have_a_caveat(run):
    table = run.table()
    rent, licence, *_, listed = map(table.tally, table.questions)
    assert rent == "400 EUR in 1, not mentioned in 0, not read 0; 1 with a caveat"
    assert licence == "perpetual in 1, not mentioned in 0, not read 0"
    assert listed.startswith("a list in 1,")


def test_a_finding_names_the_items_that_rest_on_it(run):
    [rent] = [row for row in lines(run.folder.findings.read_text()) if row["question"] == "Q1"]
    assert rent["items"] == [
        {"value": "400 EUR", "caveat": "per month", "working": "", "fields": {}}
    ]


def test_the_workbook_has_caveats_beside_numbers_and_a_sheet_of_rows(run):
    book = openpyxl.load_workbook(io.BytesIO(run.export("xlsx")))
    [table] = rows(book["Table"]).values()
    assert (table["Q1. What is the rent?"].value, table["Q1 caveat"].value) == (400, "per month")
    assert table["Q2. When does the licence end?"].value == "perpetual"
    assert table["Q3 working"].value == "2021-02-14 + 18 months"
    towing, storage = rows(book["Q5 rows"]).values()
    shown = [towing[head].value for head in ("amount", "amount currency", "Caveat", "Quote")]
    assert shown == [400, "EUR", "each call", "Towing costs EUR 400 for each call."]
    assert storage["State"].value.startswith("unsure: its passages do not state 99")
    assert [row["Entry"].value for row in rows(book["Q6 rows"]).values()] == [fees.LONG, "cleaning"]
    assert "400 EUR (per month)" in [row["Value"].value for row in rows(book["Evidence"]).values()]


def test_rows_are_printed_a_line_each_with_their_own_states(run, cockpit):
    printed = " ".join(cockpit("table", "--rows", "Q5").stdout.split())
    assert "1 towing 400 EUR each call found" in printed
    assert "2 storage 99 EUR unsure: its passages" in printed
    towing, storage = lines(cockpit("table", "--rows", "Q5", "--json").stdout)
    assert (towing["row"], towing["state"], storage["state"]) == (1, "found", "unsure")
    assert set(towing["findings"]).isdisjoint(storage["findings"])


def test_a_person_sets_a_caveat_with_a_value_or_in_its_place(run, cockpit):
    quotes = [cell(run, number).quote for number in (1, 3, 4)]
    assert cockpit("set", "S01", "Q1", "EUR 450", "--caveat", "at least").returncode == 0
    assert cockpit("set", "S01", "Q3", "--caveat", "blacked out").returncode == 0
    run.set("S01", "Q4", [Item("Delaware", "the lease"), Item("Texas", "the garage")])
    shown = [cell(run, number).answer for number in (1, 3, 4)]
    assert shown == [
        "450 EUR (at least)",
        "blacked out",
        "Delaware (the lease); Texas (the garage)",
    ]
    assert {cell(run, number).state for number in (1, 3, 4)} == {"found"}
    assert run.verify() == []
    assert [cell(run, number).quote for number in (1, 3, 4)] == quotes
    assert {cell(run, number).quote_by for number in (1, 3, 4)} == {"model"}


def test_the_words_around_a_typed_value_become_its_caveat(run):
    run.set("S01", "Q1", "at least EUR 5", caveat="in winter")
    run.set("S01", "Q5", "amount=EUR 90 per day", row=2)
    assert cell(run, 1).answer == "5 EUR (at least; in winter)"
    assert cell(run, 5).items[1].text == "service: storage, amount: 90 EUR (amount: per day)"


def test_confirming_or_qualifying_a_value_keeps_its_meaning(run):
    run.set("S01", "Q3", "2022-08-14", caveat="unless renewed")
    assert cell(run, 3).text == "2022-08-14 (unless renewed) (computed: 2021-02-14 + 18 months)"
    before = [each.answer for each in run.row("S01").cells]
    run.confirm("S01")
    assert [each.answer for each in run.row("S01").cells] == before
    assert {each.state for each in run.row("S01").cells} == {"found"}
    assert run.verify() == []


def test_correcting_one_row_does_not_vouch_for_another(run, cockpit):
    run.set("S01", "Q5", {"service": "towing | recovery"}, row=1)
    assert (cell(run, 5).state, cell(run, 5).needs_review) == ("unsure", True)
    assert cockpit("set", "S01", "Q5", "--row", 2, "amount=EUR 90").returncode == 0
    assert (cell(run, 5).state, cell(run, 5).caveats) == ("found", ("each call", ""))
    assert cell(run, 5).rows[1] == {"service": "storage", "amount": "90 EUR"}
    assert [item.findings[0].quote[:7] for item in cell(run, 5).items] == ["Towing ", "Storage"]
    run.set("S01", "Q5", r"wash \| wax | 5 USD", row=3)
    run.set("S01", "Q5", row=1, none=True)
    assert [row["service"] for row in cell(run, 5).rows] == ["storage", "wash | wax"]
    assert run.verify() == []


def test_a_wrong_row_names_its_cause_and_changes_nothing(run):
    before = run.table()
    for question, value, row, cause in [
        ("Q5", "amount=5 EUR", 4, "there is no row 4"),
        ("Q5", "amount=5 EUR", 0, "there is no row 0"),
        ("Q5", "towing", 1, "write “service \\| amount”"),
        ("Q5", {"price": "5 EUR"}, 1, "has no field “price”"),
        ("Q5", "amount=plenty", 1, "“plenty” is not clearly one"),
        ("Q1", "5 EUR", 1, "neither rows nor a list"),
        ("Q1", {"amount": "5 EUR"}, None, "does not ask for rows"),
        ("Q2", "perpetual", None, "as a caveat"),
        ("Q3", "two years after 1996-01-01", None, "as a caveat"),
    ]:
        with pytest.raises(UsageError, match=cause):
            run.set("S01", question, value, row=row)
    assert run.table() == before
