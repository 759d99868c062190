"""Which records to screen next: the likeliest that no person has judged."""

import heapq
from typing import TYPE_CHECKING

from harness.journal import queue, runs, steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, literature
from harness.journal.steps import Step

if TYPE_CHECKING:
    from harness.research.literature.learner import Learner

_LENGTH = 3000  # characters of an abstract, or of the opening that stands for one
_MODEL_HALVED_AT = 100  # a person's verdicts, after which a model's judgement has half its weight


class Ranker:
    """Orders one run's records. It keeps their vectors for as long as their words are the same."""

    def __init__(self) -> None:
        self._version: tuple[int, ...] = ()
        self._records: dict[str, tuple[str, str]] = {}
        self._learner: Learner | None = None

    def likeliest(self, db: Db, count: int, turned_down: bool) -> list[Step]:
        verdicts = {step: given.included for step, given in corrections.verdicts(db).items()}
        rejected, skipped = literature.rejections(db), literature.set_aside(db)
        if (version := literature.texts_version(db)) != self._version:
            self._records, self._version = _records(db), version
        left = [step for step in self._records if step not in verdicts and step not in skipped]
        if turned_down:
            left = [step for step in left if step in rejected]
        if not left:
            return []
        criteria = runs.header(db).settings.screen
        wanted = " ".join([*criteria, *(each.wording for each in queue.plan(db).questions)])
        ranks = self._learner_of(wanted).ranks(verdicts)
        opinions = dict.fromkeys(literature.kept(db, criteria), 1) | dict.fromkeys(rejected, -1)
        weight = _MODEL_HALVED_AT / (_MODEL_HALVED_AT + len(verdicts))
        best = heapq.nlargest(count, left, key=lambda id: ranks[id] + weight * opinions.get(id, 0))
        return [step for id in best if (step := steps.get(db, id))]

    def _learner_of(self, wanted: str) -> "Learner":
        from harness.research.literature.learner import Learner

        known = self._learner
        if known is None or (known.records, known.wanted) != (self._records, wanted):
            self._learner = known = Learner(self._records, wanted)
        return known


def _records(db: Db) -> dict[str, tuple[str, str]]:
    """Each step's title and abstract. For a source that a person named, its opening will do."""
    works, hashes = literature.works_by_step(db), evidence.known_texts(db)
    records = {}
    for step in sorted(steps.in_plan_order(db)):  # By id, so that a new plan changes nothing.
        work, hash = works.get(step.id), hashes.get(step.id)
        if work and (work.abstract or work.origin):
            records[step.id] = work.title, work.abstract[:_LENGTH]
        else:
            records[step.id] = step.title, evidence.excerpt(db, hash, 0, _LENGTH) if hash else ""
    return records
