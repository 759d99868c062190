"""Keys take effect one at a time, in the order typed, however fast they come.

Textual routes each key as it arrives, while the one before may still be on its way to move the
focus, open a dialog or save a cell. Here a key waits until all of that is over.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.widget import Widget

from cockpit.tui.widgets.workers import attempt, show_error
from harness.core.text import count

Input = events.Key | events.Paste | events.MouseDown | events.MouseUp

STUCK_SECONDS = 2.0
_LOOK_SECONDS = 0.004


class OrderedApp(App[None]):
    """Hands each key, paste and click to `route` once the one before has had its effect."""

    def __init__(self, *, ansi_color: bool) -> None:
        super().__init__(ansi_color=ansi_color)
        self._typed_ahead: deque[Input] = deque()
        self._turn_began: float | None = None  # of the key that is having its effect now

    @property
    def keys_pending(self) -> bool:
        """Whether some key has yet to have its whole effect."""
        return self._turn_began is not None

    async def route(self, event: Input) -> None:
        await super().on_event(event)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, Input) or event.is_forwarded:
            await super().on_event(event)
        elif self._turn_began is None:
            self._typed_ahead.append(event)
            self._turn_began = time.monotonic()
            self.run_worker(self._take_turns())
        elif _is_ctrl_c(event) and time.monotonic() - self._turn_began > STUCK_SECONDS:
            self.drop_typed_ahead()
            await self.route(event)  # A person can always get out of work that hangs.
        else:
            self._typed_ahead.append(event)

    def drop_typed_ahead(self) -> None:
        if self._typed_ahead:
            dropped = count(len(self._typed_ahead), "key")
            self.notify(f"Left out {dropped} that you had typed ahead.", severity="warning")
            self._typed_ahead.clear()

    async def _take_turns(self) -> None:
        if is_acting(self.screen) or not self.screen.is_mounted:
            await self._settle(self._focus_path())
        while self._typed_ahead:
            self._turn_began, path = time.monotonic(), self._focus_path()
            await self.route(self._typed_ahead.popleft())
            await self._settle(path)
        self._turn_began = None

    def _focus_path(self) -> list[DOMNode]:
        """The nodes that a key bubbles through, from the focused widget up to the app."""
        return (self.focused or self.screen).ancestors_with_self

    async def _settle(self, path: list[DOMNode]) -> None:
        """Wait until a key sent along `path` has had its effect, wherever that takes the focus."""
        while True:
            for node in path:
                await _handled(node)  # the key
                await _handled(node)  # what the node posted in answer, such as `Submitted`
            if not is_acting(self.screen) and path == self._focus_path():
                return
            while is_acting(self.screen):
                await asyncio.sleep(_LOOK_SECONDS)
            path = self._focus_path()


def act(
    owner: Widget,
    work: Callable[[], Awaitable[object]],
    on_error: Callable[[Exception], object] | None = None,
) -> None:
    """Like `attempt`, for work that the next keys on this screen wait for.

    If it fails they are dropped, since they were meant for what it would have led to.
    """

    def failed(error: Exception) -> None:
        if on_error:
            on_error(error)
        else:
            show_error(owner, error)
        assert isinstance(owner.app, OrderedApp)
        owner.app.drop_typed_ahead()

    attempt(owner, work, failed, group=_group(owner))


def is_acting(widget: Widget) -> bool:
    """Whether keys on this widget's screen have to wait. Those in a dialog over it do not."""
    group = _group(widget)
    return any(worker.group == group and not worker.is_finished for worker in widget.workers)


def _group(widget: Widget) -> str:
    return f"keys of {id(widget.screen)}"


def _is_ctrl_c(event: Input) -> bool:
    return isinstance(event, events.Key) and event.key == "ctrl+c"


async def _handled(node: DOMNode) -> None:
    """Wait until a node has handled the messages that it has now, or is gone."""
    reached = asyncio.get_running_loop().create_future()
    # A lambda, since Textual inspects each callback's signature, which is slow for a built-in.
    if node.is_attached and node.call_later(lambda: reached.set_result(None)):
        gone = [node.task] if isinstance(node, Widget) else []  # The app outlives this wait.
        await asyncio.wait([reached, *gone], return_when=asyncio.FIRST_COMPLETED)
