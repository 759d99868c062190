"""The event types: one closed union, and its JSON form."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform, get_args


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, kw_only=True)
class _Event:
    """Each subclass is a frozen dataclass, and its `event` is its name in snake case.

    The journal fills in `seq` and `time`.
    """

    event: ClassVar[str]
    seq: int = 0
    time: str = ""
    step: str | None = None

    def __init_subclass__(cls) -> None:
        cls.event = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        # Generating the next three methods anew for each kind would slow every command's start.
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.event, self.seq, self.step))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def to_json(self) -> dict[str, Any]:
        fields = {"seq": self.seq, "time": self.time, "event": self.event} | vars(self)
        if self.step is None:
            del fields["step"]
        return fields


class RunStarted(_Event):
    goal: str
    steps: int
    resumed: bool


class RunPaused(_Event):
    reason: str


class RunUnpaused(_Event):
    pass


class RunWaiting(_Event):
    """The run has begun to wait for a model or an agent, and needs nobody."""

    waits_for: str
    cause: str
    reason: str
    resets_at: str | None


class RunWaitEnded(_Event):
    waits_for: str


class RunFinished(_Event):
    status: str
    reason: str


class RunReviewed(_Event):
    status: str
    reason: str
    decided_by: str


class StepStarted(_Event):
    source: str
    attempt: int


class StepParked(_Event):
    reason: str


class StepResumed(_Event):
    source: str
    attempt: int


class StepFinished(_Event):
    source: str
    state: str
    reason: str
    findings: int


class StepReviewed(_Event):
    """A person has accepted, rejected or mended a step's result, as `verb` says."""

    verb: str
    reason: str
    decided_by: str


class Proposal(_Event):
    tool: str
    summary: str
    seen_results: int


class Verdict(_Event):
    """The gate allowed or denied an action without asking."""

    tool: str
    verdict: str
    reason: str


class ApprovalRequested(_Event):
    id: int
    tool: str
    summary: str
    rules: list[str]


class Approval(_Event):
    id: int
    granted: bool
    decided_by: str
    reason: str


class ApprovalWithdrawn(_Event):
    id: int
    reason: str


class OutcomeUnknown(_Event):
    id: int
    tool: str
    summary: str


class OutcomeResolved(_Event):
    id: int
    answer: str
    decided_by: str


class UserAsked(_Event):
    id: int
    question: str


class UserAnswered(_Event):
    id: int
    answer: str
    decided_by: str


class ToolResult(_Event):
    """`ok` says only that the call completed."""

    tool: str
    ok: bool
    detail: str


class AgentReported(_Event):
    """Another agent's own account, which nothing has judged: its `words`, `plan` or a `call`."""

    kind: str
    detail: str
    attempt: int


class SteeringQueued(_Event):
    id: int
    text: str
    submitted_by: str


class SteeringWithdrawn(_Event):
    id: int


class SteeringApplied(_Event):
    id: int
    text: str
    merge_note: str


class CellCorrected(_Event):
    """A person has set, confirmed or unset a cell, as `verb` says."""

    question: str
    verb: str
    values: list[str]
    decided_by: str


class ColumnTaught(_Event):
    """A column was ranked again with a person's examples, which `changed` that many other cells."""

    question: str
    examples: int
    changed: int


class SpotCheckDrawn(_Event):
    """The cells of these `steps` were drawn at random from a column, for a person to review."""

    question: str
    steps: list[str]
    decided_by: str


class SourceExcluded(_Event):
    reason: str
    decided_by: str


class SourceIncluded(_Event):
    decided_by: str
    reason: str = ""


class SourceUnjudged(_Event):
    decided_by: str


class SourcePostponed(_Event):
    decided_by: str


class FollowupAnswered(_Event):
    id: int
    question: str


class Verification(_Event):
    """The host's own check. If it is not `checked`, there was none, and `ok` shows nothing."""

    ok: bool
    detail: str
    checked: bool = True


class Progress(_Event):
    """Work of the host's own that lies outside the steps, such as the survey."""

    what: str
    done: int
    total: int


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
