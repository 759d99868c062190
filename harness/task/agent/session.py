"""One session with an agent: opening it, prompting, waiting within time limits, and cancelling."""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import acp
from acp import RequestError, schema
from acp.client.connection import ClientSideConnection
from pydantic import ValidationError

from harness.changes.view import Project, View
from harness.core import system
from harness.core.current import Current
from harness.core.errors import CockpitError
from harness.core.states import Cause, Ending, Halt, Parked, Status
from harness.core.text import one_line
from harness.models.resets import seconds_until_reset
from harness.models.waiting import Outage
from harness.task import calls
from harness.task.agent.program import Agent, AgentProcess, started
from harness.task.agent.requests import CAPABILITIES, Client, Request
from harness.tools import sandbox

# The protocol has a code for a login, and none for a limit. Gemini gives HTTP statuses as codes.
_LOGIN_REQUIRED = RequestError.auth_required().code
_LOGIN_CODES = (_LOGIN_REQUIRED, 401)
_LIMIT_CODE = 429
# In an error's data, Claude has `authentication_failed`, `rate_limit` or `billing_error`, and Codex
# `usageLimitExceeded`. Others pass on their provider's message.
_LOGIN_WORDS = re.compile(r"authentication_failed|invalid (x-)?api.key", re.IGNORECASE)
_CREDIT_WORDS = re.compile(r"insufficient_quota|billing_error|credit balance", re.IGNORECASE)
_LIMIT_WORDS = re.compile(r"(usage|rate).?limit|hit your [\w ]*limit|\bquota\b", re.IGNORECASE)
_OVERLOAD_WORDS = re.compile(r"overloaded|service unavailable", re.IGNORECASE)

# Both are for one prompt. An hour of words, streamed one at a time, takes about half of the first.
MAX_MESSAGES = 500_000
MAX_BYTES = 256 << 20
_MAX_GREETING_LINES = 100

# The SDK logs a traceback for each update of a kind that it does not know. Those can be ignored.
logging.getLogger("acp").addHandler(logging.NullHandler())

# `--timeout` is for one command or call, and a turn of an agent's is many of them.
SILENCE_TIMEOUTS = 5
TURN_TIMEOUTS = 30
GRACE_S = 2.0
HANDSHAKE_TIMEOUT_S = 60
_POLL_S = 0.1

T = TypeVar("T")


class AgentFault(CockpitError):
    """The agent has crashed, hung or broken the protocol. The message follows its name."""


class Unavailable(Halt):
    """The agent refuses for now, so the step waits."""

    def __init__(self, outage: Outage) -> None:
        super().__init__(outage.halt("resume once that has passed").ending)
        self.outage = outage


class Wire:
    """The SDK's `Transport`. At a `fault` it ends the stream, which fails the open request."""

    def __init__(self, process: AgentProcess) -> None:
        self._process = process
        self._messages = self._bytes = 0
        self._greeting_lines_left = _MAX_GREETING_LINES
        self.fault: AgentFault | None = None
        self.last_heard = system.now()

    def reset_limits(self) -> None:
        self._messages = self._bytes = 0

    async def send(self, message: dict[str, Any]) -> None:
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        await self._process.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        try:
            while line := await self._read_line():
                if message := self._parse(line):
                    return message
        except AgentFault as fault:
            self.fault = fault
        return None

    async def close(self) -> None:
        """Nothing to do: the pipes are closed with the process."""

    async def _read_line(self) -> bytes:
        await asyncio.sleep(0)  # Reading from a full buffer would never let the others run.
        try:
            line = await self._process.stdout.readline()
        except ValueError:
            raise AgentFault("flooded its output with a line that is too long") from None
        self.last_heard = system.now()
        self._messages += 1
        self._bytes += len(line)
        if self._messages > MAX_MESSAGES or self._bytes > MAX_BYTES:
            limit = f"{MAX_MESSAGES:,} messages or {MAX_BYTES >> 20} MB"
            raise AgentFault(f"flooded its output with over {limit} in one turn")
        return line

    def _parse(self, line: bytes) -> dict[str, Any] | None:
        """The line's message. Blank lines have none, nor has a banner before the first one."""
        if not line.strip():
            return None
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if isinstance(message, dict) and ("method" in message or "id" in message):
            self._greeting_lines_left = 0
            return message
        if self._greeting_lines_left:
            self._greeting_lines_left -= 1
            return None
        shown = one_line(calls.redact_text(line[:2_000].decode(errors="replace")), 60)
        raise AgentFault(f"sent what is not a message of the protocol ({shown})")


