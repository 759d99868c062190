"""Fetching one URL. Redirects are handed back, because the gate judges each hop."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, ClassVar

from harness.core import system
from harness.core.documents import Gone, Unreadable
from harness.core.text import one_line
from harness.sources.limits import check_size

if TYPE_CHECKING:
    import httpx2

_RETRY_STATUSES = {408, 425, 429, 500, 502, 503, 504}
MAX_RETRY_WAIT_S = 60.0
_MAX_ERROR_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Fetched:
    data: bytes
    media_type: str  # with its parameters, such as the charset


@dataclass(frozen=True, slots=True)
class Redirect:
    url: str


class Refused(Unreadable):
    """A failed fetch. `status` and `body` are the server's, and `wait` is what it asked for."""

    def __init__(
        self, reason: str, status: int = 0, wait: float | None = None, body: bytes = b""
    ) -> None:
        super().__init__(reason)
        self.status, self.wait, self.body = status, wait, body


class Retryable(Refused):
    """A failure that is worth another try."""


@dataclass(frozen=True, slots=True)
class Pace:
    """The rest between requests to one service. All fetchers of a process keep to it together."""

    service: str
    interval_s: float
    _rest_until: ClassVar[dict[str, float]] = {}

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        while (wait := self._rest_until.get(self.service, 0) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._rest()
        try:
            yield
        finally:
            self._rest()

    def _rest(self) -> None:
        self._rest_until[self.service] = time.monotonic() + self.interval_s


class Fetcher:
    """Fetches URLs. `silence` limits each wait and `total` a whole fetch, in seconds."""

    def __init__(
        self,
        *,
        silence: float = 30.0,
        total: float = 300.0,
        tries: int = 3,
        backoff: float = 0.5,
        per_host: int = 4,
        max_bytes: int | None = None,
        pace: Pace | None = None,
        busy_statuses: Collection[int] = (),
    ) -> None:
        self._turn = pace.turn if pace else nullcontext
        self._retry_statuses = _RETRY_STATUSES.union(busy_statuses)
        self._silence = silence
        self._total = total
        self._tries = tries
        self._max_bytes = max_bytes
        self._backoff = backoff
        self._hosts = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(per_host))
        self._client: httpx2.AsyncClient | None = None

    async def fetch(self, url: str) -> Fetched | Redirect:
        import httpx2

        try:
            # The slot is kept between tries, so that a host that asks for a wait gets one.
            async with self._hosts[httpx2.URL(url).host], asyncio.timeout(self._total):
                return await self._get_with_retries(url)
        except TimeoutError:
            raise Unreadable(f"fetching it took more than {self._total:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise Unreadable(_failure(error)) from None

    async def aclose(self) -> None:
        if self._client is not None:
            await self._client.aclose()
            self._client = None

    async def _get_with_retries(self, url: str) -> Fetched | Redirect:
        for attempt in range(self._tries - 1):
            try:
                return await self._get(url)
            except Retryable as failure:
                wait = self._backoff * 2**attempt if failure.wait is None else failure.wait
                if wait > MAX_RETRY_WAIT_S:
                    raise Unreadable(f"{failure} and asks for a wait of {wait:,.0f} s") from None
                await asyncio.sleep(wait)
        return await self._get(url)

    async def _get(self, url: str) -> Fetched | Redirect:
        import httpx2
        from socksio import SOCKSError

        if self._client is None:
            if problem := system.proxy_problem():
                raise Unreadable(problem)
            self._client = httpx2.AsyncClient(
                headers={"User-Agent": "longhaul-cockpit"},
                timeout=httpx2.Timeout(self._silence, pool=None),
                follow_redirects=False,
                verify=system.tls_context(),
            )
        try:
            async with self._turn(), self._client.stream("GET", url) as response:
                return await _receive(response, self._max_bytes, self._retry_statuses)
        except httpx2.TimeoutException:
            raise Retryable(f"the server was silent for {self._silence:g} s") from None
        except (httpx2.ProxyError, SOCKSError) as error:
            raise Unreadable(_failure(error) + system.proxy_route(url)) from None
        except (httpx2.NetworkError, httpx2.RemoteProtocolError) as error:
            raise Retryable(_failure(error) + system.proxy_route(url)) from None


async def _receive(
    response: "httpx2.Response", max_bytes: int | None, retry_statuses: Collection[int]
) -> Fetched | Redirect:
    if response.next_request is not None:
        target = response.next_request.url
        if target.scheme not in ("http", "https"):
            raise Unreadable("it redirects to an address that is not http or https")
        return Redirect(str(target))
    if not response.is_success:
        status = f"{response.status_code} {response.reason_phrase}"
        reason = one_line(f"the server answered {status}", 99)
        if response.status_code in (404, 410):
            raise Gone(reason)
        failure = Retryable if response.status_code in retry_statuses else Refused
        wait = _retry_after(response.headers.get("Retry-After", ""))
        raise failure(reason, response.status_code, wait, await _error_body(response))
    check_size(int(response.headers.get("Content-Length", 0)), max_bytes)
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        check_size(len(data), max_bytes)
    return Fetched(bytes(data), response.headers.get("Content-Type", "").strip().lower())


async def _error_body(response: "httpx2.Response") -> bytes:
    import httpx2

    with suppress(httpx2.HTTPError):  # The status stands without it.
        async for chunk in response.aiter_bytes(_MAX_ERROR_BYTES):
            return chunk
    return b""


def _retry_after(value: str) -> float | None:
    if value.isdecimal():
        return float(value)
    try:
        moment = parsedate_to_datetime(value)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _failure(error: Exception) -> str:
    return f"it could not be fetched: {one_line(str(error), 200) or type(error).__name__}"
