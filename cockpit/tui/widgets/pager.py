"""Scrollable text of any length, wrapped on a thread and drawn only where it is seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import ClassVar, Protocol

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.cells import cell_len, chop_cells
from textual.binding import Binding, BindingType
from textual.content import Content, Span
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cockpit.tui.widgets import styled
from cockpit.tui.widgets.workers import Reloader, in_thread
from harness.core.text import visible

_BAR, _BULLET = styled.text("▎ ", styled.ACTIVE), styled.text("• ", styled.FAINT)
_EDGE, _BROKEN = styled.text("│ ", "$rule"), styled.text("↳ ", styled.FAINT)
_EMPHASIS = {"strong": "bold", "em": styled.FAINT, "code_inline": styled.HUMAN}
_DIFF = {"+++ ": "bold", "--- ": "bold", "@@": styled.ACTIVE, "+": styled.GOOD, "-": styled.BAD}


class Block(Protocol):
    """A piece of text that can be laid out at any width."""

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


def paragraph(words: str, style: str = "") -> PagerText:
    return PagerText(styled.text(words, style))


def heading(words: str) -> PagerText:
    return paragraph(words, f"bold {styled.ACTIVE}")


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

    async def laid_out(self) -> None:
        """Return once what was last given to `show` is wrapped."""
        await self._wrapping.caught_up()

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

    def marked(self, line: Content) -> Content:
        """A line as it is drawn. A subclass may highlight parts of it."""
        return line

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        content = self.marked(self.lines[index]) if index < len(self.lines) else Content()
        return Strip(
            styled.fit(content.pad_left(1), width).render_segments(self.visual_style), width
        )

    def action_page(self, by: int) -> None:
        self.scroll_relative(y=by * (self.size.height - 1), animate=False, immediate=True)


def listing(source: str, syntax: str) -> list[Block]:
    """Show code or a diff whole. A line that has to be broken is marked, not to pass for two."""
    return [_Listing(source, syntax)]


@dataclass(frozen=True, slots=True)
class _Listing:
    source: str
    syntax: str

    def lines(self, width: int) -> Iterator[Content]:
        for line in visible(self.source).removesuffix("\n").expandtabs(4).split("\n"):
            style, whole = self._style(line), _EDGE.plain + line
            if len(_EDGE) + cell_len(line) > width:
                broken = PagerText(styled.text(line, style), _EDGE, _BROKEN, exact=True)
                yield from broken.lines(width)
            else:  # Built in one go, which is several times as quick on a long diff.
                spans = [*_EDGE.spans, Span(len(_EDGE), len(whole), style)]
                yield Content(whole, spans, strip_control_codes=False)

    def _style(self, line: str) -> str:
        if self.syntax == "diff":
            return next((style for mark, style in _DIFF.items() if line.startswith(mark)), "")
        return "bold" if self.syntax == "shell" else ""


def markdown(source: str) -> list[Block]:
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(source)
    return [block for node in Node(tokens).children for block in (*_blocks(node), GAP)][:-1]


def _blocks(node: Node) -> Iterator[Block]:
    match node.type:
        case "heading":
            yield PagerText(
                _inline(node).stylize("bold" if node.tag == "h3" else f"bold {styled.ACTIVE}")
            )
        case "bullet_list" | "ordered_list":
            yield from (PagerText(_paragraphs(item), _BULLET) for item in node.children)
        case "blockquote":
            yield PagerText(_paragraphs(node), _BAR, _BAR)
        case "fence" | "code_block":
            yield from listing(node.content, node.info)
        case "table":
            rows = (row for part in node.children for row in part.children)
            head, *body = ([_inline(cell) for cell in row.children] for row in rows)
            yield _Table(head, body)
        case _:
            yield PagerText(_inline(node))


def _paragraphs(node: Node) -> Content:
    return styled.joined(map(_inline, node.children), "\n")


def _inline(node: Node) -> Content:
    if node.type in ("softbreak", "hardbreak"):
        return Content(" ")
    inner = Content("").join(map(_inline, node.children)) if node.children else _leaf(node)
    return inner.stylize_before(_EMPHASIS[node.type]) if node.type in _EMPHASIS else inner


def _leaf(node: Node) -> Content:
    return styled.text(node.content) if node.token else Content()


@dataclass(frozen=True, slots=True)
class _Table:
    """In columns where they fit, and otherwise one paragraph a row."""

    head: Sequence[Content]
    body: Sequence[Sequence[Content]]

    def lines(self, width: int) -> Iterator[Content]:
        head = [name.stylize(styled.FAINT) for name in self.head]
        columns = zip(head, *self.body, strict=True)
        widths = [max(cell.cell_length for cell in column) for column in columns]
        if sum(widths) + 2 * (len(widths) - 1) <= width:
            for row in (head, *self.body):
                yield styled.joined(map(styled.fit, row, widths))
            return
        for first, *cells in self.body:
            named = (name + " " + cell for name, cell in zip(head[1:], cells, strict=True) if cell)
            yield from PagerText(styled.joined([first.stylize("bold"), *named]), _BULLET).lines(
                width
            )
