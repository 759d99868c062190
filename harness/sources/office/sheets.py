"""Giving a spreadsheet's rows their own numbers, which anydoc does not report.

It trims the empty rows and columns around a sheet. So one row is added at a known number, with
`ANCHOR` in its first column, and the other rows and columns are counted from there.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import anydoc

from harness.core.text import count
from harness.sources.layout.tables import Merged
from harness.sources.office.blocks import OfficeText
from harness.sources.office.plain import restore

ANCHOR = "\ufdd3"


@dataclass(slots=True)
class SheetCells:
    """Rows and columns are counted from 1. `texts` and `figures` are the file's own."""

    name: str
    anchor_row: int = 0
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    figures: dict[tuple[int, int], str] = field(default_factory=dict)  # by row and column

    @property
    def place(self) -> str:
        return f'sheet "{self.name}"'


def formula_gap(formulas: int) -> str:
    return f"{count(formulas, 'formula')} with no stored value" if formulas else ""


def add_sheet(reading: OfficeText, sheet: SheetCells, table: anydoc.Table) -> None:
    grid = reading.grid(table)
    first = sheet.anchor_row - [row[:1] for row in grid].index([ANCHOR])
    plain = [*sheet.texts, *_figures(sheet, dict(enumerate(grid, first)))]
    rows = {}
    left_out: list[str] = []
    for number, row in enumerate(grid, first):
        if number in sheet.hidden_rows:
            left_out += row
            if any(row):
                reading.draft.pass_over("hidden row")
        elif number != sheet.anchor_row:
            rows[number] = row
    for column in range(max(map(len, grid)), 0, -1):
        if any(column in hidden for hidden in sheet.hidden_columns):
            wide = [row for row in rows.values() if len(row) >= column]
            cells = [row.pop(column - 1) for row in wide]
            for row, hidden_cell in zip(wide, cells, strict=True):
                if len(row) >= column and not isinstance(hidden_cell, Merged):
                    row[column - 1] = str(row[column - 1])  # A merged cell now begins here.
            left_out += cells
            if any(cells):
                reading.draft.pass_over("hidden column")
    lines = reading.draft.add_sheet(rows, sheet.place)
    restore(reading.draft, sheet.place, "cell", plain, "\n".join(lines + left_out))


def _figures(sheet: SheetCells, rows: Mapping[int, Sequence[str]]) -> Iterator[str]:
    """Each figure that is shown: as its format has it, or as stored if the library gave none."""
    for (row, column), stored in sheet.figures.items():
        if row not in sheet.hidden_rows and not any(column in h for h in sheet.hidden_columns):
            yield "".join(rows.get(row, ())[column - 1 : column]) or stored
