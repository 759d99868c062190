"""The table as the screen holds it: filtered, sorted, and with what is left to review."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from cockpit.tui.widgets.workers import in_thread, read_run
from harness import Run
from harness.api.screening import likeliest_first
from harness.core.questions import Question
from harness.research.table.cells import Cell, CellState, Grid, Row

_LEAST_SURE_FIRST = (
    CellState.UNSUPPORTED,
    CellState.UNSURE,
    CellState.MATCHED,
    CellState.NOT_MENTIONED,
    CellState.FOUND,
)


class CellId(NamedTuple):
    step: str
    question: Question


@dataclass(frozen=True, slots=True)
class TableQuery:
    """The selectors that a row must meet, and the column to sort by: `Q2`, or `-Q2`."""

    where: tuple[str, ...] = ()
    sort: str | None = None


class TableData:
    """Reads the whole table only in `load`. A correction costs one row, however many there are."""

    def __init__(self, run: Run) -> None:
        self.query = TableQuery()
        self.questions: tuple[Question, ...] = ()
        self.rows: dict[str, Row] = {}
        self.in_review: str | None = None  # This step's row stays, whatever the query says.
        self.sample: list[CellId] = []  # If it has any cells, the review keeps to those.
        self._run = run
        self._unreviewed: dict[CellId, None] = {}  # an ordered set
        self._postponed: set[CellId] = set()
        self._newer: dict[str, Row] = {}  # read since the latest `load` began
        self._loading = asyncio.Lock()

    async def load(self, query: TableQuery | None = None) -> None:
        """Read the whole table. If a new query is refused, the old one and its rows stay."""
        async with self._loading:
            wanted, self._newer = query or self.query, {}
            grid = await read_run(self._run, lambda run: run.table(wanted.where, wanted.sort))
            self._unreviewed = await in_thread(lambda: _review_order(grid, self._postponed))
            same_columns = self.questions == grid.questions
            self.query, self.questions = wanted, grid.questions
            old_rows, self.rows = self.rows, {row.step.id: row for row in grid.rows}
            if self.in_review and self.in_review in old_rows and same_columns:
                self.rows.setdefault(self.in_review, old_rows[self.in_review])
            for row in self._newer.values():
                self._put(row)

    async def reread(self, steps: Collection[str]) -> None:
        """Read these rows again. Each keeps its place, even if it no longer meets the query."""
        for row in await in_thread(lambda: [self._run.row(step) for step in steps]):
            if row:
                self._newer[row.step.id] = row
                self._put(row)

    def _put(self, row: Row) -> None:
        # With a question more or fewer, the row has to wait for the next `load`.
        if row.step.id not in self.rows or len(row.cells) != len(self.questions):
            return
        self.rows[row.step.id] = row
        for question, cell in zip(self.questions, row.cells, strict=True):
            if cell.needs_review and not row.exclusion:
                self._unreviewed[CellId(row.step.id, question)] = None
            else:
                self._unreviewed.pop(CellId(row.step.id, question), None)

    def cell(self, id: CellId) -> Cell | None:
        if id.step not in self.rows or id.question not in self.questions:
            return None
        return self.rows[id.step].cells[self.questions.index(id.question)]

    async def tally(self, question: Question) -> str:
        grid = Grid(self.questions, tuple(self.rows.values()))
        return await in_thread(lambda: grid.tally(question))

    @property
    def left_to_review(self) -> int:
        return len(self._to_review())

    async def next_to_review(self) -> CellId | None:
        """The least sure cell. In a literature review, that of the likeliest record."""
        if not self.sample and (order := await in_thread(lambda: likeliest_first(self._run))):
            places = {step: place for place, step in enumerate(order)}
            if fresh := [id for id in self._unreviewed if id not in self._postponed]:
                return min(fresh, key=lambda id: places.get(id.step, len(places)))
        return next(iter(self._to_review()), None)

    def _to_review(self) -> Collection[CellId]:
        if not self.sample:
            return self._unreviewed
        return [id for id in self.sample if id in self._unreviewed]

    def postpone(self, id: CellId) -> None:
        """Put an unreviewed cell behind all the others."""
        if id in self._unreviewed:
            self._postponed.add(id)
            self._unreviewed[id] = self._unreviewed.pop(id)
        if id in self.sample:
            self.sample.remove(id)
            self.sample.append(id)


def _review_order(grid: Grid, postponed: Collection[CellId]) -> dict[CellId, None]:
    """The unreviewed cells, least sure first.

    Cells in the same state go column by column, since only there can scores be compared.
    """
    ranks = {}
    for row in grid.rows:
        for question, cell in zip(grid.questions, row.cells, strict=True):
            if cell.needs_review and not row.exclusion:
                id = CellId(row.step.id, question)
                doubt = -1 if cell.outdated else _LEAST_SURE_FIRST.index(cell.state)
                score = cell.findings[0].score if cell.findings else 0
                ranks[id] = (id in postponed, doubt, question.number, score)
    return dict.fromkeys(sorted(ranks, key=ranks.__getitem__))
