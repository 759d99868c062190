"""Taking a task's changes back, and putting them on a checkout that lacks them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness.core.folder import RunFolder
from harness.core.plan import REPAIR
from harness.core.states import Cause, Status, StepState
from harness.core.text import count
from harness.engine.job import Record
from harness.events import Notice
from harness.gate.gate import Gate
from harness.journal import attempts, runs, steps
from harness.journal.database import Db
from harness.journal.task import edits, outcomes, turns
from harness.journal.task.edits import Edit, State
from harness.journal.writer import Journal
from harness.task import ending, report
from harness.task.apply import Applier, Refused
from harness.task.history import History, reversible


@dataclass(frozen=True, slots=True)
class Undone:
    """The files restored, why each other was refused, and the effects that cannot be undone."""

    restored: Sequence[str]
    refused: Mapping[str, str]
    lasting: Sequence[str]


async def undo(
    journal: Journal, gate: Gate, folder: RunFolder, step_ids: Collection[str], by: str
) -> Undone:
    """Take these steps' changes out of the project. Such a step no longer counts as done."""
    applier, chosen = Applier(journal, gate, folder), set(step_ids)
    restored = set(await applier.recover())
    known = [edit for edit in await journal.read(edits.everything) if edit.step in chosen]
    lasting = [turn for turn in await journal.read(turns.lasting) if turn.step in chosen]
    made = reversible(known)
    ids = [edit.step for edit in known if edit.state == State.SET_ASIDE]
    ids += (edit.step for edit in made)
    record = partial(_record_undone, with_lasting={turn.step for turn in lasting}, by=by)
    refused = await applier.take_back(ids, f"undo by {by}", record)
    restored |= {edit.path for edit in made if edit.step not in refused}
    left = [f"{turn.step}: {turn.lasting}" for turn in lasting]
    undone = Undone(sorted(restored), _by_file(refused, made), left)
    await _log_and_report(applier, undone, f"undo by {by} restored")
    return undone


def _record_undone(db: Db, ids: Sequence[str], with_lasting: Collection[str], by: str) -> None:
    for id in ids:
        attempts.void(db, id)
        turns.withdraw_requests(db, id)
        # `resume` would start a pending step afresh, and repeat what could not be undone.
        if id in with_lasting:
            reason = f"undone by {by}, but for its lasting effects; a redo would repeat those"
            turns.reset(db, id, StepState.FAILED, reason, Cause.UNDONE)
        else:
            turns.reset(db, id, StepState.PENDING, f"undone by {by}", Cause.UNDONE)
            if (step := steps.get(db, id)) and step.role == REPAIR:
                ending.withdraw_repair(db)
    outcomes.set_ending_checks(db, ())
    runs.set_status(db, Status.UNDONE, f"edits were undone by {by}")


def missing(record: Record) -> list[str]:
    """The files that lack the changes that the run's record has for them."""
    history = History(record.folder, record.root)
    return history.mismatches(record.db, history.outside_workspace(edits.done(record.db)))[0]


async def reapply(journal: Journal, gate: Gate, folder: RunFolder, by: str) -> Undone:
    """Apply again the changes of the steps that have a file `missing`. No turn is repeated."""
    applier = Applier(journal, gate, folder)
    await applier.recover()
    done = applier.history.outside_workspace(await journal.read(edits.done))
    lacking, changed = map(set, await journal.read(applier.history.mismatches, done))
    ids = {edit.step for edit in done if edit.path in lacking}
    differing = lacking | changed
    chosen = [edit for edit in done if edit.step in ids and edit.path in differing]
    refused = await applier.reapply(chosen, f"reapply by {by}")
    reapplied = lacking & {edit.path for edit in chosen if edit.step not in refused}
    undone = Undone(sorted(reapplied), _by_file(refused, chosen), ())
    await _log_and_report(applier, undone, f"{by} had the missing edits applied again to")
    return undone


def _by_file(refused: Mapping[str, Refused], chosen: Sequence[Edit]) -> dict[str, str]:
    """Why each file of the refused steps was left alone."""
    reasons = {}
    for edit in chosen:
        if refusal := refused.get(edit.step):
            reasons[edit.path] = f"it can only change together with {min(refusal.reasons)}"
    for refusal in refused.values():
        reasons |= refusal.reasons
    return reasons


async def _log_and_report(applier: Applier, undone: Undone, what: str) -> None:
    journal, refused = applier.journal, undone.refused
    refusal = f"; refused {Refused(refused)}" if refused else ""
    journal.emit(Notice(f"{what} {count(len(undone.restored), 'file')}{refusal}"))
    header = await journal.write(runs.header)
    await report.write(journal, applier.history.folder, applier.gate.root, header.ending)
