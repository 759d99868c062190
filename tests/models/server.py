"""A stand-in model server on loopback: OpenAI Chat, OpenAI Responses and Anthropic Messages.

    with Server(respond) as server:
        Settings(model="openai:stand-in", base_url=server.url)

`respond(seen)` returns, or is a coroutine that returns, a `Say`, a `Fail`, `CUT`, `HANG`, a string,
or a dict to be sent as JSON. `server.script` holds such answers to give first, one a request.

A model that is listed in `stand_in/catalog.py` refuses what the real one refuses, reasons, caches
and is billed. Any other name gets a plain compatible server, which is free and has no cache.

It also has the batch services of Anthropic, OpenAI and Gemini: see `stand_in/batches/jobs.py`.
"""

import asyncio
import inspect
import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import replace

from tests.models.stand_in import chat, gemini, messages, responses, streams
from tests.models.stand_in.batches import routes
from tests.models.stand_in.batches.jobs import Batches
from tests.models.stand_in.cache import Cache
from tests.models.stand_in.catalog import THREE_EFFORTS, Rules, rules_for
from tests.models.stand_in.exchange import BadRequestError, Fail, Raw, Say, Seen, digest
from tests.models.stand_in.generation import Usage, generate

__all__ = ["CUT", "HANG", "Fail", "Say", "Seen", "Server", "answers", "item", "researcher"]

CUT, HANG = object(), object()
PROTOCOLS = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}


def item(value, *cites, **more):
    """One item of a reading's reply. `more` may give its caveat, its working or its fields."""
    return {"cites": list(cites), "working": "", "value": value, "caveat": "", "near": False} | more


def answers(**items):
    """A reading's reply, as in `answers(Q1=[item("yes", 3)], Q2=[])`."""
    return {"answers": [{"question": id, "items": given} for id, given in items.items()]}


def researcher(seen):
    """Cites the first full sentence of what it reads, and the first notes that it is given."""
    if seen.source:
        full = [n for n, words in seen.passages.items() if re.search(r"[A-Z][^.]{20,}\.", words)]
        return answers(**{id: [item("yes", n) for n in full[:1]] for id in seen.questions})
    if '"statements"' in seen.text:
        cited = re.findall(r"^\[(F\d+)", seen.text, re.M)[:3]
        return {"statements": [{"text": "The sources agree.", "cites": cited}], "disagreements": []}
    return {"terms": [], "operations": []}


