"""Finding a table in the lines of a PDF page, by the gaps that they share.

Rows get no column names below a merged cell, or on a later page that does not repeat the header.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from harness.sources.pdf.lines import GUTTER, Line, TextRun, step

Span = tuple[float, float]  # the left and right of a column


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def crosses(self, run: TextRun) -> bool:
        """Whether the box reaches the middle of a run's small letters."""
        return (
            self.bottom < run.y + 0.45 * run.size
            and self.top > run.y + 0.2 * run.size
            and self.left < run.right - 1
            and self.right > run.left + 1
        )


def find_table(lines: Sequence[Line], rules: Sequence[Box]) -> tuple[int, list[list[str]]]:
    """How many of the first lines make a table, if any, and its rows."""
    if records := _records(lines):
        rows = [[run.text for line in record for run in line] for record in records]
        return sum(map(len, records)), rows
    lines, columns = in_columns(lines)
    if sum(len(line) > 1 for line in lines) < 2:
        return 0, []
    return len(lines), _rows(lines, _under_names(columns, lines), rules)


def in_columns(lines: Sequence[Line]) -> tuple[Sequence[Line], list[Span]]:
    """The first lines, for as long as they keep to the same columns, and those columns."""
    columns = _widened([], lines[0])
    taken, has_figures = 1, False
    for above, line in pairwise(lines):
        wider = _widened(columns, line)
        if step(above, line) > 3.5 or _share_column([left for left, _ in columns], wider):
            break
        if _share_column([run.left for run in line], wider):
            break
        # Among words, a line without figures is no surprise, so only a gap shows a new table.
        is_after_gap = step(lines[max(taken - 2, 0)], above) > 1.3 * max(step(above, line), 1.2)
        if (has_figures or is_after_gap) and _is_new_table(above, line, columns):
            break
        columns, taken = wider, taken + 1
        has_figures = has_figures or _has_figures(line[1:])
    # A heading or a short sentence under the table fits its first column too.
    while taken > 1 and _stands_alone(lines[taken - 2], lines[taken - 1]):
        taken -= 1
    return lines[:taken], columns


def _share_column(lefts: Sequence[float], columns: Sequence[Span]) -> bool:
    return len({column_at(columns, left) for left in lefts}) < len(lefts)


def _stands_alone(above: Line, line: Line) -> bool:
    return len(line) == 1 and step(above, line) > 1.35 and not line[0].text[0].islower()


def _has_figures(runs: Sequence[TextRun]) -> bool:
    return any(letter.isdigit() for run in runs for letter in run.text)


def _records(lines: Sequence[Line]) -> list[Sequence[Line]]:
    """The header and records of a report in which each takes several lines, all set differently."""
    for height in (2, 3):
        header = lines[:height]
        if any(len(line) < 2 or _has_figures(line) for line in header):
            break
        if any(_is_under(*pair) or _is_under(*pair[::-1]) for pair in pairwise(header)):
            break
        records = [header]
        for start in range(height, len(lines) - height + 1, height):
            record = lines[start : start + height]
            pairs = zip(header, record, strict=True)
            if not all(len(names) == len(line) and _is_under(names, line) for names, line in pairs):
                break
            records.append(record)
        if len(records) > 2:
            return records
    return []


def _is_under(names: Line, line: Line) -> bool:
    """Whether each run of a line begins or ends where one of the names does."""
    return all(
        any(abs(run.left - name.left) < 1 or abs(run.right - name.right) < 1 for name in names)
        for run in line
    )


def _under_names(columns: Sequence[Span], lines: Sequence[Line]) -> list[Span]:
    """Join a name to its column where the two do not line up, as with figures set to the right."""
    named = {column_at(columns, run.left) for run in lines[0]}
    filled = {column_at(columns, run.left) for line in lines[1:] for run in line}
    only_named, only_filled = named - filled, filled - named
    joined: list[Span] = []
    for index, (left, right) in enumerate(columns):
        pair = {index - 1, index}
        if pair & only_named and pair & only_filled and joined[-1] == columns[index - 1]:
            joined[-1] = (joined[-1][0], right)
        else:
            joined.append((left, right))
    return joined


def _is_new_table(above: Line, line: Line, columns: Sequence[Span]) -> bool:
    """Whether a line has the column names of another table, under that one's heading."""
    is_heading = len(above) == 1 and column_at(columns, above[0].left) == 0
    has_names = len(line) > 1 and not _has_figures(line[1:])
    return is_heading and has_names and not above[0].text[0].islower()


def _widened(columns: Sequence[Span], line: Line) -> list[Span]:
    merged: list[Span] = []
    for left, right in sorted([*columns, *((run.left, run.right) for run in line)]):
        if merged and left - merged[-1][1] < GUTTER * line[0].size / 2:
            merged[-1] = (merged[-1][0], max(merged[-1][1], right))
        else:
            merged.append((left, right))
    return merged


def column_at(columns: Sequence[Span], x: float) -> int:
    return sum(left <= x for left, _ in columns) - 1


def _rows(lines: Sequence[Line], columns: Sequence[Span], rules: Sequence[Box]) -> list[list[str]]:
    """The cells of each row. A cell may take several lines."""
    steps = [step(above, line) for above, line in pairwise(lines)]
    ruled = [
        any(line[0].y < rule.top < above[0].y and rule.left < line[0].right for rule in rules)
        for above, line in pairwise(lines)
    ]
    # One rule, or one wide step, may only set off the header or the total.
    has_rules = sum(ruled[1:-1]) > 0 and sum(ruled) >= len(ruled) / 4
    row_step = max(steps[1:], default=0)
    rows = [_cells(lines[0], columns)]
    for line, gap, is_ruled in zip(lines[1:], steps, ruled, strict=True):
        cells = _cells(line, columns)
        is_close = has_rules or (gap < 0.87 * row_step and not all(cells))
        is_centred = gap < 0.9  # between the lines of a taller cell
        if not is_ruled and (is_centred or (gap < 1.6 and _wraps(rows[-1], cells, is_close))):
            rows[-1] = [_wrapped(*pair) for pair in zip(rows[-1], cells, strict=True)]
        else:
            rows.append(cells)
    return rows


def _cells(line: Line, columns: Sequence[Span]) -> list[str]:
    cells: list[list[str]] = [[] for _ in columns]
    for run in line:
        cells[column_at(columns, run.left)].append(run.text)
    return [" ".join(cell) for cell in cells]


def _wraps(row: Sequence[str], cells: Sequence[str], is_close: bool) -> bool:
    """Whether these cells go on from those of the row above."""
    pairs = [(upper, lower) for upper, lower in zip(row, cells, strict=True) if upper and lower]
    if any(upper[-1].isdigit() and lower[-1].isdigit() for upper, lower in pairs):
        return False
    if is_close or not cells[0]:
        return True
    has_room = not all(cells) or not any(row[1:])
    return has_room and cells[0][0].islower() and not row[0][:1].islower()


def _wrapped(upper: str, lower: str) -> str:
    if upper.endswith("-") and upper[-2:-1].isalnum():
        return upper + lower
    return f"{upper} {lower}".strip()
