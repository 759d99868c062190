"""What a person's correction of one cell teaches about the rest of its column."""

from dataclasses import dataclass

from harness.core.documents import Document
from harness.core.questions import Question
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, spot_checks
from harness.journal.research.corrections import Correction

MOST_EXAMPLES = 200  # More would cost time and teach little.


@dataclass(frozen=True, slots=True)
class Example:
    """A source with the answer that a person gave or confirmed for it.

    `spans` are the passages that they chose or confirmed, and `values` are normalised. Either may
    be empty. If both are, the person said that the source does not answer the question.
    """

    document: Document
    spans: tuple[tuple[int, int], ...] = ()
    values: tuple[str, ...] = ()


def for_question(db: Db, question: Question, up_to: int = corrections.LATEST) -> list[Correction]:
    """The latest corrections to the question as it is worded, skipping unread or excluded rows.

    Those made since an unfinished spot check was drawn are held back.
    """
    if waiting := spot_checks.unfinished(db).get(question.id):
        up_to = min(up_to, waiting.drawn_after)
    given = corrections.in_force(db, up_to=up_to)
    own = [c for c in given.values() if (c.question, c.wording) == (question.id, question.text)]
    return [c for c in own if c.document and (c.step, "") not in given][-MOST_EXAMPLES:]


def load(db: Db, question: Question, up_to: int) -> list[Example]:
    """The examples for a question, as they were after correction `up_to`."""
    return [
        Example(
            evidence.document(db, correction.document),
            tuple(dict.fromkeys((finding.start, finding.end) for finding in correction.vouched)),
            correction.values,
        )
        for correction in for_question(db, question, up_to)
        # A caveat alone gives nothing to learn from, and does not say that the source is silent.
        if correction.values or correction.vouched or not correction.items
    ]
