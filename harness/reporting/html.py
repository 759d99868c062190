"""A report as one self-contained page, which loads nothing and runs only its own script."""

import base64
import hashlib
import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from harness.core.text import visible
from harness.reporting.blocks import (
    Banner,
    Block,
    Box,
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
    Stage,
    Strong,
    Table,
    spans,
)

NARROW_COLUMNS = 5  # A table with more takes the whole width of the window.
_DIFF_LINES = {"+": "ins", "-": "del"}


@dataclass(frozen=True, slots=True)
class QuoteInContext:
    """What a citation opens: the quote in the text around it."""

    place: str
    before: str
    quote: str
    after: str


def escape(text: str) -> str:
    return html.escape(visible(text), quote=False)


def render(title: str, blocks: Sequence[Block], contexts: Mapping[str, QuoteInContext] = {}) -> str:
    style, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    body = "\n".join(_block(block, f"part-{place}") for place, block in enumerate(blocks))
    contents = "".join(
        f'<a href="#part-{place}">{escape(block.text)}</a>'
        for place, block in enumerate(blocks)
        if isinstance(block, Heading) and block.level == 2
    )
    opened = "\n".join(_context(id, context) for id, context in contexts.items())
    return f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>
<nav>{contents}</nav>
<main>
{body}
</main>
{opened}
<script>{script}</script>
</body>
</html>
"""


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _block(block: Block, anchor: str) -> str:
    match block:
        case Heading(text, level):
            return f'<h{level} id="{anchor}" dir="auto">{escape(text)}</h{level}>'
        case Paragraph(line):
            return f'<p dir="auto">{_line(line)}</p>'
        case Banner(text, good):
            classes = "banner good" if good else "banner"
            return f'<p class="{classes}">{escape(text)}</p>'
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{_line(item)}</li>' for item in items)}</ul>"
        case Table(head, rows):
            top = "".join(f"<th><button>{escape(name)}</button></th>" for name in head)
            cells = ("".join(f"<td>{_line(cell)}</td>" for cell in row) for row in rows)
            body = "".join(f"<tr>{row}</tr>\n" for row in cells)
            classes = "table wide" if len(head) > NARROW_COLUMNS else "table"
            return (
                f'<div class="{classes}"><table><thead><tr>{top}</tr></thead>\n'
                f"<tbody>\n{body}</tbody></table></div>"
            )
        case Listing(text, syntax):
            shown = map(_diff_line if syntax == "diff" else escape, text.rstrip().split("\n"))
            return "<pre>\n" + "\n".join(shown) + "</pre>"
        case Quote(id, text, place, remarks):
            after = "".join(f"<p>{_line(remark)}</p>" for remark in remarks)
            return (
                f'<figure><blockquote dir="auto">{escape(text)}</blockquote><figcaption>'
                f"{_cite_button(id, f'{id} · {place}')}{after}</figcaption></figure>"
            )
        case FlowChart(stages):
            return f'<ol class="flow">{"".join(map(_stage, stages))}</ol>'


def _stage(stage: Stage) -> str:
    aside = _box(stage.aside, "aside") if stage.aside else ""
    return (
        f'<li><div class="phase">{escape(stage.phase)}</div>{_box(stage.box, "main")}{aside}</li>'
    )


def _box(box: Box, place: str) -> str:
    lines = "".join(f"<div>{_line(line)}</div>" for line in (Strong(box.title), *box.lines))
    return f'<div class="box {place}">{lines}</div>'


def _diff_line(line: str) -> str:
    tag = _DIFF_LINES.get(line[:1])
    return f"<{tag}>{escape(line)}</{tag}>" if tag else escape(line)


def _line(line: Line) -> str:
    return "".join(map(_span, spans(line)))


def _span(span: Span) -> str:
    match span:
        case str():
            return escape(span)
        case Strong(text):
            return f"<strong>{escape(text)}</strong>"
        case Faint(text):
            return f"<small>{escape(text)}</small>"
        case Code(text):
            return f"<code>{escape(text)}</code>"
        case Cite(id):
            return _cite_button(id, id)


def _cite_button(id: str, label: str) -> str:
    return f'<button class="cite" popovertarget="{html.escape(id)}">{escape(label)}</button>'


def _context(id: str, context: QuoteInContext) -> str:
    before, quote, after = map(escape, (context.before, context.quote, context.after))
    return (
        f'<aside popover id="{html.escape(id)}"><header>{escape(context.place)}</header>'
        f'<p dir="auto">{before}<mark>{quote}</mark>{after}</p></aside>'
    )
