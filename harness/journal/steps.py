"""The plan's steps: their order, their states, and which have work left."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from harness.core.plan import ERRORS, Plan
from harness.core.states import Cause, StepState
from harness.journal.database import Db, to_json


class Step(NamedTuple):
    """One unit of the plan.

    `begun` says that its latest attempt is unfinished. `redo` and `skipped_by` name instructions.
    """

    id: str
    source: str
    title: str
    tags: tuple[str, ...] = ()
    state: StepState = StepState.PENDING
    reason: str = ""
    findings: int = 0
    attempts: int = 0
    begun: bool = False
    skipped_by: int | None = None
    redo: int | None = None
    cause: Cause | None = None

    @property
    def short_name(self) -> str:
        """What to call it in a narrow list. The steps from errors all have the same title."""
        if ERRORS in self.tags and self.source:
            return PurePath(self.source).name
        return self.title or self.source

    @property
    def role(self) -> str:
        """`split` or `repair` for the two steps that the host adds itself, and otherwise empty."""
        return self.tags[0] if self.tags and not self.source else ""

    @property
    def screened_out(self) -> bool:
        """Whether it was skipped by screening, whose criterion and evidence are its `reason`."""
        return self.cause == Cause.SCREENED_OUT

    @property
    def is_unchanged(self) -> bool:
        """Whether it is a task's step that is done, and has changed no file."""
        return self.state == StepState.DONE and self.cause == Cause.UNCHANGED


_SELECT = (
    "SELECT id, source, title, tags, state, reason, findings, attempts, begun, skipped_by, redo,"
    " cause FROM steps"
)
_STATES = {state.value: state for state in StepState}  # Several times quicker than the enum's call.
_MOST_READ_SINGLY = 500  # Beyond that, reading them all is quicker.
# A step that is not being worked on shows its last success, which counts until a redo succeeds.
IDLE_STATE = (
    "CASE WHEN EXISTS (SELECT 1 FROM attempts WHERE step = steps.id AND state = 'done')"
    " THEN 'done' ELSE 'pending' END"
)


def _select(db: Db, clause: str, *values: object) -> list[Step]:
    return [_step(*row) for row in db.execute(f"{_SELECT} {clause}", values)]


def _step(id: str, source: str, title: str, tags: str, state: str, *rest: Any) -> Step:
    reason, findings, attempts, begun, skipped_by, redo, cause = rest
    progress = (findings, attempts, bool(begun), skipped_by, redo, cause and Cause(cause))
    return Step(id, source, title, _tags(tags), _STATES[state], reason, *progress)


def _tags(stored: str) -> tuple[str, ...]:
    return () if stored == "[]" else tuple(json.loads(stored))


def in_plan_order(db: Db) -> list[Step]:
    return _select(db, "ORDER BY position")


def in_working_order(db: Db) -> list[Step]:
    """The steps that have started, then those that will, then those that were skipped."""
    return _select(db, "ORDER BY started IS NULL, started, skipped_by IS NOT NULL, position")


def get(db: Db, id: str) -> Step | None:
    return next(iter(_select(db, "WHERE id = ?", id)), None)


def named(db: Db, name: str) -> list[str]:
    """The ids of the steps with exactly this id or source, or else with this file name."""
    for clause in ("id = ?1", "source = ?1", "substr(source, -length(?1) - 1) = '/' || ?1"):
        if ids := [id for [id] in db.execute(f"SELECT id FROM steps WHERE {clause}", (name,))]:
            return ids
    return []


def due(db: Db, plan: Plan) -> dict[str, Step]:
    """The steps that have work left under this plan, by id, in plan order."""
    again = outstanding(db, plan)
    return {
        step.id: step
        for step in in_plan_order(db)
        if step.state == StepState.PENDING or step.redo is not None or step.id in again
    }


def outstanding(db: Db, plan: Plan) -> dict[str, tuple[str, ...]]:
    """The steps that have succeeded and yet have work left, each with the questions left for it."""
    changed = max((column.last_changed for column in plan.columns.values()), default=0)
    left = {}
    if changed > 1:  # Until then, every attempt was made for all the questions.
        for step, revisions in worked_under(db).items():
            if revisions[-1] < changed and (questions := plan.outstanding(step, revisions)):
                left[step] = questions
    redone = db.execute(f"SELECT id FROM steps WHERE redo IS NOT NULL AND {IDLE_STATE} = 'done'")
    return left | {step: tuple(plan.columns) for [step] in redone}


def worked_under(db: Db, step: str | None = None) -> dict[str, list[int]]:
    """By step, the revisions of its latest whole success and of the attempts that extended it.

    An extension counts even if it failed, so that its cells are not tried without end.
    """
    rows = db.execute(
        "SELECT step, revision, extends FROM attempts"
        f" WHERE (state = 'done' OR state = 'failed' AND extends) {'AND step = ?' if step else ''}"
        " ORDER BY step, number",
        (step,) if step else (),
    )
    found: dict[str, list[int]] = {}
    for id, revision, extends in rows:
        if not extends:
            found[id] = [revision]
        elif id in found:
            found[id].append(revision)
    return found


def count_started(db: Db) -> int:
    return int(db.execute("SELECT count(*) FROM steps WHERE attempts > 0").fetchone()[0])


def has_one_to_begin(db: Db) -> bool:
    """Whether a step has yet to have its first attempt."""
    query = "SELECT 1 FROM steps WHERE state = 'pending' AND attempts = 0"
    return db.execute(query).fetchone() is not None


