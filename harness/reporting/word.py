"""A report as a Word document, whose only links lead from a citation to its quote."""

import io
import itertools
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor
from docx.table import _Cell
from lxml.etree import SubElement

from harness.reporting import office
from harness.reporting.blocks import (
    Banner,
    Block,
    Box,
    Bullets,
    Cite,
    Code,
    Faint,
    FlowChart,
    Heading,
    Line,
    Listing,
    Paragraph,
    Quote,
    Span,
    Stage,
    Strong,
    Table,
    spans,
)

SHORT_SIDE, LONG_SIDE, MARGIN = 210, 297, 20  # millimetres of an A4 page
CHART_COLUMNS = (31, 3, 56, 12, 68)  # millimetres: the phase, a gap, a box, an arrow, a box
REPEATED_COLUMNS = 2  # that name a row, in each part of a table too wide for a page

_BREAKS = re.compile(r"([\n\t])")
_KEEP_SPACES = {qn("xml:space"): "preserve"}
_W = qn("w:")


def render(title: str, blocks: Sequence[Block], references: Sequence[Quote] = ()) -> bytes:
    """Render the blocks, and after them the `references`, which they cite but do not quote."""
    writer = _DocumentWriter(_blank(title))
    for section in _sections(blocks):
        writer.turn(_orientation(section))
        for block in section:
            writer.add(block)
    if references:
        writer.turn(WD_ORIENT.PORTRAIT)
        writer.add_references(references)
    file = io.BytesIO()
    writer.document.save(file)
    return file.getvalue()


def _blank(title: str) -> Document:
    """An empty document with its properties, its styles, and a footer with the page number."""
    document = docx.Document()
    about = document.core_properties
    about.title, about.author, about.comments = office.label(title), "", ""
    about.created = about.modified = datetime.now(UTC)
    _define(document, "Normal", 10.5, office.INK, after=6)
    _define(document, "Title", 22, office.ACCENT, after=10)
    _define(document, "Heading 1", 14, office.ACCENT, before=18, after=6)
    _define(document, "Heading 2", 11.5, office.ACCENT, before=12, after=4)
    _define(document, "Footer", 8, office.FAINT)
    _define(document, "Table Text", 8.5, office.INK, before=2, after=2)
    _define(document, "Chart", 9, office.INK, before=3, after=3)
    arrow = _define(document, "Arrow", 18, office.INK)
    arrow.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _define(document, "Reference", 9, office.INK, after=5)
    _define(document, "Listing", 8.5, office.INK, after=6).font.name = "Consolas"
    _define(document, "Attribution", 8.5, office.FAINT, after=7, indent=6)
    quote = _define(document, "Quote", 10, office.INK, after=1, indent=6)
    quote.font.italic = False
    quote.paragraph_format.keep_with_next = True
    page = document.sections[0]
    page.page_width, page.page_height = Mm(SHORT_SIDE), Mm(LONG_SIDE)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(MARGIN)
    footer = page.footer.paragraphs[0]
    footer.add_run(f"{office.shortened(about.title, 100)}  ·  ")
    _add(footer._p, "fldSimple", instr="PAGE")
    return document


def _define(
    document: Document,
    name: str,
    size: float,
    colour: str,
    *,
    before: int = 0,
    after: int = 0,
    indent: int = 0,
) -> Any:
    """Set a paragraph style. `indent` is in millimetres, and the other lengths in points."""
    if name not in document.styles:
        document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
    style = document.styles[name]
    style.font.name, style.font.size = "Calibri", Pt(size)
    style.font.color.rgb = RGBColor.from_string(colour)
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after = Pt(before), Pt(after)
    spacing.left_indent, spacing.line_spacing = Mm(indent), 1.05
    return style


