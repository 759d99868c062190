"""Checkboxes that are drawn on a PDF page with lines, and are no form's fields."""

from collections.abc import Sequence

from harness.sources.layout.looks import checkbox
from harness.sources.pdf.drawing import Drawing
from harness.sources.pdf.lines import TextRun
from harness.sources.pdf.tables import Box

_TICKS = frozenset("xX×✓✔✗✘●•")
_FARTHEST_LABEL = 30  # times the box's width


def with_checkboxes(runs: Sequence[TextRun], drawing: Drawing) -> tuple[list[TextRun], str]:
    """The runs with `☒` or `☐` for each frame on a line of text, and the typed ticks that went."""
    runs, ticks = list(runs), ""
    frames = _outermost(drawing.frames)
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
            frame.holds(*mark.middle) and mark.right - mark.left < 2 * width
            for mark in drawing.marks
        )
        ticks += "".join(f" {run.text}" for run in inside)
        runs = [run for run in runs if run not in inside]
        runs.append(
            TextRun(f" {checkbox(is_ticked)} ", frame.left, frame.right, label.y, label.size)
        )
    return runs, ticks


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
