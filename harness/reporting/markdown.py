"""A report as Markdown, in which no text can become markup, a link or an image."""

import re
import textwrap
from collections.abc import Iterable

from harness.core.text import visible
from harness.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Cite,
    Code,
    Faint,
    FlowChart,
    Heading,
    Line,
    Listing,
    Paragraph,
    Quote,
    Span,
    Strong,
    Table,
    spans,
)

# Only what could be markup where it stands, so that the file still reads well as plain text.
_MARKUP = re.compile(
    r"[\\`*|~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]|(?<=!)\["
    r"|\[(?=F\d|[\[^!])|\$(?=\$)|(?<= )#(?=#*$)"
)
_TAG = re.compile(r"<(?![ \d=])|<(?=\S*>)|&(?=#?\w+;)")
_OPENER = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+>\[]|#+(?: |$)))")
_SPACE = re.compile(r"\s+")
_SUSPECT = re.compile(r"[\\`*|~_\[\]$#<&]|  ")  # Printable text without these needs no change.


def escape(text: str) -> str:
    """The text on one line, so that a renderer shows exactly its characters."""
    if text.isprintable() and not _SUSPECT.search(text):
        return text
    line = _MARKUP.sub(r"\\\g<0>", visible(_SPACE.sub(" ", text)))
    return _TAG.sub(lambda found: "&lt;" if found[0] == "<" else "&amp;", line)


def opening(line: str) -> str:
    """An escaped line, made safe to stand first, where it could begin a list or a heading."""
    return _OPENER.sub(r"\g<0>\\", line.strip(), count=1)


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(block) for block in blocks if not isinstance(block, FlowChart)) + "\n"


def _block(block: Heading | Paragraph | Banner | Bullets | Table | Listing | Quote) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(f' {text}'.rstrip()).strip()}"
        case Paragraph(line):
            return opening(_line(line))
        case Banner(text):
            return _span(Strong(text))
        case Bullets(items):
            return "\n".join(f"- {opening(_line(item))}" for item in items)
        case Table(head, rows):
            lines = [map(escape, head), ["---"] * len(head), *(map(_cell, row) for row in rows)]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        case Listing(text, syntax):
            fence = _fence(text, 3)
            fenced = f"{fence}{syntax}\n{visible(text).rstrip()}\n{fence}"
            # Markdown takes the indent off again. On a terminal, no line can pass for our own.
            return fenced if syntax == "diff" else textwrap.indent(fenced, " ")
        case Quote(id, text, place, remarks):
            after = "".join(f"\n>\n> {opening(_line(remark))}" for remark in remarks)
            return f"> {opening(escape(text))}\n>\n> — {escape(place)} [{id}]{after}"


def _line(line: Line) -> str:
    return "".join(map(_span, _joined(line)))


def _cell(line: Line) -> str:
    # A bar ends a cell even inside a code span.
    return "".join(
        _span(span).replace("|", "\\|") if isinstance(span, Code) else _span(span)
        for span in _joined(line)
    )


def _joined(line: Line) -> list[Span]:
    """Neighbouring strings as one, since two harmless halves can make a link."""
    joined: list[Span] = []
    for span in spans(line):
        if joined and isinstance(span, str) and isinstance(last := joined[-1], str):
            joined[-1] = last + span
        else:
            joined.append(span)
    return joined


def _span(span: Span) -> str:
    match span:
        case str():
            return escape(span)
        case Cite(id):
            return f"[{id}]"
        case _ if not span.text.strip():
            return ""
        case Strong(text):
            return f"**{escape(text).strip()}**"
        case Faint(text):
            return f"*{escape(text).strip()}*"
        case Code(text):
            fence, code = _fence(text, 1), visible(_SPACE.sub(" ", text))
            return f"`{code}`" if fence == "`" else f"{fence} {code} {fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
