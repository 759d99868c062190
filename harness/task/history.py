"""Each file's history of edits, and how the real file compares with it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from harness.changes import disk
from harness.changes.diff import fingerprint
from harness.core.folder import HOME, RunFolder
from harness.journal.edits import Edit

UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class FileHistory:
    """The edits of one file, oldest first."""

    path: str
    edits: Sequence[Edit]

    @property
    def before(self) -> str | None:
        return self.edits[0].before

    @property
    def after(self) -> str | None:
        return self.edits[-1].after

    @property
    def old_mode(self) -> int | None:
        """The permissions that the file had, if the edits leave it with others."""
        first = next((edit.old_mode for edit in self.edits if edit.old_mode is not None), None)
        if self.before is None or first == self.edits[-1].mode:
            return None
        return first

    @property
    def is_changed(self) -> bool:
        return self.before != self.after or self.old_mode is not None

    @property
    def unbroken(self) -> bool:
        """Whether nothing else changed the file between these edits."""
        return all(first.after == second.before for first, second in pairwise(self.edits))

    def stretches(self) -> "list[FileHistory]":
        """The history, cut wherever something else changed the file between two edits."""
        chains: list[list[Edit]] = []
        for edit in self.edits:
            if chains and chains[-1][-1].after == edit.before:
                chains[-1].append(edit)
            else:
                chains.append([edit])
        return [FileHistory(self.path, chain) for chain in chains]


def by_file(edits: Iterable[Edit]) -> list[FileHistory]:
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.path, []).append(edit)
    return [FileHistory(path, chain) for path, chain in by_path.items()]


def linked_files(edits: Sequence[Edit]) -> list[list[FileHistory]]:
    """The files in groups that change together: the ends of a move, or an isolated step's diff."""
    groups = {file.path: [file] for file in by_file(edits)}
    first_ends: dict[str, str] = {}
    for edit in edits:
        group = groups[first_ends.setdefault(edit.operation, edit.path)]
        other = groups[edit.path]
        if other is not group:
            group.extend(other)
            groups.update({file.path: group for file in other})
    return list({group[0].path: group for group in groups.values()}.values())


def with_whole_moves(chosen: Sequence[Edit], known: Iterable[Edit]) -> list[Edit]:
    """The chosen edits, and the other end of any move that a kill cut in half."""
    ids, operations = {edit.id for edit in chosen}, {edit.operation for edit in chosen}
    return [
        e for e in known if e.id in ids or (e.state == "intended" and e.operation in operations)
    ]


def by_step(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    grouped: dict[str, list[Edit]] = {}
    for edit in edits:
        grouped.setdefault(edit.step, []).append(edit)
    return grouped


def absolute(path: str, root: Path) -> Path:
    """The file's full path. Links are not resolved, so one put in since the edit is refused."""
    return Path(os.path.normpath(root.resolve() / path))


def current_hash(path: str, root: Path) -> str | None:
    """The hash of the file as it is now."""
    try:
        return fingerprint(disk.contents(absolute(path, root)))
    except OSError:
        return UNREADABLE


def in_force(edits: Iterable[Edit], root: Path) -> list[Edit]:
    """The edits that were made and not undone. If one has no recorded result, the file tells."""
    return [
        edit
        for edit in edits
        if edit.state == "done"
        or (edit.state == "intended" and current_hash(edit.path, root) == edit.after)
    ]


def in_result(edits: Sequence[Edit], root: Path) -> list[Edit]:
    """The edits that are the run's result: while a step is redone, its earlier ones."""
    aside = [edit for edit in edits if edit.state == "set_aside"]
    redone = {edit.step for edit in aside}
    rest = (edit for edit in in_force(edits, root) if edit.step not in redone)
    return sorted([*aside, *rest], key=lambda edit: edit.id)


def outside_workspace(edits: Iterable[Edit], root: Path, folder: RunFolder) -> list[Edit]:
    """Leave out edits in the workspace, which is no part of the change that is handed over."""
    workspace = os.path.relpath(folder.workspace.resolve(), root.resolve())
    own = (f"{workspace}/", f"{folder.workspace.resolve()}/", f"{HOME}/")
    return [edit for edit in edits if not edit.path.startswith(own)]


def mismatches(edits: Iterable[Edit], root: Path) -> tuple[list[FileHistory], list[FileHistory]]:
    """The files that lack these edits altogether, and those that have been changed otherwise."""
    lacking: list[FileHistory] = []
    changed: list[FileHistory] = []
    for file in by_file(edits):
        if (now := current_hash(file.path, root)) != file.after:
            (lacking if now == file.before else changed).append(file)
    return lacking, changed
