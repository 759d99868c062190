"""Matching the lines of two texts, in a time that grows only with their length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import TypeVar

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
