"""Review by file: showing each step's change, and accepting or rejecting it."""

import asyncio
from collections.abc import Collection, Sequence
from pathlib import Path

from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.plan import Operation
from harness.core.states import Status, StepState
from harness.core.text import count, one_line
from harness.engine.job import Record
from harness.events import RunReviewed
from harness.gate.gate import Gate
from harness.journal import attempts, audit, drafts, edits, log, queue, reviews, runs, steps, turns
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.journal.reviews import Review
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.reporting.coverage import some, state_text
from harness.task import history, summary
from harness.task.restore import Restorer
from harness.task.review.receipts import Reviewed, StepChange
from harness.task.summary import StepSummary

ENDED = (StepState.DONE, StepState.FAILED)
CONCLUDED = (Status.CANDIDATE_READY, Status.ACCEPTED, Status.BLOCKED)


def changes(record: Record, ids: Collection[str]) -> list[StepChange]:
    def paths(each: StepSummary) -> tuple[str, ...]:
        unapplied = [file.path for file in drafts.of_step(record.db, each.step.id)]
        return tuple(dict.fromkeys([file.path for file in each.files] + unapplied))

    return [
        StepChange(
            step=each.step,
            result=each.result,
            summary=each.summary,
            files=paths(each),
            review=each.review.verb if each.review else "",
            reviewed_by=each.review.decided_by if each.review else "",
        )
        for each in summaries(record, ids)
    ]


def diff(record: Record, ids: Collection[str]) -> str:
    """The diffs of these steps, each under a line that names the step."""
    parts = []
    for each in summaries(record, ids):
        name = one_line(f"{each.step.id} {each.step.source or each.words}")
        if each.files:
            parts.append(f"# {name}: {', '.join([each.result, *each.review_remarks])}\n")
            parts += (summary.shown_diff(record, file) for file in each.files)
        if unapplied := summary.draft_diff(record, each.step.id):
            parts.append(f"# {name}: not applied\n{unapplied}")
    return "".join(parts)


def summaries(record: Record, ids: Collection[str]) -> list[StepSummary]:
    chosen = set(ids)
    everything = summary.of_steps(record, summary.result_edits(record))
    return [each for each in everything if each.step.id in chosen]


def with_result(
    db: Db, ids: Collection[str], states: Collection[StepState], verb: str
) -> tuple[list[Step], list[str]]:
    """The steps that are at rest in one of these states, and the ids of the others.

    It is an error if there is none.
    """
    wanted = set(ids)
    chosen = [step for step in steps.in_plan_order(db) if step.id in wanted]
    ready = {step.id: step for step in chosen if step.state in states and step.redo is None}
    if not ready:
        first = chosen[0]
        state = state_text(first) if first.redo is None else "due for a redo"
        if any(request.step == first.id for request in audit.open_requests(db)):
            state = "waiting for you to answer its request"
        raise CockpitError(f"there is nothing to {verb} ({first.id}: {state})")
    return list(ready.values()), [step.id for step in chosen if step.id not in ready]


def accept(db: Db, ids: Collection[str], by: str) -> Reviewed:
    """Accept those of the steps that are done. A candidate is accepted with its last step."""
    done, others = with_result(db, ids, [StepState.DONE], "accept")
    reviewed, successes = reviews.in_force(db), reviews.successes(db)
    for step in done:
        if step.id not in reviewed:
            reviews.add(db, Review("accepted", step.id, successes[step.id], by))
    if runs.header(db).status == Status.CANDIDATE_READY and not reviews.select(db, "unreviewed"):
        runs.set_status(db, Status.ACCEPTED)
        log.append(db, RunReviewed(Status.ACCEPTED, "", by))
    return Reviewed([step.id for step in done], passed_over=others)


def accept_with_run(db: Db, by: str) -> Reviewed:
    """Accept every step, since the whole run has been accepted. The run's event stands for all."""
    reviewed, successes = reviews.in_force(db), reviews.successes(db)
    for step, attempt in successes.items():
        if step not in reviewed:
            reviews.add(db, Review("accepted", step, attempt, by), with_event=False)
    return Reviewed(list(successes))


