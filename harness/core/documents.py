"""A source after reading, and the published work that it may stand for."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field, fields, replace
from typing import Literal, NamedTuple, Self
from urllib.parse import quote, unquote

from harness.core.errors import CockpitError

Spans = tuple[tuple[int, int], ...]
Kind = Literal["article", "preprint", "conference", "book", "chapter", "thesis", "report", "other"]
ABSTRACT_ONLY, TITLE_ONLY = "abstract only", "title only"
BY_OCR = "by OCR"
RETRACTED = "retracted"

_DOI = re.compile(r"10\.\d{4,9}/\S+")
_NAME_WORD = re.compile(r"[^\s/\\,，、.:;*?\[\]{}`~\x00-\x1f]+")  # nothing of a path or a glob
_LONGEST_NAME = 50


class Unreadable(CockpitError):
    """The source cannot be read. The message is the reason: "it needs a password"."""


class NotRetrieved(Unreadable):
    """A work has neither a full text that can be read nor an abstract."""


class Gone(Unreadable):
    """There is nothing at the source's path or address."""


class Scan(NamedTuple):
    """A span that OCR read from a `page` of the source, from 1. It is 0 for a file within."""

    start: int
    end: int
    page: int


@dataclass(frozen=True, slots=True)
class Document:
    """A source's text, from which quotes are cut. A blank line in it always ends a passage.

    `marks` are (offset, locator) pairs in order, such as (0, "page 1"). Without marks the text has
    the lines of the original, and a place is named by its line. `body` is where the content starts,
    past any front matter. `gaps` says what could not be read: "2 of 9 pages have no text".
    `scanned` are the spans that OCR read. It is `abstract_only` if a work's full text was missing,
    and `full_text_failure` then says why the one that its record names could not be read.
    """

    text: str
    marks: tuple[tuple[int, str], ...] = ()
    body: int = 0
    gaps: str = ""
    scanned: tuple[Scan, ...] = field(default=(), kw_only=True)
    abstract_only: bool = field(default=False, kw_only=True)
    full_text_failure: str = field(default="", kw_only=True)

    def locate(self, offset: int) -> str:
        if not self.marks:
            line = self.text.count("\n", 0, offset) + 1
            return f"line {line}"
        index = bisect_right(self.marks, offset, key=lambda mark: mark[0])
        return self.marks[max(index - 1, 0)][1]

    def scanned_page(self, offset: int) -> int:
        """The page, from 1, that OCR read this from. 0 if none, or if it is of a file within."""
        return next((page for start, end, page in self.scanned if start <= offset < end), 0)

    @property
    def scanned_pages(self) -> set[int]:
        return {scan.page for scan in self.scanned} - {0}


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """A published work, as a record, a search service or its own file (never a model) gives it.

    A person among the `authors` is written "Family, Given"; a name with no comma is kept whole.
    `full_text` has the files or addresses to read, best first. `origin` names the records file or
    the service, and is empty for a source that a person named.
    """

    title: str = ""
    authors: tuple[str, ...] = ()
    year: int | None = None
    doi: str = ""
    kind: Kind = "other"
    venue: str = ""
    volume: str = ""
    issue: str = ""
    pages: str = ""
    url: str = ""
    abstract: str = ""
    full_text: tuple[str, ...] = ()
    origin: str = ""
    pmcid: str = ""  # its number in PubMed Central: "PMC1234567"
    retracted: bool = False

    @property
    def short_name(self) -> str:
        """The first author, or else the title's first words, and the year: "Okafor 2021"."""
        who = self.authors[0].partition(",")[0] if self.authors else self.title or self.doi
        words = _NAME_WORD.findall(who)[:5] or ["Untitled"]
        name = " ".join(words)[:_LONGEST_NAME].rstrip()
        return f"{name} {self.year}" if self.year else name

    def completed_by(self, other: Self) -> Self:
        """This work, with what only the other record of it says. Its origin stays."""
        lacking = [each.name for each in fields(self) if not getattr(self, each.name)]
        return replace(
            replace(self, **{name: getattr(other, name) for name in lacking}),
            kind=other.kind if self.kind == "other" else self.kind,
            full_text=tuple(dict.fromkeys(self.full_text + other.full_text)),
            origin=self.origin,
        )


def flagged(name: str, retracted: bool) -> str:
    """A source's name or a place in it, with the mark that a retracted work has everywhere."""
    return f"{name} ({RETRACTED})" if retracted else name


def original(source: str, work: Work | None) -> str:
    """The file or address at which a person can read a step's source. Empty if none is known."""
    if work is None or not work.origin:
        return source
    address = work.url if work.url.startswith(("https://", "http://")) else ""
    resolved = f"https://doi.org/{quote(work.doi)}" if work.doi else ""
    return next(iter(work.full_text), resolved or address)


def doi_in(text: str) -> str:
    """The DOI in a field or an address, in lower case, or nothing if it has none."""
    found = _DOI.search(unquote(text))
    return found[0].rstrip(".,;").lower() if found else ""
