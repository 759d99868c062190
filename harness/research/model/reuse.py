"""Finding the answers that the run has already paid for, so that no text is paid for twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from harness.core.plan import Revision, fold_until, reversed_instructions
from harness.core.questions import Question
from harness.journal import batches, queue
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.research import evidence
from harness.journal.research.evidence import Answer, Reading
from harness.journal.writer import Journal


@dataclass(slots=True)
class Paid:
    """What earlier readings of a text came to.

    `questions` has the ids of those that were put to it. One has no answer if the `gaps` hid it.
    """

    questions: set[str] = field(default_factory=set)
    answers: list[Answer] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def paid_for(db: Db, attempt: Attempt, document: str, questions: Sequence[Question]) -> Paid:
    """The latest readings of this text that the attempt would only repeat, whole or not.

    They are from the same model, wording and guidance, and from no earlier than a person's redo.
    """
    step, plan, settings = attempt.step, attempt.plan, attempt.settings
    earlier = evidence.readings_of_text(db, document)
    if not earlier:
        return Paid()
    revisions = queue.revisions(db)
    since = _last_redo(db, step.id, revisions)
    plan_at = cache(partial(fold_until, revisions))
    guidance = list(plan.guidance_for(step.id))

    def serves(reading: Reading, question: str) -> bool:
        column = plan.columns[question]
        return (
            reading.models == (settings.model,)
            and reading.revision >= since
            and column.is_met_by(step.id, reading.revision)
            and list(plan_at(reading.revision).guidance_for(reading.step)) == guidance
            and (not reading.answer.skimmed or column.skims(step.id, settings.skim))
        )

    def as_own(reading: Reading) -> Answer:
        found = evidence.findings(db, [reading])
        return reading.answer_with([replace(f, step=step.id, source=step.source) for f in found])

    paid = Paid()
    for id in (question.id for question in questions):
        serving = [(reading, gaps) for reading, gaps in earlier if serves(reading, id)]
        if answered := [each for each in serving if each[0].answer.question == id]:
            reading, gaps = answered[-1]
            paid.answers.append(as_own(reading))
        elif not (gaps := next((gaps for _, gaps in reversed(serving) if gaps), "")):
            continue
        paid.questions.add(id)
        paid.gaps += filter(None, [gaps])
    return paid


class ReadingKeys:
    """Names the calls that read a source. Copies of a text that wait for a batch share one name."""

    def __init__(self, journal: Journal) -> None:
        self._first: dict[tuple[str, str, int], str] = {}  # by text, questions and revision
        for _, key, revision in journal.read_now(batches.readings):
            _, step, attempt, text, asked, *_ = key.split("/")
            if attempt == "1":
                self._first[text, asked, revision] = step

    def of(self, attempt: Attempt, text: str, asked: str) -> str:
        """The start of the keys for reading this numbered `text` for the questions `asked`."""
        step, plan = attempt.step.id, attempt.plan
        if attempt.number == 1:
            reading = text, asked, plan.revision
            if attempt.settings.batch:
                self._first.setdefault(reading, step)
            first = self._first.get(reading, step)
            if list(plan.guidance_for(first)) == list(plan.guidance_for(step)):
                step = first
        return f"read/{step}/{attempt.number}/{text}/{asked}/"


def _last_redo(db: Db, step: str, revisions: Sequence[Revision]) -> int:
    """The latest revision in which a person had the step redone, or 0. A refresh is no redo."""
    undone = reversed_instructions(revisions)
    for revision in reversed(revisions):
        by = revision.instruction
        is_redo = any(each.kind == "redo" and step in each.steps for each in revision.changes)
        if is_redo and by not in undone and not queue.is_refresh(db, by):
            return revision.number
    return 0
