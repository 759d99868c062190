"""What a reader sees of a PDF page's text: not what is covered, struck or unseen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

import pypdfium2  # type: ignore[import-untyped]

from harness.sources.layout.looks import BLACKED_OUT
from harness.sources.pdf.annotations import Annotations, paint_redactions
from harness.sources.pdf.drawing import UNTURNED, Drawing
from harness.sources.pdf.lines import GUTTER, TextRun
from harness.sources.pdf.margins import line_numbers
from harness.sources.pdf.pieces import SYMBOL, Piece, TextPage, with_hyphens
from harness.sources.pdf.right_to_left import RIGHT_TO_LEFT, in_logical_order
from harness.sources.pdf.runs import across, runs_of
from harness.sources.pdf.spelling import KnownWords, is_garbled
from harness.sources.pdf.tables import Box

_MINUS = "-"
_DASHES = set("-‐‑–—−")


class Letters:
    """`stored` is the page's text in the file's order, shown or not, but for what is covered.

    `drawing` and `annotations` are what is around it. `turned` is the drawing, turned with it.
    Without `known_words`, no second reader is asked.
    """

    def __init__(self, page: pypdfium2.PdfPage, known_words: KnownWords = Counter) -> None:
        paint_redactions(page)
        self._text = text = TextPage(page, known_words)
        self.drawing = Drawing(page)
        self.turned = self.drawing if text.turn is UNTURNED else Drawing(page, text.turn)
        self.annotations = Annotations(page, self.drawing, text.turn)
        self.has_stale_ocr = False  # Words were painted out of a scan after OCR had read it.
        self.pieces = self._read(known_words)
        self.stored = _joined(self.pieces)
        self.is_garbled, self.unread_words = is_garbled(text.text), text.unread_words
        self.runs_two_ways = text.runs_two_ways
        runs = self._runs(self.pieces)
        self._minuses = {
            rule: letter for rule in self.turned.dashes(runs) if (letter := self._signed_by(rule))
        }
        self._cuts = self._find_cuts(runs)
        self._seen, self.runs = self.pieces, runs
        if self._cuts or self._minuses or self.turned.borders:
            self._seen = self._parted()
            self.runs = self._runs(self._seen, self.turned.borders)

    def shown(self, invisible_too: bool = False) -> str:
        """`stored` without what is struck, unseen or a line's number."""
        pieces = [
            piece if invisible_too or self._is_shown(piece) else _emptied(piece)
            for piece in self._seen
        ]
        return _joined(list(_with_line_ends(pieces)))

    def slanted(self) -> str:
        """The text of stamps and watermarks, which can be drawn letter by letter."""
        words = _joined([p for p in self._seen if not p.is_level and self._is_shown(p)]).split()
        return "".join(word if len(word) == 1 else f" {word} " for word in words).strip()

    def _read(self, known_words: KnownWords) -> list[Piece]:
        """The page's pieces without what is covered or white on white, and in logical order."""
        covered, pieces = self._find_covered(), []
        for piece in self._text.pieces():
            pieces += self._text.letters(piece) if covered or self._is_mixed(piece) else [piece]
        if white := self.drawing.white_on_white():
            pieces = [_emptied(piece) if piece.owner in white else piece for piece in pieces]
        if RIGHT_TO_LEFT.search(self._text.text):
            pieces = list(in_logical_order(pieces, known_words()))
        return _without_covered(pieces, covered) if covered else pieces

    def _is_mixed(self, piece: Piece) -> bool:
        """Whether some of a piece's letters may have to be treated unlike the others."""
        if not piece.text.isascii() and (
            SYMBOL.search(piece.text) or RIGHT_TO_LEFT.search(piece.text)
        ):
            return True
        page = self.turned.box
        if piece.left < page.left or piece.right > page.right:
            return True
        near = (x for x, y in self.turned.fadings if abs(y - piece.y) < piece.size / 2)
        return any(_is_within(piece, x) for x in near)

    def _find_covered(self) -> dict[int, str]:
        """What is seen in place of each covered letter, by its number."""
        covers, covered = self.annotations.covers, {}
        for number, letter in enumerate(self._text.text if covers.suspects else ""):
            if not letter.isspace() and (text := covers.suspects.get(self._text.owner(number))):
                cell, ink = self._text.cell_and_ink(number)
                seen = covers.shown_for(text, cell, ink)
                if seen is not None:
                    covered[number] = seen
                elif letter.isalnum() and covers.is_erased(text, cell):
                    covered[number], self.has_stale_ocr = "", True
        return covered

    def _runs(self, pieces: Sequence[Piece], borders: Sequence[Box] = ()) -> list[TextRun]:
        level = [piece for piece in pieces if piece.is_level and self._is_shown(piece)]
        return runs_of(level, self._text, borders)

    def _parted(self) -> list[Piece]:
        """The pieces, parted where a cut, a border or a drawn minus falls, and less what is cut."""
        signs = {letter.first: rule for rule, letter in self._minuses.items()}
        parted = []
        for piece in self.pieces:
            place = TextRun("", piece.left, piece.right, piece.y, piece.size)
            cuts = [cut for cut in self._cuts if cut.crosses(place)]
            is_mixed = (
                cuts
                or any(piece.first <= number < piece.end for number in signs)
                or any(_is_within(piece, x) for x in across(self.turned.borders, piece.y))
            )
            for part in self._text.letters(piece) if is_mixed else [piece]:
                if any(cut.left <= part.x <= cut.right for cut in cuts):
                    part = _emptied(part)
                elif rule := signs.get(part.first):
                    part = part._replace(text=_MINUS + part.text, left=rule.left)
                parted.append(part)
        return parted

    def _find_cuts(self, runs: Sequence[TextRun]) -> list[Box]:
        strikes = [
            rule
            for rule in self.turned.strikes(runs)
            if rule not in self._minuses and not self._is_dash(rule)
        ]
        numbers = [Box(n.left, n.y, n.right, n.y + n.size / 2) for n in line_numbers(runs)]
        return [*self.annotations.strikes, *strikes, *numbers]

    def _is_dash(self, rule: Box) -> bool:
        """Whether a rule stands for a dash that its font lacks, drawn over that letter alone."""
        line = self._line_at(rule)
        under = {
            c.text.strip() for c in line if rule.left - 0.5 < c.x < rule.right and c.y < rule.top
        }
        return bool(under) and under <= _DASHES

    def _signed_by(self, rule: Box) -> Piece | None:
        """The letter that follows a rule, if the rule is a minus with no letter of its own.

        A fraction's bar has letters over it. A bullet or an axis's tick stands further off.
        """
        line = self._line_at(rule)
        after = min((c for c in line if c.x > rule.left), key=attrgetter("x"), default=None)
        if after is None or after.x < rule.right or not self._is_shown(after):
            return None
        is_between = any(
            rule.left - GUTTER * after.size < c.right and c.x < rule.left for c in line
        )
        reach = (GUTTER if is_between else 0.25) * after.size
        return after if after.left - rule.right < reach else None

    def _line_at(self, rule: Box) -> list[Piece]:
        """The letters at a rule's height."""
        near = [piece for piece in self.pieces if abs(rule.middle[1] - piece.y) < 0.8 * piece.size]
        return [letter for piece in near for letter in self._text.letters(piece)]

    def _is_shown(self, piece: Piece) -> bool:
        return piece.is_inked and self.turned.box.holds(piece.x, piece.y)