class Session:
    """The connection to one running agent.

    Time counts only inside `open` and `next_event`, so never while a request is being judged.
    """

    def __init__(
        self, agent: Agent, process: AgentProcess, client: Client, current: Current
    ) -> None:
        self._agent, self._process, self._current = agent, process, current
        self.name = agent.name
        self.client, self.reporter = client, client.reporter
        self._wire = Wire(process)
        self._connection = acp.connect_to_agent(cast(acp.Client, self.client), self._wire)
        self._exit = asyncio.ensure_future(process.wait())
        self._id = ""
        self._greeting: schema.InitializeResponse | None = None  # It outlasts a refused session.
        self._prompt: asyncio.Task[schema.PromptResponse] | None = None
        self._worked_s = 0.0

    @property
    def is_prompted(self) -> bool:
        """Whether a prompt has been sent whose end `next_event` has yet to return."""
        return self._prompt is not None

    async def open(self) -> None:
        opening = asyncio.ensure_future(self._translating_errors(self._open_session()))
        timeout = self._current.settings.timeout
        deadline = system.now() + timeout
        try:
            while not opening.done():
                if system.now() > deadline:
                    raise AgentFault(f"opened no session within {timeout:g} s (--timeout)")
                await self._wait_briefly(opening)
        finally:
            opening.cancel()
        opening.result()

    def prompt(self, text: str) -> None:
        self.reporter.meter.check_budget()
        self._wire.reset_limits()
        self._worked_s, self.client.over_budget = 0.0, None
        block = schema.TextContentBlock(type="text", text=text)
        sent = self._connection.prompt(session_id=self._id, prompt=[block])
        self._prompt = asyncio.ensure_future(self._translating_errors(sent))

    async def next_event(self) -> Request | schema.PromptResponse:
        """Wait for the agent's next request, or else for the end of the prompt."""
        assert self._prompt is not None
        client, since = self.client, system.now()
        client.has_requests.clear()
        asked = asyncio.ensure_future(client.has_requests.wait())
        try:
            while not client.requests and not self._prompt.done():
                self._check_time(since)
                await self._wait_briefly(self._prompt, asked)
                await self._check_budget(self._prompt)
        finally:
            asked.cancel()
            self._worked_s += system.now() - since
        if client.requests and not (self._prompt.done() and self._prompt.exception()):
            return client.requests.popleft()
        ended, self._prompt = self._prompt, None
        if ended.exception():
            client.cancel_requests()
            client.requests.clear()
        response = ended.result()
        self.reporter.prompt_ended(response)
        return response

    def last_errors(self, characters: int) -> str:
        """The end of the agent's error output, on one line."""
        errors = one_line(calls.redact_text(self._process.errors()))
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

    async def _open_session(self) -> None:
        connection = self._connection
        self._greeting = self._greeting or await _initialize(connection)
        session = await connection.new_session(cwd=str(self._process.cwd), mcp_servers=[])
        self._id = session.session_id
        if self._agent.mode:
            await connection.set_session_mode(session_id=self._id, mode_id=self._agent.mode)

    async def _translating_errors(self, call: Awaitable[T]) -> T:
        """Await a call to the agent, and turn its failure into an `AgentFault` or a `Halt`."""
        try:
            return await call
        except RequestError as error:
            raise _translated(error, self._agent) from None
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "result"
            value = "missing" if first["type"] == "missing" else one_line(repr(first["input"]), 60)
            raise AgentFault(f"sent an answer that makes no sense ({field} is {value})") from None
        except ConnectionError:
            raise self._wire.fault or await self._disconnection_fault() from None

    async def _disconnection_fault(self) -> AgentFault:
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
                raise await self._disconnection_fault()

    def _check_time(self, since: float) -> None:
        now, timeout = system.now(), self._current.settings.timeout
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


async def _initialize(connection: ClientSideConnection) -> schema.InitializeResponse:
    greeting = await connection.initialize(acp.PROTOCOL_VERSION, CAPABILITIES)
    if greeting.protocol_version != acp.PROTOCOL_VERSION:
        versions = f"{greeting.protocol_version} of the protocol, and not {acp.PROTOCOL_VERSION}"
        raise AgentFault(f"speaks version {versions}")
    return greeting


