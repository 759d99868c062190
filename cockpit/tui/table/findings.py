"""The findings: as they arrive while the run is alive, and best first once it has ended."""

from collections.abc import Iterator, Mapping, Sequence

from textual.content import Content

from cockpit.tui.run.feed import Frame
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.workers import LoadsWhenShown, Reloader, read_run
from harness import Finding, Run, Status
from harness.core.documents import RETRACTED, flagged
from harness.events import RunFinished, StepFinished

_BAR = styled.text("▎ ", styled.ACTIVE)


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
            text = styled.text(before.lstrip(), styled.FAINT) + styled.text(
                quote, f"bold {styled.WARNING}"
            )
            yield GAP
            yield PagerText(styled.line(flagged(finding.locator, finding.retracted), styled.ACTIVE))
            yield PagerText(text + styled.text(after.rstrip(), styled.FAINT), _BAR, _BAR)
            if finding.claim:
                yield labelled("claim", finding.claim, 8)


class FindingsPane(LoadsWhenShown, Rows[Finding]):
    EMPTY = "No findings yet."

    def __init__(self, run: Run, id: str) -> None:
        super().__init__(id)
        self._run = run
        self._frame: Frame | None = None
        self._ranked = False
        self._loading = Reloader(self, self._load, rest=8)

    def follow(self, frame: Frame) -> None:
        self._frame, self.id_width = frame, styled.id_width(len(frame.steps))
        if self.display and frame.has(StepFinished, RunFinished):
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
        order = styled.text("best first" if self._ranked else "provisional", styled.FAINT)
        return styled.joined([order, super().caption]) if self.rows else super().caption

    def follow_index(self) -> int:
        return 0 if self._ranked else super().follow_index()

    def identity(self, row: Finding) -> tuple[str, str, int]:
        return row.step, row.question, row.start

    def words(self, row: Finding) -> str:
        return " ".join([row.step, row.question, row.source, row.quote, row.claim])

    def draw(self, row: Finding, width: int) -> Content:
        assert self._frame
        step = styled.text(row.step.ljust(self.id_width), styled.FAINT)
        question = styled.text(row.question if self._frame.plan.asked > 1 else "", styled.ACTIVE)
        mark = styled.text(f"({RETRACTED})" if row.retracted else "", styled.BAD)
        return styled.joined([step, question, mark, styled.line(row.quote)], " ")

    def open(self, row: Finding) -> None:
        assert self._frame
        asked = [q.wording for q in self._frame.plan.questions if q.id == row.question]
        facts = {row.question: "".join(asked)}
        self.app.push_screen(QuotesView(self._run, f"{row.step} {row.source}", facts, [row]))


def _arrived(run: Run) -> list[Finding]:
    return [finding for row in run.table().rows for cell in row.cells for finding in cell.findings]
