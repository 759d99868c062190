"""Fetching from a loopback server."""

import asyncio
import gzip
from contextlib import AsyncExitStack, suppress

import pytest

from harness.core.documents import Unreadable
from harness.sources.fetch import Fetched, Fetcher, Redirect


def reply(status, *headers, body=b""):
    lines = (f"HTTP/1.1 {status}", "Connection: close", *headers, "", "")
    return "\r\n".join(lines).encode() + body


OK = reply("200 OK", "Content-Type: Text/HTML; charset=utf-8", body=b"hello")


class Site:
    """Gives its replies in turn, and the last one from then on. A reply may be a coroutine."""

    def __init__(self, replies):
        self.replies = replies
        self.requests = 0

    async def answer(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        answer = self.replies[min(self.requests, len(self.replies) - 1)]
        self.requests += 1
        with suppress(ConnectionError):
            writer.write(await answer(reader) if callable(answer) else answer)
        writer.close()

    async def fetch(self):
        return await self.fetcher.fetch(f"{self.url}/a/b")


@pytest.fixture
async def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    async with AsyncExitStack() as stack:

        async def serve(*replies, **limits):
            site = Site(replies)
            server = await asyncio.start_server(site.answer, "127.0.0.1", 0)
            stack.callback(server.close)
            site.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            site.fetcher = Fetcher(**{"backoff": 0} | limits)
            stack.push_async_callback(site.fetcher.aclose)
            return site

        yield serve


async def test_passing_failures_are_retried(serve):
    site = await serve(reply("503 Busy"), reply("200 OK", "Content-Length: 9", body=b"cut"), OK)
    assert await site.fetch() == Fetched(b"hello", "text/html; charset=utf-8")


@pytest.mark.parametrize("when", ["0", "Sun, 06 Nov 1994 08:49:37 GMT"])
async def test_retry_after_replaces_the_backoff(serve, when):
    site = await serve(reply("429 Slow", f"Retry-After: {when}"), OK, backoff=600)
    assert (await site.fetch()).data == b"hello"


async def test_a_redirect_is_handed_back_unfollowed(serve):
    site = await serve(reply("302 Found", "Location: ../c?d"))
    assert await site.fetch() == Redirect(f"{site.url}/c?d")
    assert site.requests == 1


@pytest.mark.parametrize(
    ("answer", "reason", "requests"),
    [
        (reply("404 Not Found"), "the server answered 404 Not Found", 1),
        (reply("500 Oops"), "the server answered 500 Oops", 3),
        (reply("429 Slow", "Retry-After: 3600"), "asks for a wait of 3,600 s", 1),
        (reply("302 Found", "Location: file:///nothing"), "not http or https", 1),
        (reply("200 OK", "Content-Length: 9000000000"), "larger than 500 MB", 1),
        (b"", "it could not be fetched", 3),
    ],
)
async def test_a_failure_gives_its_reason(serve, answer, reason, requests):
    site = await serve(answer)
    with pytest.raises(Unreadable, match=reason):
        await site.fetch()
    assert site.requests == requests


async def test_the_size_limit_holds_for_what_is_unpacked(serve, monkeypatch):
    monkeypatch.setattr("harness.sources.limits.MAX_BYTES", 1_000_000)
    packed = gzip.compress(bytes(2_000_000))
    site = await serve(reply("200 OK", "Content-Encoding: gzip", body=packed))
    with pytest.raises(Unreadable, match="larger than 1 MB"):
        await site.fetch()


@pytest.mark.parametrize(("limit", "reason"), [("silence", "silent for"), ("total", "more than")])
async def test_a_silent_server_runs_out_of_time(serve, limit, reason):
    site = await serve(lambda reader: reader.read(), **{limit: 0.1})
    with pytest.raises(Unreadable, match=f"{reason} 0.1 s"):
        await site.fetch()


async def test_a_host_gets_only_so_many_requests_at_once(serve):
    pair, arrived = asyncio.Barrier(2), []

    async def in_pairs(reader):
        await pair.wait()
        arrived.append(site.requests - sum(fetch.done() for fetch in fetches))
        return OK

    site = await serve(in_pairs, per_host=2)
    fetches = [asyncio.create_task(site.fetch()) for _ in range(8)]
    await asyncio.gather(*fetches)
    assert max(arrived) == 2


async def test_a_malformed_url_is_unreadable():
    with pytest.raises(Unreadable, match="Invalid port"):
        await Fetcher().fetch("http://127.0.0.1:port/")
