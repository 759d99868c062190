"""What a call would do to the world. The gate judges these, never a tool's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core.text import storable
from harness.gate import paths
from harness.gate.secrets import redact


@dataclass(frozen=True, slots=True)
class Read:
    path: Path


@dataclass(frozen=True, slots=True)
class Write:
    """The file would be made, changed or removed. The gate marks one that is part `of_check`."""

    path: Path
    of_check: bool = field(default=False, repr=False)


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


def to_record(effect: Effect, root: Path) -> dict[str, Any]:
    """The effect as the audit log stores it, with secrets redacted."""
    match effect:
        case Read(path):
            return {"kind": "read", "path": storable(paths.shown(path, root))}
        case Write(path, of_check):
            mark = {"of_check": True} if of_check else {}
            return {"kind": "write", "path": storable(paths.shown(path, root)), **mark}
        case Call(method, url):
            return {"kind": "call", "method": method.upper(), "url": redact(storable(url))}
        case Spend(tokens):
            return {"kind": "spend", "tokens": tokens}
        case Command(text, confined):
            return {"kind": "command", "text": redact(storable(text)), "confined": confined}
        case Delegate(agent, confined):
            return {"kind": "delegate", "agent": agent, "confined": confined}
    return {"kind": "unknown", "tool": effect.tool}


def from_record(record: Mapping[str, Any], root: Path) -> Effect:
    match record["kind"]:
        case "read":
            return Read(root / record["path"])
        case "write":
            return Write(root / record["path"], record.get("of_check", False))
        case "call":
            return Call(record["method"], record["url"])
        case "spend":
            return Spend(record["tokens"])
        case "command":
            return Command(record["text"], record["confined"])
        case "delegate":
            return Delegate(record["agent"], record["confined"])
    return Unknown(record["tool"])
