"""Putting the fields that every format has into one form: text, years, people and pages."""

import html
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from harness.core.documents import Work
from harness.core.text import one_line, storable
from harness.sources.references.names import family_first

_MARKUP = re.compile(r"</?(?:i|b|em|strong|sub|sup|inf|scp?|span|italic|bold)(?: [^<>=]+=[^<>]+)?>")
_BREAK = re.compile(r"</?(?:p|br|h\d|jats:\w+) ?/?>")
_ENTITY = re.compile(r"&#?\w+;")
_YEAR = re.compile(r"(?<!\d)(1[5-9]\d\d|20\d\d)(?:[01]\d[0-3]\d)?(?!\d)")
_RETRACTED = re.compile(
    r"(?:^|[;:])\s*(?:retracted(?: publication| article)?\.?\s*(?:;|$)|retraction in\b)",
    re.I | re.M,
)


@dataclass(frozen=True, slots=True)
class Entry:
    """One entry of an export, at its `line`. Its work's `full_text` is as the export spells it.

    An entry that cannot be read has a `problem`.
    """

    line: int
    work: Work
    problem: str = ""


def plain(text: str) -> str:
    """A field on one line, without the HTML that databases leave in titles and abstracts."""
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    text = _BREAK.sub(" ", _MARKUP.sub("", text))
    return one_line(unicodedata.normalize("NFC", storable(text)))


def year_in(text: str) -> int | None:
    found = _YEAR.search(text)
    return int(found[1]) if found else None


def page_range(text: str) -> str:
    return "-".join(filter(None, map(str.strip, re.split("[-–—]", text))))


def pmcid_in(text: str) -> str:
    found = re.search(r"\bPMC\d+", text)
    return found[0] if found else ""


def says_retracted(*labels: str) -> bool:
    """Whether a record's types or notes call it retracted. Those of the notice itself do not."""
    return any(map(_RETRACTED.search, labels))


def people(names: Iterable[str]) -> tuple[str, ...]:
    """Each name of a database's record. EndNote ends an organisation's with a comma."""
    cleaned = (plain(name).lstrip(" ,;") for name in names)
    return tuple(
        name.rstrip(" ,") if name.endswith(",") else family_first(name.strip(";"), abbreviated=True)
        for name in cleaned
        if name
    )


def people_as_spoken(names: Iterable[str]) -> tuple[str, ...]:
    """Like `people`, for a format in which "J. Ada Obi" has two given names."""
    cleaned = (plain(name).strip(" ,;") for name in names)
    return tuple(family_first(name) for name in cleaned if name)
