"""The text of a PDF page as pieces with places, from PDFium."""

import re
from collections import Counter
from ctypes import addressof, c_double, create_string_buffer
from itertools import groupby, pairwise
from math import atan2, degrees, hypot
from typing import Any, NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.layout.looks import Look
from harness.sources.pdf.drawing import UNTURNED
from harness.sources.pdf.glyphs import Glyphs
from harness.sources.pdf.spelling import UNKNOWN, KnownWords, spelled_out
from harness.sources.pdf.tables import Box

SYMBOL = re.compile("[\uf020-\uf0ff]")  # a symbol font's characters in the private use area
_SYMBOL_FONT = re.compile(r"symbol|wingdings(?:\W?2)?")
# PDFium gives the code of a letter whose meaning it does not know. Its own lines end in "\r\n".
_CODE = re.compile("[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)|(?<!\r)\n")
_TWO_WIDE = re.compile(r"[\u3000-\u9fff]\s*[\u3000-\u9fff]")
_WIDE_STOP = re.compile("[。、，]")
_SAMPLED = 30  # letters, to tell which way a page's text runs
_MOST_TILT = 5  # degrees
_DOWNWARDS = 3  # quarters of a turn
_TURNS = [UNTURNED, *(UNTURNED.rotate(90 * quarters) for quarters in (1, 2, 3))]


class Piece(NamedTuple):
    """Letters side by side on the baseline `y`, with the white space that follows them.

    `first` and `last` are their numbers on the page, and the next piece begins at `end`.
    `owner` draws the first. A piece that `is_final` is never read from the page again: it is one
    letter, which may have been changed, or it has been emptied.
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
    end: int
    is_final: bool = False

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def space(self) -> str:
        return self.text[len(self.text.rstrip()) :]


class TextPage:
    """`text` is in the file's order. Places are turned by `turn`, so that most text is level.

    A page that `runs_two_ways` has much text at a right angle to that.
    """

    def __init__(self, page: pypdfium2.PdfPage, known_words: KnownWords) -> None:
        self._page = page.get_textpage()
        self._raw = self._page.raw
        text, count = self._page.get_text_range(), self._page.count_chars()
        if len(text) != count:  # A letter's number must be its index.
            text = "".join(chr(raw.FPDFText_GetUnicode(self._raw, n)) for n in range(count))
        self.text: str = _CODE.sub(self._marked, text)
        self._glyphs = Glyphs(self._raw, self.text)
        spelled, self.unread_words = spelled_out(self.text, known_words)
        for number, letters in spelled.items():
            self._glyphs.letters[number] = letters

        standing = self._glyphs.standing(0, count)
        sample = standing[:: len(standing) // _SAMPLED + 1]
        self._is_vertical = self._is_written_downwards(sample)
        ways = Counter(way for way, _ in map(self._way_and_size, sample) if way is not None)
        usual = max(ways, key=ways.__getitem__, default=0)
        self._quarters = _DOWNWARDS if self._is_vertical else usual
        self.runs_two_ways = not self._is_vertical and ways[self._quarters] < 0.8 * ways.total()
        self.turn = _TURNS[self._quarters]
        self._glyphs.turn(self._quarters)
        self._x, self._y = c_double(), c_double()

    def pieces(self) -> list[Piece]:
        """All the text, in pieces of many words where it can be."""
        stretches = [*self._glyphs.stretches(), (len(self.text), 0)]
        return [self._piece(first, last, end) for (first, last), (end, _) in pairwise(stretches)]

    def letters(self, piece: Piece) -> list[Piece]:
        """A piece letter by letter. Those that share one shape, as in a ligature, stay together."""
        if piece.is_final:
            return [piece]
        numbers = self._glyphs.standing(piece.first, piece.end)
        firsts = [next(shape) for _, shape in groupby(numbers, self._glyphs.__getitem__)]
        letters = []
        for first, end in pairwise([*firsts, piece.end]):
            letter = self._piece(first, first, end)
            text = letter.text
            if SYMBOL.match(text):
                text = Look(font=self._symbol_font(first)).show(text)
            letters.append(letter._replace(text=text, is_final=True))
        return letters

    def owner(self, number: int) -> int:
        """The address of the text object that draws a letter."""
        return _address(raw.FPDFText_GetTextObject(self._raw, number))

    def is_spaced(self, piece: Piece) -> bool:
        """Whether the file's own space follows a piece. PDFium adds others."""
        space = piece.end - 1
        return self.text[space].isspace() and not raw.FPDFText_IsGenerated(self._raw, space)

    def is_space_midway(self, before: Piece, after: Piece) -> bool:
        """Whether a space stands in the middle of a gap, as LibreOffice justifies a line."""
        space, margin = before.end - 1, after.size / 8
        is_midway = before.right + margin < self._glyphs.left[space] < after.left - margin
        return self.text[space] == " " and bool(is_midway)

    def cell_and_ink(self, number: int) -> tuple[Box, Box]:
        """A letter's share of its line and the box around its strokes, neither of them turned."""
        cell, ink = (self._page.get_charbox(number, loose) for loose in (True, False))
        return Box(*cell), Box(*ink)

    def _marked(self, code: re.Match[str]) -> str:
        return UNKNOWN if raw.FPDFText_HasUnicodeMapError(self._raw, code.start()) else code[0]

    def _piece(self, first: int, last: int, end: int) -> Piece:
        text = "".join(self._glyphs.letters[first:end])
        if not text.isascii():  # PDFium gives the letters beyond 16 bits in two halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        left, right = float(self._glyphs.left[first]), float(self._glyphs.right[last])
        raw.FPDFText_GetCharOrigin(self._raw, first, self._x, self._y)
        y = self.turn.b * self._x.value + self.turn.d * self._y.value
        way, size = self._way_and_size(first)
        is_level = way == self._quarters or self._is_vertical
        owner = raw.FPDFText_GetTextObject(self._raw, first)
        is_inked = raw.FPDFTextObj_GetTextRenderMode(owner) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        return Piece(
            text, left, right, y, size, is_inked, is_level, _address(owner), first, last, end
        )

    def _way_and_size(self, number: int) -> tuple[int | None, float]:
        """By how many quarters a letter is turned, or None if it is aslant, and its font's size."""
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._raw, number, matrix)
        size = raw.FPDFText_GetFontSize(self._raw, number)  # A negative one turns the letter over.
        angle = degrees(atan2(matrix.b, matrix.a)) + 180 * (size < 0)
        quarters = round(angle / 90)
        way = quarters % 4 if abs(angle - 90 * quarters) < _MOST_TILT else None
        return way, max(abs(size) * hypot(matrix.c, matrix.d), 1)

    def _is_written_downwards(self, sample: list[int]) -> bool:
        """Whether the page has Chinese or Japanese sentences with each letter above the next."""
        stacked = 0
        for number in sample if _WIDE_STOP.search(self.text) else ():
            if pair := _TWO_WIDE.match(self.text, number):
                this, below = self._glyphs[number], self._glyphs[pair.end() - 1]
                width, drop = this.right - this.left, this.top - below.top
                stacked += abs(this.left - below.left) < width / 4 and 0 < drop < 1.25 * width
        return stacked > len(sample) / 2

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
