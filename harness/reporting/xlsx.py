"""Tables as an Excel workbook, with real dates and numbers. No text can become a formula."""

import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, Literal
from unicodedata import east_asian_width
from urllib.parse import quote

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from harness.reporting import office
from harness.reporting.blocks import Banner

MOST_LINKS = 65_530  # on a sheet
MOST_CHARACTERS = 32_767  # in a cell
LONGEST_ADDRESS = 2_079
MOST_DIGITS = 15
FIRST_DAY = date(1900, 3, 1)  # Excel has no 1899, and disagrees with others until this day.
TALLEST_ROW = 409  # points
_FONT_SIZE = 11
_NOTE_WIDTH = 150  # characters, which fit a laptop's screen

Style = Literal["plain", "faint", "unsure", "reviewed", "warning"]

_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "faint": {"font_color": f"#{office.FAINT}", "italic": True},
    "unsure": {"bg_color": "#FFF3D1"},
    "reviewed": {"bg_color": "#E2F3E8"},
    "warning": {"font_color": f"#{office.WARNING}", "bold": True},
    "link": {"font_color": f"#{office.LINK}", "underline": True},
    "head": {"font_color": "#FFFFFF", "bg_color": f"#{office.ACCENT}", "bold": True},
    "title": {"font_color": f"#{office.ACCENT}", "font_size": 15, "bold": True, "border": 0},
    "good banner": {"font_color": f"#{office.GOOD}", "bold": True, "border": 0},
    "banner": {"font_color": f"#{office.WARNING}", "bold": True, "border": 0},
    "note": {"font_color": f"#{office.FAINT}", "border": 0},
}


@dataclass(frozen=True, slots=True)
class Jump:
    """A link to another sheet's row, counted from 0 under its header. `tip` shows on hovering."""

    sheet: str
    row: int
    tip: str = ""


@dataclass(frozen=True, slots=True)
class Entry:
    """What one cell holds. A `link` that is a string is a web address.

    A relative path starts from the workbook's own folder.
    A date or a number that Excel cannot hold exactly is written as its `text`.
    """

    text: str
    value: date | Decimal | None = None
    number_format: str = "General"
    style: Style = "plain"
    link: Jump | Path | str | None = None


@dataclass(frozen=True, slots=True)
class SheetColumn:
    head: str
    width: int  # characters


@dataclass(frozen=True, slots=True)
class Sheet:
    """A table under the workbook's title and some `notes`. Its `frozen` columns stay in view."""

    name: str
    notes: Sequence[Banner | str]
    columns: Sequence[SheetColumn]
    rows: Sequence[Sequence[Entry | str]]
    frozen: int = 0

    @property
    def header_row(self) -> int:
        return 1 + len(self.notes)


def render(title: str, sheets: Sequence[Sheet]) -> bytes:
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"title": office.label(title)})
        writer = _WorkbookWriter(book, sheets)
        for sheet in sheets:
            writer.add(title, sheet)
    return file.getvalue()


