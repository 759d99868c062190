"""Learning from a person's verdicts which records are likely to belong in a review.

It is a logistic regression on the TF-IDF of words, and on the topics that those form.
docs/figures.md says how the numbers were chosen. Importing this module takes a second.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from harness.research.offline.terms import terms

_TITLE_TIMES = 3
# Topics lead to a relevant record that has few words in common with those found so far. No one
# number of them suits every review, so there is a coarse, a middling and a fine set.
_TOPICS, _TOPIC_WEIGHT = (15, 30, 60), 0.3
_PRESUMED = 400  # Most records are irrelevant, so some unjudged ones serve as examples of that.
# The rest are added to a score, in standard deviations.
_CRITERIA = 0.15  # the weight to which likeness to the criteria fades, as records are found
_NO_ABSTRACT = 0.4  # A title alone has few of the telling words, even where it is relevant.


class Learner:
    """Records, each a title and an abstract, and the words that say which are `wanted`."""

    def __init__(self, records: Mapping[str, tuple[str, str]], wanted: str) -> None:
        self.records, self.wanted = records, wanted
        texts = [f"{title}. " * _TITLE_TIMES + abstract for title, abstract in records.values()]
        vectorizer = TfidfVectorizer(analyzer=terms, sublinear_tf=True, min_df=2)
        # scikit-learn refuses texts that share no word, so two fillers do, and are then dropped.
        words = vectorizer.fit_transform([*texts, wanted, "0", "0"])[:-2]
        with threadpool_limits(1):  # On matrices this small, more threads only wait.
            *_, axes = randomized_svd(words, max(_TOPICS), n_iter=4, random_state=0)
        shares = words @ axes.T
        topics = [_TOPIC_WEIGHT * normalize(shares[:, :number]) for number in _TOPICS]
        self._vectors = sparse.hstack([words, *topics], format="csr")  # The last row is `wanted`.
        self._likeness = _standardised(self._vectors @ self._vectors[-1].toarray().ravel())
        self._is_bare = np.array([not abstract for _, abstract in records.values()])
        self._shuffled = np.random.default_rng(0).permutation(len(records)).tolist()

    def ranks(self, verdicts: Mapping[str, bool]) -> dict[str, float]:
        """Each record's place, from 0 for the least likely to almost 1. Some must be unjudged."""
        judged = {row: verdicts[id] for row, id in enumerate(self.records) if id in verdicts}
        presumed = [row for row in self._shuffled if row not in judged][:_PRESUMED]
        examples = {len(self.records): True} | judged | dict.fromkeys(presumed, False)
        model = LogisticRegression(
            class_weight="balanced", solver="liblinear", dual=True, tol=0.1, random_state=0
        )
        model.fit(self._vectors[list(examples)], list(examples.values()))
        scores = _standardised(self._vectors @ model.coef_[0])
        scores += (_CRITERIA + 1 / (2 + sum(judged.values()))) * self._likeness
        places = (scores[:-1] + _NO_ABSTRACT * self._is_bare).argsort(kind="stable").argsort()
        return dict(zip(self.records, (places / len(places)).tolist(), strict=True))


def _standardised(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))
