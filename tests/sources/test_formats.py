"""Each format gives clean paragraphs with locators, or its reason."""

import datetime
import json
import struct

import docx
import openpyxl
import pptx
import pytest

from harness.core.documents import Document, Unreadable
from tests.sources.files import paragraphs, pdf, place, saved, zipped

TABLE = [["name", "year"], ["Ada", "1843"]]
ROW = "name: Ada; year: 1843"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


def fill(table):
    for row, values in enumerate(TABLE):
        for column, value in enumerate(values):
            table.cell(row, column).text = value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_markdown_keeps_its_lines_and_starts_past_its_front_matter(convert, encoding):
    text = "---\ntitle: Café\n---\nOne\nsentence.\n"
    document = await convert("a.md", text.replace("\n", "\r\n").encode(encoding))
    assert document == Document(text, body=text.index("One"))
    assert place(document, "sentence") == "line 5"


async def test_prose_between_two_rules_is_not_front_matter(convert):
    assert (await convert("a.md", b"---\nIt failed in March.\n---\nMore.")).body == 0


@pytest.mark.parametrize("name", ["a.py", "Makefile", "a.txt"])
async def test_any_text_is_read_and_may_be_empty(convert, name):
    assert await convert(name, b"x = 1\n") == Document("x = 1\n")
    assert await convert(name, b"") == Document("")


async def test_big_text_reads_like_small_text(convert):
    text = "---\na: b\n---\n" + "One more line of text.\n" * 20_000
    assert await convert("a.txt", text.encode() + b"\0") == Document(text, body=13)


async def test_word_gives_headings_tables_and_tracked_changes(convert):
    word = docx.Document()
    word.add_paragraph("Preface\ttext.")
    word.add_heading("People")
    fill(word.add_table(2, 2))
    paragraph = word.add_paragraph("Pay ")._p
    for change, tag, text in (("del", "delText", "never"), ("ins", "t", "now")):
        xml = f"<w:{change} {docx.oxml.ns.nsdecls('w')}><w:r><w:{tag}>{text}</w:{tag}></w:r>"
        paragraph.append(docx.oxml.parse_xml(f"{xml}</w:{change}>"))
    word.sections[0].footer.paragraphs[0].text = "Draft"
    document = await convert("a.docx", saved(word))
    assert paragraphs(document) == [
        "Preface text.",
        "People",
        "name; year",
        ROW,
        "Pay now",
        "Draft",
    ]
    places = [place(document, phrase) for phrase in ("Preface", ROW, "Draft")]
    assert places == ["paragraph 1", 'heading "People"', "footer"]


async def test_slides_give_groups_tables_and_notes(convert):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[6]) for _ in range(2))
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped."
    fill(second.shapes.add_table(2, 2, 0, 0, 9, 9).table)
    second.notes_slide.notes_text_frame.text = "Say this."
    document = await convert("a.pptx", saved(deck))
    places = [place(document, phrase) for phrase in ("Grouped.", ROW, "Say this.")]
    assert places == ["slide 1", "slide 2", "slide 2, notes"]


async def test_a_sheets_row_keeps_its_names_and_its_number(convert):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("People")
    for row in (
        [],
        ["A title"],
        ["name", "year", "seen"],
        ["Ada", 1843, datetime.date(2024, 3, 1)],
    ):
        sheet.append(row)
    document = await convert("a.xlsx", saved(book))
    assert paragraphs(document)[-1] == f"{ROW}; seen: 2024-03-01"
    assert place(document, ROW) == 'sheet "People", row 4'


