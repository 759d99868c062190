"""A refresh, with what has been added to the run's `@FILE` lists since they were read."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.api.client import Client
from harness.api.starting import lists, trust
from harness.core.folder import RunFolder
from harness.core.plan import Assignment, Operation
from harness.events import Notice
from harness.journal import log, queue, runs, steps
from harness.journal.database import Db
from harness.sources.listing.find import expand


def refresh(client: Client, by: str, drop_missing: bool) -> int:
    with client.reading() as db:
        wanted = _operations(db, client.folder, client.root)
    if drop_missing:
        wanted.append(Operation("drop_missing"))
    with client.writing() as db:
        for argument in runs.lists(db):
            if not os.path.isfile(lists.place(argument, client.root)):
                gone = f"the list {argument} is gone; its earlier entries still count"
                log.append(db, Notice(gone))
        return queue.submit(db, "refresh", by, operations=wanted)


def _operations(db: Db, folder: RunFolder, root: Path) -> list[Operation]:
    """What a refresh asks for. A list with a mistake in it raises `UsageError`."""
    arguments = runs.lists(db)
    if arguments:
        trust.require(db, folder)
    known = {*queue.plan(db).names, *(step.source for step in steps.in_plan_order(db))}
    is_task, listed = runs.header(db).job == "task", lists.Listed()
    for argument in lists.on_disk(arguments, root):
        if is_task:
            listed.extend(lists.read(argument, root, known))
        else:
            listed.names += expand([argument], root)
    names = tuple(name for name in dict.fromkeys(listed.names) if name not in known)
    in_words = _new_assignments(db, listed.assignments)
    return [Operation("refresh", names), *(Operation("step", text=own.line) for own in in_words)]


def _new_assignments(db: Db, listed: Sequence[Assignment]) -> list[Assignment]:
    """Those that were never in the plan, so that a step stays skipped or reworded."""
    changes = (change for revision in queue.revisions(db) for change in revision.changes)
    earlier = {Assignment.from_text(c.text, c.names[0]) for c in changes if c.kind == "assign"}
    new = [own for own in dict.fromkeys(listed) if own not in earlier]
    if runs.script(db):
        lists.require_files(new)
    return new
