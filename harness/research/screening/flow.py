"""The counts that a systematic review reports: what became of each source that was found."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from harness.core.states import SCREENED_OUT, StepState
from harness.core.text import one_line
from harness.core.work import NOT_RETRIEVED
from harness.journal import corrections, runs, screenings, searches, steps, works
from harness.journal.database import Db


@dataclass(frozen=True, slots=True)
class Flow:
    """Each source that was found is counted in just one of these fields.

    `screened_out` were turned down unread, by the model or by a person, and `excluded` by a person
    after reading. Both are counted by reason. `failed` were retrieved, and then not read.
    """

    duplicates: int
    screened_out: Mapping[str, int]
    skipped: int
    not_retrieved: int
    failed: int
    not_reached: int
    excluded: Mapping[str, int]
    included: int

    @property
    def read(self) -> int:
        return self.included + sum(self.excluded.values())

    @property
    def found(self) -> int:
        unread = self.skipped + self.not_retrieved + self.failed + self.not_reached
        return self.duplicates + sum(self.screened_out.values()) + unread + self.read

    @property
    def stages(self) -> dict[str, int]:
        """The counts by name, in order. The stages that most runs lack are left out at zero."""
        stages = {
            "found": self.found,
            "duplicates": self.duplicates,
            "screened out": sum(self.screened_out.values()),
            "skipped": self.skipped,
            "not retrieved": self.not_retrieved,
            "failed": self.failed,
            "not reached": self.not_reached,
            "read": self.read,
            "excluded after reading": sum(self.excluded.values()),
            "included": self.included,
        }
        rare = ("skipped", "failed", "not reached", "excluded after reading")
        return {name: number for name, number in stages.items() if number or name not in rare}

    @property
    def line(self) -> str:
        return ", ".join(f"{name} {number:,}" for name, number in self.stages.items())

    def to_json(self) -> dict[str, Any]:
        return {"found": self.found, **asdict(self), "read": self.read}


def count(db: Db) -> Flow | None:
    """The run's counts as they stand. None if it neither finds, screens nor reads records."""
    if not _is_review(db):
        return None
    exclusions = corrections.exclusions(db)
    rejected_by = screenings.rejections(db)
    others: Counter[str] = Counter()
    screened_out: Counter[str] = Counter()
    excluded: Counter[str] = Counter()
    for id, state, reason in steps.settled(db):
        if state == StepState.SKIPPED and reason.startswith(SCREENED_OUT):
            screened_out[one_line(rejected_by[id])] += 1
        elif id in exclusions:
            by_reason = excluded if state == StepState.DONE else screened_out
            by_reason[f"{exclusions[id]} (by a person)"] += 1
        elif state == StepState.FAILED and reason.startswith(NOT_RETRIEVED):
            others[NOT_RETRIEVED] += 1
        else:
            others[state] += 1
    return Flow(
        duplicates=len(works.duplicates(db)),
        screened_out=dict(screened_out.most_common()),
        skipped=others[StepState.SKIPPED],
        not_retrieved=others[NOT_RETRIEVED],
        failed=others[StepState.FAILED],
        not_reached=others[StepState.PENDING],
        excluded=dict(excluded.most_common()),
        included=others[StepState.DONE],
    )


def _is_review(db: Db) -> bool:
    return bool(runs.header(db).settings.screen or searches.everything(db) or works.any_listed(db))
