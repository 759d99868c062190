"""Taking a task's edits back, and putting them on a checkout that lacks them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.events import Notice
from harness.folder import RunFolder
from harness.job import Record
from harness.journal import edits, runs, steps, turns
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.states import Ending, Status
from harness.task import ledger, results
from harness.task.restore import Moved, Restorer
from harness.text import count

if TYPE_CHECKING:
    from harness.host import Host


@dataclass(frozen=True, slots=True)
class Undone:
    """`refused` gives the reason for each file left alone. `lasting` is what cannot be undone."""

    restored: Sequence[str]
    refused: Mapping[str, str]
    lasting: Sequence[str]


async def undo(host: "Host", step_ids: Collection[str], by: str) -> Undone:
    """Restore the files of these steps. Each step that loses an edit is pending again."""
    journal, chosen = host.journal, set(step_ids)
    known = [edit for edit in await journal.read(edits.everything) if edit.step in chosen]
    made = await asyncio.to_thread(ledger.made, known, host.root)
    moved = await Restorer(host, "restore").each(made, f"undo by {by}")
    gone = [*moved.edits, *(edit for edit in known if edit.state == "set_aside")]
    journal.add(edits.mark, gone, "undone")
    for id in dict.fromkeys(edit.step for edit in gone):
        journal.add(steps.void_attempts, id)
        journal.add(turns.reopen, id, f"undone by {by}")
        journal.add(turns.withdraw_requests, id)
    if gone:
        journal.add(runs.set_fact, "late_checks", [])
        journal.add(runs.set_status, Status.STOPPED, f"edits were undone by {by}")
    await _record(host, moved, f"undo by {by} restored")
    lasting = [
        f"{t.step}: {t.lasting}" for t in await journal.read(turns.lasting) if t.step in chosen
    ]
    return Undone(sorted(net.path for net in moved.files), moved.refused, lasting)


def missing(record: Record) -> list[str]:
    """The files that are as they were before the run, though its record has them edited."""
    return [net.path for net in _lacking(record.db, record.root, record.folder)]


async def reapply(host: "Host", by: str) -> Undone:
    """Make the missing edits again, from the stored contents. No turn is repeated."""
    lacking = await host.journal.read(_lacking, host.root, host.folder)
    chosen: list[Edit] = [edit for net in lacking for edit in net.edits]
    moved = await Restorer(host, "reapply").each(chosen, f"reapply by {by}")
    await _record(host, moved, f"{by} had the missing edits applied again to")
    return Undone(sorted(net.path for net in moved.files), moved.refused, ())


def _lacking(db: Db, root: Path, folder: RunFolder) -> list[ledger.Net]:
    # A redo that was cut off may have restored its files and not yet said so.
    redone = {step.id for step in steps.in_plan_order(db) if step.redo is not None and step.begun}
    done = [edit for edit in edits.everything(db) if edit.state == "done"]
    lacking, _ = ledger.astray(ledger.outside_workspace(done, root, folder), root)
    return [net for net in lacking if not {edit.step for edit in net.edits} <= redone]


async def _record(host: "Host", moved: Moved, what: str) -> None:
    def rewrite(db: Db) -> None:
        header = runs.header(db)
        results.write(Record(db, host.folder, host.root, Ending(header.status, header.reason)))

    refused = f"; refused {moved.refusal}" if moved.refused else ""
    host.journal.emit(Notice(f"{what} {count(len(moved.files), 'file')}{refused}"))
    await host.journal.commit()
    await host.journal.write(rewrite)
