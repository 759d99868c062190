"""A task's ending: the host looks at the real files, decides the status, and writes the report."""

from collections.abc import Sequence

from harness.changes.change import reverse
from harness.core.plan import REPAIR, Assignment, Operation
from harness.core.states import Cause, Ending, Parked, Status, StepState
from harness.core.text import count, one_line, some
from harness.events import Verification
from harness.journal import attempts, audit, log, queue, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes, turns
from harness.journal.task.edits import Edit
from harness.journal.task.outcomes import Checked
from harness.task import report
from harness.task.apply import Applier
from harness.task.checking import checks
from harness.task.checking.checks import verdict
from harness.task.checking.each_error import why_no_more_rounds
from harness.task.checking.whole import WholeChecks
from harness.task.history import History, reversible

_ADVICE = (
    "The other steps have ended. Find the cause of this failure and mend it."
    " Keep the task's change, and do not weaken the check or its tests."
)


def _queue_repair(db: Db, failed: Sequence[Checked]) -> bool:
    """Queue the repair step and return True, unless the run has had one."""
    if outcomes.repair_instruction(db):
        return False
    commands = one_line("; ".join(checked.name for checked in failed), 120)
    outputs = (f"$ {checked.name}\n{checks.useful_end(checked.output)}" for checked in failed)
    assignment = Assignment(
        f"Repair what fails the final check: {commands}", details="\n".join([_ADVICE, *outputs])
    )
    log.append(db, Verification(False, verdict(failed)))
    operations = [Operation("repair", text=assignment.text)]
    id = queue.submit(db, "repair the final check", "the host", operations=operations)
    outcomes.set_repair_instruction(db, id)
    return True


async def take_back_repair(applier: Applier, redo: Attempt) -> None:
    """Take the repair's change out before the whole task is redone. It may raise `Refused`."""
    await applier.journal.commit()
    if not (made := await applier.journal.read(_edits_of_repair)):
        return

    def taken_back(db: Db, _: object) -> None:
        edits.take_back(db, made[0].step)
        attempts.void(db, made[0].step)
        turns.reset(db, made[0].step, StepState.PENDING)
        withdraw_repair(db)

    key = f"{redo.step.id}/{redo.number}/restore the repair"
    admit = applier.with_approval("restore", redo.step, key)
    await applier.apply(reverse(await applier.load(made)), None, admit, taken_back)


def withdraw_repair(db: Db) -> None:
    """Have the repair step skipped, now that its edits are gone. The run may get another."""
    if id := outcomes.repair_instruction(db):
        operations = [Operation("reverse", text=str(id))]
        queue.submit(db, "the repair has been taken back", "the host", operations=operations)
        outcomes.set_repair_instruction(db, None)


def _edits_of_repair(db: Db) -> list[Edit]:
    """The edits of the repair step that are on the disk, unless it is still at work."""
    ids = {step.id for step in steps.in_plan_order(db) if step.role == REPAIR and not step.begun}
    return [edit for edit in reversible(edits.done(db)) if edit.step in ids]


async def conclude(whole: WholeChecks, early: Ending | None, *, may_repair: bool = False) -> Ending:
    """End the run, or with `may_repair` raise `Parked` once a repair step has been queued."""
    journal = whole.journal
    await journal.commit()
    ending, shown = (early, []) if early else await _judge(whole, may_repair)
    journal.add(outcomes.set_ending_checks, shown)
    await report.write(journal, whole.history.folder, whole.history.root, ending)
    return ending


async def _judge(whole: WholeChecks, may_repair: bool) -> tuple[Ending, list[Checked]]:
    """Return the ending, and the results to report: the final checks', and any that failed."""
    journal, checker = whole.journal, whole.checker
    all_steps = await journal.read(steps.in_plan_order)
    done = [step for step in all_steps if step.state == StepState.DONE]
    problems = [
        *_failures(all_steps),
        *await journal.read(_unfinished_work, all_steps),
        *await journal.read(_missing_edits, whole.history),
        *(f"{step.id}: {obstacle}" for step in done if (obstacle := checker.obstacle(step))),
    ]
    # A run that is blocked anyway does not wait for every step's checks.
    results = await whole.run([] if problems else done)
    failed = [checked for checked in results if not checked.passed]
    if checker.errors:
        await checker.errors.recount()
        name = checks.key_of(checker.errors, None).name
        # The rounds have had their turn, and a repair would not keep out of a skipped file.
        if left := next((checked for checked in failed if checked.name == name), None):
            problems.append(f"{await journal.read(why_no_more_rounds)}: {left.problem}")
    if failed and may_repair and not problems and await journal.write(_queue_repair, failed):
        raise Parked("a step is to repair the final check")
    final = {checks.key_of(check, None).name for check in checker.final}
    for checked in failed:
        where = "" if checked.name in final else "on the combined result, a "
        problems.append(where + checked.line)
    if problems:
        ending = Ending(Status.BLOCKED, problems[0])
    elif absent := checker.lacks(await journal.read(outcomes.own_checks)):
        reason = f"unverified by {some(absent, 3)}: only the program that has it can run it"
        ending = Ending(Status.CANDIDATE_READY, reason)
    elif checker.errors and not all_steps:
        ending = Ending(Status.CANDIDATE_READY, "the command reports no errors: nothing to do")
    else:
        ending = Ending(Status.CANDIDATE_READY, "" if checker.has_any else checks.UNVERIFIED)
    success = "the checks passed on the combined result" if results else "no check had to run"
    detail = "; ".join(problems[:3]) or ending.reason or success
    is_checked = checker.has_any and bool(results or problems)
    journal.emit(Verification(not problems, detail, is_checked))
    return ending, [checked for checked in results if checked.name in final or not checked.passed]


def _failures(all_steps: Sequence[Step]) -> list[str]:
    # A failed repair does not block by itself: the final checks have just run again, and decide.
    failed = [step for step in all_steps if step.state == StepState.FAILED and step.role != REPAIR]
    if not failed:
        return []
    first = next((step for step in failed if step.cause == Cause.NEEDS_DECISION), failed[0])
    if not first.source and sum(not step.role for step in all_steps) <= 1:
        return [first.reason]
    how = "did not finish" if first.cause == Cause.NEEDS_DECISION else "failed"
    return [f"{count(len(failed), 'step')} {how}; {first.source or first.id}: {first.reason}"]


def _unfinished_work(db: Db, all_steps: Sequence[Step]) -> list[str]:
    """List the open requests, and the steps that were skipped with their edits on the disk."""
    edited = {edit.step for edit in reversible(edits.done(db))}
    halfway = [s.id for s in all_steps if s.state == StepState.SKIPPED and s.id in edited]
    problems = [f"request {id} is still open" for id in sorted(audit.open_ids(db))]
    if halfway:
        problems.append(f"skipped midway, with unchecked edits: {some(halfway)}; undo or unskip")
    return problems


def _missing_edits(db: Db, history: History) -> list[str]:
    lacking, _ = history.mismatches(db, history.outside_workspace(edits.done(db)))
    return [f"the finished edits are missing from {some(lacking, 3)}"] if lacking else []
