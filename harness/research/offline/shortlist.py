"""Picking, from very many sources, the ones that are worth ranking for one question.

Ranking cuts and stems every passage. Looking for the beginnings of words is ten times quicker.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence

from harness.core.documents import Document
from harness.research.offline.terms import asked, folded, has_relatives, is_character

_BEGINNING = 5  # letters of a term, which most forms of its word share
_SENTENCE_END = re.compile(r"\.\s|。|\n\n")


def shortlist(question: str, documents: Sequence[Document], size: int) -> list[int]:
    """The indexes of the sources that have the question's rarest words closest together.

    All are kept if none has one of its words: only ranking finds other spellings of that.
    """
    everything = list(range(len(documents)))
    if len(documents) <= size:
        return everything
    # The stem of "ferry" is "ferri".
    stems = {term.removesuffix("i") for part in asked(question) for term in part}
    wanted = {stem[:_BEGINNING] for stem in stems if not is_character(stem)}
    unseen, sources = set(filter(has_relatives, stems)), []
    for document in documents:
        text = folded(document.text)
        unseen = {stem for stem in unseen if stem not in text}
        sources.append(_sentences_words(text, wanted))
    if unseen:
        return everything
    holders = Counter(word for sentences in sources for word in set().union(*sentences))

    def worth(words: frozenset[str]) -> float:
        return math.fsum(math.log(1 + len(sources) / holders[word]) for word in words)

    scores = [
        max(map(worth, sentences), default=0) + worth(frozenset().union(*sentences))
        for sentences in sources
    ]
    return sorted(heapq.nlargest(size, everything, key=scores.__getitem__))


def _sentences_words(text: str, wanted: set[str]) -> set[frozenset[str]]:
    """For each sentence, which of the wanted words it has."""
    held = [word for word in wanted if word in text]
    sentences = _SENTENCE_END.split(text) if held else []
    return {frozenset(filter(sentence.__contains__, held)) for sentence in sentences}
