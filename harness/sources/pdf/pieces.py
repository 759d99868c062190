"""The text of a PDF page as pieces with places, from PDFium.

Each question to PDFium takes a call, so words are taken whole wherever their ends agree.
"""

import re
from collections.abc import Iterator
from ctypes import addressof, c_double, create_string_buffer
from dataclasses import dataclass
from itertools import groupby
from math import atan2, degrees, hypot
from statistics import mode
from typing import Any, NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.layout.looks import Look
from harness.sources.pdf.drawing import UNTURNED
from harness.sources.pdf.spelling import UNKNOWN, KnownWords, spelled_out
from harness.sources.pdf.tables import Box

SYMBOL = re.compile("[\uf020-\uf0ff]")  # a symbol font's characters in the private use area
# PDFium gives the code of a letter whose meaning it does not know. Its own lines end in "\r\n".
_CODE = re.compile("[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)|(?<!\r)\n")
_SYMBOL_FONT = re.compile(r"symbol|wingdings(?:\W?2)?")
_WORD = re.compile(r"[^\s\ufffe\x02]*[\ufffe\x02]|\S+")  # These codes are hyphens that end a line.
_WIDEST_GAP = 0.5  # between the words of a piece, in units of their height
_SAMPLED = 15  # letters, to tell which way a page's text runs
_NEXT_WIDE = re.compile(r"[\u3000-\u9fff]\s*[\u3000-\u9fff]")
_DOWNWARDS = 3  # quarters of a turn
_TURNS = [UNTURNED, *(UNTURNED.rotate(90 * quarters) for quarters in (1, 2, 3))]


class Piece(NamedTuple):
    """Letters side by side on the baseline `y`, with the white space that follows them.

    `first` and `last` are their numbers among the page's letters. `owner` draws the first.
    """

    text: str
    left: float
    right: float
    y: float
    size: float
    is_inked: bool
    is_level: bool
    owner: int
    first: int
    last: int
    is_letter: bool = False

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2


@dataclass(slots=True)
class _Stretch:
    """Words in a row. A word whose ends differ in height or order is alone, and not whole."""

    first: int
    last: int
    left: float
    right: float
    is_whole: bool


