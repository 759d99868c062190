"""Grants: a person's answer, given ahead of time, to every request within a scope."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from harness.core import patterns
from harness.core.errors import CockpitError, UsageError
from harness.gate import hosts
from harness.gate.effects import (
    Call,
    Command,
    Delegate,
    Effect,
    Read,
    Spend,
    Unknown,
    Write,
    from_record,
)
from harness.gate.paths import shown
from harness.gate.rules import Rule
from harness.journal import audit
from harness.journal.database import Db

OWN_FILE = "write:{file}"
_KINDS = {
    "write": "GLOB",
    "read": "GLOB",
    "net": "HOST",
    "net-write": "HOST",
    "spend": "TOKENS",
    "shell": "GLOB",
    "tool": "NAME",
    "agent": "NAME",
    "env": "NAME",
}
_RULES_OF: dict[type[Effect], set[Rule]] = {
    Read: {Rule.READ_OUTSIDE_SCOPE},
    Write: {Rule.WRITE_OUTSIDE_WORKSPACE},
    Call: {Rule.NETWORK_WRITE, Rule.UNNAMED_HOST},
    Spend: {Rule.COST_OVER_THRESHOLD},
    Command: {Rule.UNCONFINED_COMMAND},
    Unknown: {Rule.UNKNOWN_EFFECT},
    Delegate: {Rule.OTHER_AGENT},
}
# What could start another command, redirect this one, or expand to either.
_OPERATOR = re.compile(r"([;&|<>()`$\n\r])")


@dataclass(frozen=True, slots=True)
class Grant:
    """One `--allow`. `text` is the grant as it was typed, which is how the audit log names it."""

    kind: str
    scope: str
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, scope = (part.strip() for part in text.partition(":"))
        if kind not in _KINDS:
            forms = ", ".join(f"{kind}:{scope}" for kind, scope in _KINDS.items())
            raise UsageError(f"{text!r} is not a grant; the forms are {forms}")
        try:
            if not scope or "\0" in scope:
                raise ValueError
            if kind == "spend":
                _parse_tokens(scope)
            elif kind == "env" and not re.fullmatch(r"[\w*]+", scope):
                raise ValueError
            elif _KINDS[kind] == "HOST":
                _host_and_port(scope)
            elif kind in ("read", "write"):
                _check_braces(scope)
        except ValueError:
            raise UsageError(f"{text!r} is not a grant; write {kind}:{_KINDS[kind]}") from None
        return cls(kind, scope, text)

    def for_step(self, root: Path, source: str) -> list[Self]:
        """Fill in the step's file. A path's glob gives an absolute grant for each alternative."""
        if patterns.needs_a_file(self.scope) and not source:
            return []
        file = patterns.escape(source)
        if self.kind == "shell":
            try:
                return [replace(self, scope=patterns.for_shell(self.scope, file))]
            except CockpitError:
                return []
        if self.kind not in ("read", "write"):
            return [replace(self, scope=patterns.fill(self.scope, file))]
        # Braces are expanded first, so that nothing in the file's name can add an alternative.
        alternatives = _alternatives(os.path.expanduser(self.scope), root)
        filled = (patterns.fill(glob, file) for glob in alternatives)
        return [replace(self, scope=_absolute(glob, root)) for glob in filled]

    def covers(self, effect: Effect) -> bool:
        match self.kind, effect:
            case "write", Write(of_check=True) if _has_wildcard(self.scope):
                return False
            case ("read", Read(path)) | ("write", Write(path)):
                return matches_path(Path(self.scope).parts, path.parts)
            case "net" | "net-write", Call() as call if self.kind != "net" or not call.writes:
                host, port = _host_and_port(self.scope)
                to = hosts.address(call.url)
                return to is not None and fnmatchcase(to.host, host) and port in (None, to.port)
            case "spend", Spend(tokens):
                return tokens <= _parse_tokens(self.scope)
            case "shell", Command(text):
                return _matches_command(self.scope, text)
            case ("tool", Unknown(name)) | ("agent", Delegate(name)):
                return fnmatchcase(name, self.scope)
        return False


def narrowest(effect: Effect, root: Path) -> str | None:
    """The grant to offer a person who wants no more requests like this one."""
    match effect:
        case Read(path) | Write(path):
            glob = patterns.escape(shown(path, root))
            glob = re.sub(r"^[~\s]|\s$", r"[\g<0>]", glob)
            return f"{'read' if isinstance(effect, Read) else 'write'}:{glob}"
        case Call() if to := hosts.address(effect.url):
            return None if "*" in to.host else f"{'net-write' if effect.writes else 'net'}:{to}"
        case Spend(tokens, grows_to) if grows_to:
            return f"spend:{math.ceil(max(tokens, grows_to) / 1000)}k"
        case Spend(tokens):
            # 50% more, so that the next, slightly longer call does not ask again.
            return f"spend:{math.ceil(tokens * 1.5 / 1000)}k"
        case Command(text):
            return f"shell:{patterns.escape(text.strip())}"
        case Unknown(tool):
            return f"tool:{patterns.escape(tool)}"
        case Delegate(agent):
            return f"agent:{patterns.escape(agent)}"
    return None


def largest_spend(allow: Sequence[str]) -> int:
    """The tokens of the largest call that these grants cover, or 0 if none is for spending."""
    spends = (grant for grant in map(Grant.parse, allow) if grant.kind == "spend")
    return max((_parse_tokens(grant.scope) for grant in spends), default=0)


def plain_grants(grants: Iterable[str]) -> str:
    """List grants as `--allow` takes them, and spell out the one that has a placeholder."""
    return ", ".join(
        f"every step's own file ({grant})" if grant == OWN_FILE else grant for grant in grants
    )


def waiting_ids(db: Db, allow: Sequence[str], root: Path) -> Iterator[int]:
    """The open requests that the grants in `allow` do not cover, oldest first.

    The gate closes a covered request only when its step gets its turn, which may be hours later.
    Nobody need look at it meanwhile.
    """
    root = root.resolve()
    for request in audit.open_effects(db):
        if not _is_covered(request, allow, root):
            yield request.id


def _is_covered(request: audit.RequestEffects, allow: Sequence[str], root: Path) -> bool:
    grants = [grant for text in allow for grant in Grant.parse(text).for_step(root, request.source)]
    effects = (from_record(record, root) for record in request.effects)
    stopped = [effect for effect in effects if _RULES_OF[type(effect)].intersection(request.rules)]
    return bool(stopped) and all(any(g.covers(effect) for g in grants) for effect in stopped)


def matches_path(glob: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether the glob matches the whole path, both given as parts. No wildcard matches `.git`."""
    remaining = frozenset({tuple(glob)})
    for name in parts:
        remaining = patterns.descend(remaining, name, _matches_name)
    return any(set(rest) <= {"**"} for rest in remaining)


