"""Reviewing the table: one cell at a time, with the keys that confirm and correct it."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from cockpit.tui.run.controls import Corrector
from cockpit.tui.run.feed import Frame
from cockpit.tui.table.cells import candidate, question_text, standing
from cockpit.tui.table.data import CellId, TableData
from cockpit.tui.table.opener import open_original
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Dialog
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled, paragraph
from cockpit.tui.widgets.workers import Reloader, attempt, in_thread, read_run
from harness import CockpitError, Finding, Run
from harness.core.questions import Question
from harness.core.text import count
from harness.research.table.cells import SEPARATOR, Cell, CellState, Row

MOST_CANDIDATES = 9  # one for each digit
_FIXED_LINES = 9  # the border, the question and its answer, the receipt and the keys
_LEAST_AROUND = 30
_BAR = styled.text("▎ ", styled.ACTIVE)

CONFIRM, NEXT = Choice("c", "confirm"), Choice("n", "next")
EDIT = Choice("e", "edit", "The value")
QUOTE = Choice("p", "quote", "Type or paste the passage of the source that is the evidence")
NONE, UNSET = Choice("m", "not mentioned"), Choice("u", "unset")
ORIGINAL = Choice("o", "open")
EXCLUDE = Choice("x", "exclude", "Why does this source not belong in the table?")
INCLUDE = Choice("i", "include")
_PICK_KEYS = [str(number) for number in range(1, MOST_CANDIDATES + 1)]


def other_passages(cell: Cell) -> list[Finding]:
    """What a reviewer may pick instead, best first: values, then passages without one."""
    others = [*cell.findings[len(cell.support) :], *cell.candidates]
    others.sort(key=lambda finding: not finding.value)
    # A value that a person gave comes back among the candidates, as the ranker read it.
    return [finding for finding in others if finding.value not in cell.values][:MOST_CANDIDATES]


def cell_blocks(
    row: Row, question: Question, cell: Cell, previewed: Finding | None, screen: Size, run: Run
) -> list[Block]:
    """The cell with its quotes, or with a candidate's, in as much text as suits the screen."""
    blocks: list[Block] = [PagerText(question_text(question))]
    if cell.values:
        blocks.append(paragraph(cell.answer, f"bold {styled.WARNING}"))
    elif cell.findings and question.type != "text":
        blocks.append(paragraph("A passage, but no value", styled.WARNING))
    blocks.append(PagerText(standing(row, cell)))
    if cell.correction and cell.correction.note:
        blocks.append(labelled("note", cell.correction.note))
    for quote in cell.rejected:
        blocks.append(labelled("not in the source", styled.line(f"“{quote}”", styled.BAD), 19))
    shown = [previewed] if previewed else cell.support
    passages = {(finding.start, finding.end): finding for finding in shown}.values()
    free_lines = screen.height - _candidate_lines(screen) - _FIXED_LINES
    for finding in passages:
        lines = free_lines // len(passages) - 3  # A gap, the locator, and what wrapping wastes.
        around = max(_LEAST_AROUND, (lines * (screen.width - 10) - len(finding.quote)) // 2)
        blocks += _passage(run, finding, around, "candidate" if previewed else "")
    return blocks


def _passage(run: Run, finding: Finding, around: int, label: str) -> Iterator[Block]:
    """A quote with `around` characters on each side. The source's line breaks are dropped."""
    before, quote, after = (re.sub(r"\s+", " ", part) for part in run.context(finding))
    if len(before) > around:
        before = "…" + re.sub(r"^\S{0,15} ", "", before[-around:])
    if len(after) > around:
        after = re.sub(r" \S{0,15}$", "", after[:around]) + "…"
    text = Content.assemble(
        styled.text(before, styled.FAINT),
        styled.text(quote, f"bold {styled.WARNING}"),
        styled.text(after, styled.FAINT),
    )
    title = [styled.line(finding.locator, styled.ACTIVE)]
    if label:
        title.append(styled.line(f"{label} {finding.value}", styled.HUMAN))
    yield GAP
    yield PagerText(styled.joined(title))
    yield PagerText(text, _BAR, _BAR)
    if finding.claim:
        yield labelled("claim", finding.claim)


def _candidate_lines(screen: Size) -> int:
    return max(3, screen.height // 6)


class Candidates(Widget):
    """The numbered candidates, a line each. The `previewed` one is shown in its text."""

    def __init__(self) -> None:
        super().__init__()
        self.previewed: Finding | None = None
        self.display = False
        self._findings: Sequence[Finding] = ()

    def show(self, findings: Sequence[Finding]) -> None:
        self._findings, self.display = findings, bool(findings)
        if self.previewed not in findings:
            self.previewed = None
        self.styles.height = 1 + _candidate_lines(self.app.size)
        self.refresh()

    def numbered(self, number: int) -> Finding | None:
        return self._findings[number - 1] if number <= len(self._findings) else None

    def move(self, by: int) -> None:
        """Preview the next or the previous one. Before the first comes the cell itself."""
        stops = [None, *self._findings]
        self.previewed = stops[(stops.index(self.previewed) + by) % len(stops)]
        self.refresh()

    def render(self) -> Content:
        total, room = len(self._findings), self.size.height - 1
        place = self._findings.index(self.previewed) + 1 if self.previewed else 0
        first = max(0, place - room)
        keys = [styled.key("↑↓", "look"), styled.key("enter" if place else "digit", "pick")]
        title = styled.text(f"Other candidates ({total})", styled.FAINT)
        lines = [styled.joined([title, *keys])]
        for number, finding in enumerate(self._findings[first : first + room], first + 1):
            line = styled.text(f"{number} ", f"bold {styled.ACTIVE}") + candidate(finding)
            line = styled.fit(line, self.size.width)
            lines.append(line.stylize("reverse") if number == place else line)
        return styled.joined(lines, "\n")


class Review(Dialog):
    """Shows the cell `at`. While a correction is on its way, no key starts another."""

    def __init__(self, run: Run, table: TableData, corrector: Corrector, at: CellId) -> None:
        super().__init__("", [])
        self.at = at
        self._run, self._table, self._corrector = run, table, corrector
        self._cell = Cell(CellState.NOT_READ)  # as it is on the screen
        self._candidates = Candidates()
        self.busy = self._alive = False
        self._requests = 0
        self.last_key = float("-inf")
        self._redrawing = Reloader(self, self._draw)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield self.pager
            yield self._candidates
            yield from self.below

    def on_mount(self) -> None:
        self.say(Content(" "))  # Its line is kept free, so that a receipt moves nothing.
        self._attempt(partial(self._go, self.at))

    def fit_pager(self) -> None:
        """The stylesheet gives the text all the room that is left."""

    def choices_line(self) -> Content:
        """In 80 columns. On a cell that needs no review, `c` is only another `n`."""
        shown = [c for c in self.choices if c is not CONFIRM or self._cell.needs_review]
        return styled.joined(map(self.choice_hint, shown), "")[1:]

    def follow(self, frame: Frame) -> None:
        self._alive, self._requests = frame.status.alive, len(frame.snapshot.approvals)
        self._show_count()

    def table_changed(self) -> None:
        self._show_count()
        if not self.busy and self._table.cell(self.at) != self._cell:
            self._redrawing.ask()

    def _show_count(self) -> None:
        waiting = f"{count(self._requests, 'request')} waiting" if self._requests else ""
        parts = [
            styled.text(waiting, f"bold {styled.WARNING}"),
            styled.text(f"{self._table.left_to_review:,} to review", "bold"),
            styled.key("←→", "question"),
            styled.key("esc", "table"),
        ]
        self.frame.caption(styled.joined(parts))

    async def _go(self, at: CellId) -> None:
        self._table.in_review = at.step
        await self._table.reread([at.step])
        self.at, self._candidates.previewed = at, None
        await self._draw()

    async def _draw(self) -> None:
        at, cell = self.at, self._table.cell(self.at)
        if cell is None:
            return
        row, offered = self._table.rows[at.step], other_passages(cell)
        previewed = self._candidates.previewed if self._candidates.previewed in offered else None
        make = partial(cell_blocks, row, at.question, cell, previewed, self.app.size)
        blocks = await read_run(self._run, make)
        if at != self.at:
            return
        self._cell = cell
        self.frame.retitle(styled.line(f"{at.step} {row.step.source}"))
        self.pager.show(blocks)
        self.pager.scroll_home(animate=False)
        self._candidates.show(offered)
        choices = [
            CONFIRM,
            NEXT,
            EDIT,
            NONE,
            QUOTE,
            ORIGINAL,
            INCLUDE if row.exclusion else EXCLUDE,
        ]
        self.choices = [*choices, UNSET] if cell.reviewed else choices
        self.show_keys()
        self._show_count()

    def intercept(self, event: events.Key | events.Paste) -> bool:
        self.last_key = event.time
        if self.asking or not isinstance(event, events.Key):
            return super().intercept(event)
        if event.key in _PICK_KEYS:
            if finding := self._candidates.numbered(int(event.key)):
                self._attempt(partial(self._pick, finding))
        elif event.key in ("up", "down") and self._candidates.display:
            self._candidates.move(1 if event.key == "down" else -1)
            self._redrawing.ask()
        elif event.key == "enter":
            if finding := self._candidates.previewed:
                self._attempt(partial(self._pick, finding))
        elif event.key in ("tab", "shift+tab"):
            pass  # In other dialogs these mark a choice for Enter, which here picks a candidate.
        elif event.key in ("left", "right"):
            self._attempt(partial(self._go, self._beside(1 if event.key == "right" else -1)))
        else:
            return super().intercept(event)
        return True

    def _beside(self, by: int) -> CellId:
        questions = self._table.questions
        place = questions.index(self.at.question) if self.at.question in questions else 0
        return CellId(self.at.step, questions[(place + by) % len(questions)])

    def choose(self, choice: Choice) -> None:
        step, question = self.at.step, self.at.question.id
        if choice is EDIT and self.at.question.type == "names":
            self.say(styled.text("Put ; between the names.", styled.FAINT))
        if choice.prompt:
            self.entry.put(self._cell.answer if choice is EDIT else "")
            self.entry.select_all()
            super().choose(choice)
        elif choice is CONFIRM:
            self._attempt(self._confirm)
        elif choice is NEXT:
            self._attempt(self._next)
        elif choice is NONE:
            self._attempt(partial(self._set, [], []))
        elif choice is UNSET:
            self._attempt(partial(self._correct, lambda run: run.unset(step, question), "Unset."))
        elif choice is INCLUDE:
            self._attempt(partial(self._correct, lambda run: run.include(step), "Included."))
        elif choice is ORIGINAL:
            self._attempt(self._open_original)

    def submitted(self, choice: Choice, text: str) -> None:
        step = self.at.step
        if choice is EDIT:
            self._attempt(partial(self._edit, text.strip()))
        elif choice is QUOTE:
            self._attempt(partial(self._set, self._values_kept(), [text]))
        else:
            self._attempt(partial(self._correct, lambda run: run.exclude(step, text), "Excluded."))

    def _attempt(self, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await work()
            finally:
                self.busy = False

        if not self.busy:
            self.busy = True
            self.say(Content())
            attempt(self, guarded, self.say_error)

    async def _confirm(self) -> None:
        """Confirm what is on the screen, unless teaching or a redo has just changed the cell."""
        at, seen = self.at, self._cell
        await self._table.reread([at.step])
        now = self._table.cell(at)
        if now is None or _evidence(now) != _evidence(seen):
            await self._draw()
            raise CockpitError("Not confirmed: this cell has just changed. Look at it again.")
        if previewed := self._candidates.previewed:
            await self._pick(previewed)
        elif now.needs_review and not self._table.rows[at.step].exclusion:
            await self._corrector.correct(lambda run: run.confirm(at.step, at.question.id))
            await self._table.reread([at.step])
        else:
            await self._next()
            return
        await self._next()
        if self._table.left_to_review:
            self._acknowledge(f"Confirmed {at.step} {at.question.id}.", teaches=True)

    async def _next(self) -> None:
        self._table.postpone(self.at)
        await self._go(self._table.next_to_review() or self.at)
        if not self._table.left_to_review:
            self._acknowledge("Nothing is left to review.")

    async def _pick(self, finding: Finding) -> None:
        """Make a candidate the cell's answer. A name joins those that the cell has."""
        values, quotes = [finding.value] if finding.value else self._values_kept(), [finding.quote]
        if self.at.question.type == "names" and finding.value:
            values = [*self._cell.values, *values]
            quotes = [*self._quotes_kept(), *quotes]
        await self._set(values, quotes)

    async def _edit(self, text: str) -> None:
        if text.casefold() == CellState.NOT_MENTIONED:
            await self._set([], [])
        elif self.at.question.type == "names":
            names = text.replace("；", ";").split(SEPARATOR.strip())
            await self._set([name for name in names if name.strip()], [])
        elif self.at.question.type != "text":
            await self._set([text], [])  # The host finds the passage that holds a typed value.
        elif previewed := self._candidates.previewed:
            await self._set([text], [previewed.quote])
        else:
            await self._set([text], self._quotes_kept()[:1])

    def _values_kept(self) -> list[str]:
        """The values that a new passage leaves. One that was read in the old passage goes."""
        stays = self.at.question.type == "text" or self._cell.by == "person"
        return list(self._cell.values) if stays else []

    def _quotes_kept(self) -> list[str]:
        """The quotes that a new value leaves: none that is doubtful, or from an earlier version."""
        if self._cell.source_changed:
            return []
        return [finding.quote for finding in self._cell.findings if finding.sure]

    async def _set(self, values: list[str], quotes: list[str]) -> None:
        step, question, none = self.at.step, self.at.question.id, not (values or quotes)
        await self._correct(
            lambda run: run.set(step, question, values, quotes=quotes, none=none), "Set."
        )
        self._acknowledge("Set.", teaches=True)

    async def _correct(self, change: Callable[[Run], object], receipt: str) -> None:
        await self._corrector.correct(change)
        self.ask(None)
        await self._go(self.at)
        self._acknowledge(receipt)

    def _acknowledge(self, receipt: str, *, teaches: bool = False) -> None:
        later = "Resuming the run teaches the column." if teaches and not self._alive else ""
        parts = [styled.text(receipt, styled.HUMAN), styled.text(later, styled.FAINT)]
        self.say(styled.joined(parts, " "))

    async def _open_original(self) -> None:
        if row := self._table.rows.get(self.at.step):
            await in_thread(lambda: open_original(self._run.root, self._run.original(row.step)))
            self._acknowledge("Opened the original.")


def _evidence(cell: Cell) -> tuple[tuple[str, ...], list[str]]:
    return cell.values, [finding.key for finding in cell.findings[:1]]
