"""Trying an agent out: it is started as for a step, in an empty project, and is sent no prompt."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import acp
from acp.schema import InitializeResponse, NewSessionResponse
from pydantic import ValidationError

from harness.core.errors import CockpitError
from harness.core.text import one_line
from harness.task.agent.client import CAPABILITIES
from harness.task.agent.wire import Wire
from harness.tools import sandbox
from harness.tools.agent.catalog import Agent
from harness.tools.agent.process import started
from harness.tools.project import Project
from harness.tools.view import View

TIMEOUT_S = 60
_LOGIN_REQUIRED = acp.RequestError.auth_required().code


@dataclass(frozen=True, slots=True)
class Handshake:
    """What an agent says of itself. `needs_login` is set if it would open no session."""

    title: str
    supports: list[str]
    modes: list[str]
    needs_login: bool


async def shake_hands(agent: Agent) -> Handshake:
    """Start the agent and open a session. Raises `CockpitError` if it does not answer rightly."""
    with TemporaryDirectory(prefix="cockpit-doctor-") as temporary:
        folder = Path(temporary).resolve()
        root, run_folder = folder / "project", folder / "run"
        view = View(Project(root, (), ()), folder / "view", folder, mounted=not sandbox.problem())
        root.mkdir()
        view.path.mkdir()
        async with started(agent, view, root, run_folder) as process:
            wire = Wire(process)
            try:
                return await asyncio.wait_for(_greet(agent, wire, process.cwd), TIMEOUT_S)
            except TimeoutError:
                fault = f"did not answer in {TIMEOUT_S} s"
            except ConnectionError:
                fault = str(wire.fault or "ended before it answered")
            except acp.RequestError as error:
                fault = f"answered with an error: {error} {error.data or ''}"
            except ValidationError:
                fault = "does not speak the Agent Client Protocol"
    last_words = f"; it said: {process.errors()[-300:]}" if process.errors() else ""
    raise CockpitError(one_line(f"{agent.name} {fault}{last_words}", 600))


async def _greet(agent: Agent, wire: Wire, cwd: Path) -> Handshake:
    client: Any = _Listener()
    connection = acp.connect_to_agent(client, wire)
    try:
        greeting = await connection.initialize(acp.PROTOCOL_VERSION, CAPABILITIES)
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            versions = f"{greeting.protocol_version}, not {acp.PROTOCOL_VERSION}"
            raise CockpitError(f"{agent.name} speaks version {versions} of the protocol")
        info = greeting.agent_info
        title = f"{info.name} {info.version}" if info else agent.name
        try:
            session = await connection.new_session(str(cwd))
        except acp.RequestError as error:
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


def _supports(greeting: InitializeResponse) -> list[str]:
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


def _modes(session: NewSessionResponse) -> list[str]:
    return [mode.id for mode in session.modes.available_modes] if session.modes else []
