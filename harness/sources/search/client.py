"""Fetching a service's pages, no faster than it allows, and with its key kept out of sight."""

import asyncio
import os
from collections.abc import Callable
from urllib.parse import quote, quote_plus, urlencode

from harness.core.documents import Unreadable
from harness.core.text import storable, visible_line
from harness.sources.fetch import MAX_RETRY_WAIT_S, Fetcher, Pace, Redirect, Refused, Retryable
from harness.sources.search.fields import error_text
from harness.sources.search.service import Page, Service

MAX_REPLY_BYTES = 50_000_000
BACKOFF_S = 0.5
_NOTICED_WAIT_S = 5


class SearchFailed(Exception):
    """A page could not be had. With `is_down`, no other query would fare better just now."""

    def __init__(self, reason: str, is_down: bool = False) -> None:
        super().__init__(reason)
        self.is_down = is_down


class SearchClient:
    """Asks one service for one page at a time."""

    def __init__(self, service: Service, notify: Callable[[str], object]) -> None:
        self.service, self._notify = service, notify
        self._fetcher = Fetcher(
            tries=1,
            total=120,
            max_bytes=MAX_REPLY_BYTES,
            pace=Pace(service.name, service.interval_s),
            busy_statuses=service.busy_statuses,
        )
        self._key = os.environ.get(service.key_variable, "").strip()

    def url(self, query: str, cursor: str, wanted: int) -> str:
        """A page's address without the key, which is how it is judged and recorded."""
        service = self.service
        parameters = urlencode(service.parameters(query, cursor, wanted))
        return f"{service.address}/{service.path}?{parameters}"

    async def page(self, url: str, cursor: str, taken: int) -> Page:
        """Fetch the page that follows `taken` results, with retries. Raises `SearchFailed`."""
        failures = 0
        while True:
            try:
                page = await self._try(url, cursor)
                if not page.works and taken < (page.total or 0):
                    raise Retryable(f"it sent an empty page after {taken:,} of {page.total:,}")
                return page
            except Unreadable as error:
                wait = self._wait_after(error, failures)
                if wait >= _NOTICED_WAIT_S:
                    self._notify(f"{self.service.name} is busy; trying again in {wait:.0f} s")
                await asyncio.sleep(wait)
                failures += 1

    async def aclose(self) -> None:
        await self._fetcher.aclose()

    async def _try(self, url: str, cursor: str) -> Page:
        if self._key:
            url += f"&api_key={quote_plus(self._key)}"
        reply = await self._fetcher.fetch(url)
        if isinstance(reply, Redirect):  # To follow it would take the key and the query elsewhere.
            raise Unreadable(f"it has moved to {reply.url.partition('?')[0]}; name that in --find")
        if not reply.data.strip():
            raise Retryable("it sent an empty reply")
        try:
            return await asyncio.to_thread(self.service.page, reply.data, cursor)
        except (ValueError, RecursionError):
            reason = f"its reply is not one that {self.service.name} gives"
            raise Refused(reason, body=reply.data) from None

    def _wait_after(self, error: Unreadable, earlier_failures: int) -> float:
        """The seconds before the next try. Raises `SearchFailed` if there is to be none."""
        refusal = error if isinstance(error, Refused) else Refused(str(error))
        is_busy, asked = isinstance(refusal, Retryable), refusal.wait
        is_too_long = asked is not None and asked > MAX_RETRY_WAIT_S
        backoff = self.service.backoff(refusal.status)
        if is_busy and earlier_failures < len(backoff) and not is_too_long:
            return BACKOFF_S * backoff[earlier_failures] if asked is None else asked
        reason = self._shown(str(refusal))
        if said := error_text(refusal.body):
            reason += f" (“{self._shown(said)}”)"
        if is_too_long:
            reason += f" and asks for a wait of {asked:,.0f} s"
        if advice := self.service.advice.get(refusal.status):
            reason += f": {advice}"
        raise SearchFailed(reason, is_down=is_busy) from None

    def _shown(self, text: str) -> str:
        """A service's words, made short. The key goes first, so that no cut leaves part of it."""
        if self._key:
            for spelling in (self._key, quote(self._key), quote_plus(self._key)):
                text = text.replace(spelling, "[key]")
        return visible_line(storable(text), 300)
