"""A cell is given under its own column's name, or under none."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.sources.layout.draft import Draft
from harness.sources.layout.pages import reflow
from harness.sources.layout.tables import Merged, sheet_lines, table_lines
from harness.sources.records import read_csv


def cells(row):
    """A "<" stands for a cell that is merged with the one before."""
    found = []
    for cell in row.split(","):
        found.append(Merged(found[-1]) if cell == "<" else cell)
    return found


def last_row(text, header_rows=None):
    draft = Draft()
    draft.add_table(map(cells, text.split("/")), header_rows)
    return draft.finish().text.split("\n\n")[-1]


INVOICE = "Item,Count,Price,Amount/Rope,2,3,6/Tarp,3,4,12/"
EITHER = [
    ("Item,Cost/Coach,700/Lunch,120", "Item: Lunch; Cost: 120"),
    ("Tenant,Ash Ltd/Premises,Unit 4/Rent,950 euros", "Rent; 950 euros"),
    ("Tenant,Ash Ltd/Term,3 years/Rent,950 euros", "Rent; 950 euros"),
    ("Tenant,Ash Ltd/Landlord,Elm Ltd", "Landlord; Elm Ltd"),
    ("Nuts,25,25,3/Bolts,40,40,0", "Bolts; 40; 40; 0"),
    ("Rope,40,6/Tarp,,19", "Tarp; ; 19"),
    ("Rope,,40,6/,,12,", "; 12"),
    ("Cover,Basic,Premium/Towing,Yes,Yes/Car,,Yes", "Cover: Car; Premium: Yes"),
    (INVOICE + ",,Total due:,18", "Total due: 18"),
    (INVOICE + ",,Versand,4", "Versand: 4"),
    (INVOICE + ",,VAT 20%,3", "VAT 20%: 3"),
    (INVOICE + ",VAT,20%,3", "VAT: 20% 3"),
    (INVOICE + "Thank you,,Total,18", "Thank you; Total: 18"),
    (INVOICE + "Total,5,,18", "Total; Count: 5; Amount: 18"),
    (INVOICE + "Nails,,Free,0", "Item: Nails; Price: Free; Amount: 0"),
    ("Rent,950/Deposit,1900", "Deposit; 1900"),
    ("Tenant,Ash,Agent,Elm/Use,Shop,Term,3 years/Rent,950,Floor,Top", "Rent; 950; Floor; Top"),
    ("Rope,40,6/Tarp,12,19", "Tarp; 12; 19"),
    ("Town,2023,2024/Ely,4,5", "Town: Ely; 2023: 4; 2024: 5"),
    ("Stock,Stock,Stock/Item,Kind,Left/Rope,Hemp,4", "Item: Rope; Kind: Hemp; Left: 4"),
    ("Item,Kind,Left/Rope,Hemp,4/No,No,No", "Item: No; Kind: No; Left: No"),
    (
        "To,May,May,June,June/To,Adult,Child,Adult,Child/Ely,1,2,3,4",
        "To: Ely; May Adult: 1; May Child: 2; June Adult: 3; June Child: 4",
    ),
    (
        "To,May,,June,/,Adult,Child,Adult,Child/Ely,1,2,3,4",
        "To: Ely; May Adult: 1; May Child: 2; June Adult: 3; June Child: 4",
    ),
]
STOCK = "Item,Left,Price/Rope,40,6/Tarp,12,19/"


@pytest.mark.parametrize(("table", "expected"), EITHER)
def test_a_header_is_judged(table, expected):
    assert last_row(table) == expected


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Tenant,Ash,</Use,Shop,</Rent,950,<", "Rent; 950"),
        ("Item,Kind,Left/Rope,Hemp,4/Sold out,<,<", "Sold out"),
        ("To,Adult,Child/Ely,4,2/Ware,3,<", "To: Ware; Adult: 3; Child: 3"),
        (INVOICE + "Total,<,<,18", "Total: 18"),
    ],
)
def test_only_merged_cells_are_joined(table, expected):
    assert last_row(table) == expected


def test_a_declared_header_is_believed():
    assert last_row("Name,Town/Ada,Ely", 1) == "Name: Ada; Town: Ely"
    assert last_row("To,May,May/To,Adult,Child/Ely,1,2", 1) == "To: Ely; May Adult: 1; May Child: 2"
    assert last_row("Item,Cost/Coach,700", 0) == "Coach; 700"


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        *EITHER,
        ("Name,Town,Trade/Ada,Ely,Smith", "Name: Ada; Town: Ely; Trade: Smith"),
        ("Name,Town,Trade//Ada,Ely,Smith/", "Name: Ada; Town: Ely; Trade: Smith"),
        (STOCK + "/Van,Fuel,Miles/Heron,Diesel,48", "Van: Heron; Fuel: Diesel; Miles: 48"),
        (STOCK + "Van,Fuel,Miles/Heron,Diesel,48", "Van: Heron; Fuel: Diesel; Miles: 48"),
        (STOCK + "Fleet/Van,Fuel,Miles/Heron,Diesel,48", "Van: Heron; Fuel: Diesel; Miles: 48"),
        (STOCK + "/Keeper,Ada/Town,Ely", "Town; Ely"),
        (STOCK + "/Nails,3,1", "Item: Nails; Left: 3; Price: 1"),
        (STOCK + "Oil,none,none/Nails,3,1", "Item: Nails; Left: 3; Price: 1"),
    ],
)
def test_a_sheet_may_hold_several_tables(sheet, expected):
    assert read_csv(sheet.replace("/", "\n").encode()).text.split("\n\n")[-1] == expected


CELLS = st.sampled_from(["", "", "Ash", "Elm", "Oak", "7", "2024", "(a)"])


@given(st.lists(st.lists(CELLS, max_size=5), max_size=8), st.sampled_from([None, 0, 1, 2]))
def test_no_cell_is_lost_from_its_row(rows, header_rows):
    for lines in (table_lines(rows, header_rows), sheet_lines(rows)):
        for row, line in zip(rows, lines, strict=True):
            assert all(cell in line for cell in row)


@given(st.lists(st.lists(st.sampled_from(["", "7", "40"]), min_size=4, max_size=4), max_size=6))
def test_a_value_without_a_name_can_be_counted_to_its_column(rows):
    rows = [["1", "2", "3", "4"], *rows]
    for row, line in zip(rows, table_lines(rows, 0), strict=True):
        assert [*line.split("; "), "", "", ""][:4] == row


def test_a_sparse_first_row_keeps_its_shape():
    assert read_csv(b"Car,,,9\nVan,1,2,3\nBus,4,5,6").text.startswith("Car; ; ; 9\n")


def test_a_table_under_another_gets_its_own_names():
    draft = Draft()
    stock = [["Item", "Count", "Price"], ["Rope", "40", "6"], ["Tarp", "12", "19"]]
    vans = [["Van", "Fuel", "Miles"], ["Heron", "Diesel", "48200"], ["Plover", "Petrol", "91750"]]
    draft.add_table([*stock, ["", "", ""], *vans])
    assert draft.finish().text.endswith("Van: Plover; Fuel: Petrol; Miles: 91750")


def test_printed_rows_of_figures_are_not_run_together():
    rows = ["Skerrow and the outer islands 18 9 14 7", "Tolmouth by way of the bay 26 13 22 11"]
    assert reflow(["\n".join(rows)]).text.split("\n\n") == rows
