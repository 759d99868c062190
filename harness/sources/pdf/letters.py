"""A PDF page letter by letter, which is slow, for the few runs that need a closer look.

pdf-inspector can give one run for text that is partly struck, raised, or in the next cell.
"""

import re
from collections.abc import Iterator, Sequence
from ctypes import addressof, c_double, create_string_buffer
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise
from math import hypot
from operator import attrgetter
from typing import NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.layout.looks import BLACKED_OUT, Look
from harness.sources.pdf.annotations import Annotations, paint_redactions
from harness.sources.pdf.drawing import Drawing
from harness.sources.pdf.lines import GUTTER, TextRun
from harness.sources.pdf.margins import line_numbers
from harness.sources.pdf.tables import Box

# A symbol font's characters in the private use area, but for the usual bullets.
_SYMBOL = re.compile("[\uf020-\uf0ff](?<![\uf0a7\uf0b7])")
_SYMBOL_FONT = re.compile(r"symbol|wingdings(?:\W?2)?")
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_MINUS = "-"
_DASHES = set("-‐‑–—−")
_ALEF_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")


class _Letter(NamedTuple):
    text: str
    left: float
    right: float
    y: float
    height: float
    is_inked: bool
    is_symbol: bool
    number: int  # among PDFium's letters

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2


