"""Getting a call past the budget and the gate, and knowing beforehand how large it may be."""

import math
from dataclasses import dataclass

from harness.core.current import Current
from harness.gate.effects import Spend
from harness.gate.gate import POLICY, Action, Gate
from harness.gate.grants import largest_spend
from harness.journal import audit
from harness.journal.writer import Journal
from harness.models.call import ModelCall, Purpose
from harness.models.config import SMALLEST_WINDOW, call_limit
from harness.models.ledger import Ledger, Reservation
from harness.models.messages import CallDenied
from harness.models.reasoning import Reasoning
from harness.models.server import Server

_TOOL = "model"
# A large call's size is rounded up to this, so that its approval outlasts a small change.
_ROUNDED_TO = 100


@dataclass(frozen=True, slots=True)
class TurnLimits:
    """The sizes that a task's call may have, smallest first. All of them fit the window.

    `usual` is within the cost threshold, `unasked` needs nobody's answer, and `largest` may need
    a person's. `flags` names what would raise `largest`.
    """

    usual: int
    unasked: int
    largest: int
    flags: str


class Admission:
    """Admits the calls to one server."""

    def __init__(
        self, server: Server, journal: Journal, current: Current, gate: Gate, ledger: Ledger
    ) -> None:
        self._server, self._journal, self._current = server, journal, current
        self._gate, self._ledger = gate, ledger

    @property
    def limit(self) -> int:
        """The largest size that is within the cost threshold, and leaves room to reason in."""
        return call_limit(self._window_less_reasoning(at_most=1 / 2), self._current.settings)

    async def turn_limits(self) -> TurnLimits:
        """How large a task's next call may be. It is the window, if someone may agree to that."""
        settings, window = self._current.settings, self._window_for_turns
        usual = call_limit(window, settings)
        granted = largest_spend(settings.allow) // _ROUNDED_TO * _ROUNDED_TO
        if not settings.uses_window:
            unasked = largest = usual
            flags = "--cost-threshold"
        elif self._budget_answers:
            affordable = self._ledger.tokens_left(self._server.endpoint)
            unasked = largest = (
                window if affordable is None else min(max(usual, affordable), window)
            )
            flags = "--budget"
        else:
            unasked = min(max(usual, granted), window)
            largest = window if unasked < window and await self._may_ask() else unasked
            flags = "--cost-threshold"
            if not settings.threshold_given:
                flags = "--budget or --cost-threshold"
        return TurnLimits(usual, unasked, largest, "--context" if largest == window else flags)

    async def admit(self, call: ModelCall, room: int) -> Reservation:
        """Reserve the call's cost, with `room` to reason, and pass the gate, in one commit."""
        reservation = await self._ledger.reserve(
            self._server.endpoint,
            call.request,
            call.step_id,
            call.key,
            room=room,
            for_report=call.purpose is Purpose.REPORT,
        )
        action = self._action(call, room)
        granted_by = ""
        if call.is_turn and self._budget_answers:  # The reservation shows that the call fits it.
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

    def _action(self, call: ModelCall, room: int) -> Action:
        size = call.request.size
        if size > self._current.settings.cost_threshold:
            size = math.ceil(size / _ROUNDED_TO) * _ROUNDED_TO
        besides = " besides reasoning" if room else ""
        summary = f"{call.summary} ({self._server.endpoint.label}, up to {size:,} tokens{besides})"
        spend = Spend(size, grows_to=self._server.window if call.is_turn else 0)
        return Action(_TOOL, (spend,), summary)

    @property
    def _budget_answers(self) -> bool:
        """Whether the budget stands for a person's answer to a task's large calls."""
        settings = self._current.settings
        return settings.uses_window and settings.budget is not None and not settings.threshold_given

    async def _may_ask(self) -> bool:
        """Whether there is a person to ask, who has not said no to a large call already."""
        if self._current.policy == "deny":
            return False
        return await self._journal.read(audit.denied_by, _TOOL) <= {POLICY}

    @property
    def _window_for_turns(self) -> int:
        # The tools alone fill much of a small window, so reasoning gets only a quarter.
        return self._window_less_reasoning(at_most=1 / 4)

    def _window_less_reasoning(self, at_most: float) -> int:
        """The window without the room to reason in, which takes `at_most` this share of it."""
        window, effort = self._server.window, self._current.settings.effort
        if not self._ledger.has_reasoned and effort in (None, "none"):
            return window
        room = Reasoning.usual(effort or "low", takes_effort=True).room
        return max(window - min(room, int(window * at_most)), SMALLEST_WINDOW)
