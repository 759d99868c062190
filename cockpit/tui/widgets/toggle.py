"""A choice of yes or no. Unlike Textual's checkbox, it can be read without colour."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from cockpit.tui import styled


class Toggle(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "flip", show=False)]

    checked = reactive(False)

    def __init__(self, meaning: str, *, checked: bool) -> None:
        super().__init__()
        self._meaning, self.checked = meaning, checked

    def render(self) -> Content:
        box = styled.text("[x]" if self.checked else "[ ]", "reverse" if self.has_focus else "")
        return box + " " + styled.text(self._meaning, styled.FAINT)

    def action_flip(self) -> None:
        self.checked = not self.checked

    def on_click(self) -> None:
        self.action_flip()
