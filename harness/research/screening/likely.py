"""Screening without a model: putting the likely sources first, and learning from a person."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from harness.core.current import Current
from harness.core.plan import reversed_instructions
from harness.core.settings import Settings
from harness.core.states import StepState
from harness.engine.reader import Reader
from harness.engine.safepoint import SafePoint
from harness.journal import corrections, evidence, queue, runs, steps
from harness.journal.database import Db, to_json
from harness.journal.writer import Journal
from harness.research import order
from harness.research.evidence.teaching import trust
from harness.research.evidence.terms import terms
from harness.research.screening.labels import labels

_FACT = "screening order"
_OPENING = 3000  # characters by which sources are compared: about a title and an abstract
_LEARNED = 3  # against the criteria's 1, so that a single example weighs as much as they do
# Each new order is a revision that lists every step. Waiting for a tenth more corrections keeps
# their number logarithmic.
_GROWTH = 1.1

_Vector = Mapping[str, float]


def is_wanted(settings: Settings) -> bool:
    return bool(settings.screen) and not settings.model and settings.order != "given"


def is_due(db: Db, current: Current) -> bool:
    """Whether there are new steps, other criteria or enough corrections since the last order."""
    basis, corrected = runs.fact(db, _FACT, ("", 0))
    return basis != _basis(current) or corrections.last_id(db) > int(corrected * _GROWTH)


async def put_first(
    journal: Journal, current: Current, safe_point: SafePoint, reader: Reader
) -> None:
    """Order the steps that wait, around those that a person has placed."""
    await safe_point.checkpoint()
    if not journal.read_now(lambda db: is_due(db, current)):
        return
    done_for = _basis(current), journal.read_now(corrections.last_id)
    if not await journal.read(_is_settled):
        while not await reader.survey(safe_point.halt_requested):
            await safe_point.checkpoint()
        queries = [*current.settings.screen, *(q.wording for q in current.plan.questions)]
        scores = await safe_point.meanwhile(journal.read_long(likelihood, queries))
        while not await journal.write(order.submit, scores, f"order {done_for}"):
            await safe_point.checkpoint()
    journal.add(runs.set_fact, _FACT, done_for)


def _basis(current: Current) -> str:
    return to_json([len(current.plan.order), current.settings.screen])


def _is_settled(db: Db) -> bool:
    """Whether too few steps are left to order, or a person has taken an earlier order back."""
    taken_back = order.given(db) & reversed_instructions(queue.revisions(db))
    return bool(taken_back) or steps.counts(db)[StepState.PENDING] < 2


def likelihood(db: Db, queries: list[str]) -> dict[str, float]:
    """Score each source by the queries, and by its likeness to those that a person has judged."""
    matching, judged = _scaled(order.relevance(db, queries)), labels(db)
    if not judged:
        return matching
    hashes = evidence.known_texts(db)
    openings = {step: evidence.excerpt(db, hashes[step], 0, _OPENING) for step in matching}
    likeness, weight = _scaled(_likeness(openings, judged)), _LEARNED * trust(len(judged))
    scores = {step: score + weight * likeness.get(step, 0) for step, score in matching.items()}
    return {step: score + weight for step, score in scores.items()}  # Above any unreadable one.


def _likeness(texts: Mapping[str, str], judged: Mapping[str, bool]) -> dict[str, float]:
    """Rocchio's score of each unjudged text: its cosine to those kept, less that to the others."""
    counted = {step: Counter(terms(text)) for step, text in texts.items()}
    spread = Counter(term for counts in counted.values() for term in counts)

    def vector(step: str) -> _Vector:
        weights = {
            term: (1 + math.log(number)) * math.log(len(texts) / spread[term])
            for term, number in counted[step].items()
        }
        length = math.hypot(*weights.values()) or 1
        return {term: weight / length for term, weight in weights.items()}

    kept = _mean(vector(step) for step in texts if judged.get(step) is True)
    dropped = _mean(vector(step) for step in texts if judged.get(step) is False)
    return {
        step: sum(w * (kept.get(t, 0) - dropped.get(t, 0)) for t, w in vector(step).items())
        for step in texts
        if step not in judged
    }


def _mean(vectors: Iterable[_Vector]) -> _Vector:
    every = list(vectors)
    mean: dict[str, float] = defaultdict(float)
    for vector in every:
        for term, weight in vector.items():
            mean[term] += weight / len(every)
    return mean


def _scaled(scores: Mapping[str, float]) -> dict[str, float]:
    largest = max(map(abs, scores.values()), default=0) or 1
    return {step: score / largest for step, score in scores.items()}
