"""Choosing the findings: which sources answer a question, with which passages, and how surely.

Passages are scored by the question's terms, and by those that a person's corrections have taught.
Where many sources answer, the terms that their answers share then reorder each source's passages.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from harness.core.documents import Document
from harness.research.offline.examples import Example
from harness.research.offline.passages import passages
from harness.research.offline.scoring import (
    Coverage,
    Key,
    Mask,
    Match,
    Scorer,
    Survey,
    fingerprint,
    stretches,
    weighted_keys,
)
from harness.research.offline.terms import (
    Topic,
    answer_form,
    asked,
    respellings,
    terms,
    topics,
)

# The share of a question that a sure passage must cover, in the poorest and in a rich corpus.
COVERED = 0.3
COVERED_IF_RICH = 0.42
SURE = 1.05  # what that share and its source's share of the best score must add up to
USUAL = 0.3  # the share of the feedback terms that an ordinary answer holds

PASSAGE_FLOOR = 0.3  # of the best score in its own source
SUFFICIENT = 0.5  # covering this much of one part of the question, a passage needs no such score

KEPT = 10  # hits of one source among many
KEPT_UNSURE = 4  # of a source with no passage that covers the question
KEPT_ALONE = 3  # of one source read alone
CANDIDATES = 40  # passages weighed in each source, and the hits of a source that stands alone

# Feedback is used when at least `WIDESPREAD` sources score `NEAR_BEST` of the best one's score.
WIDESPREAD = 5
NEAR_BEST = 0.6
FEEDBACK_SOURCES = 20  # the sources that it learns from
FEEDBACK_PASSAGES = 2  # of each source, which are taken for its answers
FEEDBACK_AGREEING = 3  # sources whose answers must use a term
FEEDBACK_TERMS = 15
FEEDBACK = 3.5  # the worth of all feedback terms together, in best scores of the source

TAUGHT = 7.0  # the worth of a key that many examples agree on, against a word of the question
TAUGHT_TERMS = 80  # keys that are kept
HALF_TRUSTED = 2  # this many examples are believed by half
LIKE_EXAMPLES = 0.35  # with this share of the examples' own score, a passage is like them
TAUGHT_PAIR = 0.5  # the weight of two terms side by side, against that of one term

FORM = 0.25  # what a passage gains by having the form of an answer, in its own scores
NEIGHBOUR = 0.2  # how far a sentence's score is raised towards that of a better one beside it
GUIDED = 1.0  # what a hit gains by covering a topic of guidance, in its own scores

_FEW_MATCHES = 20_000  # up to this many are scored once and kept


@dataclass(frozen=True, slots=True)
class Hit:
    """A passage that bears on the question. `source` indexes the documents that were given.

    It is `sure` if it covers the question, and otherwise only among the closest of its source.
    """

    source: int
    start: int
    end: int
    score: float
    sure: bool


def rank(
    question: str,
    documents: Sequence[Document],
    guidance: Sequence[Sequence[str]],
    examples: Sequence[Example] = (),
) -> list[Hit]:
    """The findings in all the sources, best first. `guidance[i]` is what source i was read under.

    A source has none only if it shares no content word with the question or the examples.
    """
    search = _Search(question, documents, guidance, examples)
    hits = chain.from_iterable(search.hits(source, search.kept) for source in range(len(documents)))
    return sorted(hits, key=attrgetter("score"), reverse=True)


def rank_leading(question: str, documents: Sequence[Document], count: int) -> list[Hit]:
    """What `rank` gives, less the sources that `count` others beat with hits at least as sure."""
    search = _Search(question, documents, [()] * len(documents))
    hits: list[Hit] = []
    taken = sure = 0
    for source in sorted(search.matching, key=lambda source: (-search.best[source], source)):
        if sure < count and (taken < count or source in search.covering):
            own = search.hits(source, search.kept)
            hits += own
            taken, sure = taken + 1, sure + own[0].sure
    return sorted(hits, key=lambda hit: (-hit.score, hit.source))


def rank_alone(question: str, guidance: Sequence[str], document: Document) -> list[Hit]:
    """The best few passages of one source. Their scores say nothing about other sources."""
    hits = _Search(question, [document], [guidance]).hits(0, KEPT_ALONE)
    return sorted(hits, key=attrgetter("score"), reverse=True)


def best_scores(question: str, documents: Sequence[Document]) -> list[float]:
    """For each source the score of its best passage, however low."""
    return _Search(question, documents, [()] * len(documents)).best


class _Candidate(NamedTuple):
    match: Match
    score: float
    usual: float = 0  # the share of the feedback terms that it holds


class _Search:
    """One question put to a corpus."""

    def __init__(
        self,
        question: str,
        documents: Sequence[Document],
        guidance: Sequence[Sequence[str]],
        examples: Sequence[Example] = (),
    ) -> None:
        self.documents = documents
        self.topics = [topics(tuple(given)) for given in guidance]
        guided = tuple(dict.fromkeys(chain.from_iterable(self.topics)))
        parts = asked(question)
        taught = taught_keys(examples)
        parts, survey = _surveyed(parts, [*weighted_keys(guided), *taught], documents)
        keys = weighted_keys(parts)
        for key, weight in taught.items():
            keys[key] = keys.get(key, 0) + TAUGHT * weight

        self.survey = survey
        self.wanted = survey.mask(keys)
        self.taught = survey.mask(taught)
        self.form = answer_form(question)
        self.scorer = Scorer(keys, survey)
        self.parts = [Coverage(part, survey) for part in parts]
        self.guided = {topic: Coverage(topic, survey) for topic in guided}
        self.needed = COVERED + (COVERED_IF_RICH - COVERED) * survey.richness

        self._scores: dict[int, list[_Candidate]] = {}
        self.best: list[float] = []
        self.matching: set[int] = set()  # the sources that have any hit
        self.covering: set[int] = set()  # those with a passage that covers the question
        for source in range(len(documents)):
            self._measure(source)
        self.kept = max(KEPT, CANDIDATES // max(len(self.covering), 1))  # hits of one source
        # An example's own source is left out, since it matches what it taught word for word.
        known = {fingerprint(example.document) for example in examples}
        others = [source for source in self.matching if survey.fingerprints[source] not in known]
        self.top = max((self.best[source] for source in others), default=0)
        self.feedback = self._feedback(others)
        self.examples = _ExampleComparison(examples, survey, self.scorer, self.wanted)

    def hits(self, source: int, limit: int) -> list[Hit]:
        """The source's findings. Guidance changes their scores, never which they are."""
        if source not in self.matching:
            return []
        if source not in self.covering:
            limit = min(limit, KEPT_UNSURE)
        floor = PASSAGE_FLOOR * self.best[source]
        kept = [
            candidate
            for candidate in self._reordered(source)
            if candidate.score >= floor or self._covered(candidate.match) >= SUFFICIENT
        ]
        strength = self._strength(source, kept)
        best = heapq.nlargest(limit, kept, key=attrgetter("score"))
        is_answered = any(self._is_sure(match, score, strength) for match, score, _ in best)
        hits = []
        for match, score, _ in best:
            # One sure passage vouches for the others of its source that cover the question.
            vouched_for = is_answered and self._covered(match) >= self.needed
            sure = vouched_for or self._is_sure(match, score, strength)
            guided = max((self.guided[t].share(match) for t in self.topics[source]), default=0)
            hits.append(Hit(source, match.start, match.end, score * (1 + GUIDED * guided), sure))
        return hits

    def _strength(self, source: int, candidates: Sequence[_Candidate]) -> float:
        """The source's share of the best score, more or less by how usual its answer is."""
        strength = self.best[source] / (self.top or self.best[source])
        if self.feedback:
            strength += max(candidate.usual for candidate in candidates) - USUAL
        return strength

    def _is_sure(self, match: Match, score: float, strength: float) -> bool:
        covered = self._covered(match)
        if self.taught and self.examples.is_like_positives(score):
            covered = max(covered, SUFFICIENT)
        return covered >= self.needed and covered + strength - self.examples.doubt(match) >= SURE

    def _scored(self, source: int) -> Iterable[_Candidate]:
        """The source's matches with their scores, which are kept if the corpus has few."""
        if self.survey.noted > _FEW_MATCHES:
            return self._scoring(source)
        if source not in self._scores:
            self._scores[source] = list(self._scoring(source))
        return self._scores[source]

    def _scoring(self, source: int) -> Iterator[_Candidate]:
        text = ""
        for match in self.survey.matches(source, self.wanted):
            score = self.scorer.score(match)
            if self.form:
                text = text or self.documents[source].text  # this may load it from the journal
                if self.form.is_in(text, match.start, match.end):
                    score *= 1 + FORM
            yield _Candidate(match, score)

    def _measure(self, source: int) -> None:
        """Note the source's best score, and whether it matches or covers the question."""
        best = covered = 0.0
        for match, score, _ in self._scored(source):
            best = max(best, score)
            if covered < self.needed:  # Beyond that, no passage can change what is noted.
                covered = max(covered, self._covered(match))
                if covered or match.own & self.taught:
                    self.matching.add(source)
        self.best.append(best)
        if covered >= self.needed:
            self.covering.add(source)

    def _covered(self, match: Match) -> float:
        return max([part.share(match) for part in self.parts], default=0)

    def _candidates(self, source: int) -> list[_Candidate]:
        candidates = _drawn_to_neighbours(self._scored(source))
        return heapq.nlargest(CANDIDATES, candidates, key=attrgetter("score"))

    def _feedback(self, sources: Iterable[int]) -> dict[str, float]:
        """The terms that the best of these sources answer in, if many answer about as well."""
        near_best = [source for source in sources if self.best[source] >= NEAR_BEST * self.top]
        if len(near_best) < WIDESPREAD or not self.covering:
            return {}
        best_sources = heapq.nlargest(
            FEEDBACK_SOURCES, near_best, key=lambda s: (self.best[s], self.survey.fingerprints[s])
        )
        return _feedback_terms([self._terms(s, self._candidates(s)) for s in best_sources])

    def _reordered(self, source: int) -> list[_Candidate]:
        """The candidates after feedback, which orders a source's passages but never the sources.

        So when the question has one answer after all, the other sources cannot outvote it.
        """
        candidates = self._candidates(source)
        if not self.feedback:
            return candidates
        best = self.best[source]
        raised = []
        for (match, score, _), held in zip(
            candidates, self._terms(source, candidates), strict=True
        ):
            usual = math.fsum(self.feedback[term] for term in held.intersection(self.feedback))
            gain = FEEDBACK * best * usual * self.scorer.brevity(match.length)
            raised.append(_Candidate(match, score + gain, usual))
        scale = best / max(candidate.score for candidate in raised)
        return [_Candidate(match, score * scale, usual) for match, score, usual in raised]

    def _terms(self, source: int, candidates: Iterable[_Candidate]) -> list[frozenset[str]]:
        text = self.documents[source].text
        return [_term_set(text[c.match.start : c.match.end]) for c in candidates]


