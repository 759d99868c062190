"""The plan: every step in working order, with keys that steer the one under the cursor."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit import step_text
from cockpit.tui.run import event_text
from cockpit.tui.run.feed import Frame
from cockpit.tui.run.steering import InstructionEntered
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import GAP, Block, PagerText, heading, labelled, listing
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.workers import read_run
from harness import Run, Step, StepDetail, StepState

# The states of a step in which each key applies.
_VERBS = {
    "skip": (StepState.PENDING,),
    "unskip": (StepState.SKIPPED,),
    "prioritize": (StepState.PENDING, StepState.SKIPPED),
    "redo": (StepState.DONE, StepState.FAILED),
}


class PlanPane(Rows[Step]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "steer('skip')", "skip"),
        Binding("u", "steer('unskip')", "unskip"),
        Binding("p", "steer('prioritize')", "prioritize"),
        Binding("r", "steer('redo')", "redo"),
        Binding("e", "screen.edit_plan", "edit plan"),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._asking: set[str | None] = set()
        self._flagged: set[str] = set()
        self._state: StepState | None = None
        self._isolated = False

    def follow(self, frame: Frame) -> None:
        self._isolated = frame.snapshot.settings.isolate
        asking = {request.step for request in frame.snapshot.approvals}
        flagged = set(frame.snapshot.flagged)
        if (asking, flagged) != (self._asking, self._flagged):
            self._asking, self._flagged = asking, flagged
            self.redraw()
        self.id_width = styled.id_width(len(frame.steps))
        self.show(frame.steps)

    @property
    def caption(self) -> Content:
        return super().caption if self.has_focus or self.search_text else Content()

    def on_captioned(self) -> None:
        if (step := self.current) and step.state != self._state:
            self._state = step.state
            self.refresh_bindings()

    def identity(self, row: Step) -> str:
        return row.id

    def words(self, row: Step) -> str:
        return " ".join([row.id, row.title, row.source, row.state, row.reason, *row.tags])

    def follow_index(self) -> int:
        """The step that started last."""
        return max(0, bisect_left(self.rows, True, key=lambda step: not step.attempts) - 1)

    def draw(self, row: Step, width: int) -> Content:
        mark, aside = styled.mark(row.state), Content()
        style = {StepState.RUNNING: "bold", StepState.SKIPPED: styled.FAINT}.get(row.state, "")
        if row.id in self._asking:
            mark = styled.text("?", f"bold {styled.WARNING}")
            aside = styled.text("asks", styled.WARNING)
        elif row.screened_out:
            aside = styled.text("screened out", styled.FAINT)
        elif row.state == StepState.SKIPPED:
            aside = styled.text(f"skip #{row.skipped_by}", styled.HUMAN)
        elif row.redo is not None:
            aside = styled.text(f"redo #{row.redo}", styled.HUMAN)
        elif row.state == StepState.FAILED:
            aside = styled.line(row.reason, styled.BAD)
            aside = aside.truncate(width // 2, ellipsis=True)
        elif row.id in self._flagged:
            aside = styled.text("flagged", styled.WARNING)
        elif row.is_unchanged:
            aside = styled.text("unchanged", styled.WARNING)
        elif row.findings:
            aside = styled.text(f"{row.findings:,}", styled.FAINT)
        id = styled.text(row.id.ljust(self.id_width), styled.FAINT)
        name = styled.line(row.short_name, style)
        return styled.spread(styled.joined([mark, id, name], " "), aside, width)

    def open(self, row: Step) -> None:
        self.app.push_screen(StepView(self._run, row))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "steer":
            verb, state = str(parameters[0]), self.current and self.current.state
            if verb == "skip" and state == StepState.RUNNING:
                return self._isolated
            return state in _VERBS[verb]
        return super().check_action(action, parameters)

    def action_steer(self, verb: str) -> None:
        if step := self.current:
            self.post_message(InstructionEntered(f"{verb} {step.id}"))
            # The step is about to move, and the cursor should not be carried off with it.
            self.go(self.cursor + (1 if verb != "redo" else 0))
            self.following = False


class StepView(Dialog):
    """All of one step, as `cockpit show` prints it, and then its events."""

    def __init__(self, run: Run, step: Step) -> None:
        super().__init__(f"{step.id} {step.title}", [*_details(StepDetail(step))])
        self._run, self._step = run, step.id

    def on_mount(self) -> None:
        act(self, self._load)

    async def _load(self) -> None:
        def read(run: Run) -> list[Block]:
            return [*_details(run.show(self._step)), *_events(run, self._step)]

        self.pager.show(await read_run(self._run, read))


def _details(detail: StepDetail) -> Iterator[Block]:
    for name, value in step_text.facts(detail).items():
        is_bad = name == "reason" and detail.step.state == StepState.FAILED
        yield labelled(name, styled.text(value, styled.BAD if is_bad else ""))
    for section in step_text.sections(detail):
        yield from (GAP, heading(section.heading))
        if section.text:
            yield from listing(section.text, section.syntax)


def _events(run: Run, step: str) -> Iterator[Block]:
    if events := run.events(step=step):
        yield from (GAP, heading("Events"))
    for event in events:
        kind, words = event_text.columns(event)
        yield PagerText(words, styled.clock(event.time) + " " + kind + " ")
