"""The one way in which a run changes the project: merged, through the gate, whole or not at all.

A file tool, a delivery and a reapply apply a change. An undo, a rejection, a redo and the
restoring of a failed step apply its reverse.
"""

import asyncio
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.changes import disk, weakening
from harness.changes.change import (
    CHANGED_SINCE,
    Change,
    FileChange,
    data_of,
    digest,
    merge,
    moves,
    reverse,
)
from harness.changes.diff import diffs, name_in_diff
from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.states import Cause, Parked
from harness.core.text import some
from harness.events import Notice
from harness.gate import paths
from harness.gate.effects import Read, Write
from harness.gate.gate import Action, Decision, Gate
from harness.journal import attempts, steps
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes
from harness.journal.task.edits import Edit, StoredChange
from harness.journal.writer import Journal
from harness.task.history import History, by_step, reversible

_LOCK_POLL_SECONDS = 0.01

# It is given the change as merged, and raises to keep it from being written.
Admit = Callable[[Change], Awaitable[None]]
# It is given what was written. Its writes are committed together with the end of the intent.
Recorder = Callable[[Db, Sequence[StoredChange]], object]


class Refused(CockpitError):
    """Nothing was applied. `reasons` says why, by the name of each file that was in the way."""

    cause = Cause.CONFLICT

    def __init__(self, reasons: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {reason}" for name, reason in reasons.items()))
        self.reasons = reasons


class Denied(Refused):
    """The gate, or the person whom it asked, said no."""

    cause = Cause.DENIED

    def __init__(self, decision: Decision, names: Sequence[str]) -> None:
        super().__init__(dict.fromkeys(names, decision.reason))
        self.decision = decision


class Applier:
    """Applies changes to the project, one at a time among all of a run's processes."""

    def __init__(self, journal: Journal, gate: Gate, folder: RunFolder) -> None:
        self.journal, self.gate, self.history = journal, gate, History(folder, gate.root)
        self._turn = asyncio.Lock()

    async def apply(
        self, change: Change, step: Step | None, admit: Admit, record: Recorder
    ) -> None:
        """Merge a change with the files, have it admitted, and write it. Or raise `Refused`."""
        async with self.files_at_rest():
            merged = await asyncio.to_thread(merge, change, disk.read)
            if merged.conflicts:
                raise self.refusal(merged.conflicts)
            written: list[StoredChange] = []
            if merged.change:
                await admit(merged.change)
                written = await self._write(merged.change, step)
            await asyncio.to_thread(disk.remove_empty_folders, change)
            await self.journal.write(_finish, written, record)

    async def load(self, chosen: Sequence[StoredChange]) -> list[FileChange]:
        """The stored change. It raises `Refused` if its contents are lost."""
        with self._refusing():
            return await self.journal.read(self.history.load, chosen)

    def refusal(self, conflicts: Mapping[Path, str]) -> Refused:
        return Refused({self.history.name(path): why for path, why in conflicts.items()})

    def on_request(self, verb: str, step: Step | None, by: str) -> Admit:
        """Admit what the user has asked for through `by`. Only a protected path is denied."""

        async def admit(change: Change) -> None:
            self._require(await self.gate.admit_own(self._action(verb, change), step, by), change)

        return admit

    def with_approval(
        self, verb: str, step: Step, key: str, summary: str = "", note: str = ""
    ) -> Admit:
        """Admit a change as one action. A person who is asked sees `note`, and then its diff."""

        async def admit(change: Change) -> None:
            action = self._action(verb, change)
            diff = await asyncio.to_thread(self._diff_to_approve, change, step)
            action = replace(action, summary=summary or action.summary, detail=note + diff)
            self._require(await self.gate.admit(action, step, key), change)

        return admit

    async def take_back(
        self, ids: Collection[str], by: str, record: Callable[[Db, list[str]], object]
    ) -> dict[str, Refused]:
        """Take these steps' changes out of the project, and say why any step was refused.

        `record` is called with the steps that are taken back together, in the same transaction.
        """
        await self.recover()
        wanted = set(ids)
        made = reversible(await self.journal.read(edits.done))

        async def together(batch: list[str]) -> None:
            def taken_back(db: Db, _: object) -> None:
                for id in batch:
                    edits.take_back(db, id)
                outcomes.set_errors_left(db, None)
                record(db, batch)

            chosen = set(batch)
            own = [edit for edit in made if edit.step in chosen]
            step = await self.journal.read(steps.get, batch[0]) if len(batch) == 1 else None
            try:
                change = reverse(await self.load(own))
                await self.apply(change, None, self.on_request("restore", step, by), taken_back)
            except Refused as refused:
                done = await self.journal.read(edits.done)
                raise _naming_other_steps(refused, own, done) from None

        # A step may have built on an earlier one's change, so the latest goes first.
        latest_first = [id for id in by_step(reversed(made)) if id in wanted]
        return await _together_or_singly(list(dict.fromkeys([*latest_first, *ids])), together)

    async def reapply(self, chosen: Sequence[Edit], by: str) -> dict[str, Refused]:
        """Make these edits again, and say why any step's were refused."""

        async def together(batch: list[str]) -> None:
            ids = set(batch)
            change = await self.load([edit for edit in chosen if edit.step in ids])
            await self.apply(change, None, self.on_request("reapply", None, by), lambda *_: None)

        return await _together_or_singly(list(by_step(chosen)), together)

    async def recover(self) -> list[str]:
        """Take back a change that a kill has cut off, and return the files that it had reached."""
        async with self._lock():
            return await self._recover()

    @asynccontextmanager
    async def files_at_rest(self) -> AsyncIterator[None]:
        """While this is held, the project has no half of a change, and is given no other."""
        async with self._lock():
            await self._recover()
            yield

    @asynccontextmanager
    async def _lock(self) -> AsyncIterator[None]:
        async with self._turn:
            while (lock := self.history.folder.try_hold_files()) is None:
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            with lock:
                yield

    async def _write(self, change: Change, step: Step | None) -> list[StoredChange]:
        """Record the intent and write the files. If the disk refuses one, take back the others."""
        change = [
            part if part.before else replace(part, folders=disk.missing_folders(part.path))
            for part in change
        ]
        if (intent := await self.journal.write(self._intend, change, step)) is None:
            raise Parked("the step was skipped")
        with self._refusing():
            try:
                await asyncio.to_thread(disk.write, change)
            except OSError:
                await self._roll_back()
                raise
        return intent

    def _intend(self, db: Db, change: Change, step: Step | None) -> list[StoredChange] | None:
        """Record the intent, unless a skip came first. After it, no skip can cancel the step."""
        if step and attempts.was_cancelled(db, step.id):
            return None
        rows = self.history.store(db, change)
        edits.intend(db, rows, step.id if step else None)
        return rows

    async def _recover(self) -> list[str]:
        # Whoever applies a change holds the lock, so an intent that is found under it is dead.
        rows, step = self.journal.read_now(edits.intent)
        if not rows:
            return []
        names = some([row.path for row in rows], 3)
        restored = await self._roll_back()
        notice = f"a change to {names} was cut off, and has been taken back"
        self.journal.emit(Notice(notice, step=step))
        await self.journal.commit()
        return restored

    async def _roll_back(self) -> list[str]:
        """Take back what there is of the intended change. A file that is in the way stays."""
        rows, id = await self.journal.read(edits.intent)
        step = await self.journal.read(steps.get, id) if id else None
        reversal = reverse(await self.load(rows))
        change = await asyncio.to_thread(_what_can_be_rolled_back, reversal)
        if change:
            await self.on_request("restore", step, "an unfinished change")(change)
        with self._refusing():
            await asyncio.to_thread(disk.write, change)
        await asyncio.to_thread(disk.remove_empty_folders, reversal)
        await self.journal.write(edits.clear_intent)
        return [self.history.name(part.path) for part in change]

    def _action(self, verb: str, change: Change) -> Action:
        names = some([self.history.name(part.path) for part in change], 10)
        effects = [Write(part.path) for part in change]
        return Action(verb, effects, f"{verb} {names}", "", "diff", digest(change))

    def _require(self, decision: Decision, change: Change) -> None:
        if not decision.allowed:
            raise Denied(decision, [self.history.name(part.path) for part in change])

    def _diff_to_approve(self, change: Change, step: Step) -> str:
        """The diff for a person. A request is stored, so it shows nothing of a secret file."""
        secrets = [part for part in change if not self.gate.would_allow(Read(part.path), step)]
        hidden = {part.before.data for part in secrets if part.before and part.before.data}
        moved, shown = moves(change), [weakening.warning(change, self.gate.root)]
        for part, diff in zip(change, diffs(change, self.gate.root), strict=True):
            name = name_in_diff(self.history.name(part.path))
            if target := moved.get(part.path):
                new_name = name_in_diff(self.history.name(target))
                shown.append(f"rename from {name}\nrename to {new_name}\n")
            elif data_of(part.before) in hidden or (part.before and part in secrets):
                shown.append(f"{name} holds secrets, so its change is not shown.\n")
            elif part.path not in moved.values():
                shown.append(diff)
        return "".join(shown)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.refusal({Path(error.filename): error.strerror or str(error)}) from error


def _finish(db: Db, written: Sequence[StoredChange], record: Recorder) -> None:
    edits.clear_intent(db)
    edits.set_last_seen(db, written)
    record(db, written)


def _what_can_be_rolled_back(reversal: Change) -> Change:
    for part in reversal:
        paths.remove_temp_file(part.path)
    merged = merge(reversal, disk.read)
    # A moved file stays where it is if its old place is taken, since it may be the only copy.
    stuck = {path for path, old_place in moves(reversal).items() if old_place in merged.conflicts}
    return [part for part in merged.change if part.path not in stuck]


async def _together_or_singly(
    ids: list[str], work: Callable[[list[str]], Awaitable[None]]
) -> dict[str, Refused]:
    """Do the work for all the steps at once. If that is refused, do it for each that allows it."""
    if len(ids) > 1:
        with suppress(Refused):
            await work(ids)
            return {}
    refused = {}
    for id in ids:
        try:
            await work([id])
        except Refused as refusal:
            refused[id] = refusal
    return refused


def _naming_other_steps(refused: Refused, own: Sequence[Edit], done: Sequence[Edit]) -> Refused:
    """Add to each conflict the step that has since changed the file, if one has."""
    reasons, ids = dict(refused.reasons), {edit.step for edit in own}
    first_edits = {edit.path: edit.id for edit in reversed(own)}
    for edit in done:
        is_later = edit.step not in ids and edit.id > first_edits.get(edit.path, edit.id)
        if is_later and refused.reasons.get(edit.path) == CHANGED_SINCE:
            reasons[edit.path] = f"{CHANGED_SINCE}, by {edit.step}"
    return Refused(reasons)
