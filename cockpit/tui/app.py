"""The application: it picks the screen and the colours, and is the first to see every key."""

import os
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.theme import Theme

from cockpit.tui.help import Help
from cockpit.tui.run.requests import RequestDialog
from cockpit.tui.run.screen import News, RunScreen
from cockpit.tui.screening import ScreeningScreen
from cockpit.tui.table.source import SourceView
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.keyboard import Input, OrderedApp
from cockpit.tui.widgets.rows import Rows
from harness import Run
from harness.core.text import one_line, visible

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


def _theme(name: str, *, dark: bool, background: str, foreground: str, **colours: str) -> Theme:
    return Theme(
        name,
        dark=dark,
        background=background,
        surface=background,
        foreground=foreground,
        primary=colours["active"],
        success=colours["good"],
        warning=colours["wary"],
        error=colours["bad"],
        variables=colours,
    )


DARK = _theme(
    "dark",
    dark=True,
    background="#14171c",
    foreground="#d5dae2",
    faint="#8690a0",
    rule="#3a4250",
    band="#29313f",
    active="#6cb6ff",
    good="#74c990",
    wary="#e8bb62",
    bad="#f47f7f",
    human="#cba2f5",
)
LIGHT = _theme(
    "light",
    dark=False,
    background="#fbfbf9",
    foreground="#22272e",
    faint="#656d78",
    rule="#c3c8d0",
    band="#e1e8f2",
    active="#0b62c4",
    good="#1a7a3c",
    wary="#8f5f00",
    bad="#c4262e",
    human="#7b3fc4",
)
PLAIN = Theme(
    "plain",
    ansi=True,
    background="ansi_default",
    surface="ansi_default",
    foreground="ansi_default",
    primary="ansi_default",
    variables=dict.fromkeys(
        [*DARK.variables, "ansi-background", "ansi-foreground"], "ansi_default"
    ),
)


class Cockpit(OrderedApp):
    CSS_PATH = "cockpit.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c,ctrl+q", "leave", "leave", priority=True),
        Binding("f1", "help", "help", priority=True),
        Binding("f2", "other_theme", show=False, priority=True),
    ]

    def __init__(self, run: Run | None, only: ScreeningScreen | None = None) -> None:
        """With `only`, that is shown in place of the run's screen."""
        plain = "NO_COLOR" in os.environ
        super().__init__(ansi_color=plain)
        self.shown, self._only = run, only
        self.run_screen: RunScreen | None = None
        self.animation_level = "none"
        for theme in (DARK, LIGHT, PLAIN):
            self.register_theme(theme)
        light = os.environ.get("COCKPIT_THEME") == "light"
        self.theme = "plain" if plain else "light" if light else "dark"

    def on_mount(self) -> None:
        self._send(_SAVE_TITLE)
        if self._only:
            self.push_screen(self._only, lambda _: self.exit())
        elif self.shown:
            self._show(self.shown)
        else:
            from cockpit.tui.home import Home

            self.push_screen(Home(), self._show)

    def _show(self, run: Run | None) -> None:
        assert run
        self.shown, self.run_screen = run, RunScreen(run)
        self.push_screen(self.run_screen)
        self.watch(self.run_screen, "title", self._retitle)

    def _retitle(self, title: str | None) -> None:
        self._send(f"\x1b]2;{visible(one_line(title or 'cockpit', 80))}\x07")

    def on_news(self, news: News) -> None:
        # OSC 9 is what iTerm2, kitty, WezTerm, Ghostty and foot have in common. Some take a text
        # that starts with a number for a command, so the first word is ours.
        self._send(f"\x1b]9;cockpit: {news.summary}\x07")

    def on_unmount(self) -> None:
        self._send(_RESTORE_TITLE)

    def _send(self, sequence: str) -> None:
        # Textual has no call for a title or a notification, and only its driver may write.
        if self._driver:
            self._driver.write(sequence)

    async def route(self, event: Input) -> None:
        if isinstance(event, events.Key | events.Paste):
            if self.run_screen:
                self.run_screen.inbox.last_key = event.time
            if isinstance(rows := self.focused, Rows) and rows.type_into_search(event):
                return
            if isinstance(dialog := self.screen, Dialog) and dialog.intercept(event):
                if isinstance(dialog, RequestDialog) and dialog.closed_by_typing:
                    for key in dialog.keys_for_box:
                        await super().route(key)
                return
        await super().route(event)

    def action_leave(self) -> None:
        if isinstance(self.screen, SourceView | ScreeningScreen):
            self.screen.dismiss()
        elif self.run_screen:
            self.run_screen.action_command("quit")
        else:
            self.exit()

    def action_help(self) -> None:
        if isinstance(self.screen, ScreeningScreen):
            self.push_screen(Help(first="In screening"))
        elif not isinstance(self.screen, Dialog):
            self.push_screen(Help())
        elif isinstance(self.screen, Help):
            self.screen.close()

    def action_other_theme(self) -> None:
        self.theme = {"dark": "light", "light": "dark"}.get(self.theme, self.theme)
