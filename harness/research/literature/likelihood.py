"""Which record to screen next: the likeliest that no person has judged."""

from typing import TYPE_CHECKING

from harness.journal import queue, runs, steps
from harness.journal.database import Db
from harness.journal.research import literature

if TYPE_CHECKING:
    from harness.research.literature.learner import Learner


class Ranker:
    """Scores a run's records. It keeps their vectors for as long as their words are the same."""

    def __init__(self) -> None:
        self._basis: object = None
        self._learner: Learner | None = None

    def scores(self, db: Db) -> dict[str, float]:
        from harness.research.literature.learner import Learner
        from harness.research.literature.screening import labels

        wanted = [*runs.header(db).settings.screen, *(q.wording for q in queue.plan(db).questions)]
        basis = wanted, sum(steps.counts(db).values())
        if self._learner is None or basis != self._basis:
            works = literature.works_by_step(db)
            records = {
                step.id: (step.title, works[step.id].abstract if step.id in works else "")
                for step in steps.in_plan_order(db)
            }
            self._learner, self._basis = Learner(records, wanted), basis
        return self._learner.scores(labels(db))

    def likeliest(self, db: Db, count: int, turned_down: bool) -> list[steps.Step]:
        scores = self.scores(db)
        if turned_down:
            scores = {id: scores[id] for id in literature.rejections(db) if id in scores}
        ids = sorted(scores, key=lambda id: -scores[id])[:count]
        return [step for id in ids if (step := steps.get(db, id))]
