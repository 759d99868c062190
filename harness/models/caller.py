"""The one way to call the run's model: gated, budgeted, journalled, and tried again.

A call is first looked up in the journal, so that it is paid for once. Otherwise each try reserves
its cost, passes the gate, is sent, and is settled together with its reply.
"""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from harness.core.current import Current
from harness.core.folder import RunFolder
from harness.core.settings import Settings
from harness.core.states import Ending, Halt, Parked, Status
from harness.core.text import count
from harness.events import Notice
from harness.gate.effects import Spend
from harness.gate.gate import Action, Gate
from harness.gate.grants import largest_spend
from harness.journal import audit
from harness.journal.batches import BatchedCall
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.models.batches.batching import Batches
from harness.models.briefing import Brief, Briefing
from harness.models.config import SMALLEST_WINDOW, budget_approves, call_limit
from harness.models.ledger import (
    BudgetTaken,
    Ledger,
    PaidReplies,
    Reservation,
    charged,
)
from harness.models.messages import (
    PING,
    Answered,
    Call,
    CallDenied,
    Fault,
    FaultKind,
    ModelError,
    ModelRequest,
    NoAnswer,
    NoTools,
    Purpose,
    Reply,
    TooLong,
    fewest_tokens,
)
from harness.models.retrying import Retrier
from harness.models.server import Reasoning, Server
from harness.models.shapes import S, TypedRequest
from harness.models.waiting import Waiting

HOSTED_JOBS = 8

_TOOL = "model"  # as the gate and the audit know it
_STEERING_TIMEOUT = 60
# A large call's size is rounded up to this, so that its approval outlasts a small change.
_ROUNDED_TO = 100
_TAKES_NO_EFFORT = re.compile(r"(?=.*(effort|thinking|reasoning)).*(support|recogni|permit)", re.I)

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class CallLimits:
    """The sizes that a turn or a reading may have, smallest first. All of them fit the window.

    `usual` is within the cost threshold, `unasked` needs nobody's answer, and `largest` may need
    a person's. `flags` names what would raise `largest`.
    """

    usual: int
    unasked: int
    largest: int
    flags: str


