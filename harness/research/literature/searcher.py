"""Carrying out the searches at one service, a gated and journalled page at a time."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from harness.core.current import Current
from harness.core.documents import Work
from harness.core.errors import UsageError
from harness.core.states import Parked
from harness.core.text import count, one_line
from harness.events import Notice, Proposal, ToolResult
from harness.gate.effects import Call
from harness.gate.gate import Action, Gate
from harness.journal.research import literature
from harness.journal.research.literature import Search
from harness.journal.writer import Journal
from harness.models.caller import Caller
from harness.models.messages import ModelError, clipped
from harness.models.shapes import Items, Shape, asking
from harness.research.offline.terms import asked, is_everyday
from harness.research.offline.terms import terms as stems
from harness.sources.search.client import SearchClient, SearchFailed
from harness.sources.search.query import (
    MAX_QUERY_CHARACTERS,
    checked_query,
    has_small_operator,
    terms,
)
from harness.sources.search.service import Page, Service

_MAX_QUERIES = 3
_MAX_WORDS = 6  # A result must have them all.
_INSTRUCTIONS = f"""\
You write queries for a literature search. Give 1 to {_MAX_QUERIES} queries that together find the \
works that bear on the question. A result must contain every word of a query, so give each 2 to \
{_MAX_WORDS} words, in the terms and the language that such works use. Put a phrase in double \
quotes. Use no operators. Reply with JSON only: {{"queries": [""]}}"""


class Searcher:
    def __init__(self, service: Service, journal: Journal, current: Current, gate: Gate) -> None:
        self.client = SearchClient(service, lambda text: journal.emit(Notice(text)))
        self._journal, self._current, self._gate = journal, current, gate

    async def finish(self, wanted: Sequence[Search], limit: int) -> None:
        """Finish this service's searches, or record why not. Raises `Parked` if the run halts."""
        outage: SearchFailed | None = None
        for search in wanted:
            if search.service != self.client.service.name or search.is_finished(limit):
                continue
            try:
                if outage:
                    raise outage
                await self._finish(search, limit)
            except SearchFailed as failure:
                outage = failure if failure.is_down else None
                self._journal.add(literature.fail_search, search.id, str(failure))
                self._journal.emit(ToolResult("search", False, str(failure)))
                self._journal.emit(Notice(f"{_named(search)} failed: {failure}"))

    async def _finish(self, search: Search, limit: int) -> None:
        journal, summary = self._journal, _named(search)
        journal.emit(Proposal("search", summary, 0))
        try:
            sent = self.client.service.translate(search.query)
        except UsageError as error:  # It is from `find`, or older than this service in the run.
            raise SearchFailed(str(error)) from None
        stored = set(await journal.read(literature.search_results, search.id))
        to_pass = set() if search.cursor else set(stored)  # A search may be beginning again.
        passed: set[Work] = set()
        while not search.is_finished(limit):
            cursor, wanted = search.cursor or "", limit - search.taken
            page = await self._page(search, sent, wanted + len(to_pass - passed))
            new = [work for work in page.works if work not in stored]
            # Past its last page, a service may repeat itself.
            following = None if passed.issuperset(page.works) else page.cursor
            stored.update(new)
            passed.update(page.works)
            is_short = following is None and search.taken + len(new) < (page.total or 0)
            if is_short or len(new) > wanted:  # `resume`, or a higher limit, asks for it again.
                following = cursor
            search = await journal.write(
                literature.add_page, search.id, new[:wanted], page.total, following, page.gap
            )
            if is_short and search.taken < limit:
                raise SearchFailed(f"it sent only {search.taken:,} of {search.total:,} results")
        of_all = "" if search.total is None else f" of {search.total:,}"
        taken = f"{count(search.taken, 'result')}{of_all}"
        journal.emit(ToolResult("search", True, taken))
        remarks = [f"{summary} took {taken}", search.gap]
        if has_small_operator(search.query):
            remarks.append("“or” and “not” are operators only in capitals")
        journal.emit(Notice("; ".join(filter(None, remarks))))

    async def _page(self, search: Search, sent: str, size: int) -> Page:
        if self._current.halted:
            raise Parked("the run is paused or ending")
        cursor = search.cursor or ""
        url = self.client.url(sent, cursor, size)
        action = Action("search", (Call("GET", url),), _named(search))
        if not (decision := await self._gate.admit_unasked(action, None)).allowed:
            raise SearchFailed(f"it was denied: {decision.reason}")
        self._journal.add(literature.note_sent, search.id, sent)
        return await self.client.page(url, cursor, search.taken)


def _named(search: Search) -> str:
    return f"the search of {search.service} for “{search.query}”"


class _Queries(Shape):
    queries: Annotated[Items[str], asking(maxItems=_MAX_QUERIES)]


def from_words(question: str) -> str:
    """The question's own words that say what it is about."""
    topic = {stem for part in asked(question) for stem in part}
    words = [word for word in terms(question) if topic.intersection(stems(word))]
    telling = [word for word in words if not all(map(is_everyday, stems(word)))]
    chosen = list(dict.fromkeys(telling if len(telling) > 1 else words))[:_MAX_WORDS]
    query = " ".join(word if word.isalnum() else f'"{word}"' for word in chosen or terms(question))
    return (query or question)[:MAX_QUERY_CHARACTERS]


async def from_model(model: Caller, journal: Journal, question: str) -> list[str]:
    """The model's queries, or none if it gives none that can be used."""

    async def ask() -> _Queries:
        prompt = f"Question: {clipped(one_line(question), model.limit // 4)}"
        request = _Queries.request(_INSTRUCTIONS, prompt, min(600, model.limit // 4))
        return await model.ask(request, "queries", summary="write search queries")

    try:
        reply = await model.until_it_fits(ask)
    except ModelError as error:
        journal.emit(Notice(f"searching by the question's own words: {error}"))
        return []
    queries = []
    for query in reply.queries:
        with suppress(UsageError):
            queries.append(checked_query(query))
    return list(dict.fromkeys(queries))[:_MAX_QUERIES]
