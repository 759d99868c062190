"""Showing a change: as a diff for a person, and as a patch for git."""

import zlib
from base64 import b85encode
from collections.abc import Iterator
from pathlib import Path
from string import ascii_letters, ascii_lowercase, ascii_uppercase

from harness.changes import git
from harness.changes.change import Change, File, FileChange, data_of
from harness.changes.text import TextFile
from harness.core.text import NotText, visible
from harness.gate import paths

_Texts = tuple[str, str] | None  # A file before and after, or None if it is not text.


def name_in_diff(name: str) -> str:
    """A file's name with any line break spelled out, so that it cannot add lines to a diff."""
    return visible(name).replace("\n", r"\n")


def diffs(change: Change, root: Path) -> list[str]:
    """For each file, what changes in its permissions and its text, whatever the encoding."""
    texts = [_decoded(part) for part in change]
    return [
        _diff(name_in_diff(paths.shown(part.path, root)), part, hunks)
        for part, hunks in zip(change, _hunks(texts), strict=True)
    ]


def patch(change: Change, top: Path) -> str:
    """The change for `git apply` in the folder `top`, exact to the byte."""
    texts = [_as_utf8(part) for part in change]
    return "".join(
        _patch(paths.shown(part.path, top), part, hunks)
        for part, hunks in zip(change, _hunks(texts), strict=True)
    )


def _decoded(change: FileChange) -> _Texts:
    try:
        return TextFile.parse(_data(change.before)).plain, TextFile.parse(_data(change.after)).plain
    except NotText:
        return None


def _as_utf8(change: FileChange) -> _Texts:
    try:
        old, new = _data(change.before).decode(), _data(change.after).decode()
    except UnicodeDecodeError:
        return None
    return None if "\0" in old or "\0" in new else (old, new)


def _data(file: File | None) -> bytes:
    return file.data if file else b""


def _hunks(texts: list[_Texts]) -> list[str | None]:
    found = iter(git.hunks([pair for pair in texts if pair]))
    return [next(found) if pair else None for pair in texts]


def _diff(name: str, change: FileChange, hunks: str | None) -> str:
    before, after = change.before, change.after
    if hunks is None:
        hunks = f"not text: {len(_data(before)):,} bytes become {len(_data(after)):,}\n"
    text = _header(name, name, change) + (hunks or "no line changes\n")
    if before and after and before.mode != after.mode:
        text += f"permissions {before.mode:o} become {after.mode:o}\n"
    elif after and not before and git.mode_for(after.mode) == git.EXECUTABLE:
        text += "it is executable\n"
    return text


def _patch(name: str, change: FileChange, hunks: str | None) -> str:
    old_name, new_name = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    before, after = data_of(change.before), data_of(change.after)
    modes = _mode_lines(change)
    head = f"diff --git {old_name} {new_name}\n{modes}"
    if before == after:
        return head if modes else ""
    head += f"index {_git_hash(before)}..{_git_hash(after)}\n"
    if hunks is None:
        lines = [*_git_binary_lines(after), *_git_binary_lines(before)]
        return f"{head}GIT binary patch\n{''.join(lines)}"
    return head + _header(old_name, new_name, change) + hunks if hunks else head


def _mode_lines(change: FileChange) -> str:
    old, new = (file and git.mode_for(file.mode) for file in (change.before, change.after))
    if old == new:
        return ""
    if old and new:
        return f"old mode {old}\nnew mode {new}\n"
    return f"new file mode {new}\n" if new else f"deleted file mode {old}\n"


def _header(old_name: str, new_name: str, change: FileChange) -> str:
    old = old_name if change.before else "/dev/null"
    new = new_name if change.after else "/dev/null"
    return f"--- {old}\n+++ {new}\n"


def _quoted(name: str) -> str:
    safe = f"{ascii_letters}0123456789/._-+@,=".encode()
    raw = name.encode()
    if all(byte in safe for byte in raw):
        return name
    return '"' + "".join(chr(b) if b in safe + b" " else f"\\{b:03o}" for b in raw) + '"'


def _git_hash(data: bytes | None) -> str:
    return "0" * 40 if data is None else git.blob_name(data)


def _git_binary_lines(data: bytes | None) -> Iterator[str]:
    yield f"literal {len(data or b'')}\n"
    packed, lengths = zlib.compress(data or b""), ascii_uppercase + ascii_lowercase
    for start in range(0, len(packed), len(lengths)):
        piece = packed[start : start + len(lengths)]
        yield f"{lengths[len(piece) - 1]}{b85encode(piece, pad=True).decode()}\n"
    yield "\n"