class _WorkbookWriter:
    def __init__(self, book: Workbook, sheets: Sequence[Sheet]) -> None:
        self._book = book
        self._sheets = {sheet.name: sheet for sheet in sheets}
        self._format = cache(self._new_format)

    def add(self, title: str, sheet: Sheet) -> None:
        page = self._book.add_worksheet(sheet.name)
        top = sheet.header_row
        self._write_above(page, sheet, 0, office.label(title), "title")
        for row, note in enumerate(sheet.notes, 1):
            if isinstance(note, Banner):
                style = "good banner" if note.good else "banner"
                self._write_above(page, sheet, row, note.text, style)
            else:
                self._write_above(page, sheet, row, note, "note")
        for place, column in enumerate(sheet.columns):
            page.set_column(place, place, column.width)
            page.write_string(top, place, _text(column.head), self._format("head"))
        # The header leaves room for its filter buttons.
        page.set_row(top, max(_height(column.head, column.width - 3) for column in sheet.columns))
        for row, given in enumerate(sheet.rows, top + 1):
            entries = [Entry(entry) if isinstance(entry, str) else entry for entry in given]
            for place, entry in enumerate(entries):
                self._write(page, row, place, entry)
            both = zip(entries, sheet.columns, strict=True)
            page.set_row(row, max(_height(entry.text, column.width - 1) for entry, column in both))
        page.freeze_panes(top + 1, sheet.frozen)
        page.autofilter(top, 0, top + len(sheet.rows), len(sheet.columns) - 1)
        page.hide_gridlines(2)
        page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        page.set_landscape()
        page.set_margins(left=0.4, right=0.4)
        page.fit_to_pages(1, 0)
        page.repeat_rows(top)
        page.set_footer("&L&A&R&P / &N")

    def _write_above(self, page: Worksheet, sheet: Sheet, row: int, text: str, style: str) -> None:
        """Write a line across the first columns."""
        last, width = 1, sheet.columns[0].width + sheet.columns[1].width
        for column in sheet.columns[2:]:
            if width + column.width > _NOTE_WIDTH:
                break
            last, width = last + 1, width + column.width
        page.set_row(row, _height(text, width, _STYLES[style].get("font_size", _FONT_SIZE)))
        page.merge_range(row, 0, row, last, "", self._format(style))
        page.write_string(row, 0, _text(text), self._format(style))

    def _write(self, page: Worksheet, row: int, column: int, entry: Entry) -> None:
        style: str = entry.style
        if page.hlink_count < MOST_LINKS and (address := self._address(entry.link)):
            tip = entry.link.tip if isinstance(entry.link, Jump) else ""
            page.write_url(row, column, address, tip=office.label(tip))
            style = "link"
        # What is written next takes the place of the link's own text, and the link stays.
        if isinstance(entry.value, date) and entry.value >= FIRST_DAY:
            page.write_datetime(row, column, entry.value, self._format(style, entry.number_format))
        elif isinstance(entry.value, Decimal) and _fits(entry.value):
            number = float(entry.value)
            page.write_number(row, column, number, self._format(style, entry.number_format))
        elif entry.text:
            page.write_string(row, column, _text(entry.text), self._format(style))
        else:
            page.write_blank(row, column, None, self._format(style))

    def _address(self, link: Jump | Path | str | None) -> str:
        """Where a link leads, or "" if it is not one that a workbook should or can hold."""
        match link:
            case Jump(name, row):
                sheet = self._sheets[name]
                number = sheet.header_row + row + 2
                return f"internal:'{name}'!A{number}"
            case Path() if not link.is_absolute():
                address = f"external:{quote(os.fsencode(link))}"
            case Path():
                # XlsxWriter would rewrite a lower-case "file:" as a relative Windows path.
                address = link.as_uri().replace("file:", "FILE:", 1)
            case str() if link.lower().startswith(("http://", "https://")):
                address = quote(link, safe="%/:?#@!$&'()*+,;=")
            case _:
                return ""
        return address if len(address) <= LONGEST_ADDRESS else ""

    def _new_format(self, style: str, number_format: str = "General") -> Any:
        common = {
            "font_color": f"#{office.INK}",
            "valign": "top",
            "text_wrap": True,
            "align": "right" if "0" in number_format else "left",
            "indent": 1,
            "border": 1,
            "border_color": f"#{office.RULE}",
            "num_format": number_format,
        }
        return self._book.add_format(common | _STYLES[style])


def _text(text: str) -> str:
    return office.shortened(office.escape(text), MOST_CHARACTERS)


def _height(text: str, width: int, size: int = _FONT_SIZE) -> float:
    """Estimate the points that wrapped text needs, since not every program fits rows itself."""
    length = len(text)
    if not text.isascii():
        length += sum(east_asian_width(character) in "WF" for character in text)
    lines = max(math.ceil(length * size / _FONT_SIZE / width), 1) + text.count("\n")
    return min(lines * size * 1.3 + 5, TALLEST_ROW)


def _fits(number: Decimal) -> bool:
    return len(number.as_tuple().digits) <= MOST_DIGITS
