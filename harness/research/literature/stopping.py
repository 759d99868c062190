"""Whether screening may stop: the hypergeometric test of Callaghan and Müller-Hansen (2020).

The latest verdicts are taken as a random sample of the records that were unread before them.
That errs on the safe side for as long as the likeliest records are read first.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from harness.journal import queue
from harness.journal.database import Db
from harness.journal.research import corrections, literature
from harness.journal.research.corrections import Verdict

RECALL, RISK = Fraction(95, 100), 0.05


def can_stop(db: Db, steps: Sequence[str], verdicts: Mapping[str, Verdict]) -> bool:
    """Whether a person has found 95% of the relevant records, with 95% confidence."""
    return _is_met(db, steps, verdicts) and corrections.postponed(db) <= verdicts.keys()


def in_the_way(db: Db, steps: Sequence[str], verdicts: Mapping[str, Verdict]) -> set[str]:
    """The records that were left for later, once they alone keep a person from stopping.

    People put off the hard ones, which are often relevant. The easy ones are no sample of those.
    """
    waiting = corrections.postponed(db) - verdicts.keys()
    return waiting if waiting and _is_met(db, steps, verdicts) else set()


def _is_met(db: Db, steps: Sequence[str], verdicts: Mapping[str, Verdict]) -> bool:
    """Whether the verdicts pass the test.

    Only a verdict on one record shows that it was read. Any other record may yet be relevant,
    though it was skipped, judged in bulk or turned down by a model.
    """
    read = {step: verdict for step, verdict in verdicts.items() if not verdict.in_bulk}
    found = sum(verdict.included for verdict in read.values())
    if not found or literature.count_unplanned(db):
        return False
    unread = set(steps) - read.keys()
    return is_enough(found, len(unread), _sample(db, read, unread))


def _sample(db: Db, read: Mapping[str, Verdict], unread: set[str]) -> list[bool]:
    """The verdicts that say something of the unread records, oldest first.

    One that was given before a record joined the run says nothing of it. Nor does an exclusion on
    second thoughts, or one among a model's rejects while likelier records wait.
    """
    joined = max((time for step, time in queue.added_at(db).items() if step in unread), default="")
    ignored, turned_down = corrections.reconsidered(db), literature.rejections(db).keys()
    if unread - turned_down:
        ignored |= turned_down
    return [
        verdict.included
        for step, verdict in read.items()
        if verdict.time > joined and (verdict.included or step not in ignored)
    ]


def is_enough(found: int, unread: int, sample: Sequence[bool]) -> bool:
    """Whether some latest part of the sample is too poor for recall to be below the target."""
    missed = math.floor(found / RECALL) - found + 1  # the fewest that would put it below
    if unread < missed:
        return True
    # For each number of hits, the longest part that has just so many is the best evidence.
    lengths = [length for length, is_hit in enumerate(reversed(sample)) if is_hit] + [len(sample)]
    return any(
        _is_unlikely(hits, drawn, hits + missed, drawn + unread)
        for hits, drawn in enumerate(lengths)
    )


def _is_unlikely(hits: int, drawn: int, relevant: int, total: int) -> bool:
    """Whether the chance of so few hits is under the risk.

    `scipy.stats.hypergeom.cdf` gives that chance, but would add a second to `cockpit status`.
    """
    chance, others = 0.0, total - relevant
    for number in range(hits, max(drawn - others, 0) - 1, -1):
        ways = _log_choose(relevant, number) + _log_choose(others, drawn - number)
        chance += math.exp(ways - _log_choose(total, drawn))
        if chance >= RISK:
            return False
    return True


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
