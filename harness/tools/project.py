"""The project as its views see it: what is copied, what is shared, and what git ignores."""

import os
import subprocess
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum, auto
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.core.errors import CockpitError
from harness.core.folder import DATABASE, HOME
from harness.sources.ignore import Ignore

MAX_ENTRIES = 200_000
MAX_BYTES = 5 << 30
_MAX_IGNORED_FILES = 1_000
_MAX_IGNORED_BYTES = 50 << 20


class FolderKind(Enum):
    """What a view does with a folder."""

    COPIED = auto()
    SHARED = auto()  # The real one is used: installed packages, and large ignored folders.
    GIT = auto()  # The real one can be read, where there is a sandbox.
    CACHE = auto()  # Each view builds its own, and keeps it from step to step.
    LEFT_OUT = auto()


class Stamp(NamedTuple):
    """What tells that a file or a link has changed, without reading it."""

    mode: int
    size: int
    inode: int
    modified: int
    changed: int

    @classmethod
    def of(cls, found: os.stat_result) -> "Stamp":
        return cls(found.st_mode, found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)


# Entries by their paths from the top, each after the folder that holds it.
Tree = dict[str, Stamp | FolderKind]


class TooLarge(CockpitError):
    pass


class Project:
    """Lists the project and its views. Its calls block.

    `wanted` are files that count even where a rule ignores them, as git's tracked files do.
    """

    def __init__(self, root: Path, left_out: Collection[Path], wanted: Iterable[str]) -> None:
        self.root, self.left_out = root, left_out
        self._wanted = {*wanted, *_tracked(root)}
        self._wanted |= {str(up) for name in self._wanted for up in PurePosixPath(name).parents}
        self._kinds = {os.path.relpath(path, root): FolderKind.LEFT_OUT for path in left_out}
        self._scanning = threading.Lock()
        self._inherited = Ignore.above(str(root))
        for top in (root, *root.parents):
            if (top / ".git").exists():
                exclude = Ignore().within(str(top), top / ".git/info/exclude")
                self._inherited = Ignore((*self._inherited.files, *exclude.files))
                break

    def scan(self, top: Path) -> Tree:
        """List the project, or a view of it. No link is followed."""
        # Threads that scan at once hand the interpreter to each other at every file.
        with self._scanning:
            return self._scan(top)

    def _scan(self, top: Path) -> Tree:
        tree: Tree = {}
        folders, size = [""], 0
        while folders:
            folder = folders.pop()
            for entry in _entries(os.path.join(top, folder)):
                name = folder + entry.name
                if entry.name == ".git":
                    tree[name] = FolderKind.GIT
                elif entry.is_dir(follow_symlinks=False):
                    tree[name] = self._kind(name, top)
                    if tree[name] is FolderKind.COPIED:
                        folders.append(f"{name}/")
                else:
                    try:
                        found = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    tree[name] = Stamp.of(found)
                    size += found.st_size
            if len(tree) > MAX_ENTRIES or size > MAX_BYTES:
                raise TooLarge(
                    f"a view holds at most {MAX_ENTRIES:,} files and {MAX_BYTES >> 30} GB;"
                    " start in a smaller folder, or name the large ones in .gitignore"
                )
        return tree

    def ignored(self, names: Iterable[str], top: Path, *, folders: bool = False) -> set[str]:
        """Those of these paths that git ignores, by the `.gitignore` files below `top`."""
        rules: dict[str, Ignore | None] = {}

        def rules_in(folder: str) -> Ignore | None:
            """The rules for a folder's entries, or None if the folder is itself ignored."""
            if folder not in rules:
                above = rules_in(os.path.dirname(folder)) if folder else self._inherited
                path = str(self.root / folder)
                if above is None or (folder and above.matches(path, folder=True)):
                    rules[folder] = None
                else:
                    rules[folder] = above.within(path, top / folder / ".gitignore")
            return rules[folder]

        def is_ignored(name: str) -> bool:
            in_force = rules_in(os.path.dirname(name))
            return in_force is None or in_force.matches(str(self.root / name), folders)

        return {name for name in names if name not in self._wanted and is_ignored(name)}

    def _kind(self, name: str, top: Path) -> FolderKind:
        """A folder's kind. The project's are worked out once, and hold in every view."""
        if name in self._kinds:
            return self._kinds[name]
        folder = top / name
        kind = FolderKind.COPIED
        if folder.name in (HOME, "__pycache__") or os.path.lexists(folder / DATABASE):
            kind = FolderKind.LEFT_OUT
        elif name in self._wanted:
            kind = FolderKind.COPIED
        elif _holds_packages(folder):
            kind = FolderKind.SHARED
        elif os.path.lexists(folder / "CACHEDIR.TAG"):
            kind = FolderKind.CACHE
        elif _is_large(folder) and self.ignored([name], top, folders=True):
            kind = FolderKind.SHARED
        if top == self.root:
            self._kinds[name] = kind
        return kind


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except (PermissionError, FileNotFoundError):
        return []


def _tracked(root: Path) -> list[str]:
    try:
        listed = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True).stdout
    except FileNotFoundError:
        return []
    return os.fsdecode(listed).split("\0")[:-1]


def _holds_packages(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name == "node_modules" or any(os.path.lexists(folder / mark) for mark in marks)


def _is_large(folder: Path) -> bool:
    below = ((os.path.join(top, name) for name in names) for top, _, names in os.walk(folder))
    files = list(islice(chain.from_iterable(below), _MAX_IGNORED_FILES + 1))
    size = 0
    for file in files:
        with suppress(OSError):
            size += os.lstat(file).st_size
    return len(files) > _MAX_IGNORED_FILES or size > _MAX_IGNORED_BYTES
