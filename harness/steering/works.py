"""Giving each new work a step, and folding a work that is found again into the step it has."""

from collections.abc import Sequence
from dataclasses import replace

from harness.core.documents import KnownWorks, Work
from harness.core.text import one_line
from harness.journal import literature, steps
from harness.journal.database import Db
from harness.journal.literature import Duplicate
from harness.journal.steps import Step
from harness.steering.lookup import step_id
from harness.steering.situation import Intake

_TITLE_LIMIT = 200


def take_results(db: Db) -> Intake:
    """Store the works that searches have found. The caller must insert the new steps."""
    shelf = Shelf(db)
    for work in literature.take_unplanned(db):
        shelf.take(work)
    return Intake(shelf.added, shelf.improved, shelf.duplicates)


class Shelf:
    """The steps and works of a run, while more are being added within one transaction.

    `improved` has the steps that had no full text, and now have something new to read.
    """

    def __init__(self, db: Db, unsaved: Sequence[Step] = ()) -> None:
        self._db = db
        planned = {step.id: step for step in (*steps.in_plan_order(db), *unsaved)}
        self._count = len(planned)
        self._readers = {step.source: step.id for step in planned.values()}  # by file or address
        self._works: dict[str, Work] = {}
        self._namesakes: dict[str, int] = {}
        self._known = KnownWorks()
        for step, work in literature.works_by_step(db).items():
            self._index(step, work)
        self.added: list[Step] = []
        self.improved: list[str] = []
        self.duplicates = 0

    def take(self, work: Work) -> tuple[str, bool]:
        """Return the step that reads this work, and whether that step is new."""
        if match := self._known.match(work) or self._same_file(work):
            step, same = match
            literature.add_duplicate(self._db, Duplicate(step, work.title, work.origin, same))
            self.duplicates += 1
            self.update(step, work, overrule=False)
            return step, False
        self._count += 1
        title = one_line(work.title, _TITLE_LIMIT)
        new = Step(step_id(self._count), self._unused(work.short_name), title or work.short_name)
        self.added.append(new)
        self._readers[new.source] = new.id
        self._store(new.id, work)
        return new.id, True

    def update(self, step: str, work: Work, *, overrule: bool) -> None:
        """Add a record to what is known of a step's work. With `overrule`, the record wins."""
        old = self._works.get(step, Work())
        if not old.origin:  # A person named its file, and a record knows more than a file does.
            new = replace(work.completed_by(old), origin="", full_text=())
        else:
            new = work.completed_by(old) if overrule else old.completed_by(work)
            if not old.full_text and (new.full_text or new.abstract != old.abstract):
                self.improved.append(step)
        if new != old:
            self._store(step, new)

    def _same_file(self, work: Work) -> tuple[str, str] | None:
        """The step that reads this work's full text already."""
        step = self._readers.get(work.full_text[0]) if work.full_text else None
        return (step, "file") if step else None

    def _store(self, step: str, work: Work) -> None:
        self._index(step, work)
        literature.store_work(self._db, step, work)

    def _index(self, step: str, work: Work) -> None:
        self._works[step] = work
        self._known.add(step, work)
        if work.full_text:
            self._readers.setdefault(work.full_text[0], step)

    def _unused(self, name: str) -> str:
        unused = name
        while unused in self._readers:
            self._namesakes[name] = self._namesakes.get(name, 1) + 1
            unused = f"{name} ({self._namesakes[name]})"
        return unused