def _translated(error: RequestError, agent: Agent) -> Halt | AgentFault:
    """Return what to raise when the agent answers a request with this error."""
    data = error.data if isinstance(error.data, dict) else {}
    cause = data.get("message") or data.get("details")
    said = one_line(calls.redact_text(f"{error}: {cause}" if cause else str(error)), 200)
    whole = f"{error} {error.data}"
    resets_in = seconds_until_reset(whole)
    if _CREDIT_WORDS.search(whole) and not resets_in:
        reason = f"{agent.name} is out of credit ({said}); add some, then resume"
    elif error.code == _LIMIT_CODE or _LIMIT_WORDS.search(whole) or _CREDIT_WORDS.search(whole):
        reason = f"the usage limit is reached ({said})"
        return Unavailable(Outage(agent.name, Cause.USAGE_LIMIT, reason, resets_in))
    elif _OVERLOAD_WORDS.search(whole):
        return Unavailable(Outage(agent.name, Cause.OUTAGE, said, resets_in))
    elif error.code in _LOGIN_CODES or _LOGIN_WORDS.search(whole):
        how = f"run `{agent.login}`" if agent.login else "log in to it"
        reason = f"{agent.name} needs a login ({said}); {how}, then resume"
    else:
        return AgentFault(f"answered with an error ({said})")
    return Halt(Ending(Status.BLOCKED, reason))


@dataclass(frozen=True, slots=True)
class Handshake:
    """What an agent says of itself. `needs_login` is set if it would open no session."""

    title: str
    supports: list[str]
    modes: list[str]
    needs_login: bool


async def shake_hands(agent: Agent) -> Handshake:
    """Try the agent for `cockpit doctor`. Raises `CockpitError` if it cannot open a session."""
    with TemporaryDirectory(prefix="cockpit-doctor-") as temporary:
        folder = Path(temporary).resolve()
        root, run_folder = folder / "project", folder / "run"
        view = View(Project(root, (), ()), folder / "view", folder, mounted=not sandbox.problem())
        root.mkdir()
        view.path.mkdir()
        async with started(agent, view, root, run_folder) as process:
            wire = Wire(process)
            try:
                return await asyncio.wait_for(_greet(agent, wire, process.cwd), HANDSHAKE_TIMEOUT_S)
            except TimeoutError:
                fault = f"did not answer in {HANDSHAKE_TIMEOUT_S} s"
            except AgentFault as error:
                fault = str(error)
            except ConnectionError:
                fault = str(wire.fault or "ended before it answered")
            except RequestError as error:
                fault = f"answered with an error: {error} {error.data or ''}"
            except ValidationError:
                fault = "does not speak the Agent Client Protocol"
    last_words = f"; it said: {process.errors()[-300:]}" if process.errors() else ""
    raise CockpitError(one_line(f"{agent.name} {fault}{last_words}", 600))


async def _greet(agent: Agent, wire: Wire, cwd: Path) -> Handshake:
    client: Any = _Listener()
    connection = acp.connect_to_agent(client, wire)
    try:
        greeting = await _initialize(connection)
        info = greeting.agent_info
        title = f"{info.name} {info.version}" if info else agent.name
        try:
            session = await connection.new_session(str(cwd))
        except RequestError as error:
            if error.code != _LOGIN_REQUIRED:
                raise
            return Handshake(title, _supports(greeting), [], needs_login=True)
        return Handshake(title, _supports(greeting), _modes(session), needs_login=False)
    finally:
        await connection.close()


class _Listener:
    """A client that offers nothing, and lets the agent's updates pass."""

    async def session_update(self, *_: Any, **__: Any) -> None:
        return


def _supports(greeting: schema.InitializeResponse) -> list[str]:
    can = greeting.agent_capabilities
    if can is None:
        return []
    prompts, servers = can.prompt_capabilities, can.mcp_capabilities
    abilities = {
        "loading a session": can.load_session,
        "images": prompts and prompts.image,
        "audio": prompts and prompts.audio,
        "embedded files": prompts and prompts.embedded_context,
        "MCP over HTTP": servers and servers.http,
    }
    return [name for name, has in abilities.items() if has]


def _modes(session: schema.NewSessionResponse) -> list[str]:
    return [mode.id for mode in session.modes.available_modes] if session.modes else []
