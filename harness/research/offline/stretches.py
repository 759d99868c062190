"""A document's passages with their terms, worked out once for all the questions put to it."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from harness.core.documents import Document
from harness.core.memo import Memo
from harness.research.offline.apparatus import apparatus, is_within
from harness.research.offline.passages import Passage, passages
from harness.research.offline.terms import terms

_PASSAGES = 5000  # in a stretch, so that the terms of a huge source are never all in memory
_LONGEST_KEPT = 200_000  # characters
_BYTES_A_TERM = 100  # at worst, as in Chinese, where each is a string of its own


class Stretch(NamedTuple):
    """Passages in order, the terms of each, and all those terms as a set."""

    passages: list[Passage]
    terms: list[list[str]]
    vocabulary: frozenset[str]


_kept: Memo[Document, list[Stretch]] = Memo(30_000_000)


def stretches(document: Document) -> Iterable[Stretch]:
    """All the passages that may be quoted, which leaves out a paper's apparatus."""
    if len(document.text) > _LONGEST_KEPT:
        return _cut(document)
    if (whole := _kept.get(document)) is None:
        whole = list(_cut(document))
        held = sum(len(found) for stretch in whole for found in stretch.terms)
        _kept.keep(document, whole, len(document.text) + _BYTES_A_TERM * (held + 20))
    return whole


def _cut(document: Document) -> Iterator[Stretch]:
    wanted = passages(document)
    if left_out := apparatus(document):
        wanted = (each for each in wanted if not is_within(left_out, each.start, each.end))
    while some := list(islice(wanted, _PASSAGES)):
        found = [terms(document.text[start:end]) for start, end, _ in some]
        yield Stretch(some, found, frozenset(chain.from_iterable(found)))
