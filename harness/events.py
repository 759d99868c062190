"""The event types: one closed union, and its JSON form."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeVar, dataclass_transform, get_args

E = TypeVar("E", bound="_Event")


@dataclass_transform(frozen_default=True)
def _event(kind: type[E]) -> type[E]:
    """A dataclass that is frozen by its type alone: each generated method slows every command."""
    kind.event = re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower()
    kind.__doc__ = kind.__doc__ or f"The `{kind.event}` event."
    return dataclass(eq=False, repr=False)(kind)


@_event
class _Event:
    """The journal fills in `seq` and `time`. `event` is the class's name in snake case."""

    event: ClassVar[str]
    _: KW_ONLY
    seq: int = 0
    time: str = ""
    step: str | None = None

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.event, self.seq))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def to_json(self) -> dict[str, Any]:
        fields = {"seq": self.seq, "time": self.time, "event": self.event} | vars(self)
        if self.step is None:
            del fields["step"]
        return fields


@_event
class RunStarted(_Event):
    goal: str
    steps: int
    resumed: bool


@_event
class RunPaused(_Event):
    reason: str


@_event
class RunUnpaused(_Event):
    pass


@_event
class RunFinished(_Event):
    status: str
    reason: str


@_event
class RunReviewed(_Event):
    status: str
    reason: str
    decided_by: str


@_event
class StepStarted(_Event):
    source: str
    attempt: int


@_event
class StepParked(_Event):
    reason: str


@_event
class StepResumed(_Event):
    source: str
    attempt: int


@_event
class StepFinished(_Event):
    source: str
    state: str
    reason: str
    findings: int


@_event
class Proposal(_Event):
    tool: str
    summary: str
    seen_results: int


@_event
class Verdict(_Event):
    """The gate allowed or denied an action without asking."""

    tool: str
    verdict: str
    reason: str


@_event
class ApprovalRequested(_Event):
    id: int
    tool: str
    summary: str
    rules: list[str]


@_event
class Approval(_Event):
    id: int
    granted: bool
    decided_by: str
    reason: str


@_event
class ApprovalWithdrawn(_Event):
    id: int
    reason: str


@_event
class OutcomeUnknown(_Event):
    id: int
    tool: str
    summary: str


@_event
class OutcomeResolved(_Event):
    id: int
    answer: str
    decided_by: str


@_event
class ToolResult(_Event):
    """`ok` says only that the call completed."""

    tool: str
    ok: bool
    detail: str


@_event
class SteeringQueued(_Event):
    id: int
    text: str
    submitted_by: str


@_event
class SteeringWithdrawn(_Event):
    id: int


@_event
class SteeringApplied(_Event):
    id: int
    text: str
    merge_note: str


@_event
class Verification(_Event):
    ok: bool
    detail: str


@_event
class Progress(_Event):
    """Work of the host's own that lies outside the steps, such as the survey."""

    what: str
    done: int
    total: int


@_event
class Notice(_Event):
    detail: str


Event = (
    RunStarted
    | RunPaused
    | RunUnpaused
    | RunFinished
    | RunReviewed
    | StepStarted
    | StepParked
    | StepResumed
    | StepFinished
    | Proposal
    | Verdict
    | ApprovalRequested
    | Approval
    | ApprovalWithdrawn
    | OutcomeUnknown
    | OutcomeResolved
    | ToolResult
    | SteeringQueued
    | SteeringWithdrawn
    | SteeringApplied
    | Verification
    | Progress
    | Notice
)

EVENT_TYPES: dict[str, type[Event]] = {kind.event: kind for kind in get_args(Event)}
