"""Counting the time that the process is awake, without loading `asyncio`.

A process cannot see that it is being stopped, only that a long time has passed since it last
looked. So whoever waits looks often, and a long gap between two looks counts as a short one.
"""

import time

TICK_S = 0.1
_LONGEST_GAP_S = 0.25


class Stopwatch:
    """Counts the seconds that the process is awake. Read it at least once every `TICK_S`."""

    def __init__(self) -> None:
        self._elapsed, self._read_at = 0.0, time.monotonic()

    def elapsed(self) -> float:
        now = time.monotonic()
        self._elapsed += min(now - self._read_at, _LONGEST_GAP_S)
        self._read_at = now
        return self._elapsed
