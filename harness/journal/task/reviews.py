"""A person's word on the results of a task's steps. Nothing here is ever changed or removed."""

from dataclasses import astuple, dataclass
from typing import Literal

from harness.events import StepReviewed
from harness.journal import log
from harness.journal.database import Db, now

VERDICTS = ("accepted", "rejected")


@dataclass(frozen=True, slots=True)
class Review:
    """A verdict on the result of one attempt, or word that the attempt was a person's hand edit."""

    verb: Literal["accepted", "rejected", "mended"]
    step: str
    attempt: int
    decided_by: str
    reason: str = ""


_SELECT = "SELECT verb, step, attempt, decided_by, reason FROM reviews"


def add(db: Db, review: Review, *, with_event: bool = True) -> None:
    db.execute("INSERT INTO reviews VALUES (NULL, ?, ?, ?, ?, ?, ?)", (now(), *astuple(review)))
    if with_event:
        event = StepReviewed(review.verb, review.reason, review.decided_by, step=review.step)
        log.append(db, event)


def in_force(db: Db) -> dict[str, Review]:
    """The verdicts that still hold, by step.

    An acceptance holds while its attempt is the step's latest success, and a rejection until
    another attempt has ended.
    """
    rows = db.execute(
        f"{_SELECT} WHERE verb = 'accepted' AND attempt = ("
        "  SELECT max(number) FROM attempts WHERE step = reviews.step AND state = 'done'"
        ") OR verb = 'rejected' AND NOT EXISTS ("
        "  SELECT 1 FROM attempts"
        "  WHERE step = reviews.step AND number > attempt AND state IS NOT NULL"
        ") ORDER BY id"
    )
    return {review.step: review for review in (Review(*row) for row in rows)}


def last_id(db: Db) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM reviews").fetchone()[0])


def successes(db: Db) -> dict[str, int]:
    """For each step that has a result to accept, the attempt that made it."""
    query = "SELECT step, max(number) FROM attempts WHERE state = 'done' GROUP BY step"
    return dict(db.execute(query))


def select(db: Db, word: str) -> frozenset[str]:
    """The steps that are `accepted` or `rejected`, or that have ended and are `unreviewed`."""
    reviewed = in_force(db)
    if word == "unreviewed":
        ended = db.execute("SELECT id FROM steps WHERE state IN ('done', 'failed')")
        return frozenset(id for [id] in ended if id not in reviewed)
    return frozenset(id for id, review in reviewed.items() if review.verb == word)