class Caller:
    """Calls the model that `settings` name. All other settings are those now in force."""

    def __init__(self, settings: Settings, pool: "ModelPool") -> None:
        self._named_by, self._batches = settings, pool.batches
        self._journal, self._current, self._gate = pool.journal, pool.current, pool.gate
        self._ledger, self._replies = pool.ledger, pool.replies
        self._server = Server(settings)
        self._briefing = Briefing(pool.journal, pool.current)
        self._asking = asyncio.Lock()
        self._retrier = Retrier(
            self._send, self._server, pool.journal, pool.current, pool.ledger, pool.waiting
        )

    @property
    def name(self) -> str:
        return self._server.endpoint.label

    @property
    def jobs(self) -> int:
        """How many calls to have in flight at once."""
        return self._current.settings.jobs or (1 if self._server.endpoint.local else HOSTED_JOBS)

    @property
    def limit(self) -> int:
        """The largest `ModelRequest.size` to build: within the threshold, with room to reason."""
        return call_limit(self._window_less_reasoning(at_most=1 / 2), self._current.settings)

    @property
    def window_option(self) -> str:
        """The flag or the variable that gives the model a larger window."""
        return self._server.window_option

    @property
    def picture_tokens(self) -> int | None:
        """What one picture may cost, or None once the server has refused pictures."""
        return self._server.endpoint.picture_tokens if self._server.takes_pictures else None

    @property
    def tokens_left(self) -> int | None:
        """The tokens that the budget still allows for the report; None if there is no budget."""
        return self._ledger.tokens_left(self._server.endpoint)

    async def ask(
        self,
        request: TypedRequest[S],
        key: str,
        step: Step | None = None,
        summary: str = "call the model",
        purpose: Purpose = Purpose.WORK,
        *,
        may_be_large: bool = False,
    ) -> S:
        """Make a `call`, and return the reply in the request's shape, or raise `Unusable`."""
        reply = await self.call(request, key, step, summary, purpose, may_be_large=may_be_large)
        return request.shape.parse(reply)

    async def call(
        self,
        request: ModelRequest,
        key: str,
        step: Step | None = None,
        summary: str = "call the model",
        purpose: Purpose = Purpose.WORK,
        *,
        may_be_large: bool = False,
    ) -> Reply:
        """Return the reply, committed. `key` names the call across processes: it is paid once.

        `may_be_large` marks a call that is built within `limits`, which a budget may approve.
        Raises `ModelError` if this call fails, `Halt` if all would, and `Parked` if it must wait.
        """
        if (reply := self._replies.get(key)) is None:
            call = Call(
                request, key, step, summary, purpose, may_be_large, self._server.takes_schemas
            )
            if step and purpose is Purpose.WORK:
                reply = await self._get_reply_for(step, call)
            else:
                reply = await self._get_reply(call)
        if reply.refusal:
            raise NoAnswer(reply.refusal)
        return reply

    async def learn_window(self) -> None:
        """Have `limit` follow the server's real window, where the server can be asked for it."""
        loading = Action(_TOOL, (Spend(0),), f"load {self.name}, to ask for its window")
        admit = partial(self._gate.admit_unasked, loading, None)
        if advice := await self._server.learn_window(self._current.settings.timeout, admit):
            self._journal.emit(Notice(advice))

    async def until_it_fits(self, work: Callable[[], Awaitable[_T]]) -> _T:
        """Run `work`, and run it again whenever a call of it shows the window to be smaller.

        `work` must size its requests anew each time, by `limit` or `limits`.
        """
        await self.learn_window()
        while True:
            window = self._server.window
            try:
                return await work()
            except TooLong:
                if self._server.window == window:  # The same request would be built again.
                    raise

    async def recall(self, prefix: str) -> dict[str, Reply]:
        """The replies already paid for whose keys start with `prefix`, oldest first."""
        return await self._replies.starting_with(prefix)

    async def briefing(self, step: str = "") -> Brief:
        """The run's goal, guidance and progress, for a prompt. A `step` adds its own guidance."""
        return await self._briefing.brief(self.limit, step)

    async def limits(self, for_reasoning: float) -> CallLimits:
        """How large the next call may be. It is the window, if someone may agree to that.

        `for_reasoning` is the largest share of the window to leave for reasoning.
        """
        await self.learn_window()
        settings = self._current.settings
        window = self._window_less_reasoning(at_most=for_reasoning)
        usual = call_limit(window, settings)
        granted = largest_spend(settings.allow) // _ROUNDED_TO * _ROUNDED_TO
        if budget_approves(settings):
            affordable = self._ledger.tokens_left(self._server.endpoint)
            unasked = largest = (
                window if affordable is None else min(max(usual, affordable), window)
            )
            flags = "--budget"
        else:
            unasked = min(max(usual, granted), window)
            largest = window if unasked < window and await self._may_ask() else unasked
            flags = "--cost-threshold"
            if settings.cost_threshold is None:
                flags = "--budget or --cost-threshold"
        remedy = self.window_option if largest == window else flags
        return CallLimits(usual, unasked, largest, remedy)

    @asynccontextmanager
    async def turn_to_ask(self, step: Step) -> AsyncIterator[None]:
        """Let one step at a time ask for a large call, since one answer can serve the whole run.

        Raises `Parked` while another step's request is open.
        """
        async with self._asking:
            if request := await self._journal.read(audit.open_for_another_step, _TOOL, step.id):
                raise Parked(f"it waits for the answer to request {request}", request)
            yield

    async def aclose(self) -> None:
        await self._server.aclose()

    async def _get_reply_for(self, step: Step, call: Call) -> Reply:
        """Make a step's call. If that is for a batch, or behind one, the step parks instead."""
        try:
            if self._batches.takes(step.id, call.key):
                with suppress(Fault):  # An ordinary call shows what is wrong, or gets round it.
                    raise await self._add_to_batch(step, replace(call, is_batched=True))
            return await self._get_reply(call)
        except BudgetTaken:
            raise self._batches.hold_for_budget(step.id) from None

    async def _add_to_batch(self, step: Step, call: Call) -> Parked:
        server, request = self._server, call.request
        await server.connect()
        chosen, has_reasoned = self._current.settings.effort, self._ledger.has_reasoned
        fitted = server.fit(server.reasoning(chosen, request.effort, has_reasoned), request)
        reservation = await self._admit(call, fitted.room)
        batched = BatchedCall(reservation.id, step.id, call.key)
        reasoning = fitted.within(reservation.room)
        return await self._batches.add(
            self._named_by, batched, request, reasoning, native=call.native
        )

    async def _get_reply(self, call: Call) -> Reply:
        """Send the call. If it is refused, leave out what the server may not take."""
        try:
            return await self._retrier.send(call)
        except Fault as error:
            fault = error
        if call.pictures_caused(fault):
            return await self._get_reply_without_pictures(call, fault)
        if fault.kind is FaultKind.OVERFLOW:
            raise await self._shrink_window(call, call.request.size * 2 // 3, fault.cause)
        if fault.kind is FaultKind.REJECTED:
            if call.with_effort and _TAKES_NO_EFFORT.match(fault.cause):
                self._server.note_refused_effort()
                return await self._get_reply(replace(call, with_effort=False))
            if call.native and call.request.schema is not None:
                with suppress(Fault):
                    reply = await self._retrier.send(replace(call, native=False))
                    self._server.note_refused_schema()
                    return reply
        may_be_this_request = fault.kind in (FaultKind.REJECTED, FaultKind.TRANSIENT)
        if may_be_this_request and call.request.pictures:
            return await self._get_reply_without_pictures(call, fault)
        if call.purpose is not Purpose.WORK:
            raise ModelError(fault.cause)
        if fault.kind is FaultKind.TRANSIENT and self._retrier.may_wait(call, fault):
            await self._retrier.wait_until_up(call)  # The last try may have brought it down again.
        if not may_be_this_request or not await self._retrier.is_up(call):
            wait = f"; it asks for a wait of {fault.retry_after:g} s" if fault.retry_after else ""
            raise Halt(Ending(Status.BLOCKED, f"{self.name}: {fault.cause}{wait}"))
        if fault.kind is FaultKind.TRANSIENT:
            with suppress(Fault):  # The server may have come back just now.
                return await self._retrier.send_once(call)
        raise (NoTools if call.request.tools else ModelError)(fault.cause)

    async def _get_reply_without_pictures(self, call: Call, fault: Fault) -> Reply:
        await self._notify(call, f"{fault.cause}; asking again without the pictures")
        reply = await self._get_reply(replace(call, request=replace(call.request, pictures=())))
        self._server.note_refused_pictures()
        return reply

    async def _send(self, call: Call) -> Reply:
        """Reserve, pass the gate and send. Reasoning that outgrows its room gets more, once."""
        server = self._server
        await server.connect()
        async with server.throttle.slot():
            if call.purpose is Purpose.WORK:
                await self._retrier.sleep(call, server.throttle.quiet_until)
            had_extra_room = server.reasons_at_length
            chosen, has_reasoned = self._current.settings.effort, self._ledger.has_reasoned
            wanted = server.reasoning(chosen, call.request.effort, has_reasoned)
            fitted = wanted.within(0) if call.request is PING else server.fit(wanted, call.request)
            reservation = await self._admit(call, fitted.room)
            answered = await self._exchange(call, reservation, fitted.within(reservation.room))
        reply, room = answered.reply, reservation.room
        ran_out = reply.cut_off and reply.reasoning_tokens > room and call.request is not PING
        if not ran_out:
            return await self._record(call, reservation, answered)
        if room == fitted.room < wanted.room:  # The window has no more, so the reply is cut off.
            server.note_outgrown(room)
            return await self._record(call, reservation, answered)
        self._ledger.settle(reservation, charged(server.endpoint, reservation, answered))
        await self._journal.commit()
        if room < fitted.room:
            raise self._ledger.exhausted()
        cause = f"the model's reasoning took more than {room:,} tokens and left too few to answer"
        if had_extra_room:
            raise NoAnswer(f"{cause}; lower --effort")
        server.note_long_reasoning()
        await self._notify(call, f"{cause}; allowing more from now on")
        if call.purpose is Purpose.FOLLOWUP:  # It counts its own tries.
            raise TooLong(cause)
        return await self._send(call)

    async def _admit(self, call: Call, room: int) -> Reservation:
        """Reserve the call's cost, with `room` to reason, and pass the gate, in one commit."""
        reservation = await self._ledger.reserve(
            self._server.endpoint,
            call.request,
            call.step_id,
            call.key,
            room=room,
            for_report=call.purpose is Purpose.REPORT,
            is_ping=call.request is PING,
            batch=call.is_batched,
            can_wait=call.purpose is Purpose.WORK and not (call.request is PING or call.is_batched),
        )
        if call.is_admitted:
            await self._journal.commit()
            return reservation
        action = self._action(call, room)
        granted_by = ""
        # The reservation shows that the call fits the budget.
        if call.may_be_large and budget_approves(self._current.settings):
            granted_by = f"--budget {self._current.settings.budget}"
        try:
            if call.purpose is Purpose.WORK:
                decision = await self._gate.admit(action, call.step, call.key, granted_by)
            else:
                decision = await self._gate.admit_unasked(action, call.step)
            if not decision.allowed:
                raise CallDenied(f"the call to the model was denied: {decision.reason}")
        except BaseException:
            self._ledger.release(reservation)
            raise
        return reservation

    def _action(self, call: Call, room: int) -> Action:
        size = call.request.size
        if size > self._current.settings.threshold_in_force:
            size = math.ceil(size / _ROUNDED_TO) * _ROUNDED_TO
        besides = " besides reasoning" if room else ""
        pictures = len(call.request.pictures)
        what = f"{call.summary}, with {count(pictures, 'picture')}" if pictures else call.summary
        summary = f"{what} ({self._server.endpoint.label}, up to {size:,} tokens{besides})"
        spend = Spend(size, grows_to=self._server.window if call.may_be_large else 0)
        return Action(_TOOL, (spend,), summary)

    async def _exchange(
        self, call: Call, reservation: Reservation, reasoning: Reasoning
    ) -> Answered:
        """Send the request. If that fails, the reservation is lost or released."""
        timeout = self._current.settings.timeout
        longest = min(timeout, _STEERING_TIMEOUT) if call.purpose is Purpose.STEERING else None
        try:
            async with asyncio.timeout(longest):
                answered = await self._server.send(
                    call.request, timeout, reasoning, native=call.native, patient=call.patient
                )
        except TimeoutError:
            self._ledger.lose(reservation)
            raise Fault(FaultKind.TRANSIENT, f"no answer in {longest:g} s", billable=True) from None
        except BaseException as error:
            if isinstance(error, Fault) and not error.billable:
                self._ledger.release(reservation)
            else:
                self._ledger.lose(reservation)
            raise
        if call.request is not PING:
            self._ledger.forget_lost()
        self._retrier.note_answered()
        return answered

    async def _record(self, call: Call, reservation: Reservation, answered: Answered) -> Reply:
        """Commit the charge with the reply, unless the server read only a part of the prompt."""
        usage = charged(self._server.endpoint, reservation, answered)
        seen = usage.input_tokens
        if _was_cut(call.request, seen, reservation.usage.input_tokens):
            self._ledger.settle(reservation, usage)
            cause = f"the server read only {seen:,} tokens of about {call.request.input_tokens:,}"
            if seen < SMALLEST_WINDOW:  # No piece is small enough, so every step would fail.
                raise self._window_too_small(f"{cause}, or it counts them wrongly")
            raise await self._shrink_window(call, seen, cause)
        stored = None
        try:
            stored = await self._replies.keep(reservation.id, answered)
        finally:
            self._ledger.settle(reservation, usage, stored)
        await self._journal.commit()
        return Reply.from_json(answered.reply.to_json())  # Just as a resume would find it.

    async def _shrink_window(self, call: Call, window: int, cause: str) -> Exception:
        """Take the window to be smaller, and return the error to raise for this call."""
        if call.request.size <= SMALLEST_WINDOW:
            return self._window_too_small(cause)
        self._server.note_window(at_most=window)
        await self._notify(call, f"{cause}; taking the window to be {self._server.window:,} tokens")
        return TooLong(f"the prompt is too long for the model ({cause})")

    def _window_too_small(self, cause: str) -> Halt:
        reason = f"{self.name}: its window is too small to work in ({cause})"
        return Halt(Ending(Status.BLOCKED, reason))

    async def _notify(self, call: Call, detail: str) -> None:
        self._journal.emit(Notice(detail, step=call.step_id))
        await self._journal.commit()

    async def _may_ask(self) -> bool:
        """Whether there is a person to ask, who has not said no to a large call already."""
        if self._current.policy == "deny":
            return False
        return not await self._journal.read(audit.denied_by_a_person, _TOOL)

    def _window_less_reasoning(self, at_most: float) -> int:
        """The window without the room to reason in, which takes `at_most` this share of it."""
        window, effort = self._server.window, self._current.settings.effort
        if not self._ledger.has_reasoned and effort in (None, "none"):
            return window
        room = Reasoning.usual(effort or "low", takes_effort=True).room
        return max(window - min(room, int(window * at_most)), SMALLEST_WINDOW)


class ModelPool:
    """Keeps a `Caller` for each model, since `resume` can change or drop a live run's model."""

    def __init__(
        self,
        journal: Journal,
        current: Current,
        gate: Gate,
        ledger: Ledger,
        folder: RunFolder,
        waiting: Waiting,
    ) -> None:
        self.waiting = waiting
        self.journal, self.current, self.gate, self.ledger = journal, current, gate, ledger
        self.replies = PaidReplies(journal, folder)
        self.batches = Batches(journal, current, gate, ledger, self.replies)
        self._callers: dict[object, Caller] = {}

    def caller(self, settings: Settings) -> Caller | None:
        """The caller for the model that these settings name, or None if they name none."""
        if settings.model is None:
            return None
        key = settings.model, settings.base_url, settings.api_key_env, settings.context
        if key not in self._callers:
            self._callers[key] = Caller(settings, self)
        return self._callers[key]

    async def aclose(self) -> None:
        await self.batches.aclose()
        for caller in self._callers.values():
            await caller.aclose()


def _was_cut(request: ModelRequest, seen: int, estimate: int) -> bool:
    """Whether the server counted far fewer tokens than any tokenizer would make of the prompt."""
    return 0 < seen < estimate - 500 and seen < fewest_tokens(request.text)
