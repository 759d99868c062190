"""The safe point: the only moment at which the plan, the settings or a pause may change."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import TypeVar

from harness.core.current import Current
from harness.core.plan import STOP_LEAVING_BATCHES
from harness.core.settings import Settings
from harness.core.states import Cause, Ending, Halt, Parked, Status
from harness.events import RunPaused, RunUnpaused
from harness.journal import audit, queue, runs
from harness.journal.database import Db
from harness.journal.queue import Instruction
from harness.journal.writer import Journal
from harness.steering.commit import Merger, SurveyHalted
from harness.steering.grammar import parse
from harness.steering.plansync import PlanSync

POLL_SECONDS = 0.025
T = TypeVar("T")


class SafePoint:
    """Takes in what clients have written to the journal, and updates `Current` with it.

    `open_requests` are the requests that had no answer at the last safe point. `barrier` is the
    lowest `--at N` still waiting; the schedule sets `reached` once that many steps have finished.
    """

    def __init__(
        self, journal: Journal, current: Current, plan_file: PlanSync, merger: Merger
    ) -> None:
        self._journal, self._current = journal, current
        self._plan_file, self._merger = plan_file, merger
        self._lock = asyncio.Lock()
        self._stored_settings = ""
        self._merging: Instruction | None = None
        self._only_stop_is_due = False
        self._is_held_for_review = False
        self.open_requests: frozenset[int] = frozenset()
        self.barrier: int | None = None
        self.reached = -1

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """Merge what has been asked for, and keep the plan still until the block ends."""
        async with self._lock:
            await self._take_in()
            yield

    async def checkpoint(self) -> None:
        """Pass a safe point inside a piece of work. Raise `Parked` if the run is to halt."""
        async with self.hold():
            if self._current.ending:
                raise Parked("the run is ending")
            if self._current.paused:
                raise Parked("the run is paused")

    async def meanwhile(self, work: Awaitable[T]) -> T:
        """Keep merging instructions during long work. Raise `Parked` if the plan has changed."""
        task, revision = asyncio.ensure_future(work), self._current.plan.revision
        try:
            while not task.done():
                await asyncio.wait([task], timeout=POLL_SECONDS)
                async with self.hold():
                    pass
        finally:
            task.cancel()
        if self._current.plan.revision != revision:
            raise Parked("the plan has changed")
        return task.result()

    def is_due(self, instruction: Instruction) -> bool:
        """Whether a queued instruction is to be merged now."""
        if self._only_stop_is_due and "stop" not in _verbs(instruction):
            return False
        return not instruction.at or instruction.at <= self.reached

    def halt_requested(self) -> bool:
        """Whether long work that cannot reach a safe point should give way.

        A merge gives way only to a later stop: a paused run is steered like any other.
        """
        queued = filter(self.is_due, self._journal.read_now(queue.queued))
        if self._merging:
            return any("stop" in _verbs(i) for i in queued if i.id > self._merging.id)
        return any(_verbs(instruction) & {"stop", "pause"} for instruction in queued)

    def halt(self, ending: Ending) -> None:
        """End the run early. A blocked run only pauses while a person is at the screen."""
        if ending.status == Status.BLOCKED and self._current.attended:
            self.pause(ending.reason, ending.cause)
        elif self._current.ending is None:
            self._current.ending = ending

    def pause(self, reason: str, cause: Cause | None = None) -> None:
        if not self._current.paused:
            self._current.paused = True
            self._journal.add(runs.set_status, Status.PAUSED, reason, cause)
            self._journal.emit(RunPaused(reason))
            self.refresh_plan_file()

    def refresh_plan_file(self) -> None:
        """Have the next safe point write plan.md again, with the latest steps' summaries."""
        self._plan_file.stale = True

    def unpause(self) -> None:
        if self._current.paused:
            self._current.paused = False
            self._journal.add(runs.set_status, Status.RUNNING)
            self._journal.add(self.end_review)
            self._journal.emit(RunUnpaused())

    def hold_for_unseen_steps(self) -> None:
        """Pause or end the run, if the plan has proposed steps that no person has been shown."""
        if self._current.ending or not self._journal.read_now(runs.has_unseen_steps):
            return
        self._is_held_for_review = True
        reason = "the model has proposed steps; read or edit them in plan.md, then resume"
        if self._current.attended:
            self.pause(reason, Cause.AWAITS_REVIEW)
        else:
            self.halt(Ending(Status.STOPPED, reason, Cause.AWAITS_REVIEW))

    def end_review(self, db: Db) -> None:
        """Record that the steps for which the run was held have been shown, and may now run."""
        if self._is_held_for_review:
            self._is_held_for_review = False
            runs.set_unseen_steps(db, False)

    async def _take_in(self) -> None:
        await self._plan_file.read()
        queued, self.open_requests, settings = self._journal.read_now(_written_by_clients)
        if settings != self._stored_settings:
            self._stored_settings = settings
            self._current.settings = Settings.from_json(settings)
        if any(map(self.is_due, queued)):
            for instruction in filter(self.is_due, queued):
                await self._apply(instruction)
            queued = self._journal.read_now(queue.queued)  # A sample queues its own end.
            self.reached = -1  # A redo lowers the count of finished steps.
        self.barrier = min((i.at for i in queued if i.at and i.at > self.reached), default=None)
        if self._plan_file.stale:
            await self._plan_file.write()

    async def _apply(self, instruction: Instruction) -> None:
        revision, self._merging = self._current.plan.revision, instruction
        try:
            control = await self._merger.merge(instruction, self.halt_requested)
        except SurveyHalted:
            self._only_stop_is_due = True  # Half a search would mislead, so it waits for `resume`.
            return
        except Halt as halt:  # The sources cannot be read for now, so this waits for `resume` too.
            self._only_stop_is_due = True
            self._current.ending = self._current.ending or halt.ending
            return
        finally:
            self._merging = None
        if self._current.plan.revision != revision:
            self._plan_file.stale = True
        match control:
            case "stop":
                if STOP_LEAVING_BATCHES not in (instruction.operations or ()):
                    self._current.cancels_batches = True
                self.halt(Ending(Status.STOPPED, "stopped at your request", Cause.TOLD_TO))
            case "pause":
                self.pause("paused at your request", Cause.TOLD_TO)
            case "review":
                self.hold_for_unseen_steps()
            case "resume":
                self.unpause()


def _verbs(instruction: Instruction) -> set[str]:
    return {op.verb for op in instruction.operations or parse(instruction.text)}


def _written_by_clients(db: Db) -> tuple[list[Instruction], frozenset[int], str]:
    return queue.queued(db), audit.open_ids(db), runs.stored_settings(db)
