"""A run's screen: it composes the panes, hands them each frame, and routes the keys."""

import asyncio
import os
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.screen import Screen
from textual.style import Style
from textual.widget import Widget

from cockpit.tui.changes import ChangesPane
from cockpit.tui.run import steering
from cockpit.tui.run.controls import STOP, Controls, Corrector
from cockpit.tui.run.feed import Feed, Frame
from cockpit.tui.run.followups import Followups
from cockpit.tui.run.logs import AuditPane, EventsPane
from cockpit.tui.run.plan import PlanPane
from cockpit.tui.run.report import ReportPane
from cockpit.tui.run.requests import Inbox
from cockpit.tui.run.status import HeaderBar, StatusBanner
from cockpit.tui.run.steering import InstructionEntered, SteeringPane
from cockpit.tui.screening import ScreeningScreen
from cockpit.tui.table.findings import FindingsPane
from cockpit.tui.table.pane import TablePane
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.small import Bordered, Hints
from cockpit.tui.widgets.workers import attempt, in_thread, show_error
from harness import CockpitError, Run, Snapshot, Status, UsageError
from harness.api.notifying import needs_somebody, news
from harness.api.screening import require_review
from harness.core.text import visible

Tab = EventsPane | ChangesPane | FindingsPane | TablePane | AuditPane | ReportPane

_FRAME_SECONDS = 0.15
_NARROW_COLUMNS = 100
_WIDE_TABS = ("changes", "table", "report")


@dataclass
class News(Message):
    """The run needs somebody or has ended. `summary` is one line, with no control character."""

    summary: str