async def reject(
    journal: Journal, gate: Gate, folder: RunFolder, ids: Collection[str], reason: str, by: str
) -> Reviewed:
    """Put these steps' files back and have them redone. A step goes back whole or not at all."""
    chosen, others = await journal.read(with_result, ids, ENDED, "reject")
    made = [edit for edit in await journal.read(edits.everything) if edit.state == "done"]
    by_step, restorer = history.by_step(made), Restorer(journal, gate, folder)
    refused: dict[str, str] = {}
    for batch in _latest_first(chosen, made):
        own = sorted((e for step in batch for e in by_step[step.id]), key=lambda edit: edit.id)
        refusal = await asyncio.to_thread(_obstacle, own, made, gate.root)
        if not refusal:
            restored = await restorer.on_request("restore", own, batch[0], f"reject by {by}")
            if refusal := restored.refusal:
                await restorer.on_request("reapply", restored.edits, batch[0], f"reject by {by}")
        if refusal:
            refused |= {step.id: refusal for step in batch}
    rejected = {step.id: step for step in chosen if step.id not in refused}
    gone = [edit for edit in made if edit.step in rejected]
    if rejected:
        await journal.write(_record_rejection, list(rejected.values()), gone, reason, by)
    lasting = [turn for turn in await journal.read(turns.lasting) if turn.step in rejected]
    remarks = [f"cannot be undone, and may be repeated: {t.step}: {t.lasting}" for t in lasting]
    return Reviewed(list(rejected), refused, others, sorted({edit.path for edit in gone}), remarks)


def _latest_first(chosen: Sequence[Step], made: Sequence[Edit]) -> list[list[Step]]:
    """Those of the steps that have edits, in the batches in which they can be taken back.

    A step may have built on an earlier one's file, so the latest comes first. Steps that took
    turns at one file, as a redo makes them, can only go back together.
    """
    by_id = {step.id: step for step in chosen}
    own = [edit for edit in made if edit.step in by_id]
    batches = {edit.step: [edit.step] for edit in own}
    for file in history.by_file(own):
        last_edits = {edit.step: edit.id for edit in file.edits}
        open_until, opener = 0, ""
        for edit in file.edits:
            if edit.id > open_until:
                opener = edit.step
            elif (other := batches[edit.step]) is not batches[opener]:
                batches[opener].extend(other)
                batches.update(dict.fromkeys(other, batches[opener]))
            open_until = max(open_until, last_edits[edit.step])
    ordered = {batches[edit.step][0]: batches[edit.step] for edit in reversed(own)}
    return [[by_id[id] for id in batch] for batch in ordered.values()]


def _obstacle(own: Sequence[Edit], made: Sequence[Edit], root: Path) -> str:
    """Why a step's edits cannot be taken back, if another's change would be lost with them."""
    for file in history.by_file(own):
        now = history.current_hash(file.path, root)
        if now == file.before or (now == file.after and file.unbroken):
            continue
        since = [edit for edit in made if edit.path == file.path and edit.id > file.edits[0].id]
        if others := [edit.step for edit in since if edit not in own]:
            return f"{file.path} has been changed since, by {others[-1]}; reject that step too"
        if not file.unbroken:
            return f"something else changed {file.path} between two of the step's edits"
        return f"{file.path} has been changed since; `recheck` makes a hand edit part of the step"
    return ""


def _record_rejection(
    db: Db, rejected: Sequence[Step], gone: Sequence[Edit], reason: str, by: str
) -> None:
    ids, guide = [step.id for step in rejected], [Operation("guide", text=reason)]
    # Undone, and not set aside: the result must not come back if the redo fails.
    edits.mark(db, gone, "undone")
    for step in rejected:
        reviews.add(db, Review("rejected", step.id, step.attempts, by, reason))
        attempts.void(db, step.id)
        drafts.replace(db, step.id, [])
        turns.reset(db, step.id, StepState.PENDING)
    instruction = queue.submit(db, f"rejected {some(ids, 3)}: {reason}", by, operations=guide)
    steps.mark_redo(db, ids, instruction)
    if runs.header(db).status in CONCLUDED:
        runs.set_fact(db, "late_checks", [])
        runs.set_status(db, Status.REJECTED, f"{count(len(ids), 'step')} to redo: {reason}")
