"""What is drawn with Rich, which is slow to load: a table's columns, and the progress bar."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cockpit import words
from cockpit.cli import output
from cockpit.cli.output import Styled
from harness import Run
from harness.core.text import visible
from harness.events import Progress

_GAP = "   "
_WIDTH_IN_A_PIPE = 200
_NARROWEST = 2  # which one Chinese character needs


def available_width() -> int:
    """How many columns a table may take."""
    return shutil.get_terminal_size().columns if output.is_terminal() else _WIDTH_IN_A_PIPE


def draw(rows: Sequence[Sequence[str]], room: int) -> Iterator[str]:
    """The lines of a table whose first row is its head. The first column is never wrapped.

    Rich's own table takes a second for every thousand rows.
    """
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


@contextmanager
def bar(run: Run) -> Iterator[Callable[[str], None]]:
    """Keep the bar on the last line, and yield the way to print above it."""
    console, began = Console(highlight=False), time.monotonic()

    def show(text: str) -> None:
        line = Text.from_ansi(text) if isinstance(text, Styled) else Text(visible(text))
        console.print(line, soft_wrap=True)

    with Live(console=console, get_renderable=lambda: _row(run, began), transient=True):
        yield show


def _row(run: Run, began: float) -> Table:
    now = run.status(steps=False)
    label, done, total = str(now.status), now.finished, now.planned
    match run.events(now.seq - 1, 1):
        case [Progress() as latest]:
            label, done, total = latest.what, latest.done, latest.total
    figures = [f"{done:,}/{total:,}", str(timedelta(seconds=int(time.monotonic() - began)))]
    if spent := words.spent(now):
        figures.append(spent)
    row = Table.grid(padding=(0, 2))
    row.add_row(Text(words.line(label)), ProgressBar(total, done, 24), Text("  ".join(figures)))
    return row
