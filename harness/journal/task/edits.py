"""A task's changes to files: those that steps have made, have drafted, or are being applied.

Contents are stored once, by hash. The change of an attempt is its edits, in order.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from harness.journal.database import Db


@dataclass(frozen=True, slots=True)
class StoredChange:
    """A `FileChange` as it is stored. `before` and `after` are hashes, or None for no file."""

    path: str
    before: str | None
    after: str | None
    mode_before: int
    mode_after: int
    folders: int

    @property
    def row(self) -> tuple[object, ...]:
        return self.path, self.before, self.after, self.mode_before, self.mode_after, self.folders


class State(StrEnum):
    DONE = "done"
    SET_ASIDE = "set_aside"  # Off the disk while its step is redone, and put back if that fails.
    UNDONE = "undone"
    DETACHED = "detached"  # A hand edit that has stayed in its file when its step was taken back.


@dataclass(frozen=True, slots=True)
class Edit(StoredChange):
    """A change that an attempt has made to one file. Only a hand edit has an `author`."""

    id: int
    step: str
    attempt: int
    author: str | None
    state: State


_CHANGE = "path, before, after, mode_before, mode_after, folders"


def _select(db: Db, clause: str = "", *values: object) -> list[Edit]:
    query = f"SELECT {_CHANGE}, id, step, attempt, author, state FROM edits {clause} ORDER BY id"
    found = (Edit(*row) for row in db.execute(query, values))
    return [replace(edit, state=State(edit.state)) for edit in found]


def everything(db: Db) -> list[Edit]:
    return _select(db)


def done(db: Db) -> list[Edit]:
    """The edits that are in the project."""
    return _select(db, "WHERE state = 'done'")


def of_step(db: Db, step: str) -> list[Edit]:
    return _select(db, "WHERE step = ?", step)


def of_file(db: Db, path: str) -> list[Edit]:
    return _select(db, "WHERE path = ?", path)


def last_id(db: Db) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM edits").fetchone()[0])


def since(db: Db, id: int) -> list[Edit]:
    return _select(db, "WHERE id > ?", id)


def were_made(db: Db, operation: str) -> bool:
    """Whether the call with this id has changed the project."""
    return bool(_select(db, "WHERE operation = ?", operation))


def add(
    db: Db,
    files: Sequence[StoredChange],
    *,
    step: str,
    attempt: int,
    operation: str = "",
    author: str | None = None,
) -> None:
    """Record a change that is in the project. `operation` is the call that made it, if one did."""
    db.executemany(
        f"INSERT INTO edits ({_CHANGE}, step, attempt, operation, author, state)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'done')",
        ((*file.row, step, attempt, operation, author) for file in files),
    )
    set_last_seen(db, files)


def mark(db: Db, edits: Iterable[Edit], state: State) -> None:
    db.executemany("UPDATE edits SET state = ? WHERE id = ?", ((state, e.id) for e in edits))


def take_back(db: Db, step: str) -> None:
    """Record that the step's change is out of the project for good, and its hand edits are not."""
    db.execute(
        "UPDATE edits SET state = iif(author IS NULL, 'undone', 'detached')"
        " WHERE step = ? AND state IN ('done', 'set_aside')",
        (step,),
    )
    abandon(db, step)


def last_seen(db: Db) -> dict[str, str | None]:
    """By path, the hash that each file has unless somebody else has changed it since."""
    return dict(db.execute("SELECT path, hash FROM last_seen"))


def set_last_seen(db: Db, files: Iterable[StoredChange]) -> None:
    rows = ((file.path, file.after) for file in files)
    db.executemany("INSERT OR REPLACE INTO last_seen VALUES (?, ?)", rows)


def intend(db: Db, files: Iterable[StoredChange], step: str | None) -> None:
    """Record a change before its first file is touched. There is only ever one."""
    query = f"INSERT INTO intents ({_CHANGE}, step) VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.executemany(query, ((*file.row, step) for file in files))


def intent(db: Db) -> tuple[list[StoredChange], str | None]:
    """The change that is being applied or was cut off, and its step if it has one."""
    rows = db.execute(f"SELECT {_CHANGE}, step FROM intents ORDER BY rowid").fetchall()
    return [StoredChange(*row[:-1]) for row in rows], rows[0][-1] if rows else None


def clear_intent(db: Db) -> None:
    db.execute("DELETE FROM intents")


def draft(db: Db, step: str) -> list[StoredChange]:
    """What an isolated step has changed in its view, and not yet in the project."""
    query = f"SELECT {_CHANGE} FROM drafts WHERE step = ? ORDER BY path"
    return [StoredChange(*row) for row in db.execute(query, (step,))]


def set_draft(db: Db, step: str, files: Iterable[StoredChange]) -> None:
    db.execute("DELETE FROM drafts WHERE step = ?", (step,))
    query = f"INSERT INTO drafts ({_CHANGE}, step) VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.executemany(query, ((*file.row, step) for file in files))


def abandon(db: Db, step: str) -> None:
    """Drop the step's draft, and with it the turns so far: no attempt can go on from them."""
    set_draft(db, step, ())
    db.execute("UPDATE attempts SET abandoned = 1 WHERE step = ?", (step,))


def is_abandoned(db: Db, step: str, attempt: int) -> bool:
    query = "SELECT 1 FROM attempts WHERE step = ? AND number = ? AND abandoned"
    return db.execute(query, (step, attempt)).fetchone() is not None


def committed(db: Db, step: str, attempt: int | None) -> list[Edit]:
    """The edits that a git commit of this attempt's result holds."""
    ids = "SELECT edit FROM committed_edits WHERE step = ? AND attempt = ?"
    return _select(db, f"WHERE id IN ({ids})", step, attempt)


def set_committed(db: Db, step: str, attempt: int, edits: Iterable[Edit]) -> None:
    db.execute("DELETE FROM committed_edits WHERE step = ? AND attempt = ?", (step, attempt))
    rows = ((step, attempt, edit.id) for edit in edits)
    db.executemany("INSERT INTO committed_edits VALUES (?, ?, ?)", rows)


def store_content(db: Db, hash: str, data: bytes) -> None:
    db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (hash, data))


def has_content(db: Db, hash: str) -> bool:
    return db.execute("SELECT 1 FROM contents WHERE hash = ?", (hash,)).fetchone() is not None


def content(db: Db, hash: str) -> bytes | None:
    row = db.execute("SELECT data FROM contents WHERE hash = ?", (hash,)).fetchone()
    return bytes(row[0]) if row else None
