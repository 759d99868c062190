"""Applying a change to a git tree or an index, by the same merge as to the files."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from harness.changes import git
from harness.changes.change import Change, Conflict, File, FileChange, merge
from harness.changes.git import Repository, TreeEntry

Entries = Mapping[str, TreeEntry]
Updates = dict[str, TreeEntry | None]  # None takes a file out.


def updated(tree: Entries, updates: Updates) -> Entries:
    entries = dict(tree)
    for name, entry in updates.items():
        if entry:
            entries[name] = entry
        else:
            entries.pop(name, None)
    return entries


def differences(one: Entries, other: Entries) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})


class Trees:
    """Works out new entries for a repository's trees, and writes the blobs that they need."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._data: dict[str, bytes] = {}  # By blob
        self._blobs: dict[bytes, str] = {}
        self._store = cache(repository.store)

    def apply(self, change: Change, tree: Entries) -> Updates:
        """What a change to the checkout's files does to a tree. It may raise `Conflict`."""
        for name in (self._name(part.path) for part in change):
            for parent in map(str, PurePosixPath(name).parents):
                if parent in tree and tree[parent].mode == git.SUBMODULE:
                    raise Conflict(f"{name} lies in the submodule {parent}; commit it there")
        change = [self._as_git_would_add(part, tree) for part in change]
        merged = merge(change, lambda path: self._read(tree, self._name(path)))
        if not merged.change and not merged.conflicts:
            return {}
        # What the step has made out of such a file would bring a person's work into the commit.
        for name, part in {self._name(part.path): part for part in reversed(change)}.items():
            if part.before and name not in tree:
                raise Conflict(f"{name} was there before the step, but is in no commit yet")
        if merged.conflicts:
            raise Conflict(
                f"the change to {self._name(min(merged.conflicts))} builds on work that the branch"
                " lacks: yours, or another step's"
            )
        updates = self._updates(merged.change)
        for name in (name for name, entry in updates.items() if entry):
            for parent in map(str, PurePosixPath(name).parents):
                if updates.get(parent, tree.get(parent)):
                    raise Conflict(f"{name} lies in {parent}, which git has as a file")
        return updates

    def carry_over(self, staged: Entries, before: Entries, after: Entries) -> Updates:
        """What a person's index needs when HEAD moves, for what they have staged to stay so."""
        top = self._repository.top
        moved = differences(before, after)
        names = [name for name in moved if staged.get(name) != before.get(name)]
        change = [FileChange(top / n, self._read(before, n), self._read(after, n)) for n in names]
        merged = merge(change, lambda path: self._read(staged, self._name(path)))
        if merged.conflicts:
            raise Conflict(
                f"what you have staged in {self._name(min(merged.conflicts))} overlaps the run's"
                " change; unstage it, or give --branch"
            )
        unstaged = {name: after.get(name) for name in moved if staged.get(name) == before.get(name)}
        return unstaged | self._updates(merged.change)

    def _as_git_would_add(self, part: FileChange, tree: Entries) -> FileChange:
        """The change with git's modes, and after its filters and its conversion of line ends."""
        name = self._name(part.path)
        held = self._read(tree, name, likely=part.before)

        def converted(file: File | None) -> File | None:
            if file is None:
                return None
            data = file.data
            # Git leaves the line ends of a file alone if it was committed with CRLF.
            has_crlf = held and b"\r\n" in held.data and b"\0" not in held.data
            if not (has_crlf or (held and held.data == data)):
                data = self._contents(self._store(data, name), likely=file)
            return File(data, int(git.mode_for(file.mode), 8))

        return replace(part, before=converted(part.before), after=converted(part.after))

    def _read(self, tree: Entries, name: str, likely: File | None = None) -> File | None:
        if (entry := tree.get(name)) is None:
            return None
        if entry.mode not in (git.PLAIN, git.EXECUTABLE):
            raise Conflict(f"git has {name} as a link or a submodule")
        return File(self._contents(entry.blob, likely), int(entry.mode, 8))

    def _updates(self, change: Change) -> Updates:
        return {self._name(part.path): part.after and self._entry(part.after) for part in change}

    def _entry(self, file: File) -> TreeEntry:
        blob = self._blobs.get(file.data) or self._store(file.data)
        return TreeEntry(git.mode_for(file.mode), blob)

    def _contents(self, blob: str, likely: File | None) -> bytes:
        """A blob's bytes. Git is not asked for them if they are those of the `likely` file."""
        if blob not in self._data:
            if likely and git.blob_name(likely.data) == blob:
                self._data[blob] = likely.data
            else:
                self._data[blob] = self._repository.read(blob)
            self._blobs[self._data[blob]] = blob
        return self._data[blob]

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._repository.top))
