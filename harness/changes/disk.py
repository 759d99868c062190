"""Blocking reads and changes of files, by the calls in `gate.paths` that follow no links."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from harness.changes.change import Change, File, FileChange
from harness.core.folder import DATABASE
from harness.gate import paths

SIZE_LIMIT = 10 << 20

_UMASK = os.umask(0o077)  # It can only be read by setting it.
os.umask(_UMASK)
NEW_FILE_MODE = 0o666 & ~_UMASK


def contents(path: Path) -> bytes | None:
    """The file's bytes, or None if there is no file."""
    # Closing any handle on a database drops every lock that this process holds on it.
    if path.name.startswith(DATABASE):
        raise OSError(errno.EPERM, "it is a run's database", str(path))
    try:
        return paths.read(path, SIZE_LIMIT)
    except FileNotFoundError:
        return None


def read(path: Path) -> File | None:
    """The file's bytes and permissions, or None if there is no file."""
    data, found = contents(path), paths.status(path)
    if data is None or found is None:
        return None
    return File(data, stat.S_IMODE(found.st_mode))


def missing_folders(path: Path) -> int:
    return next(depth for depth, folder in enumerate(path.parents) if folder.exists())


def write(change: Change) -> None:
    """Make a change, a file at a time. An `OSError` names the file at which it stopped."""
    # Removals come last, so that a kill leaves a moved file in both places, not in neither.
    for part in sorted(change, key=lambda part: part.after is None):
        try:
            write_file(part)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(part.path)) from error


def write_file(change: FileChange) -> None:
    """Change one file, unless it is no longer what the change was worked out from."""
    if read(change.path) != change.before:
        raise OSError(errno.ESTALE, "it has changed meanwhile")
    if change.after is None:
        paths.remove(change.path)
    else:
        paths.replace(change.path, change.after.data, change.after.mode)


def remove_empty_folders(change: Change) -> None:
    """Remove the folders that existed only for the files that a change has removed."""
    folders = {up for part in change if not part.after for up in part.path.parents[: part.folders]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            paths.remove_folder(folder)
