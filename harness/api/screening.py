"""What a person is shown while screening: a record, and how far the work has come."""

import sys
from dataclasses import asdict, dataclass
from typing import Any

from harness.api import research
from harness.api.run import Run
from harness.core.documents import Work
from harness.core.errors import UsageError
from harness.gate.grants import waiting_ids
from harness.journal import log, runs, steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, literature
from harness.journal.research.literature import Screening
from harness.journal.steps import Step
from harness.research.literature import stopping

OPENING = 10_000  # characters that stand in for a missing abstract


@dataclass(frozen=True, slots=True)
class Record:
    """A step's work. `opening` is the start of its text, where the work has no abstract.

    `judgement` is the model's, and `lookalikes` are the steps that may be the same work.
    """

    step: Step
    work: Work
    opening: str
    judgement: Screening | None
    lookalikes: tuple[Step, ...]

    @property
    def title(self) -> str:
        return self.work.title or self.step.title or self.step.source

    def to_json(self) -> dict[str, Any]:
        work = self.work
        return {
            "step": self.step.id,
            "source": self.step.source,
            "title": self.title,
            "authors": work.authors,
            "year": work.year,
            "venue": work.venue,
            "doi": work.doi,
            "text": work.abstract or self.opening,
            "retracted": work.retracted,
            "looks_like": [step.id for step in self.lookalikes],
            "model": asdict(self.judgement) if self.judgement else None,
        }


@dataclass(frozen=True, slots=True)
class Progress:
    """People's verdicts, counted. `turned_down` are those of the `left` that a model rejected.

    `in_the_way` has the steps that were left for later, once they alone keep `can_stop` false.
    """

    included: int
    excluded: int
    left: int
    turned_down: int
    can_stop: bool
    requests: int  # that the run waits for a person to answer
    in_the_way: tuple[str, ...] = ()


def is_review(run: Run) -> bool:
    return run.job == "research" and run._client.read(literature.is_review)


def require_review(run: Run) -> None:
    if not is_review(run):
        raise UsageError("only a research run with --records, --find or --screen is screened")


def last_event(run: Run) -> int:
    return run._client.read(log.last_seq)


def criteria(run: Run) -> tuple[str, ...]:
    return run._client.read(runs.header).settings.screen


def record(run: Run, id: str) -> Record:
    with run._client.reading() as db:
        step, work = steps.get(db, id), literature.work(db, id) or Work()
        assert step
        judgement = literature.screening(db, id, runs.header(db).settings.screen)
        return Record(step, work, _opening(db, id, work), judgement, _lookalikes(db, id))


def _opening(db: Db, id: str, work: Work) -> str:
    is_title_only = work.origin and not work.full_text
    if work.abstract or is_title_only or not (hash := evidence.known_texts(db).get(id)):
        return ""
    return evidence.excerpt(db, hash, 0, OPENING)


def _lookalikes(db: Db, id: str) -> tuple[Step, ...]:
    pairs = literature.lookalikes(db, id)
    others = (pair.other if pair.step == id else pair.step for pair in pairs)
    return tuple(step for other in others if (step := steps.get(db, other)))


def likeliest_first(run: Run) -> list[str]:
    """A review's steps: those that a person included, then the unjudged by their likelihood."""
    if not is_review(run):
        return []
    included = [id for id, verdict in run.verdicts().items() if verdict.included]
    return included + [step.id for step in run.to_screen(sys.maxsize)]


def postpone(run: Run, id: str) -> None:
    research.postpone(run._client, id, run.by)


def progress(run: Run) -> Progress:
    with run._client.reading() as db:
        ids, verdicts = [id for id, _, _ in steps.settled(db)], corrections.verdicts(db)
        not_left = verdicts.keys() | literature.set_aside(db)
        included = sum(verdict.included for verdict in verdicts.values())
        return Progress(
            included=included,
            excluded=len(verdicts) - included,
            left=len(ids) - len(not_left),
            turned_down=len(literature.rejections(db).keys() - not_left),
            can_stop=stopping.can_stop(db, ids, verdicts),
            in_the_way=tuple(sorted(stopping.in_the_way(db, ids, verdicts))),
            requests=len(list(waiting_ids(db, runs.header(db).settings.allow, run.root))),
        )
