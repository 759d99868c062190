"""Where a step works: in the project itself, or in a view whose change is applied at the end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from harness.changes import disk
from harness.changes.change import Change, File, FileChange, Merged, merge, reverse
from harness.changes.view import View, ViewChanges
from harness.core.current import Current
from harness.core.states import Cause, Halt, StepState
from harness.core.text import count, some
from harness.events import Notice
from harness.gate.effects import Read
from harness.gate.gate import Gate
from harness.journal import attempts, steps
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes, turns
from harness.journal.task.edits import Edit, State, StoredChange
from harness.journal.task.outcomes import CheckKey
from harness.journal.task.turns import Turn
from harness.journal.writer import Journal
from harness.task.apply import Applier, Denied, Refused
from harness.task.history import reversible
from harness.task.views import Views

_MAKE_IT_AGAIN = (
    "Your change there was dropped. Read the text as it is now, and make the change again."
)


@dataclass(frozen=True, slots=True)
class Judged:
    """What the host makes of a `finish`: a line that sums it up, and further `details`.

    Work that has failed has a `cause`, and is `mendable` if the proposer could put it right.
    Good work has the checks that it `passed`, and the fingerprint of the `tree` that they saw.
    """

    summary: str
    details: str = ""
    cause: Cause | None = None
    mendable: bool = True
    denied: bool = False
    passed: Sequence[CheckKey] = ()
    tree: str | None = None

    @property
    def ok(self) -> bool:
        return self.cause is None


Judge = Callable[[View | None], Awaitable[Judged]]


class Workplace(Protocol):
    """One attempt's files."""

    async def begin(self, history: list[Turn]) -> None:
        """Make ready to go on after these turns, or to start over. It may raise `Refused`."""

    async def enter(self, *, names_its_writes: bool = False) -> tuple[Gate, View | None]:
        """The gate that judges the step's calls, and the view that they work in.

        A caller that `names_its_writes` to `keep`, or makes none, spares a scan of the view.
        """

    def checking(self) -> AbstractAsyncContextManager[None]:
        """Run checks within this. What they change, as a formatter does, is the step's too."""

    async def fingerprint(self) -> str | None:
        """Hash the files that a check would see now, if they may be the run's final ones."""

    async def discard(self) -> None:
        """Lose what has happened since `enter`, where that is possible."""

    async def keep(self, written: Sequence[Path] | None = None) -> None:
        """Queue a record of what a call has changed: the `written` files, or else anything."""

    async def hand_in(self, turn: Turn, judge: Judge) -> Judged:
        """Have the work judged, and make it part of the project if it is good."""

    async def after_success(self) -> None: ...

    async def after_failure(self, has_acted: bool) -> str:
        """Put the project in order, and return a remark on that, if there is one to make."""


