"""The plan: every step in working order, with keys that steer the one under the cursor."""

from bisect import bisect_left
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit.tui import styled
from cockpit.tui.feed import Frame
from cockpit.tui.messages import InstructionEntered
from cockpit.tui.modals.step import StepView
from cockpit.tui.widgets.rows import Rows
from harness import Run, Step, StepState
from harness.gate.wording import plain_reason

_FINISHED = (StepState.DONE, StepState.FAILED)
_VERBS = {
    "skip": (StepState.PENDING,),
    "unskip": (StepState.SKIPPED,),
    "prioritize": (StepState.PENDING, StepState.SKIPPED),
    "redo": _FINISHED,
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
        self._state: StepState | None = None
        self._isolated = False

    def follow(self, frame: Frame) -> None:
        self._isolated = frame.snapshot.settings.isolate
        if (asking := {request.step for request in frame.snapshot.approvals}) != self._asking:
            self._asking = asking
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
            mark, aside = (
                styled.text("?", f"bold {styled.WARNING}"),
                styled.text("asks", styled.WARNING),
            )
        elif row.screened_out:
            aside = styled.text("screened out", styled.FAINT)
        elif row.state == StepState.SKIPPED:
            aside = styled.text(f"skip #{row.skipped_by}", styled.HUMAN)
        elif row.redo is not None:
            aside = styled.text(f"redo #{row.redo}", styled.HUMAN)
        elif row.state == StepState.FAILED:
            aside = styled.line(plain_reason(row.reason), styled.BAD)
            aside = aside.truncate(width // 2, ellipsis=True)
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
