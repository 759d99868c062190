"""Putting the text of a PDF page in reading order: lines, columns, tables and footnotes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median, median_low

from harness.sources.layout.tables import table_lines
from harness.sources.pdf.blocks import find_blocks
from harness.sources.pdf.lines import GUTTER, Line, TextRun, lines_of, step
from harness.sources.pdf.tables import Box, find_table

_FOOTNOTE = re.compile(r"[⁰¹²³⁴-⁹*†‡]|\d{1,3} ")
_TYPED_RULE = re.compile(r"[-=]{4}[-=+ ]*")
_STOPS = (".", "。")
_SHORTEST_PROSE = 15  # letters in a full line of a column


def printed_lines(runs: Sequence[TextRun]) -> list[Line]:
    """A page's lines from the top down, but for rules that are typed."""
    lines = lines_of(runs)
    return [line for line in lines if not _TYPED_RULE.fullmatch(_text(line))]


def lay_out(lines: list[Line], rules: Sequence[Box], stored: str = "") -> tuple[str, list[str]]:
    """A page's text, with each row of a table set apart, and its footnotes.

    `stored` is the page's text in the order in which it is drawn, where that is known.
    """
    if not lines:
        return "", []
    size = median(line[0].size for line in lines)
    printed: list[str] = []
    notes: list[str] = []
    for block in _blocks(lines, rules):
        body, footnotes = _split_footnotes(block, size)
        printed += _printed(body, rules, stored)
        for text in map(_text, footnotes):
            if _FOOTNOTE.match(text):
                notes.append(text)
            else:
                notes[-1] += f"\n{text}"
    return "\n".join(printed), notes


def _text(line: Line) -> str:
    return " ".join(run.text for run in line)


