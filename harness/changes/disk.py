"""Blocking reads and changes of files, by the calls in `gate.paths` that follow no links."""

import errno
import stat
import threading
from contextlib import suppress
from pathlib import Path

from harness.changes.diff import FileChange
from harness.core.folder import DATABASE
from harness.gate import paths

SIZE_LIMIT = 10 << 20

# Two steps in flight may change one file, and neither change must be lost unnoticed.
_CHANGING = threading.Lock()


def contents(path: Path) -> bytes | None:
    """The file's bytes, or None if there is no file."""
    # Closing any handle on a database drops every lock that this process holds on it.
    if path.name.startswith(DATABASE):
        raise OSError(errno.EPERM, "it is a run's database", str(path))
    try:
        return paths.read(path, SIZE_LIMIT)
    except FileNotFoundError:
        return None


def mode(path: Path) -> int | None:
    found = paths.status(path)
    return found and stat.S_IMODE(found.st_mode)


def missing_folders(path: Path) -> int:
    return next(depth for depth, folder in enumerate(path.parents) if folder.exists())


def apply(change: FileChange) -> None:
    """Make the change, unless the file is no longer what the change was worked out from."""
    with _CHANGING:
        if contents(change.path) != change.before:
            raise OSError(errno.ESTALE, "it has changed meanwhile", str(change.path))
        if change.after is None:
            paths.remove(change.path)
        else:
            paths.replace(change.path, change.after, change.mode)


def prune(path: Path, folders: int) -> None:
    """Remove the folders that were made for a file, as far as they are empty."""
    with suppress(OSError):
        for folder in path.parents[:folders]:
            paths.remove_folder(folder)
