"""A change to files, as a value: its reverse, and its merge with the files as they are."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.changes import git

CHANGED_SINCE = "it has been changed since"


class File(NamedTuple):
    """A file's contents and permissions."""

    data: bytes
    mode: int


@dataclass(frozen=True, slots=True)
class FileChange:
    """One path before and after a change, where None stands for no file.

    `folders` counts the parent folders that exist only for this file. They go when it does, if
    they are empty.
    """

    path: Path
    before: File | None
    after: File | None
    folders: int = field(default=0, compare=False)

    @property
    def changes_anything(self) -> bool:
        return self.before != self.after


# Its parts are made in order, so a path may come more than once.
Change = Sequence[FileChange]


@dataclass(frozen=True, slots=True)
class Merged:
    """What a change comes to on other files, a path once, less the paths that `conflicts` has."""

    change: Change
    conflicts: dict[Path, str]


class Conflict(Exception):
    """Two changes to a file cannot both be kept."""


def fingerprint(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def data_of(file: File | None) -> bytes | None:
    return file.data if file else None


def digest(change: Change) -> str:
    """What an approval of this change depends on: the bytes before and after."""
    pairs = ((data_of(part.before), data_of(part.after)) for part in change)
    return " ".join(f"{fingerprint(before)}:{fingerprint(after)}" for before, after in pairs)


def reverse(change: Change) -> list[FileChange]:
    """The change that takes this one back."""
    return [replace(part, before=part.after, after=part.before) for part in reversed(change)]


def merge(change: Change, read: Callable[[Path], File | None]) -> Merged:
    """Merge a change with the files that `read` gives, which may raise `Conflict` or `OSError`.

    Whatever else has changed in them is kept. A file that already has the change is left out.
    """
    by_path = _by_path(change)
    net: dict[Path, FileChange] = {}
    conflicts: dict[Path, str] = {}
    for path, parts in by_path.items():
        try:
            before = after = read(path)
            if before != parts[-1].after:
                for part in parts:
                    after = _merge_file(part, after)
        except Conflict as conflict:
            conflicts[path] = str(conflict)
        except OSError as error:
            conflicts[path] = error.strerror or str(error)
        else:
            if before != after:
                net[path] = FileChange(path, before, after, max(part.folders for part in parts))
    whole = [FileChange(path, parts[0].before, parts[-1].after) for path, parts in by_path.items()]
    for old_place, new_place in moves(whole).items():
        if new_place in net and old_place not in net:  # The file is no longer there to be moved.
            conflicts.setdefault(old_place, CHANGED_SINCE)
            del net[new_place]
    return Merged(list(net.values()), conflicts)


def moves(change: Change) -> dict[Path, Path]:
    """Where each removed file goes, if the change makes another with the same contents."""
    removed = {part.before.data: part.path for part in change if part.before and not part.after}
    made = {part.after.data: part.path for part in change if part.after and not part.before}
    return {path: made[data] for data, path in removed.items() if data and data in made}


def _by_path(change: Iterable[FileChange]) -> dict[Path, list[FileChange]]:
    """Group the parts, and join each to the one before unless other work came between them."""
    by_path: dict[Path, list[FileChange]] = {}
    for part in change:
        parts = by_path.setdefault(part.path, [])
        if parts and parts[-1].after == part.before:
            folders = max(parts[-1].folders, part.folders)
            parts[-1] = FileChange(part.path, parts[-1].before, part.after, folders)
        else:
            parts.append(part)
    return by_path


def _merge_file(change: FileChange, now: File | None) -> File | None:
    before, after = change.before, change.after
    if before and after and now:
        if now.mode not in (before.mode, after.mode) and before.mode != after.mode:
            raise Conflict(CHANGED_SINCE)
        mode = after.mode if now.mode == before.mode else now.mode
        return File(merge_bytes(before.data, now.data, after.data), mode)
    # A file that is made or removed has no lines to merge.
    if data_of(now) == data_of(after) or before == after:
        return now
    if data_of(now) == data_of(before):
        return after
    raise Conflict(CHANGED_SINCE)


def merge_bytes(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """The base with both changes. It raises `Conflict` if they touch, or the file is binary."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if any(b"\0" in data for data in (base, ours, theirs)):
        raise Conflict(CHANGED_SINCE)
    if (both := git.merge_file(base, ours, theirs)) is None:
        raise Conflict(CHANGED_SINCE)
    return both
