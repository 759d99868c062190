"""Markdown as it is shown, with its tables by row. Lines keep their numbers."""

import re
from collections.abc import Iterator
from functools import partial

from harness.core.documents import Document
from harness.sources.layout.draft import Draft
from harness.sources.layout.looks import checkbox
from harness.sources.plain import read_text

_SIGNS = re.compile(r"[|<]|~~|\[[ xX]\]|;base64,")
_FENCED = r"^[ \t>]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n(?s:.*?)(?:^[ \t>]*(?P=fence)|\Z)"
_CODE = rf"{_FENCED}|\\.|(?<!`)(?P<ticks>`++)(?:.|\n(?!\n)){{1,2000}}?(?<!`)(?P=ticks)(?!`)"
_STYLED = r"\w+(?=\s[^<>]*(?:\bhidden\b|display\s*:\s*none|line-through))"
_INLINE = re.compile(
    rf"(?P<code>{_CODE})"
    r"|(?P<unseen><!--(?s:(?!<!--).)*?-->|(?<!~)~~(?![\s~])(?:(?!~~|\n\n)(?s:.))+(?<!\s)~~(?!~))"
    r"|(?P<item>^[ \t>]*(?:[-*+]|\d+[.)]) +)\[(?P<tick>[ xX])\](?= )"
    r"|(?P<picture>data:image/[\w+.-]+;base64,[\w+/=]+)"
    r"|<sup>\d+</sup>[/⁄]<sub>\d+</sub>"
    rf"|<(?P<tag>del|s|strike|sup|sub|math|{_STYLED})(?:\s[^<>]*)?>"
    r"(?s:(?!<(?P=tag)[\s>]).)*?</(?P=tag)>",
    re.MULTILINE | re.IGNORECASE,
)
_TABLE = re.compile(
    rf"{_FENCED}"
    r"|(?P<piped>^(?=.*\|).+\n(?=.*\|)(?=.*-)[-|: \t>]+$(?:\n(?=.*\|).+)*)"
    r"|(?P<html>^ {0,3}<table\b(?s:(?!<table\b).)*?</table>.*)",
    re.MULTILINE | re.IGNORECASE,
)
_BAR = re.compile(r"(?<!\\)\|")
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)


def read_markdown(data: bytes, media_type: str = "") -> Document:
    plain = read_text(data, media_type)
    if not _SIGNS.search(plain.text, plain.body):
        return plain
    unread = Draft()
    content = _INLINE.sub(partial(_shown, unread), plain.text[plain.body :])
    text, gaps = plain.text[: plain.body] + content, unread.finish().gaps
    tables = [found for found in _TABLE.finditer(text, plain.body) if not found["fence"]]
    if not tables:
        return Document(text, (), plain.body, gaps)
    pieces, marks, length = [], [], 0
    for number, line in _lines(text, tables):
        marks.append((length, f"line {number}"))
        pieces.append(line)
        length += len(line)
    return Document("".join(pieces), tuple(marks), plain.body, gaps)


def _shown(unread: Draft, found: re.Match[str]) -> str:
    """What stands in the place of some markup, on as many lines."""
    if found["code"]:
        return found[0]
    if found["picture"]:
        unread.pass_over("picture")
        return ""
    if found["item"]:
        return found["item"] + checkbox(found["tick"] != " ")
    text = ""
    if not found["unseen"]:
        from harness.sources.markup.html import html_text

        text = " ".join(html_text(found[0]).split())
        if not found["tag"]:
            text = f" {text}"  # A fraction may follow a whole number.
    return text + "\n" * found[0].count("\n")


def _lines(text: str, tables: list[re.Match[str]]) -> Iterator[tuple[int, str]]:
    """Each line with its number. A table's row is a paragraph of its own."""
    number, taken = 1, 0
    for table in tables:
        before = text[taken : table.start()].split("\n")[:-1]
        yield from enumerate((f"{line}\n" for line in before), number)
        number += len(before)
        for offset, row in _piped_rows(table[0]) if table["piped"] else _html_rows(table[0]):
            yield number + offset, f"\n{row}\n\n"
        number += table[0].count("\n") + 1
        taken = table.end() + 1
    yield from enumerate((f"{line}\n" for line in text[taken:].split("\n")), number)


def _piped_rows(table: str) -> Iterator[tuple[int, str]]:
    """Each row's line within the table, and its text."""
    rows = {offset: _cells(line) for offset, line in enumerate(table.split("\n")) if offset != 1}
    header = rows[0]
    rows = {offset: cells for offset, cells in rows.items() if any(cells)}
    draft = Draft()
    if len(header) == 2 and any(header):
        # Markdown demands a header, so a table of keys and values has its first pair there.
        draft.add_table(list(rows.values()))
    else:
        draft.add_table(list(rows.values()), 1 if any(header) else 0)
    return zip(rows, draft.finish().text.split("\n\n"), strict=False)


def _cells(line: str) -> list[str]:
    cells = _BAR.split(line.lstrip("> \t").rstrip().removeprefix("|"))
    if not cells[-1]:
        cells.pop()
    return [_BREAK.sub(" ", cell).replace("\\|", "|").strip() for cell in cells]


def _html_rows(table: str) -> list[tuple[int, str]]:
    from harness.sources.markup.html import add_html

    draft = Draft()
    add_html(draft, table.encode("utf-8-sig"))
    return [(0, row) for row in draft.finish().text.split("\n\n")]
