"""The tables, as numbered migrations. Only this package knows how earlier formats stored things."""

import sqlite3
from collections.abc import Callable

from harness.journal.migrations import (
    format_4_literature,
    format_4_outcomes,
    format_4_proposers,
    format_4_run,
    format_4_table,
)
from harness.journal.migrations.formats_1_to_3 import FORMAT_1, FORMAT_2, FORMAT_3

# A step of a migration is an SQL script, or a function that converts the rows.
Step = str | Callable[[sqlite3.Connection], None]

FORMAT_4: tuple[Step, ...] = (
    *format_4_run.STEPS,
    *format_4_outcomes.STEPS,
    *format_4_proposers.STEPS,
    *format_4_literature.STEPS,  # It reads the table of findings, which the next ones replace.
    *format_4_table.STEPS,
    "DROP TABLE facts",
)

MIGRATIONS: tuple[tuple[Step, ...], ...] = ((FORMAT_1,), (FORMAT_2,), (FORMAT_3,), FORMAT_4)


def run_step(db: sqlite3.Connection, step: Step) -> None:
    """Run one step within the open transaction, which `executescript` would commit."""
    if callable(step):
        step(db)
        return
    statement = ""
    for piece in step.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""
