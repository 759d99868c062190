"""Choosing the parts of a source that are most worth reading for some questions."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from harness.core.document import Document
from harness.research.evidence.passages import Passage, PassageKind, passages
from harness.research.evidence.query import asked
from harness.research.evidence.ranking import NEAR_BEST, TAUGHT, WIDESPREAD
from harness.research.evidence.scoring import Scorer, weighted_keys
from harness.research.evidence.survey import Key, Survey
from harness.research.evidence.teaching import taught_keys
from harness.research.evidence.terms import terms
from harness.research.examples import Example

Span = tuple[int, int]

_STOPS = ".?!。？！"

NEIGHBOUR = 0.6  # the share of a passage's score that the next one gets, and so on outwards
SAME_SENTENCE = 0.85  # the same, where one sentence runs on through both, as in a list

TEACHERS = 40  # the best sources, whose answers show the usual wording
ANSWERS = 3  # passages of each that are taken for answers
AGREEING = 3  # sources whose answers must use a term
RARITY = 3  # the power of its rarity by which a term counts, so that stock phrases do not
MOST_USUAL = 100  # terms that are kept
USUAL = 1.5  # the worth of the usual wording, against that of the question's own
SHORT_PASSAGE = 10  # terms; a shorter one gains nothing by its brevity
LENGTH = 0.65  # the power of its length by which a passage's usual terms are divided


@dataclass(frozen=True, slots=True)
class Query:
    """What to look for: weighted `keys`, and the terms that other sources `usual`ly answer in."""

    keys: Mapping[Key, float]
    usual: Mapping[str, float] = field(default_factory=dict)


def learn(question: str, sources: Sequence[Document], examples: Sequence[Example] = ()) -> Query:
    """Make a query of a question, a person's examples, and the wording of many sources' answers."""
    parts = asked(question)
    keys = weighted_keys(parts)
    for key, weight in taught_keys(examples, set(chain.from_iterable(parts))).items():
        keys[key] = keys.get(key, 0) + TAUGHT * weight
    return Query(keys, _usual_terms(keys, sources))


def best_spans(document: Document, queries: Sequence[str | Query], size: int) -> list[Span]:
    """The passages that rank best for the queries, with their neighbours and headings.

    The spans are in the source's order, and hold about `size` characters in all. The queries take
    turns to choose. Where nothing matches, the source's opening is chosen.
    """
    if len(document.text) - document.body <= size:
        return [(document.body, len(document.text))]
    every = list(passages(document))
    needed = list(_with_context(document.text, every))
    rankings = [
        _ranked(document, every, learn(query, ()) if isinstance(query, str) else query)
        for query in queries
    ]
    chosen: set[int] = set()
    for index in chain.from_iterable(zip_longest(*rankings)):
        new = needed[index] - chosen
        size -= sum(every[each].end - every[each].start for each in new)
        if size < 0 and chosen:
            break
        chosen |= new
    spans: list[Span] = []
    for index in sorted(chosen):
        start = spans.pop()[0] if index - 1 in chosen else every[index].start
        spans.append((start, every[index].end))
    return spans


def _with_context(text: str, every: Sequence[Passage]) -> Iterator[set[int]]:
    """For each passage its index, with those of its heading and of the line that opens its list."""
    heading: set[int] = set()
    opener: set[int] = set()
    for index, (_, end, kind) in enumerate(every):
        if kind is PassageKind.HEADING:
            heading, opener = {index}, set()
        yield {index, *heading, *opener}
        if text[end - 1] in ":：":
            opener = {index}
        elif text[end - 1] in _STOPS:
            opener = set()


def _ranked(document: Document, every: Sequence[Passage], query: Query) -> list[int]:
    """The passages' indexes, best first."""
    text = document.text
    [by_start] = _scores(query.keys, [document])
    scores = _relative([by_start.get(passage.start, 0) for passage in every])
    if query.usual:
        usual = _relative([_usualness(text[start:end], query.usual) for start, end, _ in every])
        scores = [own + USUAL * gain for own, gain in zip(scores, usual, strict=True)]
    ties = [NEIGHBOUR if text[end - 1] in _STOPS else SAME_SENTENCE for _, end, _ in every]
    for index in range(len(every) - 1):
        scores[index + 1] = max(scores[index + 1], ties[index] * scores[index])
    for index in reversed(range(len(every) - 1)):
        scores[index] = max(scores[index], ties[index] * scores[index + 1])
    return sorted(range(len(every)), key=lambda index: -scores[index])


def _scores(keys: Mapping[Key, float], sources: Sequence[Document]) -> list[dict[int, float]]:
    """For each source the scores of its matching passages, by where they start."""
    survey = Survey(keys, sources)
    scorer, wanted = Scorer(keys, survey), survey.mask(keys)
    return [
        {match.start: scorer.score(match) for match in survey.matches(source, wanted)}
        for source in range(len(sources))
    ]


def _relative(scores: Sequence[float]) -> list[float]:
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _usualness(passage: str, usual: Mapping[str, float]) -> float:
    found = terms(passage)
    worth = math.fsum(usual.get(term, 0) for term in set(found))
    return worth / math.pow(max(len(found), SHORT_PASSAGE), LENGTH)


def _usual_terms(keys: Mapping[Key, float], sources: Sequence[Document]) -> dict[str, float]:
    """The terms that set the sources' best passages apart, if many sources answer about as well.

    They find a clause that a source words differently from the question, but as others do.
    """
    scores = _scores(keys, sources)
    best = [max(own.values(), default=0) for own in scores]
    if sum(score > NEAR_BEST * max(best) for score in best) < WIDESPREAD:
        return {}
    teachers = heapq.nlargest(TEACHERS, range(len(sources)), key=best.__getitem__)
    anywhere: Counter[str] = Counter()
    answering: Counter[str] = Counter()
    total = 0
    for source in teachers:
        document, own = sources[source], scores[source]
        held = {start: set(terms(document.text[start:end])) for start, end, _ in passages(document)}
        answers = heapq.nlargest(ANSWERS, own, key=own.__getitem__)
        anywhere.update(chain.from_iterable(held.values()))
        answering.update(set().union(*(held[start] for start in answers)))
        total += len(held)

    def weight(term: str) -> float:
        return answering[term] * math.pow(math.log(total / anywhere[term]), RARITY)

    agreed = sorted(term for term, count in answering.items() if count >= AGREEING)
    return {term: weight(term) for term in heapq.nlargest(MOST_USUAL, agreed, key=weight)}