class Letters:
    """`stored` is the page's text in the file's order, shown or not, but for what is covered.

    `drawing` and `annotations` are what is around it. `found` is pdf-inspector's spelling of it.
    """

    def __init__(self, page: pypdfium2.PdfPage, found: str = "") -> None:
        paint_redactions(page)
        self.drawing = Drawing(page)
        self.annotations = Annotations(page, self.drawing)
        self._text = page.get_textpage()
        self._found = found
        self.has_stale_ocr = False  # Words were painted out of a scan after OCR had read it.
        self._covered = self._find_covered()
        self.is_covered = bool(self._covered)
        self._cuts: list[Box] | None = None  # as `as_seen` found them
        self._minuses: dict[Box, _Letter] = {}  # likewise
        self.stored = _with_hyphens(self._text.get_text_range())
        self._is_rewritten = self.is_covered or bool(RIGHT_TO_LEFT.search(self.stored))
        if self._is_rewritten:
            self.stored = _joined(self._all)

    def shown(self, invisible_too: bool = False) -> str:
        """`stored` without what is struck, unseen or a line's number."""
        cuts = self._find_cuts(self.runs()) if self._cuts is None else self._cuts
        signed = set(self._minuses.values())
        letters = [
            letter._replace(text=_MINUS + letter.text) if letter in signed else letter
            for letter in self._all
            if letter.text.isspace()
            or ((invisible_too or self._is_shown(letter)) and not _is_cut(letter, cuts))
        ]
        return _joined(list(self._with_line_ends(letters)))

    def runs(self) -> list[TextRun]:
        """The level text as PDFium places it, which unlike pdf-inspector's has nothing covered."""
        runs: list[TextRun] = []
        space = ""
        for letter in self._all:
            if letter.text.isspace():
                space = " "
            elif self._is_shown(letter):
                if runs and _continues(runs[-1], letter):
                    run = runs[-1]
                    run.text += space + letter.text
                    run.left, run.right = min(run.left, letter.left), max(run.right, letter.right)
                else:
                    size = self._size(letter)
                    runs.append(TextRun(letter.text, letter.left, letter.right, letter.y, size))
                space = ""
        return [replace(run, text=_with_hyphens(run.text).replace("\n", "")) for run in runs]

    def is_level(self) -> bool:
        return all(self._is_level(letter) for letter in self._all if not letter.text.isspace())

    def as_seen(self, runs: Sequence[TextRun]) -> list[TextRun]:
        """The runs without struck or unseen text, and split where they rise or cross a border."""
        drawing = self.drawing
        if not runs:
            return []
        cuts = self._cuts = self._find_cuts(runs)
        symbols = []
        if _SYMBOL.search(self.stored):
            symbols = [letter for letter in self._all if letter.is_symbol]
        seen = [
            TextRun(_MINUS, rule.left, letter.left, letter.y, self._size(letter))
            for rule, letter in self._minuses.items()
            if not _is_cut(letter, cuts)
        ]
        signs = [(rule.middle[0], letter.y) for rule, letter in self._minuses.items()]
        for run in runs:
            if not drawing.box.holds(run.left, run.y) and not drawing.box.holds(run.right, run.y):
                continue
            own_cuts = [cut for cut in cuts if cut.crosses(run)]
            borders = [box.left for box in drawing.borders if box.bottom < run.y < box.top]
            partings = borders + [x for x, y in signs if _holds(run, x, y)]
            is_mixed = (
                any(run.left + 1 < x < run.right - 2 for x in partings)
                or any(_holds(run, x, y) and abs(y - run.y) > 0.5 for x, y in drawing.shifts)
                or any(_holds(run, symbol.x, symbol.y) for symbol in symbols)
            )
            if any(cut.left <= run.left and run.right <= cut.right for cut in own_cuts):
                seen.append(replace(run, text=""))
                continue
            pieces = self._split(run, own_cuts, partings) if own_cuts or is_mixed else [run]
            seen += [_clear_of(borders, piece) for piece in pieces] if borders else pieces
        return seen

    def _find_cuts(self, runs: Sequence[TextRun]) -> list[Box]:
        drawing = self.drawing
        self._minuses = {
            rule: letter for rule in drawing.dashes(runs) if (letter := self._signed_by(rule))
        }
        strikes = [
            rule
            for rule in drawing.strikes(runs)
            if rule not in self._minuses and not self._is_dash(rule)
        ]
        numbers = [Box(n.left, n.y, n.right, n.y + n.size / 2) for n in line_numbers(runs)]
        return [*self.annotations.strikes, *strikes, *numbers, *drawing.white_on_white()]

    def _is_dash(self, rule: Box) -> bool:
        """Whether a rule stands for a dash that its font lacks, drawn over that letter alone."""
        under = {
            letter.text
            for letter in self._all
            if rule.left - 0.5 < letter.x < rule.right
            and 0 < rule.top - letter.y < letter.height
            and not letter.text.isspace()
        }
        return bool(under) and under <= _DASHES

    def _signed_by(self, rule: Box) -> _Letter | None:
        """The letter that follows a rule, if the rule is a minus with no letter of its own.

        A fraction's bar has letters over it. A bullet or an axis's tick stands further off.
        """
        _, y = rule.middle
        line = [c for c in self._all if abs(y - c.y) < 0.7 * c.height and not c.text.isspace()]
        after = min((c for c in line if c.x > rule.left), key=attrgetter("x"), default=None)
        if after is None or after.x < rule.right or not self._is_shown(after):
            return None
        size = self._size(after)
        is_between = any(rule.left - GUTTER * size < c.right and c.x < rule.left for c in line)
        return after if after.left - rule.right < (GUTTER if is_between else 0.25) * size else None

    def _with_line_ends(self, letters: Sequence[_Letter]) -> Iterator[_Letter]:
        """PDFium runs a column of single letters together, so that a 4 above a 0 would be 40."""
        yield from letters[:1]
        for above, letter in pairwise(letters):
            is_below = above.y - letter.y > 0.8 * letter.height and letter.left < above.right
            if is_below and (above.text + letter.text).isalnum() and self._is_level(letter):
                yield letter._replace(text="\n")
            yield letter

    def _is_level(self, letter: _Letter) -> bool:
        matrix = self._matrix(letter)
        return bool(abs(matrix.b) < 0.09 * matrix.a)

    def _is_shown(self, letter: _Letter) -> bool:
        return letter.is_inked and self.drawing.box.holds(letter.left, letter.y)

    def _matrix(self, letter: _Letter) -> raw.FS_MATRIX:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._text, letter.number, matrix)
        return matrix

    def _size(self, letter: _Letter) -> float:
        matrix = self._matrix(letter)
        size: float = raw.FPDFText_GetFontSize(self._text, letter.number)
        return max(size * hypot(matrix.c, matrix.d), 1)

    def _find_covered(self) -> dict[int, str]:
        """What is seen in place of each covered letter, by its number."""
        covers, covered = self.annotations.covers, {}
        for index in range(self._text.count_chars() if covers.suspects else 0):
            owner = raw.FPDFText_GetTextObject(self._text, index)
            text = covers.suspects.get(addressof(owner.contents)) if owner else None
            if text and not (letter := chr(raw.FPDFText_GetUnicode(self._text, index))).isspace():
                cell = Box(*self._text.get_charbox(index, loose=True))
                seen = covers.shown_for(text, cell, Box(*self._text.get_charbox(index)))
                if seen is not None:
                    covered[index] = seen
                elif letter.isalnum() and covers.is_erased(text, cell):
                    covered[index], self.has_stale_ocr = "", True
        return covered

    def _split(self, run: TextRun, cuts: Sequence[Box], borders: Sequence[float]) -> list[TextRun]:
        letters = [letter for letter in self._around(run) if _holds(run, letter.x, letter.y)]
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

    def _around(self, run: TextRun) -> list[_Letter]:
        """The letters in and near a run, which are quicker to get than all."""
        if self._is_rewritten:
            return self._all
        left, right = run.left - 2 * run.size, run.right + 2 * run.size
        low, high = run.y - run.size, run.y + run.size
        origins = enumerate(self._origins)
        return self._read([n for n, (x, y) in origins if low < y < high and left < x < right])

    @cached_property
    def _all(self) -> list[_Letter]:
        letters = self._read(range(len(self._origins)))
        if RIGHT_TO_LEFT.search(_joined(letters)):
            letters = list(_with_ligatures_in_order(letters, set(self._found.split())))
        return _without_covered(letters, self._covered) if self._covered else letters

    @cached_property
    def _origins(self) -> list[tuple[float, float]]:
        origins, page, x, y = [], self._text.raw, c_double(), c_double()
        for index in range(self._text.count_chars()):
            raw.FPDFText_GetCharOrigin(page, index, x, y)
            origins.append((x.value, y.value))
        return origins

    def _read(self, numbers: Sequence[int]) -> list[_Letter]:
        letters = []
        page, box = self._text.raw, raw.FS_RECTF()
        for index in numbers:
            raw.FPDFText_GetLooseCharBox(page, index, box)
            _, y = self._origins[index]
            mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(page, index))
            text = chr(raw.FPDFText_GetUnicode(page, index))
            is_symbol = bool(_SYMBOL.match(text))
            if is_symbol:
                text = Look(font=self._symbol_font(index)).show(text)
            is_inked = mode != raw.FPDF_TEXTRENDERMODE_INVISIBLE
            left, right, height = box.left, box.right, box.top - box.bottom
            letters.append(_Letter(text, left, right, y, height, is_inked, is_symbol, index))
        return letters

    def _symbol_font(self, index: int) -> str:
        name = create_string_buffer(256)
        raw.FPDFText_GetFontInfo(self._text, index, name, len(name), None)
        family = _SYMBOL_FONT.search(name.value.decode("latin-1").lower())
        return re.sub(r"\W?2", " 2", family[0]) if family else ""


