"""Cancelling the attempt of a step that is skipped while it is in flight.

The journal settles the race between the skip and the step. If the step's intent to edit the project
is committed first, it cannot be cancelled. If the skip is, the step writes no intent and no result.
"""

from harness.core.states import StepState
from harness.events import StepFinished
from harness.journal import drafts, log
from harness.journal.database import Db, now


def cancellable(db: Db) -> frozenset[str]:
    """The isolated steps in flight that have changed no real file. A redo is not among them."""
    rows = db.execute(
        "SELECT id FROM steps JOIN attempts ON step = id AND number = steps.attempts"
        " WHERE steps.state = 'running' AND isolated AND redo IS NULL AND NOT EXISTS"
        " (SELECT 1 FROM edits WHERE step = steps.id AND state IN ('intended', 'done'))"
        " AND (SELECT job FROM run) = 'task'"
    )
    return frozenset(id for [id] in rows)


def applied(db: Db) -> frozenset[str]:
    """The steps whose diff is in the project, though a kill came before their end was recorded."""
    rows = db.execute(
        "SELECT steps.id FROM edits JOIN turns USING (step, operation)"
        " JOIN steps ON steps.id = edits.step AND steps.attempts = edits.attempt"
        " WHERE edits.state = 'done' AND tool = 'finish' AND begun AND steps.state = 'pending'"
    )
    return frozenset(id for [id] in rows)


def cancel(db: Db, id: str, instruction: int) -> None:
    """End the step's attempt and drop its draft, so that the next attempt starts afresh."""
    source, number = db.execute("SELECT source, attempts FROM steps WHERE id = ?", (id,)).fetchone()
    reason = f"instruction #{instruction}"
    db.execute(
        "UPDATE attempts SET finished_at = ?, state = ?, reason = ? WHERE step = ? AND number = ?",
        (now(), StepState.SKIPPED, reason, id, number),
    )
    db.execute("UPDATE steps SET state = 'pending', begun = 0 WHERE id = ?", (id,))
    drafts.abandon(db, id)
    log.append(db, StepFinished(source, StepState.SKIPPED, reason, 0, step=id))


def is_cancelled(db: Db, step: str, number: int) -> bool:
    query = "SELECT 1 FROM attempts WHERE step = ? AND number = ? AND state = ?"
    return db.execute(query, (step, number, StepState.SKIPPED)).fetchone() is not None


def was_cancelled(db: Db, step: str) -> bool:
    """Whether the step's latest attempt is cancelled."""
    [number] = db.execute("SELECT attempts FROM steps WHERE id = ?", (step,)).fetchone()
    return is_cancelled(db, step, number)
