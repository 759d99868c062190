"""A document's passages with their terms, worked out once for all the questions put to it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from harness.core.documents import Document
from harness.research.offline.apparatus import apparatus, is_within
from harness.research.offline.passages import Passage, passages
from harness.research.offline.terms import terms

_PASSAGES = 5000  # in a stretch, so that the terms of a huge source are never all in memory
_KEPT_SOURCES = 128
_LONGEST_KEPT = 200_000  # characters


class Stretch(NamedTuple):
    """Passages in order, the terms of each, and all those terms as a set."""

    passages: list[Passage]
    terms: list[list[str]]
    vocabulary: frozenset[str]


def stretches(document: Document) -> Iterable[Stretch]:
    """All the passages that may be quoted, which leaves out a paper's apparatus."""
    return _kept(document) if len(document.text) <= _LONGEST_KEPT else _cut(document)


@lru_cache(maxsize=_KEPT_SOURCES)
def _kept(document: Document) -> list[Stretch]:
    return list(_cut(document))


def _cut(document: Document) -> Iterator[Stretch]:
    wanted = passages(document)
    if left_out := apparatus(document):
        wanted = (each for each in wanted if not is_within(left_out, each.start, each.end))
    while some := list(islice(wanted, _PASSAGES)):
        found = [terms(document.text[start:end]) for start, end, _ in some]
        yield Stretch(some, found, frozenset(chain.from_iterable(found)))
