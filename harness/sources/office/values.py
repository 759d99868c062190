"""A workbook's stored values alone, for one that cannot be read as it is displayed."""

import io
from datetime import datetime, time

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from harness.core.documents import Document
from harness.sources.layout.draft import Draft


def read_values(data: bytes) -> Document:
    workbook, draft = CalamineWorkbook.from_filelike(io.BytesIO(data)), Draft()
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            draft.pass_over("hidden sheet")
            continue
        rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        cells = {number: list(map(_shown, row)) for number, row in enumerate(rows, 1)}
        draft.add_sheet(cells, f'sheet "{sheet.name}"')
    return draft.finish("read as stored values, hidden rows too, without formats or merged cells")


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet shows
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
