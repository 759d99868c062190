"""Workbooks and Word documents, read back as their programs would read them."""

import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import docx
import openpyxl
import pytest
from docx.enum.section import WD_ORIENT

from harness.reporting import word, xlsx
from harness.reporting.blocks import Banner, Bullets, Cite, Heading, Listing, Quote, Table
from harness.reporting.xlsx import Entry, Jump, Sheet, SheetColumn

FOREIGN = [
    ("=1+1", "=1+1"),
    ("{=1+1}", "{=1+1}"),
    ("007", "007"),
    ("javascript:alert(1)", "javascript:alert(1)"),
    ("http://example.invalid", "http://example.invalid"),
    ("<r><t>a & b</t></r>", "<r><t>a & b</t></r>"),
    ("a\x00\x1b\u202e\uffff\udc80", r"a\x00\x1b\u202e\uffff\udc80"),
]


def written(*entries, title="Title", notes=(), head="Head"):
    """The sheet that holds these entries down its first column."""
    rows = [[entry, ""] for entry in entries]
    sheet = Sheet("One", notes, [SheetColumn(head, 20), SheetColumn("Other", 20)], rows)
    return openpyxl.load_workbook(io.BytesIO(xlsx.render(title, [sheet])))["One"]


@pytest.mark.parametrize(("text", "shown"), FOREIGN)
def test_text_stays_text_all_over_a_workbook(text, shown):
    linked = Entry(text, link=Jump("One", 0, tip=text))
    sheet = written(text, linked, title=text, notes=[text, Banner(text)], head=text)
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(shown, "s")] * 6
    assert [cell.hyperlink.tooltip for cell in sheet["A"] if cell.hyperlink] == [shown]
    assert sheet.parent.properties.title == shown


@pytest.mark.parametrize(
    ("value", "held"),
    [
        (date(2014, 5, 20), datetime(2014, 5, 20)),
        (date(1899, 12, 31), "1899-12-31"),
        (Decimal("-12.5"), -12.5),
        (Decimal("1234567890123456789"), "1234567890123456789"),
    ],
)
def test_a_value_that_excel_cannot_hold_exactly_is_text(value, held):
    shown_as = "yyyy-mm-dd" if isinstance(value, date) else "General"
    assert written(Entry(str(value), value, shown_as))["A3"].value == held


def test_a_text_too_long_for_a_cell_shows_that_it_was_cut():
    assert written("😀" * 20_000)["A3"].value == "😀" * 16_383 + "…"


def test_links_lead_only_to_files_and_the_web(tmp_path):
    file = tmp_path / "a #1 100%.pdf"
    links = [file, "https://h.invalid/a b", "javascript://%0Aalert(1)", "http://h/" + "a" * 3000]
    cells = written(*(Entry("name", link=link) for link in links))["A"][2:]
    assert [cell.value for cell in cells] == ["name"] * 4
    assert [cell.hyperlink and cell.hyperlink.target for cell in cells] == [
        f"FILE://{tmp_path}/a%20%231%20100%25.pdf",
        "https://h.invalid/a%20b",
        None,
        None,
    ]


def test_cells_past_the_limit_on_links_keep_their_text(monkeypatch):
    monkeypatch.setattr(xlsx, "MOST_LINKS", 2)
    cells = written(*[Entry("name", link="http://h.invalid")] * 3)["A"][2:]
    assert [(c.value, bool(c.hyperlink)) for c in cells[1:]] == [("name", True), ("name", False)]


@pytest.mark.parametrize(("text", "shown"), FOREIGN)
def test_text_stays_text_all_over_a_word_document(text, shown):
    blocks = [
        Heading(text, 1),
        Banner(text),
        Bullets([text]),
        Listing(text),
        Table([text], [[text]]),
    ]
    file = io.BytesIO(word.render(text, blocks, [Quote("F1", text, text)]))
    document = docx.Document(file)
    assert [paragraph.text for paragraph in document.paragraphs[:4]] == [shown] * 4
    assert [cell.text for cell in document.tables[0].column_cells(0)] == [shown] * 2
    assert document.paragraphs[-1].text == f"[F1] {shown}\n“{shown}”"
    assert document.core_properties.title == shown
    assert b"External" not in zipfile.ZipFile(file).read("word/_rels/document.xml.rels")


def test_the_parts_of_a_wide_table_are_about_equal():
    table = Table(["Step", "Source", *"ABCDEF"], [["S01", "lease.pdf", *["word " * 40] * 6]])
    document = docx.Document(io.BytesIO(word.render("", [table])))
    assert [len(part.columns) for part in document.tables] == [5, 5]


def test_a_wide_table_is_turned_and_split_with_each_rows_name_repeated():
    questions = [f"Q{number}" for number in range(1, 13)]
    row = ["S01", "lease.pdf", *[("word " * 40, Cite("F1"))] * 12]
    blocks = [Heading("Title", 1), Heading("Sources"), Table(["Step", "Source", *questions], [row])]
    document = docx.Document(io.BytesIO(word.render("t" * 300, blocks)))
    page = document.sections[-1]
    assert next(page.iter_inner_content()).text == "Title"
    assert page.orientation == WD_ORIENT.LANDSCAPE
    heads = [[cell.text for cell in table.rows[0].cells] for table in document.tables]
    assert len(heads) > 1 and all(head[:2] == ["Step", "Source"] for head in heads)
    assert [name for head in heads for name in head[2:]] == questions
    for table in document.tables:
        assert sum(column.width for column in table.columns) < page.page_width - page.left_margin
