"""The findings: as they arrive while the run is alive, and best first once it has ended."""

from collections.abc import Iterator, Mapping, Sequence

from textual.content import Content

from cockpit.tui.run.feed import Frame, Reloader, read_run
from cockpit.tui.widgets import small
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled
from cockpit.tui.widgets.rows import Rows
from harness import Finding, Run, Status
from harness.core.questions import Question
from harness.events import RunFinished, StepFinished
from harness.research.report.publish import Cell, CellState, Row

_BAR = small.styled_text("▎ ", small.ACTIVE)


class QuotesView(Dialog):
    def __init__(
        self, run: Run, title: str, facts: Mapping[str, str], findings: Sequence[Finding]
    ) -> None:
        self._facts = [labelled(name, value, 8) for name, value in facts.items() if value]
        super().__init__(title, self._facts)
        self._run, self._findings = run, findings

    def on_mount(self) -> None:
        Reloader(self, self._load).ask()

    async def _load(self) -> None:
        self.pager.show(
            [*self._facts, *await read_run(self._run, lambda run: [*self._quotes(run)])]
        )

    def _quotes(self, run: Run) -> Iterator[Block]:
        for finding in self._findings:
            before, quote, after = run.context(finding)
            text = small.styled_text(before.lstrip(), small.FAINT) + small.styled_text(
                quote, f"bold {small.WARNING}"
            )
            yield GAP
            yield PagerText(small.line(finding.locator, small.ACTIVE))
            yield PagerText(text + small.styled_text(after.rstrip(), small.FAINT), _BAR, _BAR)
            if finding.claim:
                yield labelled("claim", finding.claim, 8)


class FindingsPane(Rows[Finding]):
    EMPTY = "No findings yet."

    def __init__(self, run: Run, id: str) -> None:
        super().__init__(id)
        self._run = run
        self._frame: Frame | None = None
        self._ranked = False
        self._loading = Reloader(self, self._load, rest=8)

    def follow(self, frame: Frame) -> None:
        self._frame, self.id_width = frame, small.id_width(len(frame.steps))
        if self.display and frame.has(StepFinished, RunFinished):
            self._loading.ask()

    async def fill(self) -> None:
        await self._loading.first_load()

    def on_show(self) -> None:
        self._loading.ask()

    async def _load(self) -> None:
        if frame := self._frame:
            ranked = not frame.status.alive and frame.status != Status.INTERRUPTED
            found = await read_run(self._run, Run.findings if ranked else _arrived)
            self._ranked = ranked
            self.show(found)
            self.redraw()

    @property
    def caption(self) -> Content:
        order = small.styled_text("best first" if self._ranked else "provisional", small.FAINT)
        return small.joined([order, super().caption]) if self.rows else super().caption

    def follow_index(self) -> int:
        return 0 if self._ranked else super().follow_index()

    def identity(self, row: Finding) -> tuple[str, str, int]:
        return row.step, row.question, row.start

    def words(self, row: Finding) -> str:
        return " ".join([row.step, row.question, row.source, row.quote, row.claim])

    def draw(self, row: Finding, width: int) -> Content:
        assert self._frame
        step = small.styled_text(row.step.ljust(self.id_width), small.FAINT)
        question = small.styled_text(
            row.question if self._frame.plan.asked > 1 else "", small.ACTIVE
        )
        return small.joined([step, question, small.line(row.quote)], " ")

    def open(self, row: Finding) -> None:
        assert self._frame
        asked = [q.wording for q in self._frame.plan.questions if q.id == row.question]
        facts = {row.question: "".join(asked)}
        self.app.push_screen(QuotesView(self._run, f"{row.step} {row.source}", facts, [row]))


def _arrived(run: Run) -> list[Finding]:
    return [finding for row in run.table().rows for cell in row.cells for finding in cell.findings]


_STYLES = {
    CellState.FOUND: "",
    CellState.UNSURE: small.WARNING,
    CellState.UNSUPPORTED: small.BAD,
    CellState.NOT_MENTIONED: small.FAINT,
    CellState.NOT_READ: f"italic {small.FAINT}",
}
_DOUBTFUL = (CellState.UNSURE, CellState.UNSUPPORTED)
_AUTHORS = {"offline": "read offline", "model": "by the model"}
DOT = " · "


def kind(question: Question) -> str:
    """Its choices or its type, whether that was named or inferred."""
    return "|".join(question.choices) or question.type


def question_text(asked: Question) -> Content:
    return small.joined(
        [
            small.styled_text(asked.id, f"bold {small.ACTIVE}"),
            small.line(asked.wording, "bold"),
            small.line(f"[{kind(asked)}]", small.FAINT),
        ],
        " ",
    )


def short(cell: Cell) -> Content:
    """Its values or else its best quote, after a mark for a review or a doubt."""
    words = cell.answer or (cell.findings[0].quote if cell.findings else cell.label)
    shown = _mark(cell) + small.line(words, _STYLES[cell.state])
    if cell.caveat and words != cell.label:
        shown += small.styled_text(f" ({cell.caveat})", small.FAINT)
    return shown


def _mark(cell: Cell) -> Content:
    if cell.outdated:
        return small.styled_text("! ", f"bold {small.BAD}")
    if cell.reviewed:
        return small.styled_text("✓ ", small.HUMAN)
    if cell.state in _DOUBTFUL:
        return small.styled_text("? ", _STYLES[cell.state])
    return Content()


def standing(row: Row, cell: Cell) -> Content:
    """Its state, who gave it, and whether it has been checked."""
    parts = [small.styled_text(cell.label, _STYLES[cell.state] or small.GOOD)]
    if cell.state != CellState.NOT_READ and cell.by != "person":
        parts.append(small.styled_text(_AUTHORS[cell.by], small.FAINT))
    if correction := cell.correction:
        verb = "set" if cell.by == "person" else "confirmed"
        parts.append(small.line(f"{verb} by {correction.decided_by}", small.HUMAN))
    if cell.outdated:
        parts.append(small.styled_text(cell.outdated, f"bold {small.BAD}"))
    if row.exclusion:
        parts.append(small.line(f"excluded: {row.exclusion.note}", small.HUMAN))
    elif row.step.reason and cell.state == CellState.NOT_READ:
        parts.append(small.line(row.step.reason, small.FAINT))
    return small.joined(parts, DOT)


def found(row: Row) -> Content:
    """What a source said, on one line: its values, or else its best quote."""
    answered = [cell for cell in row.cells if cell.values]
    quoted = [cell for cell in row.cells if cell.findings]
    if not answered and quoted:
        answered = [max(quoted, key=lambda c: (c.state == CellState.FOUND, c.findings[0].score))]
    return small.joined(map(short, answered or row.cells[:1]), DOT)


def candidate(finding: Finding) -> Content:
    quote = small.line(finding.quote, small.FAINT if finding.value else "")
    return small.joined([small.line(finding.value, "bold"), quote])
