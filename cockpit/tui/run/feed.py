"""Watches a run's database, and makes of each change one frame for the panes to draw."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from textual.widget import Widget
from textual.worker import Worker

from harness import CockpitError, Run, Snapshot, Status, Step, StepState
from harness import events as ev
from harness.core.plan import Plan
from harness.core.text import visible

POLL_SECONDS = 0.1
BATCH = 500  # After more events than this, reading all steps again is the shorter way.

_STEP_CHANGES = (ev.StepStarted, ev.StepResumed, ev.StepParked, ev.StepFinished)
_PLAN_CHANGES = (ev.SteeringApplied, ev.RunStarted, ev.RunFinished)


@dataclass(frozen=True, slots=True)
class Frame:
    """A run's state, and the events since the last frame. `due` counts steps with work left."""

    snapshot: Snapshot
    plan: Plan
    steps: Sequence[Step]
    events: Sequence[ev.Event]
    due: int
    seconds_a_step: float | None

    @property
    def status(self) -> Status:
        return self.snapshot.status

    def has(self, *kinds: type[ev.Event]) -> bool:
        return any(isinstance(event, kinds) for event in self.events)


class Feed:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._last: Frame | None = None
        self._steps: dict[str, Step] = {}
        self._due: set[str] = set()
        self._finishes: deque[datetime] = deque(maxlen=200)

    def next(self) -> Frame | None:
        """Block until the run has changed, or for a second."""
        if self._last:
            self._wait(self._last.snapshot)
        snapshot = self._run.status(steps=False)
        if self._last and snapshot == self._last.snapshot:
            return None
        self._last = self._frame(snapshot, self._last)
        return self._last

    def _wait(self, seen: Snapshot) -> None:
        for _ in range(round(1 / POLL_SECONDS)):
            time.sleep(POLL_SECONDS)
            if self._run.events(seen.seq, 1):
                return

    def _frame(self, snapshot: Snapshot, last: Frame | None) -> Frame:
        after = max(last.snapshot.seq if last else 0, snapshot.seq - BATCH)
        events = self._run.events(after, snapshot.seq - after)
        if (
            last is None
            or len(events) == BATCH
            or snapshot.status.alive != last.status.alive
            or any(isinstance(event, _PLAN_CHANGES) for event in events)
        ):
            plan, steps = self._run.plan(), self._run.status().steps
            self._steps, self._due = {}, set()
            self._keep(steps)
        else:
            plan, steps = last.plan, self._updated_steps(events) or last.steps
        self._record_finishes(events)
        due = len(self._due | snapshot.outstanding.keys())
        return Frame(snapshot, plan, steps, events, due, self._seconds_a_step())

    def _keep(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._steps[step.id] = step
            if step.state in (StepState.PENDING, StepState.RUNNING) or step.redo is not None:
                self._due.add(step.id)
            else:
                self._due.discard(step.id)

    def _updated_steps(self, events: Sequence[ev.Event]) -> list[Step]:
        """The steps in working order, reading only those that the events name; or none."""
        touched = {e.step for e in events if e.step and isinstance(e, _STEP_CHANGES)}
        if not touched:
            return []
        self._keep(filter(None, map(self._run.step, touched)))
        return sorted(self._steps.values(), key=lambda step: not step.attempts)

    def _record_finishes(self, events: Sequence[ev.Event]) -> None:
        for event in events:
            if isinstance(event, ev.RunStarted | ev.RunUnpaused):
                self._finishes.clear()
            elif isinstance(event, ev.StepFinished):
                self._finishes.append(datetime.fromisoformat(event.time))

    def _seconds_a_step(self) -> float | None:
        if len(self._finishes) < 3:
            return None
        return (self._finishes[-1] - self._finishes[0]).total_seconds() / (len(self._finishes) - 1)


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


def spawn(owner: Widget, work: Callable[[], Coroutine[None, None, None]]) -> Worker[None]:
    """Do `work` for as long as its owner is on the screen."""
    return owner.run_worker(work)


def attempt(owner: Widget, work: Callable[[], Awaitable[object]]) -> None:
    """Do `work` in a worker, and show its error if it is refused."""

    async def guarded() -> None:
        try:
            await work()
        except (CockpitError, OSError) as error:
            show_error(owner, error)

    spawn(owner, guarded)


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
        self._wanted = self._busy = False
        self._has_run = asyncio.Event()

    def ask(self) -> None:
        self._wanted = True
        if not self._busy:
            self._busy = True
            spawn(self._owner, self._serve)

    async def first_load(self) -> None:
        """Return once `load` has run at least once."""
        if not self._has_run.is_set():
            self.ask()
            await self._has_run.wait()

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
        self._busy = False


def show_error(widget: Widget, error: object) -> None:
    widget.notify(visible(str(error)), severity="error", markup=False)
