"""How right a column is, going by a spot check: the bound, and the sentence that gives it.

`status` reads this, so it builds no table and imports nothing heavy.
"""

import math
from dataclasses import dataclass, replace
from functools import cache

from harness.core.text import count
from harness.journal import queue
from harness.journal.database import Db
from harness.journal.research import corrections, spot_checks
from harness.journal.research.spot_checks import SpotCheck

CONFIDENCE = 0.95
DEFAULT_SIZE, LARGEST_SIZE = 30, 1000


@dataclass(frozen=True, slots=True)
class Accuracy:
    """What a spot check says of the column `question`.

    Of the cells in the rows `steps`, a person has `reviewed` some and found some `right`.
    `lower` is the least share of the column that is right, with 95% confidence. It is None while
    the sample is unfinished, and once it has `lapsed`. It leaves out the `unread` cells.
    `earlier` are the column's earlier spot checks, oldest first. `label` is its id and name.
    `is_whole` says that the draw took every unreviewed cell, which leaves nothing to estimate.
    """

    question: str
    steps: tuple[str, ...]
    reviewed: int
    right: int
    lower: float | None = None
    lapsed: bool = False
    unread: int = 0
    earlier: tuple["Accuracy", ...] = ()
    label: str = ""
    is_whole: bool = False

    @property
    def sampled(self) -> int:
        return len(self.steps)

    @property
    def is_open(self) -> bool:
        """Whether it waits for a person to review the rest of its cells."""
        return self.reviewed < self.sampled and not self.lapsed

    @property
    def sentence(self) -> str:
        """The result in words. It names every earlier one, so that a lucky redraw shows."""
        if not self.earlier:
            return self._result
        scores = "; ".join(check._score for check in self.earlier)
        number = len(self.earlier) + 1
        return f"{self._result} This is sample {number} of the column. Earlier: {scores}."

    @property
    def _score(self) -> str:
        left = self.sampled - self.reviewed
        return f"{self.right:,} of {self.reviewed:,} right" + (
            f", {left:,} not reviewed" if left else ""
        )

    @property
    def _result(self) -> str:
        drawn = f"{count(self.sampled, 'cell')} drawn at random"
        if self.lapsed:
            return (
                f"The spot check of {drawn} ({self._score}) has lapsed:"
                " the column has been worked out again, or has changed, since the draw."
            )
        if self.lower is None:
            return f"{self.reviewed:,} of {drawn} reviewed: an unfinished sample gives no bound."
        score = f"{self.right:,} of {drawn} {'was' if self.right == 1 else 'were'} right"
        unread = f", leaving out {count(self.unread, 'cell')} not read" if self.unread else ""
        if self.is_whole:
            mended = " The rest were corrected or excluded." if self.right < self.sampled else ""
            return f"{score}.{mended} A person has now reviewed the whole column{unread}."
        return (
            f"{score}: at least {math.floor(self.lower * 100)}% of this column is,"
            f" with {CONFIDENCE:.0%} confidence{unread}."
        )

    def to_json(self) -> dict[str, object]:
        """As `cockpit status --json` lists it."""
        counts = ("sampled", "reviewed", "right")
        return {
            **{name: getattr(self, name) for name in ("question", *counts, "lower")},
            "lapsed": self.lapsed,
            "unread": self.unread,
            "earlier": [{name: getattr(each, name) for name in counts} for each in self.earlier],
        }


@cache
def lower_bound(right: int, sampled: int) -> float:
    """The one-sided Clopper-Pearson bound: the share at which so many right has a 5% chance."""
    if right == 0:
        return 0.0

    def chance(share: float) -> float:
        wrong = range(sampled - right + 1)
        return sum(math.comb(sampled, k) * (1 - share) ** k * share ** (sampled - k) for k in wrong)

    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if chance(middle) < 1 - CONFIDENCE else (low, middle)
    return low


def of_columns(db: Db) -> tuple[Accuracy, ...]:
    """The accuracy of each column that has had a spot check, in the plan's order."""
    checked = spot_checks.by_question(db)
    return tuple(
        replace(_of_column(db, checked[question.id]), label=question.label)
        for question in (queue.plan(db).questions if checked else ())
        if question.id in checked
    )


def _of_column(db: Db, checks: list[SpotCheck]) -> Accuracy:
    *before, check = checks
    earlier = tuple(_of_column(db, [each]) for each in before)
    verdicts = spot_checks.verdicts(db, check)
    right, lower = sum(verdicts.values()), None
    if len(verdicts) == len(check.steps) and not check.lapsed:
        lower = _after_exclusions(db, check, lower_bound(right, len(verdicts)))
    return Accuracy(
        check.question,
        check.steps,
        len(verdicts),
        right,
        lower,
        check.lapsed,
        check.unread,
        earlier,
        is_whole=len(check.steps) == check.population,
    )


def _after_exclusions(db: Db, check: SpotCheck, lower: float) -> float:
    """The bound for the rows that are left, if all those excluded since the draw were right.

    Those of the sample have been counted as wrong already.
    """
    outside_sample = corrections.exclusions(db).keys() - check.steps
    gone = sum(spot_checks.digest_of(db, check, step) is not None for step in outside_sample)
    return max(0.0, (lower * check.population - gone) / (check.population - gone))
