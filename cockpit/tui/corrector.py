"""Makes a person's corrections and verdicts, and rewrites an ended run's report when they pause."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from textual.timer import Timer
from textual.widget import Widget

from cockpit.tui.threads import Reloader, in_thread, read_run
from harness import Run

PAUSE_SECONDS = 3
T = TypeVar("T")


class Corrector:
    def __init__(self, owner: Widget, run: Run) -> None:
        run.rewrites_report = False
        self._owner, self._run = owner, run
        self._outdated = False
        self._pause: Timer | None = None
        self._correcting, self._rewriting = asyncio.Lock(), asyncio.Lock()
        self._after_pause = Reloader(owner, self.update_report)

    async def correct(self, change: Callable[[Run], T]) -> T:
        async with self._correcting:
            result = await in_thread(lambda: change(self._run))
            self.report_is_outdated()
        return result

    def report_is_outdated(self) -> None:
        """Have the report written again, once nothing has changed for a moment."""
        self._outdated = True
        if self._pause:
            self._pause.stop()
        self._pause = self._owner.set_timer(PAUSE_SECONDS, self._after_pause.ask)

    async def update_report(self) -> None:
        """Return once the report has every correction. Until then the run cannot be resumed."""
        async with self._rewriting:
            async with self._correcting:
                outdated, self._outdated = self._outdated, False
            if outdated:
                await read_run(self._run, Run.rewrite_report)