class TextPage:
    """`text` is in the file's order. Places are turned by `turn`, so that most text is level.

    `known_words` gives a second reading of the page.
    """

    def __init__(self, page: pypdfium2.PdfPage, known_words: KnownWords) -> None:
        self._page = page.get_textpage()
        self._raw = self._page.raw
        self.text: str = self._page.get_text_range()
        count = self._page.count_chars()
        if len(self.text) != count:  # A letter's number must be its index.
            self.text = "".join(chr(raw.FPDFText_GetUnicode(self._raw, n)) for n in range(count))
        self.text = _CODE.sub(self._marked, self.text)
        self._spelled, self.unread_words = spelled_out(self.text, known_words)
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = c_double(), c_double()
        sample = [n for n in range(0, count, count // _SAMPLED + 1) if not self.text[n].isspace()]
        self._is_vertical = sum(map(self._is_stacked, sample)) > len(sample) / 2
        slants = [round(self._slant(n) / 90) % 4 for n in sample]
        self._quarters = _DOWNWARDS if self._is_vertical else mode(slants or [0])
        self.turn = _TURNS[self._quarters]

    def pieces(self) -> list[Piece]:
        """All the text, in pieces of many words where it can be."""
        if self._quarters:
            return list(self._letters(0, len(self.text) - 1))
        pieces: list[Piece] = []
        for words in self._stretches():
            if words.is_whole:
                pieces.append(self._piece(words.first, words.last, words.left, words.right))
            else:
                pieces += self._letters(words.first, words.last)
        return pieces

    def letters(self, piece: Piece) -> list[Piece]:
        """A piece letter by letter. Those that share one shape, as in a ligature, stay together."""
        if piece.is_letter:  # It may have been changed or hidden since it was read.
            return [piece]
        return list(self._letters(piece.first, piece.last))

    def owner(self, number: int) -> int:
        """The address of the text object that draws a letter."""
        return _address(raw.FPDFText_GetTextObject(self._raw, number))

    def is_spaced(self, piece: Piece) -> bool:
        """Whether the file itself has a space after a piece."""
        return piece.text[-1:].isspace() and not raw.FPDFText_IsGenerated(self._raw, piece.last + 1)

    def cell_and_ink(self, number: int) -> tuple[Box, Box]:
        """A letter's share of its line and the box around its strokes, neither of them turned."""
        cell, ink = (self._page.get_charbox(number, loose) for loose in (True, False))
        return Box(*cell), Box(*ink)

    def _marked(self, code: re.Match[str]) -> str:
        return UNKNOWN if raw.FPDFText_HasUnicodeMapError(self._raw, code.start()) else code[0]

    def _stretches(self) -> list[_Stretch]:
        """The words, joined where they stand level with each other and a space apart."""
        page, box, place = self._raw, self._box, raw.FPDFText_GetLooseCharBox
        stretches: list[_Stretch] = []
        stretch, top, space = _Stretch(0, 0, 0, 0, False), 0.0, 0.0
        for word in _WORD.finditer(self.text):
            first, last = word.start(), word.end() - 1
            place(page, first, box)
            left, first_top = box.left, box.top
            place(page, last, box)
            right = box.right
            is_whole = box.top == first_top and right > left
            if is_whole and first_top == top and space / 5 < left - stretch.right < space:
                stretch.last, stretch.right = last, right
            else:
                stretches.append(stretch := _Stretch(first, last, left, right, is_whole))
                top, space = first_top, _WIDEST_GAP * (first_top - box.bottom) if is_whole else 0
        return stretches

    def _letters(self, first: int, last: int) -> Iterator[Piece]:
        numbers = (n for n in range(first, last + 1) if not self.text[n].isspace())
        for cell, group in groupby(numbers, self._cell):
            shape = list(group)
            piece = self._piece(shape[0], shape[-1], cell.left, cell.right)._replace(is_letter=True)
            if SYMBOL.match(piece.text):
                piece = piece._replace(text=Look(font=self._symbol_font(shape[0])).show(piece.text))
            yield piece

    def _piece(self, first: int, last: int, left: float, right: float) -> Piece:
        page, matrix = self._raw, self._matrix
        raw.FPDFText_GetCharOrigin(page, first, self._x, self._y)
        y = self.turn.b * self._x.value + self.turn.d * self._y.value
        tilt = (self._slant(first) - 90 * self._quarters + 180) % 360 - 180
        is_level = abs(tilt) < 5 or self._is_vertical
        size = max(abs(raw.FPDFText_GetFontSize(page, first)) * hypot(matrix.c, matrix.d), 1)
        owner = raw.FPDFText_GetTextObject(page, first)
        is_inked = raw.FPDFTextObj_GetTextRenderMode(owner) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        text = self._spelled_text(first, last)
        return Piece(text, left, right, y, size, is_inked, is_level, _address(owner), first, last)

    def _spelled_text(self, first: int, last: int) -> str:
        """These letters and the white space after them. PDFium gives some in two halves."""
        end = last + 1
        while self.text[end : end + 1].isspace():
            end += 1
        text = self.text[first:end]
        if text.isascii():
            return text
        if UNKNOWN in text:
            text = "".join(self._spelled.get(n, self.text[n]) for n in range(first, end))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")

    def _cell(self, number: int) -> Box:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._raw, number, box)
        cell = Box(box.left, box.bottom, box.right, box.top)
        return Box(*self.turn.on_rect(*cell)) if self._quarters else cell

    def _is_stacked(self, number: int) -> bool:
        """Whether a letter stands right above the next, as in vertical Chinese or Japanese."""
        following = _NEXT_WIDE.match(self.text, number)
        if not following:
            return False
        this, below = self.cell_and_ink(number)[0], self.cell_and_ink(following.end() - 1)[0]
        width = this.right - this.left
        return abs(this.left - below.left) < width / 4 and 0 < this.top - below.top < 1.25 * width

    def _slant(self, number: int) -> float:
        """The direction of a letter's baseline, in degrees."""
        raw.FPDFText_GetMatrix(self._raw, number, self._matrix)
        return degrees(atan2(self._matrix.b, self._matrix.a))

    def _symbol_font(self, number: int) -> str:
        name = create_string_buffer(256)
        raw.FPDFText_GetFontInfo(self._raw, number, name, len(name), None)
        family = _SYMBOL_FONT.search(name.value.decode("latin-1").lower())
        return re.sub(r"\W?2", " 2", family[0]) if family else ""


def with_hyphens(text: str) -> str:
    """PDFium puts one of two codes for a hyphen and the line end after it."""
    return text.replace("\ufffe", "-\n").replace("\x02", "-\n")


def _address(pointer: Any) -> int:
    return addressof(pointer.contents) if pointer else 0