class RunScreen(Screen[None]):
    AUTO_FOCUS = "SteeringBox"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "pane(1)", "panes", priority=True),
        Binding("shift+tab", "pane(-1)", show=False, priority=True),
        Binding("ctrl+t", "next_tab(1)", "next tab", priority=True),
        Binding("ctrl+o", "requests", show=False, priority=True),
        Binding("ctrl+p", "command('pause')", "pause", priority=True),
        Binding("ctrl+r", "command('resume')", show=False, priority=True),
        Binding("ctrl+y", "command('accept')", show=False, priority=True),
        Binding("ctrl+n", "command('reject')", show=False, priority=True),
        Binding("z", "zoom", "zoom"),
        Binding("escape", "steer", "steer"),
        Binding("q", "command('quit')", show=False),
        Binding("question_mark", "app.help", show=False),
        *(Binding(str(number + 1), f"tab({number})", show=False) for number in range(5)),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self.frame: Frame | None = None
        self._corrector = Corrector(self, run)
        self.plan, self.steering = PlanPane(run), SteeringPane(run)
        self.tabs = Tabs(run, self._corrector)
        self.inbox = Inbox(self, self.steering.box, self._do)
        self._header, self._banner = HeaderBar(), StatusBanner()
        self._body = Body(self.plan, self.tabs)
        self._controls = Controls(self, run)
        self._followups = Followups(self.steering.box, run, self._controls, self._corrector)
        self._leaving = False
        self._has_frame = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._body
        yield self._banner
        yield self.steering
        yield Hints()

    @property
    def is_current(self) -> bool:
        """False under an opaque screen, which Textual would repaint whenever this one changes."""
        if not super().is_current:
            return False
        return self.app.screen is self or self.app.screen.styles.background.a < 1

    def on_mount(self) -> None:
        attempt(self, self._watch, self._fail)
        act(self, self._has_frame.wait)

    async def _watch(self) -> None:
        with await in_thread(lambda: Run.open(self.run.folder.path)) as own:
            feed = Feed(own)
            while True:
                if frame := await in_thread(feed.next):
                    self._follow(frame)
                    self._has_frame.set()
                    await asyncio.sleep(_FRAME_SECONDS)

    def _fail(self, error: Exception) -> None:
        self.app.exit(return_code=1, message=Text(visible(str(error))))

    def _follow(self, frame: Frame) -> None:
        was, self.frame = self.frame.status if self.frame else None, frame
        for pane in (self._header, self.plan, self.tabs, self._banner, self.steering):
            pane.follow(frame)
        self.inbox.follow(frame.snapshot.approvals)
        state = "● needs you" if frame.snapshot.approvals else frame.status.replace("_", " ")
        self.title = f"{state} · {frame.plan.goal}"
        if frame.status != was:
            self._status_changed(was, frame.status)
            if was and _is_news(was, frame.snapshot):
                self.post_message(News(news(frame.snapshot)[1]))

    def _status_changed(self, was: Status | None, status: Status) -> None:
        self.refresh_bindings()
        if status.alive:
            if was and not was.alive and self.tabs.shown.id != "changes":
                self._select(0)
            if was and status == Status.PAUSED and self.inbox.quiet:
                self.app.bell()
        elif self._leaving:
            self.app.exit()
        elif was is None or was.alive:
            if was:
                self.app.bell()
            if status != Status.INTERRUPTED and self.tabs.shown.id == "events":
                self._select(-1)

    def _refused(self, typed: str, error: Exception) -> None:
        """Show the error, and put what was typed back in the box."""
        show_error(self, error)
        if not self.steering.box.text:
            self.steering.box.put(typed)

    def _do(self, change: Callable[[Run], object]) -> None:
        attempt(self, lambda: self._controls.do(change))

    def on_instruction_entered(self, message: InstructionEntered) -> None:
        """Keys wait for a command, which may open something. The rest leaves the box free."""
        text, refused = message.text, partial(self._refused, message.text)
        if steering.is_command(text):
            act(self, lambda: self._command(*steering.split_command(text)), refused)
        elif steering.is_followup(text):
            question = text[1:].strip()
            start = attempt if question else act
            start(self, lambda: self._followups.ask(question), refused)
        else:
            attempt(self, lambda: self._controls.do(lambda run: run.steer(text)), refused)

    def action_command(self, name: str) -> None:
        act(self, lambda: self._command(name, ""))

    async def _command(self, name: str, argument: str) -> None:
        controls = self._controls
        if name in ("resume", "accept", "reject", "quit"):
            await self._corrector.update_report()
        plain: dict[str, Callable[[Run], object]] = {
            "stop": Run.stop,
            "pause": Run.pause,
            "accept": Run.accept,
        }
        match name:
            case "unsteer":
                await controls.unsteer(argument)
            case "budget":
                await controls.budget(argument)
            case "export":
                await controls.export(argument)
            case "reject":
                await controls.reject(argument)
            case "spot-check":
                if not isinstance(pane := await self._show_results(), TablePane):
                    raise UsageError("a task has no table to spot-check")
                await pane.begin_spot_check(argument)
            case _ if name not in steering.COMMANDS:
                raise UsageError(f"there is no command /{name}; F1 lists them")
            case _ if argument:
                raise UsageError(f"/{name} takes nothing after it")
            case "resume":
                await controls.resume()
            case "failures":
                if redo := await controls.choose_failures():
                    self.action_steer()
                    self.steering.box.put(redo)
            case "review":
                await self._review()
            case "screen":
                await in_thread(lambda: require_review(self.run))
                await self.app.push_screen_wait(ScreeningScreen(self.run))
                self._corrector.report_is_outdated()
            case "help":
                await self.app.run_action("help")
            case "quit":
                await self._leave()
            case _:
                await controls.do(plain[name])

    async def _review(self) -> None:
        if isinstance(pane := await self._show_results(), TablePane):
            await pane.begin_review()

    async def _show_results(self) -> TablePane | ChangesPane:
        pane = self.tabs.results
        self._focus(self.tabs.shown)
        await self.action_tab(self.tabs.tabs.index(pane))
        return pane

    async def _leave(self) -> None:
        if not (self.frame and self.frame.status.alive):
            self.app.exit()
        elif (choice := await self._controls.leave()) is STOP and self.frame.status.alive:
            self._leaving = True
            self.notify("Finishing the steps in flight, then leaving.")
        elif choice:
            self.app.exit()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        status = self.frame.status if self.frame else None
        match action, parameters:
            case "command", ("pause",):
                return status in (Status.RUNNING, Status.WAITING)
            case "command", ("resume",):
                return status not in (Status.RUNNING, Status.WAITING)
            case "command", ("accept",):
                return status == Status.CANDIDATE_READY
            case "command", ("reject",):
                return status in (Status.CANDIDATE_READY, Status.BLOCKED)
            case "steer", _:
                return self.focused is not self.steering.box
            case "tab", (int(index),):
                return index < len(self.tabs.tabs)
            case _:
                return True

    def action_requests(self) -> None:
        if self.inbox.waiting:
            self.inbox.open(self.inbox.waiting[0])

    def action_pane(self, by: int) -> None:
        box = self.steering.box
        if by > 0 and self.focused is box and box.suggestion:
            box.insert(box.suggestion)
            return
        panes: list[Widget] = [box, self.plan, self.tabs.shown]
        place = panes.index(self.focused) if self.focused in panes else 0
        self._focus(panes[(place + by) % len(panes)])

    def action_steer(self) -> None:
        self._focus(self.steering.box)

    def action_begin_export(self) -> None:
        self.action_steer()
        if not self.steering.box.text:
            self.steering.box.put("/export table.xlsx")

    def _focus(self, pane: Widget) -> None:
        self._body.arrange_for(pane)
        self.set_focus(pane)

    def action_zoom(self) -> None:
        self._body.zoom()

    def _select(self, index: int) -> None:
        self.tabs.select(index)
        self._body.arrange_for(self.focused)

    async def action_tab(self, index: int) -> None:
        self._select(index)
        if self.focused is self.plan:
            self._focus(self.tabs.shown)
        try:
            await self.tabs.shown.fill()  # The next key may act on one of its rows.
        except (CockpitError, OSError) as error:
            show_error(self, error)

    async def action_next_tab(self, by: int) -> None:
        await self.action_tab(self.tabs.tabs.index(self.tabs.shown) + by)

    def action_page(self, by: int) -> None:
        self.tabs.shown.action_page(by)

    def action_edit_plan(self) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        # This has to block: while the editor has the terminal, nothing here may draw.
        with self.app.suspend():
            code = subprocess.call(f"{editor} {shlex.quote(str(self.run.folder.plan))}", shell=True)
        if code:
            show_error(self, f"{editor} ended with exit code {code}; $EDITOR names the editor")
        elif not (self.frame and self.frame.status.alive):
            self.notify("A change to the plan takes effect when the run resumes.")


