"""A run as a client sees it at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.core.settings import Settings
from harness.core.states import Cause, Ending, Status, StepState, Wait
from harness.gate.grants import waiting_ids
from harness.journal import audit, batches, log, queue, runs, spending, steps
from harness.journal.audit import Request
from harness.journal.batches import Batch
from harness.journal.database import Db
from harness.journal.queue import Instruction
from harness.journal.research import literature
from harness.journal.runs import JobName
from harness.journal.spending import AgentWork, Spent
from harness.journal.steps import Step
from harness.journal.task import edits, flags, outcomes
from harness.journal.task.flags import Flag
from harness.journal.task.outcomes import ErrorCount
from harness.research.table import accuracy
from harness.research.table.accuracy import Accuracy

if TYPE_CHECKING:
    from harness.research.literature.flow import Flow


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A run at one moment. `steps` are in working order: started, still to start, skipped.

    `approvals` are the requests that wait for a person: open, and not covered by a grant since.
    `cost` is in US dollars, or None where a price is unknown. With `tokens`, it includes what
    another agent has reported, and `agent` tells what it has not.
    `maybe_billed` is the most that the calls which got no reply can have cost besides.
    `seq` is that of the latest event. `outstanding` has the steps that count as done and yet have
    work left, each with the ids of the questions whose cells are still to be worked out.
    `unchanged` counts the done steps that changed no file, and `undecided` the failed ones that
    need a decision.
    `flow` has the counts of a review, in a run that finds, screens or reads records.
    `flagged` has the steps whose result may have weakened a check, each with its flags.
    `accuracy` says how right each column is that has had a spot check.
    `errors` has the counts of `--each-error`, once its command has run.
    `wait` is set while a live run waits for a server or a usage limit.
    `batches` are those that are out, oldest first, whether or not a loop is there to collect them.
    """

    status: Status
    reason: str
    job: JobName
    goal: str
    created_at: str
    settings: Settings
    counts: Mapping[StepState, int]
    steps: Sequence[Step]
    instructions: Sequence[Instruction]
    approvals: Sequence[Request]
    tokens: int
    cost: Decimal | None
    estimated: bool
    maybe_billed: Spent | None
    seq: int
    outstanding: Mapping[str, tuple[str, ...]]
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    agent: AgentWork | None
    flow: "Flow | None"
    cause: Cause | None
    flagged: Mapping[str, tuple[Flag, ...]]
    unchanged: int
    undecided: int
    accuracy: Sequence[Accuracy]
    errors: ErrorCount | None
    wait: Wait | None
    batches: Sequence[Batch]

    @property
    def cells_outstanding(self) -> int:
        return sum(map(len, self.outstanding.values()))

    @property
    def instructions_due(self) -> int:
        """How many queued instructions take effect at the next safe point."""
        return sum(row.queued and row.at is None for row in self.instructions)

    @property
    def planned(self) -> int:
        """How many steps there are, less the skipped ones."""
        return sum(self.counts.values()) - self.counts[StepState.SKIPPED]

    @property
    def finished(self) -> int:
        """How many steps are done or failed, with no work left."""
        return self.counts[StepState.DONE] + self.counts[StepState.FAILED] - len(self.outstanding)

    @property
    def waiting_since(self) -> str | None:
        """When the oldest of the `approvals` was asked."""
        return self.approvals[0].requested_at if self.approvals else None

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "reason": self.reason,
            "job": self.job,
            "goal": self.goal,
            "created_at": self.created_at,
            "counts": dict(self.counts),
            "unchanged": self.unchanged,
            "undecided": self.undecided,
            "outstanding": {"steps": len(self.outstanding), "cells": self.cells_outstanding},
            "steps": [{name: getattr(step, name) for name in _STEP} for step in self.steps],
            "flagged": {id: [asdict(flag) for flag in own] for id, own in self.flagged.items()},
            "instructions": [instruction.to_json() for instruction in self.instructions],
            "approvals": [asdict(request) for request in self.approvals],
            "waiting_since": self.waiting_since,
            "wait": self.wait and asdict(self.wait),
            "batches": [batch.to_json() for batch in self.batches],
            "tokens": self.tokens,
            "cached_tokens": self.cached_tokens,
            "cache_write_tokens": self.cache_write_tokens,
            "reasoning_tokens": self.reasoning_tokens,
            "cost": None if self.cost is None else float(self.cost),
            "estimated": self.estimated,
            "maybe_billed": self.maybe_billed and self.maybe_billed.to_json(),
            "agent": self.agent and self.agent.to_json(),
            "accuracy": [column.to_json() for column in self.accuracy],
            "errors": self.errors and asdict(self.errors),
            **({"flow": self.flow.to_json()} if self.flow else {}),
        }


