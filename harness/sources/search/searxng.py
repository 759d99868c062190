"""SearXNG: the web, through an instance that the user names."""

import json
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from harness.core.documents import Work, doi_in
from harness.core.errors import UsageError
from harness.core.text import one_line
from harness.sources.fetch import Retryable
from harness.sources.references.names import family_first
from harness.sources.search import fields
from harness.sources.search.fields import at, items, text
from harness.sources.search.query import is_plain, parse, straightened
from harness.sources.search.service import Page, Service

_COMMAND_MARKS = "!:<"  # A word that begins with one picks an engine, a language or a timeout.
_AND_OUTSIDE_QUOTES = re.compile(r' AND(?= (?:[^"]*"[^"]*")*[^"]*$)')


class Searxng(Service):
    name = "searxng"
    path = "search"
    interval_s = 1.0
    advice: ClassVar[Mapping[int, str]] = {
        403: "the instance must list json under search.formats in its settings.yml",
        429: "the instance's limiter turns programs away",
    }

    def translate(self, query: str) -> str:
        if not is_plain(parse(query)):
            raise UsageError(
                f"searxng cannot search for “{query}”: its engines do not all heed OR, NOT or *."
                " Give each alternative its own query"
            )
        words = (word.lstrip(_COMMAND_MARKS) for word in straightened(query).split())
        return _AND_OUTSIDE_QUOTES.sub("", " ".join(filter(None, words)))

    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        return {"q": query, "format": "json", "pageno": cursor or 1}

    def page(self, reply: bytes, cursor: str) -> Page:
        body = json.loads(reply)
        if not isinstance(at(body, "results"), list):
            raise ValueError
        works = [self._work(result) for result in body["results"] if text(result, "url")]
        # Each is an engine's name and what went wrong, such as "CAPTCHA".
        silent = [": ".join(map(text, items(each))) for each in items(body, "unresponsive_engines")]
        gap = one_line(f"engines did not answer ({', '.join(silent)})", 300) if silent else ""
        if gap and not works:
            raise Retryable(f"a page was empty, and {gap}")
        # Its own count is an engine's guess, and often 0.
        return Page(works, None, str(int(cursor or 1) + 1), gap)

    def _work(self, result: Any) -> Work:
        url = text(result, "url")
        return Work(
            title=text(result, "title"),
            authors=tuple(family_first(text(name)) for name in items(result, "authors")),
            year=fields.year(result, "publishedDate"),
            doi=doi_in(text(result, "doi")),
            venue=text(result, "journal"),
            url=url,
            abstract=text(result, "content"),
            full_text=fields.addresses(text(result, "pdf_url"), url),
            origin=self.name,
        )
