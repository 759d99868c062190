"""What each isolated step has changed in its view, and not yet in the project."""

from collections.abc import Iterable
from typing import NamedTuple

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
