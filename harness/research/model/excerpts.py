"""What a model is sent of a source that it skims, and where that stands in the whole text."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.core.document import Document
from harness.research.evidence.skimming import Query, Span, best_spans

GAP = "\n[…]\n"

# The characters that are sent for one question: a base, a share of the source, and the most.
_BASE, _SHARE, _MOST = 600, 0.175, 16_000
_LEAST_SAVED = 2_000  # characters; a call's instructions cost about as much
_LARGEST_SHARE = 2 / 3
_MOST_SAMPLED, _SAMPLE_LENGTH = 64, 60_000  # sources that a query learns from; characters of each


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Some `spans` of a source, as one `text` with a mark for each gap."""

    text: str
    spans: tuple[Span, ...]

    @property
    def hash(self) -> str:
        return hashlib.sha256(repr(self.spans).encode()).hexdigest()[:16]

    def in_source(self, start: int, end: int) -> Iterator[Span]:
        """The spans of the source that make up characters `start` to `end` of the excerpt."""
        at = 0
        for first, last in self.spans:
            low, high = max(start - at, 0), min(end - at, last - first)
            if low < high:
                yield first + low, first + high
            at += last - first + len(GAP)


def size_for(document: Document, questions: int) -> int | None:
    """How many characters a skim sends, or None if it would save too little."""
    length = len(document.text) - document.body
    size = questions * min(_BASE + int(_SHARE * length), _MOST)
    return size if size <= min(length - _LEAST_SAVED, _LARGEST_SHARE * length) else None


def choose(document: Document, queries: Sequence[Query]) -> Excerpt | None:
    """The excerpt for these queries, or None if the source is to be read whole."""
    size = size_for(document, len(queries))
    if not size or not (spans := best_spans(document, queries, size)):
        return None
    return Excerpt(GAP.join(document.text[start:end] for start, end in spans), tuple(spans))


def sample(documents: Sequence[Document]) -> list[Document]:
    """A bounded part of the sources, from all over the plan, for a query to learn from."""
    size = min(len(documents), _MOST_SAMPLED)
    spread = (documents[index * len(documents) // size] for index in range(size))
    return [replace(each, text=each.text[: each.body + _SAMPLE_LENGTH]) for each in spread]
