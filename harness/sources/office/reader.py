"""Telling which kind of office file this is, and sending it to its reader."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from itertools import chain

import anydoc
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED, UNKNOWN
from harness.sources.layout.draft import Draft
from harness.sources.office.doc import read_doc
from harness.sources.office.epub import read_epub
from harness.sources.office.opendocument import read_opendocument
from harness.sources.office.package import Package
from harness.sources.office.plain import restore
from harness.sources.office.ppt import read_ppt
from harness.sources.office.rtf import read_rtf
from harness.sources.office.slides import read_slides
from harness.sources.office.word import read_word
from harness.sources.office.workbook import read_workbook
from harness.sources.office.xls import drawing_gap, xls_to_xlsx

# Of a workbook's XML. Reading it as displayed takes about 80 times as much memory.
MAX_DISPLAYED_BYTES = 20_000_000


def read_office(data: bytes) -> Document:
    try:
        if data.startswith(b"{\\rtf"):
            return read_rtf(data)
        if data.startswith(b"PK"):
            return _read_package(data)
        return _read_compound_file(data)
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"it is too large for its reader ({error.limit})") from None


def _read_package(data: bytes) -> Document:
    package = Package(data)
    if "META-INF/container.xml" in package:
        return read_epub(package)
    if "mimetype" in package and b"opendocument.spreadsheet" in package.read("mimetype"):
        return _read_spreadsheet(data, package, read_opendocument)
    if "content.xml" in package:
        return read_opendocument(package)
    if package.main_part.startswith("word/"):
        return read_word(package)
    if package.main_part.startswith("ppt/"):
        return read_slides(package)
    if package.main_part.startswith("xl/"):
        return _read_spreadsheet(data, package, read_workbook)
    raise Unreadable(UNKNOWN)


def _read_spreadsheet(
    data: bytes, package: Package, read: Callable[[Package], Document]
) -> Document:
    """Read it as it is displayed, unless it is too large for that, or is XLSB and has no XML."""
    if package.xml_bytes <= MAX_DISPLAYED_BYTES and not package.main_part.endswith(".bin"):
        with suppress(anydoc.ResourceLimitError):
            return read(package)
    return _read_stored_values(data)


def _read_stored_values(data: bytes) -> Document:
    """A workbook's values alone, for one that cannot be read as it is displayed."""
    workbook, draft = CalamineWorkbook.from_filelike(io.BytesIO(data)), Draft()
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            draft.pass_over("hidden sheet")
            continue
        values = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        rows = values.to_python(skip_empty_area=False)
        cells = {number: list(map(_shown, row)) for number, row in enumerate(rows, 1)}
        place = f'sheet "{sheet.name}"'
        lines = draft.add_sheet(cells, place)
        restore(draft, place, "cell", list(chain(*cells.values())), "\n".join(lines))
    return draft.finish("read as stored values, hidden rows too, without formats or merged cells")


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet shows
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


def _read_compound_file(data: bytes) -> Document:
    """The container of old Office files, and of new ones once they have a password."""
    if "EncryptedPackage\0".encode("utf-16-le") in data:
        raise Unreadable(LOCKED)
    match anydoc.format_from_bytes(data):
        case "doc":
            return read_doc(data)
        case "xlsx":
            copy = _read_package(xls_to_xlsx(data))
            return replace(copy, gaps="; ".join(filter(None, [copy.gaps, drawing_gap(data)])))
        case "ppt":
            return read_ppt(data)
    raise Unreadable(UNKNOWN)
