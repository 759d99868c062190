"""Checking ended steps again on the real files, with a person's hand edits as part of them."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.changes import disk
from harness.changes.change import Change, FileChange, data_of, fingerprint
from harness.core.errors import Busy, UsageError
from harness.core.folder import RunFolder
from harness.core.states import Cause, Outcome, Status, StepState
from harness.core.text import one_line, some
from harness.events import RunFinished, Verification
from harness.gate.effects import Read
from harness.gate.gate import Gate
from harness.journal import attempts, queue, runs, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import edits, flags, outcomes, reviews
from harness.journal.task.edits import State
from harness.journal.task.outcomes import Checked
from harness.journal.task.reviews import Review
from harness.journal.writer import Journal
from harness.task import ending, notes
from harness.task.apply import Applier
from harness.task.checking import checks, flagging, whole
from harness.task.checking.checks import Check
from harness.task.checking.whole import WholeChecks
from harness.task.history import History, by_file, by_step, has_changed_a_file
from harness.task.review import verdicts
from harness.task.review.receipts import Reviewed

_NO_COPY = "the run has no copy of its file to compare an edit with: redo the step"
_DROPPED = "its change that was not applied is dropped; the files count as you left them"


async def keep_original(applier: Applier, step: Step) -> None:
    """Keep a step's file as it is at first, to show a hand edit even if the step makes none."""
    path = applier.history.path(step.source)
    if not step.source or step.begun or not applier.gate.would_allow(Read(path), step):
        return
    with suppress(OSError):  # The step will meet the same fault, and report it.
        file = await asyncio.to_thread(disk.read, path)
        applier.journal.add(_store_original, applier.history, FileChange(path, None, file))


def _store_original(db: Db, history: History, original: FileChange) -> None:
    if not any(edit.state == State.DONE for edit in edits.of_file(db, history.name(original.path))):
        edits.set_last_seen(db, history.store(db, [original]))


class HandEdits:
    """Compares the real files with what the run has left in them.

    A step's files are its own source, and those that it has changed or tried to.
    """

    def __init__(self, db: Db, history: History) -> None:
        self._history, self._last_seen = history, edits.last_seen(db)
        known = history.outside_workspace(edits.everything(db))
        self._tried = by_step(known)
        self._edited = {f.path: f for f in by_file(e for e in known if e.state == State.DONE)}
        self._taken: set[Path] = set()

    def has_edits(self, step: Step) -> bool:
        return any(edit.state == State.DONE for edit in self._tried.get(step.id, ()))

    def can_compare(self, name: str) -> bool:
        return name in self._last_seen

    def take(self, db: Db, step: Step) -> Change:
        """Find the hand edits and claim them: one in a file of several steps counts only once."""
        change = self.find(db, step)
        self._taken.update(part.path for part in change)
        return change

    def find(self, db: Db, step: Step) -> Change:
        """The hand edits in a step's files. It raises `OSError` if one cannot be compared."""
        change, lacking = [], []
        for name, expected in self._expected(db, step).items():
            path = self._history.path(name)
            try:
                now = disk.read(path)
            except OSError as error:
                raise OSError(error.errno, error.strerror, name) from None
            hash = fingerprint(data_of(now))
            if path in self._taken or hash == expected:
                continue
            if name in self._edited and hash == self._edited[name].before:
                lacking.append(name)
            before = self._history.file(db, name, expected, now.mode if now else disk.NEW_FILE_MODE)
            change.append(FileChange(path, before, now))
        if lacking and not self._are_tidied_away(step, lacking):
            raise OSError(0, "it lacks the run's edit, which `resume` can apply again", lacking[0])
        return change

    def _are_tidied_away(self, step: Step, names: Sequence[str]) -> bool:
        """Whether the step only added these files, and has other work that still stands."""
        own = {edit.path for edit in self._tried.get(step.id, ()) if edit.state == State.DONE}
        return bool(own.difference(names)) and not any(self._edited[n].before for n in names)

    def _expected(self, db: Db, step: Step) -> dict[str, str | None]:
        """The hash that each of the step's files has if nobody else has touched it."""
        names = [step.source, *(edit.path for edit in self._tried.get(step.id, ()))]
        expected = {name: self._last_seen[name] for name in names if name in self._last_seen}
        expected |= {file.path: file.before for file in edits.draft(db, step.id)}
        for name in expected.keys() & self._edited.keys():
            expected[name] = self._last_seen[name]
            if self._edited[name].edits[-1].step != step.id and name != step.source:
                del expected[name]
        return expected


