"""Bringing an isolated step's diff into the project: through the gate, whole or not at all."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.changes import disk
from harness.changes.diff import FileChange, change_diff, fingerprint, name_in_diff
from harness.core.folder import RunFolder
from harness.core.states import Parked
from harness.core.text import count
from harness.events import Notice
from harness.gate import paths
from harness.gate.effects import Read, Write
from harness.gate.gate import Action, Decision, Gate
from harness.journal import attempts, edits, steps
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.turns import Turn
from harness.journal.writer import Journal
from harness.reporting.coverage import some
from harness.task import contents
from harness.task.restore import Restorer

APPLY = "apply"


class Outdated(Exception):
    """A file has changed since the diff was checked. Nothing was applied."""


class Delivery:
    def __init__(self, journal: Journal, gate: Gate, folder: RunFolder, restorer: Restorer) -> None:
        self._journal, self._gate, self._folder = journal, gate, folder
        self._restorer = restorer
        # Held from a diff's first file to its last, so that no view is taken of half of it.
        self.lock = asyncio.Lock()

    async def ask(self, step: Step, turn: Turn, draft: Sequence[FileChange]) -> Decision:
        """Have the diff judged as one action. The turn's output has the checks' results."""
        action = await asyncio.to_thread(self._action, step, turn.output, draft)
        return await self._gate.admit(action, step, f"{turn.key}/{APPLY}")

    async def apply(self, turn: Turn, draft: Sequence[FileChange]) -> None:
        """Apply an admitted diff. The caller commits it as done, with the turn's result."""
        root = self._gate.root
        async with self.lock:
            changes = await asyncio.to_thread(_for_the_disk, draft)
            if not await self._journal.write(self._intend, turn, changes):
                raise Parked("the step was skipped")
            try:
                await asyncio.to_thread(_apply, changes, root)
            except OSError:
                await self._take_back(turn.step, turn.operation)
                await asyncio.to_thread(_for_the_disk, draft)  # It raises if that was the cause.
                raise
        self._journal.add(edits.settle, turn.operation)

    async def recover(self) -> None:
        """Take back any diff that a kill interrupted. Its step still has it, to apply again."""
        for step, operation in await self._journal.read(edits.interrupted_diffs):
            await self._take_back(step, operation)
            notice = "its diff was being applied when the process ended, and has been taken back"
            self._journal.emit(Notice(notice, step=step))
        await self._journal.commit()

    def _intend(self, db: Db, turn: Turn, changes: Sequence[FileChange]) -> bool:
        """Record the intent, unless a skip came first. After it, no skip can cancel the step."""
        if attempts.is_cancelled(db, turn.step, turn.attempt):
            return False
        contents.intend(db, self._folder, self._gate.root, turn, changes)
        return True

    async def _take_back(self, step_id: str, operation: str) -> None:
        step = await self._journal.read(steps.get, step_id)
        known = await self._journal.read(edits.of_step, step_id)
        intended = [e for e in known if e.operation == operation and e.state == "intended"]
        # File by file: one that a person has changed since stays, and is merged later.
        for edit in reversed(intended):
            await self._restorer.on_request("restore", [edit], step, "an unfinished diff")
        await self._journal.write(edits.mark, intended, "dropped")

    def _action(self, step: Step, checked: str, draft: Sequence[FileChange]) -> Action:
        names = [paths.shown(change.path, self._gate.root) for change in draft]
        what = some(names, 3) if len(names) <= 3 else count(len(names), "file")
        summary = f"change {what} ({checked.splitlines()[0]})"
        details = "".join(checked.splitlines(keepends=True)[1:]) + "\n" + self._diff(step, draft)
        digest = " ".join(f"{fingerprint(c.before)}:{fingerprint(c.after)}" for c in draft)
        effects = [Write(change.path) for change in draft]
        return Action(APPLY, effects, summary, details.lstrip("\n"), "diff", digest)

    def _diff(self, step: Step, draft: Sequence[FileChange]) -> str:
        """The diff for a person. A request is stored, so it shows nothing of a secret file."""
        root, parts = self._gate.root, []
        secrets = [c for c in draft if not self._gate.would_allow(Read(c.path), step)]
        hidden = {change.before for change in secrets if change.before}
        deleted = {c.before: c.path for c in draft if c.after is None and c.before}
        moved = {deleted[c.after]: c for c in draft if c.before is None and c.after in deleted}
        targets = {change.path for change in moved.values()}
        for change in draft:
            name = name_in_diff(paths.shown(change.path, root))
            if target := moved.get(change.path):
                new_name = name_in_diff(paths.shown(target.path, root))
                parts.append(f"rename from {name}\nrename to {new_name}\n")
            elif change.before in hidden:
                parts.append(f"{name} holds secrets, so its change is not shown.\n")
            elif change.path not in targets:
                parts.append(change_diff(name, change))
        return "".join(parts)


def _for_the_disk(draft: Sequence[FileChange]) -> list[FileChange]:
    """The changes with their folders counted. A file keeps its mode unless the step changed it."""
    changes = []
    for change in draft:
        if disk.contents(change.path) != change.before:
            raise Outdated
        if change.before is not None and change.old_mode is None:
            change = replace(change, mode=disk.mode(change.path))
        changes.append(replace(change, folders=disk.missing_folders(change.path)))
    return changes


def _apply(changes: Sequence[FileChange], root: Path) -> None:
    """Make the changes, removals last, and remove the folders that those leave empty."""
    for change in sorted(changes, key=lambda change: change.after is None):
        try:
            disk.apply(change)
        except OSError as error:
            raise OSError(0, f"{paths.shown(change.path, root)}: {error.strerror}") from error
        if change.after is None:
            disk.prune(change.path, len(change.path.relative_to(root).parts) - 1)
