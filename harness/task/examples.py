"""Learning as it goes: the steps that a person has accepted are examples for the others."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path

from harness.core.folder import RunFolder
from harness.core.states import Ending, Status
from harness.engine.job import Record
from harness.journal import edits, reviews, runs, steps, turns
from harness.journal.database import Db
from harness.journal.reviews import Review
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.models.tokens import tokens
from harness.task import history, summary
from harness.task.proposer import AcceptedChange

_MOST_EXAMPLES = 3
_MOST_TOKENS = 1_500
_LATEST_CONSIDERED = 50


class ExampleChooser:
    """Gives a step its examples. It keeps them to its end, so that its prompt stays cached."""

    def __init__(self, journal: Journal, folder: RunFolder, root: Path) -> None:
        self._journal, self._folder, self._root = journal, folder, root
        self._changes: dict[Review, AcceptedChange] = {}

    async def for_step(self, step: Step) -> tuple[AcceptedChange, ...]:
        kept, chosen = await self._journal.read(self._kept_and_chosen, step)
        if chosen != kept:
            await self._journal.write(runs.set_fact, _fact(step), [asdict(c) for c in chosen])
        return tuple(chosen)

    def _kept_and_chosen(
        self, db: Db, step: Step
    ) -> tuple[list[AcceptedChange], list[AcceptedChange]]:
        kept = [AcceptedChange(**fields) for fields in runs.fact(db, _fact(step), ())]
        starts_a_redo = step.redo is not None and not step.begun
        if not starts_a_redo and (kept or turns.history(db, step.id)):
            return kept, kept
        return kept, _shortest(self._accepted(db))

    def _accepted(self, db: Db) -> list[AcceptedChange]:
        """The latest accepted changes, but for those that a person wants done again."""
        accepted = [review for review in reviews.in_force(db).values() if review.verb == "accepted"]
        found = []
        for review in accepted[-_LATEST_CONSIDERED:]:
            if (step := steps.get(db, review.step)) and step.redo is None:
                if review not in self._changes:
                    self._changes[review] = self._change(db, step)
                found.append(self._changes[review])
        return found

    def _change(self, db: Db, step: Step) -> AcceptedChange:
        record = Record(db, self._folder, self._root, Ending(Status.RUNNING))
        made = history.in_result(edits.of_step(db, step.id), self._root)
        files = summary.changed_files(history.outside_workspace(made, self._root, self._folder))
        diff = "".join(summary.shown_diff(record, file) for file in files)
        return AcceptedChange(step.id, step.source, diff)


def _shortest(changes: Sequence[AcceptedChange]) -> list[AcceptedChange]:
    with_diff = sorted((change for change in changes if change.diff), key=lambda c: len(c.diff))
    return within(with_diff[:_MOST_EXAMPLES], _MOST_TOKENS)


def within(changes: Sequence[AcceptedChange], room: int) -> list[AcceptedChange]:
    """The first changes that fit in so many tokens. None is cut, since half would mislead."""
    totals = accumulate(tokens(change.diff) for change in changes)
    return [change for change, total in zip(changes, totals, strict=True) if total <= room]


def _fact(step: Step) -> str:
    return f"examples for {step.id}"
