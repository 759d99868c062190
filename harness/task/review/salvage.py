"""Putting a failed step's diff into the project, for a person to mend. The step stays failed."""

from collections.abc import Collection, Sequence

from harness.changes.change import Change
from harness.core.folder import RunFolder
from harness.core.states import StepState
from harness.core.text import some
from harness.events import Notice
from harness.gate.gate import Gate
from harness.journal import log, steps
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes
from harness.journal.task.edits import StoredChange
from harness.journal.writer import Journal
from harness.task.apply import Applier, Refused
from harness.task.review import verdicts
from harness.task.review.receipts import Reviewed


async def apply(
    journal: Journal, gate: Gate, folder: RunFolder, ids: Collection[str], by: str
) -> Reviewed:
    """Apply the diffs of those of the steps that have failed, each whole or not at all."""
    failed, others = await journal.read(verdicts.with_result, ids, [StepState.FAILED], "apply")
    applier = Applier(journal, gate, folder)
    files, refused = set(), {}
    for step in failed:
        if not (draft := await journal.read(edits.draft, step.id)):
            refused[step.id] = "it has no diff that is not applied"
            continue
        try:
            await _apply_draft(applier, step, draft, by)
        except Refused as refusal:
            refused[step.id] = str(refusal)
        else:
            files |= {file.path for file in draft}
    applied = [step.id for step in failed if step.id not in refused]
    return Reviewed(applied, refused, others, sorted(files))


async def _apply_draft(
    applier: Applier, step: Step, draft: Sequence[StoredChange], by: str
) -> None:
    async def admit(change: Change) -> None:
        if await applier.journal.read(steps.get, step.id) != step:
            raise Refused({step.id: "a redo of it began meanwhile"})
        await applier.on_request("apply", step, f"apply by {by}")(change)

    def applied(db: Db, written: Sequence[StoredChange]) -> None:
        edits.add(db, written, step=step.id, attempt=step.attempts)
        edits.set_draft(db, step.id, ())
        names = some([file.path for file in draft], 3)
        log.append(db, Notice(f"{by} applied its failed diff to {names}", step=step.id))
        outcomes.set_errors_left(db, None)
        # A run may be a candidate though its repair failed.
        verdicts.withdraw_ending(db, f"the failed diff of {step.id} is in the project")

    await applier.apply(await applier.load(draft), None, admit, applied)
