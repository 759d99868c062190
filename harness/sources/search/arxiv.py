"""arXiv: preprints, as an Atom feed that is paged by position."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import urlsplit

from harness.core.documents import Unreadable, Work, doi_in
from harness.core.text import one_line
from harness.sources.fetch import Fetcher, Pace, Retryable
from harness.sources.references.names import family_first
from harness.sources.search import fields
from harness.sources.search.query import parse, written
from harness.sources.search.service import Page, Service

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_PAGE_SIZE = 200
_NAMESPACES = {
    "a": "http://www.w3.org/2005/Atom",
    "arxiv": "http://arxiv.org/schemas/atom",
    "search": "http://a9.com/-/spec/opensearch/1.1/",
}
_MAIN_SITE = re.compile(r"^https?://arxiv\.org(?=/)")
_ID = re.compile(r"/abs/(.+?)(?:v\d+)?$")
_STOP_WORDS = frozenset({"a", "an", "the", "of", "in", "on", "for", "to", "with", "by", "is"})


class Arxiv(Service):
    name = "arxiv"
    default_address = "https://export.arxiv.org"
    path = "api/query"
    interval_s = 3.0
    busy_statuses = frozenset({406, 429})
    advice: ClassVar[Mapping[int, str]] = dict.fromkeys(
        busy_statuses, "it is throttling this address; `resume` in some minutes"
    )

    @classmethod
    def pdf_fetcher(cls) -> Fetcher:
        """A fetcher that takes turns with the searches, since the one limit covers both."""
        return Fetcher(
            pace=Pace(cls.name, cls.interval_s),
            backoff=5 * cls.interval_s,
            busy_statuses=cls.busy_statuses,
        )

    def serves(self, url: str) -> bool:
        host = urlsplit(url).netloc.lower()
        return host == urlsplit(self.address).netloc.lower() or f".{host}".endswith(".arxiv.org")

    def translate(self, query: str) -> str:
        return written(parse(query), field="all:", not_=" ANDNOT ", stop_words=_STOP_WORDS)

    def backoff(self, status: int) -> Sequence[int]:
        # It throttles for minutes, and does not say for how long.
        return (10, 30, 90, 240) if status in self.busy_statuses else super().backoff(status)

    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        return {
            "search_query": query,
            "sortBy": "relevance",
            "start": cursor or 0,
            "max_results": min(wanted, _PAGE_SIZE),
        }

    def page(self, reply: bytes, cursor: str) -> Page:
        from lxml import etree

        try:
            feed = etree.fromstring(reply, etree.XMLParser(resolve_entities=False))
        except etree.XMLSyntaxError:
            raise ValueError from None
        entries = feed.findall("a:entry", _NAMESPACES)
        if entries and "/api/errors" in _text(entries[0], "a:id"):
            raise Unreadable(f"it answered: {_text(entries[0], 'a:summary')}")
        total = fields.number(_text(feed, "search:totalResults"))
        if total is None:
            raise ValueError
        end = int(cursor or 0) + len(entries)
        if not entries and (end < total or cursor):  # Such a page may also give a total of 0.
            raise Retryable("it sent an empty page before its results had ended")
        return Page(list(map(self._work, entries)), total, str(end) if end < total else None)

    def _work(self, entry: "Element") -> Work:
        url = _text(entry, "a:id")
        found = _ID.search(url)
        own_doi = f"10.48550/arxiv.{found[1].lower()}" if found else ""
        names = (_text(author, "a:name") for author in entry.iterfind("a:author", _NAMESPACES))
        pdfs = [
            link.get("href", "") for link in entry.iterfind("a:link[@title='pdf']", _NAMESPACES)
        ]
        if self.address == self.default_address:  # arXiv asks programs to keep off its main site.
            pdfs = [_MAIN_SITE.sub(self.address, pdf) for pdf in pdfs]
        return Work(
            title=_text(entry, "a:title"),
            authors=tuple(family_first(name) for name in names if name),
            year=fields.year(_text(entry, "a:published")),
            doi=doi_in(_text(entry, "arxiv:doi")) or own_doi,
            kind="preprint",
            venue="arXiv",
            url=url,
            abstract=_text(entry, "a:summary"),
            full_text=fields.addresses(*pdfs),
            origin=self.name,
        )


def _text(element: "Element", path: str) -> str:
    return one_line(element.findtext(path, "", _NAMESPACES))
