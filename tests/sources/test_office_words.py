"""No word of an office file is lost, and no value leaves its column."""

import io
import struct
import zipfile

import docx
import pptx
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.sources.layout.words import is_faithful
from harness.sources.office.blocks import OfficeText
from harness.sources.office.reader import read_office
from tests.sources.files import paragraphs, place, saved
from tests.sources.office_files import compound_file, old_word, opendocument


def fill(table, rows):
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            table.cell(y, x).text = text


def in_word(rows):
    word = docx.Document()
    fill(word.add_table(len(rows), len(rows[0])), rows)
    return saved(word)


def in_slides(rows):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    fill(shapes.add_table(len(rows), len(rows[0]), 0, 0, 90, 90).table, rows)
    return saved(deck)


def in_workbook(rows):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Stock")
        for y, row in enumerate(rows):
            sheet.write_row(y, 0, row)
    return buffer.getvalue()


def edited(data, old, new):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as before, zipfile.ZipFile(buffer, "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old.encode(), new.encode()))
    return buffer.getvalue()


CELLS = st.sampled_from(["", "", "Yes", "Ash tree", "Total", "Due:", "40", "40", "2024", "(a)"])
TABLES = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), min_size=1, max_size=5)
)


@pytest.mark.parametrize("write", [in_word, in_slides, in_workbook])
@settings(max_examples=20, deadline=None)
@given(rows=TABLES)
def test_every_word_of_a_table_is_laid_out(write, rows):
    document = read_office(write(rows))
    assert is_faithful(document.text, " ".join(map(" ".join, rows)))
    assert not document.gaps


def wrapped(data, tag):
    """Put each such element inside one that the library does not know."""
    data = edited(data, f"<{tag}>", f"<new><{tag}>")
    return edited(data, f"</{tag}>", f"</{tag}></new>")


@pytest.mark.parametrize(
    ("write", "tag", "where", "noun"),
    [
        (in_word, "w:r", "other text", "paragraph"),
        (in_slides, "p:graphicFrame", "slide 1", "paragraph"),
        (in_workbook, "t", 'sheet "Stock"', "cell"),
    ],
)
def test_text_that_the_library_loses_is_restored_and_counted(write, tag, where, noun):
    document = read_office(wrapped(write([["Rope ladder", ""]]), tag))
    assert place(document, "Rope ladder") == where
    assert document.gaps == f"1 {noun} read without its layout"


def record(kind, content, version=0):
    return struct.pack("<HHI", version, kind, len(content)) + content


def old_slides(*saves):
    """A PPT file of one slide, which had each of these texts when it was saved."""
    stream = b""
    for text in saves:
        outline = record(4080, record(1011, struct.pack("<I16x", 2)), 0xF)
        document, start = record(1000, outline, 0xF), len(stream)
        stream += document + record(1006, record(3999, bytes(4)) + record(4008, text), 0xF)
        stream += record(6002, struct.pack("<3I", 2 << 20 | 1, start, start + len(document)))
    return compound_file({"Current User": b"", "PowerPoint Document": stream})


@pytest.mark.parametrize(
    "data",
    [
        old_word(("\x13 IF \x13 PAGE \x141\x15 = 1 \x14Rope\x15 40", b""), ("X", b"\x3c\x08\x01")),
        rb"{\rtf1{\info{\title Old}}{\*\new Odd}\trowd\cellx9\intbl R\'6fpe 40{\v X}\cell\row}",
        old_slides(b"Deleted since", b"Rope 40"),
    ],
    ids=["doc", "rtf", "ppt"],
)
def test_only_what_an_old_file_shows_is_restored(data, monkeypatch):
    monkeypatch.setattr("harness.sources.office.blocks.OfficeText._add_blocks", lambda *_: None)
    document = read_office(data)
    assert (document.text, document.gaps) == ("Rope 40", "1 paragraph read without its layout")


def in_open_sheet(rows):
    cell = '<table:table-cell office:value-type="float" office:value="{0}"><text:p>{0}</text:p>'
    cells = "".join(cell.format(value) + "</table:table-cell>" for value in rows[0])
    sheet = f'<table:table table:name="Stock"><table:table-row>{cells}</table:table-row>'
    return opendocument("spreadsheet", sheet + "</table:table>")


@pytest.mark.parametrize("write", [in_workbook, in_open_sheet])
def test_a_figure_that_the_library_loses_is_restored(write, monkeypatch):
    read = OfficeText._text
    monkeypatch.setattr(OfficeText, "_text", lambda *given: read(*given).replace("40", ""))
    document = read_office(write([[7, 40]]))
    assert (paragraphs(document), document.gaps) == (["7", "40"], "1 cell read without its layout")


@pytest.mark.parametrize("displayed_bytes", [0, 10**6], ids=["as XLSB is read", "as displayed"])
def test_a_figure_that_the_layout_loses_is_restored(displayed_bytes, monkeypatch):
    monkeypatch.setattr("harness.sources.office.reader.MAX_DISPLAYED_BYTES", displayed_bytes)
    monkeypatch.setattr(
        "harness.sources.layout.draft.sheet_lines", lambda rows: [r[0] for r in rows]
    )
    document = read_office(in_workbook([[40, 40]]))
    assert paragraphs(document) == ["40", "40"]
    assert document.gaps.endswith("1 cell read without its layout")


def test_text_that_is_not_shown_is_not_restored():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:B1", "Shown")
        sheet.write("B1", "Covered")
        sheet.write("A2", "Blanked", book.add_format({"num_format": ";;;"}))
        sheet.write("A3", 5, book.add_format({"num_format": ";;;"}))
        sheet.write("A4", 0, book.add_format({"num_format": "0;-0;;@"}))
    document = read_office(buffer.getvalue())
    assert (document.text, document.gaps) == ("Shown", "")


def test_a_text_box_that_is_fixed_to_the_page_is_read():
    box = "<draw:frame><draw:text-box><text:p>Urgent</text:p></draw:text-box></draw:frame>"
    document = read_office(opendocument("text", f"{box}<text:p>Dear Ada</text:p>"))
    assert (paragraphs(document), document.gaps) == (["Urgent", "Dear Ada"], "")


def test_a_comment_on_an_opendocument_slide_is_read():
    page = "<draw:page><office:annotation><text:p>Why?</text:p></office:annotation></draw:page>"
    document = read_office(opendocument("presentation", page))
    assert (place(document, "Why?"), document.gaps) == ("slide 1, comments", "")


def test_a_table_in_old_slides_is_read_by_row():
    def cell(text, left, top, width=1):
        anchor = record(0xF00F, struct.pack("<4i", left, top, left + width, top + 1))
        box = record(3999, bytes([4, 0, 0, 0])) + record(4008, text.encode())
        return record(0xF004, anchor + record(0xF00D, box, 0xF), 0xF)

    rows = [["To", "Adult", "Child"], ["Ely", "4", "4"], ["Ware", "", "2"], ["Diss", "6", "3"]]
    shapes = [record(0xF004, record(0xF122, struct.pack("<HI", 0x39F, 1)), 0xF)]
    shapes += [cell(text, x, y) for y, row in enumerate(rows) for x, text in enumerate(row)]
    shapes.append(cell("No dogs", 0, 4, width=3))
    slide = record(1006, record(0xF003, b"".join(shapes), 0xF), 0xF)
    data = compound_file({"Current User": b"", "PowerPoint Document": slide})
    assert paragraphs(read_office(data))[1:] == [
        "To: Ely; Adult: 4; Child: 4",
        "To: Ware; Child: 2",
        "To: Diss; Adult: 6; Child: 3",
        "No dogs",
    ]
