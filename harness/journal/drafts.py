"""What each isolated step has changed in its view, and not yet in the project."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.journal import runs
from harness.journal.database import Db


class DraftFile(NamedTuple):
    """One changed file. The fields mean what they do in an `Edit`."""

    path: str
    before: str | None
    after: str | None
    mode: int | None
    old_mode: int | None


def of_step(db: Db, step: str) -> list[DraftFile]:
    query = "SELECT path, before, after, mode, old_mode FROM drafts WHERE step = ? ORDER BY path"
    return [DraftFile(*row) for row in db.execute(query, (step,))]


def replace(db: Db, step: str, files: Iterable[DraftFile]) -> None:
    db.execute("DELETE FROM drafts WHERE step = ?", (step,))
    db.executemany("INSERT INTO drafts VALUES (?, ?, ?, ?, ?, ?)", ((step, *f) for f in files))


def abandon(db: Db, step: str) -> None:
    """Drop the draft, and with it the turns so far: no later attempt can go on from them."""
    replace(db, step, ())
    [attempt] = db.execute("SELECT attempts FROM steps WHERE id = ?", (step,)).fetchone()
    runs.set_fact(db, f"abandoned attempt of {step}", attempt)


def last_abandoned(db: Db, step: str) -> int:
    """The number of the latest attempt whose draft was abandoned, or 0."""
    return int(runs.fact(db, f"abandoned attempt of {step}", 0))
