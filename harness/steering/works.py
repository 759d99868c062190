"""Giving each new work a step, and folding a work that is found again into the step it has."""

from collections.abc import Iterable, Sequence

from harness.core.text import one_line
from harness.core.work import KnownWorks, Work
from harness.journal import steps, works
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.works import Duplicate
from harness.steering.lookup import step_id

_TITLE_LIMIT = 200


def steps_for(db: Db, found: Iterable[Work], unsaved: Sequence[Step] = ()) -> list[Step]:
    """Store the works, and return a step for each new one, which the caller must insert.

    Each work needs an `origin`. The steps are numbered on from the plan's, and from the `unsaved`
    ones that the same transaction will insert. A step's source is a name such as "Okafor 2021".
    """
    shelf = _Shelf(db, [*steps.in_plan_order(db), *unsaved])
    for work in found:
        shelf.take(work)
    return shelf.added


class _Shelf:
    """The steps and works of a run, while more are being added."""

    def __init__(self, db: Db, planned: Sequence[Step]) -> None:
        self._db = db
        self._count = len(planned)
        self._by_source = {step.source: step.id for step in planned}
        self._works = works.by_step(db)
        self._namesakes: dict[str, int] = {}
        self._known = KnownWorks()
        for step, work in self._works.items():
            self._known.add(step, work)
        self.added: list[Step] = []

    def take(self, work: Work) -> None:
        if match := self._known.match(work) or self._named_file(work):
            step, same = match
            works.add_duplicate(self._db, Duplicate(step, work.title, work.origin, same))
            self._store(step, self._works.get(step, Work()).completed_by(work))
            return
        self._count += 1
        title = one_line(work.title, _TITLE_LIMIT)
        new = Step(step_id(self._count), self._unused(work.short_name), title or work.short_name)
        self.added.append(new)
        self._by_source[new.source] = new.id
        self._store(new.id, work)

    def _named_file(self, work: Work) -> tuple[str, str] | None:
        """The step that reads this work's full text already, since a person named that too."""
        steps = (self._by_source.get(place) for place in work.full_text)
        return next(((step, "file") for step in steps if step), None)

    def _store(self, step: str, work: Work) -> None:
        self._works[step] = work
        self._known.add(step, work)
        works.store(self._db, step, work)

    def _unused(self, name: str) -> str:
        unused = name
        while unused in self._by_source:
            self._namesakes[name] = self._namesakes.get(name, 1) + 1
            unused = f"{name} ({self._namesakes[name]})"
        return unused
