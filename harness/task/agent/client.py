"""What an agent may ask of the cockpit. Each request waits in a queue, as a proposal."""

import asyncio
import json
import os
import shlex
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import RequestError, schema

from harness.core.states import Halt
from harness.core.text import one_line
from harness.gate.wording import plain_reason
from harness.journal.turns import Turn
from harness.task.agent import tools
from harness.task.agent.reporter import Reporter
from harness.task.agent.terminals import Terminals
from harness.task.proposer import Propose
from harness.tools.agent.catalog import Agent, Quirk
from harness.tools.base import cut

# An agent has the view's files at hand, so `fs/*` and `terminal/*` are served but not offered.
# Offered `fs/*`, Gemini cannot make a new file, as it misreads the answer "not found".
CAPABILITIES = schema.ClientCapabilities()
_PATH_FIELDS = ("path", "file_path", "filePath", "filepath", "dir_path", "notebook_path")
_REFUSED = -32003  # One of the codes that JSON-RPC leaves to applications.


@dataclass(frozen=True, slots=True)
class Request:
    """Something that the agent waits for. `answer` takes the turn, once that has its result."""

    proposal: Propose
    answer: asyncio.Future[Turn | None]


class Client(Terminals):
    """The SDK's `Client`. `cwd` is the project's path, as the agent sees it."""

    def __init__(
        self, agent: Agent, cwd: Path, reporter: Reporter, reader: tools.ReadWhole
    ) -> None:
        super().__init__(cwd)
        self._agent, self._reader = agent, reader
        self.reporter = reporter
        self._unanswered: set[asyncio.Future[Turn | None]] = set()
        self.requests: deque[Request] = deque()
        self.has_requests = asyncio.Event()
        self.over_budget: Halt | None = None

    async def session_update(self, update: object, **_: Any) -> None:
        self.reporter.update(update)
        if isinstance(update, schema.UsageUpdate):
            try:
                self.reporter.check_budget()
            except Halt as halt:
                self.over_budget = halt

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Answer for this once. An "always" would keep later requests from the gate."""
        self.reporter.mark_asked(tool_call.tool_call_id)
        self.reporter.update(tool_call)
        turn = await self._ask(self._proposal(self.reporter.call(tool_call.tool_call_id)))
        for option in options:
            if turn and option.kind == ("allow_once" if turn.ok else "reject_once"):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def read_text_file(
        self, path: str, line: int | None = None, limit: int | None = None, **_: Any
    ) -> schema.ReadTextFileResponse:
        turn = await self._ask(Propose(self._reader.name, {"path": self._relative(path)}))
        if turn and turn.output == tools.NO_SUCH_FILE:
            raise RequestError.resource_not_found(path)
        _require(turn)
        lines = self._reader.text.split("\n")[max((line or 1) - 1, 0) :]
        return schema.ReadTextFileResponse(content="\n".join(lines[:limit]))

    async def write_text_file(
        self, path: str, content: str, **_: Any
    ) -> schema.WriteTextFileResponse:
        proposal = Propose("write", {"path": self._relative(path), "content": content})
        if Quirk.ECHOES_EDITS in self._agent.quirks:  # Writing the copy would race its own write.
            proposal = Propose(tools.WRITE, {"path": self._relative(path)})
        _require(await self._ask(proposal))
        return schema.WriteTextFileResponse()

    async def _run_command(self, command: str) -> Turn:
        turn = await self._ask(Propose("shell", {"command": command}))
        if turn is None or turn.denied:
            _require(turn)
        assert turn is not None
        return turn

    def cancel_requests(self) -> None:
        """Answer every open request as cancelled, as must follow a `session/cancel`."""
        for answer in self._unanswered:
            if not answer.done():
                answer.set_result(None)

    async def _ask(self, proposal: Propose) -> Turn | None:
        request = Request(proposal, asyncio.get_running_loop().create_future())
        self.requests.append(request)
        self.has_requests.set()
        self._unanswered.add(request.answer)
        request.answer.add_done_callback(self._unanswered.discard)
        return await request.answer

    def _proposal(self, call: schema.ToolCallUpdate) -> Propose:
        """What a call would do, by its kind and its input. Most titles are mere labels."""
        given = call.raw_input if isinstance(call.raw_input, dict) else {}
        command, url, files = given.get("command"), given.get("url"), self._files(call, given)
        if Quirk.COMMAND_IN_TITLE in self._agent.quirks:
            command = command or call.title
        if call.kind == "search" and not files and _stays_in_folder(given.get("pattern")):
            files = ["."]
        match call.kind:
            case "read" | "search" if files:
                return Propose(tools.READ, {"path": files[0], "more_paths": files[1:]})
            case "edit" | "delete" | "move" if files:
                return Propose(tools.WRITE, {"path": files[0], "more_paths": files[1:]})
            case "execute" if command and isinstance(command, list):
                return Propose(tools.RUN, {"command": shlex.join(map(str, command))})
            case "execute" if command and isinstance(command, str):
                return Propose(tools.RUN, {"command": command})
            case "fetch" if url and isinstance(url, str):
                return Propose(tools.FETCH, {"url": url})
        name = one_line(call.name or call.title or call.kind or "unnamed", 80)
        detail = json.dumps(call.raw_input, indent=2, ensure_ascii=False) if call.raw_input else ""
        args = {
            "tool": f"{self._agent.name}.{name}",
            "reason": one_line(call.title or name, 200),
            "detail": cut(detail, "the agent's request is longer"),
        }
        return Propose(tools.USE, args)

    def _files(self, call: schema.ToolCallUpdate, given: dict[str, Any]) -> list[str]:
        named = [location.path for location in call.locations or ()]
        named += [part.path for part in call.content or () if isinstance(part, schema.Diff)]
        named += [given[field] for field in _PATH_FIELDS if isinstance(given.get(field), str)]
        return list(dict.fromkeys(self._relative(name) for name in named if name))

    def _relative(self, name: str) -> str:
        path = Path(name)
        return str(path.relative_to(self._cwd)) if path.is_relative_to(self._cwd) else name


def _stays_in_folder(pattern: object) -> bool:
    """Whether a search's pattern, taken as a glob, matches only below the folder searched."""
    if not isinstance(pattern, str):
        return False
    return not pattern.startswith(("/", "~")) and os.pardir not in pattern.split("/")


def _require(turn: Turn | None) -> None:
    if turn is None:
        raise RequestError.request_cancelled()
    if not turn.ok:
        raise RequestError(_REFUSED, plain_reason(turn.output))
