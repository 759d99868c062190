"""HTML: the text that a page shows, without its navigation."""

import re
from base64 import b64decode
from itertools import takewhile
from urllib.parse import unquote_to_bytes

from lxml import etree

from harness.core.documents import Document, Unreadable
from harness.sources.layout.draft import Draft
from harness.sources.layout.tables import Merged
from harness.sources.markup.rendering import render
from harness.sources.plain import charset_of, text_of

Element = etree._Element

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "button", "caption", "center", "dd"),
    *("details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form"),
    *("header", "hr", "legend", "li", "main", "noscript", "ol", "p", "pre", "section"),
    *("summary", "table", "td", "th", "title", "tr", "ul"),
}
_LAYOUT_SIGNS = ("table", *_HEADINGS)
_LONGEST_CELL = 1500
# Browsers read on past an early end, and past the thousands of unclosed fonts of an old page.
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_FONT = re.compile(r"<(/?)font\b[^<>]*>", re.IGNORECASE)
_MOST_UNCLOSED_FONTS = 100
_BLANK_LINE = re.compile(r"\n\s*\n")
_SPACE = re.compile(r"\s+")
_WRAPPED_CJK = re.compile("(?<=[\u3000-\u9fff\uff00-\uffef])\n[ \t]*(?=[\u3000-\u9fff])")
_META_CHARSET = re.compile(rb"<meta\s[^<>]*?(charset\s*=[^<>]+)", re.IGNORECASE)
_EMBEDDED = {
    "img": "picture",
    **dict.fromkeys(("iframe", "frame"), "frame"),
    **dict.fromkeys(("object", "embed"), "embedded object"),
}
_SMALLEST_PICTURE = 500  # bytes. Smaller ones are icons and spacers.


def read_html(data: bytes, media_type: str = "") -> Document:
    draft = Draft()
    add_html(draft, data, media_type=media_type)
    document = draft.finish()
    if not document.text and not document.parts and b"<script" in data.lower():
        raise Unreadable("it has no text until its scripts are run")
    return document


def add_html(
    draft: Draft, data: bytes, within: str = "", media_type: str = "", css: str = ""
) -> None:
    """Add a page. `css` is the text of the stylesheets that came with it."""
    if not charset_of(media_type) and (meta := _META_CHARSET.search(data, 0, 8192)):
        media_type = meta[1].decode("latin-1")
    root = _parse(text_of(data, media_type))
    render(root, css)
    add_tree(draft, root, within)


def html_text(source: str) -> str:
    """The text that a fragment of HTML shows."""
    root = _parse(f"<body>{source}")
    render(root)
    return shown_text(root).strip()


