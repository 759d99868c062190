"""The small widgets, and `styled_text`, which keeps all text from being taken for markup."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from textual import events
from textual.containers import Container
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.widget import Widget
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from harness import Status, StepState
from harness.core.text import visible


class Captioned(Message):
    """What a pane has to say in its border has changed."""

    def __init__(self, pane: Widget, caption: Content) -> None:
        super().__init__()
        self.pane, self.caption = pane, caption


class Bordered(Container):
    """`retitle` and `caption` repaint one line, where Textual's own would repaint the pane."""

    def __init__(self, *panes: Widget, title: str = "", id: str | None = None) -> None:
        super().__init__(*panes, id=id)
        self.border_title = title

    def on_captioned(self, message: Captioned) -> None:
        message.stop()
        if message.pane.display:
            self.caption(message.caption)

    def retitle(self, words: Content) -> None:
        if not words.is_same(self._border_title or Content()):
            self._border_title = words
            self.refresh(Region(0, -1, self.size.width, 1))

    def caption(self, words: Content) -> None:
        if not words.is_same(self._border_subtitle or Content()):
            self._border_subtitle = words or None
            self.refresh(Region(0, self.size.height, self.size.width, 1))


FAINT, ACTIVE, GOOD, WARNING, BAD, HUMAN = "$faint", "$active", "$good", "$wary", "$bad", "$human"

_MARKS = {
    StepState.PENDING: ("·", FAINT),
    StepState.RUNNING: ("▶", ACTIVE),
    StepState.DONE: ("✓", GOOD),
    StepState.SKIPPED: ("–", FAINT),
    StepState.FAILED: ("✗", BAD),
}
_STATUSES = {
    Status.RUNNING: ("▶", ACTIVE),
    Status.PAUSED: ("‖", WARNING),
    Status.WAITING: ("?", WARNING),
    Status.CANDIDATE_READY: ("✓", GOOD),
    Status.BLOCKED: ("✗", BAD),
    Status.STOPPED: ("■", WARNING),
    Status.BUDGET_EXHAUSTED: ("■", WARNING),
    Status.INTERRUPTED: ("!", BAD),
    Status.ACCEPTED: ("✓", GOOD),
    Status.REJECTED: ("✗", BAD),
    Status.UNDONE: ("■", WARNING),
}


def styled_text(words: str, style: str = "") -> Content:
    return Content.styled(visible(words).expandtabs(4), style)


def line(words: str, style: str = "") -> Content:
    """On one line, and no longer than any terminal is wide."""
    return Content.styled(" ".join(visible(words[:1000]).split()), style)


def fit(content: Content, width: int) -> Content:
    """Cut or padded to exactly `width` cells."""
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else Content()


def spread(left: Content, right: Content, width: int) -> Content:
    """Both on one line, at its two ends. The left one gives way."""
    return fit(left, width - right.cell_length - 1) + " " + right if right else fit(left, width)


def joined(parts: Iterable[Content], gap: str = "  ") -> Content:
    return Content(gap).join([part for part in parts if part])


def key(name: str, meaning: str) -> Content:
    return Content.assemble(styled_text(name, f"bold {ACTIVE}"), " ", styled_text(meaning, FAINT))


def status(value: Status) -> Content:
    mark, style = _STATUSES[value]
    return styled_text(f"{mark} {value.replace('_', ' ')}", f"bold {style}")


def clock(time: str, form: str = "%H:%M:%S") -> Content:
    return styled_text(datetime.fromisoformat(time).astimezone().strftime(form), FAINT)


def mark(state: StepState) -> Content:
    return styled_text(*_MARKS[state])


def id_width(steps: int) -> int:
    return max(3, len(f"S{steps}"))


class Hints(Widget):
    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        near: dict[str, Content] = {}
        always: dict[str, Content] = {}
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.description and enabled:
                hint = key(self.app.get_key_display(binding), binding.description)
                (always if node is self.app else near).setdefault(binding.action, hint)
        right, left = joined(always.values()), list(near.values())
        while left and joined([*left, right]).cell_length > self.size.width:
            left.pop()
        return spread(joined(left), right, self.size.width)


class TextInput(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, text: str = "", placeholder: str = "", id: str | None = None) -> None:
        hint = styled_text(placeholder)
        super().__init__(text, placeholder=hint, id=id, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def submit(self) -> None:
        self.post_message(self.Submitted(self.text))

    def put(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)

    def edit(self, edit: Edit) -> EditResult:
        edit.text = visible(edit.text.replace("\r\n", "\n").replace("\r", "\n"))
        return super().edit(edit)

    def on_key(self, event: events.Key) -> None:
        # As bindings these would act late, after letters that were typed behind them.
        match event.key:
            case "enter":
                self.submit()
            case "backspace":
                self.action_delete_left()
            case "ctrl+u":
                self.put("")
            case "ctrl+j":
                self.insert("\n")
            case _:
                return
        event.stop()
        event.prevent_default()
