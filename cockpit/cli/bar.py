"""The progress bar of a headless run on a terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cockpit import words
from cockpit.cli.output import Styled
from harness import Run
from harness.core.text import visible
from harness.events import Progress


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