@dataclass(slots=True)
class InPlace:
    """Each call changes the real files at once, so a failure or a redo has to put them back.

    `check_in` runs the step's checks in a view.
    """

    step: Step
    number: int
    journal: Journal
    current: Current
    applier: Applier
    views: Views
    check_in: Callable[[View], Awaitable[object]]

    async def begin(self, history: list[Turn]) -> None:
        """Before a redo, take the step's change out of the project and set its result aside."""
        if self.step.redo is None or history:
            return
        made = reversible(await self._edits())

        def set_aside(db: Db, _: object) -> None:
            successes = (a.number for a in attempts.past(db, self.step.id) if a.state == "done")
            last_success = max(successes, default=0)
            edits.mark(db, made, State.UNDONE)
            edits.mark(db, [edit for edit in made if edit.attempt <= last_success], State.SET_ASIDE)

        key = f"{self.step.id}/{self.number}/restore"
        admit = self.applier.with_approval("restore", self.step, key)
        try:
            await self.applier.apply(reverse(await self.applier.load(made)), None, admit, set_aside)
        except Refused:
            await self.journal.write(turns.withdraw_requests, self.step.id)
            raise
        await self.journal.write(turns.withdraw_requests, self.step.id)

    async def enter(self, *, names_its_writes: bool = False) -> tuple[Gate, View | None]:
        return self.applier.gate, None

    @asynccontextmanager
    async def checking(self) -> AsyncIterator[None]:
        """Only the step's own file and those that it has changed are watched."""
        history = self.applier.history
        names = {edit.path for edit in await self._edits() if edit.state == State.DONE}
        source = Read(history.path(self.step.source))
        if self.step.source and self.applier.gate.would_allow(source, self.step):
            names.add(history.name(source.path))
        async with self.applier.files_at_rest():
            before = await asyncio.to_thread(_readable, map(history.path, sorted(names)))
            last_edit = self.journal.read_now(edits.last_id)
        yield
        async with self.applier.files_at_rest():
            # What other steps in flight have written meanwhile is theirs.
            others = await self.journal.read(edits.since, last_edit)
            for part in await self.applier.load([edit for edit in others if edit.path in names]):
                before[part.path] = part.after
            after = await asyncio.to_thread(_readable, before)
            change = [FileChange(path, before[path], after[path]) for path in after]
            if own := await self._made_by_checks([p for p in change if p.changes_anything]):
                await self.journal.write(self._record, own)

    async def _made_by_checks(self, seen: Change) -> Change:
        """The part of what changed during the checks that they make again in a private view.

        A person may have saved a file meanwhile. What is not proved to be the checks' counts as
        theirs, so that it is never taken back.
        """
        root = self.applier.gate.root
        if not (seen := [part for part in seen if part.path.is_relative_to(root)]):
            return ()
        try:
            async with self.views.lend(self.step.id) as view:
                await asyncio.to_thread(view.restore, reverse(seen))
                view.mark_in_use()
                await self.check_in(view)
                return await asyncio.to_thread(_repeated, seen, root, view.path)
        except (Halt, OSError):  # No view can be made, so nothing is proved.
            return ()

    async def fingerprint(self) -> str | None:
        if not await self.journal.read(steps.is_last_at_work, self.step.id):
            return None
        return await self.views.fingerprint(None)

    async def discard(self) -> None:
        pass

    async def keep(self, written: Sequence[Path] | None = None) -> None:
        pass

    async def hand_in(self, turn: Turn, judge: Judge) -> Judged:
        async with self.checking():
            judged = await judge(None)
        if judged.tree and judged.tree == await self.fingerprint():
            self.journal.add(outcomes.add_passes, judged.tree, judged.passed)
        return judged

    async def after_success(self) -> None:
        """Give up the result that was set aside for a redo."""
        if self.step.redo is not None:
            aside = [edit for edit in await self._edits() if edit.state == State.SET_ASIDE]
            self.journal.add(edits.mark, aside, State.UNDONE)

    async def after_failure(self, has_acted: bool) -> str:
        """Bring back the result that a redo was to replace, or else obey `--restore-failed`."""
        is_redo = self.step.state == StepState.DONE
        if not is_redo and not (self.current.settings.restore_failed and has_acted):
            return ""
        known = await self._edits()
        failed = [edit for edit in reversible(known) if edit.attempt == self.number or not is_redo]
        aside = [edit for edit in known if edit.state == State.SET_ASIDE]

        def put_back(db: Db, _: object) -> None:
            edits.mark(db, failed, State.UNDONE)
            edits.mark(db, aside, State.DONE)
            if failed:
                edits.abandon(db, self.step.id)

        applier, by = self.applier, "a failed redo" if is_redo else "--restore-failed"
        try:
            change = [*reverse(await applier.load(failed)), *await applier.load(aside)]
            await applier.apply(
                change, None, applier.on_request("restore", self.step, by), put_back
            )
        except Refused as refused:
            self.journal.add(edits.mark, aside, State.UNDONE)
            self.journal.add(attempts.void, self.step.id)
            return f"not put back: {refused}"
        return "its files were put back" if failed and not is_redo else ""

    async def _edits(self) -> list[Edit]:
        return await self.journal.read(edits.of_step, self.step.id)

    def _record(self, db: Db, change: Change) -> None:
        rows = self.applier.history.store(db, change)
        edits.add(db, rows, step=self.step.id, attempt=self.number)


def _readable(paths: Iterable[Path]) -> dict[Path, File | None]:
    """The files as they are now, less any that is a link, too large or the like."""
    files = {}
    for path in paths:
        with suppress(OSError):
            files[path] = disk.read(path)
    return files


