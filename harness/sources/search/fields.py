"""Reading the fields of a reply, any of which may be missing, null or of another type."""

import html
import json
import re
from typing import Any

from harness.core.text import one_line, storable
from harness.sources.listing.find import is_url

_TAG = re.compile(r"</?(?:i|b|em|strong|su[bp]|p|h\d|br|span|scp|italic)\b[^<>]*>", re.IGNORECASE)
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_SUMMARY = re.compile(r"<summary>([^<]*)")
_YEAR = re.compile(r"\d{4}")


def at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def items(value: Any, *path: str) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def text(value: Any, *path: str) -> str:
    found = at(value, *path)
    return one_line(storable(str(found))) if isinstance(found, str | int) else ""


def prose(value: Any, *path: str) -> str:
    """A title or an abstract, without the HTML that publishers leave in them."""
    found = text(value, *path)
    if not _TAG.search(found):
        found = html.unescape(found)  # Some tags come escaped.
    if not _TAG.search(found):
        return found
    from harness.sources.markup.html import html_text

    return one_line(html_text(found))


def number(value: Any, *path: str) -> int | None:
    found = text(value, *path)
    return int(found) if found.isdecimal() and len(found) < 16 else None


def year(value: Any, *path: str) -> int | None:
    found = _YEAR.match(text(value, *path))
    return int(found[0]) if found else None


def addresses(*given: str) -> tuple[str, ...]:
    """Those that are web addresses, each once. A service may not point at a local file."""
    return tuple(dict.fromkeys(filter(is_url, given)))


def error_text(reply: bytes) -> str:
    """What a reply says that is no page of results, be it JSON, Atom, HTML or plain text."""
    said = storable(reply[:100_000].decode(errors="replace"))
    try:
        body = json.loads(said)
    except (ValueError, RecursionError):
        summary = _SUMMARY.search(said) if "<feed" in said else None
        return one_line(html.unescape(_MARKUP.sub(" ", summary[1] if summary else said)))
    return text(body, "message") or text(body, "errMsg") or text(body, "error") or one_line(said)
