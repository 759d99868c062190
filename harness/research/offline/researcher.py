"""The offline researcher: it picks passages and values by their words, with no model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.documents import Document
from harness.core.questions import Question
from harness.journal.database import Db
from harness.journal.research import evidence
from harness.journal.research.evidence import Answer, Doubt, Finding, Reading
from harness.journal.steps import Step
from harness.research.offline import values
from harness.research.offline.examples import Example
from harness.research.offline.passages import quote
from harness.research.offline.ranking import Hit, rank, rank_alone


@dataclass(frozen=True, slots=True)
class Pick:
    """A passage of one source, with the value that it bears, if any."""

    source: int
    start: int
    end: int
    score: float
    sure: bool
    value: str = ""
    alternative: bool = False
    caveat: str = ""
    doubt: Doubt | None = None


def provisional_answers(
    step: Step,
    document: Document,
    hash: str,
    questions: Sequence[Question],
    guidance: Sequence[str],
) -> list[Answer]:
    """Provisional answers from one source, which knows nothing of the others."""

    def answer(question: Question) -> Answer:
        picks = _picks(question, rank_alone(question.wording, guidance, document), [document], ())
        return Answer(
            question.id, tuple(finding_at(p, question.id, step, hash, document) for p in picks)
        )

    return [answer(question) for question in questions]


def ranked(
    db: Db,
    question: Question,
    readings: Sequence[Reading],
    guidance: Sequence[Sequence[str]],
    examples: Sequence[Example],
) -> list[Finding]:
    """The findings in all these sources, best first. `guidance` has an entry for each."""
    documents = evidence.Documents(db, [reading.document for reading in readings])
    hits = rank(question.wording, documents, guidance, examples)
    picks = _picks(question, hits, documents, examples)
    by_source = defaultdict(list)
    for pick in picks:
        by_source[pick.source].append(pick)
    found: dict[Pick, Finding] = {}
    for source, own in by_source.items():
        reading, document = readings[source], documents[source]
        step = Step(reading.step, reading.source, "")
        found |= {
            pick: finding_at(pick, question.id, step, reading.document, document) for pick in own
        }
    return [found[pick] for pick in picks]


def _picks(
    question: Question,
    hits: Sequence[Hit],
    documents: Sequence[Document],
    examples: Sequence[Example],
) -> list[Pick]:
    """The passages that match the question, and the values of its type, best first.

    If the question names its type, the chosen values come before the passages. If the type is only
    inferred, they come after, and are taken only from sources that have a matching passage.
    """
    picks = [Pick(hit.source, hit.start, hit.end, hit.score, hit.sure) for hit in hits]
    if question.type == "text" or not (hits or examples or question.named_type):
        return picks
    top = max((hit.score for hit in hits), default=0)
    matching = {hit.source for hit in hits}
    is_on_topic = bool(examples) or any(hit.sure for hit in hits)
    for found in values.find(question, documents, examples):
        if question.named_type or examples or found.source in matching:
            picks.append(
                Pick(
                    found.source,
                    found.start,
                    found.end,
                    score=top + found.score if question.named_type and found.chosen else 0,
                    sure=found.sure and is_on_topic,
                    value=found.value,
                    alternative=not found.chosen,
                    caveat=found.caveat,
                    doubt=found.doubt,
                )
            )
    return sorted(dict.fromkeys(picks), key=lambda pick: -pick.score)


def finding_at(pick: Pick, question: str, step: Step, hash: str, document: Document) -> Finding:
    """Cut the quote that `pick` marks out of a stored document, for the question with this id."""
    return Finding(
        question=question,
        step=step.id,
        source=step.source,
        quote=quote(document.text, pick.start, pick.end),
        locator=document.locate(pick.start),
        score=round(pick.score, 4),
        claim="",
        document=hash,
        start=pick.start,
        end=pick.end,
        value=pick.value,
        sure=pick.sure,
        alternative=pick.alternative,
        caveat=pick.caveat,
        doubt=pick.doubt,
    )
