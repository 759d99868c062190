"""A step that works in a view: nothing reaches the project but its checked, approved diff."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.changes.diff import FileChange
from harness.changes.view import View, ViewChanges
from harness.core.folder import RunFolder
from harness.events import Notice
from harness.gate import paths
from harness.gate.gate import Gate
from harness.journal import turns
from harness.journal.steps import Step
from harness.journal.turns import Turn
from harness.journal.writer import Journal
from harness.reporting.coverage import some
from harness.task import drafts
from harness.task.delivery import Delivery, Outdated
from harness.task.proposers import base
from harness.task.views import Views
from harness.task.workplace import Judge, Judged


@dataclass(slots=True)
class Isolated:
    """The journal has the step's draft after every call, so any view can carry on from there.

    A view is borrowed only when it is needed, and is given back through `exits`. A worker that
    `starts_over`, as a script must, loses its whole draft in a conflict. One that
    `writes_directly` to the view, as an agent does, has its changes taken only when it finishes.
    """

    step: Step
    journal: Journal
    gate: Gate
    folder: RunFolder
    views: Views
    delivery: Delivery
    exits: AsyncExitStack
    starts_over: bool = False
    writes_directly: bool = False
    _draft: Sequence[FileChange] = field(default=(), init=False)
    _view: View | None = field(default=None, init=False)

    async def begin(self, history: list[Turn]) -> str:
        journal, root, step = self.journal, self.gate.root, self.step
        if history:
            self._draft = await journal.read(drafts.load, self.folder, root, step.id)
        elif step.attempts:
            # A redo starts from a view without its earlier result, which the project keeps.
            reversal = await journal.read(drafts.reversal, self.folder, root, step.id)
            rebased = await asyncio.to_thread(drafts.rebased, reversal)
            if rebased.conflicts:
                return f"the redo was refused: {self._names(rebased.conflicts)} changed since"
            self._save(rebased.changes)
        return ""

    async def enter(self) -> tuple[Gate, View]:
        if self._view is None:
            async with self.delivery.lock:
                self._view = await self.exits.enter_async_context(self.views.lend(self.step.id))
            if self._draft:
                await asyncio.to_thread(self._view.restore, self._draft)
        self._view.mark_in_use()
        return self.gate.in_view(self._view), self._view

    async def discard(self) -> None:
        if self._view:
            await asyncio.to_thread(self._view.reset)
            await asyncio.to_thread(self._view.restore, self._draft)

    async def keep(self, written: Sequence[Path] | None = None) -> None:
        if not self.writes_directly:
            await self.take_changes(written)

    async def hand_in(self, turn: Turn, judge: Judge) -> Judged:
        """A turn with an `intent` has passed its checks, so a wait for approval repeats none."""
        while True:
            rebased = await asyncio.to_thread(drafts.rebased, self._draft)
            if rebased.conflicts:
                return await self._conflict(rebased)
            if list(rebased.changes) != list(self._draft):
                turn = self._merged(turn, rebased.changes)
                await self._catch_up()
            if not turn.intent:
                if not (judged := await self._check(judge)).ok:
                    return judged
                turn = replace(turn, intent=1, output=judged.output)
                self.journal.add(turns.update, turn)
            with suppress(Outdated):
                return await self._deliver(turn)

    async def end(self, failed: bool, has_acted: bool) -> str:
        return ""

    async def _check(self, judge: Judge) -> Judged:
        """Judge the view, and then take the diff: a check, such as a formatter, may add to it."""
        _, view = await self.enter()
        judged = await judge(view)
        found = await self.take_changes()
        if judged.ok and found.refused:
            causes = "; ".join(f"{name}: {why}" for name, why in found.refused.items())
            return Judged(False, f"the change cannot be applied: {causes}")
        if judged.ok and found.ignored:
            notice = f"left out of its diff, as git ignores them: {some(found.ignored, 5)}"
            self.journal.emit(Notice(notice, step=self.step.id))
        return judged

    async def _deliver(self, turn: Turn) -> Judged:
        if self._draft:
            decision = await self.delivery.ask(self.step, turn, self._draft)
            if not decision.allowed:
                output = f"denied, so nothing was applied: {decision.reason}"
                return Judged(False, output, mendable=bool(decision.advice), denied=True)
            try:
                await self.delivery.apply(turn, self._draft)
            except OSError as error:
                return Judged(False, f"nothing was applied: {error.strerror}", mendable=False)
            self._save(())
        return Judged(True, turn.output)

    def _merged(self, turn: Turn, changes: Sequence[FileChange]) -> Turn:
        """Take up a merged draft, which has yet to pass the checks."""
        now = set(changes)
        merged = [change.path for change in self._draft if change not in now]
        notice = f"merged with what has changed meanwhile in {self._names(merged)}"
        self.journal.emit(Notice(notice, step=self.step.id))
        turn = replace(turn, intent=0)
        self.journal.add(turns.update, turn)
        self.journal.add(turns.withdraw_requests, turn.step)
        self._save(changes)
        return turn

    async def _conflict(self, rebased: drafts.Rebased) -> Judged:
        self._draft = () if self.starts_over else rebased.changes
        await self._catch_up()
        self._save(self._draft)
        return Judged(False, base.conflict(self._names(rebased.conflicts)), conflict=True)

    async def _catch_up(self) -> None:
        """Make the view the project as it is now, with the draft on top."""
        if self._view:
            async with self.delivery.lock:
                await asyncio.to_thread(self._view.refresh)
            await asyncio.to_thread(self._view.restore, self._draft)

    async def take_changes(self, written: Sequence[Path] | None = None) -> ViewChanges:
        """Make the draft what has changed in the view."""
        assert self._view is not None
        found = await asyncio.to_thread(self._view.changes, written)
        if list(found.changes) != list(self._draft):
            self._save(found.changes)
        return found

    def _save(self, changes: Sequence[FileChange]) -> None:
        self._draft = changes
        self.journal.add(drafts.save, self.folder, self.gate.root, self.step.id, changes)

    def _names(self, files: Sequence[Path]) -> str:
        return some([paths.shown(path, self.gate.root) for path in files], 3)
