"""The table of sources by questions, filling in as the run goes."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from textual.actions import SkipAction
from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit.tui.run.controls import Corrector
from cockpit.tui.run.feed import BATCH, Frame
from cockpit.tui.table.cells import kind, question_text, short, standing
from cockpit.tui.table.data import CellId, TableData, TableQuery
from cockpit.tui.table.review import Review
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Dialog, InputDialog
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled, paragraph
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.workers import LoadsWhenShown, Reloader, read_run
from cockpit.words import describe
from harness import Accuracy, Run, UsageError
from harness import events as ev
from harness.core.questions import Question
from harness.research.table.accuracy import DEFAULT_SIZE
from harness.research.table.query import ValueCount
from harness.research.table.sums import Totals

_FILTER = Choice("f", "filter", "Selectors, with ; between them. None shows every row.")
_SUM = Choice("+", "add up", "A column, and maybe the one to group it by.")
_DRAW = Choice("a", "draw", "How many cells?")
_SPOT_CHECK = (
    "Cells of this column are drawn at random, and you confirm or correct each."
    " That shows how much of the whole column is right."
)
_SELECTORS = {
    "by value": "Q1=yes   Q2>=2020-01-01   Q4>18 months   Q3!=New York",
    "by state": "unsure   matched   unreviewed   sampled   excluded   Q2=not mentioned",
    "by source": "S03-S09   a tag, folder or glob   text:WORD",
}


_NARROWEST = 14  # a date with its mark, and a gap
_PAUSE_SECONDS = 1
_ROW_CHANGES = (ev.CellCorrected, ev.SourceExcluded, ev.SourceIncluded, ev.SourceUnjudged)
_TABLE_CHANGES = (ev.StepFinished, ev.SteeringApplied, ev.RunFinished)


class TablePane(LoadsWhenShown, Rows[str]):
    """Lists step ids. Above stand the chosen question and its count, and below the chosen cell."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "column(-1)", show=False),
        Binding("right,l", "column(1)", show=False),
        Binding("slash", "search", show=False),
        Binding("r", "review", "review"),
        Binding("f", "filter", "filter"),
        Binding("s", "sort", "sort"),
        Binding("c", "count", "count"),
        Binding("plus", "sum", "sum", key_display="+"),
        Binding("a", "spot_check", "spot check"),
        Binding("w", "screen.begin_export", "export"),
        Binding("escape", "clear_search", "show all"),
    ]
    HEADING_LINES = FOOTER_LINES = 3

    def __init__(self, run: Run, corrector: Corrector, id: str) -> None:
        super().__init__(id)
        self.column = 0
        self._corrector = corrector
        self._run, self._table = run, TableData(run)
        self._frame: Frame | None = None
        self._review: Review | None = None
        self._awaited: Accuracy | None = None  # the spot check in review, until it has a result
        self._tallies: dict[Question, str] = {}
        self._sums: Dialog | None = None
        self._corrected: set[str] = set()
        self._loading = Reloader(self, self._load, rest=8, wait=self._until_pause)
        self._rereading = Reloader(self, self._reread)
        self._tallying = Reloader(self, self._tally, rest=8)

    @property
    def question(self) -> Question:
        return self._table.questions[self.column]

    @property
    def caption(self) -> Content:
        left = self._table.left_to_review
        return styled.joined(
            [
                styled.line("; ".join(self._table.query.where), styled.WARNING),
                styled.text(f"{left:,} to review" if left else "", styled.HUMAN),
                super().caption,
            ]
        )

    def follow(self, frame: Frame) -> None:
        first, self._frame = self._frame is None, frame
        self.id_width = styled.id_width(len(frame.steps))
        if not self.display:
            return
        taught = [e for e in frame.events if isinstance(e, ev.ColumnTaught) and e.changed]
        if taught or frame.has(*_TABLE_CHANGES) or len(frame.events) == BATCH:
            self._loading.ask()
        corrected = {e.step for e in frame.events if e.step and isinstance(e, _ROW_CHANGES)}
        if self._review and frame.has(ev.ColumnTaught, *_TABLE_CHANGES):
            corrected.add(self._review.at.step)  # The cell in view cannot wait for a pause.
        if corrected:
            self._corrected |= corrected
            self._rereading.ask()
        if self._review:
            self._review.follow(frame)
            self._show_result(frame)
        if taught and not first:
            self._tell("; ".join(describe(event)[1] for event in taught))

    def _show_result(self, frame: Frame) -> None:
        """Show the result of the spot check in review, once it is complete or has lapsed."""
        for column in frame.snapshot.accuracy:
            if self._awaited and _same_sample(column, self._awaited) and not column.is_open:
                self._awaited = None
                title = f"Spot check of {column.question}"
                self.app.push_screen(Dialog(title, [paragraph(column.sentence)]))

    def _tell(self, lesson: str) -> None:
        if self._review:
            self._review.say(styled.line(lesson, styled.HUMAN))
        else:
            self.notify(lesson, markup=False)

    async def _until_pause(self) -> None:
        """Wait while a reviewer presses keys, which reading a large table would slow down."""
        while self._review and time.monotonic() - self._review.last_key < _PAUSE_SECONDS:
            await asyncio.sleep(_PAUSE_SECONDS / 4)

    async def _load(self, query: TableQuery | None = None) -> None:
        await self._table.load(query)
        self.column = min(self.column, len(self._table.questions) - 1)
        self.following = self.following or query is not None
        self.show(list(self._table.rows))
        self._cells_changed()

    async def _reread(self) -> None:
        steps, self._corrected = self._corrected, set()
        await self._table.reread(steps)
        self._cells_changed()

    def _cells_changed(self) -> None:
        if self._review:
            self._review.table_changed()
        else:
            self._tallying.ask()
            self.redraw()
            self.place(self.rows)
            self.refresh_bindings()

    async def _tally(self) -> None:
        if questions := self._table.questions:
            self._tallies = {q: await self._table.tally(q) for q in questions}
            self.redraw()

    def words(self, row: str) -> str:
        step, cells = self._table.rows[row].step, self._table.rows[row].cells
        return " ".join([step.id, step.title, step.source, *(cell.text for cell in cells)])

    def follow_index(self) -> int:
        """The step that started last, while the table fills in working order. Else the top."""
        if self._table.query != TableQuery() or not (self._frame and self._frame.status.alive):
            return 0
        rows = self._table.rows
        return max(0, bisect_left(self.rows, True, key=lambda id: not rows[id].step.attempts) - 1)

    def _columns(self, width: int) -> tuple[int, int, range]:
        """The width of the names, that of a cell, and the questions that are in view."""
        total = len(self._table.questions)
        names = max(_NARROWEST, min(36, width // 4))
        shown = max(1, min(total, (width - names) // _NARROWEST))
        first = min(self.column - self.column % shown, total - shown)
        return names, (width - names) // shown, range(first, first + shown)

    def draw_heading(self, y: int, width: int) -> Content:
        questions = self._table.questions
        if not questions:
            return styled.text("Reading the table…" if y == 0 else "", styled.FAINT)
        if y == 0:
            return question_text(self.question)
        if y == 1:
            if not self._table.rows:
                return styled.text("No row meets the filter.", styled.WARNING)
            return styled.line(self._tallies.get(self.question, ""), styled.FAINT)
        names, cell, shown = self._columns(width)
        heads = (styled.fit(self._head(questions[column]), cell - 1) for column in shown)
        hidden = len(questions) > len(shown)
        place = f"{shown.start + 1}–{shown.stop} of {len(questions)}" if hidden else "source"
        row = styled.joined([styled.fit(styled.text(place), names - 1), *heads], " ")
        return styled.fit(row, width).stylize_before(f"underline {styled.FAINT}")

    def _head(self, question: Question) -> Content:
        arrow = {question.id: "↑", f"-{question.id}": "↓"}.get(self._table.query.sort or "", "")
        name = f"{question.label}{arrow} {'' if kind(question) == 'text' else kind(question)}"
        style = f"bold {styled.ACTIVE}" if question == self.question else "bold"
        if question.name:
            return styled.line(question.name + arrow, style)
        return styled.line(name, style) + " " + styled.line(question.wording)

    def draw(self, row: str, width: int) -> Content:
        names, cell, shown = self._columns(width)
        whole = self._table.rows[row]
        step = whole.step
        id = styled.text(step.id.ljust(self.id_width), styled.FAINT)
        mark = styled.text("×", styled.HUMAN) if whole.exclusion else styled.mark(step.state)
        name = styled.joined([mark, id, styled.line(step.title or step.source)], " ")
        cells = [styled.fit(short(whole.cells[column]), cell - 1) for column in shown]
        if whole.exclusion:
            cells = [drawn.stylize(f"strike {styled.FAINT}") for drawn in cells]
        if row == self.current and self.has_focus and len(whole.cells) > 1:
            chosen = shown.index(self.column)
            cells[chosen] = cells[chosen].stylize("bold reverse")
        return styled.joined([styled.fit(name, names - 1), *cells], " ")

    def draw_footer(self, row: str, width: int) -> list[Content]:
        whole = self._table.rows[row]
        cell = whole.cells[self.column]
        title = styled.text("── ", "$rule") + standing(whole, cell)
        rule = styled.text(" " + "─" * (width - title.cell_length - 1), "$rule")
        quote = styled.line(cell.quote, styled.FAINT)
        working = styled.line(cell.working and f"computed: {cell.working}")
        text = styled.joined([styled.line(cell.answer, "bold"), working, quote])
        first, *rest = PagerText(text.truncate(3 * width)).lines(width)
        return [title + rule, first, styled.joined(rest, " ")]

    def open(self, row: str) -> None:
        self._open_review(CellId(row, self.question))

    async def begin_review(self) -> None:
        """Start the review from another pane, when the table may not have been read yet."""
        await self._load()
        await self._review_next()

    def action_review(self) -> None:
        act(self, self._review_next)

    async def _review_next(self) -> None:
        """Review an unfinished spot check, or else the least sure of the unreviewed cells."""
        if waiting := [column for column in await self._accuracy() if column.is_open]:
            await self._review_sample(waiting[0])
        elif at := await self._table.next_to_review():
            self._open_review(at)
        else:
            self.notify("Nothing is left to review.")

    async def _accuracy(self) -> Sequence[Accuracy]:
        return await read_run(self._run, lambda run: run.status(steps=False).accuracy)

    def action_spot_check(self) -> None:
        act(self, self._offer_spot_check)

    async def _offer_spot_check(self) -> None:
        """Go on with the column's sample, or show its result and offer to draw one."""
        id = self.question.id
        known = next((column for column in await self._accuracy() if column.question == id), None)
        if known and known.is_open:
            await self._review_sample(known)
            return
        drawn: list[Accuracy] = []

        async def draw(size: str) -> None:
            drawn.append(await self._draw_sample(id, size))

        def review(_: object) -> None:
            if drawn:
                act(self, lambda: self._review_sample(drawn[0]))

        blocks = [paragraph(known.sentence if known else _SPOT_CHECK)]
        box = InputDialog(f"Spot check of {id}", blocks, _DRAW, draw, str(DEFAULT_SIZE))
        self.app.push_screen(box, review)

    async def begin_spot_check(self, argument: str) -> None:
        """Draw and review a sample, given as `Q2` or `Q2 --size 50`."""
        question, _, size = argument.partition("--size")
        if not question.strip():
            raise UsageError("/spot-check takes a column: /spot-check Q2, or Q2 --size 50")
        await self._review_sample(await self._draw_sample(question, size))

    async def _draw_sample(self, question: str, size: str) -> Accuracy:
        try:
            cells = int(size) if size.strip() else None
        except ValueError:
            raise UsageError("the size of a spot check is a number of cells") from None
        return await self._corrector.correct(lambda run: run.spot_check(question, cells))

    async def _review_sample(self, check: Accuracy) -> None:
        """Take a person through a sample in the order drawn. A filter would hide some of it."""
        await self._load(replace(self._table.query, where=()))
        asked = (question for question in self._table.questions if question.id == check.question)
        self._table.sample = [CellId(step, question) for question in asked for step in check.steps]
        if at := await self._table.next_to_review():
            self._awaited = check
            self._open_review(at)
        else:
            self._table.sample = []

    def _open_review(self, at: CellId) -> None:
        assert self._frame
        if self._review is None:
            self._review = Review(self._run, self._table, self._corrector, at)
            self._review.follow(self._frame)
            self.app.push_screen(self._review, self._review_closed)

    def _review_closed(self, _: object) -> None:
        """Put the cursor on the cell that was reviewed last."""
        assert self._review
        at, self._review, self._table.in_review = self._review.at, None, None
        self._table.sample, self._awaited = [], None
        if at.step in self.rows and at.question in self._table.questions:
            self.column = self._table.questions.index(at.question)
            self.go(self.rows.index(at.step))
        self._cells_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "clear_search":
            return bool(self.search_text or self._table.query.where)
        return bool(self._table.questions)

    def action_clear_search(self) -> None:
        super().action_clear_search()
        if self._table.query.where:
            act(self, lambda: self._filter(()))

    def action_column(self, by: int) -> None:
        if not 0 <= self.column + by < len(self._table.questions):
            raise SkipAction  # Past the edge, the same key goes to the next tab.
        self.column += by
        self.redraw()

    def action_filter(self) -> None:
        self.app.push_screen(_filter_box(self._table.query.where, self._filter))

    async def _filter(self, where: tuple[str, ...]) -> None:
        await self._load(replace(self._table.query, where=where))

    def action_sort(self) -> None:
        """Sort by the chosen column, then the other way, then not at all."""
        id, query = self.question.id, self._table.query
        sort = {id: f"-{id}", f"-{id}": None}.get(query.sort or "", id)
        act(self, lambda: self._load(replace(query, sort=sort)))

    def action_count(self) -> None:
        act(self, self._count)

    async def _count(self) -> None:
        question, where = self.question, self._table.query.where
        counts = await read_run(self._run, lambda run: run.count(question.id, where))
        self.app.push_screen(_counts_view(question, counts, where))

    def action_sum(self) -> None:
        blocks = [labelled("examples", "Q4   Q4 by Q1   Q3.amount by service", 11)]
        self.app.push_screen(
            InputDialog("Add up", blocks, _SUM, self._sum, self.question.id), self._show_sums
        )

    async def _sum(self, text: str) -> None:
        name, _, by = text.partition(" by ")
        where = self._table.query.where
        totals = await read_run(self._run, lambda run: run.sum(name, by or None, where))
        self._sums = _sums_view(text, totals, where)

    def _show_sums(self, _: object) -> None:
        """Show the sums once the box that asked for them has closed."""
        view, self._sums = self._sums, None
        if view:
            self.app.push_screen(view)


def _same_sample(one: Accuracy, other: Accuracy) -> bool:
    return (one.question, one.steps) == (other.question, other.steps)


def _filter_box(
    where: Sequence[str], use: Callable[[tuple[str, ...]], Awaitable[None]]
) -> InputDialog:
    async def split_and_use(text: str) -> None:
        parts = text.replace("；", ";").split(";")
        await use(tuple(part.strip() for part in parts if part.strip()))

    blocks = [labelled(name, examples, 11) for name, examples in _SELECTORS.items()]
    title = "Show the rows that meet every selector"
    return InputDialog(title, blocks, _FILTER, split_and_use, "; ".join(where))


def _sums_view(asked: str, totals: Totals, where: Sequence[str]) -> Dialog:
    blocks: list[Block] = [PagerText(styled.line(asked, "bold")), GAP]
    blocks += (PagerText(styled.line(line)) for line in totals.lines())
    return Dialog(f"Sum where {'; '.join(where)}" if where else "Sum", blocks)


def _counts_view(question: Question, counts: Sequence[ValueCount], where: Sequence[str]) -> Dialog:
    blocks: list[Block] = [PagerText(question_text(question)), GAP]
    for counted in counts:
        unsure = f"({counted.unsure:,} unsure)" if counted.unsure else ""
        value = styled.joined([styled.line(counted.value), styled.text(unsure, styled.WARNING)])
        blocks.append(PagerText(value, styled.text(f"{counted.count:>6,}  ", "bold")))
    if not counts:
        blocks.append(paragraph("No cell of this column has a value.", styled.FAINT))
    return Dialog(f"Count where {'; '.join(where)}" if where else "Count", blocks)
