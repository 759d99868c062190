"""All that a run has kept of one step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.api.client import Client
from harness.api.steering import finder
from harness.core.states import StepState
from harness.engine.job import Record
from harness.journal import attempts
from harness.journal.attempts import PastAttempt
from harness.journal.steps import Step
from harness.journal.task import outcomes, turns
from harness.journal.task.outcomes import Checked
from harness.journal.task.turns import Turn
from harness.steering.lookup import one_step

if TYPE_CHECKING:
    from harness.research.table.cells import Grid

_STEP = ("source", "title", "tags", "state", "cause", "reason")
_ATTEMPT = ("number", "model", "state", "reason")
_CHECK = ("name", "passed", "problem", "output")
_TURN = ("attempt", "number", "tool", "args", "said", "ok", "denied", "output")


@dataclass(frozen=True, slots=True)
class StepDetail:
    """One step. A research step has a `table` of its own row, and a task's step has the rest.

    `turns` are those since it last started afresh, and `checks` those that last judged it.
    `ending_checks` failed on the run's combined result, of which a step that is done is a part.
    """

    step: Step
    attempts: Sequence[PastAttempt] = ()
    table: "Grid | None" = None
    summary: str = ""
    turns: Sequence[Turn] = ()
    diff: str = ""
    checks: Sequence[Checked] = ()
    ending_checks: Sequence[Checked] = ()

    def to_json(self) -> dict[str, object]:
        """As `cockpit show --json` prints it."""
        return {
            "step": self.step.id,
            **_fields(self.step, _STEP),
            "attempts": [_fields(attempt, _ATTEMPT) for attempt in self.attempts],
            "cells": list(self.table.to_json()) if self.table else [],
            "summary": self.summary,
            "turns": [_fields(turn, _TURN) for turn in self.turns],
            "diff": self.diff,
            "checks": [_fields(checked, _CHECK) for checked in self.checks],
            "ending_checks": [_fields(checked, _CHECK) for checked in self.ending_checks],
        }


def show(client: Client, selector: str) -> StepDetail:
    with client.record() as record:
        step = one_step(record.db, selector, client.root, finder(client.folder, client.root))
        detail = StepDetail(step, attempts.past(record.db, step.id))
        if client.job == "task":
            return _with_work(record, detail)
        from harness.research.report.publish import table

        return replace(detail, table=table(record, step.id))


def _with_work(record: Record, detail: StepDetail) -> StepDetail:
    from harness.task.review import verdicts

    db, id = record.db, detail.step.id
    is_in_ending = detail.step.state == StepState.DONE and not record.ending.status.alive
    ending = outcomes.ending_checks(db) if is_in_ending else []
    return replace(
        detail,
        summary=turns.summaries_of_done(db).get(id, ""),
        turns=turns.history(db, id),
        diff=verdicts.diff(record, [id]),
        checks=outcomes.checks_of(db, id),
        ending_checks=[checked for checked in ending if not checked.passed],
    )


def _fields(value: object, names: Sequence[str]) -> dict[str, object]:
    return {name: getattr(value, name) for name in names}
