"""The rules: which of them an effect matches. Nothing here looks at the world."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from harness.core.folder import DATABASE, HOME, HOST_FILES, LEDGER_LOCK
from harness.gate import hosts
from harness.gate.effects import Call, Command, Delegate, Effect, Read, Spend, Write
from harness.gate.secrets import looks_secret

_HOST_DRAFT_PREFIXES = tuple(f"{name}." for name in HOST_FILES if "." in name)
_DATABASE_PREFIXES = (f"{DATABASE}-", f"{DATABASE}.draft")
_RUN_FOLDER_FILES = frozenset({"lock", LEDGER_LOCK, "origin", "loop.log", "private"})


class Rule(StrEnum):
    WRITE_OUTSIDE_WORKSPACE = "write_outside_workspace"
    CHANGES_A_CHECK = "changes_a_check"
    NETWORK_WRITE = "network_write"
    COST_OVER_THRESHOLD = "cost_over_threshold"
    READ_OUTSIDE_SCOPE = "read_outside_scope"
    UNNAMED_HOST = "unnamed_host"
    UNCONFINED_COMMAND = "unconfined_command"
    UNKNOWN_EFFECT = "unknown_effect"
    PROTECTED_PATH = "protected_path"
    OTHER_AGENT = "other_agent"


_PLAIN_WORDS: dict[str, str] = {
    Rule.WRITE_OUTSIDE_WORKSPACE: "it changes your files",
    Rule.CHANGES_A_CHECK: "it changes part of a check, which no wildcard grant covers",
    Rule.NETWORK_WRITE: "it may change something on a server",
    Rule.COST_OVER_THRESHOLD: "the call costs more than the threshold",
    Rule.READ_OUTSIDE_SCOPE: "the file is outside the project or looks secret",
    Rule.UNNAMED_HOST: "you did not name this host",
    Rule.UNCONFINED_COMMAND: "it runs outside the sandbox",
    Rule.UNKNOWN_EFFECT: "the tool cannot say what it does",
    Rule.OTHER_AGENT: "the gate cannot see all that another agent does",
    Rule.PROTECTED_PATH: "the file is the cockpit's own",
}


def plain_rules(names: Iterable[str]) -> str:
    """Say why the gate stopped an action, given the names of the rules that it matched."""
    return ", and ".join(_PLAIN_WORDS.get(name, name) for name in names)


@dataclass(frozen=True, slots=True)
class Scope:
    """What the rules know. Every path is real, and a folder stands for all that is in it.

    `runs` are the run folders that the effect lies in; `settings` are the cockpit's own.
    """

    root: Path
    workspace: Path
    cost_threshold: int
    sources: tuple[Path, ...] = ()
    hosts: Set[str] = frozenset()
    runs: tuple[Path, ...] = ()
    settings: tuple[Path, ...] = ()
    cluster: str | None = None


def matched(effect: Effect, scope: Scope) -> list[Rule]:
    """Every rule that the effect matches. With none, it is allowed."""
    match effect:
        case Read(path):
            tests = {Rule.READ_OUTSIDE_SCOPE: not _readable(path, scope)}
        case Write(path, of_check):
            tests = {
                Rule.WRITE_OUTSIDE_WORKSPACE: not within(path, scope.workspace),
                Rule.CHANGES_A_CHECK: of_check,
                Rule.PROTECTED_PATH: _protected(path, scope),
            }
        case Call():
            to = hosts.address(effect.url)
            is_named = str(to) in scope.hosts if to else effect.url == scope.cluster
            tests = {Rule.NETWORK_WRITE: effect.writes, Rule.UNNAMED_HOST: not is_named}
        case Spend(tokens):
            tests = {Rule.COST_OVER_THRESHOLD: tokens > scope.cost_threshold}
        case Command():
            tests = {Rule.UNCONFINED_COMMAND: not effect.confined}
        case Delegate():
            tests = {Rule.OTHER_AGENT: True}
        case _:
            tests = {Rule.UNKNOWN_EFFECT: True}
    return [rule for rule, holds in tests.items() if holds]


def within(path: Path, folder: Path) -> bool:
    return path.parts[: len(folder.parts)] == folder.parts


def is_database(name: str) -> bool:
    """Whether a file is a run's database, a draft of one, or what sqlite keeps beside either."""
    return name.casefold() == DATABASE or name.casefold().startswith(_DATABASE_PREFIXES)


def _readable(path: Path, scope: Scope) -> bool:
    if is_database(path.name):
        return False
    if within(path, scope.root):
        # A project may itself lie in a folder such as `.docker`.
        return not looks_secret(path.parts[len(scope.root.parts) :])
    inside = any(within(path, folder) for folder in (scope.workspace, *scope.sources))
    return inside and not looks_secret(path.parts)


def _protected(path: Path, scope: Scope) -> bool:
    # On macOS, PLAN.MD is plan.md.
    path = _folded(path)
    if any(map(is_database, path.parts)) or HOME in path.parts[-2:]:
        return True
    if any(within(path, _folded(folder)) for folder in scope.settings):
        return True
    runs = [_folded(run) for run in (scope.workspace.parent, *scope.runs)]
    return any(_belongs_to_host(path.parts[len(run.parts) :]) for run in runs if within(path, run))


def _belongs_to_host(parts: tuple[str, ...]) -> bool:
    """Whether a path in a run's folder is the host's, counting its drafts and kept copies."""
    match parts:
        case () | ("workspace",) | ("workspace", "scratch"):
            return True
        case ("workspace", name, *_):
            return name in HOST_FILES or name.lstrip(".").startswith(_HOST_DRAFT_PREFIXES)
    return parts[0] in _RUN_FOLDER_FILES


def _folded(path: Path) -> Path:
    return Path(str(path).casefold())
