"""`--batch`: gathering the steps' calls into waves, and holding each step until its batch is back.

A call is reserved and passes the gate like any other, and then joins the next batch while its step
parks. A `Collector` stores the reply under the call's key, where the step finds it when it is taken
up again. No prompt is kept once it is sent: a step whose call got no reply simply makes it again.
"""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.core import system
from harness.core.current import Current
from harness.core.settings import Settings
from harness.core.states import InBatch, Parked
from harness.gate.effects import Call
from harness.gate.gate import Action, Gate
from harness.journal import batches
from harness.journal.batches import Batch, BatchedCall
from harness.journal.database import now
from harness.journal.writer import Journal
from harness.models.batches.collector import (
    MAX_MISSES,
    Collected,
    Collector,
    blocked,
    endpoint_of,
    pause_after,
)
from harness.models.config import Endpoint, client_problem
from harness.models.ledger import Ledger, PaidReplies
from harness.models.messages import Fault, FaultKind, ModelError, ModelRequest
from harness.models.server import Reasoning

if TYPE_CHECKING:
    from harness.models.batches.batch_service import BatchService, Line

FIRST_WAVE, LARGEST_WAVE = 20, 10_000  # steps that are out at once
MAX_BYTES = 8 * 2**20  # of one batch, which is in memory several times over while it is made
# Each reply adds this many steps to the wave: fewer once the account's queue has been full.
_GROWTH, _CAREFUL_GROWTH = 4.0, 0.25
_NO_BATCH = "resume tries again, and resume --no-batch makes ordinary calls"


@dataclass(slots=True)
class _Draft:
    """The calls of the next batch. Nothing is lost if it is dropped, since none has been sent."""

    settings: Settings
    calls: list[BatchedCall] = field(default_factory=list)
    lines: list["Line"] = field(default_factory=list)
    size: int = 0