def _parse(source: str) -> Element:
    source = _WRAPPED_CJK.sub("", _END.sub("", source))
    slashes = _FONT.findall(source)
    if slashes.count("") - slashes.count("/") > _MOST_UNCLOSED_FONTS:
        source = _FONT.sub("", source)
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(source.encode() or b" ", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise Unreadable("its markup is nested too deeply")
    if root is None:
        return etree.Element("html")
    for frame in root.iter("iframe"):
        frame.text = None  # Only a browser without frames would show it.
    return root


def add_tree(draft: Draft, root: Element, within: str = "") -> None:
    """Add the paragraphs, headings, tables and embedded files of a rendered tree."""
    pending: list[str] = []
    preformatted = 0
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag, starts = element.tag, event == "start"
        if tag in _BLOCKS:
            for paragraph in _BLANK_LINE.split("".join(pending)):
                draft.add(paragraph)
            pending.clear()
        if tag == "pre":
            preformatted += 1 if starts else -1
        if starts and tag in _EMBEDDED:
            _add_embedded(draft, element)
        if starts and _add_whole(draft, element, within):
            for inner in element.iter(*_EMBEDDED):
                _add_embedded(draft, inner)
            walk.skip_subtree()
        elif starts and tag == "br":
            pending.append("\n")
        elif text := (element.text if starts else element.tail):
            pending.append(text if preformatted else _SPACE.sub(" ", text))
    draft.add("".join(pending))


def _add_whole(draft: Draft, element: Element, within: str) -> bool:
    """Add a heading or a table of data, and say whether the element was one."""
    if element.tag in _HEADINGS and len(heading := shown_text(element)) <= _LONGEST_CELL:
        draft.add_heading(heading, within)
        return True
    return element.tag == "table" and _add_table(draft, element)


def _add_embedded(draft: Draft, element: Element) -> None:
    """Have a file that the page holds read. A frame or an object that is elsewhere is counted."""
    noun = _EMBEDDED[element.tag]
    address = (element.get("src") or element.get("data") or "").strip()
    if page := element.get("srcdoc"):
        draft.add_part(noun, "", page.encode("utf-8-sig"), "text/html")
    elif address.startswith("data:"):
        media_type, _, payload = address.removeprefix("data:").partition(",")
        data = unquote_to_bytes(payload)
        try:
            data = b64decode(data + b"==") if media_type.endswith(";base64") else data
        except ValueError:
            draft.pass_over(noun)
            return
        if noun != "picture" or may_show_text(data):
            draft.add_part(noun, "", data, media_type)
    elif noun != "picture" and address and not address.startswith(("cid:", "about:")):
        draft.pass_over(noun)  # A "cid:" is another part of the same message, and is read there.


def may_show_text(picture: bytes) -> bool:
    return b"<text" in picture if b"<svg" in picture[:1024] else len(picture) >= _SMALLEST_PICTURE


def _add_table(draft: Draft, table: Element) -> bool:
    """Add the rows, unless the table holds a page's layout and not data."""
    if next(table.iterdescendants(*_LAYOUT_SIGNS), None) is not None:
        return False
    rows = [list(row.iter("td", "th")) for row in table.iter("tr")]
    cells = [cell for row in rows for cell in row]
    if max(map(len, rows), default=0) < 2:
        return False
    texts = {cell: shown_text(cell).strip() for cell in cells}
    if max(map(len, texts.values())) > _LONGEST_CELL:
        return False
    captions = [shown_text(caption) for caption in table.iter("caption")]
    if sum(map(_letters, [*captions, *texts.values()])) != _letters(shown_text(table)):
        return False  # broken markup, with text between the cells
    for caption in captions:
        draft.add(caption)
    grid: list[list[Element]] = []
    for row in _grid(rows):
        if any(texts.get(cell) for cell in row):
            grid.append(row)
        elif len(grid) > 2 and row and not _is_header(grid[0]):
            grid.append(row)  # With no marked header, an empty row may end a table.
    start = 0
    for index in range(1, len(grid) - 1):
        if [_is_header(row) for row in grid[index - 1 : index + 2]] == [False, True, False]:
            _add_rows(draft, grid[start:index], texts)  # A new header starts a new table.
            start = index
    _add_rows(draft, grid[start:], texts)
    return True


def _add_rows(draft: Draft, grid: list[list[Element]], texts: dict[Element, str]) -> None:
    while grid and len(set(grid[0])) == 1:  # a title across the table
        draft.add(texts[grid.pop(0)[0]])
    header_rows = len(list(takewhile(_is_header, grid)))
    if header_rows == len(grid):
        header_rows = min(header_rows, 1)
    lines = [[texts.get(cell, "") for cell in row] for row in grid]
    for row, line in zip(grid, lines, strict=True):
        for index in range(1, len(row)):
            if row[index] is row[index - 1]:
                line[index] = Merged(line[index])
    has_keys = not header_rows and any(cell.tag == "th" for row in grid for cell in row)
    for row, line in zip(grid[header_rows:], lines[header_rows:], strict=True):
        if len(set(row)) == 1:
            del line[1:]
        elif has_keys and row[0].tag == "th" and line[0]:
            line[:] = [_keyed(row, line)]
    draft.add_table(lines, header_rows if header_rows or has_keys else None)


def _is_header(row: list[Element]) -> bool:
    if next(row[-1].iterancestors("thead"), None) is not None:
        return True
    named = [cell for cell in row[1:] if shown_text(cell).strip()]
    return bool(named) and len(set(row)) > 1 and all(cell.tag == "th" for cell in named)


def _keyed(row: list[Element], line: list[str]) -> str:
    """A row in which each header cell names the cells after it."""
    pieces = [
        f"{text.removesuffix(':')}: " if cell.tag == "th" else f"{text}; "
        for cell, text in dict(zip(row, line, strict=True)).items()
        if text or cell.tag != "th"
    ]
    return "".join(pieces).rstrip("; ")


def _grid(rows: list[list[Element]]) -> list[list[Element]]:
    """Each cell in its true column. A cell that spans rows or columns is repeated in them."""
    grid: list[dict[int, Element]] = [{} for _ in rows]
    for index, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in grid[index]:
                column += 1
            spanned = dict.fromkeys(range(column, column + _span(cell, "colspan")), cell)
            height = len(rows) if cell.get("rowspan") == "0" else _span(cell, "rowspan")
            for covered in grid[index : index + height]:
                covered.update(spanned)
    gap = etree.Element("td")
    return [[row.get(column, gap) for column in range(max(row, default=-1) + 1)] for row in grid]


def _letters(text: str) -> int:
    return sum(map(len, text.split()))


def _span(cell: Element, name: str) -> int:
    value = cell.get(name, "").strip()
    return max(int(value), 1) if value.isdecimal() and len(value) < 4 else 1


def shown_text(element: Element) -> str:
    pieces = []
    for event, inner in etree.iterwalk(element, events=("start", "end")):
        if inner.tag in _BLOCKS or inner.tag == "br":
            pieces.append(" ")
        if event == "start":
            pieces.append(inner.text or "")
        elif inner is not element:
            pieces.append(inner.tail or "")
    return "".join(pieces)
