"""The event types: one closed union, and its JSON form."""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar, get_args


@dataclass(frozen=True, kw_only=True)
class _Event:
    """The journal fills in `seq` and `time`. `event` is the class's name in snake case."""

    event: ClassVar[str]
    seq: int = 0
    time: str = ""
    step: str | None = None

    def __init_subclass__(cls) -> None:
        cls.event = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()

    def to_json(self) -> dict[str, Any]:
        fields = {"seq": self.seq, "time": self.time, "event": self.event} | vars(self)
        if self.step is None:
            del fields["step"]
        return fields


@dataclass(frozen=True)
class RunStarted(_Event):
    goal: str
    steps: int
    resumed: bool


@dataclass(frozen=True)
class RunPaused(_Event):
    reason: str


@dataclass(frozen=True)
class RunUnpaused(_Event):
    pass


@dataclass(frozen=True)
class RunWaiting(_Event):
    """The run has begun to wait for a model or an agent, and needs nobody."""

    waits_for: str
    cause: str
    reason: str
    resets_at: str | None


@dataclass(frozen=True)
class RunWaitEnded(_Event):
    waits_for: str


@dataclass(frozen=True)
class RunFinished(_Event):
    status: str
    reason: str


@dataclass(frozen=True)
class RunReviewed(_Event):
    status: str
    reason: str
    decided_by: str


@dataclass(frozen=True)
class StepStarted(_Event):
    source: str
    attempt: int


@dataclass(frozen=True)
class StepParked(_Event):
    reason: str


@dataclass(frozen=True)
class StepResumed(_Event):
    source: str
    attempt: int


@dataclass(frozen=True)
class StepFinished(_Event):
    source: str
    state: str
    reason: str
    findings: int


@dataclass(frozen=True)
class StepReviewed(_Event):
    """A person has accepted, rejected or mended a step's result, as `verb` says."""

    verb: str
    reason: str
    decided_by: str


@dataclass(frozen=True)
class Proposal(_Event):
    tool: str
    summary: str
    seen_results: int


@dataclass(frozen=True)
class Verdict(_Event):
    """The gate allowed or denied an action without asking."""

    tool: str
    verdict: str
    reason: str


@dataclass(frozen=True)
class ApprovalRequested(_Event):
    id: int
    tool: str
    summary: str
    rules: list[str] = field(hash=False)


@dataclass(frozen=True)
class Approval(_Event):
    id: int
    granted: bool
    decided_by: str
    reason: str


@dataclass(frozen=True)
class ApprovalWithdrawn(_Event):
    id: int
    reason: str


@dataclass(frozen=True)
class OutcomeUnknown(_Event):
    id: int
    tool: str
    summary: str


@dataclass(frozen=True)
class OutcomeResolved(_Event):
    id: int
    answer: str
    decided_by: str


@dataclass(frozen=True)
class UserAsked(_Event):
    id: int
    question: str


@dataclass(frozen=True)
class UserAnswered(_Event):
    id: int
    answer: str
    decided_by: str


@dataclass(frozen=True)
class ToolResult(_Event):
    """`ok` says only that the call completed."""

    tool: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class AgentReported(_Event):
    """Another agent's own account, which nothing has judged: its `words`, `plan` or a `call`."""

    kind: str
    detail: str
    attempt: int


@dataclass(frozen=True)
class SteeringQueued(_Event):
    id: int
    text: str
    submitted_by: str


@dataclass(frozen=True)
class SteeringWithdrawn(_Event):
    id: int


@dataclass(frozen=True)
class SteeringApplied(_Event):
    id: int
    text: str
    merge_note: str


@dataclass(frozen=True)
class CellCorrected(_Event):
    """A person has set, confirmed or unset a cell, as `verb` says."""

    question: str
    verb: str
    values: list[str] = field(hash=False)
    decided_by: str


@dataclass(frozen=True)
class ColumnTaught(_Event):
    """A column was ranked again with a person's examples, which `changed` that many other cells."""

    question: str
    examples: int
    changed: int


@dataclass(frozen=True)
class SpotCheckDrawn(_Event):
    """The cells of these `steps` were drawn at random from a column, for a person to review."""

    question: str
    steps: list[str] = field(hash=False)
    decided_by: str


@dataclass(frozen=True)
class SourceExcluded(_Event):
    reason: str
    decided_by: str


@dataclass(frozen=True)
class SourceIncluded(_Event):
    decided_by: str
    reason: str = ""


@dataclass(frozen=True)
class SourceUnjudged(_Event):
    decided_by: str


@dataclass(frozen=True)
class SourcePostponed(_Event):
    decided_by: str


@dataclass(frozen=True)
class FollowupAnswered(_Event):
    id: int
    question: str


@dataclass(frozen=True)
class Verification(_Event):
    """The host's own check. If it is not `checked`, there was none, and `ok` shows nothing."""

    ok: bool
    detail: str
    checked: bool = True


@dataclass(frozen=True)
class Progress(_Event):
    """Work of the host's own that lies outside the steps, such as the survey."""

    what: str
    done: int
    total: int


@dataclass(frozen=True)
class Notice(_Event):
    detail: str


Event = (
    RunStarted
    | RunPaused
    | RunUnpaused
    | RunWaiting
    | RunWaitEnded
    | RunFinished
    | RunReviewed
    | StepStarted
    | StepParked
    | StepResumed
    | StepFinished
    | StepReviewed
    | Proposal
    | Verdict
    | ApprovalRequested
    | Approval
    | ApprovalWithdrawn
    | OutcomeUnknown
    | OutcomeResolved
    | UserAsked
    | UserAnswered
    | ToolResult
    | AgentReported
    | SteeringQueued
    | SteeringWithdrawn
    | SteeringApplied
    | CellCorrected
    | ColumnTaught
    | SpotCheckDrawn
    | SourceExcluded
    | SourceIncluded
    | SourceUnjudged
    | SourcePostponed
    | FollowupAnswered
    | Verification
    | Progress
    | Notice
)

EVENT_TYPES: dict[str, type[Event]] = {kind.event: kind for kind in get_args(Event)}
