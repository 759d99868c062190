"""Joining the pieces of text on a PDF page into lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

from harness.sources.layout.looks import subscript, superscript

# Distances are in units of the font's size.
GUTTER = 0.7  # A wider gap may part two columns.
SPACE = 0.12
_BLANK = re.compile("_{3,}")
_MARKER = re.compile(r"\(?(?:\d{1,3}|[a-z]|[ivx]+)[.)]|\d+(?:\.\d+)+\.?|[^\w$€£#%]", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]{2}")


@dataclass(slots=True)
class TextRun:
    """Text on one baseline, `y`. Lengths are in points, from the page's lower left corner."""

    text: str
    left: float
    right: float
    y: float
    size: float
    pieces: list["TextRun"] = field(default_factory=list)  # what `lines_of` joined to make it


Line = list[TextRun]  # from left to right, with a wide gap between each run and the next


def lines_of(runs: Sequence[TextRun]) -> list[Line]:
    """The lines that these runs make, from the top down."""
    groups: list[list[TextRun]] = []
    largest: list[TextRun] = []
    for run in sorted(runs, key=attrgetter("y"), reverse=True):
        if groups and _share_line(largest[-1], run):
            groups[-1].append(run)
            if run.size > largest[-1].size:
                largest[-1] = run
        else:
            groups.append([run])
            largest.append(run)
    return [line for line in map(_joined, groups) if line]


def step(above: Line, line: Line) -> float:
    """The distance between two baselines, in units of the font's size."""
    return (above[0].y - line[0].y) / line[0].size


def overprinted(runs: Sequence[TextRun]) -> str:
    """The text that is printed again over itself, which a line has only once."""
    return " ".join(
        run.text
        for line in lines_of(runs)
        for joined in line
        for under, run in pairwise(joined.pieces)
        if run.right < under.right + SPACE * run.size and run.text.strip() in under.text
    )


def _share_line(upper: TextRun, lower: TextRun) -> bool:
    small, large = sorted((upper.size, lower.size))
    return upper.y - lower.y < min(0.55 * large, 0.9 * small)


def _joined(runs: list[TextRun]) -> Line:
    line: Line = []
    for run in sorted(runs, key=attrgetter("left")):
        if run.text.isspace() or not (run.text or line):  # An empty run holds a cut's place.
            continue
        if line and run.left - line[-1].right < GUTTER * max(run.size, line[-1].size):
            _extend(line[-1], run)
        else:
            line.append(TextRun(run.text, run.left, run.right, run.y, run.size, [run]))
    for run in line:
        run.text = run.text.strip()
    line = [run for run in line if run.text]
    has_marker = len(line) > 1 and all(_MARKER.fullmatch(run.text) for run in line[:-1])
    if has_marker and _WORD.search(line[-1].text):
        last = line[-1]  # an item of a list, with its bullet or number
        text = " ".join(run.text for run in line)
        pieces = [piece for run in line for piece in run.pieces]
        return [TextRun(text, line[0].left, last.right, last.y, last.size, pieces)]
    return line


def _extend(line: TextRun, run: TextRun) -> None:
    """Add a run to the text on its left."""
    gap, rise = run.left - line.right, (run.y - line.y) / line.size
    text = run.text
    line.pieces.append(run)
    if gap < -SPACE * run.size:
        if _fill_blank(line, run):
            return
        if abs(rise) < 0.15:
            text = _without_overprint(line, run)
    is_small = run.size < 0.87 * line.size
    if rise > 0.15 and (is_small or (len(text) < 4 and rise > 0.25)):
        text = text.replace(text.strip(), superscript(text.strip()))
    elif rise < -0.08 and is_small:
        text = text.replace(text.strip(), subscript(text.strip()))
        if gap < -0.3 * run.size and re.search(r"(?:^|[\d ])[⁰¹²³⁴-⁹]+$", line.text):
            text = f"⁄{text}"  # a fraction, with one figure over the other
    elif line.size < 0.87 * run.size and rise < -0.2 and len(line.text) < 4:
        line.text, line.y, line.size = superscript(line.text.strip()), run.y, run.size
    elif len(text) > len(line.text):
        line.y, line.size = run.y, run.size
    if gap > SPACE * line.size and not line.text.endswith(" ") and not text.startswith(" "):
        line.text += " "
    line.text += text
    line.right = max(line.right, run.right)


def _fill_blank(line: TextRun, run: TextRun) -> bool:
    """Put a run in place of the row of underscores that it is typed over, if there is one."""
    near = _letters_under(line, run)
    for blank in _BLANK.finditer(line.text):
        if blank.start() < near.stop and near.start < blank.end() and run.text.strip("_ "):
            before, after = line.text[: blank.start()], line.text[blank.end() :]
            line.text = f"{before} {run.text} {after}"
            return True
    return False


def _without_overprint(line: TextRun, run: TextRun) -> str:
    """What a run adds to the text that it overlaps. Some programs print twice to make bold."""
    overlap = line.right - run.left
    is_within = run.right < line.right + SPACE * run.size
    if is_within and run.text.strip() in line.text[_letters_under(line, run)]:
        return ""
    covered = len(run.text) * overlap / max(run.right - run.left, 1)
    repeats = [n for n in range(len(run.text) + 1) if line.text.endswith(run.text[:n])]
    repeated = min(repeats, key=lambda n: abs(n - covered))
    if not repeated and overlap > run.size:
        return f" {run.text}"
    return run.text[repeated:]


def _letters_under(line: TextRun, run: TextRun) -> slice:
    """Roughly which letters of a line lie under a run. It errs on the wide side."""
    start = round(len(line.text) * (run.left - line.left) / max(line.right - line.left, 1))
    slack = 2 + len(line.text) // 10
    return slice(max(start - slack, 0), start + len(run.text) + slack)
