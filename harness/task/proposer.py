"""What a proposer is: it is shown where a step stands, and says what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from harness.journal.turns import Turn

FINISH = "finish"
STOP = "stop"
ASK_USER = "ask_user"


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


@dataclass(frozen=True, slots=True)
class Observation:
    """What a proposer is shown before each turn.

    `file` is empty if the step has none. `turns` are the step's so far, each with its result.
    `assignment` is the step's own part of the `goal`, if it has words of its own.
    `conventions` is the text of the project's AGENTS.md or CLAUDE.md files, which grants nothing.
    `examples` stay the same for all its turns.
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


def _one_text(name: str) -> dict[str, Any]:
    return {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}


ENDINGS = (
    Offer(
        FINISH,
        "Say in a sentence what you did. The host then checks the work.",
        _one_text("summary"),
    ),
    Offer(STOP, "Give up, because the work cannot be done.", _one_text("reason")),
)
