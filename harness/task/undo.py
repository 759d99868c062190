"""Taking a task's edits back, and putting them on a checkout that lacks them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.folder import RunFolder
from harness.core.plan import REPAIR
from harness.core.states import Cause, Status, StepState
from harness.core.text import count
from harness.engine.job import Record
from harness.events import Notice
from harness.gate.gate import Gate
from harness.journal import attempts, drafts, edits, runs, steps, turns
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.journal.writer import Journal
from harness.task import ending, history, report
from harness.task.restore import Restored, Restorer


@dataclass(frozen=True, slots=True)
class Undone:
    """The files restored, why each other was refused, and the effects that cannot be undone."""

    restored: Sequence[str]
    refused: Mapping[str, str]
    lasting: Sequence[str]


async def undo(
    journal: Journal, gate: Gate, folder: RunFolder, step_ids: Collection[str], by: str
) -> Undone:
    """Restore the files of these steps. A step that loses an edit no longer counts as done."""
    chosen = set(step_ids)
    known = [edit for edit in await journal.read(edits.everything) if edit.step in chosen]
    lasting = [turn for turn in await journal.read(turns.lasting) if turn.step in chosen]
    made = await asyncio.to_thread(history.in_force, known, gate.root)
    made = history.with_whole_moves(made, known)
    restorer = Restorer(journal, gate, folder)
    restored = await restorer.on_request("restore", made, None, f"undo by {by}")
    gone = [*restored.edits, *(edit for edit in known if edit.state == "set_aside")]
    if gone:
        journal.add(_record_undone, gone, {turn.step for turn in lasting}, by)
    await _log_and_report(journal, folder, gate.root, restored, f"undo by {by} restored")
    left = [f"{turn.step}: {turn.lasting}" for turn in lasting]
    return Undone(sorted(file.path for file in restored.files), restored.refused, left)


def _record_undone(db: Db, gone: Sequence[Edit], with_lasting: Collection[str], by: str) -> None:
    edits.mark(db, gone, "undone")
    repairs = {step.id for step in steps.in_plan_order(db) if step.role == REPAIR}
    for step in dict.fromkeys(edit.step for edit in gone):
        edits.drop_intents(db, step)
        attempts.void(db, step)
        drafts.abandon(db, step)  # A redo's draft builds on the result that is now gone.
        turns.withdraw_requests(db, step)
        # `resume` would start a pending step afresh, and repeat what could not be undone.
        if step in with_lasting:
            reason = f"undone by {by}, but for its lasting effects; a redo would repeat those"
            turns.reset(db, step, StepState.FAILED, reason, Cause.UNDONE)
        else:
            turns.reset(db, step, StepState.PENDING, f"undone by {by}", Cause.UNDONE)
            if step in repairs:
                ending.withdraw(db)
    runs.set_fact(db, "late_checks", [])
    runs.set_status(db, Status.UNDONE, f"edits were undone by {by}")


def missing(record: Record) -> list[str]:
    """The files that are as they were before the run, though its record has them edited."""
    return [file.path for file in _lacking(record.db, record.root, record.folder)]


async def reapply(journal: Journal, gate: Gate, folder: RunFolder, by: str) -> Undone:
    """Make the missing edits again, from the stored contents. No turn is repeated."""
    lacking = {file.path for file in await journal.read(_lacking, gate.root, folder)}
    done = [edit for edit in await journal.read(edits.everything) if edit.state == "done"]
    wanted = set(lacking)
    for group in history.linked_files(done):
        if any(file.path in lacking for file in group):
            wanted.update(file.path for file in group)
    chosen = [edit for edit in done if edit.path in wanted]
    restorer = Restorer(journal, gate, folder)
    restored = await restorer.on_request("reapply", chosen, None, f"reapply by {by}")
    restored.files = [file for file in restored.files if file.path in lacking]
    what = f"{by} had the missing edits applied again to"
    await _log_and_report(journal, folder, gate.root, restored, what)
    return Undone(sorted(file.path for file in restored.files), restored.refused, ())


def _lacking(db: Db, root: Path, folder: RunFolder) -> list[history.FileHistory]:
    # A redo that was cut off may have restored its files and not yet said so.
    redone = {step.id for step in steps.in_plan_order(db) if step.redo is not None and step.begun}
    done = [edit for edit in edits.everything(db) if edit.state == "done"]
    lacking, _ = history.mismatches(history.outside_workspace(done, root, folder), root)
    return [file for file in lacking if not {edit.step for edit in file.edits} <= redone]


async def _log_and_report(
    journal: Journal, folder: RunFolder, root: Path, restored: Restored, what: str
) -> None:
    refused = f"; refused {restored.refusal}" if restored.refused else ""
    journal.emit(Notice(f"{what} {count(len(restored.files), 'file')}{refused}"))
    header = await journal.write(runs.header)
    await report.write(journal, folder, root, header.ending)
