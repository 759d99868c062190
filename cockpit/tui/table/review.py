"""Reviewing the table: one cell at a time, with the keys that confirm and correct it."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from cockpit.tui.run.controls import Corrector
from cockpit.tui.run.feed import Frame
from cockpit.tui.table.cells import candidate, item_text, question_text, standing
from cockpit.tui.table.data import CellId, TableData
from cockpit.tui.table.opener import open_original
from cockpit.tui.table.source import SourceView
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Dialog
from cockpit.tui.widgets.keyboard import act, is_acting
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled, paragraph
from cockpit.tui.widgets.workers import Reloader, attempt, in_thread, read_run
from harness import CockpitError, Finding, Item, Run
from harness.api.screen import prepare_to_correct, source_text
from harness.core.questions import Question
from harness.core.settings import checked_text
from harness.core.text import count
from harness.research.table.cells import SEPARATOR, Cell, CellState, Row
from harness.research.table.given import TextSpan, as_typed

MOST_CANDIDATES = 9  # one for each digit
_FIXED_LINES = 9  # the border, the question and its answer, the receipt and the keys
_LEAST_AROUND = 30
_LEAST_ITEMS = 4  # in view at once
_BAR = styled.text("▎ ", styled.ACTIVE)

CONFIRM, NEXT = Choice("c", "confirm"), Choice("n", "next")
EDIT = Choice("e", "edit", "The value")
QUOTE = Choice("p", "quote", "Type or paste the passage of the source that is the evidence")
NONE, UNSET = Choice("m", "not mentioned"), Choice("u", "unset")
SOURCE, ORIGINAL = Choice("s", "source"), Choice("o", "open")
EXCLUDE = Choice("x", "exclude", "Why does this source not belong in the table?")
INCLUDE = Choice("i", "include")
CAVEAT = Choice("v", "caveat", "What qualifies the value, or what the source says in its place")
ADD, REMOVE = Choice("a", "add", "The new row"), Choice("d", "remove")
_ITEM_KEYS = (CAVEAT, ADD, REMOVE)  # These are shown under the values.
_SOURCE_KEYS = (SOURCE, QUOTE, ORIGINAL)  # So are these.
_PICK_KEYS = [str(number) for number in range(1, MOST_CANDIDATES + 1)]


def other_passages(cell: Cell) -> list[Finding]:
    """What a reviewer may pick instead, best first: values, then passages without one."""
    others = [*cell.findings[len(cell.support) :], *cell.candidates]
    others.sort(key=lambda finding: not finding.value)
    # A value that a person gave comes back among the candidates, as the ranker read it.
    held = set(filter(None, cell.values))
    return [finding for finding in others if finding.value not in held][:MOST_CANDIDATES]


def is_itemised(question: Question, cell: Cell) -> bool:
    """Whether the cell's items are shown a line each, and corrected one at a time."""
    if question.type == "names" and not any(cell.caveats):
        return False
    return len(cell.items) > (0 if question.needs_model else 1)


