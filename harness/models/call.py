"""One call to a model: its request, what it is for, and how it is to be sent."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from harness.journal.steps import Step
from harness.models.messages import (
    Fault,
    FaultKind,
    ModelRequest,
)

PING = ModelRequest("Reply with one word.", ("Say OK.",), max_tokens=16)
_ABOUT_PICTURES = re.compile(r"image|\bvision|multi-?modal", re.I)


class Purpose(Enum):
    """What a call is for. Only `WORK` asks a person. It and `REPORT` wait out an outage."""

    WORK = auto()
    REPORT = auto()  # may use what the budget held back, and goes on after a stop
    STEERING = auto()  # made while everything else waits, so it is tried once
    FOLLOWUP = auto()  # has a fixed number of calls, so a try that may be billed is not repeated


@dataclass(frozen=True, slots=True)
class Call:
    """A request and its circumstances. Unless `native`, its schema goes into the prompt."""

    request: ModelRequest
    key: str
    step: Step | None
    summary: str
    purpose: Purpose
    may_be_large: bool
    native: bool
    with_effort: bool = True
    patient: bool = False  # It has timed out, perhaps at a server that holds a reply back whole.
    is_batched: bool = False
    is_admitted: bool = False  # The gate has let this very call through already.

    @property
    def step_id(self) -> str | None:
        return self.step.id if self.step else None

    def pictures_caused(self, fault: Fault) -> bool:
        """Whether the fault points to the pictures. llama.cpp refuses them as a server error."""
        may_be_refusal = fault.kind in (FaultKind.REJECTED, FaultKind.TRANSIENT)
        is_named = may_be_refusal and bool(_ABOUT_PICTURES.search(fault.cause))
        return bool(self.request.pictures) and (is_named or fault.kind is FaultKind.OVERFLOW)

    @property
    def ping(self) -> "Call":
        """A tiny call, which tells a server that is down from a request that it chokes on."""
        key, summary = f"ping/{self.key}", "see if the model is up"
        return replace(self, request=PING, key=key, summary=summary, patient=False)
