"""Watches a run's database, and makes of each change one frame for the panes to draw."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from harness import Run, Snapshot, Status, Step, StepState
from harness import events as ev
from harness.core.plan import Plan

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
    """Makes the frames. It keeps the steps, and reads again only those that have changed."""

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
