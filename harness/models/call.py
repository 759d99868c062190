"""One call to a model, what it is for, and how often it is tried."""

import random
from dataclasses import dataclass
from enum import Enum, auto

from harness.journal.steps import Step
from harness.models.faults import Fault, FaultKind
from harness.models.messages import ModelRequest

FIRST_WAIT = 0.25
LONGEST_WAIT = 8.0
LONGEST_RATE_LIMIT = 600
PING = ModelRequest("Reply with one word.", ("Say OK.",), max_tokens=16)


class Purpose(Enum):
    """What a call is for. Only `WORK` ever parks or asks a person; the others fail instead."""

    WORK = auto()
    REPORT = auto()  # may use what the budget held back, and goes on after a stop
    STEERING = auto()  # made while everything else waits, so it is tried once
    FOLLOWUP = auto()  # has a fixed number of calls, so a try that may be billed is not repeated


_TRIES = {Purpose.WORK: 9, Purpose.REPORT: 4, Purpose.STEERING: 1, Purpose.FOLLOWUP: 3}
_TRIES_IF_NEVER_REACHED = 3
_TRIES_IF_RATE_LIMITED = 20  # Enough to outlast a limit by the minute.
_LONGEST_REPORT_WAIT = 60


@dataclass(frozen=True, slots=True)
class ModelCall:
    """A request and its circumstances. `is_turn` says that it is one of a task's conversation."""

    request: ModelRequest
    key: str
    step: Step | None
    summary: str
    purpose: Purpose
    is_turn: bool
    native: bool
    with_effort: bool = True

    @property
    def step_id(self) -> str | None:
        return self.step.id if self.step else None

    def worth_retrying(self, fault: Fault, tried: int, server_has_answered: bool) -> bool:
        if fault.kind in (FaultKind.OVERFLOW, FaultKind.REJECTED, FaultKind.PERMANENT):
            return False
        if self.purpose is Purpose.FOLLOWUP and fault.billable:
            return False
        if fault.kind is FaultKind.UNREACHABLE and not server_has_answered:
            return tried < min(_TRIES[self.purpose], _TRIES_IF_NEVER_REACHED)
        asked_to_wait = fault.retry_after or 0
        if self.purpose is Purpose.WORK and fault.kind is FaultKind.RATE_LIMIT:
            return tried < _TRIES_IF_RATE_LIMITED and asked_to_wait <= LONGEST_RATE_LIMIT
        longest = LONGEST_RATE_LIMIT if self.purpose is Purpose.WORK else _LONGEST_REPORT_WAIT
        return tried < _TRIES[self.purpose] and asked_to_wait <= longest


def seconds_to_wait(fault: Fault, tried: int) -> float:
    """The wait before the next try. It doubles each time, unless the server asks for longer."""
    growing = min(FIRST_WAIT * 2.0 ** (tried - 1), LONGEST_WAIT) * random.uniform(1, 1.2)
    return max(growing, fault.retry_after or 0)