def _without_covered(letters: Sequence[Piece], covered: dict[int, str]) -> list[Piece]:
    """The letters, with one mark for each bar, so that not even the length of its text is told."""
    kept: list[Piece] = []
    for letter in letters:
        seen = covered.get(letter.first)
        if seen is None:
            kept.append(letter)
            continue
        mark = letter._replace(text=seen + letter.space)
        bar = kept[-1] if seen and kept and kept[-1].text.rstrip(" ") == BLACKED_OUT else None
        if bar and max(letter.left - bar.right, bar.left - letter.right) < letter.size:
            left, right = min(bar.left, letter.left), max(bar.right, letter.right)
            kept[-1] = mark._replace(left=left, right=right)
        else:
            kept.append(mark)
    return kept


def _with_line_ends(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """PDFium runs a column of single letters together, so that a 4 above a 0 would be 40."""
    yield from pieces[:1]
    for above, piece in pairwise(pieces):
        is_below = above.y - piece.y > 0.9 * piece.size and piece.left < above.right
        if is_below and piece.is_level and (above.text[-1:] + piece.text[:1]).isalnum():
            yield piece._replace(text="\n")
        yield piece


def _emptied(piece: Piece) -> Piece:
    """A piece that only holds its place, and the white space after it."""
    return piece._replace(text=piece.space, is_final=True)


def _joined(pieces: Sequence[Piece]) -> str:
    return with_hyphens("".join(piece.text for piece in pieces))


def _is_within(piece: Piece, x: float) -> bool:
    return piece.left + 1 < x < piece.right - 1