def _is_news(was: Status, run: Snapshot) -> bool:
    if run.status == Status.PAUSED:
        return needs_somebody(run)
    return run.status == Status.WAITING or (was.alive and not run.status.alive)


class Tabs(Bordered):
    """The panes on the right, shown one at a time, with their names in the border."""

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
        shown = tab is self.shown
        style = f"bold underline {styled.ACTIVE}" if shown else f"not bold {styled.FAINT}"
        click = Style.from_meta({"@click": f"screen.tab({number})"})
        return styled.text(str(tab.id).capitalize(), style).stylize(click)


class Body(Horizontal):
    """The plan beside the tabs. One of them is hidden if the other needs the room."""

    def __init__(self, plan: PlanPane, tabs: Tabs) -> None:
        self._left = Bordered(plan, title="Plan", id="left")
        super().__init__(self._left, tabs)
        self._plan, self._tabs = plan, tabs
        self._zoomed = False

    def zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.arrange_for(self.screen.focused)

    def on_resize(self) -> None:
        self.arrange_for(self.screen.focused)

    def arrange_for(self, focused: Widget | None) -> None:
        in_plan = focused is self._plan
        cramped = self.app.size.width < _NARROW_COLUMNS and self._tabs.shown.id in _WIDE_TABS
        self._left.display = in_plan or not (self._zoomed or cramped)
        self._tabs.display = not (in_plan and self._zoomed)
