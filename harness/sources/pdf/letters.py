"""A PDF page letter by letter, which is slow, for the few runs that need a closer look.

pdf-inspector can give one run for text that is partly struck, raised, or in the next cell.
"""

import re
from collections.abc import Sequence
from ctypes import c_double, create_string_buffer
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.layout.looks import Look
from harness.sources.pdf.drawing import Drawing
from harness.sources.pdf.lines import GUTTER, TextRun
from harness.sources.pdf.tables import Box

# A symbol font's characters in the private use area, but for the usual bullets.
_SYMBOL = re.compile("(?![\uf0a7\uf0b7])[\uf020-\uf0ff]")
_SYMBOL_FONT = re.compile(r"symbol|wingdings(?:\W?2)?")


class _Letter(NamedTuple):
    text: str
    left: float
    right: float
    y: float
    height: float
    is_shown: bool
    is_symbol: bool

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2


class Letters:
    """`stored` is all the page's text, shown or not, in the order in which the file has it."""

    def __init__(self, page: pypdfium2.PdfPage, drawing: Drawing) -> None:
        self._text = page.get_textpage()
        self._drawing = drawing
        self._cuts: list[Box] = []
        self.stored = _with_hyphens(self._text.get_text_range())

    def shown(self) -> str:
        """The text without what is unseen, or was cut by `as_seen`."""
        shown = (letter for letter in self._all if letter.is_shown and not self._is_cut(letter))
        return _with_hyphens("".join(letter.text for letter in shown))

    def _is_cut(self, letter: _Letter) -> bool:
        return not letter.text.isspace() and any(
            cut.left <= letter.x <= cut.right
            and cut.bottom < letter.y + 0.45 * letter.height
            and cut.top > letter.y + 0.1 * letter.height
            for cut in self._cuts
        )

    def as_seen(self, runs: Sequence[TextRun], strikes: Sequence[Box]) -> list[TextRun]:
        """The runs without struck or unseen text, and split where they rise or cross a border."""
        drawing = self._drawing
        cuts = self._cuts = [*strikes, *drawing.strikes(runs), *drawing.white_on_white()]
        symbols = []
        if _SYMBOL.search(self.stored):
            symbols = [letter for letter in self._all if letter.is_symbol]
        seen = []
        for run in runs:
            if not drawing.box.holds(run.left, run.y) and not drawing.box.holds(run.right, run.y):
                continue
            own_cuts = [cut for cut in cuts if cut.crosses(run)]
            borders = [box.left for box in drawing.borders if box.bottom < run.y < box.top]
            is_mixed = (
                any(run.left + 1 < x < run.right - 2 for x in borders)
                or any(_holds(run, x, y) and abs(y - run.y) > 0.5 for x, y in drawing.shifts)
                or any(_holds(run, symbol.x, symbol.y) for symbol in symbols)
            )
            pieces = self._split(run, own_cuts, borders) if own_cuts or is_mixed else [run]
            seen += [_clear_of(borders, piece) for piece in pieces] if borders else pieces
        return seen

    def _split(self, run: TextRun, cuts: Sequence[Box], borders: Sequence[float]) -> list[TextRun]:
        letters = [letter for letter in self._all if _holds(run, letter.x, letter.y)]
        letters = _spelled_as(run, [letter for letter in letters if letter.text not in "\r\n"])
        if not letters or (not cuts and _length(letters) != len("".join(run.text.split()))):
            return [run]
        tallest = max(letter.height for letter in letters) or 1
        pieces = []
        for _, group in groupby(letters, lambda c: (round(c.y), sum(x < c.x for x in borders))):
            piece = list(group)
            inked = [letter for letter in piece if not letter.text.isspace()]
            if not inked:
                continue
            kept = [c.text for c in piece if not any(cut.left <= c.x <= cut.right for cut in cuts)]
            text = _with_hyphens("".join(kept)).replace("\n", "")
            text = text if text.strip() else ""
            size = max(run.size * inked[0].height / tallest, 1)
            pieces.append(TextRun(text, inked[0].left, inked[-1].right, inked[0].y, size))
        return pieces

    @cached_property
    def _all(self) -> list[_Letter]:
        letters = []
        x, y = c_double(), c_double()
        for index in range(self._text.count_chars()):
            left, bottom, right, top = self._text.get_charbox(index, loose=True)
            raw.FPDFText_GetCharOrigin(self._text, index, x, y)
            mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(self._text, index))
            text = chr(raw.FPDFText_GetUnicode(self._text, index))
            is_symbol = bool(_SYMBOL.match(text))
            if is_symbol:
                text = Look(font=self._symbol_font(index)).show(text)
            is_inked = mode != raw.FPDF_TEXTRENDERMODE_INVISIBLE
            is_shown = text.isspace() or (is_inked and self._drawing.box.holds(left, y.value))
            letters.append(_Letter(text, left, right, y.value, top - bottom, is_shown, is_symbol))
        return letters

    def _symbol_font(self, index: int) -> str:
        name = create_string_buffer(256)
        raw.FPDFText_GetFontInfo(self._text, index, name, len(name), None)
        family = _SYMBOL_FONT.search(name.value.decode("latin-1").lower())
        return re.sub(r"\W?2", " 2", family[0]) if family else ""


def _holds(run: TextRun, x: float, y: float) -> bool:
    return run.left <= x < run.right - 0.5 and abs(y - run.y) < 0.55 * run.size


def _length(letters: Sequence[_Letter]) -> int:
    return sum(not letter.text.isspace() for letter in letters)


def _spelled_as(run: TextRun, letters: list[_Letter]) -> list[_Letter]:
    """Take the run's own spelling where it can be matched, as pdf-inspector knows more fonts."""
    spelling = "".join(run.text.split())
    if len(spelling) != _length(letters):
        return letters
    remaining = iter(spelling)
    spelled = []
    for letter in letters:
        text = " " if letter.text.isspace() else next(remaining)
        spelled.append(letter if letter.is_symbol else letter._replace(text=text))
    return spelled


def _clear_of(borders: Sequence[float], run: TextRun) -> TextRun:
    """Draw a run in from the borders of its cell, so that a gutter parts it from the next."""
    middle, margin = (run.left + run.right) / 2, 0.6 * GUTTER * run.size
    left = max([run.left, *(x + margin for x in borders if x < min(middle, run.left + 1))])
    right = min([run.right, *(x - margin for x in borders if x > max(middle, run.right - 2))])
    return replace(run, left=min(left, middle), right=max(right, middle))


def _with_hyphens(text: str) -> str:
    """PDFium puts one of two codes for a hyphen and the line end after it."""
    return text.replace("\ufffe", "-\n").replace("\x02", "-\n")
