"""The plan and the tabs side by side, or one of them alone where the room is better spent so."""

from textual.containers import Horizontal
from textual.widget import Widget

from cockpit.tui.panes.plan import PlanPane
from cockpit.tui.panes.tabs import Tabs
from cockpit.tui.widgets.bordered import Bordered

_NARROW = 100
_WIDE_TABS = ("changes", "table", "report")


class Body(Horizontal):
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
        cramped = self.app.size.width < _NARROW and self._tabs.shown.id in _WIDE_TABS
        self._left.display = in_plan or not (self._zoomed or cramped)
        self._tabs.display = not (in_plan and self._zoomed)
