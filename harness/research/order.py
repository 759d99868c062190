"""Putting the most relevant sources first, around whatever a person has placed."""

from collections.abc import Mapping, Sequence

from harness.core.plan import Operation, Revision, fold, reversed_instructions
from harness.core.states import StepState
from harness.journal import queue, steps
from harness.journal.database import Db
from harness.journal.research import evidence
from harness.research.offline.ranking import best_scores

_SAMPLES, _SAMPLE_LENGTH = 6, 1000


def is_decided(db: Db) -> bool:
    """Whether the order has been set already, or too few steps are left for it to matter."""
    operations = (op for each in queue.everything(db) for op in each.operations or ())
    return any(op.verb == "order" for op in operations) or steps.counts(db)[StepState.PENDING] < 2


def samples(db: Db) -> list[str]:
    """The openings of a few sources from all over the plan, which show their language.

    They are sent to the model, so none is of a source that is skipped.
    """
    skipped = {step.id for step in steps.in_plan_order(db) if step.state == StepState.SKIPPED}
    hashes = [hash for id, hash in evidence.known_texts(db).items() if hash and id not in skipped]
    spread = hashes[:: max(len(hashes) // _SAMPLES, 1)][:_SAMPLES]
    return [evidence.excerpt(db, hash, 0, _SAMPLE_LENGTH) for hash in spread]


def relevance(db: Db, questions: Sequence[str]) -> dict[str, float]:
    """Score, by step, how relevant its stored text is. All questions weigh the same."""
    texts = {step: hash for step, hash in evidence.known_texts(db).items() if hash}
    documents = evidence.Documents(db, list(texts.values()))
    totals = dict.fromkeys(texts, 0.0)
    for question in questions:
        scores = best_scores(question, documents)
        best = max(scores, default=0) or 1
        for step, score in zip(texts, scores, strict=True):
            totals[step] += score / best
    return totals


def submit(db: Db, scores: Mapping[str, float]) -> bool:
    """Queue the order, unless an instruction that it could overrule has yet to be merged."""
    if any(not instruction.at for instruction in queue.queued(db)):
        return False
    waiting = {step.id for step in steps.in_plan_order(db) if not step.attempts}
    ids = tuple(id for id in arranged(queue.revisions(db), scores) if id in waiting)
    order = [Operation("order", ids)]
    queue.submit(db, "order by relevance", "the host", operations=order, key="order")
    return True


def arranged(revisions: Sequence[Revision], scores: Mapping[str, float]) -> list[str]:
    """The plan's order, in which only steps that no person has moved change places."""
    ignored = reversed_instructions(revisions)
    placed = {
        step
        for revision in revisions
        for change in revision.changes
        if change.kind in ("prioritize", "postpone", "move") and revision.instruction not in ignored
        for step in change.steps
    }
    order = fold(revisions).order
    free = iter(sorted((s for s in order if s not in placed), key=lambda s: -scores.get(s, -1)))
    return [step if step in placed else next(free) for step in order]
