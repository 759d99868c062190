"""One session with an agent: opening it, prompting, waiting within time limits, and cancelling."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from harness.core import clock
from harness.core.current import Current
from harness.core.states import Parked
from harness.core.text import one_line
from harness.task import redaction
from harness.task.agent.client import CAPABILITIES, Client, Request
from harness.task.agent.errors import AgentFault, explained
from harness.task.agent.wire import Wire
from harness.tools.agent.catalog import Agent
from harness.tools.agent.process import AgentProcess

# `--timeout` is for one command or call, and a turn of an agent's is many of them.
SILENCE_TIMEOUTS = 5
TURN_TIMEOUTS = 30
GRACE_S = 2.0
_POLL_S = 0.1
T = TypeVar("T")


class Session:
    """Time counts only inside `open` and `next_event`, so never while a request is being judged."""

    def __init__(
        self, agent: Agent, process: AgentProcess, client: Client, current: Current
    ) -> None:
        self._agent, self._process, self._current = agent, process, current
        self.client, self.reporter = client, client.reporter
        self._wire = Wire(process)
        self._connection = acp.connect_to_agent(cast(acp.Client, self.client), self._wire)
        self._exit = asyncio.ensure_future(process.wait())
        self._id = ""
        self._prompt: asyncio.Task[schema.PromptResponse] | None = None
        self._worked_s = 0.0

    @property
    def is_prompted(self) -> bool:
        """Whether a prompt has been sent whose end `next_event` has yet to return."""
        return self._prompt is not None

    async def open(self) -> None:
        opening = asyncio.ensure_future(self._explaining(self._shake_hands()))
        timeout = self._current.settings.timeout
        deadline = clock.now() + timeout
        try:
            while not opening.done():
                if clock.now() > deadline:
                    raise AgentFault(f"opened no session within {timeout:g} s (--timeout)")
                await self._wait_briefly(opening)
        finally:
            opening.cancel()
        opening.result()

    def prompt(self, text: str) -> None:
        self.reporter.check_budget()
        self._wire.reset_limits()
        self._worked_s, self.client.over_budget = 0.0, None
        block = schema.TextContentBlock(type="text", text=text)
        sent = self._connection.prompt(session_id=self._id, prompt=[block])
        self._prompt = asyncio.ensure_future(self._explaining(sent))

    async def next_event(self) -> Request | schema.PromptResponse:
        """Wait for the agent's next request, or else for the end of the prompt."""
        assert self._prompt is not None
        client, since = self.client, clock.now()
        client.has_requests.clear()
        asked = asyncio.ensure_future(client.has_requests.wait())
        try:
            while not client.requests and not self._prompt.done():
                self._check_time(since)
                await self._wait_briefly(self._prompt, asked)
                await self._check_budget(self._prompt)
        finally:
            asked.cancel()
            self._worked_s += clock.now() - since
        if client.requests and not (self._prompt.done() and self._prompt.exception()):
            return client.requests.popleft()
        response, self._prompt = self._prompt.result(), None
        self.reporter.prompt_ended(response)
        return response

    def last_errors(self, characters: int) -> str:
        """The end of the agent's error output, on one line."""
        errors = one_line(redaction.text(self._process.errors()))
        return errors if len(errors) <= characters else "…" + errors[-characters:]

    async def close(self) -> None:
        """Cancel the prompt, if one is under way, and give the agent a moment to wind it up."""
        if prompt := self._prompt:
            with suppress(Exception):  # Whatever the agent makes of it, it is ended next.
                async with asyncio.timeout(GRACE_S):
                    if not prompt.done():
                        await self._connection.cancel(session_id=self._id)
                        self.client.cancel_requests()
                    self.reporter.prompt_ended(await prompt)
            prompt.cancel()
        self._exit.cancel()
        await self._connection.close()
        self.reporter.flush()

    async def _shake_hands(self) -> None:
        connection = self._connection
        hello = await connection.initialize(acp.PROTOCOL_VERSION, CAPABILITIES)
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            versions = f"{hello.protocol_version} of the protocol, and not {acp.PROTOCOL_VERSION}"
            raise AgentFault(f"speaks version {versions}")
        session = await connection.new_session(cwd=str(self._process.cwd), mcp_servers=[])
        self._id = session.session_id
        if self._agent.mode:
            await connection.set_session_mode(session_id=self._id, mode_id=self._agent.mode)

    async def _explaining(self, call: Awaitable[T]) -> T:
        """Await a call to the agent, and turn its failure into an `AgentFault` or a `Halt`."""
        try:
            return await call
        except acp.RequestError as error:
            raise explained(error, self._agent) from None
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "result"
            value = "missing" if first["type"] == "missing" else one_line(repr(first["input"]), 60)
            raise AgentFault(f"sent an answer that makes no sense ({field} is {value})") from None
        except ConnectionError:
            raise self._wire.fault or await self._why_gone() from None

    async def _why_gone(self) -> AgentFault:
        await asyncio.wait([self._exit], timeout=GRACE_S)
        if self._exit.done():
            return AgentFault(f"ended with exit code {self._exit.result()}")
        return AgentFault("broke off the connection")

    async def _wait_briefly(self, call: asyncio.Future[Any], *others: asyncio.Future[Any]) -> None:
        if self._current.ending:
            raise Parked("the run is ending")
        await asyncio.wait([call, *others], timeout=_POLL_S, return_when=asyncio.FIRST_COMPLETED)
        if self._exit.done():  # A child of the agent's may hold its output open.
            await asyncio.wait([call], timeout=GRACE_S)
            if not call.done():
                raise await self._why_gone()

    def _check_time(self, since: float) -> None:
        now, timeout = clock.now(), self._current.settings.timeout
        if now - max(since, self._wire.last_heard) > (limit := SILENCE_TIMEOUTS * timeout):
            raise AgentFault(f"was silent for {limit:g} s ({SILENCE_TIMEOUTS} times --timeout)")
        if self._worked_s + now - since > (limit := TURN_TIMEOUTS * timeout):
            raise AgentFault(f"took over {limit:g} s for a turn ({TURN_TIMEOUTS} times --timeout)")

    async def _check_budget(self, prompt: asyncio.Future[T]) -> None:
        """Halt once the budget is spent. Agents often report just before they end, so wait."""
        if self.client.over_budget:
            await asyncio.wait([prompt], timeout=GRACE_S)
            if not prompt.done():
                raise self.client.over_budget
