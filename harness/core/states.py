"""The states of a step and of a run, and the ways in which work comes to an end."""

from dataclasses import dataclass
from enum import StrEnum


class StepState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped_by_instruction"
    FAILED = "failed"

    @property
    def finished(self) -> bool:
        return self in (StepState.DONE, StepState.FAILED)


class Status(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    WAITING = "waiting"
    CANDIDATE_READY = "candidate_ready"
    BLOCKED = "blocked"
    STOPPED = "stopped"
    BUDGET_EXHAUSTED = "budget_exhausted"
    INTERRUPTED = "interrupted"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UNDONE = "undone"

    @property
    def alive(self) -> bool:
        return self in (Status.RUNNING, Status.PAUSED, Status.WAITING)

    @property
    def exit_code(self) -> int:
        """What a command that ran the loop to this status exits with."""
        codes = {"interrupted": 1, "blocked": 3, "stopped": 4, "budget_exhausted": 5}
        return codes.get(self, 0)


class Cause(StrEnum):
    """Why a step or a run is in its state. Code asks this; the reason beside it is only shown."""

    # Of a step or an attempt
    SCREENED_OUT = "screened_out"
    NOT_RETRIEVED = "not_retrieved"
    NEEDS_GRANT = "needs_grant"  # Nobody was there to ask, and an `--allow` would have answered.
    UNDONE = "undone"
    CHECK_FAILED = "check_failed"
    CHECK_CANNOT_RUN = "check_cannot_run"
    DENIED = "denied"
    CONFLICT = "conflict"  # Somebody else has changed the same lines.
    NOT_APPLIED = "not_applied"  # The change is one that cannot be written.
    GAVE_UP = "gave_up"
    NEEDS_DECISION = "needs_decision"  # The proposer cannot go on until a person has chosen.
    UNCHANGED = "unchanged"  # A task's step is done, and has changed no file.
    OUT_OF_TURNS = "out_of_turns"
    PROPOSER_BROKE = "proposer_broke"

    # Of a run
    TOLD_TO = "told_to"  # A person told it to pause or stop.
    AWAITS_REVIEW = "awaits_review"  # A person is yet to see the steps that `--split` proposed.
    MOVED = "moved"  # Its folder or its project was moved or removed under the loop.
    REQUESTS_OPEN = "requests_open"
    REQUESTS_ANSWERED = "requests_answered"
    OUTAGE = "outage"  # A server that had answered is down.
    USAGE_LIMIT = "usage_limit"


class Decider(StrEnum):
    """What answered a request. Code asks this; the name beside it is only shown."""

    PERSON = "person"
    GRANT = "grant"
    FLAG = "flag"  # or a command: the user asked for this very action
    POLICY = "policy"  # `--approvals deny`: nobody was there to ask
    HOST = "host"  # It withdrew the request.


@dataclass(frozen=True, slots=True)
class Ending:
    status: Status
    reason: str = ""
    cause: Cause | None = None


@dataclass(frozen=True, slots=True)
class Wait:
    """A wait for a model or an agent, which ends by itself. `reason` is the latest refusal.

    `until` is the time of the next try, in UTC. It `is_reset` if the refusal stated it.
    """

    waits_for: str
    cause: Cause
    reason: str
    until: str
    is_reset: bool


@dataclass(frozen=True, slots=True)
class Note:
    """What an attempt leaves for a person to read, in Markdown. `head` names the step."""

    head: str
    body: str

    @property
    def text(self) -> str:
        return self.head + self.body


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an attempt at a step ended. `note` becomes the step's note in the workspace.

    Failures are grouped by their `problem`, where the `reason` says more than what went wrong.
    """

    state: StepState
    reason: str = ""
    note: Note | None = None
    findings: int = 0
    cause: Cause | None = None
    problem: str = ""


class Parked(Exception):
    """A step cannot go on now. It keeps its history, gives up its slot, and is taken up later.

    With `request`, that is once a person has answered it; otherwise as soon as steps start again.
    """

    def __init__(self, reason: str, request: int | None = None) -> None:
        super().__init__(reason)
        self.request = request


class InBatch(Parked):
    """A step waits for a batch, and is taken up once that is back."""


class Halt(Exception):
    """No step can go on: the budget is spent, or the model is out of reach. The step is parked.

    A `blocked` ending pauses the run instead while a person is at the screen.
    """

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.reason)
        self.ending = ending
