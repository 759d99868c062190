"""The attempts at each step: how one begins, waits and ends, and what the past ones left.

The journal settles the race between the skip and the step. If the step's intent to edit the project
is committed first, it cannot be cancelled. If the skip is, the step writes no intent and no result.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.plan import SPLIT, Plan
from harness.core.settings import Settings
from harness.core.states import Cause, Note, Outcome, StepState
from harness.events import StepFinished, StepParked, StepResumed, StepStarted
from harness.journal import audit, failures, log
from harness.journal.database import Db, now, to_json
from harness.journal.steps import IDLE_STATE, Step
from harness.journal.task import edits


@dataclass(frozen=True, slots=True)
class Attempt:
    """One go at a step, under the plan and the settings that were in force when it started.

    `step` is as it stood before, so it tells a first attempt from a redo.
    """

    step: Step
    number: int
    plan: Plan
    settings: Settings

    @property
    def extends(self) -> bool:
        """Whether it only adds to a successful attempt, by answering the questions asked since."""
        return self.step.state == StepState.DONE and self.step.redo is None

    @property
    def isolated(self) -> bool:
        """Whether a task's step is to work in a view."""
        return self.settings.isolate and self.step.role != SPLIT


@dataclass(frozen=True, slots=True)
class PastAttempt:
    step: str
    number: int
    revision: int
    model: str | None
    source_hash: str | None
    document: str | None
    state: str | None
    reason: str | None
    note: str | None


def begin(db: Db, attempt: Attempt) -> None:
    """Start an attempt, or take up the one that was parked or cut off."""
    step, model = attempt.step, attempt.settings.model
    kind = StepResumed if step.begun else StepStarted
    log.append(db, kind(step.source, attempt.number, step=step.id))
    db.execute(
        "UPDATE steps SET state = 'running', attempts = ?, begun = 1,"
        " started = coalesce(started, last_insert_rowid()) WHERE id = ?",
        (attempt.number, step.id),
    )
    revision = attempt.plan.revision
    db.execute(
        "INSERT INTO attempts (step, number, revision, model, extends, isolated, started_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET revision = excluded.revision, model = excluded.model, models = NULL,"
        " isolated = excluded.isolated",
        (step.id, attempt.number, revision, model, attempt.extends, attempt.isolated, now()),
    )


def credit(db: Db, attempt: Attempt, models: Sequence[str]) -> None:
    """Record the models that shared the attempt's work, in place of the run's model."""
    db.execute(
        "UPDATE attempts SET model = ?, models = ? WHERE step = ? AND number = ?",
        (" and ".join(models), to_json(models), attempt.step.id, attempt.number),
    )


def park(db: Db, id: str, reason: str) -> None:
    db.execute(f"UPDATE steps SET state = {IDLE_STATE} WHERE id = ?", (id,))
    log.append(db, StepParked(reason, step=id))


def finish(db: Db, attempt: Attempt, outcome: Outcome) -> None:
    step = attempt.step
    state, reason, findings, cause = outcome.state, outcome.reason, outcome.findings, outcome.cause
    if (
        state == StepState.FAILED
        and cause in (None, Cause.DENIED)
        and audit.lacked_a_grant(db, step.id)
    ):
        cause = Cause.NEEDS_GRANT
    note = outcome.note or Note("", "")
    db.execute(
        "UPDATE attempts SET finished_at = ?, state = ?, reason = ?, cause = ?, note_head = ?,"
        " note = ? WHERE step = ? AND number = ?",
        (now(), state, reason, cause, note.head, note.body, step.id, attempt.number),
    )
    if state == StepState.FAILED and step.state == StepState.DONE and _has_succeeded(db, step.id):
        state, findings, cause = StepState.DONE, step.findings, step.cause
        reason = f"attempt {attempt.number} failed ({reason}); the earlier one still counts"
    db.execute(
        "UPDATE steps SET state = ?, reason = ?, cause = ?, findings = ?, begun = 0, redo = NULL"
        " WHERE id = ?",
        (state, reason, cause, findings, step.id),
    )
    if state == StepState.FAILED:
        failures.record(db, step.id, cause, outcome.problem or reason)
    log.append(db, StepFinished(step.source, state, reason, findings, step=step.id))


def _has_succeeded(db: Db, id: str) -> bool:
    query = "SELECT 1 FROM attempts WHERE step = ? AND state = 'done'"
    return db.execute(query, (id,)).fetchone() is not None


def void(db: Db, id: str) -> None:
    """Mark the step's successful attempts as undone, so that they no longer count."""
    db.execute("UPDATE attempts SET state = 'undone' WHERE step = ? AND state = 'done'", (id,))


def past(db: Db, step: str | None = None) -> list[PastAttempt]:
    query = (
        "SELECT step, number, revision, model, source_hash, document, state, reason,"
        " note_head || note FROM attempts"
    )
    rows = db.execute(f"{query} WHERE step = ?", (step,)) if step else db.execute(query)
    return [PastAttempt(*row) for row in rows]


def revisions_in_force(db: Db) -> dict[str, int]:
    """For each finished step, the plan revision under which its current result was made."""
    query = (
        "SELECT step, revision FROM attempts WHERE state != ? AND NOT extends"
        " ORDER BY state = 'done', number"
    )
    return dict(db.execute(query, (StepState.SKIPPED,)))


def notes(db: Db) -> dict[str, list[str]]:
    """The notes of each finished step's attempts, the latest last."""
    found = defaultdict(list)
    query = "SELECT step, note_head || note FROM attempts WHERE note != '' ORDER BY number"
    for step, note in db.execute(query):
        found[step].append(note)
    return found


def cancellable(db: Db) -> frozenset[str]:
    """The isolated steps in flight that have changed no real file. A redo is not among them."""
    rows = db.execute(
        "SELECT id FROM steps JOIN attempts ON step = id AND number = steps.attempts"
        " WHERE steps.state = 'running' AND isolated AND redo IS NULL AND NOT EXISTS"
        " (SELECT 1 FROM edits WHERE step = steps.id AND state = 'done')"
        " AND NOT EXISTS (SELECT 1 FROM intents WHERE step = steps.id)"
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
    edits.abandon(db, id)
    log.append(db, StepFinished(source, StepState.SKIPPED, reason, 0, step=id))


def is_cancelled(db: Db, step: str, number: int) -> bool:
    query = "SELECT 1 FROM attempts WHERE step = ? AND number = ? AND state = ?"
    return db.execute(query, (step, number, StepState.SKIPPED)).fetchone() is not None


def was_cancelled(db: Db, step: str) -> bool:
    """Whether the step's latest attempt is cancelled."""
    [number] = db.execute("SELECT attempts FROM steps WHERE id = ?", (step,)).fetchone()
    return is_cancelled(db, step, number)