def count_redos(db: Db) -> int:
    """How many finished steps are due for a redo."""
    query = "SELECT count(*) FROM steps WHERE redo IS NOT NULL AND state IN ('done', 'failed')"
    return int(db.execute(query).fetchone()[0])


def progress(db: Db, due: Iterable[Step]) -> int:
    """The count that `--at N` waits for: the steps that have started and are not to start again."""
    return count_started(db) - sum(step.attempts > 0 and not step.begun for step in due)


def is_last_at_work(db: Db, id: str) -> bool:
    """Whether no other step is running or still to start."""
    query = "SELECT 1 FROM steps WHERE state IN ('pending', 'running') AND id != ?"
    return db.execute(query, (id,)).fetchone() is None


class LazySteps(Mapping[str, Step]):
    """The steps by id, each read when it is first wanted. It lasts for one transaction.

    Reading 10,000 steps would hold up the loop for a tenth of a second at each instruction.
    """

    def __init__(self, db: Db) -> None:
        self._db = db
        self._read: dict[str, Step] = {}
        self._has_all = False

    def __getitem__(self, id: str) -> Step:
        if (
            id not in self._read
            and len(self._read) < _MOST_READ_SINGLY
            and (step := get(self._db, id))
        ):
            self._read[id] = step
        return self._read.get(id) or self._all()[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def _all(self) -> dict[str, Step]:
        if not self._has_all:
            self._read, self._has_all = {step.id: step for step in in_plan_order(self._db)}, True
        return self._read


def counts(db: Db) -> dict[StepState, int]:
    found = dict(db.execute("SELECT state, count(*) FROM steps GROUP BY state"))
    return {state: found.get(state, 0) for state in StepState}


def count_with(db: Db, state: StepState, cause: Cause) -> int:
    query = "SELECT count(*) FROM steps WHERE state = ? AND cause = ?"
    return int(db.execute(query, (state, cause)).fetchone()[0])


def settled(db: Db) -> list[tuple[str, str, str | None]]:
    """Each step's id, state and cause, with a running step in the state that it came from."""
    state = f"CASE state WHEN 'running' THEN {IDLE_STATE} ELSE state END"
    return db.execute(f"SELECT id, {state}, cause FROM steps").fetchall()


def insert(db: Db, steps: Iterable[Step]) -> None:
    db.executemany(
        "INSERT INTO steps (id, source, title, tags, position) VALUES (?, ?, ?, ?, 0)",
        ((step.id, step.source, step.title, to_json(step.tags)) for step in steps),
    )


def set_titles(db: Db, titles: Mapping[str, str]) -> None:
    db.executemany("UPDATE steps SET title = ?2 WHERE id = ?1 AND title != ?2", titles.items())


def rename(db: Db, renamed: Iterable[Step]) -> None:
    """Give each step its source's new name, with the title and tags that go with it."""
    db.executemany(
        "UPDATE steps SET source = ?, title = ?, tags = ? WHERE id = ?",
        ((step.source, step.title, to_json(step.tags), step.id) for step in renamed),
    )


def reorder(db: Db, order: Sequence[str], start: int = 0) -> None:
    db.executemany(
        "UPDATE steps SET position = ?1 WHERE id = ?2 AND position != ?1", enumerate(order, start)
    )


def put_first(db: Db, ids: Sequence[str]) -> None:
    [first] = db.execute("SELECT min(position) FROM steps").fetchone()
    reorder(db, ids, first - len(ids))


def put_last(db: Db, ids: Sequence[str]) -> None:
    [last] = db.execute("SELECT max(position) FROM steps").fetchone()
    reorder(db, ids, last + 1)


def set_skipped(db: Db, skipped: Mapping[str, int]) -> None:
    """Skip these steps, each by its instruction, and no others."""
    before = dict(db.execute("SELECT id, skipped_by FROM steps WHERE skipped_by IS NOT NULL"))
    db.executemany(
        "UPDATE steps SET state = 'pending', reason = '', cause = NULL, skipped_by = NULL"
        " WHERE id = ?",
        ((id,) for id, _ in before.items() - skipped.items()),
    )
    db.executemany(
        "UPDATE steps SET state = ?, reason = ?, cause = NULL, skipped_by = ?, redo = NULL"
        " WHERE id = ? AND state = 'pending'",
        (
            (StepState.SKIPPED, f"instruction #{by}", by, id)
            for id, by in skipped.items() - before.items()
        ),
    )


def mark_redo(db: Db, ids: Iterable[str], instruction: int | None) -> None:
    db.executemany(
        "UPDATE steps SET redo = ?, begun = 0 WHERE id = ?", ((instruction, id) for id in ids)
    )


def cancel_redo(db: Db, instruction: int) -> None:
    db.execute("UPDATE steps SET redo = NULL WHERE redo = ? AND NOT begun", (instruction,))


def left_running(db: Db) -> dict[str, StepState]:
    """The steps that are stored as running, each with the state that `recover` would give it."""
    rows = db.execute(f"SELECT id, {IDLE_STATE} FROM steps WHERE state = 'running'")
    return {id: StepState(state) for id, state in rows}


def recover(db: Db) -> None:
    """Return the steps that a dead loop left running to the state that they came from."""
    db.execute(f"UPDATE steps SET state = {IDLE_STATE} WHERE state = 'running'")
