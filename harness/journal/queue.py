"""The steering queue, and the plan revisions that its instructions become."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache

from harness.core.plan import Operation, Plan, PlanChange, Revision, fold
from harness.events import SteeringApplied, SteeringQueued, SteeringWithdrawn
from harness.journal import log
from harness.journal.database import Db, now, to_json

_Rows = tuple[tuple[int, int | None, str], ...]


@dataclass(frozen=True, slots=True)
class Instruction:
    """One entry of the steering queue.

    `at` is the N of `--at N`; `after` is how many steps had finished when it took effect.
    `operations` are given where the host wrote the instruction; otherwise the text is parsed.
    """

    id: int
    text: str
    submitted_at: str
    submitted_by: str
    at: int | None
    applied_at: str | None
    withdrawn_at: str | None
    merge_note: str | None
    after: int | None
    operations: tuple[Operation, ...] | None

    @property
    def queued(self) -> bool:
        return self.applied_at is None and self.withdrawn_at is None

    def to_json(self) -> dict[str, object]:
        names = "id text submitted_at submitted_by at applied_at withdrawn_at merge_note"
        return {name: getattr(self, name) for name in names.split()}


def _select(db: Db, clause: str, *values: object) -> list[Instruction]:
    rows = db.execute(
        "SELECT id, text, submitted_at, submitted_by, at, applied_at, withdrawn_at, merge_note,"
        f" after, operations FROM instructions {clause} ORDER BY id",
        values,
    )
    return [Instruction(*row[:-1], operations=_operations(row[-1])) for row in rows]  # type: ignore[misc]


def _operations(stored: str | None) -> tuple[Operation, ...] | None:
    if stored is None:
        return None
    return tuple(
        Operation(verb, tuple(targets), text, tuple(but))
        for verb, targets, text, but in json.loads(stored)
    )


def everything(db: Db) -> list[Instruction]:
    return _select(db, "")


def is_refresh(db: Db, id: int) -> bool:
    instruction = get(db, id)
    return bool(instruction and any(op.verb == "refresh" for op in instruction.operations or ()))


def queued(db: Db) -> list[Instruction]:
    """The oldest first. A round of errors precedes all, as they may be meant for its steps."""
    waiting = _select(db, "WHERE applied_at IS NULL AND withdrawn_at IS NULL")
    if len(waiting) > 1:
        rounds = {id for (id,) in db.execute("SELECT instruction FROM error_rounds")}
        waiting.sort(key=lambda instruction: instruction.id not in rounds)
    return waiting


def get(db: Db, id: int) -> Instruction | None:
    return next(iter(_select(db, "WHERE id = ?", id)), None)


def submit(
    db: Db,
    text: str,
    by: str,
    *,
    at: int | None = None,
    operations: Sequence[Operation] | None = None,
    key: str | None = None,
) -> int:
    """Queue an instruction. A second one with the same `key` is the first one."""
    if row := db.execute("SELECT id FROM instructions WHERE key = ?", (key,)).fetchone():
        return int(row[0])
    stored = None if operations is None else to_json([astuple(op) for op in operations])
    [id] = db.execute(
        "INSERT INTO instructions (text, submitted_at, submitted_by, at, operations, key)"
        " VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
        (text, now(), by, at, stored, key),
    ).fetchone()
    log.append(db, SteeringQueued(id, text, by))
    return int(id)


def withdraw(db: Db, id: int, note: str) -> None:
    db.execute(
        "UPDATE instructions SET withdrawn_at = ?, merge_note = ?, key = NULL WHERE id = ?",
        (now(), note, id),
    )
    log.append(db, SteeringWithdrawn(id))


def mark_applied(db: Db, instruction: Instruction, note: str, after: int) -> None:
    db.execute(
        "UPDATE instructions SET applied_at = ?, merge_note = ?, after = ? WHERE id = ?",
        (now(), note, after, instruction.id),
    )
    log.append(db, SteeringApplied(instruction.id, instruction.text, note))


def add_revision(db: Db, instruction: int | None, changes: Sequence[PlanChange]) -> None:
    stored = to_json([(c.kind, c.steps, c.text, c.names) for c in changes])
    db.execute("INSERT INTO revisions (instruction, changes) VALUES (?, ?)", (instruction, stored))


def revisions(db: Db) -> list[Revision]:
    return _parsed(_stored(db))


def added_at(db: Db) -> dict[str, str]:
    """When each step joined the plan, if that was after the run was made."""
    applied = dict(db.execute("SELECT id, applied_at FROM instructions"))
    return {
        step: applied[revision.instruction]
        for revision in revisions(db)
        for change in revision.changes
        if change.kind == "add" and revision.instruction
        for step in change.steps
    }


def _stored(db: Db) -> _Rows:
    return tuple(db.execute("SELECT number, instruction, changes FROM revisions ORDER BY number"))


def _parsed(rows: _Rows) -> list[Revision]:
    return [Revision(number, by or 0, _changes(stored)) for number, by, stored in rows]


def _changes(stored: str) -> tuple[PlanChange, ...]:
    return tuple(
        PlanChange(kind, tuple(steps), text, tuple(names))
        for kind, steps, text, names in json.loads(stored)
    )


def plan(db: Db) -> Plan:
    return _folded(_stored(db))


def plan_at(db: Db, revision: int) -> Plan:
    """The plan as it stood at the revision with this number."""
    return _folded(tuple(row for row in _stored(db) if row[0] <= revision))


@lru_cache(maxsize=2)  # The screen asks many times a second, and a long plan is slow to fold.
def _folded(rows: _Rows) -> Plan:
    return fold(_parsed(rows))
