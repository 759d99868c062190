"""Learning from a person's verdicts which records are likely to belong in a review.

Importing this takes a second, so import it only where something is learned.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from harness.research.offline.terms import terms

_PRESUMED = 100


def _features(text: str) -> list[str]:
    found = terms(text)
    return ["", *found, *map(" ".join, pairwise(found))]


class Learner:
    """The records' words, from which any set of verdicts gives each record a score."""

    def __init__(self, records: Mapping[str, tuple[str, str]], wanted: Sequence[str]) -> None:
        self._ids = list(records)
        texts = [f"{title} {title} {title} {abstract}" for title, abstract in records.values()]
        vectorizer = TfidfVectorizer(analyzer=_features, sublinear_tf=True)
        self._vectors = vectorizer.fit_transform([*texts, " ".join(wanted)])

    def scores(self, verdicts: Mapping[str, bool]) -> dict[str, float]:
        judged = [row for row, id in enumerate(self._ids) if id in verdicts]
        left = [row for row, id in enumerate(self._ids) if id not in verdicts]
        presumed = np.random.default_rng(0).permutation(left)[:_PRESUMED]
        labels = [True, *(verdicts[self._ids[row]] for row in judged), *[False] * len(presumed)]
        if not left:
            return {}
        model = LinearSVC(C=0.11, class_weight="balanced", random_state=0)
        model.fit(self._vectors[[-1, *judged, *presumed]], labels)
        scores = model.decision_function(self._vectors)
        return {self._ids[row]: scores[row] for row in left}
