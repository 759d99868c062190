"""Carrying out the searches at one service, a gated and journalled page at a time."""

import re
from collections.abc import Sequence

from harness.core.current import Current
from harness.core.states import Parked
from harness.core.text import count
from harness.events import Notice, Proposal, ToolResult
from harness.gate.effects import Call
from harness.gate.gate import Action, Gate
from harness.journal import searches
from harness.journal.searches import Search
from harness.journal.writer import Journal
from harness.sources.search.client import SearchClient, SearchFailed
from harness.sources.search.service import Service

_BOOLEAN = re.compile(r"\b(?:OR|NOT)\b")


class Searcher:
    def __init__(self, service: Service, journal: Journal, current: Current, gate: Gate) -> None:
        self.client = SearchClient(service)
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
                self._journal.add(searches.fail, search.id, str(failure))
                self._journal.emit(ToolResult("search", False, str(failure)))
                self._journal.emit(Notice(f"{_named(search)} failed: {failure}"))

    async def _finish(self, search: Search, limit: int) -> None:
        journal, summary = self._journal, _named(search)
        journal.emit(Proposal("search", summary, 0))
        seen = set(await journal.read(searches.results, search.id))
        while not search.is_finished(limit):
            if self._current.halted:
                raise Parked("the run is paused or ending")
            cursor, wanted = search.cursor or "", limit - search.taken
            url = self.client.url(search.query, cursor, wanted)
            action = Action("search", (Call("GET", url),), summary)
            if not (decision := await self._gate.admit_unasked(action, None)).allowed:
                raise SearchFailed(f"it was denied: {decision.reason}")
            page = await self.client.page(url, cursor)
            new = [work for work in page.works if work not in seen]
            seen.update(new)
            following = page.cursor
            if not new:  # Past its last page, a service may repeat itself.
                following = None
            elif len(new) > wanted:  # A higher limit will want the rest of this page.
                following = cursor
            search = await journal.write(
                searches.add_page, search.id, new[:wanted], page.total, following
            )
        of_all = "" if search.total is None else f" of {search.total:,}"
        taken = f"{count(search.taken, 'result')}{of_all}"
        journal.emit(ToolResult("search", True, taken))
        caveat = "; OR and NOT are not operators here" if _BOOLEAN.search(search.query) else ""
        journal.emit(Notice(f"{summary} took {taken}{caveat}"))


def _named(search: Search) -> str:
    return f"the search of {search.service} for “{search.query}”"
