"""Seeing one batch through: making it, or finding it after a kill, polling it, storing its replies.

The intent is committed before the batch is made, and the handle after. Without a handle, a batch
is only given up once the service shows that it was not made, or a person says so.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from harness.core import system
from harness.core.current import Current
from harness.core.settings import Settings
from harness.core.states import Cause, Ending, Halt, Parked, Status
from harness.core.text import count
from harness.events import Notice, OutcomeUnknown
from harness.journal import audit, batches, log, runs
from harness.journal.batches import Batch, BatchedCall
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.models.batches.apis import Search, State
from harness.models.config import Endpoint
from harness.models.ledger import Ledger, PaidReplies, charged
from harness.models.messages import Answered, Fault, FaultKind
from harness.models.waiting import growing_pause

if TYPE_CHECKING:
    from harness.models.batches.batch_service import BatchService, Line

SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 60.0  # seconds between looks at a batch
MAX_MISSES = 3  # A call that has been left without a reply this often becomes an ordinary one.
_LOOKS = 3  # for a batch that may still be on its way, before it is taken not to have been made
_TRIES_WHEN_STOPPING = 3
_LONGEST_LIFE = timedelta(hours=25)  # A service that names a batch only at its end has by then.
_REPLIES_PER_COMMIT = 100
_TOOL = "batch"
_CHOICES = """\
Look for it in the provider's console.
happened: it is there, so look for it again.
retry: send its calls again, which pays twice if it was made.
abandon: give its calls up, so that their sources fail."""

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Collected:
    """How a batch ended. `ordinary` counts the calls that no batch will be tried for again.

    `refusal` is why the service did not take the batch at all.
    """

    answered: int = 0
    ordinary: int = 0
    refusal: Fault | None = None


def endpoint_of(batch: Batch) -> Endpoint:
    """Where a batch was sent, whichever model the run has now."""
    names = Settings(model=batch.model, base_url=batch.base_url, api_key_env=batch.api_key_env)
    return Endpoint.of(names)


def pause_after(waited: float) -> float:
    return growing_pause(waited, SHORTEST_PAUSE, LONGEST_PAUSE)


def blocked(batch: Batch, fault: Fault, advice: str) -> Halt:
    cause = Cause.OUTAGE if fault.kind.may_pass else None
    return Halt(Ending(Status.BLOCKED, f"{batch.model}: {fault.cause}; {advice}", cause))


class Collector:
    """Follows one batch. `stopping` is set when a person has told the run to stop."""

    def __init__(
        self,
        batch: Batch,
        service: "BatchService",
        journal: Journal,
        current: Current,
        ledger: Ledger,
        replies: PaidReplies,
        stopping: asyncio.Event,
    ) -> None:
        self._batch, self._service, self._endpoint = batch, service, endpoint_of(batch)
        self._journal, self._current, self._stopping = journal, current, stopping
        self._ledger, self._replies = ledger, replies
        self._began = system.now()
        self._answered = 0

    async def make(self, lines: Sequence["Line"]) -> Collected | None:
        """Make the batch, whose intent is committed. Return its end if it surely was not made."""
        try:
            handle = await self._service.make(self._batch.tag, lines)
        except Fault as fault:
            return None if fault.billable else await self._refused(fault)
        self._journal.add(runs.note_answered, self._endpoint.url)
        await self._receipt(handle, "sent")
        return None

    async def collect(self) -> Collected:
        """Wait for the batch to end, and store its replies.

        It stays out if this raises: `Parked` for a person's answer, or `Halt`.
        """
        request = await self._journal.read(audit.latest_request, self._request_key)
        if request and request.answer is None:
            raise Parked("its outcome is unknown", request.id)
        if request and request.answer != "happened":
            return await self._give_up(is_abandoned=request.answer == "abandon")
        try:
            if not (handle := self._batch.handle or await self._find()):
                never_came = Fault(FaultKind.TRANSIENT, "the batch did not reach the service")
                return await self._refused(never_came)
            if refusal := (await self._until_ended(handle)).fault:
                collected = await self._refused(refusal)
            else:
                collected = await self._end(await self._patiently(partial(self._store, handle)))
        except Fault as fault:
            if fault.kind.may_pass or (self._batch.handle and fault.kind is FaultKind.PERMANENT):
                raise blocked(self._batch, fault, "resume collects the batches") from None
            id = await self._journal.write(self._ask, fault.cause)
            raise Parked("its outcome is unknown", id) from None
        await self._service.forget(handle)
        return collected

    async def _find(self) -> str | None:
        """The handle of a batch whose making has no receipt, or None if it was not made."""
        batch, looks = self._batch, 0
        sent_at = datetime.fromisoformat(batch.sent_at)
        while True:
            known = await self._journal.read(batches.handles)
            find = partial(self._service.find, batch.tag, batch.calls, sent_at, known)
            found = await self._patiently(find)
            if isinstance(found, str):
                await self._receipt(found, "found")
                return found
            if found is Search.NOT_MADE:
                if (looks := looks + 1) == _LOOKS:
                    return None
            elif datetime.now(UTC) - sent_at > _LONGEST_LIFE:
                raise Fault(FaultKind.REJECTED, "the service cannot tell whether it was made")
            elif self._stopping.is_set():
                raise Fault(FaultKind.TRANSIENT, "a batch cannot be told from others until it ends")
            await self._pause()

    async def _until_ended(self, handle: str) -> State:
        is_cancelled = False
        while not (state := await self._patiently(partial(self._service.state, handle))).ended:
            if state.done != self._batch.done:
                self._batch = replace(self._batch, done=state.done)
                await self._journal.write(batches.update, self._batch)
            if self._stopping.is_set() and not is_cancelled:
                await self._patiently(partial(self._service.cancel, handle))
                is_cancelled, self._began = True, system.now()
                await self._say(f"cancelled batch {handle}; waiting for what it has finished")
            await self._pause()
        return state

    async def _store(self, handle: str) -> dict[int, Fault]:
        """Store each reply with its charge, and return the faults of other calls by their ids."""
        wanted = {str(call.id): call.id for call in await self._unanswered()}
        faults: dict[int, Fault] = {}
        async for name, result in self._service.results(handle):
            if (id := wanted.pop(name, None)) is None:
                continue
            if isinstance(result, Answered):
                await self._settle(id, result)
            else:
                faults[id] = result
        return faults

    async def _settle(self, id: int, answered: Answered) -> None:
        reservation = self._ledger.held[id]
        usage = charged(self._endpoint, reservation, answered, batch=True)
        self._ledger.settle(reservation, usage, await self._replies.keep(id, answered))
        self._ledger.forget_lost()
        self._answered += 1
        if self._answered % _REPLIES_PER_COMMIT == 0:
            await self._journal.commit()

    async def _end(self, faults: dict[int, Fault]) -> Collected:
        """End a batch that has run. The calls that are left may be sent again."""
        left, ordinary = await self._unanswered(), 0
        for call in left:
            fault = faults.get(call.id, Fault(FaultKind.TRANSIENT, "it has no line"))
            close = self._ledger.lose if fault.billable else self._ledger.release
            close(self._ledger.held[call.id])
            if not self._stopping.is_set():
                misses, _ = self._journal.read_now(partial(batches.misses, key=call.key))
                # Only an ordinary call finds out what to leave out of a request that is refused.
                misses = misses + 1 if fault.kind.may_pass else MAX_MISSES
                self._journal.add(batches.note_misses, call.key, misses)
                ordinary += misses >= MAX_MISSES
        answered = self._batch.calls - len(left)
        news = f"{answered:,} of {count(self._batch.calls, 'call')} answered"
        if faults:
            news += f" ({next(iter(faults.values())).cause})"
        if ordinary:
            news += f"; {ordinary:,} will be made at the full price"
        await self._close(f"collected batch {self._batch.handle}: {news}")
        return Collected(answered, ordinary)

    async def _refused(self, fault: Fault) -> Collected:
        for call in await self._unanswered():
            self._ledger.release(self._ledger.held[call.id])
        await self._close(f"{self._name} did not run: {fault.cause}")
        return Collected(refusal=fault)

    async def _give_up(self, *, is_abandoned: bool) -> Collected:
        for call in await self._unanswered():
            self._ledger.lose(self._ledger.held[call.id])
            self._journal.add(batches.note_misses, call.key, 0, is_abandoned)
        await self._close(f"gave up {self._name}, which may have been billed")
        return Collected()

    async def _patiently(self, ask: Callable[[], Awaitable[_T]]) -> _T:
        """Ask the service, and ride out an outage for as long as `--max-wait` allows."""
        began, tried = system.now(), 0
        while True:
            try:
                return await ask()
            except Fault as fault:
                tried += 1
                is_late = system.now() - began >= self._current.max_wait
                is_hurried = self._stopping.is_set() and tried >= _TRIES_WHEN_STOPPING
                if not fault.kind.may_pass or is_late or is_hurried:
                    raise
                if tried == 1:
                    await self._say(f"{fault.cause}; still waiting for {self._name}")
            await self._pause()

    async def _pause(self) -> None:
        """Wait longer the longer it has taken. A stop cuts that short, and starts it afresh."""
        seconds = pause_after(system.now() - self._began)
        if self._stopping.is_set():
            await asyncio.sleep(seconds)
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
            self._began = system.now()

    async def _unanswered(self) -> list[BatchedCall]:
        await self._journal.commit()
        return await self._journal.read(batches.unanswered, self._batch.tag)

    async def _receipt(self, handle: str, how: str) -> None:
        self._batch = replace(self._batch, handle=handle)
        self._journal.add(batches.update, self._batch)
        await self._say(f"{how} {self._name}: {handle}")

    async def _close(self, news: str) -> None:
        self._journal.add(batches.end, self._batch.tag)
        await self._say(news)

    async def _say(self, news: str) -> None:
        await self._journal.write(log.append, Notice(news))

    def _ask(self, db: Db, why: str) -> int:
        summary = f"{self._name} to {self._batch.model}"
        detail = f"It was sent at {self._batch.sent_at}, and {why}.\n{_CHOICES}"
        request = audit.Request("outcome", None, _TOOL, summary, detail)
        id = audit.ask(db, request, self._request_key)
        log.append(db, OutcomeUnknown(id, _TOOL, summary))
        return id

    @property
    def _name(self) -> str:
        return f"a batch of {count(self._batch.calls, 'call')}"

    @property
    def _request_key(self) -> str:
        return f"batch/{self._batch.tag}"