async def test_a_book_is_read_in_the_order_of_its_spine(convert):
    book = {
        "META-INF/container.xml": '<c><rootfile full-path="b/x.opf"/></c>',
        "b/x.opf": '<p><item id="a" href="a%201.html"/><item id="z" href="z.html"/>'
        '<itemref idref="z"/><itemref idref="a"/></p>',
        "b/a 1.html": "<h1>End</h1><p>Last.</p>",
        "b/z.html": '<?xml version="1.0"?><html><head><title/></head><p>First.</p></html>',
    }
    document = await convert("a.epub", zipped(book))
    assert paragraphs(document) == ["First.", "End", "Last."]
    assert place(document, "Last") == 'section 2, heading "End"'
    book["META-INF/encryption.xml"] = '<e><CipherReference URI="b/z.html"/></e>'
    with pytest.raises(Unreadable, match="DRM"):
        await convert("a.epub", zipped(book))


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<nav>Home</nav><script>x()</script><p>A <b>bo</b>ld\n\nmove.", ["A bold move."]),
        ("<div role=navigation>Home</div>One<br>line<br><br>Two", ["One line", "Two"]),
        ("<p>In</p></body></html><p>After &amp; on", ["In", "After & on"]),
        ("<pre>a\nb\n\nc</pre>", ["a b", "c"]),
        ("<table><tr><th>name<th>year<tr><td>Ada<td>1843</table>", ["name; year", ROW]),
        (
            "<table><tr><th>a<th>b<tr><td rowspan=2>x<td>1<tr><td>2</table>",
            ["a; b", "a: x; b: 1", "a: x; b: 2"],
        ),
        ("<table><tr><th>Born<td>1815<tr><th>Died<td>1852</table>", ["Born: 1815", "Died: 1852"]),
        ("<table><tr><td>(a)<td>Pay.<tr><td>(b)<td>Go.</table>", ["(a) Pay.", "(b) Go."]),
        ("<table><p>Stray</p><tr><td>a<td>b</table>", ["Stray", "a", "b"]),
        pytest.param("<font><p>Old" * 3000, ["Old"] * 3000, id="unclosed fonts"),
        ("", [""]),
    ],
)
async def test_html_gives_its_content(convert, html, expected):
    assert paragraphs(await convert("a.html", html.encode())) == expected


async def test_a_url_is_read_by_its_content_and_media_type(convert):
    page = await convert("http://h/a.md?x=1", b"<h2>Top</h2>Text", "text/html; charset=utf-8")
    assert place(page, "Text") == 'heading "Top"'
    assert (await convert("http://h/get", pdf(["Hello."]), "text/html")).text == "Hello."


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("name,year\nAda,1843", 2),
        ("name;year\r\nAda;1843\r\nA, B;1,5\r\n", 2),
        ("name\tyear\nAda\t1843\n", 2),
        ("\ufeffsep=|\nname|year\nAda|1843\n", 2),
        ('People,\n\n"name", "year"\n"two\nlines",1\nAda,1843,\n', 5),
        ('People,\n\n"name", "year"\n"two\nlines",1\n\x1b[32mAda\x1b[0m,1843,\n', 5),
    ],
)
async def test_a_csv_row_keeps_its_names_however_it_was_saved(convert, text, row):
    document = await convert("a.csv", text.encode())
    assert ROW in paragraphs(document)
    assert place(document, ROW) == f"row {row}"


@pytest.mark.parametrize(
    ("name", "text", "locator"),
    [
        ("a.json", '{"people": [{}, {"name": "Ada\\ud800", "year": 1843}]}', "$.people[1]"),
        ("a.jsonl", '{"a": null}\n\n{"name": "Ada", "year": 1843}\n', "line 3"),
        ("a.json", f"// a comment\n\n{ROW}", "line 3"),
        ("a.ipynb", json.dumps({"nbformat": 4, "cells": [{"source": [ROW]}]}), "cell 1"),
    ],
)
async def test_a_json_record_is_a_paragraph(convert, name, text, locator):
    document = await convert(name, text.encode())
    assert ROW in paragraphs(document)
    assert place(document, ROW) == locator


def claiming_two_gigabytes():
    package = bytearray(zipped({"word/document.xml": "x"}))
    struct.pack_into("<I", package, package.index(b"PK\x01\x02") + 24, 2_000_000_000)
    return bytes(package)


UNREADABLE = {
    "scan.pdf": (pdf([]), "it has no text layer"),
    "locked.pdf": (pdf(["x"], locked=True), "it needs a password"),
    "cut.pdf": (pdf(["x"])[:40], "it is damaged"),
    "empty.pdf": (b"", "it is empty"),
    "words.docx": (b"Just words.", "it is not a valid DOCX file"),
    "cut.docx": (zipped({"a": "b"})[:20], "it is damaged"),
    "locked.docx": (
        COMPOUND_FILE + "EncryptedPackage\0".encode("utf-16-le"),
        "it needs a password",
    ),
    "huge.docx": (claiming_two_gigabytes(), "it unpacks to more than 1 GB"),
    "old.doc": (COMPOUND_FILE, "its format is unknown"),
    "a.jar": (zipped({"a": "b"}), "its format is unknown"),
    "a.mp3": (b"ID3\x04\0\0\0\0\0\0\xff\xfb\x90\0", "its format is unknown"),
    "app.html": (b"<script>go()</script>", "it has no text until its scripts are run"),
    "deep.html": (b"<div>x" * 3000, "its markup is nested too deeply"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_an_unreadable_file_gives_its_reason(convert, name):
    data, reason = UNREADABLE[name]
    with pytest.raises(Unreadable) as failure:
        await convert(name, data)
    assert str(failure.value) == reason