@lru_cache(maxsize=1 << 12)
def _term_set(passage: str) -> frozenset[str]:
    return frozenset(terms(passage))


def _drawn_to_neighbours(candidates: Iterable[_Candidate]) -> Iterator[_Candidate]:
    """Raise each sentence towards a better one beside it. The candidates are in the source's order.

    One sentence often names the subject, and the next gives the answer in few of the asked words.
    """
    for (before, this), (_, after) in pairwise(pairwise(chain([None], candidates, [None]))):
        assert this
        best = this.score
        if before and _runs_on(before.match, this.match):
            best = max(best, before.score)
        if after and _runs_on(this.match, after.match):
            best = max(best, after.score)
        yield _Candidate(this.match, this.score + NEIGHBOUR * (best - this.score))


def _runs_on(first: Match, second: Match) -> bool:
    """Whether they are sentences with at most one space or line end between them."""
    return bool(second.beside) and second.start - first.end <= 1


def _surveyed(
    parts: tuple[Topic, ...], other_keys: Sequence[Key], documents: Sequence[Document]
) -> tuple[tuple[Topic, ...], Survey]:
    """The question's parts with typing errors mended, and the survey for them and other keys."""
    survey = Survey([*weighted_keys(parts), *other_keys], documents)
    if survey.richness < 1:  # in a poor corpus an unknown word is no sign of a typing error
        return parts, survey
    meant = {
        term: _commonest(known, documents)
        for term in set().union(*parts)
        if (known := respellings(term, survey.vocabulary))
    }
    mended = tuple(tuple(meant.get(term, term) for term in part) for part in parts)
    if mended == parts:
        return parts, survey
    return mended, Survey([*weighted_keys(mended), *other_keys], documents)


