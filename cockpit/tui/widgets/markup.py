"""Markdown and listings as blocks for a pager. No link is live, and nothing is fetched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.cells import cell_len
from textual.content import Content, Span

from cockpit.tui import styled
from cockpit.tui.widgets.pager import GAP, Block, PagerText
from harness.core.text import visible

_BAR, _BULLET = styled.text("▎ ", styled.ACTIVE), styled.text("• ", styled.FAINT)
_EDGE, _BROKEN = styled.text("│ ", "$rule"), styled.text("↳ ", styled.FAINT)
_EMPHASIS = {"strong": "bold", "em": styled.FAINT, "code_inline": styled.HUMAN}
_DIFF = {"+++ ": "bold", "--- ": "bold", "@@": styled.ACTIVE, "+": styled.GOOD, "-": styled.BAD}


def listing(source: str, syntax: str) -> list[Block]:
    """Every character of it. A line that had to be broken is marked, so it cannot pose as two."""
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
