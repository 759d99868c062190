"""Which records to screen next: the likeliest that no person has judged."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.journal import queue, runs, steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, literature

if TYPE_CHECKING:
    from harness.research.literature.learner import Learner

_LENGTH = 3000  # characters of an abstract, or of the opening that stands for one
_MODEL_HALVED_AT = 100  # a person's verdicts, after which a model's judgement has half its weight


@dataclass(frozen=True, slots=True)
class Pool:
    """The steps that are `left` to screen, and all that their order depends on.

    `records` has each step's title and abstract, and `wanted` the criteria and the questions.
    `opinions` has 1 for a step that a model kept, and -1 for one that it turned down.
    """

    left: Sequence[str]
    records: Mapping[str, tuple[str, str]]
    wanted: str
    verdicts: Mapping[str, bool]
    opinions: Mapping[str, int]


class Ranker:
    """Orders one run's records. It keeps their vectors for as long as their words are the same."""

    def __init__(self) -> None:
        self._version: tuple[int, int] | None = None
        self._records: dict[str, tuple[str, str]] = {}
        self._openings: dict[str, str | None] = {}  # by step, the hash of the text that was used
        self._learner: Learner | None = None

    def pool(self, db: Db, turned_down: bool) -> Pool:
        self._update_records(db)
        verdicts = {step: given.included for step, given in corrections.verdicts(db).items()}
        rejected, skipped = literature.rejections(db), literature.set_aside(db)
        left = [step for step in self._records if step not in verdicts and step not in skipped]
        if turned_down:
            left = [step for step in left if step in rejected]
        criteria = runs.header(db).settings.screen
        wanted = " ".join([*criteria, *(each.wording for each in queue.plan(db).questions)])
        opinions = dict.fromkeys(literature.kept(db, criteria), 1) | dict.fromkeys(rejected, -1)
        return Pool(left, self._records, wanted, verdicts, opinions)

    def likeliest(self, pool: Pool, count: int) -> list[str]:
        """The first call takes seconds, so it is made outside the transaction that read `pool`."""
        if not pool.left:
            return []
        from harness.research.literature.learner import Learner

        learner = self._learner
        if learner is None or (learner.records, learner.wanted) != (pool.records, pool.wanted):
            self._learner = learner = Learner(pool.records, pool.wanted)
        ranks = learner.ranks(pool.verdicts)
        weight = _MODEL_HALVED_AT / (_MODEL_HALVED_AT + len(pool.verdicts))
        scores = {step: ranks[step] + weight * pool.opinions.get(step, 0) for step in pool.left}
        return heapq.nlargest(count, scores, key=scores.__getitem__)

    def _update_records(self, db: Db) -> None:
        """Read titles and abstracts anew, if any may have changed. A file's opening will do."""
        version = literature.works_version(db)
        if version == self._version and not self._openings:
            return
        hashes = evidence.known_texts(db)
        if version == self._version and all(hashes.get(s) == h for s, h in self._openings.items()):
            return
        works, records, openings = literature.works_by_step(db), {}, {}
        for step in sorted(steps.in_plan_order(db)):  # By id, so that a new plan changes nothing.
            work = works.get(step.id)
            if work and (work.abstract or work.origin):
                records[step.id] = work.title, work.abstract[:_LENGTH]
            else:
                openings[step.id] = hash = hashes.get(step.id)
                opening = evidence.excerpt(db, hash, 0, _LENGTH) if hash else ""
                records[step.id] = step.title, opening
        self._version, self._records, self._openings = version, records, openings
