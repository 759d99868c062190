"""SearXNG: the web, through an instance that the user names."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from harness.core.documents import Work, doi_in
from harness.sources.fetch import Retryable
from harness.sources.search import fields
from harness.sources.search.fields import at, items, text
from harness.sources.search.service import Page, Service

_COMMAND_MARKS = "!:<"  # A word that begins with one picks an engine, a language or a timeout.


class Searxng(Service):
    name = "searxng"
    path = "search"
    interval_s = 1.0
    advice: ClassVar[Mapping[int, str]] = {
        403: "the instance must list json under search.formats in its settings.yml",
        429: "the instance's limiter turns programs away",
    }

    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        words = (word.lstrip(_COMMAND_MARKS) for word in query.split())
        return {"q": " ".join(filter(None, words)), "format": "json", "pageno": cursor or 1}

    def page(self, reply: bytes, cursor: str) -> Page:
        body = json.loads(reply)
        if not isinstance(at(body, "results"), list):
            raise ValueError
        works = [self._work(result) for result in body["results"] if text(result, "url")]
        if not works and not cursor and items(body, "unresponsive_engines"):
            raise Retryable("it found nothing, and some of its engines did not answer")
        # Its own count is an engine's guess, and often 0.
        return Page(works, None, str(int(cursor or 1) + 1))

    def _work(self, result: Any) -> Work:
        url = text(result, "url")
        return Work(
            title=text(result, "title"),
            authors=tuple(fields.family_first(text(name)) for name in items(result, "authors")),
            year=fields.year(result, "publishedDate"),
            doi=doi_in(text(result, "doi")),
            venue=text(result, "journal"),
            url=url,
            abstract=text(result, "content"),
            full_text=fields.addresses(text(result, "pdf_url"), url),
            origin=self.name,
        )
