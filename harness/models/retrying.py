"""Trying a call again: backing off, telling an outage from a bad request, and waiting it out."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from harness.core.current import Current
from harness.core.states import Cause, Parked
from harness.core.text import count
from harness.events import Notice
from harness.journal import runs
from harness.journal.writer import Journal
from harness.models.ledger import Ledger, TooManyLost, TooSoon
from harness.models.messages import Call, Fault, FaultKind, Purpose, Reply
from harness.models.server import Server
from harness.models.waiting import Outage, Waiting

FIRST_WAIT, LONGEST_WAIT = 0.25, 8.0  # seconds between tries
_TRIES = {Purpose.WORK: 9, Purpose.REPORT: 4, Purpose.STEERING: 1, Purpose.FOLLOWUP: 3}
_QUICK_TRIES = 3  # After these, it is asked whether the server is there at all.
_TRIES_IF_RATE_LIMITED = 20  # Enough to outlast a limit by the minute.
_LONGEST_RETRY_AFTER = 60  # A server that asks for longer is in an outage.


class Retrier:
    """Decides when a call to one server is sent. `send` makes one try, or raises `Fault`."""

    def __init__(
        self,
        send: Callable[[Call], Awaitable[Reply]],
        server: Server,
        journal: Journal,
        current: Current,
        ledger: Ledger,
        waiting: Waiting,
    ) -> None:
        self._send, self._server, self._name = send, server, server.endpoint.label
        self._journal, self._current = journal, current
        self._ledger, self._waiting = ledger, waiting
        self._pinging = asyncio.Lock()
        self._answered_at = -math.inf
        self._has_answered = journal.read_now(
            lambda db: runs.has_answered(db, self._server.endpoint.url)
        )

    def note_answered(self) -> None:
        """Record that the server is there, so that its silence is from now on an outage."""
        if not self._has_answered:
            self._journal.add(runs.note_answered, self._server.endpoint.url)
        self._has_answered, self._answered_at = True, time.monotonic()

    async def send(self, call: Call) -> Reply:
        """Try until it is answered, or raise the fault that trying again will not cure.

        An outage of any length takes one try. The tries are still counted, so that a request
        which brings the server down each time comes to an end.
        """
        tried = 0
        while True:
            try:
                reply = await self._send_within_allowance(call)
            except Fault as error:
                fault, tried = error, tried + 1
            else:
                self._waiting.end(self._name)
                return reply
            if not _is_worth_retrying(call, fault, tried, self._has_answered):
                raise fault
            call = replace(call, patient=call.patient or fault.timed_out)
            if (fault.retry_after or 0) > _LONGEST_RETRY_AFTER:
                if not self.may_wait(call, fault):
                    raise fault
                await self._waiting.pause(self._outage(fault))
                continue
            await self._back_off(call, fault, tried)
            may_be_down = (fault.billable or tried >= _QUICK_TRIES) and self.may_wait(call, fault)
            if may_be_down and (answer := await self.wait_until_up(call, fault)):
                self._waiting.end(self._name)
                return answer

    async def _send_within_allowance(self, call: Call) -> Reply:
        """Make one try. If too many calls were lost, first see whether that was an outage."""
        try:
            with suppress(TooManyLost):
                return await self.send_once(call)
            if call.purpose is Purpose.WORK and self._has_answered:
                await self.wait_until_up(call)
            return await self.send_once(call)
        except TooManyLost:
            if self._current.attended:
                self._ledger.forget_lost()  # The run only pauses, and `resume` tries again.
            raise

    async def _back_off(self, call: Call, fault: Fault, tried: int) -> None:
        throttle, wait = self._server.throttle, _seconds_to_wait(fault, tried)
        until = time.monotonic() + wait
        if fault.kind is FaultKind.RATE_LIMIT:
            throttle.keep_quiet(until)
        max_in_flight = count(int(throttle.max_in_flight), "call")
        notice = f"{fault.cause}; trying again in {wait:.1f} s, {max_in_flight} at once"
        self._journal.emit(Notice(notice, step=call.step_id))
        await self._journal.commit()
        await self.sleep(call, until)

    def may_wait(self, call: Call, fault: Fault) -> bool:
        """Whether to wait out this fault. A limit is an answer; silence may be a wrong address."""
        is_last_report = call.purpose is Purpose.REPORT and self._current.ending is not None
        if is_last_report or call.purpose not in (Purpose.WORK, Purpose.REPORT):
            return False
        return self._has_answered or fault.kind is FaultKind.RATE_LIMIT

    async def wait_until_up(self, call: Call, refusal: Fault | None = None) -> Reply | None:
        """Return once the server answers. One call pings for all, and passes the gate once.

        While the call's `refusal` is the free one that a ping gets too, the call itself goes first
        after each pause. Then no ping is paid for, and the call's reply is returned.
        """
        ping, began = call.ping, time.monotonic()
        with self._waiting.shown():
            async with self._pinging:
                while self._answered_at < began:
                    try:
                        await self.send_once(ping)
                        if ping.is_admitted:  # An earlier one failed.
                            self._ledger.note_outage_over()
                        break
                    except Fault as error:
                        fault = error
                    if not fault.kind.may_pass:
                        break  # The call itself will show what is wrong now.
                    await self._waiting.pause(self._outage(fault))
                    ping = replace(ping, is_admitted=True)
                    if refusal and _is_same_free_refusal(refusal, fault):
                        try:
                            return await self.send_once(replace(call, is_admitted=True))
                        except Fault as error:
                            refusal = error
        return None

    def _outage(self, fault: Fault) -> Outage:
        cause = Cause.USAGE_LIMIT if fault.kind is FaultKind.RATE_LIMIT else Cause.OUTAGE
        return Outage(self._name, cause, fault.cause, fault.retry_after)

    async def send_once(self, call: Call) -> Reply:
        """Make one try, or raise `Fault`. After many lost calls, wait first as in an outage."""
        while True:
            with suppress(TooSoon):
                return await self._send(call)
            outage = Outage(self._name, Cause.OUTAGE, "its replies are being lost")
            await self._waiting.pause(outage)

    async def is_up(self, call: Call) -> bool:
        """Whether the server answers a ping."""
        try:
            await self.send_once(call.ping)
        except Fault:
            return False
        return True

    async def sleep(self, call: Call, until: float) -> None:
        """Sleep until a `time.monotonic()`. A pause or a stop parks a step that is waiting."""
        while (left := until - time.monotonic()) > 0:
            if call.purpose is Purpose.WORK and self._current.halted:
                raise Parked("it was waiting for the model")
            await asyncio.sleep(min(left, 0.05))


def _is_worth_retrying(call: Call, fault: Fault, tried: int, server_has_answered: bool) -> bool:
    if not fault.kind.may_pass:
        return False
    if call.pictures_caused(fault) or (call.purpose is Purpose.FOLLOWUP and fault.billable):
        return False
    if fault.kind is FaultKind.UNREACHABLE and not server_has_answered:
        return tried < min(_TRIES[call.purpose], _QUICK_TRIES)
    if call.purpose is Purpose.WORK and fault.kind is FaultKind.RATE_LIMIT:
        return tried < _TRIES_IF_RATE_LIMITED
    return tried < _TRIES[call.purpose]


def _seconds_to_wait(fault: Fault, tried: int) -> float:
    """The wait before the next try. It doubles each time, unless the server asks for longer."""
    growing = min(FIRST_WAIT * 2.0 ** (tried - 1), LONGEST_WAIT) * random.uniform(1, 1.2)
    return max(growing, fault.retry_after or 0)


def _is_same_free_refusal(one: Fault, other: Fault) -> bool:
    are_limits = one.kind is other.kind is FaultKind.RATE_LIMIT  # Their words hold figures.
    return not one.billable and (are_limits or one.cause == other.cause)
