"""Waiting for a model or an agent that is down or at its usage limit, within `--max-wait`.

A step waits where it is, and so keeps its turns, its retries and its agent's session. What is
stored of a wait is only shown: after a kill, the next loop simply tries again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.core import system
from harness.core.current import Current
from harness.core.states import Cause, Ending, Halt, Parked, Status, Wait
from harness.core.text import clock_time
from harness.events import RunWaitEnded, RunWaiting
from harness.journal import runs
from harness.journal.database import iso_time
from harness.journal.writer import Journal

SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 300.0  # seconds between tries
_POLL_SECONDS = 0.1


def growing_pause(waited: float, shortest: float, longest: float) -> float:
    """A quarter of the time waited so far, so that a short wait is not overslept by much."""
    return min(max(waited / 4, shortest), longest)


@dataclass(frozen=True, slots=True)
class Outage:
    """A refusal that time will cure. `resets_in` is the seconds until then, if it says."""

    name: str
    cause: Cause
    reason: str
    resets_in: float | None = None

    def halt(self, why: str) -> Halt:
        """The end of a run that waits no longer."""
        return Halt(Ending(Status.BLOCKED, f"{self.name}: {self.reason}; {why}", self.cause))


class Waiting:
    """The run's one wait, which all steps share. It lasts from a first refusal until `end`.

    `checkpoint` passes a safe point, and raises `Parked` if the run is paused or ending.
    """

    def __init__(
        self, journal: Journal, current: Current, checkpoint: Callable[[], Awaitable[None]]
    ) -> None:
        self._journal, self._current, self._checkpoint = journal, current, checkpoint
        self._since: float | None = None
        self._waiters = 0

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Keep the wait on show from one `pause` to the next, and take it down afterwards."""
        self._waiters += 1
        try:
            yield
        finally:
            self._waiters -= 1
            if not self._waiters:
                self._journal.add(runs.set_wait, None)

    async def pause(self, outage: Outage) -> None:
        """Return when it is time to try again. Raise `Halt` if that is past `--max-wait`.

        Raise `Parked` as soon as the run is steered, since the work may then be another.
        """
        is_new = self._since is None
        waited = 0 if self._since is None else system.now() - self._since
        left, stated = self._current.max_wait - waited, outage.resets_in or 0
        if left <= stated:
            raise self._give_up(outage)
        self._since = system.now() - waited
        growing = min(growing_pause(waited, SHORTEST_PAUSE, LONGEST_PAUSE), left)
        until = time.time() + max(stated, growing)  # A reset comes nearer while the machine sleeps.
        wait = Wait(outage.name, outage.cause, outage.reason, iso_time(until), stated >= growing)
        if is_new:
            resets_at = wait.until if wait.is_reset else None
            self._journal.emit(RunWaiting(wait.waits_for, wait.cause, wait.reason, resets_at))
        with self.shown():
            await self._journal.write(runs.set_wait, wait)
            await self._sleep(until, outage)

    def end(self, name: str) -> None:
        """Note that real work has been answered. That ends the wait, unless others still wait."""
        if self._since is not None and not self._waiters:
            self._since = None
            self._journal.emit(RunWaitEnded(name))

    async def _sleep(self, until: float, outage: Outage) -> None:
        revision, settings = self._current.plan.revision, self._current.settings
        while (left := until - time.time()) > 0:
            try:
                await self._checkpoint()
            except Parked:
                self._since = None  # Time spent paused is no part of a wait.
                raise
            if self._current.plan.revision != revision or self._current.settings is not settings:
                raise Parked(f"it was waiting for {outage.name}")
            await asyncio.sleep(min(left, _POLL_SECONDS))

    def _give_up(self, outage: Outage) -> Halt:
        if self._current.attended:
            self._since = None  # The run only pauses, and `resume` begins a new wait.
        if outage.resets_in:
            reset = clock_time(iso_time(time.time() + outage.resets_in))
            return outage.halt(f"resume at {reset}, when it resets, or with a longer --max-wait")
        return outage.halt(f"--max-wait ({self._current.max_wait:g} s) is over; resume tries again")
