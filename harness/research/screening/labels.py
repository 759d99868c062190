"""Which sources a person has said belong in the review, and which do not."""

from harness.journal import corrections
from harness.journal.database import Db


def labels(db: Db, step: str | None = None) -> dict[str, bool]:
    """Whether each source that a person has judged belongs, or just that one.

    It belongs if they included it, or set or confirmed something that it says.
    """
    in_force = corrections.in_force(db, step).values()
    found = {given.step: True for given in in_force if given.values or given.findings}
    found |= dict.fromkeys(corrections.included(db, step), True)
    return found | {given.step: False for given in in_force if given.verb == "exclude"}
