"""Which step starts next, which are in flight or parked, and whether any work is left."""

import asyncio
import time
from collections import deque

from harness.core import system
from harness.core.current import Current
from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.plan import Plan, fold_until
from harness.core.states import Cause, Ending, Halt, InBatch, Outcome, Parked, Status, StepState
from harness.core.text import count, first_few, one_line
from harness.engine.job import Job
from harness.engine.notes import write_note
from harness.engine.safepoint import POLL_SECONDS, SafePoint
from harness.journal import attempts, queue, steps
from harness.journal.attempts import Attempt
from harness.journal.batches import readings
from harness.journal.database import Db, JournalError
from harness.journal.steps import Step
from harness.journal.task import turns
from harness.journal.writer import Journal
from harness.models.batches.batching import Batches

# Steps that start together go through each stage together. Hundreds would all call the model at one
# moment and then all wait, so that the server and the loop took turns at being idle.
_MAX_STARTS_PER_TICK = 8
_MAX_REQUESTS_NAMED = 20
_BATCH_POLL_SECONDS = 0.25  # Between safe points, in the hours when there are only batches.


class Schedule:
    """Starts the steps that are due, in plan order, and keeps track of them until they end."""

    def __init__(
        self,
        job: Job,
        journal: Journal,
        current: Current,
        safe_point: SafePoint,
        batches: Batches,
        folder: RunFolder,
    ) -> None:
        self._job, self._journal, self._current = job, journal, current
        self._safe_point, self._batches, self._folder = safe_point, batches, folder
        self._batched_under: dict[str, Plan] = {}
        self._due: deque[Step] = deque()
        self._due_at_revision: int | None = None
        self._in_flight: dict[asyncio.Task[Parked | None], Attempt] = {}
        self._parked: dict[str, int | None] = {}  # Each with the request that it waits for.
        self._started = 0
        self._ended_since_reload = False
        self._rest_until = 0.0
        self._prepared = False
        self._preparing_awaits: int | None = None
        self._settings = current.settings

    async def prepare(self) -> None:
        """Have the job prepare, if it has not, and if nothing stands in its way."""
        if self._prepared or self._current.halted:
            return
        if self._preparing_awaits in self._safe_point.open_requests:
            return
        try:
            await self._job.prepare()
        except Parked as parked:
            self._preparing_awaits = parked.request
        except Halt as halt:
            self._safe_point.halt(halt.ending)
        else:
            self._prepared = True
            self._preparing_awaits = self._due_at_revision = None
        await self._journal.commit()

    async def start_due(self) -> None:
        """Fill the free places, in plan order. Only to be called at a safe point."""
        woken = self._wake()  # First, since a request made just now is not yet known as open.
        self._collect_ended()
        try:
            self._batches.advance(self._safe_point.open_requests)
        except Halt as halt:
            self._safe_point.halt(halt.ending)
        woken |= self._batches.take_news()
        # The plan may have given a step more to do while it was in flight.
        drained = self._ended_since_reload and not (self._due or self._in_flight)
        if self._due_at_revision != self._current.plan.revision:
            self._journal.read_now(self._cancel_skipped)
        if woken or drained or self._due_at_revision != self._current.plan.revision:
            await self._reload()
        for _ in range(len(self._due) if self._current.settings.pace else _MAX_STARTS_PER_TICK):
            if not self._ready:
                break
            self._start(self._due.popleft())

    @property
    def busy(self) -> bool:
        """Whether there is something to wait for, before the run may end."""
        if self._in_flight or self._batches.busy or self._may_start():
            return True
        if self._current.ending:
            return False
        unprepared = not self._prepared and not self._requests
        unpaused = None in self._parked.values()  # Parked by a pause that is already over.
        held = self._current.paused or self._waiting or self._at_barrier
        return held or unprepared or unpaused

    async def wait(self) -> None:
        """Return when a step has ended, or it is time to look for instructions again."""
        if self._in_flight and self._ready:
            await asyncio.sleep(0)
        elif self._in_flight:
            await asyncio.wait(
                self._in_flight, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            self._collect_ended()
        elif self._batches.busy and not self._may_start():
            self._batches.end_wave()
            await self._batches.wait(_BATCH_POLL_SECONDS)
        elif self._at_barrier and not self._waiting and not self._current.paused:
            self._safe_point.reached = self._started
        else:
            await self._journal.commit()
            await asyncio.sleep(POLL_SECONDS)
        await self._journal.commit()

    @property
    def early_ending(self) -> Ending | None:
        """Why the run ends with work left, if it does."""
        if self._prepared and not (self._due or self._parked or self._batches.held):
            return None
        ids = first_few(list(map(str, self._requests)), _MAX_REQUESTS_NAMED)
        left_open = f"{count(len(self._requests), 'request')} left open for a person: {ids}"
        return self._current.ending or Ending(Status.BLOCKED, left_open, Cause.REQUESTS_OPEN)

    async def abandon(self) -> None:
        """Cancel the steps in flight."""
        await system.cancel(*self._in_flight)

    @property
    def _requests(self) -> list[int]:
        awaited = {*self._parked.values(), self._preparing_awaits, *self._batches.requests}
        return sorted(filter(None, awaited))

    @property
    def _waiting(self) -> bool:
        return self._current.policy == "wait" and bool(self._requests)

    @property
    def _at_barrier(self) -> bool:
        barrier = self._safe_point.barrier
        return barrier is not None and self._started >= barrier

    @property
    def _ready(self) -> bool:
        return self._may_start() and time.monotonic() >= self._rest_until

    def _may_start(self) -> bool:
        in_flight = len(self._in_flight)
        if not self._due or in_flight >= (self._current.settings.jobs or self._job.jobs):
            return False
        step = self._due[0]
        if self._current.halted:
            return step.begun and step.id in self._batches.arrived
        has_room = self._prepared and self._batches.has_room(in_flight)
        return has_room and (step.begun or not self._at_barrier)

    def _start(self, step: Step) -> None:
        if not step.begun:
            self._started += 1
        number = step.attempts if step.begun else step.attempts + 1
        self._batches.arrived.discard(step.id)
        plan = self._batched_under.get(step.id, self._current.plan)
        attempt = Attempt(step, number, plan, self._current.settings)
        self._journal.add(attempts.begin, attempt)
        self._in_flight[asyncio.create_task(self._carry_out(attempt))] = attempt

    def _cancel_skipped(self, db: Db) -> None:
        """Cancel what a skip has ended. The caller holds the safe point, so no step is merging."""
        for task, attempt in self._in_flight.items():
            if _is_cancelled(db, attempt) and not task.cancelling():
                task.cancel()

    def _collect_ended(self) -> None:
        for task in [task for task in self._in_flight if task.done()]:
            step = self._in_flight.pop(task).step.id
            if task.cancelling():
                self._journal.add(turns.withdraw_requests, step)
                self._due_at_revision = None  # It may have been unskipped already.
            parked = None if task.cancelled() else task.result()
            if parked and not isinstance(parked, InBatch):
                self._parked[step] = parked.request
            self._ended_since_reload = True
            self._rest_until = time.monotonic() + self._current.settings.pace

    def _wake(self) -> bool:
        """Release the parked steps that may be able to go on, and say whether there were any."""
        unanswered = self._safe_point.open_requests
        if self._current.settings is not self._settings:  # A new grant may answer any request.
            self._settings = self._current.settings
            self._preparing_awaits, unanswered = None, frozenset()
            self._due_at_revision = None  # Other criteria may have brought steps back.
        woken = [step for step, request in self._parked.items() if request not in unanswered]
        for step in woken:
            del self._parked[step]
        return bool(woken)

    async def _reload(self) -> None:
        """Read from the journal which steps are due. Those that have begun go first."""
        plan = self._current.plan
        self._due_at_revision, self._ended_since_reload = plan.revision, False
        await self._journal.commit()
        due = await self._journal.read(steps.due, plan)
        self._started = await self._journal.read(steps.progress, due.values())
        self._parked = {step: request for step, request in self._parked.items() if step in due}
        in_flight = (attempt.step.id for attempt in self._in_flight.values())
        for step in (*in_flight, *self._parked, *self._batches.held):
            due.pop(step, None)
        self._batched_under = await self._journal.read(_plans_of_batched, plan)
        arrived = self._batches.arrived
        self._due = deque(sorted(due.values(), key=lambda s: (not s.begun, s.id not in arrived)))

    async def _carry_out(self, attempt: Attempt) -> Parked | None:
        """Have the job do a step, and record how it ended. Return why it is parked, if it is."""
        try:
            outcome = await self._job.work(attempt)
        except Parked as parked:
            self._journal.add(_park, attempt, str(parked))
            return parked
        except Halt as halt:
            self._journal.add(_park, attempt, str(halt))
            self._safe_point.halt(halt.ending)
            return Parked(str(halt))
        except JournalError:
            raise
        except Exception as error:  # One step's fault must not cost the hours of the others.
            kind = "" if isinstance(error, CockpitError) else f"{type(error).__name__}: "
            outcome = Outcome(StepState.FAILED, one_line(f"{kind}{error}", 300))
        if await self._journal.write(_finish, attempt, outcome) and outcome.note:
            write_note(self._folder, attempt.step.id, outcome.note.text)
        return None


def _plans_of_batched(db: Db, latest: Plan) -> dict[str, Plan]:
    """The plan under which each step's reading was sent in a batch.

    Such a step is as good as in flight, so it ends under that plan, with the reply that is paid
    for. A question that was asked meanwhile is then outstanding, as for any finished step.
    """
    numbers = {sent.step: sent.revision for sent in readings(db)}
    plans = {latest.revision: latest}
    for number in set(numbers.values()) - plans.keys():
        plans[number] = fold_until(queue.revisions(db), number)
    return {step: plans[number] for step, number in numbers.items()}


def _is_cancelled(db: Db, attempt: Attempt) -> bool:
    return attempt.isolated and attempts.is_cancelled(db, attempt.step.id, attempt.number)


def _park(db: Db, attempt: Attempt, reason: str) -> None:
    if _is_cancelled(db, attempt):
        turns.withdraw_requests(db, attempt.step.id)
    else:
        attempts.park(db, attempt.step.id, reason)


def _finish(db: Db, attempt: Attempt, outcome: Outcome) -> bool:
    """Record the outcome, unless a skip came first. Say whether it was recorded."""
    if _is_cancelled(db, attempt):
        return False
    attempts.finish(db, attempt, outcome)
    return True
