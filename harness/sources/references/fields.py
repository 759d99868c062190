"""Putting the fields that every format has into one form: text, years, people and pages."""

import html
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from harness.core.documents import Work
from harness.core.text import one_line, storable

_MARKUP = re.compile(r"</?(?:i|b|em|strong|sub|sup|inf|scp?|span|italic|bold)(?: [^<>=]+=[^<>]+)?>")
_BREAK = re.compile(r"</?(?:p|br|h\d|jats:\w+) ?/?>")
_ENTITY = re.compile(r"&#?\w+;")
_YEAR = re.compile(r"(?<!\d)(1[5-9]\d\d|20\d\d)(?:[01]\d[0-3]\d)?(?!\d)")
_INITIALS_LAST = re.compile(r"(.{1,80}[a-zß-ɏ]) ((?:[A-Z]\.?-?){1,3})")
_ORGANISATION = re.compile(
    r"\b(?:group|team|consortium|collaborat\w+|committee|organi[sz]ation|institute|university"
    r"|association|society|network|investigators|council|agency|cent(?:er|re)s?|foundation|inc)\b",
    re.IGNORECASE,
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


def people(names: Iterable[str]) -> tuple[str, ...]:
    """Each name as "Family, Given". "Okafor NC" is turned round, and the others are left."""
    cleaned = (plain(name).strip(" ,;") for name in names)
    return tuple(_with_comma(name) for name in cleaned if name)


def people_as_spoken(names: Iterable[str]) -> tuple[str, ...]:
    """Like `people`, for a format in which "Ada van Dijk" is a person too."""
    return tuple(map(_family_first, people(names)))


def _with_comma(name: str) -> str:
    found = None if "," in name else _INITIALS_LAST.fullmatch(name)
    return f"{found[1]}, {found[2]}" if found and not _ORGANISATION.search(name) else name


def _family_first(name: str) -> str:
    words = name.split()
    if "," in name or len(words) < 2 or _ORGANISATION.search(name):
        return name
    particles = (place for place, word in enumerate(words) if place and word.islower())
    family = next(particles, len(words) - 1)
    return f"{' '.join(words[family:])}, {' '.join(words[:family])}"
