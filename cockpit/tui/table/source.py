"""A whole source as it was read, in which a person searches and picks a cell's passage."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from cockpit.tui.widgets import styled
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import PagerText
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.small import Bordered, Hints
from cockpit.tui.widgets.workers import in_thread
from harness import Finding
from harness.core.documents import Document
from harness.research.offline.passages import passages
from harness.research.table.given import TextSpan

_MARGINS = 6  # the border, the list's own margins, and the bar beside what is chosen


@dataclass(frozen=True, slots=True)
class _Piece:
    """A passage, or the text between two. Its `words` include any list marker before it."""

    start: int
    end: int
    words: str


@dataclass(frozen=True, slots=True)
class _Line:
    number: int
    piece: int
    text: Content


def _pieces(document: Document) -> Iterator[_Piece]:
    """All of the text, cut where its passages begin."""
    text, done = document.text, 0
    spans = [(passage.start, passage.end) for passage in passages(document)]
    for start, end in [*spans, (len(text), len(text))]:
        line_start = text.rfind("\n", done, start) + 1 or done
        for first, shown, last in ((done, done, line_start), (start, line_start, end)):
            if words := " ".join(text[shown:last].split()):
                yield _Piece(first if first < last else shown, last, words)
        done = end


def _wrapped(pieces: Sequence[_Piece], width: int) -> list[_Line]:
    lines = (
        (index, line)
        for index, piece in enumerate(pieces)
        for line in PagerText(styled.text(piece.words)).lines(width)
    )
    return [_Line(number, index, line) for number, (index, line) in enumerate(lines)]


class SourceText(Rows[_Line]):
    """The cursor goes a passage at a time. A search goes to its matches, and hides nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "pick", key_display="enter"),
        Binding("space", "anchor", "take several"),
        Binding("slash", "search", "search"),
        Binding("n", "match(1)", "next match"),
        Binding("N", "match(-1)", show=False),
    ]

    def __init__(
        self, document: Document, quoted: Sequence[Finding], pick: Callable[[int, int], object]
    ) -> None:
        super().__init__()
        self.following = False
        self._document, self._quoted, self._pick = document, quoted, pick
        self._pieces: list[_Piece] = []
        self._matches: list[int] = []
        self._anchor: int | None = None  # the other end, while several passages are chosen
        self._searched_from = self._width = 0

    @property
    def _here(self) -> int:
        return self.current.piece if self.current else 0

    @property
    def _chosen(self) -> range:
        other = self._here if self._anchor is None else self._anchor
        return range(min(self._here, other), max(self._here, other) + 1)

    @property
    def caption(self) -> Content:
        if not self.rows:
            return Content()
        parts = []
        if self.typing or self.search_text:
            search = f"/{self.search_text}{'▏' if self.typing else ''}"
            passed = bisect_right(self._matches, self._here)
            found = f"{passed:,} of {len(self._matches):,}" if self._matches else "no match"
            parts = [styled.text(search, styled.WARNING), styled.text(self.search_text and found)]
        place = self._document.locate(self._pieces[self._here].start)
        share = f"{(self._here + 1) / len(self._pieces):.0%}"
        return styled.joined([*parts, styled.line(f"{place} · {share}", styled.FAINT)])

    def on_mount(self) -> None:
        self._width = self.app.size.width
        act(self, self._load)

    def on_resize(self) -> None:
        self._centre()
        if self.rows and self._width != self.app.size.width:
            self._width = self.app.size.width
            act(self, partial(self._lay_out, self._here))

    async def _load(self) -> None:
        self._pieces = await in_thread(lambda: list(_pieces(self._document)))
        start = self._quoted[0].start if self._quoted else 0
        await self._lay_out(bisect_right(self._pieces, start, key=lambda piece: piece.end))

    async def _lay_out(self, at: int) -> None:
        self.place(await in_thread(lambda: _wrapped(self._pieces, self._width - _MARGINS)))
        self._jump(at)

    def follow_index(self) -> int:
        return -1  # No row: only a key moves the cursor.

    def identity(self, row: _Line) -> int:
        return row.number

    def draw(self, row: _Line, width: int) -> Content:
        piece = self._pieces[row.piece]
        is_quoted = any(f.start < piece.end and piece.start < f.end for f in self._quoted)
        bar = styled.text("▎ " if row.piece in self._chosen else "  ", styled.ACTIVE)
        return bar + (row.text.stylize(f"bold {styled.WARNING}") if is_quoted else row.text)

    def open(self, row: _Line) -> None:
        self._pick(self._pieces[self._chosen[0]].start, self._pieces[self._chosen[-1]].end)

    def go(self, index: int) -> None:
        super().go(index)
        self.redraw()

    def _first_line(self, piece: int) -> int:
        return bisect_left(self.rows, piece, key=lambda line: line.piece)

    def _jump(self, piece: int) -> None:
        self.go(self._first_line(piece))
        self._centre()
        self._changed()

    def action_move(self, by: int) -> None:
        piece = max(0, self._here + by)
        self.go(self._first_line(piece + 1) - 1)  # Its last line is brought into view too.
        self.go(self._first_line(piece))

    def action_anchor(self) -> None:
        self._anchor = self._here if self._anchor is None else None
        self.redraw()

    def action_search(self) -> None:
        self._searched_from = self._here
        self._set_search("")

    def search_changed(self) -> None:
        wanted = " ".join(self.search_text.casefold().split())
        pieces = enumerate(self._pieces if wanted else ())
        self._matches = [index for index, piece in pieces if wanted in piece.words.casefold()]
        if self.typing:
            self._jump(self._searched_from)
            self._go_to_match(bisect_left(self._matches, self._searched_from))

    def action_match(self, by: int) -> None:
        if by > 0:
            self._go_to_match(bisect_right(self._matches, self._here))
        else:
            self._go_to_match(bisect_left(self._matches, self._here) - 1)

    def _go_to_match(self, number: int) -> None:
        if self._matches:
            self._jump(self._matches[number % len(self._matches)])


class SourceView(ModalScreen[TextSpan | None]):
    """Opens at the cell's quote. Returns the passage that was picked, or None on Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "back")]

    def __init__(
        self, name: str, question: Content, document: Document, hash: str, shown: Sequence[Finding]
    ) -> None:
        super().__init__()
        quoted = [finding for finding in shown if finding.document == hash]
        text = SourceText(document, quoted, lambda start, end: self._picked(hash, start, end))
        gaps = styled.line(document.gaps, styled.BAD)
        self._frame = Bordered(Static(styled.joined([question, gaps], "\n")), text, Hints())
        self._frame.add_class("dialog").border_title = styled.line(name)

    def compose(self) -> ComposeResult:
        yield self._frame

    def _picked(self, hash: str, start: int, end: int) -> None:
        self.dismiss(TextSpan(hash, start, end))
