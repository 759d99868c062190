"""Telling whether two records are of one work.

They are if they share a title and a DOI, or a title with the year, authors and journal. What one of
them lacks counts as shared, and a preprint may differ from its paper in DOI, journal and year. Any
other two that share a title or a DOI only look alike: a work that is read twice costs little, and
one that is merged away is never read.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from harness.core.documents import Work

Likeness = Literal["DOI", "title", "subject and first author"]

# How publishers and Web of Science mark a title. A notice's begins "Retraction".
RETRACTED_IN_TITLE = re.compile(
    r"^\W?retracted(?: article| chapter)?\s?[:\]–—]|[(\[]retracted(?: article\b.*|[)\]])", re.I
)

_SHORTEST_TITLE = 20  # bytes. Many works of one year are called "Editorial" or "Introduction".
_YEARS_TO_PUBLISH = 2  # from a preprint to its paper
_COMPARED = 10  # of the works that share a key, so that thousands with one title stay quick
_PREPRINT_SERVER = re.compile(r"rxiv|preprint|research square|\bssrn\b|^corr$", re.IGNORECASE)
_PREPRINT_DOI = re.compile(r"10\.(?:48550/|21203/|2139/|20944/|26434/|312\d\d/|1101/\d)")
_SMALL_WORDS = frozenset({"the", "of", "and", "for", "in", "on", "de", "la", "fur", "und"})
_NUMERAL = re.compile(r"\d+|[ivx]+|[a-z]")


class _Record:
    """A work, with its fields in the form in which they are compared."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.words = _words(RETRACTED_IN_TITLE.sub("", work.title))
        self.title = "".join(self.words)
        self.is_title_short = len(self.title.encode()) < _SHORTEST_TITLE
        self.is_preprint = _is_preprint(work)
        self.is_of_book = work.kind in ("chapter", "book")
        # The last word of the first author's family name, since databases disagree on particles.
        family, _, given = next(iter(work.authors), "").partition(",")
        self.author = "".join(_words(family)[-1:])
        self.initial = "".join(_words(given))[:1]

    @cached_property
    def numbers(self) -> list[list[str]]:
        """Its volume, issue and first page."""
        places = (self.work.volume, self.work.issue, self.work.pages)
        return [re.findall(r"[1-9]\d*", place)[:1] for place in places]

    @cached_property
    def abstract(self) -> set[str]:
        return set(_words(self.work.abstract))

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """What to look it up by, the most telling first."""
        doi, title, year = self.work.doi, self.title, str(self.work.year)
        keys = [("DOI", doi, title), ("DOI", doi)] if doi else []
        if title:
            keys += [("title", title, self.author, year), ("title", title, self.author)]
        return keys if self.is_title_short else [*keys, ("title", title)]


_record = lru_cache(maxsize=1)(_Record)  # A work is looked up, and then added.


class Match(NamedTuple):
    """The step that has a work already, and what shows it to be the same."""

    step: str
    same: str


class KnownWorks:
    """The works that have a step, to look a new record up among."""

    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}
        self._steps: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)

    def add(self, step: str, work: Work) -> None:
        record = self._records[step] = _record(work)
        for key in (*record.keys, ("author", record.author, record.is_preprint)):
            self._steps[key].append(step)

    def match(self, work: Work) -> Match | None:
        new = _record(work)
        for step, known in self._sharing(*new.keys):
            if same := _sameness(new, known):
                return Match(step, same)
        return None

    def lookalike(self, work: Work) -> tuple[str, Likeness] | None:
        """A step whose work may be this one, where none is sure to be, and what the two share."""
        new = _record(work)
        for step, known in self._sharing(*new.keys):
            return step, "title" if new.title and new.title == known.title else "DOI"
        # A paper is often retitled between its preprint and its publication.
        for step, known in self._sharing(("author", new.author, not new.is_preprint)):
            if _is_preprint_and_paper(new, known) and _overlap({*new.words}, {*known.words}):
                return step, "subject and first author"
        return None

    def _sharing(self, *keys: tuple[object, ...]) -> Iterator[tuple[str, _Record]]:
        steps = (step for key in keys for step in self._steps.get(key, [])[-_COMPARED:])
        return ((step, self._records[step]) for step in dict.fromkeys(steps))