def _without_covered(letters: Sequence[_Letter], covered: dict[int, str]) -> list[_Letter]:
    """The letters, with one mark for each bar, so that not even the length of its text is told."""
    kept: list[_Letter] = []
    for letter in letters:
        seen = covered.get(letter.number)
        if seen is None:
            kept.append(letter)
        elif seen:
            last = len(kept) - 1
            while last > 0 and kept[last].text == " ":
                last -= 1
            bar = kept[last] if kept and kept[last].text == BLACKED_OUT else None
            if bar and max(letter.left - bar.right, bar.left - letter.right) < letter.height:
                left, right = min(bar.left, letter.left), max(bar.right, letter.right)
                kept[last:] = [bar._replace(left=left, right=right)]
            else:
                kept.append(letter._replace(text=BLACKED_OUT, is_symbol=False))
    return kept


def _with_ligatures_in_order(letters: Sequence[_Letter], known: set[str]) -> Iterator[_Letter]:
    """Undo PDFium's reversal of the letters that share one shape in a right-to-left word.

    It depends on the font, so the `known` words decide. No shape has an alef before a lam.
    """
    for _, word in groupby(letters, lambda letter: letter.text.isspace()):
        shapes = [list(shape) for _, shape in groupby(word, lambda c: (c.left, c.right, c.y))]
        turned = "".join(_joined(shape[::-1]) for shape in shapes)
        for shape in shapes:
            is_reversed = turned in known or _ALEF_LAM.fullmatch(_joined(shape))
            yield from shape[::-1] if is_reversed and RIGHT_TO_LEFT.match(shape[0].text) else shape


def _joined(letters: Sequence[_Letter]) -> str:
    return _with_hyphens("".join(letter.text for letter in letters))


def _continues(run: TextRun, letter: _Letter) -> bool:
    gap = max(letter.left - run.right, run.left - letter.right)
    return abs(letter.y - run.y) < 0.5 and gap < GUTTER * run.size


def _is_cut(letter: _Letter, cuts: Sequence[Box]) -> bool:
    low, high = letter.y + 0.1 * letter.height, letter.y + 0.45 * letter.height
    return any(c.left <= letter.x <= c.right and c.bottom < high and c.top > low for c in cuts)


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
