"""Europe PMC: the life sciences, with the open-access papers as JATS."""

import json
import re
from collections.abc import Sequence
from typing import Any

from harness.core.documents import Unreadable, Work, doi_in
from harness.sources.fetch import Retryable
from harness.sources.search import fields
from harness.sources.search.fields import at, items, text
from harness.sources.search.service import Page, Service

_PAGE_SIZE = 200  # It allows 1,000, but full records are large, and a kill loses the page.


class EuropePmc(Service):
    name = "europepmc"
    default_address = "https://www.ebi.ac.uk/europepmc/webservices/rest"
    path = "search"

    def backoff(self, status: int) -> Sequence[int]:
        return (1, 1, 1, 2, 2, 4, 4)  # As many as a third of its replies are empty.

    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        return {
            "query": query,
            "format": "json",
            "resultType": "core",
            "pageSize": min(wanted, _PAGE_SIZE),
            "cursorMark": cursor or "*",
        }

    def page(self, reply: bytes, cursor: str) -> Page:
        body = json.loads(reply)
        if message := text(body, "errMsg"):
            raise Unreadable(f"it answered: {message}")
        if isinstance(body, dict) and body.keys() <= {"version"}:
            raise Retryable("it sent an empty reply")
        if (total := fields.number(body, "hitCount")) is None:
            raise ValueError
        works = [self._work(result) for result in items(body, "resultList", "result")]
        following = text(body, "nextCursorMark")
        return Page(works, total, None if following in ("", cursor) else following)

    def _work(self, result: Any) -> Work:
        source, id = text(result, "source"), text(result, "id")
        return Work(
            title=fields.prose(result, "title").removesuffix("."),
            authors=tuple(filter(None, map(_author, items(result, "authorList", "author")))),
            year=fields.year(result, "pubYear"),
            doi=doi_in(text(result, "doi")),
            kind="preprint" if source == "PPR" else "article",
            venue=text(result, "journalInfo", "journal", "title"),
            volume=text(result, "journalInfo", "volume"),
            issue=text(result, "journalInfo", "issue"),
            pages=text(result, "pageInfo"),
            url=f"https://europepmc.org/article/{source}/{id}" if source and id else "",
            abstract=fields.prose(result, "abstractText"),
            full_text=self._full_text(result),
            origin=self.name,
            retracted=_is_retracted(result),
        )

    def full_text_address(self, pmcid: str) -> str:
        return f"{self.address}/{pmcid}/fullTextXML"

    def _full_text(self, result: Any) -> tuple[str, ...]:
        pmcid = text(result, "pmcid")
        if at(result, "isOpenAccess") == "Y" and re.fullmatch(r"PMC\d+", pmcid):
            return (self.full_text_address(pmcid),)
        free_pdfs = (
            text(link, "url")
            for link in items(result, "fullTextUrlList", "fullTextUrl")
            if at(link, "availabilityCode") in ("OA", "F") and at(link, "documentStyle") == "pdf"
        )
        return fields.addresses(*free_pdfs)


def _is_retracted(result: Any) -> bool:
    """The notice itself is a "Retraction of Publication", and is not retracted."""
    links = items(result, "commentCorrectionList", "commentCorrection")
    labels = [text(link, "type") for link in links]
    labels += map(text, items(result, "pubTypeList", "pubType"))
    return any(label.lower() in ("retracted publication", "retraction in") for label in labels)


def _author(author: Any) -> str:
    family, given = text(author, "lastName"), text(author, "firstName") or text(author, "initials")
    if family and given:
        return f"{family}, {given}"
    surname_and_initials = re.sub(r" ([A-Z]{1,4})$", r", \1", text(author, "fullName"))
    return family or surname_and_initials or text(author, "collectiveName")
