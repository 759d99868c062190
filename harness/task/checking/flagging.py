"""Flagging a step's result, for the record and for the line that shows it."""

from contextlib import suppress

from harness.changes.change import FileChange
from harness.changes.weakening import flags_of
from harness.core.text import some
from harness.journal.database import Db
from harness.journal.task import edits
from harness.journal.task.edits import State
from harness.journal.task.flags import Flag
from harness.task.history import History, changed_files


def of_step(db: Db, history: History, step: str) -> list[Flag]:
    """The flags for all that the step has changed in the project."""
    made = (edit for edit in edits.of_step(db, step) if edit.state == State.DONE)
    change: list[FileChange] = []
    for file in changed_files(history.outside_workspace(made)):
        with suppress(OSError):  # Its diff says that the contents are lost.
            change.append(history.net_change(db, file)[0])
    return flags_of(change, history.root)


def remark(flags: list[Flag]) -> str:
    """What stands beside a step that is done. It is empty without flags."""
    return f"flagged: {some([flag.line for flag in flags], 3)}" if flags else ""
