"""Ranking passages by how much of a question they speak to."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.research.evidence.passages import passages
from harness.research.evidence.terms import terms
from harness.sources.document import Document


@dataclass(frozen=True, slots=True)
class Hit:
    """A passage that bears on the question. `source` indexes the documents that were given."""

    source: int
    start: int
    end: int
    score: float


def skim(question: str, guidance: Sequence[str], document: Document) -> list[Hit]:
    return rank(question, [document], [guidance])[:3]


def rank(
    question: str, documents: Sequence[Document], guidance: Sequence[Sequence[str]]
) -> list[Hit]:
    matches = []
    frequency: Counter[str] = Counter()
    total = 0
    for source, document in enumerate(documents):
        wanted = set(terms(" ".join([question, *guidance[source]])))
        for start, end, heading in passages(document):
            total += 1
            if not heading and (found := wanted.intersection(terms(document.text[start:end]))):
                frequency.update(found)
                matches.append((source, start, end, found))
    hits = [
        Hit(source, start, end, math.fsum(math.log(1 + total / frequency[t]) for t in found))
        for source, start, end, found in matches
    ]
    return sorted(hits, key=lambda hit: -hit.score)


def promise(question: str, documents: Sequence[Document]) -> list[float]:
    best = [0.0] * len(documents)
    for hit in rank(question, documents, [()] * len(documents)):
        best[hit.source] = max(best[hit.source], hit.score)
    return best
