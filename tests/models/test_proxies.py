"""A proxy in the environment, for the model, for fetched sources and for the http tool.

The schemes that work are those of `httpx2.Proxy`, and the handshake is that of RFC 1928.
"""

import os
import select
import socket
import socketserver
import threading
from contextlib import aclosing, contextmanager

import pytest

from harness.core.documents import Unreadable
from harness.core.errors import CockpitError
from harness.core.settings import Settings
from harness.models.probe import probe
from harness.sources.fetch import Fetcher
from tests.gate.driver import Task, call
from tests.gate.service import Service

HOSTED = Settings(model="openai:stand-in", base_url="http://models.test")  # Only a proxy sees it.


class Socks(socketserver.BaseRequestHandler):
    """Notes the host that is asked for, and connects to the test's own server whatever it is."""

    def handle(self):
        client = self.request
        client.recv(99)
        if self.server.refusal:
            client.sendall(self.server.refusal)
            return
        client.sendall(b"\x05\x00")
        self.server.hosts.append(client.recv(999)[5:-2].decode())
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(("127.0.0.1", self.server.target)) as target:
            while True:
                sender = select.select([client, target], [], [])[0][0]
                if not (data := sender.recv(65536)):
                    return
                (target if sender is client else client).sendall(data)


@contextmanager
def socks_proxy(target=None, refusal=None):
    """It leads to the loopback port `target`. With a `refusal`, it only sends that."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.target, proxy.refusal, proxy.hosts = target, refusal, []
        proxy.daemon_threads = True
        proxy.address = f"127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(params=["unknown scheme", "down", "not socks", "refuses"])
def cause(request, monkeypatch):
    """Set a proxy that cannot work, and return what the error must say."""
    with socks_proxy() as gone:
        pass
    refusal = b"\x05\xff" if request.param == "refuses" else b"HTTP/1.1 400 Bad Request\r\n\r\n"
    with socks_proxy(refusal=refusal) as other:
        if request.param == "unknown scheme":
            monkeypatch.setenv("ALL_PROXY", f"socks://me:hunter2@{other.address}")
            yield "ALL_PROXY names a socks:// proxy, which cannot be used; write socks5://"
        else:
            proxy = gone if request.param == "down" else other
            monkeypatch.setenv("ALL_PROXY", f"socks5://me:hunter2@{proxy.address}")
            yield "through the proxy in ALL_PROXY"


async def test_a_hosted_model_is_reached_through_socks(server, monkeypatch):
    with socks_proxy(server.port) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5h://{proxy.address}")
        await probe(HOSTED)
    assert set(proxy.hosts) == {"models.test"}
    assert server.requests


async def test_a_local_model_is_reached_past_any_proxy(server, cause):
    await probe(Settings(model="openai:stand-in", base_url=server.url))
    assert server.requests


async def test_a_model_names_the_proxy_that_fails(cause):
    with pytest.raises(CockpitError, match=cause) as raised:
        await probe(HOSTED)
    assert "hunter2" not in str(raised.value)


def test_a_proxy_set_after_planning_blocks_the_run_and_fails_no_source(research, monkeypatch):
    run = research(base_url=HOSTED.base_url)
    with socks_proxy() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks4://{proxy.address}")
        end = run.finish()
    assert (end.status, end.counts["pending"], end.tokens) == ("blocked", 1, 0)
    assert "ALL_PROXY names a socks4:// proxy" in end.reason


async def test_a_fetch_names_the_proxy_that_fails(cause):
    with Service() as service, pytest.raises(Unreadable, match=cause):
        async with aclosing(Fetcher(tries=1)) as fetcher:
            await fetcher.fetch(service.url)


def test_the_http_tool_names_the_proxy_that_fails(cause, tmp_path):
    task = Task(tmp_path)
    with Service() as service:
        task.do(call("http", method="GET", url=service.url), goal=f"Look at {service.url}")
    assert cause in task.outputs[0]
