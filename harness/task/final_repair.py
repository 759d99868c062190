"""The one step that a run adds to repair a failed `--final-check`."""

from collections.abc import Sequence

from harness.core.assignment import Assignment
from harness.core.operations import Operation
from harness.core.text import one_line
from harness.journal import queue, runs
from harness.journal.database import Db
from harness.task.checks import Checked

_ADVICE = (
    "The other steps have ended. Find the cause of this failure and mend it."
    " Keep the task's change, and do not weaken the check or its tests."
)


def add_once(db: Db, failed: Sequence[Checked]) -> bool:
    """Queue the repair step, unless the run has had one. Return whether it was queued."""
    if runs.fact(db, "repair instruction"):
        return False
    commands = one_line("; ".join(checked.name for checked in failed), 120)
    outputs = (f"$ {checked.name}\n{checked.output}" for checked in failed)
    assignment = Assignment(
        f"Repair what fails the final check: {commands}", details="\n".join([_ADVICE, *outputs])
    )
    operations = [Operation("repair", text=assignment.text)]
    id = queue.submit(db, "repair the final check", "the host", operations=operations)
    runs.set_fact(db, "repair instruction", id)
    return True