class _DocumentWriter:
    """Paragraphs and rows are written as plain XML: python-docx's calls take ten times as long."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._style_ids = {style.name: style.style_id for style in document.styles}
        self._end = document.element.body.sectPr
        self._bookmarks = itertools.count()

    def add(self, block: Block) -> None:
        match block:
            case Heading(text, level):
                self._paragraph(text, "Title" if level == 1 else f"Heading {level - 1}")
            case Paragraph(line):
                self._paragraph(line)
            case Banner(text, good):
                colour = office.GOOD if good else office.WARNING
                _add(self._paragraph(Strong(text)).r_lst[0].rPr, "color", val=colour)
            case Bullets(items):
                for item in items:
                    self._paragraph(item, "List Bullet")
            case Table():
                self._table(block)
            case FlowChart(stages):
                self._chart(stages)
            case Listing(text):
                self._paragraph(text.rstrip(), "Listing")
            case Quote(id, text, place, remarks):
                self._bookmark(self._paragraph(f"“{text}”", "Quote"), id)
                after = [span for remark in remarks for span in ("\n", *spans(remark))]
                self._paragraph((f"{place} [{id}]", *after), "Attribution")

    def add_references(self, references: Sequence[Quote]) -> None:
        self.add(Heading("References"))
        for quote in references:
            line = Strong(f"[{quote.id}] "), Faint(quote.place), f"\n“{quote.text}”"
            self._bookmark(self._paragraph(line, "Reference"), quote.id)

    def _bookmark(self, paragraph: Any, id: str) -> None:
        """Have the citations of a finding lead to this paragraph."""
        number = str(next(self._bookmarks))
        paragraph.insert(1, _add(paragraph, "bookmarkStart", id=number, name=id))
        _add(paragraph, "bookmarkEnd", id=number)

    def _paragraph(self, line: Line, style: str = "Normal") -> Any:
        paragraph = _add(self._end.getparent(), "p")
        self._end.addprevious(paragraph)
        self._fill(paragraph, line, style)
        return paragraph

    def _fill(self, paragraph: Any, line: Line, style: str) -> None:
        """Write a line into an empty paragraph."""
        _add(_add(paragraph, "pPr"), "pStyle", val=self._style_ids[style])
        for span in spans(line):
            _add_span(paragraph, span)

    def _table(self, table: Table) -> None:
        widths = _least_widths(table)
        room = self._width()
        for columns in _even_parts(widths, room):
            scale = room / sum(widths[column] for column in columns)
            self._part(table, {column: Mm(widths[column] * scale) for column in columns})
            self._paragraph("", "Table Text")  # Word would join two tables that touch.

    def _part(self, table: Table, widths: dict[int, Mm]) -> None:
        """Write some columns of a table, under a header that is repeated on each page."""
        part = self.document.add_table(0, len(widths))
        part.autofit = False
        borders = _add(part._tbl.tblPr, "tblBorders")
        for side in ("top", "bottom", "insideH"):
            _add(borders, side, val="single", sz="6", color=office.RULE)
        part._tbl.tblPr.find(qn("w:tblLayout")).addprevious(borders)
        for column, width in zip(part.columns, widths.values(), strict=True):
            column.width = width
        for lines in ([Strong(head) for head in table.head], *table.rows):
            row = _add(part._tbl, "tr")
            _add(_add(row, "trPr"), "cantSplit")
            for place, width in widths.items():
                cell = _add(row, "tc")
                _add(_add(cell, "tcPr"), "tcW", type="dxa", w=str(width.twips))
                self._fill(_add(cell, "p"), lines[place], "Table Text")
        header = part.rows[0]
        _add(header._tr.get_or_add_trPr(), "tblHeader")
        for cell in header.cells:
            cell.paragraphs[0].paragraph_format.keep_with_next = True
            _add(cell._tc.get_or_add_tcPr(), "shd", val="clear", fill=office.RULE)

    def _chart(self, stages: Sequence[Stage]) -> None:
        """Draw a flow chart as a table, so that an author can edit it for a paper."""
        chart = self.document.add_table(0, len(CHART_COLUMNS))
        chart.autofit = False
        for column, width in zip(chart.columns, CHART_COLUMNS, strict=True):
            column.width = Mm(width)
        for stage in stages:
            if chart.rows:
                self._fill(chart.add_row().cells[2].paragraphs[0]._p, "↓", "Arrow")
            phase, _, main, arrow, aside = chart.add_row().cells
            self._fill(phase.paragraphs[0]._p, Strong(stage.phase), "Chart")
            _add(phase._tc.get_or_add_tcPr(), "shd", val="clear", fill=office.RULE)
            self._box(main, stage.box)
            if stage.aside:
                self._fill(arrow.paragraphs[0]._p, "→", "Arrow")
                self._box(aside, stage.aside)
        for row in chart.rows:
            _add(row._tr.get_or_add_trPr(), "cantSplit")
            for cell in row.cells:
                cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.CENTER
                cell.paragraphs[0].paragraph_format.keep_with_next = True
        self._paragraph("", "Table Text")

    def _box(self, cell: _Cell, box: Box) -> None:
        borders = _add(cell._tc.get_or_add_tcPr(), "tcBorders")
        for side in ("top", "left", "bottom", "right"):
            _add(borders, side, val="single", sz="8", color=office.INK)
        self._fill(cell.paragraphs[0]._p, Strong(box.title), "Chart")
        for line in box.lines:
            self._fill(cell.add_paragraph()._p, line, "Chart")

    def turn(self, orientation: WD_ORIENT) -> None:
        """Go on with pages that stand or lie this way."""
        page = self.document.sections[-1]
        if page.orientation != orientation:
            if self._end.getprevious() is not None:  # An empty document needs no new page.
                page = self.document.add_section()
            page.orientation = orientation
            page.page_width, page.page_height = page.page_height, page.page_width

    def _width(self) -> int:
        is_turned = self.document.sections[-1].orientation == WD_ORIENT.LANDSCAPE
        return (LONG_SIDE if is_turned else SHORT_SIDE) - 2 * MARGIN


def _add_span(paragraph: Any, span: Span) -> None:
    parent = _add(paragraph, "hyperlink", anchor=span.id) if isinstance(span, Cite) else paragraph
    run = _add(parent, "r")
    match span:
        case Strong():
            _add(_add(run, "rPr"), "b")
        case Faint():
            _add(_add(run, "rPr"), "color", val=office.FAINT)
        case Code():
            _add(_add(run, "rPr"), "rFonts", ascii="Consolas", hAnsi="Consolas")
        case Cite():
            _add(_add(run, "rPr"), "color", val=office.LINK)
    for piece in _BREAKS.split(office.escape(_text(span))):
        if piece == "\n":
            _add(run, "br")
        elif piece == "\t":
            _add(run, "tab")
        elif piece:
            SubElement(run, f"{_W}t", _KEEP_SPACES).text = piece


def _text(span: Span) -> str:
    if isinstance(span, Cite):
        return f"[{span.id}]"
    return span if isinstance(span, str) else span.text


def _sections(blocks: Sequence[Block]) -> list[list[Block]]:
    """Split the blocks before each main heading but the first, which shares the title's page."""
    sections: list[list[Block]] = [[]]
    for block in blocks:
        if isinstance(block, Heading) and block.level == 2:
            sections.append([])
        sections[-1].append(block)
    return [list(itertools.chain(*sections[:2])), *sections[2:]]


