"""A client's steering: what a selector means, what asking costs, and what a refresh adds."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.client import Client
from harness.api.starting import lists, trust
from harness.core.folder import RunFolder
from harness.core.plan import REDOS, Assignment, Operation
from harness.core.settings import checked_text
from harness.engine.job import Record
from harness.events import Notice
from harness.journal import log, queue, runs, steps
from harness.journal.database import Db
from harness.journal.task import flags, reviews
from harness.sources.listing.find import expand

if TYPE_CHECKING:
    from harness.research.table.cells import Grid
    from harness.steering.lookup import JobLookup
    from harness.steering.situation import Cells, Price


def select(client: Client, selector: str, table: "Grid | None" = None) -> list[str]:
    from harness.steering.lookup import matching

    with client.reading() as db:
        find = finder(client.folder, client.root, table)
        return matching(db, checked_text(selector, "selector"), client.root, find)


def finder(folder: RunFolder, root: Path, table: "Grid | None" = None) -> "JobLookup":
    """Return what finds the steps for those selectors whose meaning depends on the job."""
    from harness.steering.lookup import containing, is_about_text

    def find(db: Db, selector: str) -> frozenset[str]:
        if not is_about_text(selector):
            return _in_table(db, selector, table)
        if (header := runs.header(db)).job == "research":
            return frozenset(containing(db, selector, {}))
        from harness.task.summary import changed_lines

        diffs = changed_lines(Record(db, folder, root, header.ending))
        return frozenset(containing(db, selector, diffs))

    return find


def _in_table(db: Db, selector: str, table: "Grid | None") -> frozenset[str]:
    """The steps whose cells meet a selector, or in a task those with such a review or a flag."""
    if selector.lower() == "flagged":
        return frozenset(flags.in_force(db))
    if runs.header(db).job != "research":
        return reviews.select(db, selector.lower())
    if selector.lower() in reviews.VERDICTS:
        return frozenset()
    from harness.research.table import query

    return query.select(db, selector, table)


def cells_to_redo(db: Db, operations: Sequence[Operation]) -> "dict[str, Cells]":
    """The cells for each selector of a redo that is a cell's state, such as `unsure`."""
    if runs.header(db).job != "research":
        return {}
    from harness.research.table import query

    redos = (each for each in operations if each.verb in REDOS)
    return query.cells_in_state(db, [target for redo in redos for target in redo.targets])


def prices(db: Db, operations: Sequence[Operation]) -> "dict[str, Price]":
    """The price of each question that the operations ask, by its text. Offline there is none."""
    header = runs.header(db)
    asked = [operation.text for operation in operations if operation.verb == "ask"]
    if not asked or header.job != "research" or not header.settings.model:
        return {}
    from harness.research.model.estimate import late_prices

    return late_prices(db, header.settings, asked)


def refresh(client: Client, by: str, drop_missing: bool) -> int:
    with client.reading() as db:
        wanted = _refresh_operations(db, client.folder, client.root)
    if drop_missing:
        wanted.append(Operation("drop_missing"))
    with client.writing() as db:
        for argument in runs.lists(db):
            if not os.path.isfile(lists.place(argument, client.root)):
                gone = f"the list {argument} is gone; its earlier entries still count"
                log.append(db, Notice(gone))
        return queue.submit(db, "refresh", by, operations=wanted)


def _refresh_operations(db: Db, folder: RunFolder, root: Path) -> list[Operation]:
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