_STEP = ("id", "source", "title", "state", "reason", "findings")


def effective_status(db: Db, root: Path, held: bool) -> Ending:
    """The stored status, corrected for a loop that is gone, open requests and half a change."""
    header = runs.header(db)
    if header.status.alive and not held:
        return Ending(Status.INTERRUPTED, "the process is gone")
    if header.status == Status.RUNNING and any(waiting_ids(db, header.settings.allow, root)):
        return Ending(Status.WAITING, "a request is open")
    if header.status in (Status.CANDIDATE_READY, Status.ACCEPTED) and edits.intent(db)[0]:
        return Ending(Status.INTERRUPTED, "a change to the files is unfinished")
    return header.ending


def take(db: Db, root: Path, ending: Ending, with_steps: bool) -> Snapshot:
    header, counts = runs.header(db), steps.counts(db)
    spent = spending.total(db, ending.status.alive)
    if agent := spending.agent_work(db):
        spent = spent.plus(agent)
    listed = steps.in_working_order(db) if with_steps else []
    outstanding, idle = steps.outstanding(db, queue.plan(db)), steps.left_running(db)
    if ending.status.alive:
        outstanding = {id: left for id, left in outstanding.items() if id not in idle}
    else:
        counts[StepState.RUNNING] = 0
        for state in idle.values():
            counts[state] += 1
        listed = [s._replace(state=idle[s.id]) if s.id in idle else s for s in listed]
    waiting = set(waiting_ids(db, header.settings.allow, root))
    reason, cause = ending.reason, ending.cause
    if cause == Cause.REQUESTS_OPEN and not waiting:
        reason, cause = "its requests have been answered since", Cause.REQUESTS_ANSWERED
    return Snapshot(
        status=ending.status,
        reason=reason,
        cause=cause,
        job=header.job,
        goal=header.goal,
        created_at=header.created_at,
        settings=header.settings,
        counts=counts,
        unchanged=steps.count_with(db, StepState.DONE, Cause.UNCHANGED),
        undecided=steps.count_with(db, StepState.FAILED, Cause.NEEDS_DECISION),
        steps=listed,
        instructions=queue.everything(db),
        approvals=[request for request in audit.open_requests(db) if request.id in waiting],
        tokens=spent.tokens,
        cached_tokens=spent.cached_tokens,
        cache_write_tokens=spent.cache_write_tokens,
        reasoning_tokens=spent.reasoning_tokens,
        cost=spent.cost,
        estimated=spent.estimated,
        maybe_billed=spent.maybe_billed,
        seq=log.last_seq(db),
        outstanding=outstanding,
        agent=agent,
        flagged=flags.in_force(db),
        flow=_flow(db) if literature.is_review(db) else None,
        accuracy=accuracy.of_columns(db),
        errors=outcomes.error_count(db),
        batches=batches.out(db),
        wait=runs.wait(db) if ending.status in (Status.RUNNING, Status.WAITING) else None,
    )


def _flow(db: Db) -> "Flow | None":
    from harness.research.literature.flow import count_flow  # It loads the report's blocks.

    return count_flow(db)
