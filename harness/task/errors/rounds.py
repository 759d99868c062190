"""Rounds: a step for each file that has errors, and again for those that have some afterwards."""

import hashlib

from harness.core import diagnostics
from harness.core.plan import ERRORS, Assignment, Operation
from harness.core.states import StepState
from harness.core.text import count
from harness.journal import queue, runs, steps
from harness.journal.database import Db
from harness.journal.task import errors
from harness.task.errors.command import Complaints

MAX_ROUNDS = 5


def begin(db: Db, complaints: Complaints) -> bool:
    """Queue the steps of another round, and say whether there are any."""
    earlier, left = errors.digests(db), len(complaints.errors)
    identities = sorted(each.identity for each in complaints.errors)
    digest = hashlib.sha256(repr(identities).encode()).hexdigest()
    number, operations = len(earlier) + 1, []
    # The same errors as before an earlier round mean that the rounds since have gained nothing.
    if number <= MAX_ROUNDS and digest not in earlier:
        operations = _operations(db, complaints, number)
    if operations:
        text = f"round {number}: {count(left, 'error')}"
        instruction = queue.submit(db, text, "the host", operations=operations)
        errors.add_round(db, left, digest, instruction)
    elif earlier:
        errors.set_left(db, left)
    else:
        errors.add_round(db, left, digest, None)
    return bool(operations)


def _operations(db: Db, complaints: Complaints, number: int) -> list[Operation]:
    """A file whose step has failed or was skipped gets no other: that is for a person to say."""
    files, known = diagnostics.by_file(complaints.errors), steps.in_plan_order(db)
    left_alone = {step.source for step in known if step.state != StepState.DONE}
    words = "Fix its errors" if number == 1 else f"Fix its errors, round {number}"
    wanted = (Assignment(words, file) for file in files if file not in left_alone)
    operations = [Operation("step", (ERRORS,), assignment.line) for assignment in wanted]
    # A failed step whose errors others have cured is done at no cost. In place, its own edits may
    # be the cure, and a redo would take them out.
    failed = (step for step in known if step.state == StepState.FAILED and ERRORS in step.tags)
    cured = tuple(step.id for step in failed if step.source not in files)
    if cured and runs.header(db).settings.isolate:
        operations.append(Operation("redo", cured))
    return operations


def why_no_more(db: Db) -> str:
    """Say why errors that are left get no further round."""
    if len(errors.digests(db)) >= MAX_ROUNDS:
        return f"not clean after {MAX_ROUNDS} rounds"
    return "not clean, and another round would gain nothing"
