"""Which open requests still wait for a person.

A new grant answers the open requests that it covers. The gate records that only once each one's
step gets its turn, which may be hours later, and nobody need look at them meanwhile.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.gate.effects import Call, Command, Delegate, Effect, Read, Spend, Unknown, Write
from harness.gate.grants import Grant
from harness.gate.rules import Rule
from harness.journal import audit
from harness.journal.database import Db

_RULES_OF: dict[type[Effect], set[Rule]] = {
    Read: {Rule.READ_OUTSIDE_SCOPE},
    Write: {Rule.WRITE_OUTSIDE_WORKSPACE},
    Call: {Rule.NETWORK_WRITE, Rule.UNNAMED_HOST},
    Spend: {Rule.COST_OVER_THRESHOLD},
    Command: {Rule.UNCONFINED_COMMAND},
    Unknown: {Rule.UNKNOWN_EFFECT},
    Delegate: {Rule.OTHER_AGENT},
}


def waiting_ids(db: Db, allow: Sequence[str], root: Path) -> Iterator[int]:
    """The open requests that the grants in `allow` do not cover, oldest first."""
    root = root.resolve()
    for request in audit.open_effects(db):
        if not _is_covered(request, allow, root):
            yield request.id


def _is_covered(request: audit.RequestEffects, allow: Sequence[str], root: Path) -> bool:
    grants = [grant for text in allow for grant in Grant.parse(text).for_step(root, request.source)]
    effects = (_effect(recorded, root) for recorded in request.effects)
    stopped = [effect for effect in effects if _RULES_OF[type(effect)].intersection(request.rules)]
    return bool(stopped) and all(any(g.covers(effect) for g in grants) for effect in stopped)


def _effect(recorded: Mapping[str, Any], root: Path) -> Effect:
    """An effect, from its form in the audit log."""
    match recorded["kind"]:
        case "read":
            return Read(root / recorded["path"])
        case "write":
            return Write(root / recorded["path"])
        case "call":
            return Call(recorded["method"], recorded["url"])
        case "spend":
            return Spend(recorded["tokens"])
        case "command":
            return Command(recorded["text"], recorded["confined"])
        case "delegate":
            return Delegate(recorded["agent"], recorded["confined"])
    return Unknown(recorded["tool"])
