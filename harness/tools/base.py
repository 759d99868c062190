"""What a tool is: the interface of the built-in ones, of MCP tools and of a program's own."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.changes.change import Change
from harness.changes.view import View
from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.text import one_line
from harness.gate.effects import Unknown
from harness.gate.gate import Action

OUTPUT_LIMIT = 12_000


class ToolError(CockpitError):
    """The call failed and changed nothing. The proposer gets the message, with `ok: false`."""


class UnknownOutcome(CockpitError):
    """The effect was tried and may or may not have happened. A person is asked which."""


class Arguments(BaseModel):
    """The base of a tool's arguments. A misspelt one is refused rather than ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True)


@dataclass(frozen=True, slots=True)
class Result:
    """What a call gave. `ok` says that it completed, not that the work is right."""

    ok: bool
    output: str


@dataclass(frozen=True, slots=True)
class Context:
    """Where one call takes place.

    `operation` is its id, which stays the same when a person has it retried. `timeout` is in
    seconds. `admit` has a further action judged, such as a redirect, and raises `ToolError` if it
    is denied. It may ask a person, after which the call runs again from its start; so in a call
    that changes something it never asks, and denies what no grant covers. `apply` makes the
    change of an admitted `FileAction`. `may_read` tells whether a path can be read without asking
    anyone. In an isolated step, `root` and `resolve` lead into the step's `view`.
    """

    root: Path
    folder: RunFolder
    file: str
    operation: str
    timeout: float
    resolve: Callable[[str], Path]
    admit: Callable[[Action], Awaitable[None]]
    apply: Callable[[Change], Awaitable[None]]
    may_read: Callable[[Path], bool] = lambda _: False
    view: View | None = None


A = TypeVar("A", bound=BaseModel)


class Tool(ABC, Generic[A]):
    """A call is parsed, declared, judged by the gate, and only then run.

    The declared effects decide the rest. A call that only reads (files, GET or HEAD, a confined
    command) may be run again after a crash. Any other is journalled as an intent first, is never
    repeated without a person's word, and is named by `undo` as something that it cannot take back,
    unless it raised `ToolError`.
    """

    name: str
    description: str
    arguments: type[A]

    def schema(self) -> dict[str, Any]:
        """The JSON schema of the arguments, as a model is shown it."""
        return self.arguments.model_json_schema()

    def parse(self, args: Mapping[str, Any]) -> A:
        try:
            return self.arguments.model_validate(args)
        except ValidationError as error:
            faults = (_fault(each["loc"], each["msg"]) for each in error.errors())
            raise ToolError(f"wrong arguments for {self.name}: {'; '.join(faults)}") from error

    async def declare(self, args: A, context: Context) -> Action:
        """Say what the call would do, without doing any of it. By default, that is unknown."""
        summary = one_line(f"{self.name} {args.model_dump_json()}", 120)
        return Action(self.name, (Unknown(self.name),), summary, args.model_dump_json(indent=2))

    @abstractmethod
    async def run(self, args: A, action: Action, context: Context) -> Result:
        """Do exactly what `action`, the admitted declaration, says."""


def _fault(place: tuple[int | str, ...], message: str) -> str:
    message = message.removeprefix("Value error, ")
    return f"{'.'.join(map(str, place))}: {message}" if place else message


def object_schema(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def cut(text: str, advice: str, limit: int = OUTPUT_LIMIT) -> str:
    """Keep both ends of a long output, and say how much is missing and how to get it."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters cut; {advice}]\n{text[-half:]}"
