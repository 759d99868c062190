"""What an agent may ask of the cockpit. Each request waits in a queue, as a proposal."""

import asyncio
import itertools
import json
import os
import re
import shlex
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import RequestError, schema

from harness.changes import disk
from harness.changes.text import TextFile
from harness.core.states import Halt
from harness.core.text import NotText, one_line
from harness.gate import paths
from harness.gate.effects import Call, Command, Effect, Read, Unknown, Write
from harness.gate.gate import Action
from harness.gate.secrets import redact
from harness.gate.wording import plain_reason
from harness.journal.turns import Turn
from harness.task.agent.program import Agent, Quirk
from harness.task.agent.usage import Reporter
from harness.task.proposers.base import Propose
from harness.tools.base import Arguments, Context, Result, Tool, ToolError, cut
from harness.tools.reading import read_action

READ, WRITE, RUN, FETCH, USE = "agent.read", "agent.write", "agent.run", "agent.fetch", "agent.use"
PERMISSIONS = (READ, WRITE, RUN, FETCH, USE)
NO_SUCH_FILE = "no such file"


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
    """Has an action judged, which the agent then carries out by itself."""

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


class ReadArguments(Arguments):
    path: str


class ReadWhole(Tool[ReadArguments]):
    """Reads a file into `text`, uncut and unblanked, since the agent may write it back."""

    name = "read"
    description = "Read a text file."
    arguments = ReadArguments
    text = ""

    async def declare(self, args: ReadArguments, context: Context) -> Action:
        return read_action(self.name, context.resolve(args.path), context)

    async def run(self, args: ReadArguments, action: Action, context: Context) -> Result:
        [path] = (effect.path for effect in action.effects if isinstance(effect, Read))
        if (data := await asyncio.to_thread(disk.contents, path)) is None:
            raise ToolError(NO_SUCH_FILE)
        try:
            self.text = TextFile.parse(data).text
        except NotText as error:
            raise ToolError(f"{args.path}: {error}") from None
        return Result(True, f"{len(self.text):,} characters")


_SHELL_RESULT = re.compile(r"exit code (-?\d+)\n?(.*)", re.DOTALL)


class Terminals(ABC):
    """Keeps each command's result until the agent releases it."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._terminal_ids = map(str, itertools.count(1))
        self._results: dict[str, tuple[int, str]] = {}

    @abstractmethod
    async def _run_command(self, command: str) -> Turn:
        """Have the command judged and run, or raise `RequestError` if it is denied."""

    async def create_terminal(
        self,
        command: str,
        args: list[str] | None = None,
        env: list[schema.EnvVariable] | None = None,
        cwd: str | None = None,
        **_: Any,
    ) -> schema.CreateTerminalResponse:
        # Without `args`, agents send a whole command line.
        words = [command, *args] if args else ["/bin/sh", "-c", command]
        line = shlex.join(words) if args else command
        if env:
            line = shlex.join(["env", *(f"{each.name}={each.value}" for each in env), *words])
        if cwd and cwd != str(self._cwd):
            line = f"cd {shlex.quote(cwd)} && {line}"
        output = (await self._run_command(line)).output
        ended = _SHELL_RESULT.fullmatch(output)
        id = next(self._terminal_ids)
        self._results[id] = (abs(int(ended[1])), ended[2]) if ended else (1, output)
        return schema.CreateTerminalResponse(terminal_id=id)

    async def terminal_output(self, terminal_id: str, **_: Any) -> schema.TerminalOutputResponse:
        code, output = self._result(terminal_id)
        status = schema.TerminalExitStatus(exit_code=code)
        return schema.TerminalOutputResponse(output=output, truncated=False, exit_status=status)

    async def wait_for_terminal_exit(
        self, terminal_id: str, **_: Any
    ) -> schema.WaitForTerminalExitResponse:
        code, _output = self._result(terminal_id)
        return schema.WaitForTerminalExitResponse(exit_code=code)

    async def kill_terminal(self, terminal_id: str, **_: Any) -> None:
        self._result(terminal_id)

    async def release_terminal(self, terminal_id: str, **_: Any) -> None:
        self._results.pop(terminal_id, None)

    def _result(self, terminal_id: str) -> tuple[int, str]:
        if terminal_id not in self._results:
            raise RequestError.resource_not_found(terminal_id)
        return self._results[terminal_id]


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

    def __init__(self, agent: Agent, cwd: Path, reporter: Reporter, reader: ReadWhole) -> None:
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
        if turn and turn.output == NO_SUCH_FILE:
            raise RequestError.resource_not_found(path)
        _require(turn)
        lines = self._reader.text.split("\n")[max((line or 1) - 1, 0) :]
        return schema.ReadTextFileResponse(content="\n".join(lines[:limit]))

    async def write_text_file(
        self, path: str, content: str, **_: Any
    ) -> schema.WriteTextFileResponse:
        proposal = Propose("write", {"path": self._relative(path), "content": content})
        if Quirk.ECHOES_EDITS in self._agent.quirks:  # Writing the copy would race its own write.
            proposal = Propose(WRITE, {"path": self._relative(path)})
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


def _require(turn: Turn | None) -> None:
    if turn is None:
        raise RequestError.request_cancelled()
    if not turn.ok:
        raise RequestError(_REFUSED, plain_reason(turn.output))
