"""Building a converted document from clean paragraphs and table rows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from harness.core.documents import Scan
from harness.core.text import count, one_line
from harness.sources.extract import Extract, Part
from harness.sources.layout.tables import sheet_lines, stacked_tables, table_lines
from harness.sources.limits import MAX_PARTS

# Ligatures, and the radicals that PDFs often hold in place of Chinese characters.
_SHAPES = "\ufb00-\ufb06\u2f00-\u2fd5"
_UNSEEN = "\x00-\x08\x0e-\x1b\xad\u200b\ufeff\ufffe\uffff\ud800-\udfff"
_ODD = re.compile(f"[{_SHAPES}{_UNSEEN}]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SHAPE = re.compile(f"[{_SHAPES}]")


def clean(text: str) -> str:
    return _ODD.sub(_plain, _COLOUR.sub("", text))


def _plain(odd: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", odd[0]) if _SHAPE.match(odd[0]) else ""


class Draft:
    """Text is added under `place`. While there is none, paragraphs are named by their number."""

    def __init__(self) -> None:
        self.place = ""
        self._pieces: list[str] = []
        self._marks: list[tuple[int, str]] = []
        self._length = 0
        self._parts: list[Part] = []
        self._scanned: list[Scan] = []
        self._passed_over: Counter[str] = Counter()
        self._read_plainly: Counter[str] = Counter()

    @property
    def length(self) -> int:
        return self._length

    def add(self, paragraph: str) -> None:
        self.append(one_line(clean(paragraph)), "\n\n")

    def append(self, text: str, joint: str) -> None:
        """Add text that is clean already, with `joint` between it and what came before."""
        if not text:
            return
        joint = joint if self._pieces else ""
        place = self.place or f"paragraph {len(self._pieces) + 1}"
        if not self._marks or self._marks[-1][1] != place:
            self._marks.append((self._length + len(joint), one_line(clean(place))))
        self._pieces.append(joint + text)
        self._length += len(joint) + len(text)

    def note_ocr(self, start: int, page: int) -> None:
        """Say that OCR read the text from `start` to the end, on this page."""
        if self._scanned and self._scanned[-1][1:] == (start, page):
            start = self._scanned.pop().start
        if start < self._length:
            self._scanned.append(Scan(start, self._length, page))

    def add_heading(self, heading: str, within: str = "") -> None:
        if title := one_line(clean(heading), 80):
            self.place = f'{within}, heading "{title}"'.removeprefix(", ")
            self.add(heading)

    def add_table(self, rows: Iterable[Sequence[str]], header_rows: int | None = None) -> None:
        """Add a paragraph for each row. A merged cell's text is in every position that it covers.

        It is `Merged` in all but its first column.
        `header_rows` is how many rows the format declares as the header. With None, it is judged.
        """
        cells = _tidy(rows)
        if header_rows:
            header_rows = sum(map(any, cells[:header_rows]))
        for table in stacked_tables(cells):
            for line in table_lines(table, header_rows):
                self.append(line, "\n\n")
            header_rows = None

    def add_sheet(self, rows: Mapping[int, Sequence[str]], within: str = "") -> list[str]:
        """Add a sheet's rows, given by their numbers, and return their lines."""
        lines = sheet_lines(_tidy(rows.values()))
        for number, line in zip(rows, lines, strict=True):
            self.place = f"{within}, row {number}".removeprefix(", ")
            self.append(line, "\n\n")
        return lines

    def text_by_place(self) -> defaultdict[str, str]:
        text, found = "".join(self._pieces), defaultdict[str, str](str)
        for (start, place), (end, _) in pairwise([*self._marks, (len(text), "")]):
            found[place] += text[start:end] + "\n"
        return found

    def add_part(self, noun: str, name: str, data: bytes, media_type: str = "") -> None:
        """Have a file within this one read here: an attachment, a member, a picture."""
        if len(self._parts) >= MAX_PARTS:
            self.pass_over(noun)
            return
        own = f'{noun} "{one_line(clean(name), 120)}"' if name else noun
        place = ", ".join(filter(None, (one_line(clean(self.place)), own)))
        self._parts.append(Part(self._length, place, noun, name, data, media_type))

    def add_scan(self, page: int) -> None:
        """Have a page of this PDF, counted from 1, read here by OCR."""
        self._parts.append(Part(self._length, f"page {page}", "scanned page", page=page))

    def pass_over(self, noun: str, times: int = 1) -> None:
        """Count something that is knowingly left unread, such as an "embedded object"."""
        if times:
            self._passed_over[noun] += times

    def lose_layout(self, noun: str) -> None:
        """Count a "page", "sheet" or "slide" whose plain reading had to take the place of ours."""
        self._read_plainly[noun] += 1

    def finish(self, gaps: str = "") -> Extract:
        unread = [f"{count(number, noun)} not read" for noun, number in self._passed_over.items()]
        plain = [
            f"{count(number, noun)} read without {'its' if number == 1 else 'their'} layout"
            for noun, number in self._read_plainly.items()
        ]
        gaps = "; ".join(filter(None, [gaps, *unread, *plain]))
        text, marks, parts = "".join(self._pieces), tuple(self._marks), tuple(self._parts)
        return Extract(text, marks, 0, gaps, parts, scanned=tuple(self._scanned))


def _tidy(rows: Iterable[Sequence[str]]) -> list[list[str]]:
    return [
        [type(cell)(one_line(clean(cell))) for cell in row] for row in rows
    ]  # `Merged` stays so