def _commonest(rivals: Sequence[str], documents: Iterable[Document]) -> str:
    if len(rivals) == 1:
        return rivals[0]
    uses: Counter[str] = Counter()
    for stretch in chain.from_iterable(map(stretches, documents)):
        uses.update(filter(set(rivals).__contains__, chain.from_iterable(stretch.terms)))
    return max(rivals, key=uses.__getitem__)


def _feedback_terms(sources: Sequence[Sequence[frozenset[str]]]) -> dict[str, float]:
    """The terms that set the sources' best passages apart, with weights that add up to 1.

    Each source is given as the terms of each of its passages, best first.
    """
    anywhere = Counter(term for source in sources for passage in source for term in passage)
    total = sum(map(len, sources))
    answering = Counter(
        term for source in sources for term in set().union(*source[:FEEDBACK_PASSAGES])
    )
    weighed = (
        (count * math.log(total / anywhere[term]), term)
        for term, count in answering.items()
        if count >= FEEDBACK_AGREEING and anywhere[term] < total
    )
    best = heapq.nlargest(FEEDBACK_TERMS, weighed)
    whole = sum(weight for weight, _ in best)
    return {term: weight / whole for weight, term in best}


def trust(examples: int) -> float:
    """How far this many examples are believed, from 0 to 1."""
    return examples / (examples + HALF_TRUSTED)


