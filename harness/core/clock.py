"""The clock of every time limit. It stands still while the process is suspended.

A process cannot see that it is being stopped, only that a long time has passed since it last
looked. So whoever waits looks often, and a long gap between two looks counts as a short one.
"""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

TICK_S = 0.1
_LONGEST_GAP_S = 0.25

T = TypeVar("T")


class Stopwatch:
    """Counts the seconds that the process is awake. Read it at least once every `TICK_S`."""

    def __init__(self) -> None:
        self._elapsed, self._read_at = 0.0, time.monotonic()

    def elapsed(self) -> float:
        now = time.monotonic()
        self._elapsed += min(now - self._read_at, _LONGEST_GAP_S)
        self._read_at = now
        return self._elapsed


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
