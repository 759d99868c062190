"""What a call would do to the world. The gate judges these, never a tool's name."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Read:
    path: Path


@dataclass(frozen=True, slots=True)
class Write:
    """The file would be made, changed or removed."""

    path: Path


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    url: str

    @property
    def writes(self) -> bool:
        return self.method.upper() not in ("GET", "HEAD")


@dataclass(frozen=True, slots=True)
class Spend:
    """One call to a model. Later calls of its conversation may reach `grows_to` tokens."""

    tokens: int
    grows_to: int = field(default=0, repr=False)


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    confined: bool


@dataclass(frozen=True, slots=True)
class Unknown:
    """The tool cannot say what it does."""

    tool: str


@dataclass(frozen=True, slots=True)
class Delegate:
    """Another agent would work on the run, and do things that the gate does not see."""

    agent: str
    confined: bool


Effect = Read | Write | Call | Spend | Command | Unknown | Delegate