def _orientation(section: Sequence[Block]) -> WD_ORIENT:
    """Landscape, if a table of this section would not fit an upright page."""
    for block in section:
        if isinstance(block, Table) and sum(_least_widths(block)) > SHORT_SIDE - 2 * MARGIN:
            return WD_ORIENT.LANDSCAPE
    return WD_ORIENT.PORTRAIT


def _least_widths(table: Table) -> list[float]:
    """The millimetres that each column needs to be read with ease. Longer texts get more."""
    widths = []
    for column, head in enumerate(table.head):
        lengths = [sum(len(_text(span)) for span in spans(row[column])) for row in table.rows]
        long = sorted(lengths)[len(lengths) * 9 // 10] if lengths else 0  # the 90th percentile
        longest_word = max(map(len, head.split()), default=0)
        characters = max(2 * math.sqrt(long), min(max(long, longest_word), 11))
        widths.append(max(4 + 1.5 * min(characters, 35), 4 + 2 * min(longest_word, 11)))
    return widths


def _even_parts(widths: Sequence[float], room: int) -> list[list[int]]:
    """As few parts as fit the page, with the widest as narrow as it can be."""
    fewest = len(_parts(widths, room))
    trials = (_parts(widths, narrower) for narrower in range(room + 1))
    return next(parts for parts in trials if len(parts) == fewest)


def _parts(widths: Sequence[float], room: float) -> list[list[int]]:
    """Share the columns among tables that each fit the page, and each begin with a row's name."""
    repeated = list(range(min(REPEATED_COLUMNS, len(widths))))
    parts = [repeated.copy()]
    for column in range(len(repeated), len(widths)):
        if sum(widths[taken] for taken in parts[-1]) + widths[column] > room:
            parts.append(repeated.copy())
        parts[-1].append(column)
    return parts


def _add(parent: Any, tag: str, **attributes: str) -> Any:
    """Append an element of Word's to `parent`, and return it."""
    return SubElement(parent, _W + tag, {_W + name: value for name, value in attributes.items()})