def _printed(lines: Sequence[Line], rules: Sequence[Box], stored: str) -> Iterator[str]:
    steps = sorted(step(above, line) for above, line in pairwise(lines))
    usual = steps[len(steps) // 3] if len(steps) > 5 else 1.2
    index = 0
    while index < len(lines):
        line, above = lines[index], lines[max(index - 1, 0)]
        taken, paragraphs = find_blocks(lines[index:], rules, stored)
        if not taken and len(line) > 1:
            taken, rows = find_table(lines[index:], rules)
            paragraphs = _named(rows, lines[max(index - 2, 0) : index + 1]) if taken else []
        if taken:
            yield from (f"\n{paragraph}\n" for paragraph in paragraphs)
        elif _is_set_apart(above, line, usual):
            yield f"\n{_text(line)}"
        else:
            yield _text(line)
        index += taken or 1


def _named(rows: list[list[str]], lead: Sequence[Line]) -> list[str]:
    """A table's rows as text. `lead` is its first line, after the one or two above it."""
    names = [name for name in rows[0] if name]
    repeated = [index for index, name in enumerate(rows[0]) if name and names.count(name) > 1]
    if repeated and not any(
        map(str.isdigit, "".join(names))
    ):  # "Adult" and "Child" twice, under "Summer" and "Winter"
        groups = names.count(rows[0][repeated[0]])
        upper = next((line for line in reversed(lead[:-1]) if len(line) >= groups), None)
        if upper is None or len(upper) > groups + 1:
            return table_lines(rows, 0)
        for position, index in enumerate(repeated):
            group = upper[-groups:][position * groups // len(repeated)]
            rows[0][index] = f"{group.text} {rows[0][index]}"
    elif len(lead) > 1 and len(lead[-2]) > 1 and step(lead[-2], lead[-1]) < 2.5:
        return table_lines(rows, 0)  # These rows began under a merged cell, not at the top.
    return table_lines(rows)


def _is_set_apart(above: Line, line: Line, usual_step: float) -> bool:
    """Whether white space or a smaller font shows that a line begins a paragraph."""
    if line[0].text[0].islower() or above[-1].text.endswith((",", "-")):
        return False
    if _is_row(above) or _is_row(line):
        return True
    return step(above, line) > max(1.6 * usual_step, 2.6) or above[0].size > 1.2 * line[0].size


def _is_row(line: Line) -> bool:
    """Whether a line has several gaps that are too wide for any sentence."""
    return sum(right.left - left.right > 2 * left.size for left, right in pairwise(line)) > 1


def _split_footnotes(lines: list[Line], size: float) -> tuple[list[Line], list[Line]]:
    """Footnotes are the small print at the end, from its first mark. A page number may follow."""
    end = len(lines)
    if lines and _text(lines[-1]).isdecimal():
        end -= 1
    start = end
    for index in reversed(range(1, end)):
        if lines[index][-1].size > 0.92 * size or len(lines[index]) > 2:
            break
        if _FOOTNOTE.match(_text(lines[index])):
            start = index
    return lines[:start] + lines[end:], lines[start:end]


def _blocks(lines: list[Line], rules: Sequence[Box]) -> list[list[Line]]:
    """Cut the lines into blocks that are each read from top to bottom."""
    edges = Counter(round(run.left) for line in lines for run in line if _is_long(run))
    for edge in sorted(edges)[1:]:
        if edges[edge] < 2:
            continue
        for start, end in _beside_gutter(lines, edge):
            left = [[run for run in line if run.right < edge] for line in lines[start:end]]
            right = [[run for run in line if run.right >= edge] for line in lines[start:end]]
            first = [line[0] for line in right if line and line[0].left < edge + 4 * line[0].size]
            top, bottom = lines[start][0].y, lines[end - 1][0].y
            borders = {
                round(rule.top)
                for rule in rules
                if bottom < rule.top < top and rule.left < edge - 2 < rule.right
            }
            if len(borders) < 2 and _are_columns([line[-1] for line in left if line], first):
                parts = (lines[:start], _rejoined(left), _rejoined(right), lines[end:])
                return [block for part in parts if part for block in _blocks(part, rules)]
    return [lines]


def _rejoined(column: list[Line]) -> list[Line]:
    """A column's own lines, which the baselines of the next column no longer disturb."""
    return lines_of([piece for line in column for run in line for piece in run.pieces])


def _beside_gutter(lines: Sequence[Line], edge: float) -> Iterator[tuple[int, int]]:
    """The stretches of lines that are blank just left of `edge`, without headers and footers."""

    def is_clear(index: int) -> bool:
        return all(r.left > edge - r.size or r.right < edge - GUTTER * r.size for r in lines[index])

    def is_far_below(index: int) -> bool:
        return lines[index - 1][0].y - lines[index][0].y > far

    for clear, group in groupby(range(len(lines)), is_clear):
        stretch = list(group)
        if clear and len(stretch) > 1:
            steps = [lines[upper][0].y - lines[lower][0].y for upper, lower in pairwise(stretch)]
            far = max(1.7 * median_low(steps), 1.9 * median(lines[i][0].size for i in stretch))
            start = max(filter(is_far_below, stretch[1:3]), default=stretch[0])
            end = min(filter(is_far_below, stretch[3:][-3:]), default=stretch[-1] + 1)
            yield start, end


def _are_columns(left: Sequence[TextRun], right: Sequence[TextRun]) -> bool:
    """Whether text side by side is two columns, and not a table. One may hold a list."""
    if len(left) < 2 or len(right) < 2:
        return False
    prose = [column for column in (left, right) if _is_prose(column)]
    if len(prose) != 1:
        return bool(prose)
    narrow, wide = sorted(map(_width, (left, right)))
    fewer, more = sorted(map(len, (left, right)))
    return fewer > max(5, 0.7 * more) and narrow > 0.6 * wide


def _width(column: Sequence[TextRun]) -> float:
    return max(run.right for run in column) - min(run.left for run in column)


def _is_prose(column: Sequence[TextRun]) -> bool:
    """Whether most lines fill the column or end a sentence, and many run on from the last."""
    width = _width(column)
    full = [
        run.text.endswith(_STOPS) or (run.right - run.left > 0.7 * width and _is_long(run))
        for run in column
    ]
    # A letter that is no capital, so that scripts without capitals count too.
    runs_on = [run.text[0].isalpha() and not run.text[0].isupper() for run in column[1:]]
    has_sentences = any("." in run.text for run in column)
    return (
        sum(full) >= len(column) / 2
        and sum(runs_on) >= len(runs_on) / 4
        and (has_sentences or not all(run.text[0].islower() for run in column))
    )


def _is_long(run: TextRun) -> bool:
    return len(run.text) >= _SHORTEST_PROSE
