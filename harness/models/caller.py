"""The one way to call the run's model: gated, budgeted, journalled, and tried again."""

import re
import time
from contextlib import suppress
from dataclasses import replace

from harness.core.current import Current
from harness.core.settings import Settings
from harness.core.states import Ending, Halt, Status
from harness.core.text import count
from harness.gate.gate import Gate
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.models.admission import Admission, TurnLimits
from harness.models.answers import Answers
from harness.models.briefing import Brief, Briefing
from harness.models.call import PING, ModelCall, Purpose, seconds_to_wait
from harness.models.faults import Fault, FaultKind
from harness.models.ledger import Ledger
from harness.models.messages import ModelError, ModelRequest, NoAnswer, NoTools, Reply
from harness.models.sender import Sender
from harness.models.server import Server

HOSTED_JOBS = 8
_TAKES_NO_EFFORT = re.compile(r"(?=.*(effort|thinking|reasoning)).*(support|recogni|permit)", re.I)


class Caller:
    """Calls the model that `settings` name. All other settings are those now in force."""

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        current: Current,
        gate: Gate,
        ledger: Ledger,
        answers: Answers,
    ) -> None:
        self._current, self._ledger, self._answers = current, ledger, answers
        self._server = Server(settings)
        self._admission = Admission(self._server, journal, current, gate, ledger)
        self._sender = Sender(self._server, self._admission, journal, current, ledger, answers)
        self._briefing = Briefing(journal, current)

    @property
    def name(self) -> str:
        return self._server.endpoint.label

    @property
    def jobs(self) -> int:
        """How many calls to have in flight at once."""
        return self._current.settings.jobs or (1 if self._server.endpoint.local else HOSTED_JOBS)

    @property
    def limit(self) -> int:
        """The largest `ModelRequest.size` to build. It leaves some of the window to reason in."""
        return self._admission.limit

    @property
    def tokens_left(self) -> int | None:
        """The tokens that the budget still allows for the report; None if there is no budget."""
        return self._ledger.tokens_left(self._server.endpoint)

    async def turn_limits(self) -> TurnLimits:
        """The sizes that a task's next call may have."""
        return await self._admission.turn_limits()

    async def call(
        self,
        request: ModelRequest,
        key: str,
        step: Step | None = None,
        summary: str = "call the model",
        purpose: Purpose = Purpose.WORK,
        *,
        is_turn: bool = False,
    ) -> Reply:
        """The model's reply, committed. `key` names the call across processes: it is paid once.

        `is_turn` marks a task's call, built within `turn_limits`, for which a budget may answer.
        Raises `ModelError` if this call fails, `Halt` if all would, and `Parked` if it must wait.
        """
        if (reply := self._answers.get(key)) is None:
            call = ModelCall(
                request, key, step, summary, purpose, is_turn, self._server.takes_schemas
            )
            try:
                reply = await self._retrying(call)
            except Fault as fault:
                reply = await self._diagnose(call, fault)
        if reply.refusal:
            raise NoAnswer(reply.refusal)
        return reply

    async def recall(self, prefix: str) -> dict[str, Reply]:
        """The replies already paid for whose keys start with `prefix`, oldest first."""
        return await self._answers.starting_with(prefix)

    async def briefing(self) -> Brief:
        """The run's goal, guidance and progress, for a prompt."""
        return await self._briefing.brief(self.limit)

    async def aclose(self) -> None:
        await self._server.aclose()

    async def _retrying(self, call: ModelCall) -> Reply:
        """Try until it is answered, or raise the fault that trying again will not cure."""
        tried = 0
        while True:
            try:
                return await self._sender.send(call)
            except Fault as fault:
                tried += 1
                if not call.worth_retrying(fault, tried, self._server.has_answered):
                    raise
                wait = seconds_to_wait(fault, tried)
                until = time.monotonic() + wait
                throttle = self._server.throttle
                if fault.kind is FaultKind.RATE_LIMIT:
                    throttle.quiet_until = max(throttle.quiet_until, until)
                max_in_flight = count(int(throttle.max_in_flight), "call")
                await self._sender.notify(
                    call, f"{fault.cause}; trying again in {wait:.1f} s, {max_in_flight} at once"
                )
                await self._sender.wait(call, until)

    async def _diagnose(self, call: ModelCall, fault: Fault) -> Reply:
        """Tell a fault of this one request from one that every request would meet."""
        if fault.kind is FaultKind.OVERFLOW:
            raise await self._sender.shrink_window(call, call.request.size * 2 // 3, fault.cause)
        if (
            fault.kind is FaultKind.REJECTED
            and call.with_effort
            and _TAKES_NO_EFFORT.match(fault.cause)
        ):
            self._server.refuses_effort = True
            call = replace(call, with_effort=False)
            try:
                return await self._retrying(call)
            except Fault as again:
                return await self._diagnose(call, again)
        if fault.kind is FaultKind.REJECTED and call.native and call.request.schema is not None:
            with suppress(Fault):
                reply = await self._retrying(replace(call, native=False))
                self._server.takes_schemas = False
                return reply
        if call.purpose is not Purpose.WORK:
            raise ModelError(fault.cause)
        may_be_this_request = fault.kind in (FaultKind.REJECTED, FaultKind.TRANSIENT)
        if not may_be_this_request or not await self._is_up(call):
            wait = f"; it asks for a wait of {fault.retry_after:g} s" if fault.retry_after else ""
            raise Halt(Ending(Status.BLOCKED, f"{self.name}: {fault.cause}{wait}"))
        if fault.kind is FaultKind.TRANSIENT:
            with suppress(Fault):  # The server may have come back just now.
                return await self._sender.send(call)
        raise (NoTools if call.request.tools else ModelError)(fault.cause)

    async def _is_up(self, call: ModelCall) -> bool:
        ping = replace(call, request=PING, key=f"ping/{call.key}", summary="see if the model is up")
        try:
            await self._sender.send(ping)
        except Fault:
            return False
        return True