def _has_wildcard(glob: str) -> bool:
    """Whether it can match more than one path. `[*]` is a plain star."""
    return bool(patterns.WILDCARD.search(re.sub(r"\[.\]", "", glob)))


def _matches_name(name: str, glob: str) -> bool:
    return glob == name if name.casefold() == ".git" else fnmatchcase(name, glob)


def _matches_command(glob: str, command: str) -> bool:
    """Whether the glob matches the command. No wildcard matches a shell operator.

    Braces are plain text, and `[*]` is a plain star.
    """
    # Escape each `[` that is not already an escape: in a command it starts no character class.
    glob = re.sub(r"\[[*?[{]\]|(\[)", lambda found: "[[]" if found[1] else found[0], glob)
    wanted, given = _OPERATOR.split(glob), _OPERATOR.split(command.strip())
    return wanted[1::2] == given[1::2] and all(map(fnmatchcase, given[::2], wanted[::2]))


def _check_braces(glob: str) -> None:
    """Refuse a slip such as `{src,}/**`, whose second alternative is every file on the machine."""
    for alternative in patterns.expand_braces(glob):
        if alternative.startswith("/") and not glob.startswith("/"):
            raise UsageError(f"the braces in {glob} give {alternative}; grant that path by itself")


def _alternatives(glob: str, root: Path) -> list[str]:
    """Expand the braces, unless they are part of the name of an existing file or folder."""
    path = Path(glob)
    with_braces = (part for part in (path, *path.parents) if patterns.has_braces(part.name))
    if any(os.path.lexists(root / part) for part in with_braces):
        return [glob]
    return list(dict.fromkeys([glob, *patterns.expand_braces(glob)]))


def _absolute(glob: str, root: Path) -> str:
    """Make a glob absolute. Links in its fixed folders are followed only outside the project."""
    if glob.endswith("/"):
        glob += "**"
    fixed, parts = root, list(Path(glob).parts)
    while len(parts) > 1 and not patterns.WILDCARD.search(parts[0]):
        fixed = Path(os.path.normpath(fixed / parts.pop(0)))
        if not fixed.parent.is_relative_to(root):
            fixed = Path(os.path.realpath(fixed))
    return os.path.join(patterns.escape(str(fixed)), *parts)


def _parse_tokens(scope: str) -> int:
    if not (found := re.fullmatch(r"(\d[\d,_]*(?:\.\d+)?)([km]?)", scope[:30].lower())):
        raise ValueError
    return int(float(re.sub("[,_]", "", found[1])) * {"": 1, "k": 1e3, "m": 1e6}[found[2]])


def _host_and_port(scope: str) -> tuple[str, int | None]:
    parts = urlsplit(scope if "://" in scope else f"//{scope}")
    # A path would promise a narrower scope than a grant can keep.
    if not parts.hostname or parts.path.strip("/") or re.search(r"[\s@?#,]", scope):
        raise ValueError
    return hosts.canonical(parts.hostname), parts.port