async def recheck(
    journal: Journal,
    gate: Gate,
    folder: RunFolder,
    ids: Collection[str],
    own: Sequence[Check],
    by: str,
) -> Reviewed:
    """Let the checks decide again whether these steps are done, and an ended run a candidate."""
    chosen, others = await journal.read(verdicts.with_result, ids, verdicts.ENDED, "recheck")
    given = {check.name for check in own}
    for name in await journal.read(outcomes.own_checks):
        if name not in given:
            raise UsageError(f"the check “{name}” is a program's own: recheck from that program")
    header = await journal.read(runs.header)
    applier = Applier(journal, gate, folder)
    await applier.recover()
    async with whole.opened(journal, gate, folder, own) as whole_checks:
        modified = await whole_checks.views.modified_since(header.created_at)
        rechecker = _Rechecker(journal, applier.history, whole_checks, by, modified)
        refused = await rechecker.check_all(chosen)
        if strays := await journal.read(_not_on_record, applier.history, modified):
            rechecker.remarks.append(f"changed since the run began, not taken in: {some(strays)}")
        if errors := whole_checks.checker.errors:
            await errors.recount()
        if rechecker.has_changed_a_step or header.status != Status.ACCEPTED:
            await rechecker.conclude()
    done = [step for step in chosen if step.id not in refused]
    return Reviewed(
        steps=[step.id for step in done],
        refused=refused,
        passed_over=others,
        files=rechecker.mended,
        remarks=rechecker.remarks,
        unchecked=[step.id for step in done if not whole_checks.checker.of_step(step)],
    )


def _not_on_record(db: Db, history: History, modified: Collection[str]) -> list[str]:
    """The files whose contents the run does not know. No diff or commit has them."""
    last_seen = edits.last_seen(db)
    differing = {name for name, hash in last_seen.items() if history.current_hash(name) != hash}
    return sorted(differing.union(name for name in modified if name not in last_seen))


