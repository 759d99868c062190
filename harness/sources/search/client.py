"""Fetching a service's pages, no faster than it allows, and with its key kept out of sight."""

import asyncio
import os
import time
from urllib.parse import quote_plus, urlencode

from harness.core.documents import Unreadable
from harness.core.text import one_line, storable
from harness.sources.fetch import MAX_RETRY_WAIT_S, Fetcher, Redirect, Refused, Retryable
from harness.sources.search.service import Page, Service

MAX_REPLY_BYTES = 50_000_000
TRIES = 4
BACKOFF_S = 0.5


class SearchFailed(Exception):
    """A page could not be had. With `is_down`, no other query would fare better just now."""

    def __init__(self, reason: str, is_down: bool = False) -> None:
        super().__init__(reason)
        self.is_down = is_down


class SearchClient:
    """Asks one service for one page at a time."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._fetcher = Fetcher(tries=1, total=120, max_bytes=MAX_REPLY_BYTES)
        self._key = os.environ.get(service.key_variable, "").strip()
        self._rest_until = 0.0

    def url(self, query: str, cursor: str, wanted: int) -> str:
        """A page's address without the key, which is how it is judged and recorded."""
        service = self.service
        parameters = urlencode(service.parameters(query, cursor, wanted))
        return f"{service.address}/{service.path}?{parameters}"

    async def page(self, url: str, cursor: str) -> Page:
        """Fetch and read a page, trying again while the service is busy. Raises `SearchFailed`."""
        failures = 0
        while True:
            try:
                return await self._try(url, cursor)
            except Unreadable as error:
                failures += 1
                await asyncio.sleep(self._wait_after(error, failures))

    async def aclose(self) -> None:
        await self._fetcher.aclose()

    async def _try(self, url: str, cursor: str) -> Page:
        await asyncio.sleep(self._rest_until - time.monotonic())
        if self._key:
            url += f"&api_key={quote_plus(self._key)}"
        try:
            reply = await self._fetcher.fetch(url)
        finally:
            self._rest_until = time.monotonic() + self.service.interval_s
        if isinstance(reply, Redirect):  # To follow it would take the key and the query elsewhere.
            raise Unreadable(f"it has moved to {reply.url.partition('?')[0]}; name that in --find")
        try:
            return await asyncio.to_thread(self.service.page, reply.data, cursor)
        except (ValueError, RecursionError):
            raise Unreadable(f"its reply is not one that {self.service.name} gives") from None

    def _wait_after(self, error: Unreadable, failures: int) -> float:
        """The seconds before the next try. Raises `SearchFailed` if there is to be none."""
        status, asked = (error.status, error.wait) if isinstance(error, Refused) else (0, None)
        is_busy = isinstance(error, Retryable) or status in self.service.busy_statuses
        wait = BACKOFF_S * 2 ** (failures - 1) if asked is None else asked
        if is_busy and failures < TRIES and wait <= MAX_RETRY_WAIT_S:
            return wait
        reason = str(error)
        if wait > MAX_RETRY_WAIT_S:
            reason += f" and asks for a wait of {wait:,.0f} s"
        if advice := self.service.advice.get(status):
            reason += f": {advice}"
        if self._key:
            reason = reason.replace(self._key, "[key]").replace(quote_plus(self._key), "[key]")
        raise SearchFailed(one_line(storable(reason), 300), is_down=is_busy) from None
