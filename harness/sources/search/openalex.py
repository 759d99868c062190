"""OpenAlex: works of every field, paged by a cursor."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote_plus

from harness.core.documents import Kind, Work, doi_in
from harness.core.errors import UsageError
from harness.sources.references.names import family_first
from harness.sources.search import fields
from harness.sources.search.fields import at, items, text
from harness.sources.search.service import Page, Service

_PAGE_SIZE = 100
_MAX_FULL_TEXTS = 3
_LONGEST_QUERY = 3400  # bytes as sent. It takes a URL of 4 KB, with the cursor and the key.
_SELECTED = (
    "id,doi,title,publication_year,type,authorships,biblio,primary_location,best_oa_location,"
    "locations,abstract_inverted_index,is_retracted"
)
_KINDS: dict[str, Kind] = {
    "article": "article",
    "review": "article",
    "preprint": "preprint",
    "book": "book",
    "book-chapter": "chapter",
    "dissertation": "thesis",
    "report": "report",
}


class OpenAlex(Service):
    name = "openalex"
    default_address = "https://api.openalex.org"
    path = "works"
    key_variable = "OPENALEX_API_KEY"
    busy_statuses = frozenset({403})
    advice: ClassVar[Mapping[int, str]] = {
        401: "check the key in OPENALEX_API_KEY",
        403: "it has had too many requests, or does not take the key in OPENALEX_API_KEY",
        429: "the day's allowance may be spent; a free key in OPENALEX_API_KEY has a larger one",
    }

    def translate(self, query: str) -> str:
        sent = super().translate(query)
        if len(quote_plus(sent)) > _LONGEST_QUERY:
            raise UsageError("the query is too long for openalex: split it into several")
        # Its server cuts these letters off the end of a query, even from "England".
        return f"({sent})" if sent.lower().endswith(("and", "not")) else sent

    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        # Plain `search` matches full texts too. A wildcard is refused where words are stemmed.
        field = "search.title_and_abstract" + (".exact" if "*" in query else "")
        return {
            field: query,
            "per_page": min(wanted, _PAGE_SIZE),
            "cursor": cursor or "*",
            "select": _SELECTED,
        }

    def page(self, reply: bytes, cursor: str) -> Page:
        body = json.loads(reply)
        if not isinstance(at(body, "results"), list):
            raise ValueError
        works = [self._work(result) for result in body["results"]]
        following = text(body, "meta", "next_cursor")
        return Page(works, fields.number(body, "meta", "count"), following or None)

    def _work(self, result: Any) -> Work:
        names = (text(each, "author", "display_name") for each in items(result, "authorships"))
        pages = (text(result, "biblio", end) for end in ("first_page", "last_page"))
        # A landing page is mostly menus, so the abstract is better than that.
        open_copies = [each for each in items(result, "locations") if at(each, "is_oa")]
        pdfs = (text(each, "pdf_url") for each in (at(result, "best_oa_location"), *open_copies))
        return Work(
            title=fields.prose(result, "title") or fields.prose(result, "display_name"),
            authors=tuple(family_first(name) for name in names if name),
            year=fields.year(result, "publication_year"),
            doi=doi_in(text(result, "doi")),
            kind=_KINDS.get(text(result, "type"), "other"),
            venue=text(result, "primary_location", "source", "display_name"),
            volume=text(result, "biblio", "volume"),
            issue=text(result, "biblio", "issue"),
            pages="-".join(dict.fromkeys(filter(None, pages))),
            url=text(result, "primary_location", "landing_page_url") or text(result, "id"),
            abstract=_abstract(at(result, "abstract_inverted_index")),
            full_text=fields.addresses(*pdfs)[:_MAX_FULL_TEXTS],
            origin=self.name,
            retracted=at(result, "is_retracted") is True,
        )


def _abstract(index: Any) -> str:
    """Put back in order an abstract that is given as the positions of each word."""
    if not isinstance(index, dict):
        return ""
    placed = [(n, word) for word in index for n in items(index, word) if isinstance(n, int)]
    return fields.prose(" ".join(word for _, word in sorted(placed)))
