"""Merging two changes to one file, line by line."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.core.lines import LineMatcher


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
    hunks = sorted({*_hunks(lines, ours), *_hunks(lines, theirs)})
    result: list[bytes] = []
    position = 0
    for index, hunk in enumerate(hunks):
        if index and hunk.start <= position:
            return None
        result += [*lines[position : hunk.start], *hunk.lines]
        position = hunk.end
    return b"".join([*result, *lines[position:]])


def _hunks(base: Sequence[bytes], changed: bytes) -> Iterator[_Hunk]:
    lines = changed.splitlines(keepends=True)
    for kind, start, end, first, last in LineMatcher(base, lines).get_opcodes():
        if kind != "equal":
            yield _Hunk(start, end, tuple(lines[first:last]))
