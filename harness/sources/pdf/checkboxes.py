"""Checkboxes that are drawn on a PDF page with lines, and are no form's fields."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import dist

from harness.sources.layout.looks import checkbox
from harness.sources.pdf.drawing import CHECKBOX, Drawing
from harness.sources.pdf.letters import Letters
from harness.sources.pdf.lines import TextRun
from harness.sources.pdf.tables import Box

_TICKS = frozenset("xX×✓✔✗✘●•")
_FARTHEST_LABEL = 30  # times the box's width


def with_checkboxes(runs: Sequence[TextRun], drawing: Drawing) -> tuple[list[TextRun], str]:
    """The runs with `☒` or `☐` for each frame on a line of text, and the typed ticks that went."""
    runs, ticks = list(runs), ""
    frames = _outermost([*drawing.frames, *_frames_of_lines(drawing)])
    for frame in frames:
        x, y = frame.middle
        width = frame.right - frame.left
        beside = [run for run in runs if run.text.strip() and -0.2 < (y - run.y) / run.size < 0.9]
        inside = [run for run in beside if run.left < x < run.right]
        labels = [
            run
            for run in beside
            if run not in inside and _gap(frame, run) < _FARTHEST_LABEL * width
        ]
        if not labels or any(run.text.strip() not in _TICKS for run in inside):
            continue
        if any(_touch(frame, other) for other in frames if other != frame):
            continue  # a row of cells, one for each letter
        label = min(labels, key=lambda run: _gap(frame, run))
        is_ticked = bool(inside) or any(
            dist(mark.middle, (x, y)) < 0.4 * width and mark.right - mark.left < 2 * width
            for mark in drawing.marks
        )
        ticks += "".join(f" {run.text}" for run in inside)
        runs = [run for run in runs if run not in inside]
        runs.append(
            TextRun(f" {checkbox(is_ticked)} ", frame.left, frame.right, label.y, label.size)
        )
    return runs, ticks


def count_checkboxes(letters: Letters) -> int:
    """How many a page draws. Its plain reading has none of them."""
    runs, _ = with_checkboxes(letters.runs, letters.turned)
    return sum(run.text in (f" {checkbox(True)} ", f" {checkbox(False)} ") for run in runs)


def _frames_of_lines(drawing: Drawing) -> Iterator[Box]:
    """The frames whose sides are drawn one by one."""
    least, most = CHECKBOX
    short = [rule for rule in drawing.rules if least < rule.right - rule.left < most]
    for lower, upper in pairwise(sorted(short, key=lambda rule: (round(rule.left), rule.bottom))):
        frame = Box(lower.left, lower.bottom, lower.right, upper.top)
        width, (_, y) = frame.right - frame.left, frame.middle
        if abs(upper.left - lower.left) < 1 and abs(frame.top - frame.bottom - width) < width / 5:
            sides = [side.middle for side in drawing.borders + drawing.marks]
            if all(
                any(dist(side, (x, y)) < 2 for side in sides) for x in (frame.left, frame.right)
            ):
                yield frame


def _outermost(frames: Sequence[Box]) -> list[Box]:
    """One frame for each place, as some are drawn twice."""
    kept: list[Box] = []
    for frame in sorted(frames, key=lambda frame: frame.left):
        if not any(other.holds(*frame.middle) for other in kept):
            kept.append(frame)
    return kept


def _gap(frame: Box, run: TextRun) -> float:
    return max(run.left - frame.right, frame.left - run.right)


def _touch(frame: Box, other: Box) -> bool:
    return abs(frame.bottom - other.bottom) < 1 and (
        max(other.left - frame.right, frame.left - other.right) < 1
    )
