"""A sheet's cells read as they are displayed, in rows that keep their numbers."""

import io
from zipfile import ZipFile

import pytest
import xlsxwriter
import xlwt

from harness.sources.office.reader import read_office
from tests.sources.files import paragraphs, place, saved, zipped
from tests.sources.office_files import opendocument

HEADER = ["Region", "Code", "Share", "Area"]


def xlsx():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet("Sales")
        sheet.write_row("B3", HEADER)
        sheet.merge_range("B4:B6", "Coast")
        sheet.write_column("C4", [1, 2, 3])
        sheet.write_column("D4", [0.1, 0.2, 0.25], book.add_format({"num_format": "0%"}))
        sheet.write("E4", 30, book.add_format({"font_strikeout": True}))
        sheet.write_rich_string("E6", "10", book.add_format({"font_script": 1}), "6")
        sheet.set_row(4, options={"hidden": True})
        sheet.set_column("C:C", options={"hidden": True})
        book.add_worksheet("Old").hide()
    return buffer.getvalue()


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for column, name in enumerate(HEADER, 1):
        sheet.write(2, column, name)
    sheet.write_merge(3, 5, 1, 1, "Coast")
    for row, share in enumerate([0.1, 0.2, 0.25], 3):
        sheet.write(row, 2, row)
        sheet.write(row, 3, share, xlwt.easyxf(num_format_str="0%"))
    sheet.write(3, 4, 30, xlwt.easyxf("font: struck_out on"))
    sheet.write_rich_text(5, 4, ["10", ("6", xlwt.easyfont("escapement superscript"))])
    sheet.row(4).hidden = sheet.col(2).hidden = True
    book.add_sheet("Old").visibility = 1
    return saved(book)


def cell(text, settings=""):
    return f"<table:table-cell {settings}><text:p>{text}</text:p></table:table-cell>"


def ods():
    empty, covered = "<table:table-cell/>", "<table:covered-table-cell/>"
    struck = 'table:style-name="struck" office:value-type="float" office:value="30"'
    coast = cell("Coast", 'table:number-rows-spanned="3"')
    power = cell('10<text:span text:style-name="up">6</text:span>')
    rows = [
        ('table:number-rows-repeated="2"', ""),
        ("", "".join(map(cell, HEADER))),
        ("", coast + cell(1) + cell("10%") + cell(30, struck)),
        ('table:visibility="collapse"', covered + cell(2) + cell("20%")),
        ("", covered + cell(3) + cell("25%") + power),
        ('table:number-rows-repeated="1048570"', ""),
    ]
    return opendocument(
        "spreadsheet",
        '<table:table table:name="Sales"><table:table-column table:number-columns-repeated="2"/>'
        '<table:table-column table:visibility="collapse"/>'
        + "".join(f"<table:table-row {own}>{empty}{cells}</table:table-row>" for own, cells in rows)
        + '</table:table><table:table table:style-name="hidden"/>',
    )


@pytest.mark.parametrize("build", [xlsx, xls, ods])
def test_a_sheet_reads_as_it_is_displayed(build):
    document = read_office(build())
    assert paragraphs(document) == [
        "Region; Share; Area",
        "Region: Coast; Share: 10%",
        "Region: Coast; Share: 25%; Area: 10⁶",
    ]
    assert place(document, "25%") == 'sheet "Sales", row 6'
    assert document.gaps == "; ".join(
        f"1 hidden {noun} not read" for noun in ("sheet", "row", "column")
    )


def xlsx_with_a_formula():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet().write_formula("A1", "=SUM(B2:B4)", value="")
    return buffer.getvalue()


def ods_with_a_formula():
    row = (
        '<table:table-row><table:table-cell table:formula="of:=SUM([.B2:.B4])"/></table:table-row>'
    )
    return opendocument("spreadsheet", f"<table:table>{row}</table:table>")


@pytest.mark.parametrize("build", [xlsx_with_a_formula, ods_with_a_formula])
def test_a_formula_with_no_stored_value_is_shown_and_noted(build):
    document = read_office(build())
    assert (document.text, document.gaps) == ("=SUM(B2:B4)", "1 formula with no stored value")


def test_a_workbook_too_large_to_display_gives_its_values_and_says_so(monkeypatch):
    monkeypatch.setattr("harness.sources.office.reader.MAX_DISPLAYED_BYTES", 100)
    document = read_office(xlsx())
    assert place(document, "Share: 0.25") == 'sheet "Sales", row 6'
    assert document.gaps.startswith("read as stored values")


def test_what_lies_over_the_cells_is_read():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet("Plan")
        sheet.insert_textbox("B2", "Gate code 7312")
        sheet.write_comment("A1", "Ask Ada")
    document = read_office(buffer.getvalue())
    assert paragraphs(document) == ["Gate code 7312", "A1: Ask Ada"]
    assert place(document, "Ask") == 'sheet "Plan", comments'


def test_a_line_break_in_a_text_box_parts_its_words():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet().insert_textbox("B2", "Gate 73|12 keys")
    with ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    drawing = "xl/drawings/drawing1.xml"
    parts[drawing] = parts[drawing].replace(b"|", b"</a:t></a:r><a:br/><a:r><a:t>")
    assert paragraphs(read_office(zipped(parts))) == ["Gate 73 12 keys"]