class Batches:
    """The run's batches, as a `Caller` fills them and as the schedule waits for them.

    `held` are the steps that wait, for a call of their own or behind others'. `arrived` are those
    whose batch is back. They count as in flight: a run that is halted still lets them finish.
    """

    def __init__(
        self, journal: Journal, current: Current, gate: Gate, ledger: Ledger, replies: PaidReplies
    ) -> None:
        self._journal, self._current, self._gate = journal, current, gate
        self._ledger, self._replies = ledger, replies
        self.held: set[str] = set()
        self.arrived: set[str] = set()
        self._behind: set[str] = set()  # The held steps that have no call of their own.
        self._keys: set[str] = set()  # of the calls that are out or in the draft
        self._draft: _Draft | None = None
        self._out: dict[str, list[BatchedCall]] = {}  # by the tag of their batch, as are these:
        self._collectors: dict[str, asyncio.Task[None]] = {}
        self._requests: dict[str, int] = {}
        self._services: dict[Endpoint, BatchService] = {}
        self._connecting, self._stopping = asyncio.Lock(), asyncio.Event()
        self._wave, self._growth = float(FIRST_WAVE), _GROWTH
        self._making = self._ordinary_in_a_row = 0
        self._has_recovered = self._has_news = self._is_budget_taken = False
        self._refused_since: float | None = None
        self._quiet_until = 0.0
        self._last_seen: object = None

    # For a caller

    def takes(self, step: str, key: str) -> bool:
        """Whether the call is to go in a batch. Raises `InBatch` if its step must wait instead."""
        is_wanted = self._current.settings.batch
        if not (is_wanted or self._has_recovered or self._services):
            return False
        if key in self._keys or self._current.halted:
            raise self._hold_behind(step)
        misses, is_abandoned = self._journal.read_now(lambda db: batches.misses(db, key))
        if is_abandoned:
            raise ModelError("its batch was abandoned")
        return is_wanted and misses < MAX_MISSES

    async def add(
        self,
        settings: Settings,
        call: BatchedCall,
        request: ModelRequest,
        reasoning: Reasoning,
        *,
        native: bool,
    ) -> InBatch:
        """Put an admitted call into the next batch, and return what parks its step."""
        try:
            service = await self._service(Endpoint.of(settings))
            line = await service.encode(str(call.id), request, reasoning, native=native)
        except BaseException:
            self._ledger.release(self._ledger.held[call.id])
            raise
        if draft := self._draft:
            is_full = draft.size + line.size > min(service.max_bytes or MAX_BYTES, MAX_BYTES)
            if is_full or len(draft.calls) == service.max_requests or draft.settings != settings:
                self._send(draft)
        draft = self._draft = self._draft or _Draft(settings)
        draft.calls.append(call)
        draft.lines.append(line)
        draft.size += line.size
        self._hold([call])
        return InBatch("its call goes in a batch")

    def hold_for_budget(self, step: str) -> InBatch:
        """End the wave, since it has reserved the budget. Return what parks the step."""
        self._is_budget_taken = True
        return self._hold_behind(step)

    # For the schedule

    async def recover(self) -> None:
        """Take over the batches that an earlier process has left out."""
        journal = self._journal
        for call in await journal.read(batches.unanswered, None):
            self._ledger.release(self._ledger.held[call.id])
        await journal.write(batches.take_back_unsent)
        for batch in await journal.read(batches.out):
            self._out[batch.tag] = await journal.read(batches.unanswered, batch.tag)
            self._hold(self._out[batch.tag])
        self.arrived = {sent.step for sent in await journal.read(batches.readings)} - self.held
        self._has_recovered = bool(self.held or self.arrived)
        self._grow(await journal.read(batches.count_answered))

    def advance(self, open_requests: frozenset[int]) -> None:
        """Follow what has changed, at a safe point. Raises `Halt` if a collector has."""
        current = self._current
        if current.cancels_batches:
            self._stopping.set()
        for tag in [tag for tag, task in self._collectors.items() if task.done()]:
            if not (task := self._collectors.pop(tag)).cancelled():
                task.result()
        seen = current.plan.revision, current.settings, current.paused, current.ending
        has_changed, self._last_seen = seen != self._last_seen, seen
        if has_changed or current.halted:
            self._drop_draft()  # Its steps make their calls anew, as things then stand.
        if has_changed:
            self._release([])
        if current.ending and not self._stopping.is_set():
            if not self._making:
                for task in self._collectors.values():
                    task.cancel()  # The batches stay out, for `resume`.
        elif self._out and (has_changed or not open_requests.issuperset(self.requests)):
            self._requests = {tag: id for tag, id in self._requests.items() if id in open_requests}
            unattended = self._out.keys() - self._collectors.keys() - self._requests.keys()
            for batch in self._journal.read_now(batches.out):
                if batch.tag in unattended:
                    self._start(batch, [])

    def take_news(self) -> bool:
        """Whether steps have been released since this was last asked."""
        has_news, self._has_news = self._has_news, False
        return has_news

    def has_room(self, in_flight: int) -> bool:
        """Whether one more step may start beside these."""
        if self._is_budget_taken or self._making or system.now() < self._quiet_until:
            return False
        return not self._current.settings.batch or len(self.held) + in_flight < self._wave

    def end_wave(self) -> None:
        """Send the draft, since no step is in flight or can start."""
        if self._has_news or self._making or self._current.halted:
            return
        if self._draft:
            self._send(self._draft)
        elif not self._out:
            self._release([])

    async def wait(self, seconds: float) -> None:
        """Sleep, unless there is something to take up sooner."""
        if self._collectors and not (self._has_news or self._making):
            tasks = self._collectors.values()
            await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        elif not self._has_news:
            await asyncio.sleep(seconds / 10)

    @property
    def busy(self) -> bool:
        """Whether there is something to wait for. Only a stop waits for its batches to end."""
        is_unsent = self._draft or (self._behind and not self._out)
        goes_on = (is_unsent or system.now() < self._quiet_until) and not self._current.ending
        return bool(self._has_news or self._collectors or goes_on)

    @property
    def requests(self) -> list[int]:
        """The unknown outcomes that batches wait for a person to resolve."""
        return list(self._requests.values())

    async def aclose(self) -> None:
        await system.cancel(*self._collectors.values())
        for service in self._services.values():
            await service.aclose()

    def _hold(self, calls: list[BatchedCall]) -> None:
        self.held.update(call.step for call in calls)
        self._keys.update(call.key for call in calls)

    def _hold_behind(self, step: str) -> InBatch:
        self.held.add(step)
        self._behind.add(step)
        return InBatch("it waits for the batches before it")

    def _release(self, calls: list[BatchedCall]) -> None:
        """Let go of these calls' steps, and of those that waited behind any."""
        steps = {call.step for call in calls} | self._behind
        self.held -= steps
        self._keys.difference_update(call.key for call in calls)
        self._behind, self._is_budget_taken = set(), False
        self._has_news |= bool(steps)

    def _drop_draft(self) -> None:
        if draft := self._draft:
            self._draft = None
            for call in draft.calls:
                self._ledger.release(self._ledger.held[call.id])
            self._release(draft.calls)

    def _send(self, draft: _Draft) -> None:
        from harness.models.batches.batch_service import new_tag

        to, size = draft.settings, len(draft.calls)
        batch = Batch(new_tag(), to.model or "", to.base_url, to.api_key_env, size, now())
        self._journal.add(batches.begin, batch, [call.id for call in draft.calls])
        self._draft, self._out[batch.tag] = None, draft.calls
        self._making += 1
        self._start(batch, draft.lines)

    def _start(self, batch: Batch, lines: list["Line"]) -> None:
        self._collectors[batch.tag] = asyncio.create_task(self._see_through(batch, lines))

    async def _see_through(self, batch: Batch, lines: list["Line"]) -> None:
        """Make the batch of these `lines`, if there are any, and collect it."""
        try:
            service = await self._service(endpoint_of(batch))
        except Fault as fault:
            raise blocked(batch, fault, "resume collects the batches") from None
        collector = Collector(
            batch,
            service,
            self._journal,
            self._current,
            self._ledger,
            self._replies,
            self._stopping,
        )
        await self._gate.admit_own(_action(batch), None, "--batch")  # This commits the intent.
        refused = None
        if lines:
            refused = await collector.make(lines)
            lines.clear()
            self._making -= 1
        try:
            collected = refused or await collector.collect()
        except Parked as parked:
            self._requests[batch.tag] = parked.request or 0
            return
        calls = self._out.pop(batch.tag)
        if collected.answered:
            self.arrived.update(call.step for call in calls)
        wave = len(self.held)
        self._release(calls)
        if collected.refusal:
            self._back_off(batch, collected.refusal, wave)
        else:
            self._after_collecting(batch, collected)

    def _after_collecting(self, batch: Batch, collected: Collected) -> None:
        """Let the wave grow. Raise `Halt` rather than go on at the full price unnoticed."""
        self._refused_since = None
        self._grow(collected.answered)
        self._ordinary_in_a_row += collected.ordinary
        if collected.answered:
            self._ordinary_in_a_row = 0
        elif self._ordinary_in_a_row > FIRST_WAVE:
            self._ordinary_in_a_row = 0
            raise blocked(batch, Fault(FaultKind.REJECTED, "its batches answer nothing"), _NO_BATCH)

    def _grow(self, answered: int) -> None:
        self._wave = min(self._wave + answered * self._growth, LARGEST_WAVE)

    def _back_off(self, batch: Batch, fault: Fault, wave: int) -> None:
        """Send less, or later, after the service has not taken a batch. Or else raise `Halt`."""
        if fault.kind is FaultKind.RATE_LIMIT:
            self._wave, self._growth = max(min(self._wave, wave) / 2, 1), _CAREFUL_GROWTH
            if self._out:  # The run's own batches fill the queue, which is no outage.
                self._refused_since = None
        waited = system.now() - (self._refused_since or system.now())
        is_unreachable = fault.kind is FaultKind.UNREACHABLE
        is_wrong_address = is_unreachable and not self._journal.read_now(batches.handles)
        if not fault.kind.may_pass or is_wrong_address or waited > self._current.max_wait:
            self._refused_since = None
            raise blocked(batch, fault, _NO_BATCH)
        self._refused_since = system.now() - waited
        self._quiet_until = system.now() + pause_after(waited)

    async def _service(self, endpoint: Endpoint) -> "BatchService":
        """The client for an endpoint. It is made on a thread, since its import takes seconds."""
        async with self._connecting:
            if endpoint not in self._services:
                self._services[endpoint] = await asyncio.to_thread(_connect, endpoint)
            return self._services[endpoint]


def _action(batch: Batch) -> Action:
    """All that is asked of the service for one batch. Each call in it has a verdict of its own."""
    calls = [Call(method, endpoint_of(batch).url) for method in ("POST", "GET", "DELETE")]
    return Action("batch", calls, "send a batch, poll it, cancel it at a stop, and then delete it")


def _connect(endpoint: Endpoint) -> "BatchService":
    from harness.models.batches.batch_service import BatchService

    if problem := client_problem(endpoint):
        raise Fault(FaultKind.PERMANENT, problem)
    return BatchService(endpoint)
