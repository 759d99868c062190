"""Approving or denying requests, by their ids or by a selector of their steps."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from harness.api import steering
from harness.api.client import Client
from harness.core.errors import UsageError
from harness.gate.grants import waiting_ids
from harness.journal import audit, runs
from harness.journal.audit import Request

Which = int | Iterable[int] | str


def answer(
    client: Client,
    which: Which,
    verdict: Literal["granted", "denied"],
    by: str,
    *,
    reason: str = "",
    grant: bool = False,
) -> list[Request]:
    """Answer the requests in one transaction, so that if one cannot be answered, none is."""
    if isinstance(which, str):
        which = _selected(client, which)
    ids = [which] if isinstance(which, int) else list(dict.fromkeys(which))
    with client.writing() as db:
        opened = {request.id: request for request in audit.open_requests(db)}
        for id in ids:
            audit.answer(db, id, verdict, by, reason)
        answered = [opened[id] for id in ids]
        if grant:
            settings = runs.header(db).settings
            offered = (scope for request in answered for scope in request.grants)
            allow = tuple(dict.fromkeys([*settings.allow, *offered]))
            runs.set_settings(db, replace(settings, allow=allow))
    return answered


def _selected(client: Client, selector: str) -> list[int]:
    """The approvals that these steps wait for. `all` also takes those that belong to no step."""
    # Read first: looking up a selector takes time, and what arrives meanwhile was never seen.
    with client.reading() as db:
        waiting = set(waiting_ids(db, runs.header(db).settings.allow, client.root))
        asked = [r for r in audit.open_requests(db) if r.id in waiting and r.kind == "approval"]
    if selector.strip().lower() != "all":
        steps = set(steering.select(client, selector))
        asked = [request for request in asked if request.step in steps]
    if not asked:
        raise UsageError(f"no request for approval is open for “{selector}”")
    return [request.id for request in asked]
