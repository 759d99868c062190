"""What a client does to a task's changes: show, accept, reject, apply, recheck and undo them."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from harness.api import reports
from harness.api.client import Client
from harness.api.steering import select
from harness.core.errors import UsageError
from harness.core.settings import checked_text
from harness.core.states import Status
from harness.journal.task import edits
from harness.task.review.receipts import Reviewed, StepChange

if TYPE_CHECKING:
    from harness.task.checking.checks import Check
    from harness.task.review.undo import Undone


def changes(client: Client, selector: str) -> list[StepChange]:
    from harness.task.review import verdicts

    ids = _task_steps(client, selector, "show")
    with client.record() as record:
        return verdicts.changes(record, ids)


def diff(client: Client, selector: str) -> str:
    from harness.task.review import verdicts

    ids = _task_steps(client, selector, "show")
    with client.record() as record:
        return verdicts.diff(record, ids)


def accept(
    client: Client,
    selector: str | None,
    by: str,
    *,
    commit: bool,
    branch: str | None,
    squash: bool,
    no_verify: bool,
    checks: Sequence["Check"],
) -> Reviewed:
    commit = commit or branch is not None
    if (squash or no_verify) and not commit:
        raise UsageError("--squash and --no-verify need --commit or --branch")
    _take_back_half_a_change(client)
    if selector is None and not commit:
        return _review_whole(client, Status.ACCEPTED, "", by)
    from harness.task.review import commits, verdicts

    ids = _steps_to_review(client, "all" if selector is None else selector, "accept by file")
    if commit:
        options = commits.Options(branch, squash, no_verify, checks)
        work = partial(commits.accept, folder=client.folder, ids=ids, options=options, by=by)
        receipt = client.with_gate(work)
    else:
        with client.writing() as db:
            receipt = verdicts.accept(db, ids, by)
    reports.update(client)
    return receipt


def reject(client: Client, reason: str, selector: str | None, by: str) -> Reviewed:
    reason = checked_text(reason, "reason", lines=True)
    if selector is None:
        return _review_whole(client, Status.REJECTED, reason, by)
    from harness.task.review import verdicts

    ids = _steps_to_review(client, selector, "reject by file")
    work = partial(verdicts.reject, folder=client.folder, ids=ids, reason=reason, by=by)
    receipt = client.with_gate(work)
    reports.update(client)
    return receipt


def apply(client: Client, selector: str, by: str) -> Reviewed:
    from harness.task.review import salvage

    ids = _steps_to_review(client, selector, "apply")
    receipt = client.with_gate(partial(salvage.apply, folder=client.folder, ids=ids, by=by))
    reports.update(client)
    return receipt


def recheck(client: Client, selector: str, checks: Sequence["Check"], by: str) -> Reviewed:
    from harness.task.review.recheck import recheck

    ids = _steps_to_review(client, selector, "recheck")
    receipt = client.with_gate(partial(recheck, folder=client.folder, ids=ids, own=checks, by=by))
    reports.update(client)
    return receipt


def undo(client: Client, selector: str, by: str) -> "Undone":
    from harness.task.review.undo import undo

    ids = _steps_to_review(client, selector, "undo")
    with client.folder.hold():
        return client.with_gate(partial(undo, folder=client.folder, step_ids=ids, by=by))


def missing_edits(client: Client) -> list[str]:
    if client.job != "task":
        return []
    from harness.task.review.undo import missing

    with client.record() as record:
        return missing(record)


def reapply(client: Client, by: str) -> "Undone":
    from harness.task.review.undo import reapply

    with client.folder.hold():
        return client.with_gate(partial(reapply, folder=client.folder, by=by))


def _take_back_half_a_change(client: Client) -> None:
    """Make the files what the record says, if a kill has cut off a change such as an undo."""
    if client.read(edits.intent)[0]:
        from harness.task.apply import Applier

        client.with_gate(lambda journal, gate: Applier(journal, gate, client.folder).recover())


def _review_whole(client: Client, verdict: Status, reason: str, by: str) -> Reviewed:
    from harness.steering.client import review

    with client.writing() as db:
        review(db, verdict, reason, by)
        if client.job == "task" and verdict == Status.ACCEPTED:
            from harness.task.review.verdicts import accept_with_run

            return accept_with_run(db, by)
    return Reviewed()


def _task_steps(client: Client, selector: str, verb: str) -> list[str]:
    if client.job != "task":
        raise UsageError(f"a research run changes no files, so there is nothing to {verb}")
    return select(client, selector)


def _steps_to_review(client: Client, selector: str, verb: str) -> list[str]:
    if ids := _task_steps(client, selector, verb):
        return ids
    raise UsageError(f"no step matches “{selector}”")
