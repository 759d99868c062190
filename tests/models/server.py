"""A stand-in model server on loopback, which speaks the OpenAI and Anthropic protocols.

    with Server(respond) as server:
        Settings(model="openai:stand-in", base_url=server.url)

`respond(seen)` returns, or is a coroutine that returns, a `Say`, a `Fail`, `CUT`, `HANG`, a string,
or a dict to be sent as JSON. `server.script` holds such answers to give first, one a request.
"""

import asyncio
import inspect
import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

CUT, HANG = object(), object()


@dataclass(frozen=True)
class Say:
    """`calls` are (tool, arguments) pairs. `input_tokens` replaces the count; 0 reports none."""

    text: str = ""
    calls: tuple = ()
    cut_off: bool = False
    input_tokens: int | None = None


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "it failed"
    code: str = "error"
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Seen:
    """A request as it arrived."""

    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """Everything that was said in it, tool results included."""
        return "\n".join(_strings([self.body.get("system"), self.body["messages"]]))

    @property
    def tokens(self):
        return len(self.text.encode()) // 4

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def source(self):
        """The piece of a source that it asks to have read, if that is what it asks."""
        found = re.search(r"<source[^\n]*>\n(.*)\n</source", self.text, re.S)
        return found and found[1]

    @property
    def questions(self):
        return re.findall(r"^(Q\d+): ", self.text.partition("<source")[0], re.M)


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([value.get("content"), value.get("text")])


def researcher(seen):
    """Quotes the first full sentence of what it reads, and cites the first notes it is given."""
    if seen.source:
        quotes = re.findall(r"[A-Z][^.\n]{20,200}\.", seen.source)[:1]
        findings = [{"quote": quote, "claim": "It bears on the question."} for quote in quotes]
        answer = "yes" if findings else ""
        return {
            "answers": [
                {"question": id, "findings": findings, "answer": answer} for id in seen.questions
            ]
        }
    if '"statements"' in seen.text:
        cited = re.findall(r"^\[(F\d+)", seen.text, re.M)[:3]
        return {"statements": [{"text": "The sources agree.", "cites": cited}], "disagreements": []}
    return {"terms": [], "operations": []}


class Server:
    """It runs on a thread of its own. `requests` are those seen; `peak` is the most at once."""

    def __init__(self, respond=researcher, *, latency=0.0, port=0):
        self.respond, self.latency, self.port = respond, latency, port
        self.script = deque()
        self.requests = []
        self.flying = self.peak = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def readings(self):
        return [seen for seen in self.requests if seen.source]

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(ready)], daemon=True)
        self._thread.start()
        assert ready.wait(30), "the stand-in did not start"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self, ready):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._talk, "127.0.0.1", self.port, backlog=1024)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        await self._closing.wait()
        server.close()

    async def _talk(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {k.lower(): v for k, _, v in (line.partition(": ") for line in lines)}
                body = json.loads(await reader.readexactly(int(headers["content-length"])))
                seen = Seen(first.split()[1], headers, body)
                answer = await self._answer(seen)
                if answer is HANG:
                    await reader.read()
                if answer in (HANG, CUT):
                    break
                writer.write(_http(seen, answer))
        writer.close()

    async def _answer(self, seen):
        self.requests.append(seen)
        self.flying += 1
        self.peak = max(self.peak, self.flying)
        try:
            answer = self.script.popleft() if self.script else self.respond(seen)
            await asyncio.sleep(self.latency)
            return await answer if inspect.isawaitable(answer) else answer
        finally:
            self.flying -= 1


def _http(seen, answer):
    """Bytes are sent as the whole body, to stand for a server that breaks the protocol."""
    status, headers = 200, {}
    if isinstance(answer, dict | str):
        answer = Say(answer if isinstance(answer, str) else json.dumps(answer))
    if isinstance(answer, Fail):
        status, headers = answer.status, answer.headers
        error = {"type": answer.code, "code": answer.code, "message": answer.message}
        answer = json.dumps({"type": "error", "error": error}).encode()
    elif isinstance(answer, Say):
        speak = _anthropic if "/messages" in seen.path else _openai
        read = seen.tokens if answer.input_tokens is None else answer.input_tokens
        written = len(answer.text) // 4 + 1 if read else 0
        reply = speak(answer, read, written) | {"id": "reply", "model": seen.body["model"]}
        answer = json.dumps(reply).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(answer)} | headers
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Stand-in\r\n{head}\r\n".encode() + answer


def _openai(say, read, written):
    calls = [
        {
            "id": f"call{number}",
            "type": "function",
            "function": {"name": tool, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for number, (tool, a) in enumerate(say.calls)
    ]
    message = {"role": "assistant", "content": say.text, "tool_calls": calls or None}
    finish = "length" if say.cut_off else "tool_calls" if calls else "stop"
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def _anthropic(say, read, written):
    calls = [
        {"type": "tool_use", "id": f"call{number}", "name": tool, "input": args}
        for number, (tool, args) in enumerate(say.calls)
    ]
    return {
        "type": "message",
        "role": "assistant",
        "content": ([{"type": "text", "text": say.text}] if say.text else []) + calls,
        "stop_reason": "max_tokens" if say.cut_off else "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": read, "output_tokens": written},
    }