def _repeated(seen: Change, root: Path, copy: Path) -> Change:
    """How a copy of the project has changed these files, where the real ones hold that too."""
    repeated = []
    for part in seen:
        again = replace(part, after=disk.read(copy / part.path.relative_to(root)))
        rest = merge([again], {part.path: part.after}.get)
        if again.changes_anything and not rest.change and not rest.conflicts:
            repeated.append(again)
    return repeated


class _Outdated(Exception):
    """The project has changed since the draft was checked."""


@dataclass(slots=True)
class Isolated:
    """Nothing reaches the project but the step's checked and approved change.

    Until then that is its draft, which the journal has after every call, so any view can carry on
    from there. A view is borrowed only when it is needed, and is given back through `exits`. A
    worker that `starts_over`, as a script must, loses its whole draft in a conflict. One that
    `writes_directly` to the view, as an agent does, has its change taken only when it finishes.
    """

    step: Step
    journal: Journal
    applier: Applier
    views: Views
    exits: AsyncExitStack
    starts_over: bool = False
    writes_directly: bool = False
    _draft: Change = field(default=(), init=False)
    _view: View | None = field(default=None, init=False)

    async def begin(self, history: list[Turn]) -> None:
        """A redo starts from a view without its earlier result, which the project keeps."""
        journal, applier, step = self.journal, self.applier, self.step
        if history:
            self._draft = await applier.load(await journal.read(edits.draft, step.id))
        elif step.attempts:
            made = reversible(await journal.read(edits.of_step, step.id))
            change = await applier.load(applier.history.outside_workspace(made))
            change = [part for part in change if part.path.is_relative_to(applier.gate.root)]
            merged = await asyncio.to_thread(merge, reverse(change), disk.read)
            if merged.conflicts:
                raise applier.refusal(merged.conflicts)
            self._save(sorted(merged.change, key=lambda part: str(part.path)))

    async def enter(self, *, names_its_writes: bool = False) -> tuple[Gate, View]:
        if self._view is None:
            async with self.applier.files_at_rest():
                self._view = await self.exits.enter_async_context(self.views.lend(self.step.id))
            if self._draft:
                await asyncio.to_thread(self._view.restore, self._draft)
        if self.writes_directly or not names_its_writes:
            self._view.mark_in_use()
        return self.applier.gate.in_view(self._view), self._view

    def checking(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()  # All that changes in the view is the step's.

    async def fingerprint(self) -> str | None:
        if not await self.journal.read(steps.is_last_at_work, self.step.id):
            return None
        return await self.views.fingerprint(self._view)

    async def discard(self) -> None:
        if self._view:
            await asyncio.to_thread(self._view.reset)
            await asyncio.to_thread(self._view.restore, self._draft)

    async def keep(self, written: Sequence[Path] | None = None) -> None:
        if not self.writes_directly:
            await self.take_changes(written)

    async def take_changes(self, written: Sequence[Path] | None = None) -> ViewChanges:
        """Make the draft what has changed in the view."""
        assert self._view is not None
        found = await asyncio.to_thread(self._view.changes, written)
        if list(found.change) != list(self._draft):
            self._save(found.change)
        return found

    async def hand_in(self, turn: Turn, judge: Judge) -> Judged:
        """A turn with an `intent` has passed its checks, so a wait for approval repeats none."""
        while True:
            merged = await asyncio.to_thread(merge, self._draft, disk.read)
            if merged.conflicts:
                return await self._conflict(merged)
            if list(merged.change) != list(self._draft):
                turn = await self._take_up(merged.change, turn)
            if not turn.intent:
                if not (judged := await self._check(judge)).ok:
                    return judged
                turn = replace(turn, intent=1, reason=judged.summary, output=judged.details)
                self.journal.add(turns.update, turn)
            with suppress(_Outdated):
                return await self._deliver(turn)

    async def after_success(self) -> None:
        pass

    async def after_failure(self, has_acted: bool) -> str:
        return ""

    async def _check(self, judge: Judge) -> Judged:
        """Judge the view, and then take the change: a check, such as a formatter, may add to it."""
        dropped = await self._drop_ignored()
        _, view = await self.enter()
        draft, judged = list(self._draft), await judge(view)
        found = await self.take_changes()
        if judged.tree and list(found.change) == draft:
            self.journal.add(outcomes.add_passes, judged.tree, judged.passed)
        if judged.cause == Cause.CHECK_FAILED and dropped:
            remark = f"checked without its changes to {some(dropped, 3)}, which git ignores"
            return replace(judged, summary=f"{judged.summary}; {remark}")
        if judged.ok and found.refused:
            summary = f"the change cannot be applied: {Refused(found.refused)}"
            return Judged(summary, cause=Cause.NOT_APPLIED)
        if judged.ok and (ignored := sorted({*dropped, *found.ignored})):
            notice = f"left out of its diff, as git ignores them: {some(ignored, 5)}"
            self.journal.emit(Notice(notice, step=self.step.id))
        return judged

    async def _drop_ignored(self) -> Sequence[str]:
        """Put back the ignored files, and name them. No check may rely on what is not delivered."""
        await self.enter(names_its_writes=True)
        found = await self.take_changes(written=())
        if not found.ignored or found.refused:
            return ()
        await self.discard()
        return found.ignored

    async def _deliver(self, turn: Turn) -> Judged:
        """Apply the draft exactly as it was checked. The turn has the checks' results."""
        draft, applier = list(self._draft), self.applier
        what = self._names(p.path for p in draft) if len(draft) <= 3 else count(len(draft), "file")
        summary, note = f"change {what} ({turn.reason})", turn.output and f"{turn.output}\n"
        ask = applier.with_approval("apply", self.step, f"{turn.key}/apply", summary, note)

        async def admit(merged: Change) -> None:
            if list(merged) != draft:
                raise _Outdated
            await ask(merged)

        def delivered(db: Db, written: Sequence[StoredChange]) -> None:
            edits.add(db, written, step=turn.step, attempt=turn.attempt, operation=turn.operation)
            edits.set_draft(db, turn.step, ())

        try:
            await applier.apply([self._tidy(part) for part in draft], self.step, admit, delivered)
        except Denied as denied:
            decision = denied.decision
            summary = f"denied, so nothing was applied: {decision.reason}"
            return Judged(summary, "", Cause.DENIED, mendable=bool(decision.advice), denied=True)
        except Refused as refused:
            if (await asyncio.to_thread(merge, draft, disk.read)).change != draft:
                raise _Outdated from None
            return Judged(f"nothing was applied: {refused}", "", Cause.NOT_APPLIED, mendable=False)
        self._draft = ()
        return Judged(turn.reason, turn.output)

    def _tidy(self, part: FileChange) -> FileChange:
        """Have a removed file take with it the folders that it leaves empty, as git does."""
        if part.after:
            return part
        return replace(part, folders=self.applier.history.name(part.path).count("/"))

    async def _take_up(self, merged: Change, turn: Turn) -> Turn:
        """Go on with a merged draft, which has yet to pass the checks."""
        same = set(merged)
        names = self._names(part.path for part in self._draft if part not in same)
        notice = f"merged with what has changed meanwhile in {names}"
        self.journal.emit(Notice(notice, step=self.step.id))
        turn = replace(turn, intent=0)
        self.journal.add(turns.update, turn)
        self.journal.add(turns.withdraw_requests, turn.step)
        self._save(merged)
        await self._catch_up()
        return turn

    async def _conflict(self, merged: Merged) -> Judged:
        self._draft = () if self.starts_over else merged.change
        await self._catch_up()
        self._save(self._draft)
        names = self._names(merged.conflicts)
        summary = f"the project has changed meanwhile, in the same lines of {names}"
        return Judged(summary, _MAKE_IT_AGAIN, Cause.CONFLICT)

    async def _catch_up(self) -> None:
        """Make the view the project as it is now, with the draft on top."""
        if self._view:
            async with self.applier.files_at_rest():
                await asyncio.to_thread(self._view.refresh)
            await asyncio.to_thread(self._view.restore, self._draft)

    def _save(self, draft: Change) -> None:
        self._draft, store = draft, self.applier.history.store
        self.journal.add(lambda db: edits.set_draft(db, self.step.id, store(db, draft)))

    def _names(self, files: Iterable[Path]) -> str:
        return some([self.applier.history.name(path) for path in files], 3)
