"""Learning from the best passages of many sources which other words an answer is put in."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

ANSWERS = 2  # passages of each source that are taken for answers
AGREEING = 3  # sources whose answers must use a term
LEARNED = 15


def shared_terms(sources: Sequence[Sequence[set[str]]]) -> dict[str, float]:
    """The terms that set the sources' best passages apart, with weights that add up to 1.

    Each source is given as the terms of each of its passages, best first.
    """
    anywhere = Counter(term for source in sources for passage in source for term in passage)
    total = sum(map(len, sources))
    answering = Counter(term for source in sources for term in set().union(*source[:ANSWERS]))
    weighed = (
        (count * math.log(total / anywhere[term]), term)
        for term, count in answering.items()
        if count >= AGREEING and anywhere[term] < total
    )
    best = heapq.nlargest(LEARNED, weighed)
    whole = sum(weight for weight, _ in best)
    return {term: weight / whole for weight, term in best}
