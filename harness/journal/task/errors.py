"""What `--each-error` keeps: its rounds, the latest count, and the errors a step began with."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.text import count
from harness.journal.database import Db, to_json


@dataclass(frozen=True, slots=True)
class ErrorCount:
    """How many errors each round began with, and how many were `left` at the latest count.

    `left` is None from when a person has a change applied or taken back, until the next count.
    """

    rounds: Sequence[int]
    left: int | None

    @property
    def line(self) -> str:
        """Such as `120 → 7 → 0, in 2 rounds`."""
        if self.left is None:
            return f"{self.rounds[0]:,} at first; not counted since the files changed"
        if not any(self.rounds) and not self.left:
            return "none"
        counts = [*self.rounds, self.left] if self.left != self.rounds[-1] else self.rounds
        return f"{' → '.join(f'{n:,}' for n in counts)}, in {count(len(self.rounds), 'round')}"


def counted(db: Db) -> ErrorCount | None:
    """The counts, or None until a round has begun."""
    rows = db.execute("SELECT errors, errors_left FROM error_rounds ORDER BY number").fetchall()
    return ErrorCount([errors for errors, _ in rows], rows[-1][1]) if rows else None


def set_left(db: Db, errors: int | None) -> None:
    latest = "SELECT max(number) FROM error_rounds"
    db.execute(f"UPDATE error_rounds SET errors_left = ? WHERE number = ({latest})", (errors,))


def digests(db: Db) -> list[str]:
    """For each round, a hash of the errors that it began with."""
    return [digest for (digest,) in db.execute("SELECT digest FROM error_rounds ORDER BY number")]


def add_round(db: Db, errors: int, digest: str, instruction: int | None) -> None:
    values = (errors, errors, digest, instruction)
    db.execute("INSERT INTO error_rounds VALUES (NULL, ?, ?, ?, ?)", values)


def at_start(db: Db, step: str) -> list[list[str]] | None:
    """The file, message and text of each error that the step began with."""
    row = db.execute("SELECT errors FROM errors_at_start WHERE step = ?", (step,)).fetchone()
    return json.loads(row[0]) if row else None


def set_at_start(db: Db, step: str, found: Sequence[tuple[str, ...]]) -> None:
    db.execute("INSERT OR REPLACE INTO errors_at_start VALUES (?, ?)", (step, to_json(found)))


def forget_start(db: Db, step: str) -> None:
    db.execute("DELETE FROM errors_at_start WHERE step = ?", (step,))
