"""A border around a pane, with a title above and the pane's caption below."""

from textual.containers import Container
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.widget import Widget


class Captioned(Message):
    """What a pane has to say in its border has changed."""

    def __init__(self, pane: Widget, caption: Content) -> None:
        super().__init__()
        self.pane, self.caption = pane, caption


class Bordered(Container):
    def __init__(self, *panes: Widget, title: str = "", id: str | None = None) -> None:
        super().__init__(*panes, id=id)
        self.border_title = title

    def on_captioned(self, message: Captioned) -> None:
        message.stop()
        if message.pane.display:
            self.caption(message.caption)

    def caption(self, words: Content) -> None:
        # Setting `border_subtitle` would repaint all that is inside the border, at every key.
        if not words.is_same(self._border_subtitle or Content()):
            self._border_subtitle = words or None
            self.refresh(Region(0, self.size.height, self.size.width, 1))
