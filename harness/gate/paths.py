"""File operations on exactly the path that the gate judged.

Each function takes a real path, as `resolve` gives it, and walks to it without following any link,
so one that is swapped in after the verdict raises `Swapped`. They all block, and raise `OSError`.
"""

import errno
import fcntl
import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# O_PATH, which only Linux has, passes through a folder that may be entered but not listed.
_TRAVERSE = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
# These vouch for a file's bytes, so they must not pass to other bytes.
_BOUND_TO_CONTENTS = ("security.capability", "security.evm", "security.ima")
_COPYFILE_ACL, _COPYFILE_XATTR = 1, 4  # From macOS's <copyfile.h>.


class Swapped(OSError):
    def __init__(self, path: Path) -> None:
        super().__init__(errno.ELOOP, "a link is in the way that the gate did not judge", str(path))


def resolve(path: str | Path, root: Path) -> Path:
    """The path with `..` and every link resolved, dangling ones too."""
    return Path(os.path.realpath(os.path.join(root, path)))


def shown(path: Path, root: Path) -> str:
    """A path as a run records it: relative to the root, if it lies inside."""
    return "." if path == root else str(path).removeprefix(os.path.join(root, ""))


def open_file(path: Path) -> BinaryIO:
    """Open a regular file, to be read whole. A pipe or a device is refused, not waited for."""
    with _folder(path.parent) as folder:
        file = _open(path.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, folder, path)
    try:
        _require_file(os.fstat(file), path)
    except OSError:
        os.close(file)
        raise
    return open(file, "rb", buffering=0)


def read(path: Path, limit: int | None = None) -> bytes:
    """A regular file's bytes. One of more than `limit` bytes is refused unread."""
    with open_file(path) as file:
        if limit is not None and os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"it is larger than {limit:,} bytes", str(path))
        return file.read()


def status(path: Path) -> os.stat_result | None:
    """What is at the path, or None if nothing is."""
    try:
        with _folder(path.parent) as folder:
            found = os.stat(path.name or ".", dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(found.st_mode):
        raise Swapped(path)
    return found


def listing(path: Path) -> dict[str, os.stat_result]:
    """A folder's entries in order of name. A link is described, not followed."""
    entries = {}
    with _folder(path) as folder, _readable(folder) as readable:
        for name in sorted(os.listdir(readable)):
            with suppress(FileNotFoundError):
                entries[name] = os.stat(name, dir_fd=folder, follow_symlinks=False)
    return entries


def replace(path: Path, data: bytes, mode: int | None = None) -> None:
    """Put a whole new file in place, durably, making any folders that it needs.

    It keeps the old file's mode unless given one, and its owner and extended attributes as far as
    the system allows. A hard link to the old file keeps the old bytes.
    """
    with _folder(path.parent, make=True) as folder:
        old = None
        with suppress(FileNotFoundError):
            old = os.stat(path.name or ".", dir_fd=folder, follow_symlinks=False)
            _require_file(old, path)
            mode = stat.S_IMODE(old.st_mode) if mode is None else mode
        temp_file = _temp_name(path)
        with suppress(FileNotFoundError):
            os.unlink(temp_file, dir_fd=folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        handle = os.open(temp_file, flags, 0o666 if mode is None else 0o600, dir_fd=folder)
        try:
            with open(handle, "wb") as file:
                file.write(data)
                file.flush()
                if old:
                    _keep_owner(old, handle)
                    with suppress(OSError), open_file(path) as original:
                        _copy_attributes(original.fileno(), handle)
                if mode is not None:
                    os.fchmod(handle, mode)
                _flush(handle)
            os.replace(temp_file, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(temp_file, dir_fd=folder)
            raise
        _sync(folder)


def _keep_owner(old: os.stat_result, new: int) -> None:
    # Only root may give a file away, but anyone may give it to a group that they are in.
    for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(new, user, group)


def _copy_attributes(old: int, new: int) -> None:
    """Copy a file's extended attributes and its access control list."""
    if sys.platform == "darwin":  # Where `os` has no calls for them.
        import ctypes

        ctypes.CDLL(None).fcopyfile(old, new, None, _COPYFILE_ACL | _COPYFILE_XATTR)
    elif sys.platform == "linux":
        for name in os.listxattr(old):
            if name not in _BOUND_TO_CONTENTS:
                with suppress(OSError):
                    os.setxattr(new, name, os.getxattr(old, name))


def remove_temp_file(path: Path) -> None:
    """Remove the temporary file that a kill in `replace` may have left beside this path."""
    with suppress(OSError):
        remove(path.with_name(_temp_name(path)))


def _temp_name(path: Path) -> str:
    # Named after its target, so that one that a kill has left can be found again.
    return f".cockpit-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


def remove(path: Path) -> None:
    """Remove a regular file, durably."""
    with _folder(path.parent) as folder:
        _require_file(os.stat(path.name or ".", dir_fd=folder, follow_symlinks=False), path)
        os.unlink(path.name, dir_fd=folder)
        _sync(folder)


def remove_folder(path: Path) -> None:
    """Remove a folder, which must be empty."""
    with _folder(path.parent) as folder:
        os.rmdir(path.name, dir_fd=folder)


@contextmanager
def _folder(path: Path, *, make: bool = False) -> Iterator[int]:
    if not path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{path} has not been resolved")
    folder = os.open("/", _TRAVERSE)
    try:
        for name in path.parts[1:]:
            try:
                inner = _open(name, _TRAVERSE, folder, path)
            except FileNotFoundError:
                if not make:
                    raise
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                inner = _open(name, _TRAVERSE, folder, path)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def _open(name: str, flags: int, folder: int, path: Path) -> int:
    try:
        return os.open(name, flags, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR) and stat.S_ISLNK(
            os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
        ):
            raise Swapped(path) from None
        error.filename = str(path)
        raise


@contextmanager
def _readable(folder: int) -> Iterator[int]:
    readable = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        yield readable
    finally:
        os.close(readable)


def _sync(folder: int) -> None:
    with _readable(folder) as readable:
        _flush(readable)


def _flush(handle: int) -> None:
    """Make what was written outlast a power cut. On macOS, `fsync` stops at the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with suppress(OSError):  # Network file systems refuse it.
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
            return
    os.fsync(handle)


def _require_file(found: os.stat_result, path: Path) -> None:
    if stat.S_ISLNK(found.st_mode):
        raise Swapped(path)
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a folder", str(path))
    if not stat.S_ISREG(found.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
