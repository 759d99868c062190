"""Boxes over the screen, for a choice or a line of text. No choice is preselected."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import ModalScreen
from textual.style import Style
from textual.widgets import Static

from cockpit.tui.widgets import styled
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import Block, Pager
from cockpit.tui.widgets.small import Bordered, TextInput
from harness.core.text import as_typed


@dataclass(frozen=True, slots=True)
class Choice:
    """An answer and its key. With a `prompt`, it also needs some typed text."""

    key: str
    label: str
    prompt: str = ""


@dataclass(frozen=True, slots=True)
class Chosen:
    choice: Choice
    words: str = ""


class Dialog(ModalScreen[Chosen | None]):
    """Returns the choice made, or None on Escape. `start` opens it at that choice's prompt."""

    AUTO_FOCUS = ""
    ESCAPE = "close"

    def __init__(
        self,
        title: str,
        blocks: Sequence[Block],
        choices: Sequence[Choice] = (),
        start: Choice | None = None,
    ) -> None:
        super().__init__()
        self.choices = choices
        self.pager, self.frame = Pager(blocks), Bordered().add_class("dialog")
        self.frame.border_title = styled.line(title)
        self.entry, self._keys = TextInput(), Static(classes="choices")
        self._message = Static(classes="message")
        self.entry.display = self._message.display = False
        self.below = (self.entry, self._message, self._keys)
        self._marked: Choice | None = None
        self.asking = self._start = start

    @property
    def ready(self) -> bool:
        return True

    def compose(self) -> ComposeResult:
        with self.frame:
            yield self.pager
            yield from self.below

    def on_mount(self) -> None:
        self.ask(self.asking)

    def on_pager_laid_out(self) -> None:
        self.fit_pager()

    def on_resize(self) -> None:
        self.fit_pager()

    def fit_pager(self) -> None:
        room = self.app.size.height - (10 if self.asking else 7)
        self.pager.styles.height = max(1, min(len(self.pager.lines), room))
        long = len(self.pager.lines) > room
        more = styled.key("↑↓", f"{len(self.pager.lines):,} lines")
        self.frame.border_subtitle = more if long else ""

    def intercept(self, event: events.Key | events.Paste) -> bool:
        """Act on a key before any widget sees it. False leaves it to the focus."""
        if not isinstance(event, events.Key):
            return False
        if event.key in ("escape", "ctrl+c", "ctrl+q"):
            self._back()
        elif self.asking:
            return False
        elif choice := self.choice_for(event):
            self.choose(choice)
        elif not self.choices and event.key in ("enter", "q"):
            self.close()
        elif self.choices and event.key in ("left", "right", "tab", "shift+tab"):
            self._mark(-1 if event.key in ("left", "shift+tab") else 1)
        else:
            return False
        return True

    def choice_for(self, event: events.Key) -> Choice | None:
        if event.key == "enter":
            return self._marked
        return next((choice for choice in self.choices if choice.key == event.key), None)

    def _mark(self, by: int) -> None:
        if self._marked:
            self._marked = self.choices[(self.choices.index(self._marked) + by) % len(self.choices)]
        else:
            self._marked = self.choices[0 if by > 0 else -1]
        self.show_keys()

    def on_click(self, event: events.Click) -> None:
        if self.ready and (index := event.style.meta.get("choice")) is not None:
            self.choose(self.choices[index])

    def choose(self, choice: Choice) -> None:
        if choice.prompt:
            self.ask(choice)
        else:
            self.close(Chosen(choice))

    def on_text_input_submitted(self, event: TextInput.Submitted) -> None:
        if self.asking:
            self.submitted(self.asking, event.text)

    def submitted(self, choice: Choice, text: str) -> None:
        if text.strip():
            self.close(Chosen(choice, text))

    def say(self, message: Content) -> None:
        """Show a receipt or an error above the keys."""
        self._message.display = self._message.display or bool(message)
        _update(self._message, message)

    def say_error(self, error: Exception) -> None:
        self.say(styled.line(str(error), styled.BAD))

    def close(self, chosen: Chosen | None = None) -> None:
        if self.app.screen is self:  # `dismiss` pops whichever screen is on top.
            self.dismiss(chosen)

    def _back(self) -> None:
        if self.asking and not self._start:
            self.say(Content())
            self.ask(None)
        else:
            self.close()

    def ask(self, choice: Choice | None) -> None:
        self.asking, self.entry.display = choice, choice is not None
        self.entry.placeholder = styled.text(choice.prompt if choice else "")
        self.set_focus(self.entry if choice else self.pager)
        self.fit_pager()
        self.show_keys()

    def show_keys(self) -> None:
        if self.asking:
            keys = [styled.key("enter", self.asking.label), styled.key("esc", "back")]
            _update(self._keys, styled.joined(keys))
        else:
            _update(self._keys, self.choices_line())

    def choices_line(self) -> Content:
        keys = [*map(self.choice_hint, self.choices), styled.key("esc", self.ESCAPE)]
        return styled.joined(keys, " ")

    def choice_hint(self, choice: Choice) -> Content:
        if not self.ready:
            return styled.text(f" {choice.key} {choice.label} ", styled.FAINT)
        key = styled.text(f" {choice.key} ", f"bold {styled.ACTIVE}")
        key += styled.text(f"{choice.label} ")
        click = Style.from_meta({"choice": self.choices.index(choice)})
        return (key.stylize("reverse") if choice is self._marked else key).stylize(click)


def _update(line: Static, text: Content) -> None:
    """Lay the screen out again only if the text may need another height."""
    fits = line.size.height == 1 and text.cell_length <= line.size.width
    line.update(text, layout=not fits)


class InputDialog(Dialog):
    """Asks for a line, which starts as `text`. It closes once `use` has taken the line."""

    def __init__(
        self,
        title: str,
        blocks: Sequence[Block],
        choice: Choice,
        use: Callable[[str], Awaitable[None]],
        text: str = "",
    ) -> None:
        super().__init__(title, blocks, [choice], choice)
        self._use, self._text = use, text

    def on_mount(self) -> None:
        self.entry.put(self._text)

    def submitted(self, choice: Choice, text: str) -> None:
        async def use() -> None:
            self.say(styled.text("Working…", styled.FAINT))
            await self._use(as_typed(text))
            self.close()

        act(self, use, self.say_error)