def taught_keys(examples: Sequence[Example]) -> dict[Key, float]:
    """The keys that set the examples' evidence apart, each with a weight from 0 to 1.

    A key weighs more the more examples have it in their evidence, and less the more it is used
    elsewhere in them, or in a source that was said to have no answer.
    """
    positives = sum(bool(example.spans) for example in examples)
    if not positives:
        return {}
    agreeing: Counter[Key] = Counter()
    inside: Counter[Key] = Counter()
    outside: Counter[Key] = Counter()
    for example in examples:
        text, marked = example.document.text, example.spans
        if example.values and not marked:
            continue  # Nobody has said which of its passages is the evidence.
        agreeing.update(set[Key]().union(*(_keys_in(text[start:end]) for start, end in marked)))
        for start, end, _ in passages(example.document):
            is_marked = any(start < last and first < end for first, last in marked)
            (inside if is_marked else outside).update(_keys_in(text[start:end]))

    def weight(key: Key) -> float:
        precision = (inside[key] + 1) / (inside[key] + outside[key] + 1)
        share = trust(positives) ** 2 * precision * agreeing[key] / positives
        return share if isinstance(key, str) else TAUGHT_PAIR * share

    best = heapq.nlargest(TAUGHT_TERMS, agreeing, key=lambda key: (weight(key), str(key)))
    return {key: weight(key) for key in best}


def _keys_in(text: str) -> set[Key]:
    found = terms(text)
    return {*found, *pairwise(found)}


class _ExampleComparison:
    """Compares passages with those of the examples, by the keys that are wanted."""

    def __init__(
        self, examples: Sequence[Example], corpus: Survey, scorer: Scorer, wanted: Mask
    ) -> None:
        self._wanted = wanted
        self._negatives: list[set[Mask]] = []
        scores = []
        for example in examples:
            matches = list(Survey(corpus.bits, [example.document]).matches(0, wanted))
            if example.spans or example.values:
                scores.append(max(map(scorer.score, matches), default=0))
            else:
                self._negatives.append({match.own for match in matches})
        self._typical = median(scores) if scores else math.inf

    def is_like_positives(self, score: float) -> bool:
        return score >= LIKE_EXAMPLES * self._typical

    def doubt(self, match: Match) -> float:
        """From 0 to 1, by how many sources with no answer have a passage that matches as much."""
        held = match.own & self._wanted
        alike = [any(held & other == held for other in source) for source in self._negatives]
        return trust(sum(alike))
