"""The batches that a run has sent, the calls in them, and the calls that got no reply."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from harness.journal.database import Db, now

_OF_UNFINISHED_ATTEMPTS = (
    "FROM calls JOIN steps ON steps.id = calls.step"
    " JOIN attempts ON attempts.step = steps.id AND number = steps.attempts"
    " WHERE batch IS NOT NULL AND calls.state != 'lost' AND begun AND time >= started_at"
)


@dataclass(frozen=True, slots=True)
class Batch:
    """A batch of `calls` to a model, of which the service has `done` some.

    `handle` is the service's id for it, or None while there is no receipt.
    """

    tag: str
    model: str
    base_url: str | None
    api_key_env: str | None
    calls: int
    sent_at: str
    handle: str | None = None
    done: int = 0

    def to_json(self) -> dict[str, Any]:
        shown = ("handle", "model", "calls", "done", "sent_at")
        return {name: getattr(self, name) for name in shown}


class BatchedCall(NamedTuple):
    id: int
    step: str
    key: str


class SentReading(NamedTuple):
    step: str
    key: str
    revision: int  # of the plan that it was made under


def begin(db: Db, batch: Batch, calls: Iterable[int]) -> None:
    """Record the intent to make a batch of these calls."""
    db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", astuple(batch))
    db.executemany("UPDATE calls SET batch = ? WHERE id = ?", ((batch.tag, id) for id in calls))


def update(db: Db, batch: Batch) -> None:
    query = "UPDATE batches SET handle = ?, done = ? WHERE tag = ?"
    db.execute(query, (batch.handle, batch.done, batch.tag))


def end(db: Db, tag: str) -> None:
    db.execute("UPDATE batches SET ended_at = ? WHERE tag = ?", (now(), tag))


def out(db: Db) -> list[Batch]:
    """The batches that are yet to be collected, oldest first."""
    rows = db.execute(
        "SELECT tag, model, base_url, api_key_env, calls, sent_at, handle, done FROM batches"
        " WHERE ended_at IS NULL ORDER BY rowid"
    )
    return [Batch(*row) for row in rows]


def handles(db: Db) -> set[str]:
    return {handle for [handle] in db.execute("SELECT handle FROM batches") if handle}


def unanswered(db: Db, tag: str | None) -> list[BatchedCall]:
    """The calls of a batch that have no reply yet. With no `tag`, those that were never sent."""
    query = "SELECT id, step, key FROM calls WHERE state = 'held' AND batch IS ?"
    return [BatchedCall(*row) for row in db.execute(query, (tag,))]


def count_answered(db: Db) -> int:
    query = "SELECT count(*) FROM calls WHERE batch IS NOT NULL AND state = 'answered'"
    return int(db.execute(query).fetchone()[0])


def count_sent_steps(db: Db) -> int:
    """How many unfinished steps have had a call sent in a batch."""
    query = f"SELECT count(DISTINCT steps.id) {_OF_UNFINISHED_ATTEMPTS}"
    return int(db.execute(query).fetchone()[0])


def readings(db: Db) -> list[SentReading]:
    """The unfinished steps' reading calls that were sent in a batch."""
    query = f"SELECT steps.id, key, revision {_OF_UNFINISHED_ATTEMPTS} AND key GLOB 'read/*'"
    return [SentReading(*row) for row in db.execute(query)]


def note_text(db: Db, step: str, attempt: int, source_hash: str, document: str) -> None:
    query = "INSERT OR REPLACE INTO batched_texts VALUES (?, ?, ?, ?)"
    db.execute(query, (step, attempt, source_hash, document))


def sent_text(db: Db, step: str, attempt: int) -> tuple[str, str] | None:
    """The hashes of the source and of the text that this attempt has sent in a batch, if any."""
    found: tuple[str, str] | None = db.execute(
        "SELECT source_hash, document FROM batched_texts WHERE step = ?1 AND attempt = ?2"
        f" AND EXISTS (SELECT 1 {_OF_UNFINISHED_ATTEMPTS} AND calls.step = ?1)",
        (step, attempt),
    ).fetchone()
    return found


def take_back_unsent(db: Db) -> None:
    """Take back each attempt that waited for a batch and has nothing to show for it.

    A begun step goes before all others, and past a `--sample`. A stop may have left thousands.
    """
    unsent = db.execute(
        "SELECT id, attempt FROM batched_texts JOIN steps ON id = step AND attempts = attempt"
        " WHERE begun AND id NOT IN (SELECT step FROM approvals WHERE answer IS NULL AND step > '')"
        " AND id NOT IN (SELECT step FROM calls JOIN attempts USING (step)"
        " WHERE finished_at IS NULL AND time >= started_at)"
    ).fetchall()
    db.executemany("DELETE FROM attempts WHERE step = ? AND number = ?", unsent)
    db.executemany("UPDATE steps SET begun = 0, attempts = ?2 - 1 WHERE id = ?1", unsent)


def note_misses(db: Db, key: str, misses: int, is_abandoned: bool = False) -> None:
    db.execute("INSERT OR REPLACE INTO batch_misses VALUES (?, ?, ?)", (key, misses, is_abandoned))


def misses(db: Db, key: str) -> tuple[int, bool]:
    """How often batches have left the call without a reply, and whether a person gave it up."""
    query = "SELECT misses, is_abandoned FROM batch_misses WHERE key = ?"
    number, is_abandoned = db.execute(query, (key,)).fetchone() or (0, False)
    return number, bool(is_abandoned)
