"""What was last seen of the sources' files, and which have changed since they were read."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from harness.journal.database import Db


class Seen(NamedTuple):
    """A file at one moment. `hash` is of its bytes, and empty if they were not read.

    `stamp` is its inode, size and time of writing, which a rename keeps. `touched` is the time of
    its last change of any kind, which no program can set back.
    """

    stamp: str
    touched: int
    hash: str = ""


class Stale(StrEnum):
    """How a source differs from what was read of it."""

    CHANGED = "changed"
    GONE = "gone"

    @property
    def words(self) -> str:
        return f"{'is gone' if self == Stale.GONE else 'has changed'} since it was read"


def seen(db: Db) -> dict[str, Seen]:
    return {path: Seen(*rest) for path, *rest in db.execute("SELECT * FROM files")}


def remember(db: Db, files: Mapping[str, Seen]) -> None:
    rows = ((path, *file) for path, file in files.items())
    db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", rows)


def stale(db: Db) -> dict[tuple[str, str], Stale]:
    return {(step, hash): Stale(how) for step, hash, how in db.execute("SELECT * FROM stale")}


def set_stale(db: Db, flags: Mapping[tuple[str, str], Stale]) -> None:
    """Flag these readings and no others. Each is named by its step and its source's hash."""
    db.execute("DELETE FROM stale")
    db.executemany("INSERT INTO stale VALUES (?, ?, ?)", ((*k, how) for k, how in flags.items()))
