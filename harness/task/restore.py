"""Bringing files back to before some edits, or forward to after them, through the gate."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.changes import disk
from harness.changes.diff import FileChange, diff, fingerprint
from harness.core.folder import RunFolder
from harness.gate import paths
from harness.gate.effects import Read, Write
from harness.gate.gate import Action, Gate
from harness.journal import edits
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task import contents, history
from harness.task.history import FileHistory

Direction = Literal["restore", "reapply"]


@dataclass(slots=True)
class Restored:
    """The files that are now as wanted, and the reason for each that was left alone."""

    files: list[FileHistory] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)

    @property
    def edits(self) -> list[Edit]:
        return [edit for file in self.files for edit in file.edits]

    @property
    def refusal(self) -> str:
        return "; ".join(f"{path}: {reason}" for path, reason in self.refused.items())


@dataclass(slots=True)
class _Group:
    """One file, or several that a move or a diff has linked. They change together or not at all."""

    files: list[FileHistory]
    changes: dict[str, FileChange] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)

    def refuse(self, path: str, reason: str) -> None:
        if not self.refused:
            linked = f"it can only change together with {path}"
            self.refused = {file.path: linked for file in self.files}
        self.refused[path] = reason


class Restorer:
    """Restores or reapplies edits. A file already as wanted counts, so a retry is harmless."""

    def __init__(self, journal: Journal, gate: Gate, folder: RunFolder) -> None:
        self._journal, self._gate, self._folder = journal, gate, folder

    async def on_request(
        self, direction: Direction, chosen: Sequence[Edit], step: Step | None, by: str
    ) -> Restored:
        """Do what the user asked for through `by`. One refused group does not stop the others."""
        restored = Restored()
        for group in await self._groups(direction, chosen):
            await self._journal.read(self._plan, direction, group)
            if group.changes and not group.refused:
                action = _action(direction, group.changes)
                decision = await self._gate.admit_own(action, step, by)
                if not decision.allowed:
                    group.refused = {file.path: decision.reason for file in group.files}
            await self._apply(group, restored)
        if direction == "restore":
            await asyncio.to_thread(self._remove_folders, restored.files)
        return restored

    async def with_approval(self, chosen: Sequence[Edit], step: Step, key: str) -> Restored:
        """Restore as one action, which the gate may ask about. It starts only if all of it can."""
        groups, restored = await self._groups("restore", chosen), Restored()
        changes: dict[str, FileChange] = {}
        for group in groups:
            await self._journal.read(self._plan, "restore", group)
            changes |= group.changes
            restored.refused |= group.refused
        if restored.refused:
            return restored
        if changes:
            # An approval holds only for the same text, so the order is fixed: latest file first.
            order = [file.path for file in reversed(history.by_file(chosen))]
            changes = {path: changes[path] for path in order if path in changes}
            detail = await asyncio.to_thread(self._readable_diffs, changes, step)
            decision = await self._gate.admit(_action("restore", changes, detail), step, key)
            if not decision.allowed:
                return Restored(refused=dict.fromkeys(changes, f"denied: {decision.reason}"))
        for group in groups:
            await self._apply(group, restored)
        await asyncio.to_thread(self._remove_folders, restored.files)
        return restored

    async def clear_drafts(self) -> None:
        """Remove the temporary files that a kill has left beside the files that the run changes."""
        for name in {edit.path for edit in await self._journal.read(edits.everything)}:
            await asyncio.to_thread(paths.remove_draft, history.absolute(name, self._gate.root))

    async def _groups(self, direction: Direction, chosen: Sequence[Edit]) -> list[_Group]:
        """Group the files, and refuse linked ones that a later edit, not chosen, has built on."""
        groups = [_Group(files) for files in history.linked_files(chosen)]
        if linked := [group for group in groups if len(group.files) > 1]:
            ids = {edit.id for edit in chosen}
            names = [file.path for group in linked for file in group.files]
            known = await self._journal.read(edits.of_files, names)
            latest = {e.path: e for e in known if e.state == "done" and e.id not in ids}
            for group in linked:
                for file in group.files:
                    if (other := latest.get(file.path)) and other.id > file.edits[0].id:
                        group.refuse(file.path, f"it has been changed since, by {other.step}")
        return groups[::-1] if direction == "restore" else groups

    def _plan(self, db: Db, direction: Direction, group: _Group) -> None:
        """Fill in the changes that the group needs, or why it cannot have them."""
        for file in group.files:
            try:
                change = self._change(db, direction, file)
            except OSError as error:
                group.refuse(file.path, error.strerror or str(error))
                continue
            if change.changes_anything:
                group.changes[file.path] = change

    def _change(self, db: Db, direction: Direction, file: FileHistory) -> FileChange:
        if direction == "restore":
            start, goal, mode = file.after, file.before, file.edits[0].mode
        else:
            start, goal, mode = file.before, file.after, file.edits[-1].mode
        path = history.absolute(file.path, self._gate.root)
        now = disk.contents(path)
        if fingerprint(now) != goal and (fingerprint(now) != start or not file.unbroken):
            raise OSError(0, "it has been changed since")
        old_mode = None
        if file.old_mode is not None:
            mode = file.old_mode if direction == "restore" else mode
            old_mode = disk.mode(path) if disk.mode(path) != mode else None
        elif all(edit.before and edit.after for edit in file.edits):
            mode = None  # A file that was only ever edited keeps the mode that it has now.
        wanted = contents.content(db, self._folder, goal)
        return FileChange(path, now, wanted, mode, old_mode=old_mode)

    def _readable_diffs(self, changes: dict[str, FileChange], step: Step) -> str:
        return "".join(
            diff(name, change.before, change.after)
            for name, change in changes.items()
            if self._gate.would_allow(Read(change.path), step)
        )

    async def _apply(self, group: _Group, restored: Restored) -> None:
        if not group.refused:
            await asyncio.to_thread(_apply_all_or_none, group)
        if group.refused:
            restored.refused |= group.refused
        else:
            restored.files += group.files

    def _remove_folders(self, files: Sequence[FileHistory]) -> None:
        """Remove the empty folders that the edits made, the latest first."""
        for file in sorted(files, key=lambda file: file.edits[0].id, reverse=True):
            disk.prune(history.absolute(file.path, self._gate.root), file.edits[0].folders)


def _action(direction: Direction, changes: dict[str, FileChange], detail: str = "") -> Action:
    effects = [Write(change.path) for change in changes.values()]
    return Action(direction, effects, f"{direction} {', '.join(changes)}", detail, "diff")


def _apply_all_or_none(group: _Group) -> None:
    """Make the group's changes. If the disk refuses one, reverse those already made."""
    reversals: dict[str, FileChange] = {}
    # Removals come last, so that a kill leaves a moved file in both places, not in neither.
    for name, change in sorted(group.changes.items(), key=lambda item: item[1].after is None):
        path = change.path
        try:
            mode, folders = disk.mode(path), disk.missing_folders(path)
            disk.apply(change)
        except OSError as error:
            group.refuse(name, error.strerror or str(error))
            break
        reversals[name] = FileChange(path, change.after, change.before, mode, folders)
    if not group.refused:
        return
    for name, reversal in reversed(reversals.items()):
        try:
            disk.apply(reversal)
        except OSError as error:
            group.refuse(name, f"it was changed, and cannot be changed back: {error.strerror}")
            return  # Going on could remove the only copy.
        disk.prune(reversal.path, reversal.folders)
