"""Choosing the parts of a source that are most worth reading for some questions."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from harness.core.document import Document
from harness.research.evidence.passages import Passage, PassageKind, passages
from harness.research.evidence.query import asked
from harness.research.evidence.scoring import Scorer, weighted_keys
from harness.research.evidence.survey import Survey

Span = tuple[int, int]

NEIGHBOUR = 0.6  # the share of a passage's score that the next one gets, and so on outwards


def best_spans(document: Document, queries: Sequence[str], size: int) -> list[Span]:
    """The passages that rank best for the queries, with their neighbours and headings.

    The spans are in the source's order, and hold about `size` characters in all. The queries take
    turns to choose. Where nothing matches, the source's opening is chosen.
    """
    if len(document.text) - document.body <= size:
        return [(document.body, len(document.text))]
    every = list(passages(document))
    headings = list(_headings(every))
    rankings = [_ranked(document, every, query) for query in queries]
    chosen: set[int] = set()
    for index in chain.from_iterable(zip_longest(*rankings)):
        new = {index, headings[index]} - chosen
        size -= sum(every[each].end - every[each].start for each in new)
        if size < 0 and chosen:
            break
        chosen |= new
    spans: list[Span] = []
    for index in sorted(chosen):
        start = spans.pop()[0] if index - 1 in chosen else every[index].start
        spans.append((start, every[index].end))
    return spans


def _headings(every: Sequence[Passage]) -> Iterator[int]:
    """For each passage the index of its heading, or its own if it has none."""
    heading = None
    for index, passage in enumerate(every):
        if passage.kind is PassageKind.HEADING:
            heading = index
        yield index if heading is None else heading


def _ranked(document: Document, every: Sequence[Passage], query: str) -> list[int]:
    """The passages' indexes, best first."""
    keys = weighted_keys(asked(query))
    survey = Survey(keys, [document])
    scorer = Scorer(keys, survey)
    by_start = {match.start: scorer.score(match) for match in survey.matches(0, survey.mask(keys))}
    scores = [by_start.get(passage.start, 0.0) for passage in every]
    for index in range(1, len(scores)):
        scores[index] = max(scores[index], NEIGHBOUR * scores[index - 1])
    for index in reversed(range(len(scores) - 1)):
        scores[index] = max(scores[index], NEIGHBOUR * scores[index + 1])
    return sorted(range(len(every)), key=lambda index: -scores[index])
