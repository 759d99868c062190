"""Checking ended steps again on the real files, with a person's hand edits as part of them."""

import asyncio
import uuid
from collections.abc import Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.changes import disk
from harness.changes.diff import FileChange, fingerprint
from harness.core.current import Current
from harness.core.errors import Busy, UsageError
from harness.core.folder import RunFolder
from harness.core.states import Outcome, Status, StepState
from harness.core.text import one_line
from harness.events import RunFinished, Verification
from harness.gate import paths
from harness.gate.effects import Read
from harness.gate.gate import Gate
from harness.journal import attempts, drafts, edits, queue, reviews, runs, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.reviews import Review
from harness.journal.steps import Step
from harness.journal.turns import Turn
from harness.journal.writer import Journal
from harness.task import checks, contents, ending, history, notes
from harness.task.checks import Baseline, Check, Checker, LateChecks
from harness.task.review import verdicts
from harness.task.review.receipts import Reviewed
from harness.task.views import Views

_LARGEST_ORIGINAL = 256 << 10


async def keep_original(journal: Journal, gate: Gate, folder: RunFolder, attempt: Attempt) -> None:
    """Keep a step's file as it is at first, to show a hand edit even if the step makes none."""
    step = attempt.step
    path = history.absolute(step.source, gate.root)
    if not step.source or not gate.would_allow(Read(path), step):
        return
    if step.attempts and await journal.read(_has_begun_on_it, step):
        return
    with suppress(OSError):  # The step will meet the same fault, and report it.
        found = paths.status(path)
        if found and found.st_size <= _LARGEST_ORIGINAL:
            data = await asyncio.to_thread(disk.contents, path)
            journal.add(_store_original, folder, gate.root, step, FileChange(path, data, None))


def _has_begun_on_it(db: Db, step: Step) -> bool:
    """Whether the file may hold the step's own work by now."""
    return step.begun or any(edit.state == "done" for edit in edits.of_step(db, step.id))


def _store_original(db: Db, folder: RunFolder, root: Path, step: Step, file: FileChange) -> None:
    [(_, hash, _)] = contents.keep(db, folder, root, [file])
    runs.set_fact(db, _original(step), {paths.shown(file.path, root): hash})


class HandEdits:
    """Compares the real files with what the run has left in them.

    A step's files are its own source, and those that it has changed or tried to.
    """

    def __init__(self, db: Db, folder: RunFolder, root: Path) -> None:
        self._folder, self._root = folder, root
        known = history.outside_workspace(edits.everything(db), root, folder)
        self._tried = history.by_step(known)
        self._files = {file.path: file for file in history.by_file(history.in_force(known, root))}
        self._taken: set[Path] = set()

    def has_edits(self, step: Step) -> bool:
        return any(edit.state == "done" for edit in self._tried.get(step.id, ()))

    def take(self, db: Db, step: Step) -> list[FileChange]:
        """Find the hand edits and claim them: one in a file of several steps counts only once."""
        changes = self.find(db, step)
        self._taken.update(change.path for change in changes)
        return changes

    def find(self, db: Db, step: Step) -> list[FileChange]:
        """The hand edits in a step's files. It raises `OSError` if one cannot be compared."""
        changes = []
        for name, expected in self._expected(db, step).items():
            path = history.absolute(name, self._root)
            try:
                now = disk.contents(path)
                if path in self._taken or fingerprint(now) == expected:
                    continue
                if name in self._files and fingerprint(now) == self._files[name].before:
                    raise OSError(0, "it lacks the run's edit, which `resume` can apply again")
                before = contents.content(db, self._folder, expected)
            except OSError as error:
                raise OSError(error.errno, error.strerror, name) from None
            changes.append(FileChange(path, before, now, disk.mode(path)))
        return changes

    def _expected(self, db: Db, step: Step) -> dict[str, str | None]:
        """The hash that each of the step's files has if nobody else has touched it."""
        expected: dict[str, str | None] = {}
        for file in history.by_file(self._tried.get(step.id, ())):
            latest = [edit for edit in file.edits if edit.attempt == file.edits[-1].attempt]
            expected[file.path] = latest[0].before
        expected |= runs.fact(db, _original(step), {})
        expected |= {file.path: file.before for file in drafts.of_step(db, step.id)}
        for name in {*expected, step.source} & self._files.keys():
            last = self._files[name].edits[-1]
            expected[name] = last.after
            if last.step != step.id and name != step.source:
                del expected[name]
        return expected


def _original(step: Step) -> str:
    return f"original of {step.id}"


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
    chosen, others = await journal.read(verdicts.with_result, ids, verdicts.ENDED, "recheck")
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
    return runs.header(db).status in verdicts.CONCLUDED and not steps.due(db, queue.plan(db))
