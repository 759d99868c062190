"""What a proposer is shown and what it answers, and the simplest proposer: a script."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from harness.changes.disk import SIZE_LIMIT
from harness.changes.text import TextFile
from harness.core import patterns
from harness.core.errors import CockpitError, UsageError
from harness.core.text import NotText, one_line
from harness.journal.task.turns import Turn
from harness.task import calls

FINISH = "finish"
STOP = "stop"
ASK_USER = "ask_user"
ENDING_TOOLS = (FINISH, STOP)
NEEDS_DECISION = "needs_decision"  # An argument of `stop`.

_SCRIPT_LINE_EXAMPLE = '{"tool": "read", "args": {"path": "config.json"}}'
_START_OF_VALUE = re.compile(r"[^\s,\ufeff\x1a]")


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool as a proposer is told of it. `schema` is the JSON schema of its arguments."""

    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class AcceptedChange:
    """Another step's change, which a person has accepted. Secrets in `diff` are blanked."""

    step: str
    file: str
    diff: str


async def _unreadable(name: str) -> str | None:
    return None


@dataclass(frozen=True, slots=True)
class Observation:
    """What a proposer is shown before each turn.

    `file` is empty if the step has none. `turns` are the step's so far, each with its result.
    `assignment` is the step's own part of the `goal`, if it has words of its own.
    `errors` are those that `--each-error` found in its file when the step began.
    `conventions` is the text of the project's AGENTS.md or CLAUDE.md files, which grants nothing.
    `examples` stay the same for all its turns. `checks` must pass at `finish`.
    `writable` are the globs that the step has a grant to change. `read` gives a file's text as the
    step has it, through the gate, or None if that fails or would need approval.
    """

    goal: str
    guidance: Sequence[str]
    step: str
    file: str
    attempt: int
    turns: Sequence[Turn]
    turns_left: int
    tools: Sequence[Offer]
    conventions: str = ""
    examples: Sequence[AcceptedChange] = ()
    assignment: str = ""
    checks: Sequence[str] = ()
    writable: Sequence[str] = ()
    read: Callable[[str], Awaitable[str | None]] = field(
        default=_unreadable, compare=False, repr=False
    )
    errors: str = ""


@dataclass(frozen=True, slots=True)
class Propose:
    """A tool to call; or `finish`, with a `summary`; or `stop`, with a `reason`."""

    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    said: str = ""


class ProposerBroke(Exception):
    """The proposer can make no more proposals. The message is why its step fails."""


class Proposer(Protocol):
    """Chooses the next call. It must touch nothing and keep no state: its process may change."""

    async def propose(self, observation: Observation) -> Propose: ...


def _one_string_schema(name: str, *switches: str) -> dict[str, Any]:
    properties = {name: {"type": "string"}} | {each: {"type": "boolean"} for each in switches}
    return {"type": "object", "properties": properties, "required": [name]}


ENDINGS = (
    Offer(
        FINISH,
        "Say in a sentence what you did. The host then checks the work.",
        _one_string_schema("summary"),
    ),
    Offer(
        STOP,
        f"Give up. Set {NEEDS_DECISION} if the user must first choose, and ask in the reason.",
        _one_string_schema("reason", NEEDS_DECISION),
    ),
)


def load(path: str | Path) -> list[dict[str, Any]]:
    """Read a script for storing. Secrets are redacted, and `from` says where to read them again."""
    stored = []
    for proposal in _read_script(path):
        args = calls.arguments(proposal.args)
        origin = {"from": os.path.abspath(path)} if args != proposal.args else {}
        stored.append({"tool": calls.redact_text(proposal.tool), "args": args} | origin)
    return stored


class ScriptProposer:
    """Proposes a script's lines in order. It stops at a failed line, and retries it on resume.

    When its work is sent back it goes on with its next line, and after a conflict with its first.
    """

    def __init__(self, lines: Sequence[dict[str, Any]]) -> None:
        self._lines = lines

    async def propose(self, observation: Observation) -> Propose:
        turns = observation.turns
        if observation.assignment and not observation.file:
            return Propose(STOP, {"reason": "a script cannot follow a step's words"})
        index = 0
        for turn in turns:
            if turn.conflict:
                index = 0
            elif turn.ok or turn.sent_back:
                index += 1
            elif turn is turns[-1] and turn.attempt == observation.attempt:
                return Propose(STOP, {"reason": f"{turn.tool} failed: {turn.output}"})
        if index >= len(self._lines):
            return Propose(FINISH)
        line = self._lines[index]
        args = line["args"]
        if "from" in line:
            args = await asyncio.to_thread(_args_with_secrets, line, index)
        return Propose(line["tool"], patterns.for_arguments(line["tool"], args, observation.file))


def _args_with_secrets(line: dict[str, Any], index: int) -> dict[str, Any]:
    for proposal in _read_script(line["from"])[index : index + 1]:
        if calls.arguments(proposal.args) == line["args"]:
            return dict(proposal.args)
    raise CockpitError(f"{line['from']} has changed, and the secret in it is not kept with the run")


def _read_script(path: str | Path) -> list[Propose]:
    try:
        with open(path, "rb") as file:
            data = file.read(SIZE_LIMIT + 1)
        if len(data) > SIZE_LIMIT:
            raise UsageError(f"the script {path} is larger than {SIZE_LIMIT >> 20} MB")
        proposals = list(_parse_script(TextFile.parse(data).plain))
    except (OSError, NotText) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"cannot read the script {path}: {cause}") from None
    except json.JSONDecodeError as error:
        line = one_line(calls.redact_text(error.doc.split("\n")[error.lineno - 1]), 100)
        where = f"{path}, line {error.lineno}, column {error.colno}"
        raise UsageError(f"{where}: {error.msg}, in: {line}") from None
    except RecursionError:
        raise UsageError(f"the script {path} is nested too deeply") from None
    if not proposals:
        raise UsageError(f"the script {path} is empty")
    return proposals


def _parse_script(text: str) -> Iterator[Propose]:
    """Parse the proposals. One may span several lines, and all may be in one JSON array."""
    end = 0
    while found := _START_OF_VALUE.search(text, end):
        value, end = json.JSONDecoder().raw_decode(text, found.start())
        for item in value if isinstance(value, list) else [value]:
            if not _is_proposal(item):
                problem = f"a proposal looks like {_SCRIPT_LINE_EXAMPLE}"
                raise json.JSONDecodeError(problem, text, found.start())
            yield Propose(item["tool"], item.get("args") or {})


def _is_proposal(item: object) -> bool:
    return (
        isinstance(item, dict)
        and item.keys() <= {"tool", "args"}
        and isinstance(item.get("tool"), str)
        and isinstance(item.get("args") or {}, dict)
    )
