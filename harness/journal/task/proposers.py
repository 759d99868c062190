"""What a task keeps for its proposers, so that it goes on the same way after a restart."""

from collections.abc import Sequence
from typing import Any

from harness.journal.database import Db


def conventions(db: Db, step: str) -> str:
    """Return the project's notes for agents as the step was given them, or ''."""
    row = db.execute(
        "SELECT text FROM step_conventions JOIN conventions ON id = conventions WHERE step = ?",
        (step,),
    ).fetchone()
    return str(row[0]) if row else ""


def set_conventions(db: Db, step: str, text: str) -> None:
    db.execute("INSERT OR IGNORE INTO conventions (text) VALUES (?)", (text,))
    db.execute(
        "INSERT OR REPLACE INTO step_conventions SELECT ?, id FROM conventions WHERE text = ?",
        (step, text),
    )


def examples(db: Db, step: str) -> list[tuple[str, str, str]]:
    """Return the accepted changes that the step was shown: the step, file and diff of each."""
    query = "SELECT accepted_step, file, diff FROM step_examples WHERE step = ? ORDER BY id"
    return db.execute(query, (step,)).fetchall()


def set_examples(db: Db, step: str, changes: Sequence[tuple[Any, ...]]) -> None:
    db.execute("DELETE FROM step_examples WHERE step = ?", (step,))
    for change in changes:
        db.execute("INSERT INTO step_examples VALUES (NULL, ?, ?, ?, ?)", (step, *change))


def splits(db: Db) -> list[int]:
    """Return the ids of the instructions by which `--split` has proposed steps, oldest first."""
    return [id for [id] in db.execute("SELECT instruction FROM splits ORDER BY instruction")]


def add_split(db: Db, instruction: int) -> None:
    db.execute("INSERT INTO splits VALUES (?)", (instruction,))


def agent_refusals(db: Db) -> int:
    """Count the times that the run was blocked because an agent was not allowed to start."""
    return int(db.execute("SELECT coalesce(max(number), 0) FROM agent_refusals").fetchone()[0])


def add_agent_refusal(db: Db) -> None:
    db.execute("INSERT INTO agent_refusals DEFAULT VALUES")
