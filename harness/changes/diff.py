"""A change to one file: its diff, its patch for git, and its merge with another change."""

import hashlib
import zlib
from base64 import b85encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from harness.changes.text import TextFile
from harness.core.text import LineMatcher, NotText, visible


@dataclass(frozen=True, slots=True)
class FileChange:
    """One file's bytes before and after a change, where None stands for no file.

    `mode` is its permissions, or None for the default. `folders` counts the parent folders that are
    made for it. `old_mode` is given only if the permissions change.
    """

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    folders: int = 0
    old_mode: int | None = None

    @property
    def changes_anything(self) -> bool:
        return self.before != self.after or self.old_mode is not None


def fingerprint(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def name_in_diff(name: str) -> str:
    """A file's name with any line break spelled out, so that it cannot add lines to a diff."""
    return visible(name).replace("\n", r"\n")


def diff(name: str, before: bytes | None, after: bytes | None) -> str:
    """What changes in the text, whatever its encoding."""
    head = _header(name_in_diff(name), before, after)
    try:
        old, new = (TextFile.parse(data or b"").plain for data in (before, after))
    except NotText:
        return f"{head}not text: {len(before or b''):,} bytes become {len(after or b''):,}\n"
    return head + (_hunks(old, new) or "no line changes\n")


def change_diff(name: str, change: FileChange) -> str:
    """What changes in the text and in the permissions."""
    text = diff(name, change.before, change.after)
    if change.old_mode is not None:
        text += f"permissions {change.old_mode:o} become {change.mode or 0:o}\n"
    elif change.before is None and (change.mode or 0) & 0o100:
        text += "it is executable\n"
    return text


def patch(name: str, change: FileChange) -> str:
    """The change for `git apply`, exact to the byte."""
    before, after = change.before, change.after
    head = f"diff --git {_quoted('a/' + name)} {_quoted('b/' + name)}\n"
    mode = _git_mode(change.mode)
    if before is None or after is None:
        head += f"{'new' if before is None else 'deleted'} file mode {mode}\n"
    elif change.old_mode is not None and _git_mode(change.old_mode) != mode:
        head += f"old mode {_git_mode(change.old_mode)}\nnew mode {mode}\n"
    elif before == after:
        return ""  # Only permissions have changed, of which git keeps no record.
    if before == after:
        return head
    head += f"index {_git_hash(before)}..{_git_hash(after)}\n"
    try:
        old, new = ((data or b"").decode() for data in (before, after))
    except UnicodeDecodeError:
        old = new = "\0"
    if "\0" in old or "\0" in new:
        lines = [*_git_binary_lines(after), *_git_binary_lines(before)]
        return f"{head}GIT binary patch\n{''.join(lines)}"
    if not old and not new:
        return head
    return head + _header(name, before, after, quote=True) + _hunks(old, new)


def _header(name: str, before: bytes | None, after: bytes | None, *, quote: bool = False) -> str:
    old, new = (_quoted(f"a/{name}"), _quoted(f"b/{name}")) if quote else (name, name)
    if before is None:
        old = "/dev/null"
    if after is None:
        new = "/dev/null"
    return f"--- {old}\n+++ {new}\n"


def _hunks(old: str, new: str) -> str:
    before, after = _lines(old), _lines(new)
    lines: list[str] = []
    for hunk in LineMatcher(before, after).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@\n")
        for kind, old_start, old_end, new_start, new_end in hunk:
            mark = " " if kind == "equal" else "-"
            lines += (mark + line for line in before[old_start:old_end])
            if kind != "equal":
                lines += ("+" + line for line in after[new_start:new_end])
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + unended for line in lines)


def _span(start: int, end: int) -> str:
    """A hunk's lines as a unified diff counts them. An empty span names the line before it."""
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


def _lines(text: str) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds and other marks that git does not.
    *lines, last = text.split("\n")
    ended = [f"{line}\n" for line in lines]
    return [*ended, last] if last else ended


def _quoted(name: str) -> str:
    safe = f"{ascii_letters}0123456789/._-+@,=".encode()
    raw = name.encode()
    if all(byte in safe for byte in raw):
        return name
    return '"' + "".join(chr(b) if b in safe + b" " else f"\\{b:03o}" for b in raw) + '"'


def _git_mode(mode: int | None) -> str:
    return "100755" if (mode or 0) & 0o100 else "100644"


def _git_hash(data: bytes | None) -> str:
    if data is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _git_binary_lines(data: bytes | None) -> Iterator[str]:
    yield f"literal {len(data or b'')}\n"
    packed, lengths = zlib.compress(data or b""), ascii_uppercase + ascii_lowercase
    for start in range(0, len(packed), len(lengths)):
        piece = packed[start : start + len(lengths)]
        yield f"{lengths[len(piece) - 1]}{b85encode(piece, pad=True).decode()}\n"
    yield "\n"


class _Hunk(NamedTuple):
    """The lines that take the place of the base's `start` to `end`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """The base with both changes, or None if they touch each other or the file is binary."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if any(b"\0" in data for data in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    hunks = sorted({*_replacements(lines, ours), *_replacements(lines, theirs)})
    result: list[bytes] = []
    position = 0
    for index, hunk in enumerate(hunks):
        if index and hunk.start <= position:
            return None
        result += [*lines[position : hunk.start], *hunk.lines]
        position = hunk.end
    return b"".join([*result, *lines[position:]])


def _replacements(base: Sequence[bytes], changed: bytes) -> Iterator[_Hunk]:
    lines = changed.splitlines(keepends=True)
    for kind, start, end, first, last in LineMatcher(base, lines).get_opcodes():
        if kind != "equal":
            yield _Hunk(start, end, tuple(lines[first:last]))
