"""Searching beside the steps, and handing what is found to the plan."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from harness.core.current import Current
from harness.core.plan import Operation
from harness.core.states import Cause, Ending, Halt, Parked, Status
from harness.engine.safepoint import SafePoint
from harness.gate.gate import Gate
from harness.journal import queue
from harness.journal.research import literature
from harness.journal.writer import Journal
from harness.models.caller import ModelPool

if TYPE_CHECKING:
    from harness.research.literature.searcher import Searcher


class _SearchSettings(NamedTuple):
    """All that decides which searches a run is to have."""

    services: tuple[str, ...]
    given: tuple[str, ...]
    instructed: tuple[str, ...]
    limit: int


class Finder:
    """Runs a round of searches at the start of each process, and when what is wanted changes.

    A round finishes every search that is unfinished, those that failed before included. Its results
    join the plan together, so that steps are numbered alike whichever service answers first.
    """

    def __init__(
        self,
        journal: Journal,
        current: Current,
        safe_point: SafePoint,
        gate: Gate,
        models: ModelPool,
    ) -> None:
        self._journal, self._current, self._safe_point = journal, current, safe_point
        self._gate, self._models = gate, models
        self._searchers: dict[str, Searcher] = {}  # Kept between rounds, for their rate limits.
        self._round: asyncio.Task[None] | None = None
        self._finished: _SearchSettings | None = None
        self._request: int | None = None  # The one that the model's call for queries waits on.

    @property
    def has_work(self) -> bool:
        return bool(self._current.settings.find) and self._finished != self._wanted

    @property
    def is_due(self) -> bool:
        """Whether there is work, and nothing in its way."""
        is_asking = self._request in self._safe_point.open_requests
        return self.has_work and not is_asking and not self._current.halted

    def require_finished(self) -> None:
        """Raise `Parked` while searches may still add steps."""
        if self.has_work:
            raise Parked("the searches are not finished", self._request)

    @property
    def early_ending(self) -> Ending | None:
        """Why the run ends with searches left, if it does."""
        if not self.has_work:
            return None
        left_open = f"1 request left open for a person: {self._request}"
        return self._current.ending or Ending(Status.BLOCKED, left_open, Cause.REQUESTS_OPEN)

    def advance(self) -> bool:
        """Start or cancel a round as is due, and say whether the run must wait for searches."""
        if self._round and self._round.done():
            ended, self._round = self._round, None
            if not ended.cancelled():
                ended.result()
        if self._round:
            if self._current.ending:
                self._round.cancel()
            return True
        if not self.is_due:
            return self.has_work and not self._current.halted and self._current.policy == "wait"
        self._round = asyncio.create_task(self._search(self._wanted))
        return True

    async def aclose(self) -> None:
        if self._round:
            self._round.cancel()
            await asyncio.gather(self._round, return_exceptions=True)
        for searcher in self._searchers.values():
            await searcher.client.aclose()

    @property
    def _wanted(self) -> _SearchSettings:
        settings = self._current.settings
        return _SearchSettings(
            settings.find, settings.query, self._current.plan.queries, settings.limit
        )

    async def _search(self, wanted: _SearchSettings) -> None:
        try:
            await self._search_all(wanted)
        except Halt as halt:
            self._safe_point.halt(halt.ending)
            return
        except Parked as parked:
            self._request = parked.request
        else:
            self._request = None
            if await self._journal.read(literature.count_unplanned):
                found = [Operation("found")]
                text = "add what the searches found"
                await self._journal.write(queue.submit, text, "the host", operations=found)
            self._finished = wanted
        async with self._safe_point.hold():  # It merges the results, or sees the open request.
            pass

    async def _search_all(self, wanted: _SearchSettings) -> None:
        from harness.research.literature.searcher import Searcher
        from harness.sources.search.catalog import services

        searchers = {}
        for service in services(wanted.services):
            place = f"{service.name}={service.address}"
            if place not in self._searchers:
                self._searchers[place] = Searcher(service, self._journal, self._current, self._gate)
            searchers[service.name] = self._searchers[place]
        queries = [*(wanted.given or await self._made_queries()), *wanted.instructed]
        due = await self._journal.write(literature.ensure_search, list(searchers), queries)
        running = (searcher.finish(due, wanted.limit) for searcher in searchers.values())
        for error in await asyncio.gather(*running, return_exceptions=True):
            if error:
                raise error

    async def _made_queries(self) -> list[str]:
        from harness.research.literature.searcher import from_model, from_words

        if made := await self._journal.read(literature.made_queries):
            return made
        question = self._current.plan.questions[0].wording
        if model := self._models.caller(self._current.settings):
            made = await from_model(model, self._journal, question)
        made = made or [from_words(question)]
        await self._journal.write(literature.store_made_queries, made)
        return made
