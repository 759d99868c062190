"""How far each question's ranking, and the written report, have kept up with the record."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Self

from harness.journal.database import Db
from harness.journal.research import corrections, spot_checks
from harness.journal.spending import Spent


@dataclass(frozen=True, slots=True)
class AsWritten:
    """What a report said of the things that move on without its being written again.

    `queued` has the ids of the instructions that were still waiting.
    """

    last_instruction: int
    queued: list[int]
    spent: Spent
    projected: Spent | None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        last, queued, spent, projected = fields.values()
        return cls(last, queued, _spent(spent), _spent(projected) if projected else None)


def _spent(fields: dict[str, Any]) -> Spent:
    cost = fields.pop("cost")
    for name in ("maybe_billed", "in_batches"):
        if besides := fields.get(name):
            fields[name] = _spent(besides)
    return Spent(cost=None if cost is None else Decimal(cost), **fields)


@dataclass(frozen=True, slots=True)
class Published:
    """The hashes of report.md and findings.jsonl as the host last wrote them, and what they hold.

    `layout` numbers the report's wording. `taught` is what `taught()` gave at the time, and
    `followups` counts those that were answered. Without `as_written`, it cannot be rendered again.
    """

    report_hash: str
    findings_hash: str
    layout: int
    last_correction: int
    taught: Mapping[str, int]
    followups: int
    as_written: AsWritten | None = None
    last_spot_check: int = 0

    def store(self, db: Db) -> None:
        row = asdict(self)
        row |= {name: json.dumps(row[name], default=str) for name in ("taught", "as_written")}
        db.execute("DELETE FROM published")
        db.execute("INSERT INTO published VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*row.values()])


def published(db: Db) -> Published | None:
    """Return None if no report has been written yet."""
    if (row := db.execute("SELECT * FROM published").fetchone()) is None:
        return None
    report_hash, findings_hash, layout, correction, learned, followups, stored, checked = row
    then = AsWritten.from_json(fields) if (fields := json.loads(stored)) else None
    return Published(
        report_hash,
        findings_hash,
        layout,
        correction,
        json.loads(learned),
        followups,
        then,
        checked,
    )


def bases(db: Db) -> dict[str, str]:
    """For each question, a hash of all that its findings were last ranked from."""
    return dict(db.execute("SELECT question, basis FROM rankings"))


def set_basis(db: Db, question: str, basis: str) -> None:
    _set(db, question, "basis", basis)


def taught(db: Db) -> dict[str, int]:
    """For each question, the id of the latest correction that its ranking has learned from."""
    return dict(db.execute("SELECT question, taught FROM rankings WHERE taught"))


def untaught(db: Db) -> dict[str, int]:
    """The questions that have corrections still to learn from, each with the latest one's id.

    A column learns nothing while that would spoil its spot check.
    """
    due = corrections.last_ids(db).items() - taught(db).items()
    held = spot_checks.held_still(db)
    return {question: id for question, id in due if question not in held}


def set_taught(db: Db, question: str, correction: int) -> None:
    _set(db, question, "taught", correction)


def written_after(db: Db) -> dict[str, int]:
    """For each question, the id of the latest correction when its answer was written."""
    return dict(db.execute("SELECT question, written_after FROM rankings"))


def set_written_after(db: Db, question: str, correction: int) -> None:
    _set(db, question, "written_after", correction)


def _set(db: Db, question: str, column: str, value: str | int) -> None:
    db.execute("INSERT OR IGNORE INTO rankings (question) VALUES (?)", (question,))
    db.execute(f"UPDATE rankings SET {column} = ? WHERE question = ?", (value, question))