def _value_blocks(question: Question, cell: Cell, chosen: int, screen: Size) -> Iterator[Block]:
    """The cell's values, or those around the `chosen` one, and the keys that change them."""
    keys = _ITEM_KEYS if question.needs_model else [CAVEAT]
    hints = [styled.key(choice.key, choice.label) for choice in (*keys, *_SOURCE_KEYS)]
    if is_itemised(question, cell):
        room = max(_LEAST_ITEMS, screen.height // 4)
        first = max(0, min(chosen - room // 2, len(cell.items) - room))
        for index, item in enumerate(cell.items[first : first + room], first):
            sign = styled.text(f"{'›' if index == chosen else ' '} {index + 1} ", styled.ACTIVE)
            indent = Content(" " * sign.cell_length)
            yield PagerText(item_text(item, is_chosen=index == chosen), sign, indent)
        hints.insert(0, styled.key("tab", f"next ({chosen + 1} of {len(cell.items)})"))
    elif cell.items:
        yield paragraph(cell.answer, f"bold {styled.WARNING}")
        if cell.working:
            yield labelled("working", cell.working)
    elif cell.findings and question.type != "text":
        yield paragraph("A passage, but no value", styled.WARNING)
    yield PagerText(styled.joined(hints))


def cell_blocks(
    row: Row,
    question: Question,
    cell: Cell,
    chosen: int,
    previewed: Finding | None,
    screen: Size,
    run: Run,
) -> list[Block]:
    """The cell with its quotes, or with a candidate's, in as much text as suits the screen."""
    blocks: list[Block] = [PagerText(question_text(question))]
    blocks += _value_blocks(question, cell, chosen, screen)
    value_lines = len(blocks) - 2
    blocks.append(PagerText(standing(row, cell)))
    if cell.correction and cell.correction.note:
        blocks.append(labelled("note", cell.correction.note))
    for quote in cell.rejected:
        blocks.append(labelled("not in the source", styled.line(f"“{quote}”", styled.BAD), 19))
    support = cell.items[chosen].findings if is_itemised(question, cell) else cell.support
    shown = [previewed] if previewed else support
    passages = {(finding.start, finding.end): finding for finding in shown}.values()
    free_lines = screen.height - _candidate_lines(screen) - _FIXED_LINES - value_lines
    for finding in passages:
        lines = free_lines // len(passages) - 3  # A gap, the locator, and what wrapping wastes.
        around = max(_LEAST_AROUND, (lines * (screen.width - 10) - len(finding.quote)) // 2)
        blocks += _passage(run, finding, around, "candidate" if previewed else "")
        if finding.claim not in cell.answer:
            blocks.append(labelled("claim", finding.claim))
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
    """Shows the cell `at`, and corrects it."""

    def __init__(self, run: Run, table: TableData, corrector: Corrector, at: CellId) -> None:
        super().__init__("", [])
        self.at = at
        self._run, self._table, self._corrector = run, table, corrector
        self._cell = Cell(CellState.NOT_READ)  # as it is on the screen
        self._chosen = 0  # the index of the item that the keys act on
        self._candidates = Candidates()
        self._alive = False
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
        attempt(self, partial(in_thread, prepare_to_correct))

    def fit_pager(self) -> None:
        """The stylesheet gives the text all the room that is left."""

    def choices_line(self) -> Content:
        """In 80 columns. On a cell that needs no review, `c` is only another `n`."""
        shown = [c for c in self.choices if c is not CONFIRM or self._cell.needs_review]
        above = (*_ITEM_KEYS, *_SOURCE_KEYS)
        hints = (self.choice_hint(choice) for choice in shown if choice not in above)
        return styled.joined(hints, "")[1:]

    def follow(self, frame: Frame) -> None:
        self._alive, self._requests = frame.status.alive, len(frame.snapshot.approvals)
        self._show_count()

    def table_changed(self) -> None:
        self._show_count()
        if not is_acting(self) and self._table.cell(self.at) != self._cell:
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
        if at != self.at:
            self._chosen = 0
        self.at, self._candidates.previewed = at, None
        await self._draw()

    async def _draw(self) -> None:
        at, cell = self.at, self._table.cell(self.at)
        if cell is None:
            return
        row, offered = self._table.rows[at.step], other_passages(cell)
        previewed = self._candidates.previewed if self._candidates.previewed in offered else None
        self._chosen = max(0, min(self._chosen, len(cell.items) - 1))
        make = partial(cell_blocks, row, at.question, cell, self._chosen, previewed, self.app.size)
        blocks = await in_thread(lambda: make(self._run))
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
            SOURCE,
            QUOTE,
            ORIGINAL,
            INCLUDE if row.exclusion else EXCLUDE,
            *(_ITEM_KEYS if at.question.needs_model else [CAVEAT]),
        ]
        self.choices = [*choices, UNSET] if cell.reviewed else choices
        self.show_keys()
        self._show_count()
        await self.pager.laid_out()  # So that no receipt is painted under the last cell's text.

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
            if is_itemised(self.at.question, self._cell):
                by = 1 if event.key == "tab" else -1
                self._chosen = (self._chosen + by) % len(self._cell.items)
                self._redrawing.ask()
        elif event.key in ("left", "right"):
            self._attempt(partial(self._go, self._beside(1 if event.key == "right" else -1)))
        else:
            return super().intercept(event)
        return True

    def _beside(self, by: int) -> CellId:
        questions = self._table.questions
        place = questions.index(self.at.question) if self.at.question in questions else 0
        return CellId(self.at.step, questions[(place + by) % len(questions)])

    @property
    def _item(self) -> Item:
        """The chosen item, or an empty one if the cell has none."""
        return self._cell.items[self._chosen] if self._cell.items else Item()

    @property
    def _row(self) -> int | None:
        """The number of the chosen row, where the question asks for rows or a list."""
        return self._chosen + 1 if self.at.question.needs_model else None

    def _starting_text(self, choice: Choice) -> str:
        if choice is EDIT and self.at.question.type == "names":
            return SEPARATOR.join(filter(None, self._cell.values))
        if choice is EDIT:
            return as_typed(self.at.question, self._item)
        return self._item.caveat if choice is CAVEAT else ""

    def choose(self, choice: Choice) -> None:
        step, question = self.at.step, self.at.question.id
        if choice is EDIT and self.at.question.type == "names":
            self.say(styled.text("Put ; between the names.", styled.FAINT))
        elif choice in (EDIT, ADD) and (fields := self.at.question.fields):
            self.say(styled.line(" | ".join(field.name for field in fields), styled.FAINT))
        if choice.prompt:
            self.entry.put(self._starting_text(choice))
            self.entry.select_all()
            super().choose(choice)
        elif choice is CONFIRM:
            self._attempt(self._confirm)
        elif choice is NEXT:
            self._attempt(self._next)
        elif choice is NONE:
            self._attempt(partial(self._set, [], []))
        elif choice is REMOVE:
            self._attempt(partial(self._set, [], [], self._row))
        elif choice is UNSET:
            self._attempt(partial(self._correct, lambda run: run.unset(step, question), "Unset."))
        elif choice is INCLUDE:
            self._attempt(partial(self._correct, lambda run: run.include(step), "Included."))
        elif choice is SOURCE:
            self._attempt(self._read_source)
        elif choice is ORIGINAL:
            self._attempt(self._open_original)

    def submitted(self, choice: Choice, text: str) -> None:
        step = self.at.step
        if choice is EDIT:
            self._attempt(partial(self._edit, text.strip()))
        elif choice is CAVEAT:
            self._attempt(partial(self._set_caveat, text))
        elif choice is ADD:
            self._attempt(partial(self._add, text))
        elif choice is QUOTE:
            self._attempt(partial(self._set, self._values_kept(), [text], self._row))
        else:
            self._attempt(partial(self._correct, lambda run: run.exclude(step, text), "Excluded."))

    def _attempt(self, work: Callable[[], Awaitable[None]]) -> None:
        self.say(Content())
        act(self, work, self.say_error)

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
        await self._go(await self._table.next_to_review() or self.at)
        if not self._table.left_to_review:
            self._acknowledge("Nothing is left to review.")

    async def _pick(self, finding: Finding) -> None:
        """Make a candidate the cell's answer. A name joins those that the cell has."""
        values = [Item(finding.value)] if finding.value else self._values_kept()
        if self.at.question.type == "names" and finding.value:
            values = [*self._cell.items, *values]
        await self._set(values, [_span_of(finding)], self._row)

    async def _read_source(self) -> None:
        """Show the whole source, and make a passage that is picked there the evidence."""
        step = self._table.rows[self.at.step].step
        document, hash = await read_run(self._run, lambda run: source_text(run, step.id))
        previewed = self._candidates.previewed
        shown = [previewed] if previewed else self._item.findings or self._cell.support
        name, question = f"{step.id} {step.source}", question_text(self.at.question)
        view = SourceView(name, question, document, hash, shown)
        if place := await self.app.push_screen_wait(view):
            await self._set(self._values_kept(), [place], self._row)

    async def _edit(self, text: str) -> None:
        """Give the chosen item a new value, under its caveat and quote. Any rivals of it go."""
        caveat = self._item.caveat if self._item.bare else ""
        edited = Item(checked_text(text, "value"), caveat, findings=self._item.findings)
        if text.casefold() == CellState.NOT_MENTIONED:
            await self._set([], [])
        elif self.at.question.type == "names":
            caveats = {item.value: item.caveat for item in self._cell.items}
            names = filter(None, map(str.strip, re.split("[;；]", text)))
            await self._set([Item(name, caveats.get(name, "")) for name in names], [])
        elif previewed := self._candidates.previewed:
            await self._set([edited], [_span_of(previewed)], self._row)
        else:
            await self._set([edited], [], self._row)

    async def _set_caveat(self, text: str) -> None:
        items = [replace(self._item, caveat=text)]
        if self.at.question.type == "names" and self._cell.items:
            items = [
                *self._cell.items[: self._chosen],
                *items,
                *self._cell.items[self._chosen + 1 :],
            ]
        await self._set(items, [], self._row)

    async def _add(self, text: str) -> None:
        held = len(self._cell.items)
        await self._set([Item(checked_text(text, "row"))], [], held + 1)
        self._chosen = held
        await self._draw()

    def _values_kept(self) -> list[Item]:
        """The values that a new passage leaves. One that was read in the old passage goes."""
        if self._row:
            return []  # The row stays as it is.
        is_judged = self.at.question.type == "text" or self.at.question.choices
        stays = is_judged or self._cell.working or self._cell.by == "person"
        return list(self._cell.items) if stays else []

    async def _set(
        self, items: list[Item], quotes: Sequence[str | TextSpan], row: int | None = None
    ) -> None:
        step, question, none = self.at.step, self.at.question.id, not (items or quotes)
        await self._correct(
            lambda run: run.set(step, question, items, row=row, quotes=quotes, none=none), "Set."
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


def _span_of(finding: Finding) -> TextSpan:
    return TextSpan(finding.document, finding.start, finding.end)


def _evidence(cell: Cell) -> tuple[tuple[str, ...], list[str]]:
    return (cell.answer, cell.working), [finding.key for finding in cell.findings[:1]]
