"""Checking ended steps again on the real files, with a person's hand edits as part of them."""

import uuid
from collections.abc import Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.current import Current
from harness.core.errors import Busy, UsageError
from harness.core.folder import RunFolder
from harness.core.states import Outcome, Status, StepState
from harness.core.text import one_line
from harness.events import RunFinished, Verification
from harness.gate import paths
from harness.gate.gate import Gate
from harness.journal import attempts, drafts, edits, queue, reviews, runs, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.reviews import Review
from harness.journal.steps import Step
from harness.journal.turns import Turn
from harness.journal.writer import Journal
from harness.task import checks, contents, ending, notes, review
from harness.task.baseline import Baseline
from harness.task.checks import Check, Checker
from harness.task.late_checks import LateChecks
from harness.task.mending import HandEdits
from harness.task.receipts import Reviewed
from harness.task.views import Views
from harness.tools.changes import FileChange

_DROPPED = "its change that was not applied is dropped; the files count as you left them"


async def recheck(
    journal: Journal,
    gate: Gate,
    folder: RunFolder,
    ids: Collection[str],
    own: Sequence[Check],
    by: str,
) -> Reviewed:
    """Let the checks decide again whether these steps are done, and an ended run a candidate."""
    chosen, others = await journal.read(review.with_result, ids, review.ENDED, "recheck")
    given = {check.name for check in own}
    for name in await journal.read(runs.fact, "own_checks", ()):
        if name not in given:
            raise UsageError(f"the check “{name}” is a program's own: recheck from that program")
    header = await journal.read(runs.header)
    current = Current(await journal.read(queue.plan), header.settings, attended=False)
    rechecker = _Rechecker(journal, gate.root, folder, Checker(gate, current, own), by)
    hand_edits = await journal.read(HandEdits, folder, gate.root)
    refused = {}
    for step in chosen:
        try:
            failure = await rechecker.check(step, hand_edits)
        except OSError as error:
            failure = f"{error.filename}: {error.strerror}"
        if failure:
            refused[step.id] = failure
    if rechecker.has_changed_a_step or header.status == Status.BLOCKED:
        await rechecker.conclude(current)
    passed = [step.id for step in chosen if step.id not in refused]
    return Reviewed(passed, refused, others, rechecker.mended, rechecker.remarks)


@dataclass(slots=True)
class _Rechecker:
    journal: Journal
    root: Path
    folder: RunFolder
    checker: Checker
    by: str
    mended: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    has_changed_a_step: bool = False

    async def check(self, step: Step, hand_edits: HandEdits) -> str:
        """Check one step, and record what has changed. Return why it has not passed, if so."""
        mends = await self.journal.read(hand_edits.find, step)
        if step.state == StepState.FAILED and not mends:
            if not self.checker.of_step(step):
                return "there is no hand edit, and no check to show that the work is done"
            # Tests that passed before the work began would pass now, too.
            if step.source and not hand_edits.has_edits(step):
                return "none of its files has been changed: mend one, or redo the step"
        results = await self.checker.check_step(step)
        mends = await self.journal.read(hand_edits.take, step)  # A check may have formatted them.
        detail, passed = checks.verdict(results), all(result.passed for result in results)
        self.journal.emit(Verification(passed, detail, step=step.id))
        failure = "" if passed else one_line(detail, 400)
        unapplied = await self.journal.read(drafts.of_step, step.id)
        if failure and unapplied and step.state == StepState.FAILED:
            return failure  # The step keeps its own work, since the hand edit is no better.
        if mends or passed != (step.state == StepState.DONE):
            if not await self.journal.write(self._record, step, mends, failure):
                return "a redo of it began meanwhile"
            if unapplied:
                self.remarks.append(f"{step.id}: {_DROPPED}")
            self.has_changed_a_step = True
            self.mended += (paths.shown(change.path, self.root) for change in mends)
        if passed:
            self.journal.add(checks.record_passed, step.id, self.checker.names)
        return failure

    def _record(self, db: Db, step: Step, mends: Sequence[FileChange], failure: str) -> bool:
        """Record the recheck as an attempt of its own, unless the step has moved on."""
        if steps.get(db, step.id) != step:
            return False
        settings = replace(runs.header(db).settings, model=None)
        attempt = Attempt(
            step._replace(state=StepState.PENDING), step.attempts + 1, queue.plan(db), settings
        )
        attempts.begin(db, attempt)
        drafts.replace(db, step.id, ())
        for change in mends:
            turn = Turn(step.id, attempt.number, 1, "mend", {}, str(uuid.uuid4()))
            contents.intend(db, self.folder, self.root, turn, [change])
            edits.settle(db, turn.operation)
        if mends:
            reviews.add(db, Review("mended", step.id, attempt.number, self.by))
        if failure:
            attempts.void(db, step.id)
        result = f"failed: {failure}" if failure else "done"
        note = notes.of_step(step, f"Attempt {attempt.number}: {result}, rechecked by {self.by}.")
        state = StepState.FAILED if failure else StepState.DONE
        attempts.finish(db, attempt, Outcome(state, failure, note))
        return True

    async def conclude(self, current: Current) -> None:
        """End the run anew, final checks included, if it has ended with no work left."""
        journal = self.journal
        if not await journal.write(_has_concluded):
            return
        with suppress(Busy), self.folder.hold():
            async with aclosing(Views(journal, self.folder, self.root)) as views:
                late = LateChecks(current, self.checker, Baseline(journal, self.checker), views)
                end = await ending.conclude(journal, late, self.folder, self.root, None)
            journal.emit(RunFinished(end.status, end.reason))
            await journal.write(runs.set_status, end.status, end.reason)


def _has_concluded(db: Db) -> bool:
    return runs.header(db).status in review.CONCLUDED and not steps.due(db, queue.plan(db))
