"""Scrollable text of any length, wrapped on a thread and drawn only where it is seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import ClassVar, Protocol

from rich.cells import chop_cells
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cockpit.tui import styled
from cockpit.tui.threads import Reloader, in_thread


class Block(Protocol):
    def lines(self, width: int) -> Iterable[Content]: ...


@dataclass(frozen=True, slots=True)
class PagerText:
    """Wrapped text, with `first` before its first line and `rest` (or blanks) before the others.

    `exact` text is broken at the edge and not between words, so that every space stays.
    """

    content: Content = field(default_factory=Content)
    first: Content = field(default_factory=Content)
    rest: Content | None = None
    exact: bool = False

    def lines(self, width: int) -> Iterator[Content]:
        room, margin = max(2, width - self.first.cell_length), self.first
        for whole in self.content.split(allow_blank=True):
            if whole.cell_length <= room:
                pieces = [whole]
            else:
                pieces = _chopped(whole, room) if self.exact else whole.wrap(room)
            for piece in pieces:
                yield margin + piece
                margin = self.rest or Content.blank(self.first.cell_length)


def _chopped(content: Content, width: int) -> list[Content]:
    # Content.fold would drop the rest of a line after a character of no width.
    return content.divide([*accumulate(map(len, chop_cells(content.plain, width)))][:-1])


GAP = PagerText()


def heading(words: str) -> PagerText:
    return PagerText(styled.text(words, f"bold {styled.ACTIVE}"))


def labelled(label: str, value: str | Content, width: int = 10) -> PagerText:
    content = styled.text(value) if isinstance(value, str) else value
    return PagerText(content, styled.fit(styled.text(label, styled.FAINT), width))


class Pager(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "scroll_up", show=False),
        Binding("j", "scroll_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    class LaidOut(Message):
        pass

    def __init__(self, blocks: Sequence[Block] = (), id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Content] = []
        self._blocks, self._width = blocks, 0
        self._wrapping = Reloader(self, self._wrap)

    def show(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._wrapping.ask()

    def clear(self) -> None:
        """Show nothing, at once."""
        self._blocks, self.lines = (), []
        self.scroll_home(animate=False, immediate=True)
        self.refresh()

    def on_resize(self) -> None:
        self._measure()
        if self.size.width != self._width:
            self._width = self.size.width
            self._wrapping.ask()

    async def _wrap(self) -> None:
        if not self._width:
            return
        blocks, width = self._blocks, self._width - 3  # Two margins and the scrollbar.
        lines = await in_thread(lambda: [line for b in blocks for line in b.lines(width)])
        if blocks is not self._blocks:
            return
        self.lines = lines
        self._measure()
        self.refresh()
        self.post_message(self.LaidOut())

    def _measure(self) -> None:
        """A new size lays out the whole screen, so all texts that fit are given the same."""
        self.virtual_size = Size(0, max(len(self.lines), self.size.height))

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        content = self.lines[index] if index < len(self.lines) else Content()
        return Strip(
            styled.fit(content.pad_left(1), width).render_segments(self.visual_style), width
        )

    def action_page(self, by: int) -> None:
        self.scroll_relative(y=by * (self.size.height - 1), animate=False, immediate=True)
