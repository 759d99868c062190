"""Recording a person's verdict on a source: include it, exclude it, or take either back.

Each call returns how many sources it changed. Which sources are read follows by instruction.
"""

from collections.abc import Sequence

from harness.core.plan import Operation
from harness.core.states import StepState
from harness.core.text import count
from harness.events import SourceExcluded, SourceIncluded, SourcePostponed, SourceUnjudged
from harness.journal import log, queue, steps
from harness.journal.database import Db
from harness.journal.research import corrections, literature, spot_checks
from harness.journal.research.corrections import Correction
from harness.journal.steps import Step


def exclude(db: Db, ids: Sequence[str], reason: str, by: str) -> int:
    """Take these sources out of the table, and skip those not yet read."""
    changed, unread = 0, []
    for step, before in _with_verdicts(db, ids):
        if before and not before.included and reason in ("", before.reason):
            continue
        changed += 1
        corrections.add(
            db, Correction("exclude", step.id, "", by, note=reason, in_bulk=len(ids) > 1)
        )
        log.append(db, SourceExcluded(reason, by, step=step.id))
        if _is_to_be_read(db, step):
            unread.append(step.id)
    if unread:
        text = f"exclude {count(len(unread), 'source')}" + (f": {reason}" if reason else "")
        skip = Operation("skip", tuple(unread))
        queue.submit(db, text, by, operations=[skip], key=corrections.key_of_skip(db))
    return changed


def include(db: Db, ids: Sequence[str], reason: str, by: str) -> int:
    """Include these sources, whatever a model says, and have those read that were passed over.

    Outside a review every source is in, so only an excluded one can be included.
    """
    is_review = literature.is_review(db)
    changed, unread, any_was_excluded = 0, [], False
    for step, before in _with_verdicts(db, ids):
        was_excluded = bool(before and not before.included)
        if not (is_review or was_excluded):
            continue
        if before and before.included and reason in ("", before.reason):
            continue
        changed += 1
        any_was_excluded |= was_excluded
        corrections.add(
            db, Correction("include", step.id, "", by, note=reason, in_bulk=len(ids) > 1)
        )
        log.append(db, SourceIncluded(by, reason, step=step.id))
        # One that is running may be screened out before the loop has seen this.
        is_passed_over = step.state in (StepState.RUNNING, StepState.SKIPPED)
        if is_passed_over or (was_excluded and step.state == StepState.PENDING):
            unread.append(step.id)
    _unskip(db, unread, f"include {count(len(unread), 'source')}", by)
    if any_was_excluded:
        _lapse_spot_checks(db)
    return changed


def unjudge(db: Db, ids: Sequence[str], by: str) -> int:
    """Take back the verdicts on these sources, and any skip that an exclusion brought."""
    judged = [(step, before) for step, before in _with_verdicts(db, ids) if before]
    for step, _ in judged:
        corrections.add(db, Correction("unset", step.id, "", by))
        log.append(db, SourceUnjudged(by, step=step.id))
    back = [step for step, before in judged if not before.included]
    unread = [
        step.id
        for step in back
        if step.state == StepState.PENDING or corrections.is_skip(db, step.skipped_by)
    ]
    _unskip(db, unread, f"unjudge {count(len(unread), 'source')}", by)
    if back:
        _lapse_spot_checks(db)
    return len(judged)


def postpone(db: Db, ids: Sequence[str], by: str) -> int:
    """Note that these sources were seen and left for later, which the stopping test must know."""
    for id in ids:
        log.append(db, SourcePostponed(by, step=id))
    return len(ids)


def _with_verdicts(db: Db, ids: Sequence[str]) -> list[tuple[Step, corrections.Verdict | None]]:
    known = filter(None, (steps.get(db, id) for id in ids))
    return [(step, corrections.verdicts(db, step.id).get(step.id)) for step in known]


def _is_to_be_read(db: Db, step: Step) -> bool:
    """Whether the step waits for its turn, or will once the queued instructions are applied."""
    if step.state != StepState.SKIPPED:
        return step.state == StepState.PENDING
    operations = (op for instruction in queue.queued(db) for op in instruction.operations or ())
    return any(op.verb == "unskip" and step.id in op.targets for op in operations)


def _unskip(db: Db, ids: Sequence[str], text: str, by: str) -> None:
    if ids:
        queue.submit(db, text, by, operations=[Operation("unskip", tuple(ids))])


def _lapse_spot_checks(db: Db) -> None:
    if spot_checks.standing(db):
        from harness.research.table import findings

        findings.lapse_spot_checks(db)
