"""A task's ending: the host looks at the real files, decides the status, and writes the report."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.changes.change import reverse
from harness.core.folder import RunFolder
from harness.core.plan import REPAIR, Assignment, Operation
from harness.core.states import Ending, Parked, Status, StepState
from harness.core.text import count, one_line, some
from harness.events import Verification
from harness.journal import attempts, audit, edits, log, outcomes, queue, steps, turns
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.journal.outcomes import Checked
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task import checks, report
from harness.task.apply import Applier
from harness.task.checks import Checker, LateChecks, verdict
from harness.task.history import History, by_file, by_step, reversible

_ADVICE = (
    "The other steps have ended. Find the cause of this failure and mend it."
    " Keep the task's change, and do not weaken the check or its tests."
)


def _queue_repair(db: Db, failed: Sequence[Checked]) -> bool:
    """Queue the repair step and return True, unless the run has had one."""
    if outcomes.repair_instruction(db):
        return False
    commands = one_line("; ".join(checked.name for checked in failed), 120)
    outputs = (f"$ {checked.name}\n{checked.output}" for checked in failed)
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


async def conclude(
    journal: Journal,
    late_checks: LateChecks,
    folder: RunFolder,
    root: Path,
    early: Ending | None,
    *,
    may_repair: bool = False,
) -> Ending:
    """End the run, or with `may_repair` raise `Parked` once a repair step has been queued."""
    await journal.commit()
    ending, checker = early, late_checks.checker
    late: list[Checked] = []
    if ending is None:
        all_steps = await journal.read(steps.in_plan_order)
        lacking, late = await _recheck(journal, late_checks, History(folder, root), all_steps)
        final = await late_checks.run(None)
        problems = [
            *_failures(all_steps),
            *await journal.read(_unfinished_work, all_steps),
            *lacking,
        ]
        problems += (checked.line for checked in late if not checked.passed)
        failed = [checked for checked in final if not checked.passed]
        if failed and may_repair and not problems and await journal.write(_queue_repair, failed):
            raise Parked("a step is to repair the final check")
        problems += (checked.line for checked in failed)
        late += final
        ending = Ending(Status.BLOCKED, problems[0]) if problems else _candidate(checker, all_steps)
        detail = "; ".join(problems[:3]) or ending.reason or "the checks passed on the real files"
        journal.emit(Verification(not problems, detail))
    journal.add(outcomes.set_ending_checks, late)
    if checker.own:
        journal.add(outcomes.set_own_checks, [check.name for check in checker.own])
    await report.write(journal, folder, root, ending)
    return ending


def _candidate(checker: Checker, all_steps: Sequence[Step]) -> Ending:
    if checker.final:
        return Ending(Status.CANDIDATE_READY)
    if not checker.names:
        return Ending(Status.CANDIDATE_READY, checks.UNVERIFIED)
    done = (step for step in all_steps if step.state == StepState.DONE and not step.role)
    if unchecked := [step.id for step in done if not checker.of_step(step)]:
        return Ending(Status.CANDIDATE_READY, f"unverified, for lack of a file: {some(unchecked)}")
    return Ending(Status.CANDIDATE_READY)


def _failures(all_steps: Sequence[Step]) -> list[str]:
    # A failed repair does not block by itself: the final checks have just run again, and decide.
    failed = [step for step in all_steps if step.state == StepState.FAILED and step.role != REPAIR]
    if not failed:
        return []
    first = failed[0]
    if not first.source and sum(not step.role for step in all_steps) <= 1:
        return [first.reason]
    return [f"{count(len(failed), 'step')} failed; {first.source or first.id}: {first.reason}"]


def _unfinished_work(db: Db, all_steps: Sequence[Step]) -> list[str]:
    """List the open requests, and the steps that were skipped with their edits on the disk."""
    edited = {edit.step for edit in reversible(edits.done(db))}
    halfway = [s.id for s in all_steps if s.state == StepState.SKIPPED and s.id in edited]
    problems = [f"request {id} is still open" for id in sorted(audit.open_ids(db))]
    if halfway:
        problems.append(f"skipped midway, with unchecked edits: {some(halfway)}; undo or unskip")
    return problems


async def _recheck(
    journal: Journal, late_checks: LateChecks, history: History, all_steps: Sequence[Step]
) -> tuple[list[str], list[Checked]]:
    """Return a problem if edits are missing; else rerun the checks that are out of date."""
    done = history.outside_workspace(await journal.read(edits.done))
    lacking, _ = await journal.read(history.mismatches, done)
    if lacking:
        return [f"the finished edits are missing from {some(lacking, 3)}"], []
    stale = await asyncio.to_thread(_changed_since, history, done)
    # A step is also out of date if another step has edited its file.
    editors = {file.path: {edit.step for edit in file.edits} for file in by_file(done)}
    stale |= {step.id for step in all_steps if editors.get(step.source, set()) - {step.id}}
    passed, wanted = await journal.read(outcomes.checks_passed), set(late_checks.checker.names)
    why = {id: f"added after {id} had finished" for id in passed if wanted - passed[id]}
    why |= {id: f"again after {id}'s files had changed" for id in stale}
    return [], [
        replace(checked, name=f"{checked.name}, {why[step.id]}")
        for step in all_steps
        if step.id in why and step.state == StepState.DONE and not step.role
        for checked in await late_checks.run(step)
    ]


def _changed_since(history: History, done: Sequence[Edit]) -> set[str]:
    """The steps with a file that is no longer as they left it."""
    return {
        id
        for id, own in by_step(done).items()
        if any(history.current_hash(file.path) != file.after for file in by_file(own))
    }
