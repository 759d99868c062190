"""The box that each letter of a PDF page takes up, and what those boxes say about its words.

PDFium misses a space that is made by spreading two letters, and leaves an accent that is drawn by
itself beside its letter.
"""

import re
import unicodedata
from collections import deque
from ctypes import CFUNCTYPE, addressof, c_int, c_void_p, cast
from itertools import count, repeat
from statistics import median_low

import numpy as np
from pypdfium2 import raw  # type: ignore[import-untyped]

from harness.sources.pdf.tables import Box

# In units of a letter's height.
_NARROWEST_SPACE, _WIDEST_SPACE, _OVERLAP, _WIDEST_TRACKING = 0.16, 0.5, 0.25, 0.6
_SAME_HEIGHT = 0.07  # In some fonts, tall letters stand out of their line.
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328"
_ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", _COMBINING, strict=True))
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
_MAY_BE_MARK = re.compile("[\u0300-\u036f\u0900-\u0eff]")  # Latin, Indic, Thai and Lao
# It is called for every letter, and takes half the time with plain addresses.
_GET_BOX = cast(raw.FPDFText_GetLooseCharBox, CFUNCTYPE(c_int, c_void_p, c_int, c_void_p))


class Glyphs:
    """`text` has a character for each of the page's letters, and `letters` what each is read as."""

    def __init__(self, page: raw.FPDF_TEXTPAGE, text: str) -> None:
        boxes = np.zeros((len(text), 4), np.float32)
        addresses = count(boxes.ctypes.data, 4 * boxes.itemsize)
        pages = repeat(addressof(page.contents))
        deque(map(_GET_BOX, pages, range(len(text)), addresses), maxlen=0)
        self.left, self.top, self.right, self.bottom = boxes.astype(float).T
        self.text, self.letters = text, list(text)
        self._codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        self._is_space = np.strings.isspace(self._codes.view("U1"))
        self._stands = ~self._is_space  # Whether a letter has a place of its own.

    def __getitem__(self, number: int) -> Box:
        sides = self.left, self.bottom, self.right, self.top
        return Box(*(float(side[number]) for side in sides))

    def turn(self, quarters: int) -> None:
        """Turn all the boxes clockwise."""
        for _ in range(quarters):
            turned = self.bottom, -self.right, self.top, -self.left
            self.left, self.bottom, self.right, self.top = turned

    def standing(self, first: int, end: int) -> list[int]:
        """The numbers of the letters in this range that have a place of their own."""
        numbers: list[int] = (np.flatnonzero(self._stands[first:end]) + first).tolist()
        return numbers

    def stretches(self) -> list[tuple[int, int]]:
        """The first and last number of each row of letters that are at most a space apart.

        On the way, marks and accents join their letters, and missing spaces are put in.
        """
        self._attach_marks()
        self._attach_accents()
        numbers = np.flatnonzero(self._stands)
        if not len(numbers):
            return []
        this, following = numbers[:-1], numbers[1:]
        height = np.maximum(self.top - self.bottom, 1)[this]
        gaps = (self.left[following] - self.right[this]) / height
        gaps[self.left[following] == self.left[this]] = 0  # the letters of a ligature
        moves = np.maximum(abs(np.diff(self.top[numbers])), abs(np.diff(self.bottom[numbers])))
        is_spaced = self._is_space[following - 1]
        self._put_in_spaces(following - 1, gaps, ~is_spaced)
        is_break = (moves > _SAME_HEIGHT * height) | (gaps > _WIDEST_SPACE) | (gaps < -_OVERLAP)
        is_break |= is_spaced & (gaps < _NARROWEST_SPACE)  # The space may be PDFium's invention.
        is_break |= (self._codes[this] == 0xFFFE) | (self._codes[this] == 0x02)  # ends of lines
        firsts, lasts = [numbers[0], *following[is_break]], [*this[is_break], numbers[-1]]
        return list(zip(map(int, firsts), map(int, lasts), strict=True))

    def _put_in_spaces(self, numbers: np.ndarray, gaps: np.ndarray, is_closed: np.ndarray) -> None:
        """Put a space after each of these letters whose gap is wider than is usual in its line."""
        for index in np.flatnonzero(is_closed & (gaps > _NARROWEST_SPACE)):
            number = int(numbers[index])
            line = self.text.rfind("\n", 0, number), f"{self.text}\n".find("\n", number)
            within = slice(*np.searchsorted(numbers, line))
            tracking = median_low(gaps[within][is_closed[within]].tolist())
            if gaps[index] > min(max(tracking, 0) + _NARROWEST_SPACE, _WIDEST_TRACKING):
                self.letters[number] += " "

    def _attach_marks(self) -> None:
        """Make each combining mark a part of the letter before it, with no space between."""
        for found in _MAY_BE_MARK.finditer(self.text):
            if unicodedata.category(found[0]) == "Mn":
                number = found.start()
                self._stands[number] = False
                for base in self.standing(max(number - 4, 0), number)[-1:]:
                    if self.left[number] < self.right[base] + 1:
                        self.right[base] = max(self.right[base], self.right[number])
                if self.text[number - 1 : number] == " ":
                    self.letters[number - 1] = ""

    def _attach_accents(self) -> None:
        """Put each accent on the letter that it is drawn over, as TeX draws "é"."""
        for found in _ACCENT.finditer(self.text):
            x, y = self[found.start()].middle
            is_under = (self.left < x) & (x < self.right) & (self.bottom < y) & (y < self.top)
            under = (n for n in np.flatnonzero(is_under).tolist() if n != found.start())
            if (number := next((n for n in under if self.text[n].isalpha()), None)) is not None:
                letter = self.letters[number].replace("ı", "i") + _ACCENTS[found[0]]
                self.letters[number] = unicodedata.normalize("NFC", letter)
                self.letters[found.start()], self._stands[found.start()] = "", False
