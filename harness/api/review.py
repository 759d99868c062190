"""The part of a run's client that shows, accepts, rejects and undoes a task's changes."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from harness.api.client import RunClient
from harness.core.errors import UsageError
from harness.core.settings import checked_text
from harness.core.states import Status
from harness.task.review.receipts import Reviewed, StepChange

if TYPE_CHECKING:
    from harness.task.checks import Check
    from harness.task.undo import Undone


class ReviewClient(RunClient):
    """Reviews work on a live or an ended run. A verdict holds for one result of a step."""

    def changes(self, selector: str = "all") -> list[StepChange]:
        """The matching steps in plan order, each with its files and its review."""
        from harness.task.review import verdicts

        ids = self._task_steps(selector, "show")
        with self._record() as record:
            return verdicts.changes(record, ids)

    def diff(self, selector: str = "all") -> str:
        """What the matching steps have changed, to read. Secrets are blanked."""
        from harness.task.review import verdicts

        ids = self._task_steps(selector, "show")
        with self._record() as record:
            return verdicts.diff(record, ids)

    def accept(
        self, selector: str | None = None, *, commit: bool = False, branch: str | None = None
    ) -> Reviewed:
        """Accept the matching steps that are done, or with no arguments the whole candidate.

        `commit` makes a git commit of each, and `branch` makes those on a new branch.
        """
        commit = commit or branch is not None
        if selector is None and not commit:
            return self._review_whole(Status.ACCEPTED, "")
        from harness.task.review import commits, verdicts

        ids = self._steps_to_review("all" if selector is None else selector, "accept by file")
        if commit:
            work = partial(commits.accept, folder=self.folder, ids=ids, branch=branch, by=self.by)
            return self._published(self._with_gate(work))
        with self._writing() as db:
            receipt = verdicts.accept(db, ids, self.by)
        return self._published(receipt)

    def reject(self, reason: str, selector: str | None = None) -> Reviewed:
        """Put the matching steps' files back, and have the steps redone with `reason` as guidance.

        With no selector it rejects the whole candidate, and leaves the files as they are.
        """
        reason = checked_text(reason, "reason")
        if selector is None:
            return self._review_whole(Status.REJECTED, reason)
        from harness.task.review import verdicts

        ids = self._steps_to_review(selector, "reject by file")
        work = partial(verdicts.reject, folder=self.folder, ids=ids, reason=reason, by=self.by)
        return self._published(self._with_gate(work))

    def recheck(self, selector: str = "all", *, checks: Sequence["Check"] = ()) -> Reviewed:
        """Take in hand edits of the matching steps' files, and let the checks decide again.

        `checks` are a program's own, as it gave them to `start`.
        """
        from harness.task.review.recheck import recheck

        ids = self._steps_to_review(selector, "recheck")
        work = partial(recheck, folder=self.folder, ids=ids, own=checks, by=self.by)
        return self._published(self._with_gate(work))

    def undo(self, selector: str = "all") -> "Undone":
        """Put back what the file tools changed, in the steps that `selector` matches."""
        from harness.task.undo import undo

        ids = self._steps_to_review(selector, "undo")
        with self.folder.hold():
            return self._with_gate(partial(undo, folder=self.folder, step_ids=ids, by=self.by))

    def missing_edits(self) -> list[str]:
        """The files that lack a finished step's change, as on a fresh checkout."""
        if self.job != "task":
            return []
        from harness.task.undo import missing

        with self._record() as record:
            return missing(record)

    def reapply(self) -> "Undone":
        """Make the `missing_edits` again, from the stored contents."""
        from harness.task.undo import reapply

        with self.folder.hold():
            return self._with_gate(partial(reapply, folder=self.folder, by=self.by))

    def _review_whole(self, verdict: Status, reason: str) -> Reviewed:
        from harness.steering.client import review

        with self._writing() as db:
            review(db, verdict, reason, self.by)
            if self.job == "task" and verdict == Status.ACCEPTED:
                from harness.task.review.verdicts import accept_with_run

                return accept_with_run(db, self.by)
        return Reviewed()

    def _task_steps(self, selector: str, verb: str) -> list[str]:
        if self.job != "task":
            raise UsageError(f"a research run changes no files, so there is nothing to {verb}")
        return self.select(selector)

    def _steps_to_review(self, selector: str, verb: str) -> list[str]:
        if ids := self._task_steps(selector, verb):
            return ids
        raise UsageError(f"no step matches “{selector}”")
