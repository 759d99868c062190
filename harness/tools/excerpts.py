"""Parts of a text with their line numbers: a range of lines, or the place most like a passage."""

import re
from collections import Counter, deque

from harness.core.text import count
from harness.tools.base import OUTPUT_LIMIT, ToolError, cut

_TOKEN = re.compile(r"\w+|[^\w\s]")
_CONTEXT_CHARACTERS = 200
_NEAREST_LIMIT = 3_000


def numbered(text: str, first: int, most: int | None = None, column: int = 1) -> str:
    """The lines from number `first` on, as many as fit in one result, and how to get the rest."""
    if not text:
        return "[the file is empty]"
    lines = text.removesuffix("\n").split("\n")
    if first > len(lines):
        raise ToolError(f"there is no line {first}: the file has {count(len(lines), 'line')}")
    wanted = lines[first - 1 :][:most]
    wanted[0] = wanted[0][column - 1 :]
    if len(wanted[0]) > OUTPUT_LIMIT:
        rest = f"[the line goes on; read on with line {first}, column {column + OUTPUT_LIMIT}]"
        return f"{first}\t{wanted[0][:OUTPUT_LIMIT]}\n{rest}"
    shown: list[str] = []
    size = 0
    for number, line in enumerate(wanted, first):
        entry = f"{number}\t{line}"
        size += len(entry) + 1
        if shown and size > OUTPUT_LIMIT:
            break
        shown.append(entry)
    following = first + len(shown)
    if left := len(lines) - following + 1:
        shown.append(f"[{count(left, 'more line')}; read on with line {following}]")
    return "\n".join(shown)


def nearest(text: str, passage: str) -> str:
    """The lines most like the passage, with one more on each side. Empty if none is much alike."""
    if (span := _most_alike(text, passage)) is None:
        return ""
    start, end = span
    before = text[max(start - _CONTEXT_CHARACTERS, 0) : start].split("\n")[-2:]
    after = text[end : end + _CONTEXT_CHARACTERS].removesuffix("\n").split("\n")[:2]
    lines = ("\n".join(before) + text[start:end] + "\n".join(after)).split("\n")
    first = text.count("\n", 0, start) + 2 - len(before)
    listing = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
    return cut(listing, "`read` shows them", _NEAREST_LIMIT)


def _most_alike(text: str, passage: str) -> tuple[int, int] | None:
    """Slide a window of the passage's length over the text, to where most words are shared."""
    missing = Counter(token.lower() for token in _TOKEN.findall(passage))
    length = missing.total()
    window: deque[tuple[str, int]] = deque()
    shared, best, span = 0, (length - 1) // 2, None
    for found in _TOKEN.finditer(text if length else ""):
        if len(window) == length:
            gone, _ = window.popleft()
            missing[gone] += 1
            if missing[gone] > 0:
                shared -= 1
        token = found[0].lower()
        window.append((token, found.start()))
        if missing[token] > 0:
            shared += 1
        missing[token] -= 1
        if shared > best:
            best, span = shared, (window[0][1], found.end())
    return span
