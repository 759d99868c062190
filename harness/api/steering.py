"""What steering must be told about the two jobs: what a selector means, and what asking costs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.client import Client
from harness.core.folder import RunFolder
from harness.core.plan import REDOS, Operation
from harness.core.settings import checked_text
from harness.engine.job import Record
from harness.journal import runs
from harness.journal.database import Db
from harness.journal.task import flags, reviews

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
