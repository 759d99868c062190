"""Joining the pieces of a PDF page's text into runs, in the order in which they are drawn.

A run stays within one cell of a table, and keeps a justified line whole.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import attrgetter

from harness.sources.pdf.lines import GUTTER, SPACE, TextRun
from harness.sources.pdf.pieces import Piece, TextPage, with_hyphens
from harness.sources.pdf.tables import Box

_SPACED_HEADING = re.compile(r"[A-Z](?: [A-Z]){6,}:?")  # "R E C I T A L S", but not "Y N N Y"
_OVERHANG, _USUAL_SPACE, _WIDEST_SPACE = 0.3, 0.4, 1.45  # in units of the font's size


def runs_of(pieces: Sequence[Piece], page: TextPage, borders: Sequence[Box] = ()) -> list[TextRun]:
    """The runs that level pieces make. An empty piece makes an empty run, to hold its place."""
    lines = (list(line) for _, line in groupby(pieces, attrgetter("y")))
    widened = {first for line in lines for first in _after_widened_spaces(line, page)}
    runs = [_run(piece) for piece in pieces[:1]]
    for before, after in pairwise(pieces):
        run = _run(after)
        is_near = -_OVERHANG < _gap(before, after) <= _USUAL_SPACE or after.first in widened
        if is_near and _is_space_between(before, after, page):
            runs[-1].text += " "
        if is_near and _are_alike(before, after) and not _is_parted(before, after, borders):
            runs[-1].text += run.text
            runs[-1].right = run.right
        else:
            runs.append(run)
    return [_clear_of(borders, run) for run in runs] if borders else runs


def across(borders: Sequence[Box], y: float) -> list[float]:
    """Where borders cross this baseline."""
    return [border.left for border in borders if border.bottom < y < border.top]


def _run(piece: Piece) -> TextRun:
    text = with_hyphens(piece.text.replace("\r\n", " ")).replace("\n", "").rstrip()
    if _SPACED_HEADING.fullmatch(text):
        text = text.replace(" ", "")
    return TextRun(text, piece.left, piece.right, piece.y, piece.size)


def _gap(before: Piece, after: Piece) -> float:
    return (after.left - before.right) / after.size


def _after_widened_spaces(line: Sequence[Piece], page: TextPage) -> Iterator[int]:
    """The first numbers of the pieces that a wide space comes before, and not a cell's edge.

    Such a gap lies within one text object. Spaces also pad the columns of a typed table, so in a
    line with a very wide gap, only the gap that most words have counts.
    """
    gaps = [_gap(*pair) for pair in pairwise(line)]
    for gap, (before, after) in zip(gaps, pairwise(line), strict=True):
        if gap <= _USUAL_SPACE or page.owner(before.last) != after.owner:
            continue
        if page.is_space_midway(before, after):
            yield after.first
        elif gap < _WIDEST_SPACE and page.is_spaced(before):
            words = "".join(piece.text for piece in line).split()
            is_usual = sum(abs(other - gap) < 0.15 for other in gaps) >= len(words) / 2
            if is_usual or max(gaps) < _WIDEST_SPACE:
                yield after.first


def _is_space_between(before: Piece, after: Piece, page: TextPage) -> bool:
    """PDFium adds spaces of its own, which are right between words, but not around signs."""
    if not before.text[-1:].isspace():
        return False
    ends = before.text.rstrip(" ")[-1:] + after.text[:1]
    is_between_words = ends.isalnum() and abs(after.y - before.y) < 0.5
    if is_between_words or _gap(before, after) > SPACE:
        return True
    return page.is_spaced(before)


def _are_alike(before: Piece, after: Piece) -> bool:
    """Whether both have text, on one baseline and of one size."""
    is_same_type = abs(after.y - before.y) < 0.5 and abs(after.size - before.size) < 0.1
    return is_same_type and bool(before.text.strip() and after.text.strip())


def _is_parted(before: Piece, after: Piece, borders: Sequence[Box]) -> bool:
    return any(before.right - 2 < x < after.left + 1 for x in across(borders, after.y))


def _clear_of(borders: Sequence[Box], run: TextRun) -> TextRun:
    """Draw a run in from the borders of its cell, so that a gutter parts it from the next."""
    middle, margin = (run.left + run.right) / 2, 0.6 * GUTTER * run.size
    sides = across(borders, run.y)
    left = max([run.left, *(x + margin for x in sides if x < min(middle, run.left + 1))])
    right = min([run.right, *(x - margin for x in sides if x > max(middle, run.right - 2))])
    return replace(run, left=min(left, middle), right=max(right, middle))
