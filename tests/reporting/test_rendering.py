"""Whatever a text holds, each format shows it as those characters and nothing else."""

import csv
import io

import lxml.html
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.reporting import html, markdown, sheet
from harness.reporting.blocks import (
    Banner,
    Bullets,
    Cite,
    Code,
    Faint,
    Heading,
    Listing,
    Paragraph,
    Quote,
    Strong,
    Table,
    cited,
)
from harness.reporting.course import ranges

PIECES = [
    *"\\`*_[]()<>!#|~&;:-+=.$\"' \n中a1",
    *("<b>", "</td>", "<!--", "&amp;", "&#60;", "![a](b)", "[F1]", "[a]: b", "<1@b.c>", "```"),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def everywhere(text):
    return [
        Heading(text),
        Banner(text),
        Paragraph(text),
        Bullets([text, (Strong(text), " ", Faint(text), " ", Code(text))]),
        Table([text], [[text], [Code(text)]]),
        Quote("F1", text, text, [text]),
        Listing(text),
    ]


def shape(page):
    """The elements of a page, and its words."""
    root = lxml.html.fromstring(page)
    root = next(root.iter("main"), root)
    return [element.tag for element in root.iter()], root.text_content().split()


@pytest.mark.parametrize(
    "render",
    [lambda blocks: GITHUB.render(markdown.render(blocks)), lambda blocks: html.render("", blocks)],
    ids=["md", "html"],
)
@settings(max_examples=60)
@given(text=texts)
@example(text='<img src=x onerror="a()"> ![a](http://h/p.png) [b](javascript:c)')
@example(text="1. one")
@example(text="___")
def test_no_text_becomes_markup(render, text):
    tags, words = shape(render(everywhere("PLAIN")))
    line = " ".join(text.split())
    seen_tags, seen_words = shape(render(everywhere(text)))
    assert seen_tags == tags
    assert "".join(seen_words) == "".join(words).replace("PLAIN", line.replace(" ", ""))


def test_two_harmless_halves_do_not_make_a_link():
    assert "<a" not in GITHUB.render(markdown.render([Paragraph(("[a]", "(http://h)"))]))


def test_ordinary_prose_is_not_cluttered_with_escapes():
    prose = "R&D spent $5 on snake_case (p < 0.05) [12], a 3-day fix #4."
    assert markdown.escape(prose) == prose


def test_control_characters_are_spelled_out_in_every_format():
    text = "a\x1b[2Jb\u202ec"
    pages = markdown.render(everywhere(text)), html.render(text, everywhere(text))
    for page in (*pages, sheet.render([[text]])):
        assert "\x1b" not in page and "\u202e" not in page and "x1b" in page


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\n=1", "＝1"])
def test_a_cell_never_begins_a_formula(text):
    [[cell]] = csv.reader(io.StringIO(sheet.render([[text]]).removeprefix("\ufeff")))
    assert cell == "'" + text.strip()


def test_a_sheet_keeps_text_and_numbers_and_tells_excel_its_encoding():
    data = sheet.render([['他说,"好"', -1.5]]).encode()
    assert data.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader([data.decode("utf-8-sig")])) == [['他说,"好"', "-1.5"]]


def test_citations_are_found_wherever_they_stand():
    blocks = [
        Paragraph(("a", Cite("F1"))),
        Bullets([Cite("F2")]),
        Table(["h"], [[("b", Cite("F3"))]]),
        Quote("F4", "c", "d"),
    ]
    assert list(cited(blocks)) == ["F1", "F2", "F3", "F4"]


def test_runs_of_steps_are_drawn_together():
    assert ranges(["S100", "S03", "S01", "S02", "S09", "S99"]) == "S01–S03, S09, S99–S100"
