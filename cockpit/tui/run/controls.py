"""What a person does to a run from the screen, with the questions that some of it asks first."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from cockpit.exporting import save
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Chosen, Dialog
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled, paragraph
from cockpit.tui.widgets.workers import Reloader, in_thread, read_run
from cockpit.words import failure
from harness import CockpitError, Run, Status, Untrusted, UsageError
from harness.api.reports import format_for
from harness.api.screen import defer_report
from harness.core.text import count, visible

T = TypeVar("T")

_REPORT_DELAY_SECONDS = 3
STOP, KILL, DETACH = Choice("s", "stop"), Choice("k", "kill"), Choice("d", "detach")
_TRUST = Choice("t", "trust it and resume")
_REAPPLY, _WITHOUT = Choice("m", "make them again"), Choice("w", "resume without them")
_REPLACE = Choice("r", "replace it")
_REJECT = Choice("r", "reject", "What is wrong with it?")


class Controls:
    """Changes a run, in order. The methods run in workers and may raise CockpitError."""

    def __init__(self, screen: Screen[None], run: Run) -> None:
        self._screen, self._run = screen, run
        self._in_order = asyncio.Lock()

    async def do(self, change: Callable[[Run], object]) -> None:
        async with self._in_order:
            await in_thread(lambda: change(self._run))

    async def _ask(self, dialog: Dialog) -> Chosen | None:
        return await self._screen.app.push_screen_wait(dialog)

    async def resume(self) -> None:
        if await read_run(self._run, lambda run: run.alive):
            await self.do(Run.unpause)
            return
        try:
            await self._restart()
        except Untrusted as untrusted:
            words = "This run came from elsewhere. To resume it is to agree to what it would use:"
            if await self._ask(
                Dialog("Trust this run?", _bullets(words, untrusted.concerns), [_TRUST])
            ):
                await self.do(Run.trust)
                await self._restart()

    async def _restart(self) -> None:
        if missing := await read_run(self._run, Run.missing_edits):
            words = f"Changes that finished steps made are gone from {count(len(missing), 'file')}:"
            chosen = await self._ask(
                Dialog("Changes are missing", _bullets(words, missing), [_REAPPLY, _WITHOUT])
            )
            if chosen is None:
                return
            if chosen.choice is _REAPPLY:
                await self.do(Run.reapply)
        await self.do(Run.detach)

    async def unsteer(self, number: str) -> None:
        if number and not re.fullmatch(r"#?[0-9]{1,9}", number):
            raise UsageError("/unsteer takes the number of an instruction")
        await self.do(lambda run: run.unsteer(int(number.lstrip("#") or _latest_instruction(run))))

    async def budget(self, amount: str) -> None:
        if not amount:
            raise UsageError("/budget takes tokens or dollars: 400k, 5usd")
        await self.do(lambda run: run.configure(budget=amount))

    async def export(self, name: str) -> None:
        """Write the report to a file. A research run's CSV is its table."""
        if not name:
            raise UsageError("/export takes the name of a file, such as table.xlsx")
        file, format = Path(os.path.expanduser(name)).resolve(), format_for(name)
        if file.exists():
            if file.is_relative_to(self._run.folder.path.resolve()):
                raise UsageError(f"{name} belongs to the run; choose another name")
            words = paragraph(f"{file} is there already.")
            if not await self._ask(Dialog("Export", [words], [_REPLACE])):
                return
        table = format == "csv" and self._run.job == "research"
        await read_run(
            self._run, lambda run: save(file, run.export(format, table=table, saved_as=file))
        )
        self._screen.notify(visible(f"Wrote {file}"), markup=False)

    async def reject(self, reason: str) -> None:
        if not reason:
            words = paragraph("Your reason becomes guidance for when the run resumes.")
            if not (chosen := await self._ask(Dialog("Reject", [words], [_REJECT], _REJECT))):
                return
            reason = chosen.words
        await self.do(lambda run: run.reject(reason))

    async def choose_failures(self) -> str:
        """Show the failed steps by cause. Return the start of the redo that is chosen, if any."""
        if not (groups := await read_run(self._run, Run.failures)):
            now = await read_run(self._run, lambda run: run.status(steps=False))
            blocked = f"; the run is blocked: {now.reason}" if now.status == Status.BLOCKED else ""
            raise CockpitError(f"no step has failed{blocked}")
        blocks = [labelled(group.selector, styled.text(failure(group))) for group in groups]
        choices = [Choice(str(group.id), "redo") for group in groups if group.id <= 9]
        chosen = await self._ask(Dialog("Failures by cause", blocks, choices))
        return f"redo cause:{chosen.choice.key}: " if chosen else ""

    async def leave(self) -> Choice | None:
        """Ask what is to become of a live run, and do it. None means that the person stays."""
        blocks = [
            labelled("stop", "Finish the steps in flight, write a partial report, and leave.", 8),
            labelled("kill", "End it now. Only the work in flight is lost.", 8),
            labelled("detach", "Let it run. `cockpit attach` picks it up again.", 8),
        ]
        chosen = await self._ask(Dialog("The run is still going", blocks, [STOP, KILL, DETACH]))
        if chosen and chosen.choice is not DETACH:
            end = Run.stop if chosen.choice is STOP else Run.kill
            await self.do(lambda run: run.alive and end(run))
        return chosen.choice if chosen else None


class Corrector:
    """Makes corrections and reviews in order, and rewrites the report once they pause."""

    def __init__(self, owner: Widget, run: Run) -> None:
        defer_report(run)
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
        self._pause = self._owner.set_timer(_REPORT_DELAY_SECONDS, self._after_pause.ask)

    async def update_report(self) -> None:
        """Return once the report has every correction. Until then the run cannot be resumed."""
        async with self._rewriting:
            async with self._correcting:
                outdated, self._outdated = self._outdated, False
            if outdated:
                await read_run(self._run, Run.rewrite_report)


def _latest_instruction(run: Run) -> int:
    """The id of the last instruction that a person typed, and has not taken back."""
    given = run.status(steps=False).instructions
    undone = {op.text for row in given for op in row.operations or () if op.verb == "reverse"}
    for row in reversed(given):
        if not (row.operations or row.withdrawn_at or str(row.id) in undone):
            return row.id
    raise CockpitError("there is no instruction to take back")


def _bullets(words: str, items: Sequence[str]) -> list[Block]:
    return [
        paragraph(words),
        GAP,
        *(PagerText(styled.text(i), styled.text("• ")) for i in items),
    ]
