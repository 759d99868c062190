"""What screening has decided about each source, and the states of the steps that follow from it.

A screened-out step is skipped with no instruction in `skipped_by`. It is not among the plan's
skipped steps, so that ten thousand verdicts add no revision to fold.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from harness.core.states import SCREENED_OUT, StepState
from harness.journal.database import Db, to_json

IS_OUT = f"(state = '{StepState.SKIPPED}' AND reason LIKE '{SCREENED_OUT}%')"  # of a step


@dataclass(frozen=True, slots=True)
class Screening:
    """The verdict on one source. One that is `out` has the criterion that it fails.

    `reason` gives the evidence for that, or says what caused a `doubt`.
    """

    verdict: Literal["in", "doubt", "out"]
    criterion: str = ""
    reason: str = ""


def store(db: Db, step: str, criteria: Sequence[str], screening: Screening) -> None:
    db.execute(
        "REPLACE INTO screenings VALUES (:step, :criteria, :verdict, :criterion, :reason)",
        asdict(screening) | {"step": step, "criteria": to_json(criteria)},
    )


def get(db: Db, step: str, criteria: Sequence[str]) -> Screening | None:
    """The step's verdict, if it was judged by just these criteria."""
    row = db.execute(
        "SELECT verdict, criterion, reason FROM screenings WHERE step = ? AND criteria = ?",
        (step, to_json(criteria)),
    ).fetchone()
    return Screening(*row) if row else None


def rejections(db: Db) -> dict[str, str]:
    """By step, the criterion that it was found to fail, even if a person has brought it back."""
    return dict(db.execute("SELECT step, criterion FROM screenings WHERE verdict = 'out'"))


def doubts(db: Db) -> dict[str, int]:
    """How many sources were kept in doubt, by cause."""
    query = "SELECT reason, count(*) FROM screenings WHERE verdict = 'doubt' GROUP BY reason"
    return dict(db.execute(query))


def count(db: Db) -> int:
    return int(db.execute("SELECT count(*) FROM screenings").fetchone()[0])


def count_out(db: Db) -> int:
    return int(db.execute(f"SELECT count(*) FROM steps WHERE {IS_OUT}").fetchone()[0])


def bring_back(db: Db, steps: Collection[str]) -> None:
    """Make these steps wait to be read, where they are screened out."""
    db.executemany(
        f"UPDATE steps SET state = 'pending', reason = '' WHERE id = ? AND {IS_OUT}",
        ((step,) for step in steps),
    )


def forget_dropped(db: Db, criteria: Collection[str]) -> None:
    """Take back each rejection by a criterion that is not among these any more."""
    void = [step for step, criterion in rejections(db).items() if criterion not in criteria]
    bring_back(db, void)
    db.executemany("DELETE FROM screenings WHERE step = ?", ((step,) for step in void))
