"""The event loop's clock, for every time limit. It stands still while the process is suspended."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from harness.core.stopwatch import TICK_S, Stopwatch

T = TypeVar("T")


class _AwakeLoop(asyncio.SelectorEventLoop):
    """An event loop whose timers, and so every library's timeouts, go by a `Stopwatch`."""

    def __init__(self) -> None:
        self._stopwatch = Stopwatch()
        super().__init__()
        self._tick()

    def time(self) -> float:
        return self._stopwatch.elapsed()

    def _tick(self) -> None:
        self.call_later(TICK_S, self._tick)


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but time asleep counts towards no timeout."""
    with asyncio.Runner(loop_factory=_AwakeLoop) as runner:
        return runner.run(main)


def now() -> float:
    """The running event loop's time, in seconds."""
    return asyncio.get_running_loop().time()
