"""Work in the background, so that a slow read or change of a run never holds up a key."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from textual.widget import Widget
from textual.worker import Worker

from harness import CockpitError, Run
from harness.core.text import visible

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a daemon thread, which unlike `asyncio.to_thread` never delays exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def read_run(run: Run, read: Callable[[Run], T]) -> T:
    """Call `read` in a thread with its own connection, so that a slow read blocks no other."""

    def open_and_read() -> T:
        with Run.open(run.folder.path) as own:
            return read(own)

    return await in_thread(open_and_read)


def attempt(
    owner: Widget,
    work: Callable[[], Awaitable[object]],
    on_error: Callable[[Exception], object] | None = None,
    group: str = "default",
) -> Worker[None]:
    """Do `work` while its owner is on the screen. An error goes to `on_error`, or else is shown."""

    async def guarded() -> None:
        try:
            await work()
        except (CockpitError, OSError) as error:
            if on_error:
                on_error(error)
            else:
                show_error(owner, error)

    return owner.run_worker(guarded, group=group)


class Reloader:
    """Runs `load` when asked, never twice at once; what is asked meanwhile makes one more run.

    Before a load it awaits `wait`. After one it rests for `rest` times as long, which bounds its
    share of the processor.
    """

    def __init__(
        self,
        owner: Widget,
        load: Callable[[], Awaitable[None]],
        rest: float = 0,
        wait: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._owner, self._load, self._rest, self._wait = owner, load, rest, wait
        self._wanted = False
        self._has_run, self._idle = asyncio.Event(), asyncio.Event()
        self._idle.set()

    def ask(self) -> None:
        self._wanted = True
        if self._idle.is_set():
            self._idle.clear()
            attempt(self._owner, self._serve)

    async def first_load(self) -> None:
        """Return once `load` has run at least once."""
        if not self._has_run.is_set():
            self.ask()
            await self._has_run.wait()

    async def caught_up(self) -> None:
        """Return once no load is running or wanted."""
        await self._idle.wait()

    async def _serve(self) -> None:
        while self._wanted:
            if self._wait:
                await self._wait()
            self._wanted, began = False, time.monotonic()
            try:
                await self._load()
            except (CockpitError, OSError) as error:
                show_error(self._owner, error)
            finally:
                self._has_run.set()
            await asyncio.sleep((time.monotonic() - began) * self._rest)
        self._idle.set()


def show_error(widget: Widget, error: object) -> None:
    widget.notify(visible(str(error)), severity="error", markup=False)


class LoadsWhenShown:
    """A mixin for a tab's pane, which has its `_loading` run each time that the tab opens."""

    _loading: Reloader

    async def fill(self) -> None:
        await self._loading.first_load()

    def on_show(self) -> None:
        self._loading.ask()
