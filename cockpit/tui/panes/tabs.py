"""The right-hand pane: one of its tabs at a time, with their names in its border."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.style import Style

from cockpit.tui import styled
from cockpit.tui.corrector import Corrector
from cockpit.tui.feed import Frame
from cockpit.tui.panes.audit import AuditPane
from cockpit.tui.panes.changes import ChangesPane
from cockpit.tui.panes.events import EventsPane
from cockpit.tui.panes.findings import FindingsPane
from cockpit.tui.panes.report import ReportPane
from cockpit.tui.panes.table import TablePane
from cockpit.tui.widgets.bordered import Bordered
from harness import Run

Tab = EventsPane | ChangesPane | FindingsPane | TablePane | AuditPane | ReportPane


class Tabs(Bordered):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "screen.next_tab(-1)", show=False),
        Binding("right,l", "screen.next_tab(1)", "tabs", key_display="←→"),
    ]

    def __init__(self, run: Run, corrector: Corrector) -> None:
        super().__init__()
        self.results: TablePane | ChangesPane  # what there is to review
        results: list[Tab]
        if run.job == "research":
            self.results = TablePane(run, corrector, "table")
            results = [FindingsPane(run, "findings"), self.results]
        else:
            self.results = ChangesPane(run, corrector, "changes")
            results = [self.results]
        self.tabs: list[Tab] = [
            EventsPane(run, "events"),
            *results,
            AuditPane(run, "audit"),
            ReportPane(run, "report"),
        ]
        self.shown = self.tabs[0]

    def compose(self) -> ComposeResult:
        for tab in self.tabs:
            yield tab
            if isinstance(tab, ChangesPane):
                yield tab.diff

    def on_mount(self) -> None:
        self.select(0)

    def follow(self, frame: Frame) -> None:
        for tab in self.tabs:
            tab.follow(frame)

    def select(self, index: int) -> None:
        had_focus, self.shown = self.screen.focused is self.shown, self.tabs[index % len(self.tabs)]
        self.shown.display = True
        if had_focus:
            self.screen.set_focus(self.shown)
        for tab in self.tabs:
            tab.display = tab is self.shown
            if isinstance(tab, ChangesPane):
                tab.diff.display = tab.display
        names = (self._name_of(number, tab) for number, tab in enumerate(self.tabs))
        self.border_title = styled.text(" │ ", "$rule").join(names)
        self.caption(self.shown.caption)

    def _name_of(self, number: int, tab: Tab) -> Content:
        style = (
            f"bold underline {styled.ACTIVE}" if tab is self.shown else f"not bold {styled.FAINT}"
        )
        click = Style.from_meta({"@click": f"screen.tab({number})"})
        return styled.text(str(tab.id).capitalize(), style).stylize(click)
