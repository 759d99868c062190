"""Drawing a spot check from a column, and noticing when the column is no longer what it was."""

import random
from collections.abc import Iterator

from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.text import count
from harness.events import SpotCheckDrawn
from harness.journal import log
from harness.journal.database import Db
from harness.journal.research import spot_checks
from harness.journal.research.files import Stale
from harness.journal.research.spot_checks import SpotCheck
from harness.research.table.accuracy import DEFAULT_SIZE, LARGEST_SIZE
from harness.research.table.cells import CellState, Grid


def draw(db: Db, table: Grid, question: Question, size: int | None, by: str) -> None:
    """Draw `size` of the column's unreviewed cells, or all if there are fewer.

    An unfinished sample stays instead: nobody may look at one and swap it for a better.
    """
    if size is not None and not 1 <= size <= LARGEST_SIZE:
        raise UsageError(f"a spot check draws from 1 to {LARGEST_SIZE:,} cells")
    if waiting := spot_checks.unfinished(db).get(question.id):
        if size is not None and min(size, waiting.population) != len(waiting.steps):
            raise UsageError(
                f"{question.id} has an unfinished sample of {count(len(waiting.steps), 'cell')}:"
                " review those before you draw another"
            )
        return
    if _has_changed_source(table, question):
        raise UsageError("a source has changed since it was read: `resume --refresh` first")
    if not (cells := _unreviewed(table, question)):
        raise UsageError(f"{question.id} has no cell that is read and unreviewed")
    drawn = random.SystemRandom().sample(list(cells), min(size or DEFAULT_SIZE, len(cells)))
    unread = sum(cell.state == CellState.NOT_READ for cell in table.column(question))
    if earlier := spot_checks.latest(db).get(question.id):
        spot_checks.lapse(db, earlier)  # Later corrections must not mend its score.
    spot_checks.add(db, question.id, cells, drawn, unread)
    log.append(db, SpotCheckDrawn(question.id, drawn, by))


def outdated(db: Db, table: Grid) -> Iterator[SpotCheck]:
    """The standing spot checks whose column has a changed source, or a new or changed cell."""
    standing = {check.question: check for check in spot_checks.standing(db)}
    for question in table.questions:
        if check := standing.get(question.id):
            changed = _unreviewed(table, question).items() - spot_checks.digests(db, check).items()
            if changed or _has_changed_source(table, question):
                yield check


def _has_changed_source(table: Grid, question: Question) -> bool:
    return any(cell.stale == Stale.CHANGED for cell in table.column(question))


def _unreviewed(table: Grid, question: Question) -> dict[str, str]:
    """A digest of each cell that a spot check may draw, by step."""
    column = table.questions.index(question)
    cells = {row.step.id: row.cells[column] for row in table.rows if not row.exclusion}
    return {
        step: spot_checks.digest(cell.items, cell.findings)
        for step, cell in cells.items()
        if cell.needs_review and not (cell.reviewed and cell.stale)
    }
