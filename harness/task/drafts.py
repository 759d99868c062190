"""An isolated step's draft: its changes so far, kept so that they outlive its view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.changes import disk
from harness.changes.diff import FileChange, merged
from harness.core.folder import RunFolder
from harness.gate import paths
from harness.journal import drafts, edits
from harness.journal.database import Db
from harness.journal.drafts import DraftFile
from harness.task import contents, history


@dataclass(frozen=True, slots=True)
class Rebased:
    """A draft as changes to the files as they are now, less the `conflicts`."""

    changes: Sequence[FileChange]
    conflicts: Sequence[Path]


def save(db: Db, folder: RunFolder, root: Path, step: str, changes: Sequence[FileChange]) -> None:
    files = [
        DraftFile(paths.shown(change.path, root), before, after, change.mode, change.old_mode)
        for change, before, after in contents.keep(db, folder, root, changes)
    ]
    drafts.replace(db, step, files)


def load(db: Db, folder: RunFolder, root: Path, step: str) -> list[FileChange]:
    return [
        FileChange(
            history.absolute(file.path, root),
            contents.content(db, folder, file.before),
            contents.content(db, folder, file.after),
            file.mode,
            old_mode=file.old_mode,
        )
        for file in drafts.of_step(db, step)
    ]


def reversal(db: Db, folder: RunFolder, root: Path, step: str) -> list[FileChange]:
    """The changes that would take the step's earlier result out of the project."""
    made = history.in_force(edits.of_step(db, step), root)
    changes = []
    for file in history.by_file(history.outside_workspace(made, root, folder)):
        path = history.absolute(file.path, root)
        if file.is_changed and path.is_relative_to(root):
            result = contents.content(db, folder, file.after)
            original = contents.content(db, folder, file.before)
            if file.old_mode is None:
                changes.append(FileChange(path, result, original, file.edits[0].mode))
            else:
                mode = file.edits[-1].mode
                changes.append(FileChange(path, result, original, file.old_mode, old_mode=mode))
    return changes


def rebased(changes: Sequence[FileChange]) -> Rebased:
    """Merge each change with whatever has happened to the real file since its view was taken."""
    kept, conflicts = [], []
    for change in changes:
        now = disk.contents(change.path)
        after = change.after
        if now not in (change.before, after):
            after = _merged(change, now)
            if after is None:
                conflicts.append(change.path)
                continue
        if (moved := replace(change, before=now, after=after)).changes_anything:
            kept.append(moved)
    return Rebased(kept, conflicts)


def _merged(change: FileChange, now: bytes | None) -> bytes | None:
    if change.before is None or change.after is None or now is None:
        return None
    return merged(change.before, change.after, now)
