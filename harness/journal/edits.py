"""What the file tools changed, with the bytes that it takes to go back or forward again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.journal.database import Db, to_json
from harness.journal.turns import Turn

# An edit is `set_aside` while its step is redone: off the disk, but put back if the redo fails.
State = Literal["intended", "done", "dropped", "set_aside", "undone"]


@dataclass(frozen=True, slots=True)
class Edit:
    """One change to one file. `before` and `after` are hashes, and None stands for no file.

    `old_mode` is given only if the edit changed the file's permissions.
    """

    id: int
    operation: str
    step: str
    attempt: int
    path: str
    before: str | None
    after: str | None
    mode: int | None
    folders: int
    state: State
    old_mode: int | None = None


_SELECT = (
    "SELECT id, operation, step, attempt, path, before, after, mode, folders, state, old_mode"
    " FROM edits"
)


def everything(db: Db) -> list[Edit]:
    return [Edit(*row) for row in db.execute(f"{_SELECT} ORDER BY id")]


def of_step(db: Db, step: str) -> list[Edit]:
    return [Edit(*row) for row in db.execute(f"{_SELECT} WHERE step = ? ORDER BY id", (step,))]


def of_files(db: Db, paths: Sequence[str]) -> list[Edit]:
    query = f"{_SELECT} WHERE path IN (SELECT value FROM json_each(?)) ORDER BY id"
    return [Edit(*row) for row in db.execute(query, (to_json(paths),))]


def interrupted_diffs(db: Db) -> list[tuple[str, str]]:
    """The step and operation of each isolated step's diff that is intended and not done."""
    query = (
        "SELECT DISTINCT edits.step, edits.operation FROM edits JOIN turns USING (step, operation)"
        " WHERE state = 'intended' AND tool = 'finish'"
    )
    return list(db.execute(query))


def intend(
    db: Db,
    turn: Turn,
    path: str,
    before: str | None,
    after: str | None,
    mode: int | None,
    folders: int,
    old_mode: int | None,
) -> None:
    """Record an edit before the file is touched."""
    db.execute(
        "INSERT INTO edits"
        " (operation, step, attempt, path, before, after, mode, folders, old_mode, state)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'intended')",
        (turn.operation, turn.step, turn.attempt, path, before, after, mode, folders, old_mode),
    )


def settle(db: Db, operation: str) -> None:
    """Mark the edits of an operation as done."""
    db.execute(
        "UPDATE edits SET state = 'done' WHERE operation = ? AND state = 'intended'", (operation,)
    )


def drop_intents(db: Db, step: str) -> None:
    """Mark the edits that the step still intended as never made."""
    db.execute("UPDATE edits SET state = 'dropped' WHERE step = ? AND state = 'intended'", (step,))


def mark(db: Db, edits: Iterable[Edit], state: State) -> None:
    db.executemany("UPDATE edits SET state = ? WHERE id = ?", ((state, e.id) for e in edits))


def store_content(db: Db, hash: str, data: bytes) -> None:
    db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (hash, data))


def content(db: Db, hash: str) -> bytes | None:
    row = db.execute("SELECT data FROM contents WHERE hash = ?", (hash,)).fetchone()
    return bytes(row[0]) if row else None
