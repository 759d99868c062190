"""The small widgets: a border around a pane, the line of key hints, and a text input."""

from dataclasses import dataclass

from textual import events
from textual.containers import Container
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.widget import Widget
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from cockpit.tui.widgets import styled
from harness.core.text import visible


class Captioned(Message):
    """What a pane has to say in its border has changed."""

    def __init__(self, pane: Widget, caption: Content) -> None:
        super().__init__()
        self.pane, self.caption = pane, caption


class Bordered(Container):
    """A border with a title above and its pane's caption below.

    `retitle` and `caption` repaint one line, where Textual's own would repaint the pane.
    """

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


class Hints(Widget):
    """The keys that work now, as many as fit on one line."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        near: dict[str, Content] = {}
        always: dict[str, Content] = {}
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.description and enabled:
                hint = styled.key(self.app.get_key_display(binding), binding.description)
                (always if node is self.app else near).setdefault(binding.action, hint)
        right, left = styled.joined(always.values()), list(near.values())
        while left and styled.joined([*left, right]).cell_length > self.size.width:
            left.pop()
        return styled.spread(styled.joined(left), right, self.size.width)


class TextInput(TextArea):
    """A box to type in, where enter submits and ctrl+j makes a new line."""

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, text: str = "", placeholder: str = "", id: str | None = None) -> None:
        hint = styled.text(placeholder)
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
