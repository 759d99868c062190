"""Joining the pieces of a PDF page's text into runs, in the order in which they are drawn.

A run stays within one cell of a table, and keeps a justified line whole.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from harness.sources.pdf.lines import GUTTER, SPACE, TextRun
from harness.sources.pdf.pieces import Piece, TextPage, with_hyphens
from harness.sources.pdf.tables import Box

_SPACED_CAPITALS = re.compile(r"[A-Z](?: [A-Z]){3,}\b")  # "T E R M S"
_OVERHANG, _USUAL_SPACE, _WIDEST_SPACE = 0.3, 0.4, 1.5  # in units of the font's size


def runs_of(pieces: Sequence[Piece], page: TextPage, borders: Sequence[Box] = ()) -> list[TextRun]:
    """The runs that level pieces make. An empty piece makes an empty run, to hold its place."""
    in_columns = _set_in_columns(pieces)
    runs = [_run(piece) for piece in pieces[:1]]
    for before, after in pairwise(pieces):
        gap, run = _gap(before, after), _run(after)
        is_near = -_OVERHANG < gap <= _USUAL_SPACE
        if _USUAL_SPACE < gap < _WIDEST_SPACE and after.owner not in in_columns:  # justified?
            is_near = page.is_spaced(before) and page.owner(before.last) == after.owner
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
    if spaced := _SPACED_CAPITALS.match(text):
        text = spaced[0].replace(" ", "") + text[spaced.end() :]
    return TextRun(text, piece.left, piece.right, piece.y, piece.size)


def _gap(before: Piece, after: Piece) -> float:
    return (after.left - before.right) / after.size


def _set_in_columns(pieces: Sequence[Piece]) -> set[int]:
    """The text objects with a typewriter's letters and a wide gap, as in a fixed-width report."""
    return {
        after.owner
        for before, after in pairwise(pieces)
        if before.owner == after.owner and _gap(before, after) > _WIDEST_SPACE
        if _is_typed(before) and _is_typed(after)
    }


def _is_typed(piece: Piece) -> bool:
    return 0.54 < (piece.right - piece.left) / (piece.last - piece.first + 1) / piece.size < 0.62


def _is_space_between(before: Piece, after: Piece, page: TextPage) -> bool:
    """PDFium adds spaces of its own, which are right between words, but not around signs."""
    if not before.text[-1:].isspace():
        return False
    ends = before.text.rstrip(" ")[-1:] + after.text[:1]
    is_between_words = ends.isalnum() and abs(after.y - before.y) < 0.5
    return is_between_words or _gap(before, after) > SPACE or page.is_spaced(before)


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
