"""An agent's requests for permission. Each waits in a queue, and is judged as a tool call."""

import asyncio
import json
import os
import shlex
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import schema

from harness.core.states import Halt
from harness.core.text import one_line
from harness.gate import paths
from harness.gate.effects import Call, Command, Effect, Read, Unknown, Write
from harness.gate.gate import Action
from harness.gate.secrets import redact
from harness.journal.task.turns import Turn
from harness.task.agent.program import Agent, Quirk
from harness.task.agent.reporter import Reporter
from harness.task.proposers.base import Propose
from harness.tools.base import Arguments, Context, Result, Tool, ToolError, cut

READ, WRITE, RUN, FETCH, USE = "agent.read", "agent.write", "agent.run", "agent.fetch", "agent.use"
PERMISSIONS = (READ, WRITE, RUN, FETCH, USE)

# An agent works on its view's files directly, so it is offered neither `fs/*` nor `terminal/*`.
CAPABILITIES = schema.ClientCapabilities()
_PATH_FIELDS = ("path", "file_path", "filePath", "filepath", "dir_path", "notebook_path")


@dataclass(frozen=True, slots=True)
class Request:
    """Something that the agent waits for. `answer` takes the turn, once that has its result."""

    proposal: Propose
    answer: asyncio.Future[Turn | None]


class Client:
    """The SDK's `Client`. `cwd` is the project's path, as the agent sees it."""

    def __init__(self, agent: Agent, cwd: Path, reporter: Reporter) -> None:
        self._agent, self._cwd = agent, cwd
        self.reporter = reporter
        self._unanswered: set[asyncio.Future[Turn | None]] = set()
        self.requests: deque[Request] = deque()
        self.has_requests = asyncio.Event()
        self.over_budget: Halt | None = None

    async def session_update(self, update: object, **_: Any) -> None:
        self.reporter.update(update)
        if isinstance(update, schema.UsageUpdate):
            try:
                self.reporter.meter.check_budget()
            except Halt as halt:
                self.over_budget = halt

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Allow or reject this one call. An "always" would keep later requests from the gate."""
        self.reporter.mark_asked(tool_call.tool_call_id)
        self.reporter.update(tool_call)
        turn = await self._ask(self._proposal(self.reporter.call(tool_call.tool_call_id)))
        for option in options:
            if turn and option.kind == ("allow_once" if turn.ok else "reject_once"):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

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
                return Propose(READ, {"path": files[0], "more_paths": files[1:]})
            case "edit" | "delete" | "move" if files:
                return Propose(WRITE, {"path": files[0], "more_paths": files[1:]})
            case "execute" if command and isinstance(command, list):
                return Propose(RUN, {"command": shlex.join(map(str, command))})
            case "execute" if command and isinstance(command, str):
                return Propose(RUN, {"command": command})
            case "fetch" if url and isinstance(url, str):
                return Propose(FETCH, {"url": url})
        name = one_line(call.name or call.title or call.kind or "unnamed", 80)
        detail = json.dumps(call.raw_input, indent=2, ensure_ascii=False) if call.raw_input else ""
        args = {
            "tool": f"{self._agent.name}.{name}",
            "reason": one_line(call.title or name, 200),
            "detail": cut(detail, "the agent's request is longer"),
        }
        return Propose(USE, args)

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


class PermissionArguments(Arguments):
    """What the agent says that it would do. `reason` and `detail` are only for a person to read."""

    path: str = ""
    more_paths: tuple[str, ...] = ()
    command: str = ""
    url: str = ""
    tool: str = ""
    reason: str = ""
    detail: str = ""


class Permission(Tool[PermissionArguments]):
    """Asks the gate about an action, which the agent then carries out by itself."""

    description = "Ask for permission."
    arguments = PermissionArguments

    def __init__(self, name: str) -> None:
        self.name = name

    async def declare(self, args: PermissionArguments, context: Context) -> Action:
        if self.name == RUN:
            # It would run beside the agent, which has the network, and not in our sandbox.
            command = Command(args.command, confined=False)
            return self._action([command], f"run: {args.command}", args.command, "shell")
        if self.name == FETCH:
            return self._action([Call("GET", args.url)], f"fetch {args.url}", args.url)
        if self.name == USE:
            return self._action([Unknown(args.tool)], f"use {args.reason}", args.detail)
        names = [args.path, *args.more_paths]
        places = [_real_path(name, context) for name in names]
        if self.name == READ:
            return self._action([Read(place) for place in places], f"read {', '.join(names)}")
        # Only a diff is checked and can be undone, so no grant may let the agent go round it.
        if context.view and any(place.is_relative_to(context.view.root) for place in places):
            raise ToolError("that is outside the private copy; change only the copy's own files")
        return self._action([Write(place) for place in places], f"change {', '.join(names)}")

    async def run(self, args: PermissionArguments, action: Action, context: Context) -> Result:
        return Result(True, "allowed")

    def _action(
        self, effects: Sequence[Effect], what: str, detail: str = "", syntax: str = "text"
    ) -> Action:
        summary = one_line(redact(f"let the agent {what}"), 120)
        return Action(self.name, effects, summary, detail or what, syntax)


def _real_path(name: str, context: Context) -> Path:
    """Where the agent's own use of a path leads. Only a mounted view stands in for the project."""
    if context.view and not context.view.mounted:
        return paths.resolve(name, context.view.path)
    return context.resolve(name)
