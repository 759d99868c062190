"""Finding the steps that a selector means, in either kind of run."""

from harness.journal import reviews, runs
from harness.journal.database import Db


def in_table(db: Db, selector: str) -> frozenset[str]:
    """The steps whose cells meet a selector, or in a task those with such a review."""
    if runs.header(db).job != "research":
        return reviews.select(db, selector.lower())
    if selector.lower() in reviews.VERDICTS:
        return frozenset()
    from harness.research.table.query import select

    return select(db, selector)
