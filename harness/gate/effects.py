"""What a call would do to the world. The gate judges these, never a tool's name."""

from dataclasses import dataclass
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
    tokens: int


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    confined: bool


@dataclass(frozen=True, slots=True)
class Unknown:
    """The tool cannot say what it does."""

    tool: str


Effect = Read | Write | Call | Spend | Command | Unknown
