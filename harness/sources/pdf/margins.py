"""What stands in a PDF page's margins: line numbers, and a running header or footer."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, median_low

from harness.sources.pdf.lines import Line, TextRun, lines_of

_NUMBER = re.compile(r"\s*\d{1,4}\s*")
_FEWEST_NUMBERS = 3
_SHORTEST_PROSE = 30  # letters in a full line
_PLEADING_LINES = 24  # A court's paper numbers at least so many, with or without text on them.


def line_numbers(runs: Sequence[TextRun]) -> list[TextRun]:
    """The numbers that count the lines of prose, in the left or the right margin."""
    numbers = [run for run in runs if _NUMBER.fullmatch(run.text)]
    if len(_counting(numbers)) < _FEWEST_NUMBERS:
        return []
    prose = [run for line in lines_of(runs) for run in line if len(run.text) >= _SHORTEST_PROSE]
    words = [run for run in runs if run.text.strip() and not _NUMBER.fullmatch(run.text)]
    if not prose or not words:
        return []
    left = median_low(run.left for run in prose)
    right = max(run.right for run in prose)
    margins = (
        [run for run in numbers if run.right < min(left, _start_beside(run, words)) - run.size / 2],
        [run for run in numbers if run.left > right + run.size / 2],
    )
    columns = [_counting(margin) for margin in margins]
    return [run for column in columns if _counts_lines(column, words) for run in column]


def _start_beside(number: TextRun, words: Sequence[TextRun]) -> float:
    beside = (run.left for run in words if abs(run.y - number.y) < number.size / 2)
    return min(beside, default=float("inf"))


def _counting(numbers: Sequence[TextRun]) -> list[TextRun]:
    """The longest column of these numbers that counts down the page by ones, fives or tens."""
    columns = []
    for stride in (1, 5, 10):
        ending_in: dict[int, list[TextRun]] = {}
        for run in sorted(numbers, key=lambda run: -run.y):
            above = ending_in.get(int(run.text) - stride, [])
            is_below = above and abs(above[-1].right - run.right) < run.size
            columns.append([*above, run] if is_below else [run])
            ending_in[int(run.text)] = columns[-1]
    return max(columns, key=len, default=[])


def _counts_lines(numbers: Sequence[TextRun], words: Sequence[TextRun]) -> bool:
    """Whether sentences run on past the numbers, as they do not in a list or a table."""
    if len(numbers) < _FEWEST_NUMBERS:
        return False
    top, bottom, size = numbers[0].y, numbers[-1].y, numbers[0].size
    lines = lines_of([run for run in words if bottom - size / 2 < run.y < top + 3 * size])
    if sum(len(line) > 1 for line in lines) > len(lines) / 2 and not _is_two_columns(lines):
        return False
    steps = [upper.y - lower.y for upper, lower in pairwise(numbers)]
    is_ruled = max(steps) - min(steps) < 1 and len(numbers) >= _PLEADING_LINES
    if is_ruled and len(lines) != len(numbers):
        return True
    run_on = [
        _runs_on(above[0].text, line[0].text)
        for above, line in pairwise(lines)
        if any(abs(number.y - line[0].y) < size / 2 for number in numbers)
    ]
    return sum(run_on) >= max(2, len(run_on) / 4)


def _is_two_columns(lines: Sequence[Line]) -> bool:
    return median(min(len(run.text) for run in line) for line in lines) >= _SHORTEST_PROSE


def _runs_on(above: str, below: str) -> bool:
    is_open = not above.endswith((".", ";", ":", "; and", "; or", ", and", ", or"))
    return is_open and len(above) >= _SHORTEST_PROSE and below[0].islower()


def running_lines(lines: Sequence[Line]) -> list[str]:
    """The first or the last line, if it stands apart and is small or has a page number."""
    if len(lines) < 3:
        return []
    size = median(line[0].size for line in lines)
    usual = median_low(upper[0].y - lower[0].y for upper, lower in pairwise(lines))
    running = []
    for line, inner in ((lines[0], lines[1]), (lines[-1], lines[-2])):
        is_apart = abs(line[0].y - inner[0].y) > 1.4 * usual
        is_small = max(run.size for run in line) < 0.95 * size
        is_numbered = len(line) > 1 and any(_NUMBER.fullmatch(line[end].text) for end in (0, -1))
        if is_apart and (is_small or is_numbered):
            running.append(" ".join(run.text for run in line))
    return running
