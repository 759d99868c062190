"""Carrying a change of the real files over to git's copies, without a person's work around it."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from harness.task.git import EXECUTABLE, PLAIN, Repository, TreeEntry
from harness.tools.changes import FileChange
from harness.tools.merge import merged

Files = Mapping[str, TreeEntry | None]


class Conflict(Exception):
    """A change cannot be told apart from other work in its file."""


def applied(repository: Repository, files: Files, changes: Sequence[FileChange]) -> Files:
    """The entries that change when these changes are made to a commit's files."""
    named = [(str(change.path.relative_to(repository.top)), change) for change in changes]
    last = dict(named)
    if all(_is_gone(files.get(path), change) for path, change in last.items()):
        return {}
    entries: dict[str, TreeEntry | None] = {}

    def current(path: str) -> TreeEntry | None:
        return entries.get(path, files.get(path))

    for path, change in named:
        if change.changes_anything:
            entries[path] = _applied(repository, path, current(path), change)
    for path, entry in entries.items():
        if entry and (parents := [p for p in PurePosixPath(path).parents if current(str(p))]):
            raise Conflict(f"{path} lies in {parents[0]}, which git has as a submodule or a file")
    return {path: entry for path, entry in entries.items() if entry != files.get(path)}


def _is_gone(entry: TreeEntry | None, change: FileChange) -> bool:
    return entry is None and change.after is None


def _applied(
    repository: Repository, path: str, committed: TreeEntry | None, change: FileChange
) -> TreeEntry | None:
    mode = _git_mode(change.mode)
    if committed is None:
        if change.before is not None:
            raise Conflict(f"{path} was there before the step, but is in no commit yet")
        return (
            None if change.after is None else TreeEntry(mode, repository.store(change.after, path))
        )
    if committed.mode not in (PLAIN, EXECUTABLE):
        raise Conflict(f"git has {path} as a link or a submodule")
    # Like `git add`, leave the line ends of a file alone if it was committed with CRLF.
    held = repository.read(committed.blob)
    convert_as = None if b"\r\n" in held else path

    def stored(data: bytes | None) -> str | None:
        return None if data is None else repository.store(data, convert_as)

    before = committed.blob if change.before == held else stored(change.before)
    after = stored(change.after)
    try:
        blob = _merged(repository, before, committed.blob, after)
    except Conflict:
        raise Conflict(
            f"the change to {path} builds on work that the branch lacks: yours, or another step's"
        ) from None
    if change.old_mode is None or _git_mode(change.old_mode) == mode:
        mode = committed.mode
    return TreeEntry(mode, blob) if blob else None


def _git_mode(permissions: int | None) -> str:
    return EXECUTABLE if (permissions or 0) & 0o100 else PLAIN


def carried_over(repository: Repository, staged: Files, before: Files, after: Files) -> Files:
    """The entries that a person's index needs when HEAD moves, for what they staged to stay so."""
    entries: dict[str, TreeEntry | None] = {}
    for path in {*before, *after}:
        old, own, new = before.get(path), staged.get(path), after.get(path)
        if new in (old, own):
            continue
        try:
            blob = _merged(
                repository, *(entry.blob if entry else None for entry in (old, own, new))
            )
        except Conflict:
            raise Conflict(
                f"what you have staged in {path} overlaps the run's change; unstage it, or give"
                " --branch"
            ) from None
        mode_from = own if own and old and own.mode != old.mode else new or own
        entries[path] = TreeEntry(mode_from.mode, blob) if blob and mode_from else None
    return entries


def update(files: dict[str, TreeEntry], entries: Files) -> None:
    for path, entry in entries.items():
        if entry:
            files[path] = entry
        else:
            del files[path]


def _merged(
    repository: Repository, base: str | None, ours: str | None, theirs: str | None
) -> str | None:
    """The blob that has both changes to the base. None stands for no file."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if base is None or ours is None or theirs is None:
        raise Conflict
    both = merged(repository.read(base), repository.read(ours), repository.read(theirs))
    if both is None:
        raise Conflict
    return repository.store(both)