@dataclass(slots=True)
class _Rechecker:
    """`modified` has the files that were written or removed since the run began."""

    journal: Journal
    history: History
    whole: WholeChecks
    by: str
    modified: Collection[str]
    mended: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    has_changed_a_step: bool = False

    async def check_all(self, chosen: Sequence[Step]) -> dict[str, str]:
        """Check these steps, and return why each that has not passed has not."""
        hand_edits = await self.journal.read(HandEdits, self.history)
        tree, refused = await self.whole.views.fingerprint(None), {}
        for step in chosen:
            try:
                failure = await self._check(step, hand_edits)
            except OSError as error:
                failure = f"{error.filename}: {error.strerror}"
            if failure:
                refused[step.id] = failure
        if tree and tree == await self.whole.views.fingerprint(None):
            passed = [
                checks.key_of(check, step)
                for step in chosen
                if step.id not in refused
                for check in self.whole.checker.of_step(step)
            ]
            await self.journal.write(outcomes.add_passes, tree, passed)
        return refused

    async def _check(self, step: Step, hand_edits: HandEdits) -> str:
        """Check one step, and record what has changed. Return why it has not passed, if so."""
        checker = self.whole.checker
        if obstacle := checker.obstacle(step):
            return obstacle
        if step.source and not hand_edits.can_compare(step.source) and self._is_touched(step):
            return _NO_COPY
        mends = await self.journal.read(hand_edits.find, step)
        if step.state == StepState.FAILED and not mends:
            if not checker.of_step(step):
                return "there is no hand edit, and no check to show that the work is done"
            # Tests that passed before the work began would pass now, too.
            if step.source and not hand_edits.has_edits(step):
                if not hand_edits.can_compare(step.source):
                    return _NO_COPY
                return "none of its files has been changed: mend one, or redo the step"
        results = await checker.check_step(step)
        mends = await self.journal.read(hand_edits.take, step)  # A check may have formatted them.
        detail, passed = checks.verdict(results), all(result.passed for result in results)
        self.journal.emit(Verification(passed, detail, bool(results), step=step.id))
        failure = _failure(results)
        unapplied = await self.journal.read(edits.draft, step.id)
        await self.journal.write(outcomes.set_checks, step.id, results)
        if failure and unapplied and step.state == StepState.FAILED:
            return failure  # The step keeps its own work, since the hand edit is no better.
        if mends or passed != (step.state == StepState.DONE):
            if not await self.journal.write(self._record, step, mends, results):
                return "a redo of it began meanwhile"
            if unapplied:
                self.remarks.append(f"{step.id}: {_DROPPED}")
            self.has_changed_a_step = True
            self.mended += (self.history.name(part.path) for part in mends)
        return failure

    def _is_touched(self, step: Step) -> bool:
        return step.source in self.modified or not self.history.path(step.source).exists()

    def _record(self, db: Db, step: Step, mends: Change, results: Sequence[Checked]) -> bool:
        """Record the recheck as an attempt of its own, unless the step has moved on."""
        if steps.get(db, step.id) != step:
            return False
        settings = replace(runs.header(db).settings, model=None)
        # Nobody works under newer guidance here, so the result stays with the plan that made it.
        plan = queue.plan(db)
        plan = replace(plan, revision=attempts.revisions_in_force(db).get(step.id, plan.revision))
        attempt = Attempt(step._replace(state=StepState.PENDING), step.attempts + 1, plan, settings)
        attempts.begin(db, attempt)
        edits.set_draft(db, step.id, ())
        outcomes.set_checks(db, step.id, results)
        failure = _failure(results)
        if mends:
            rows = self.history.store(db, mends)
            edits.add(db, rows, step=step.id, attempt=attempt.number, author=self.by)
            reviews.add(db, Review("mended", step.id, attempt.number, self.by))
        if failure:
            attempts.void(db, step.id)
        result = f"failed: {failure}" if failure else "done"
        note = notes.of_step(step, f"Attempt {attempt.number}: {result}, rechecked by {self.by}.")
        found = flagging.of_step(db, self.history, step.id)
        flags.record(db, step.id, attempt.number, found)
        cause = None if has_changed_a_file(db, step.id) else Cause.UNCHANGED
        outcome = Outcome(StepState.DONE, flagging.remark(found), note, cause=cause)
        if failure:
            outcome = Outcome(StepState.FAILED, failure, note, cause=Cause.CHECK_FAILED)
        attempts.finish(db, attempt, outcome)
        # This stands until `conclude`, which a kill may keep from ever coming.
        verdicts.withdraw_ending(db, f"{step.id} was rechecked, and the whole result has yet to be")
        return True

    async def conclude(self) -> None:
        """End the run anew, checked as a whole, if it has ended with no work left."""
        journal = self.journal
        if not await journal.write(_has_concluded):
            return
        with suppress(Busy), self.history.folder.hold():
            end = await ending.conclude(self.whole, None)
            journal.emit(RunFinished(end.status, end.reason))
            await journal.write(runs.set_status, end.status, end.reason)


def _failure(results: Sequence[Checked]) -> str:
    return (
        "" if all(result.passed for result in results) else one_line(checks.verdict(results), 400)
    )


def _has_concluded(db: Db) -> bool:
    return runs.header(db).status in verdicts.CONCLUDED and not steps.due(db, queue.plan(db))