class Server:
    """It runs on a thread of its own.

    `requests` are those seen, `refusals` say why any broke a rule, `usage` has the tokens of each
    reply, and `peak` is the most requests at once. `aliases` maps made-up names to real models.
    The plain server thinks before it answers if `reasons` is set. It insists on one system message
    and on alternating roles unless `strict_template` is turned off.
    """

    def __init__(
        self,
        respond=researcher,
        *,
        latency=0.0,
        port=0,
        aliases=(),
        reasons=False,
        strict_template=True,
    ):
        self.respond, self.latency, self.port = respond, latency, port
        self.aliases, self.reasons, self.strict_template = dict(aliases), reasons, strict_template
        self.script = deque()
        self.requests, self.refusals, self.usage = [], [], []
        self.flying = self.peak = 0
        self.batches = Batches(self._answer)
        self.ollama_window, self._loaded = None, []
        self._cache = Cache()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def readings(self):
        return [seen for seen in self.requests if seen.source]

    @property
    def bill(self):
        """What the provider would charge for the replies so far, in US dollars."""
        return sum(usage.cost for usage in self.usage)

    @property
    def cache_share(self):
        """The share of all input tokens that were read from the cache."""
        read = sum(usage.cache_read for usage in self.usage)
        return read / sum(usage.input for usage in self.usage)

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
        self.batches.loop = self._loop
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
                data = await reader.readexactly(int(headers.get("content-length", 0)))
                call = routes.Call(*first.split()[:2], headers, data)
                if call.is_for_batches:
                    answer = await routes.answer(call, self.batches, self.refusals)
                else:
                    answer = await self._answer(
                        Seen(call.target, headers, json.loads(data or "{}"))
                    )
                if answer is HANG:
                    await reader.read()
                if answer in (HANG, CUT):
                    break
                writer.write(_http(answer))
        writer.close()

    def _as_ollama(self, seen):
        """Ollama's own API, if there is an `ollama_window`. It lists a model once it is loaded."""
        if not self.ollama_window:
            return Fail(404)
        if seen.path == "/api/generate":
            name = seen.body["model"] + ("" if ":" in seen.body["model"] else ":latest")
            self._loaded = [{"name": name, "context_length": self.ollama_window}]
            return b'{"done": true}'
        other = {"name": "other:latest", "context_length": 2048}
        return json.dumps({"models": [other, *self._loaded]}).encode()

    async def _answer(self, seen):
        if seen.path in ("/api/generate", "/api/ps"):
            return self._as_ollama(seen)
        self.requests.append(seen)
        rules = self._rules(seen)
        try:
            prompt = _read(seen, rules)
        except BadRequestError as error:
            self.refusals.append(str(error))
            return Fail(error.status, str(error), "invalid_request_error")
        answer = await self._scripted_answer(seen)
        if isinstance(answer, dict | str):
            answer = Say(answer if isinstance(answer, str) else json.dumps(answer))
        if isinstance(answer, Say):
            reply = self._reply(seen, rules, prompt, answer)
            return streams.events(seen.path, seen.body, reply) or json.dumps(reply).encode()
        return answer

    def _rules(self, seen):
        name = seen.model
        if real := rules_for(self.aliases.get(name, name), seen.protocol):
            return real
        plain = Rules(strict_template=self.strict_template)
        if self.reasons:
            return replace(plain, efforts=("none", *THREE_EFFORTS), default_effort="medium")
        return plain

    async def _scripted_answer(self, seen):
        self.flying += 1
        self.peak = max(self.peak, self.flying)
        try:
            answer = self.script.popleft() if self.script else self.respond(seen)
            await asyncio.sleep(self.latency)
            return await answer if inspect.isawaitable(answer) else answer
        finally:
            self.flying -= 1

    def _reply(self, seen, rules, prompt, say):
        """Count and bill an answer, and return it in the words of the protocol."""
        protocol = PROTOCOLS[seen.protocol]
        say, usage = generate(say, prompt)
        if rules.hosted:
            read, written = protocol.use_cache(self._cache, seen.model, prompt, rules)
            usage = replace(
                usage,
                input=prompt.tokens,
                cache_read=read,
                cache_write=written,
                one_hour_cache=prompt.one_hour_cache,
                prices=rules.prices,
                batched=seen.batched,
            )
        else:
            usage = replace(usage, input=seen.tokens)
        self.usage.append(usage)
        if say.input_tokens == 0:
            usage = Usage()
        elif say.input_tokens:
            usage = Usage(say.input_tokens, output=usage.output, reasoning=usage.reasoning)
        id = digest(seen.body, len(self.usage))
        return protocol.write(say, usage, id, seen.body, rules)


def _read(seen, rules):
    """The prompt of a request. Raises `BadRequestError` if the request breaks a rule."""
    prompt = PROTOCOLS[seen.protocol].read(seen.body, rules)
    if rules.window and prompt.tokens > rules.window:
        if seen.protocol == "messages":
            raise BadRequestError(
                f"prompt is too long: {prompt.tokens} tokens > {rules.window} maximum"
            )
        raise BadRequestError("Your input exceeds the context window of this model.")
    return prompt


def _http(answer):
    """Bytes are sent as the whole body, so a test can stand for a server that breaks protocol."""
    status, headers = 200, {}
    if isinstance(answer, list):
        headers, answer = {"Content-Type": "text/event-stream"}, b"".join(answer)
    if isinstance(answer, Raw):
        answer, headers = answer.body, answer.headers
    elif isinstance(answer, Fail):
        status, headers = answer.status, answer.headers
        error = {"type": answer.code, "code": answer.code, "message": answer.message}
        answer = json.dumps({"type": "error", "error": error}).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(answer)} | headers
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Stand-in\r\n{head}\r\n".encode() + answer
