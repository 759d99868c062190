"""The tools behind an agent's requests, which let the gate judge them like any other call."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from harness.core.text import NotText, one_line
from harness.gate import paths
from harness.gate.effects import Call, Command, Effect, Read, Unknown, Write
from harness.gate.gate import Action
from harness.gate.secrets import redact
from harness.tools import disk
from harness.tools.base import Arguments, Context, Result, Tool, ToolError
from harness.tools.reading import read_action
from harness.tools.textfile import TextFile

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
