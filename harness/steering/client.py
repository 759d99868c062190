"""What a client does to the queue: add an instruction, take one back, reopen or review a run."""

from collections.abc import Sequence
from pathlib import Path

from harness.core.errors import CockpitError, UsageError
from harness.core.plan import CONTROLS, Operation, reversed_instructions
from harness.core.states import Status
from harness.events import RunReviewed
from harness.journal import acceptance, log, queue, runs, steps
from harness.journal.database import Db
from harness.journal.research import corrections
from harness.steering.grammar import parse


def queue_for_later(db: Db, text: str, at: int | None, by: str) -> int:
    """Queue an instruction for later: after `at` steps, or for the next loop."""
    if at is None:
        if _only_controls(operations := parse(text)):
            raise CockpitError(f"cannot {operations[0].verb} from here: the run is not running")
        return queue.submit(db, text, by)
    if at < 0:
        raise UsageError("--at takes a number of steps, 0 or more")
    return queue.submit(db, text, by, at=at, key=f"at {at} {text}")


def sample(db: Db, size: int, then: str, by: str) -> None:
    if size < 1:
        raise UsageError("--sample takes a number of steps, 1 or more")
    queue.submit(db, f"sample {size}", by, operations=[Operation("sample", (then,), str(size))])


def take_back(db: Db, id: int, by: str) -> int:
    """Withdraw a queued instruction or queue its reversal; return the id that gets the receipt."""
    instruction, revisions = queue.get(db, id), queue.revisions(db)
    if instruction is None:
        raise UsageError(f"there is no instruction #{id}; `cockpit status` lists them")
    if instruction.queued:
        queue.withdraw(db, id, f"withdrawn by {by} before it took effect")
        return id
    if instruction.withdrawn_at or id in reversed_instructions(revisions):
        raise CockpitError(f"instruction #{id} has already been taken back")
    kinds = {c.kind for r in revisions if r.instruction == id for c in r.changes}
    if not kinds or "reverse" in kinds:
        raise CockpitError(f"instruction #{id} left nothing in the plan that can be taken back")
    reverse = [Operation("reverse", text=str(id))]
    return queue.submit(db, f"unsteer #{id}", by, operations=reverse, key=f"unsteer {id}")


def reopen(db: Db, plan: Path) -> None:
    """Mark the run as running. That overrules a stop or pause which the last loop never saw."""
    queued = queue.queued(db)
    is_accepted = runs.header(db).status == Status.ACCEPTED
    if is_accepted and not (queued or is_edited(db, plan) or corrections.since_last_ending(db)):
        raise CockpitError("this run was accepted; steer it first, if there is more to do")
    if is_accepted:
        acceptance.set_aside(db)
    for instruction in queued:
        operations = instruction.operations or parse(instruction.text)
        if instruction.at is None and _only_controls(operations):
            queue.withdraw(db, instruction.id, "overruled by resume")
    runs.set_status(db, Status.RUNNING)


def is_edited(db: Db, plan: Path) -> bool:
    from harness.steering import planfile

    return plan.is_file() and not planfile.is_current(db, plan.read_bytes())


def _only_controls(operations: Sequence[Operation]) -> bool:
    return all(operation.verb in CONTROLS for operation in operations)


def review(db: Db, verdict: Status, reason: str, by: str) -> None:
    """Accept or reject a candidate. A rejection's reason is guidance for the next `resume`."""
    status = runs.header(db).status
    if status != Status.CANDIDATE_READY and (verdict, status) != (Status.REJECTED, Status.BLOCKED):
        raise CockpitError(f"only a candidate can be {verdict}, and this run is {status}")
    runs.set_status(db, verdict, reason)
    log.append(db, RunReviewed(verdict, reason, by))
    if verdict == Status.REJECTED:
        plan = queue.plan(db)
        whole = tuple(s.id for s in steps.in_plan_order(db) if plan.is_whole_task(s.id, s.source))
        operations = [Operation("guide", text=reason), Operation("redo", whole)]
        queue.submit(db, f"rejected: {reason}", by, operations=operations)
