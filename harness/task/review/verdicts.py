"""Review by file: showing each step's change, and accepting or rejecting it."""

from collections.abc import Collection
from dataclasses import dataclass

from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.plan import Operation
from harness.core.states import Status, StepState
from harness.core.text import count, one_line, some
from harness.engine.job import Record
from harness.events import RunReviewed
from harness.gate.gate import Gate
from harness.journal import attempts, audit, log, queue, runs, steps
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes, reviews, turns
from harness.journal.task.reviews import Review
from harness.journal.writer import Journal
from harness.reporting.coverage import state_text
from harness.task import summary
from harness.task.apply import Applier
from harness.task.history import reversible
from harness.task.review.receipts import Reviewed, StepChange
from harness.task.summary import StepSummary

ENDED = (StepState.DONE, StepState.FAILED)
CONCLUDED = (Status.CANDIDATE_READY, Status.ACCEPTED, Status.BLOCKED)


def changes(record: Record, ids: Collection[str]) -> list[StepChange]:
    def paths(each: StepSummary) -> tuple[str, ...]:
        unapplied = [file.path for file in edits.draft(record.db, each.step.id)]
        return tuple(dict.fromkeys([file.path for file in each.files] + unapplied))

    return [
        StepChange(
            step=each.step,
            result=each.result,
            summary=each.summary,
            files=paths(each),
            review=each.review.verb if each.review else "",
            reviewed_by=each.review.decided_by if each.review else "",
            flags=each.flags,
        )
        for each in _flagged_first(summaries(record, ids))
    ]


def diff(record: Record, ids: Collection[str]) -> str:
    """The diffs of these steps, each under a line that names the step."""
    parts, chosen = [], _flagged_first(summaries(record, ids))
    shown = iter(summary.shown_diffs(record, (file for each in chosen for file in each.files)))
    drafts = summary.draft_diffs(record, ids)
    for each in chosen:
        name = one_line(f"{each.step.id} {each.step.source or each.words}")
        if each.files:
            parts.append(f"# {name}: {', '.join([each.result, *each.review_remarks])}\n")
            parts += (f"# flagged: {flag.line}\n" for flag in each.flags)
            parts += (next(shown).text for _ in each.files)
        if unapplied := drafts.get(each.step.id):
            parts.append(f"# {name}: not applied\n{unapplied}")
    return "".join(parts)


def _flagged_first(chosen: list[StepSummary]) -> list[StepSummary]:
    return sorted(chosen, key=lambda each: not each.flags)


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


def withdraw_ending(db: Db, reason: str) -> None:
    """Record that the ending's checks saw other files, so the run is no longer a candidate."""
    outcomes.set_ending_checks(db, ())
    if runs.header(db).status in (Status.CANDIDATE_READY, Status.ACCEPTED):
        runs.set_status(db, Status.BLOCKED, reason)


async def reject(
    journal: Journal, gate: Gate, folder: RunFolder, ids: Collection[str], reason: str, by: str
) -> Reviewed:
    """Take these steps' changes out of the project, and have the steps redone."""
    chosen, others = await journal.read(with_result, ids, ENDED, "reject")
    made = reversible(await journal.read(edits.done))
    rejection = _Rejection({step.id: step for step in chosen}, reason, by)
    applier = Applier(journal, gate, folder)
    refusals = await applier.take_back(rejection.steps, f"reject by {by}", rejection.record)
    rejected = {step.id: step for step in chosen if step.id not in refusals}
    refused = {step.id: str(refusals[step.id]) for step in chosen if step.id in refusals}
    files = sorted({edit.path for edit in made if edit.step in rejected})
    lasting = [turn for turn in await journal.read(turns.lasting) if turn.step in rejected]
    remarks = [f"cannot be undone, and may be repeated: {t.step}: {t.lasting}" for t in lasting]
    return Reviewed(list(rejected), refused, others, files, remarks)


@dataclass(slots=True)
class _Rejection:
    """Records steps as rejected, as they are taken back. The reason becomes guidance once."""

    steps: dict[str, Step]
    reason: str
    by: str
    instruction: int | None = None
    recorded: int = 0
    had_concluded: bool = False

    def record(self, db: Db, ids: list[str]) -> None:
        for id in sorted(ids):
            reviews.add(db, Review("rejected", id, self.steps[id].attempts, self.by, self.reason))
            attempts.void(db, id)
            turns.reset(db, id, StepState.PENDING)
        if self.instruction is None:
            # Where the steps go back one at a time, it is not yet known which of them will.
            names = some(list(self.steps), 3) if len(ids) == len(self.steps) else "some steps"
            text, guide = f"rejected {names}: {self.reason}", Operation("guide", text=self.reason)
            self.instruction = queue.submit(db, text, self.by, operations=[guide])
            self.had_concluded = runs.header(db).status in CONCLUDED
        steps.mark_redo(db, ids, self.instruction)
        self.recorded += len(ids)
        if self.had_concluded:
            outcomes.set_ending_checks(db, ())
            reason = f"{count(self.recorded, 'step')} to redo: {self.reason}"
            runs.set_status(db, Status.REJECTED, reason)
