"""One try at a call: admitted, sent with room to reason, paid for and committed."""

import asyncio
import time

from harness.core.current import Current
from harness.core.states import Ending, Halt, Parked, Status
from harness.events import Notice
from harness.journal.writer import Journal
from harness.models.admission import Admission
from harness.models.answers import Answers
from harness.models.call import PING, ModelCall, Purpose
from harness.models.config import SMALLEST_WINDOW
from harness.models.faults import Fault
from harness.models.ledger import Ledger, Reservation, charged
from harness.models.messages import Answered, ModelRequest, NoAnswer, Reply, TooLong
from harness.models.reasoning import Reasoning
from harness.models.server import Server
from harness.models.tokens import fewest_tokens

_STEERING_TIMEOUT = 60


class Sender:
    """Sends calls to one server, and learns from its replies how much room they need."""

    def __init__(
        self,
        server: Server,
        admission: Admission,
        journal: Journal,
        current: Current,
        ledger: Ledger,
        answers: Answers,
    ) -> None:
        self._server, self._admission, self._answers = server, admission, answers
        self._journal, self._current, self._ledger = journal, current, ledger

    async def send(self, call: ModelCall) -> Reply:
        """The reply, committed, or a `Fault`. Reasoning that outgrows its room gets more, once."""
        server = self._server
        await server.provider()  # It knows whether the model takes an effort.
        async with server.throttle.slot():
            if call.purpose is Purpose.WORK:
                await self.wait(call, server.throttle.quiet_until)
            was_grown = server.reasons_at_length
            chosen, has_reasoned = self._current.settings.effort, self._ledger.has_reasoned
            wanted = server.reasoning(chosen, call.request.effort, has_reasoned)
            fitted = wanted.within(server.window - call.request.size, server.outgrown_room)
            reservation = await self._admission.admit(call, fitted.room)
            answered = await self._exchange(call, reservation, fitted.within(reservation.room))
        reply, room = answered.reply, reservation.room
        ran_out = reply.cut_off and reply.reasoning_tokens > room and call.request is not PING
        if not ran_out:
            return await self._record(call, reservation, answered)
        if room == fitted.room < wanted.room:  # The window has no more, so the reply is cut off.
            server.outgrown_room = max(server.outgrown_room, room)
            return await self._record(call, reservation, answered)
        self._ledger.settle(reservation, charged(server.endpoint, reservation, answered))
        await self._journal.commit()
        if room < fitted.room:
            raise self._ledger.exhausted()
        cause = f"the model's reasoning took more than {room:,} tokens and left too few to answer"
        if was_grown:
            raise NoAnswer(f"{cause}; lower --effort")
        server.reasons_at_length = True
        await self.notify(call, f"{cause}; allowing more from now on")
        if call.purpose is Purpose.FOLLOWUP:  # It counts its own tries.
            raise TooLong(cause)
        return await self.send(call)

    async def shrink_window(self, call: ModelCall, window: int, cause: str) -> Exception:
        """Take the window to be smaller, and return the error to raise for this call."""
        server = self._server
        if call.request.size <= SMALLEST_WINDOW:
            reason = f"{server.endpoint.label}: its window is too small to work in ({cause})"
            return Halt(Ending(Status.BLOCKED, reason))
        server.window = max(min(server.window, window), SMALLEST_WINDOW)
        await self.notify(call, f"{cause}; taking the window to be {server.window:,} tokens")
        return TooLong(f"the prompt is too long for the model ({cause})")

    async def wait(self, call: ModelCall, until: float) -> None:
        """Sleep until a `time.monotonic()`. A pause or a stop parks a step that is waiting."""
        while (left := until - time.monotonic()) > 0:
            if call.purpose is Purpose.WORK and self._current.halted:
                raise Parked("it was waiting for the model")
            await asyncio.sleep(min(left, 0.05))

    async def notify(self, call: ModelCall, detail: str) -> None:
        self._journal.emit(Notice(detail, step=call.step_id))
        await self._journal.commit()

    async def _exchange(
        self, call: ModelCall, reservation: Reservation, reasoning: Reasoning
    ) -> Answered:
        """Send the request. If that fails, the reservation is charged or released."""
        started, timeout = time.monotonic(), self._current.settings.timeout
        if call.purpose is Purpose.STEERING:
            timeout = min(timeout, _STEERING_TIMEOUT)
        try:
            provider = await self._server.provider()
            answered = await provider.send(
                call.request, timeout, native=call.native, reasoning=reasoning
            )
        except BaseException as error:
            if isinstance(error, Fault) and not error.billable:
                self._ledger.release(reservation)
            else:
                self._ledger.settle(reservation, reservation.usage)
            self._server.throttle.failed(started)
            raise
        self._server.throttle.succeeded()
        self._server.has_answered = True
        return answered

    async def _record(self, call: ModelCall, reservation: Reservation, answered: Answered) -> Reply:
        usage = charged(self._server.endpoint, reservation, answered)
        seen = usage.input_tokens
        if _was_cut(call.request, seen, reservation.usage.input_tokens):
            self._ledger.settle(reservation, usage)
            cause = f"the server read only {seen:,} tokens of about {call.request.input_tokens:,}"
            raise await self.shrink_window(call, max(seen, SMALLEST_WINDOW), cause)
        answer = None
        try:
            answer = await self._answers.keep(reservation.id, answered)
        finally:
            self._ledger.settle(reservation, usage, answer)
        await self._journal.commit()
        return Reply.from_json(answered.reply.to_json())  # Just as a resume would find it.


def _was_cut(request: ModelRequest, seen: int, estimate: int) -> bool:
    """Whether the server counted far fewer tokens than any tokenizer would make of the prompt."""
    return 0 < seen < estimate - 500 and seen < fewest_tokens(request.text)
