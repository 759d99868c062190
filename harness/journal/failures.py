"""Every failure of a step, and the groups of failed steps that share a cause.

Groups are numbered in the order in which their causes first came up. No failure is ever removed,
so a number keeps its meaning, whatever is redone.
"""

from collections import defaultdict
from dataclasses import dataclass

from harness.core.problem import in_common, shape
from harness.core.states import Cause
from harness.core.text import one_line
from harness.journal.database import Db
from harness.journal.task import outcomes

_LONGEST = 400


@dataclass(frozen=True, slots=True)
class FailureGroup:
    """Failed steps that share a `cause` and a `problem`, in which `…` stands for what differs.

    `redoing` are those of the `steps` that are already due for a redo.
    """

    id: int
    cause: Cause | None
    problem: str
    steps: tuple[str, ...]
    redoing: tuple[str, ...]

    @property
    def selector(self) -> str:
        return f"cause:{self.id}"

    @property
    def line(self) -> str:
        """The problem, in words that say where it came from."""
        return f"check failed: {self.problem}" if self.cause == Cause.CHECK_FAILED else self.problem


def record(db: Db, step: str, cause: Cause | None, problem: str) -> None:
    """Record that a step has failed. Where checks failed it, the first of them says why."""
    checks = outcomes.checks_of(db, step) if cause == Cause.CHECK_FAILED else []
    failed = ((place, check.problem) for place, check in enumerate(checks) if not check.passed)
    place, problem = next(failed, (None, problem))
    db.execute(
        "INSERT INTO failures (step, cause, failed_check, problem) VALUES (?, ?, ?, ?)",
        (step, cause, place, one_line(problem, _LONGEST)),
    )


def groups(db: Db) -> list[FailureGroup]:
    """The steps that stand failed, by cause, with the largest group first."""
    rows = db.execute(
        "SELECT step, source, failures.cause, failed_check, problem"
        " FROM failures JOIN steps ON steps.id = step ORDER BY failures.id"
    )
    ids: dict[object, int] = {}
    latest: dict[str, tuple[int, Cause | None, str, str]] = {}
    for step, source, cause, check, problem in rows:
        id = ids.setdefault((cause, check, shape(problem, source)), len(ids) + 1)
        latest[step] = id, cause and Cause(cause), problem, source

    query = "SELECT id, redo FROM steps WHERE state = 'failed' ORDER BY length(id), id"
    failed = dict(db.execute(query))
    members = defaultdict(list)
    for step in failed:
        members[latest[step][:2]].append(step)
    found = [
        FailureGroup(
            id,
            cause,
            in_common([latest[step][2:] for step in steps]),
            tuple(steps),
            tuple(step for step in steps if failed[step] is not None),
        )
        for (id, cause), steps in members.items()
    ]
    return sorted(found, key=lambda group: (-len(group.steps), group.id))
