"""Rows of text laid out in columns. Rich's own table takes a second for every thousand rows."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

_GAP = "   "
_NARROWEST = 2  # which one Chinese character needs


def draw(rows: Sequence[Sequence[str]], room: int) -> Iterator[str]:
    """The lines of a table whose first row is its head. The first column is never wrapped."""
    widths, console = _widths(rows, room), Console()

    def wrapped(text: str, width: int) -> list[str]:
        if cell_len(text) <= width:
            return [text]
        return [line.plain for line in Text(text).wrap(console, width, overflow="fold")]

    for number, row in enumerate(rows):
        for pieces in zip_longest(*map(wrapped, row, widths), fillvalue=""):
            yield _GAP.join(map(set_cell_size, pieces, widths)).rstrip()
        if number == 0:
            yield "─" * (sum(widths) + len(_GAP) * (len(widths) - 1))


def _widths(rows: Sequence[Sequence[str]], room: int) -> list[int]:
    """Each column as wide as its longest text. The widest are narrowed until all fit."""
    first, *others = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    free = room - first - len(_GAP) * len(others)
    limits = range(free, _NARROWEST, -1)
    limit = next((n for n in limits if sum(min(n, each) for each in others) <= free), _NARROWEST)
    return [first, *(min(limit, each) for each in others)]
