"""The one step that a run adds to repair a failed `--final-check`."""

from collections.abc import Sequence

from harness.core.assignment import Assignment
from harness.core.operations import Operation
from harness.core.states import Parked
from harness.core.text import one_line
from harness.events import Verification
from harness.journal import log, queue, runs
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.task.checks import Checked, verdict

_ADVICE = (
    "The other steps have ended. Find the cause of this failure and mend it."
    " Keep the task's change, and do not weaken the check or its tests."
)


async def begin_once(journal: Journal, failed: Sequence[Checked]) -> None:
    """Queue the repair step and raise `Parked`, unless the run has had one."""
    if await journal.write(_queue, failed):
        raise Parked("a step is to repair the final check")


def _queue(db: Db, failed: Sequence[Checked]) -> bool:
    if runs.fact(db, "repair instruction"):
        return False
    commands = one_line("; ".join(checked.name for checked in failed), 120)
    outputs = (f"$ {checked.name}\n{checked.output}" for checked in failed)
    assignment = Assignment(
        f"Repair what fails the final check: {commands}", details="\n".join([_ADVICE, *outputs])
    )
    log.append(db, Verification(False, verdict(failed)))
    operations = [Operation("repair", text=assignment.text)]
    id = queue.submit(db, "repair the final check", "the host", operations=operations)
    runs.set_fact(db, "repair instruction", id)
    return True
