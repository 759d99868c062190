"""The plan: every step in working order, with keys that steer the one under the cursor."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit.tui.run import event_text
from cockpit.tui.run.feed import Frame
from cockpit.tui.run.steering import InstructionEntered
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import GAP, Block, PagerText, heading, labelled, markdown
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.workers import read_run
from harness import Run, Step, StepState
from harness.api.screen import summaries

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
        name = styled.line(row.title or row.source, style)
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
    """All of one step: its state, its latest note and its events."""

    def __init__(self, run: Run, step: Step) -> None:
        super().__init__(f"{step.id} {step.title}", [*_facts(step)])
        self._run, self._step = run, step

    def on_mount(self) -> None:
        act(self, self._load)

    async def _load(self) -> None:
        step = self._step
        self.pager.show(
            await read_run(self._run, lambda run: [*_facts(step), *_history(run, step)])
        )


def _facts(step: Step) -> Iterator[Block]:
    yield labelled("state", styled.mark(step.state) + " " + step.state.replace("_", " "))
    if step.reason:
        style = styled.BAD if step.state == StepState.FAILED else ""
        yield labelled("reason", styled.text(step.reason, style))
    attempts = str(step.attempts) if step.attempts > 1 else ""
    facts = {"source": step.source, "tags": ", ".join(step.tags), "attempts": attempts}
    yield from (labelled(name, value) for name, value in facts.items() if value)


def _history(run: Run, step: Step) -> Iterator[Block]:
    if summary := summaries(run).get(step.id):
        yield labelled("summary", styled.line(summary))
    # A note's title and source are shown already. A research step's note lists its findings.
    if notes := [attempt.note_body for attempt in run.attempts(step.id) if attempt.note_body]:
        yield from (GAP, *markdown(notes[-1]))
    if events := run.events(step=step.id):
        yield from (GAP, heading("Events"))
    for event in events:
        kind, words = event_text.columns(event)
        yield PagerText(words, styled.clock(event.time) + " " + kind + " ")
