"""XLS files, which are copied into XLSX so that one reader serves both."""

import io
import re
from itertools import pairwise
from typing import Any

from harness.core.documents import Unreadable
from harness.core.text import count
from harness.sources.formats import LOCKED
from harness.sources.layout.looks import Look

_RISES = {1: 1, 2: -1}  # by a font's escapement
# The start of the record of a text box, a picture, a checkbox or an option button.
_DRAWING = re.compile(rb"\x5d\0..\x15\0\x12\0[\x06\x08\x0b\x0c]\0", re.DOTALL)


def drawing_gap(data: bytes) -> str:
    """What to say of the things that lie over the cells, which the copy lacks."""
    drawings = len(_DRAWING.findall(data))
    return f"{count(drawings, 'drawn object')} not read" if drawings else ""


def xls_to_xlsx(data: bytes) -> bytes:
    import xlrd
    import xlsxwriter

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(LOCKED) from None
        raise
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "date_1904": book.datemode}) as copy:
        patterns = {key: entry.format_str or key for key, entry in book.format_map.items()}
        formats = [
            copy.add_format({"num_format": patterns.get(xf.format_key, 0)}) for xf in book.xf_list
        ]
        for sheet in book.sheets():
            _copy_sheet(sheet, copy.add_worksheet(sheet.name), formats)
    return buffer.getvalue()


def _copy_sheet(sheet: Any, copy: Any, formats: list[Any]) -> None:
    import xlrd

    copy.hidden = min(sheet.visibility, 1)
    for top, bottom, left, right in sheet.merged_cells:
        if (bottom - top, right - left) != (1, 1):
            copy.merge_range(top, left, bottom - 1, right - 1, "")
    for (row, column), note in sheet.cell_note_map.items():
        copy.write_comment(row, column, note.text)
    for row, info in sheet.rowinfo_map.items():
        if info.hidden:
            copy.set_row(row, options={"hidden": True})
    for column, info in sheet.colinfo_map.items():
        if info.hidden:
            copy.set_column(column, column, options={"hidden": True})
    for row in range(sheet.nrows):
        for column, cell in enumerate(sheet.row(row)):
            font = sheet.book.xf_list[cell.xf_index].font_index
            if cell.ctype == xlrd.XL_CELL_TEXT:
                runs = sheet.rich_text_runlist_map.get((row, column), ())
                spans = pairwise([(0, font), *runs, (len(cell.value), font)])
                texts = (
                    _look(sheet, own).show(cell.value[at:end]) for (at, own), (end, _) in spans
                )
                copy.write_string(row, column, "".join(texts))
            elif cell.value == "" or _look(sheet, font).is_gone:
                continue
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                copy.write_boolean(row, column, cell.value)
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                copy.write_string(row, column, xlrd.error_text_from_code.get(cell.value, "#N/A"))
            else:
                copy.write_number(row, column, cell.value, formats[cell.xf_index])


def _look(sheet: Any, font_index: int) -> Look:
    font = sheet.book.font_list[font_index]
    return Look(bool(font.struck_out), _RISES.get(font.escapement, 0), font.name)