def merged(first: Work, second: Work) -> Work:
    """One work from two records of it. The first prevails, but a paper does over its preprint."""
    if _is_preprint(first) == _is_preprint(second):
        return first.completed_by(second)
    paper, preprint = (second, first) if _is_preprint(first) else (first, second)
    if not paper.venue and not paper.doi:  # It may be only a poorer record of the preprint.
        return first.completed_by(second)
    return paper.completed_by(replace(preprint, doi="", venue="", kind="other"))


def titles_agree(one: Work, other: Work) -> bool:
    return _titles_agree(_Record(one), _Record(other))


def _sameness(a: _Record, b: _Record) -> str:
    """What shows two records to be of one work, or '' if they may be of two."""
    if a.work.doi and a.work.doi == b.work.doi:
        is_one_chapter = not (a.is_of_book or b.is_of_book) or _authors_agree(a, b)
        return "DOI" if _titles_agree(a, b) and is_one_chapter else ""
    if not a.title or a.title != b.title or not _authors_agree(a, b):
        return ""
    if _is_preprint_and_paper(a, b):
        return "title and authors"
    if (a.work.doi and b.work.doi) or not a.work.year or a.work.year != b.work.year:
        return ""
    if any(x and y and x != y for x, y in zip(a.numbers, b.numbers, strict=True)):
        return ""
    if a.is_title_short and not (all(a.numbers + b.numbers) or _same_abstract(a, b)):
        return ""
    return "title and year" if _venues_agree(a.work.venue, b.work.venue) else ""


def _titles_agree(a: _Record, b: _Record) -> bool:
    """Whether two titles differ at most by a subtitle or by spelling. Chapters' may not differ."""
    if not a.title or not b.title or a.title == b.title:
        return True
    if a.is_of_book or b.is_of_book:
        return False
    if any(x.words == _words(re.split(r"[:.?] ", y.work.title)[0]) for x, y in ((a, b), (b, a))):
        return True
    numerals = [list(filter(_NUMERAL.fullmatch, record.words)) for record in (a, b)]
    spelling = SequenceMatcher(None, a.title[:200], b.title[:200], autojunk=False)
    return numerals[0] == numerals[1] and spelling.quick_ratio() > 0.9 and spelling.ratio() > 0.9


def _authors_agree(a: _Record, b: _Record) -> bool:
    """Whether the first authors may be one person. Where one is unknown, the abstracts decide."""
    if not a.author or not b.author:
        return not a.abstract or not b.abstract or _overlap(a.abstract, b.abstract)
    return a.author == b.author and (a.initial == b.initial or not a.initial or not b.initial)


def _same_abstract(a: _Record, b: _Record) -> bool:
    return bool(a.abstract) and a.abstract == b.abstract


def _venues_agree(one: str, other: str) -> bool:
    """Whether two names may be one journal's, as "J Natl Cancer Inst" and "JNCI" may."""
    short, long = sorted(map(_venue_words, (one, other)), key=lambda words: len("".join(words)))
    if not short or short == ["".join(word[0] for word in long)]:
        return True
    return len(short) == len(long) and all(map(_abbreviates, short, long))


def _venue_words(venue: str) -> list[str]:
    """Without what PubMed adds: "Lancet (London, England)", "Sleep : official journal of…"."""
    return [word for word in _words(re.split(r" [(:=]", venue)[0]) if word not in _SMALL_WORDS]


def _abbreviates(short: str, word: str) -> bool:
    letters = iter(word)
    return short[0] == word[0] and all(letter in letters for letter in short)


def _is_preprint(work: Work) -> bool:
    has_signs = _PREPRINT_SERVER.search(work.venue) or _PREPRINT_DOI.match(work.doi)
    return work.kind == "preprint" or bool(has_signs)


def _is_preprint_and_paper(a: _Record, b: _Record) -> bool:
    if a.is_preprint == b.is_preprint or not (a.author and a.work.year and b.work.year):
        return False
    return a.author == b.author and abs(a.work.year - b.work.year) <= _YEARS_TO_PUBLISH


def _overlap(some: set[str], others: set[str]) -> bool:
    """Whether most words of the shorter text are in the longer."""
    return len(some & others) > 0.6 * min(len(some), len(others))


def _words(text: str) -> list[str]:
    """A text's words, without case or accents."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return re.findall(r"[^\W_]+", letters)
