"""The one step that a run adds to repair a failed `--final-check`."""

from collections.abc import Sequence

from harness.core.assignment import REPAIR, Assignment
from harness.core.operations import Operation
from harness.core.states import Parked, StepState
from harness.core.text import one_line
from harness.events import Verification
from harness.journal import attempts, edits, log, queue, runs, steps, turns
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.journal.writer import Journal
from harness.task.checks import Checked, verdict
from harness.task.restore import Restorer

_INSTRUCTION = "repair instruction"  # The fact that holds the id of the one that added the step.
_ADVICE = (
    "The other steps have ended. Find the cause of this failure and mend it."
    " Keep the task's change, and do not weaken the check or its tests."
)


async def begin_once(journal: Journal, failed: Sequence[Checked]) -> None:
    """Queue the repair step and raise `Parked`, unless the run has had one."""
    if await journal.write(_queue, failed):
        raise Parked("a step is to repair the final check")


def _queue(db: Db, failed: Sequence[Checked]) -> bool:
    if runs.fact(db, _INSTRUCTION):
        return False
    commands = one_line("; ".join(checked.name for checked in failed), 120)
    outputs = (f"$ {checked.name}\n{checked.output}" for checked in failed)
    assignment = Assignment(
        f"Repair what fails the final check: {commands}", details="\n".join([_ADVICE, *outputs])
    )
    log.append(db, Verification(False, verdict(failed)))
    operations = [Operation("repair", text=assignment.text)]
    id = queue.submit(db, "repair the final check", "the host", operations=operations)
    runs.set_fact(db, _INSTRUCTION, id)
    return True


async def take_back(journal: Journal, restorer: Restorer, redo: Attempt) -> str:
    """Restore the repair's files before the whole task is redone. Return why not, if refused."""
    await journal.commit()
    if not (made := await journal.read(_edits_at_rest)):
        return ""
    key = f"{redo.step.id}/{redo.number}/restore the repair"
    restored = await restorer.with_approval(made, redo.step, key)
    if restored.refused:
        return f"the redo was refused: {restored.refusal}"
    journal.add(edits.mark, made, "undone")
    journal.add(attempts.void, made[0].step)
    journal.add(turns.reset, made[0].step, StepState.PENDING)
    await journal.write(withdraw)
    return ""


def withdraw(db: Db) -> None:
    """Have the repair step skipped, now that its edits are gone. The run may get another."""
    if id := runs.fact(db, _INSTRUCTION):
        operations = [Operation("reverse", text=str(id))]
        queue.submit(db, "the repair has been taken back", "the host", operations=operations)
        runs.set_fact(db, _INSTRUCTION, None)


def _edits_at_rest(db: Db) -> list[Edit]:
    """The edits of the repair step that are on the disk, unless it is still at work."""
    ids = {step.id for step in steps.in_plan_order(db) if step.role == REPAIR and not step.begun}
    return [edit for edit in edits.everything(db) if edit.step in ids and edit.state == "done"]
