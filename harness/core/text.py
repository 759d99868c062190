"""Text: decoding it, counting, shortening, making it safe to show, and matching its lines."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from datetime import date, datetime
from difflib import Match, SequenceMatcher
from typing import TypeVar

from harness.core.errors import CockpitError

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class NotText(CockpitError):
    """The bytes are not text in any known encoding."""


_UNIT = r"(?:ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?![a-z])"
DURATION = rf"(?:\d{{1,9}}(?:\.\d+)? ?{_UNIT},? ?)+"
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


def decode_with_encoding(data: bytes, declared: str | None = None) -> tuple[str, str]:
    """Return a file's text, with its own line ends, and the name of its encoding.

    A `declared` encoding settles which legacy one it is. Unicode is told by the bytes alone, since
    a declaration often outlives the file's conversion.
    """
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    sample = data.replace(b"\x1b[", b"[")  # chardet takes a log's colour codes for binary data.
    encoding = chardet.detect(sample, encoding_era=era, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise NotText("it is not text")
    if declared and not any(name.lower().startswith("utf") for name in (declared, encoding)):
        encoding = declared
    return data.decode(encoding, errors="replace"), encoding


def decode(data: bytes, declared: str | None = None) -> str:
    """Return a file's text, with every line end as a newline."""
    text, _ = decode_with_encoding(data, declared)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def storable(text: str) -> str:
    """Remove NULs and replace lone surrogates, which sqlite and JSON do not carry."""
    return text.replace("\0", "").encode(errors="replace").decode()


def visible(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder what it shows."""
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible_json(encoded: str) -> str:
    """Turn those same characters, in one line of JSON, into its escapes. The value is unchanged."""
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def as_typed(text: str) -> str:
    """Trim the blank space around a person's text. Several lines keep all their indentation."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    bare = text.lstrip()
    if "\n" not in bare:
        return bare
    return text[text.rfind("\n", 0, len(text) - len(bare)) + 1 :]


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def labelled(label: str, text: str) -> str:
    """Put a label before a text. Several lines go below it, so that they stay aligned."""
    return f"{label}\n{text}" if "\n" in text else f"{label} {text}"


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def visible_line(text: str, limit: int | None = None) -> str:
    """Put untrusted text on one line, with its control characters made visible."""
    return visible(one_line(text, limit))


def duration_seconds(text: str) -> float | None:
    """The seconds in a text such as `90s`, `1h30m` or `2 days 5 hours`, or None if it is none."""
    if not re.fullmatch(DURATION, text, re.IGNORECASE):
        return None
    parts = re.findall(r"([\d.]+) ?(ms|[smhd])", text.lower())
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)


def clock_time(moment: str) -> str:
    """An ISO time as the local clock shows it, with its date unless that is today."""
    local = datetime.fromisoformat(moment).astimezone()
    return f"{local:%H:%M:%S}" if local.date() == date.today() else f"{local:%a %d %b %H:%M}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int = 10) -> str:
    """Join the first few names, and count the rest."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def first_few(names: Sequence[str], limit: int) -> str:
    """Join the first few names, with an ellipsis for any others."""
    return ", ".join(names[:limit]) + (", …" if len(names) > limit else "")


Line = TypeVar("Line", bound=Hashable)

_MOST_PAIRS_FOR_DIFFLIB = 400 * 400
_LOOK_AHEAD = 32


class LineMatcher(SequenceMatcher[Line]):
    """difflib's matcher, whose search takes minutes on a long file with many equal lines.

    Such a file is matched at the lines that occur once in each text, and greedily between those.
    The result is always right, though not always the shortest.
    """

    def __init__(self, old: Sequence[Line], new: Sequence[Line]) -> None:
        super().__init__(None, old, new)
        self._old: Sequence[Line] = old
        self._new: Sequence[Line] = new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        if len(old) * len(new) <= _MOST_PAIRS_FOR_DIFFLIB:
            return super().get_matching_blocks()
        runs: list[list[int]] = []
        for i, j in _equal_lines(old, new):
            if runs and runs[-1][0] + runs[-1][2] == i and runs[-1][1] + runs[-1][2] == j:
                runs[-1][2] += 1
            else:
                runs.append([i, j, 1])
        return [*map(Match._make, runs), Match(len(old), len(new), 0)]


def _equal_lines(old: Sequence[Line], new: Sequence[Line]) -> Iterator[tuple[int, int]]:
    i = j = 0
    for old_end, new_end in [*_anchors(old, new), (len(old), len(new))]:
        for x, y in _between_anchors(old[i:old_end], new[j:new_end]):
            yield i + x, j + y
        if old_end < len(old):
            yield old_end, new_end
        i, j = old_end + 1, new_end + 1


def _anchors(old: Sequence[Line], new: Sequence[Line]) -> list[tuple[int, int]]:
    """The places of the most lines that occur once in each text, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    # The longest increasing subsequence: `ends[n]` is the pair that best ends one of n + 1.
    ends: list[int] = []
    previous: list[int] = []
    for index, (_, j) in enumerate(pairs):
        length = bisect_left(ends, j, key=lambda end: pairs[end][1])
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    chain, index = [], ends[-1] if ends else -1
    while index >= 0:
        chain.append(pairs[index])
        index = previous[index]
    return chain[::-1]


def _between_anchors(old: Sequence[Line], new: Sequence[Line]) -> Iterator[tuple[int, int]]:
    """Match the common start and end, and after each difference the nearest equal lines."""
    shorter, head, tail = min(len(old), len(new)), 0, 0
    while head < shorter and old[head] == new[head]:
        head += 1
    while head + tail < shorter and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old_end, new_end = len(old) - tail, len(new) - tail
    i = j = 0
    while i < old_end and j < new_end:
        if old[i] == new[j]:
            yield i, j
            i, j = i + 1, j + 1
        else:
            ahead = old[i : min(i + _LOOK_AHEAD, old_end)], new[j : min(j + _LOOK_AHEAD, new_end)]
            x, y = _nearest_equal(*ahead)
            i, j = i + x, j + y
    yield from zip(range(old_end, len(old)), range(new_end, len(new)), strict=True)


def _nearest_equal(old: Sequence[Line], new: Sequence[Line]) -> tuple[int, int]:
    """How many lines of each to pass to reach an equal pair, or to pass them all."""
    first = {line: j for j, line in reversed(list(enumerate(new)))}
    pairs = ((i, first[line]) for i, line in enumerate(old) if line in first)
    return min(pairs, key=sum, default=(len(old), len(new)))
