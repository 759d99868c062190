"""The run's own row: what it was made from, its settings and its status."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from harness.core.folder import RunFolder
from harness.core.settings import Settings
from harness.core.states import Cause, Ending, Status, Wait
from harness.journal.database import Db, now, to_json

JobName = Literal["research", "task"]
Script = Sequence[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Header:
    """The run's own row. `root` and `folder` are where it was made; either may have moved."""

    job: JobName
    goal: str
    created_at: str
    root: str
    folder: str
    identity: str
    settings: Settings
    status: Status
    reason: str
    cause: Cause | None

    @property
    def ending(self) -> Ending:
        return Ending(self.status, self.reason, self.cause)


def create(
    db: Db, job: JobName, goal: str, root: Path, folder: RunFolder, settings: Settings
) -> None:
    db.execute(
        "INSERT INTO run (job, goal, created_at, root, folder, seal, settings, status, reason)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, 'interrupted', 'not started yet')",
        (job, goal, now(), str(root), str(folder.path), folder.identity(), settings.to_json()),
    )


def header(db: Db) -> Header:
    job, goal, created_at, root, folder, identity, settings, status, reason, cause = db.execute(
        "SELECT job, goal, created_at, root, folder, seal, settings, status, reason, cause FROM run"
    ).fetchone()
    stored = Settings.from_json(settings)
    ending = Status(status), reason, cause and Cause(cause)
    return Header(job, goal, created_at, root, folder, identity, stored, *ending)


def stored_settings(db: Db) -> str:
    return str(db.execute("SELECT settings FROM run").fetchone()[0])


def set_settings(db: Db, settings: Settings) -> None:
    db.execute("UPDATE run SET settings = ?", (settings.to_json(),))


def set_status(db: Db, status: Status, reason: str = "", cause: Cause | None = None) -> None:
    query = "UPDATE run SET status = ?, reason = ?, cause = ?, wait = NULL"
    db.execute(query, (status, reason, cause))


def wait(db: Db) -> Wait | None:
    """What the loop last said that it waits for. A killed loop leaves that behind."""
    if (stored := db.execute("SELECT wait FROM run").fetchone()[0]) is None:
        return None
    fields = json.loads(stored)
    return Wait(**fields | {"cause": Cause(fields["cause"])})


def set_wait(db: Db, wait: Wait | None) -> None:
    db.execute("UPDATE run SET wait = ?", (to_json(asdict(wait)) if wait else None,))


def has_answered(db: Db, url: str) -> bool:
    """Whether the model server at this address has ever answered in this run."""
    return bool(db.execute("SELECT 1 FROM answering_servers WHERE url = ?", (url,)).fetchone())


def note_answered(db: Db, url: str) -> None:
    db.execute("INSERT OR IGNORE INTO answering_servers VALUES (?)", (url,))


def set_goal(db: Db, goal: str) -> None:
    db.execute("UPDATE run SET goal = ?", (goal,))


def set_identity(db: Db, identity: str) -> None:
    db.execute("UPDATE run SET seal = ?", (identity,))


def set_inputs(db: Db, script: Script, lists: Sequence[str], left_out: Mapping[str, int]) -> None:
    values = map(to_json, (script, lists, left_out))
    db.execute("UPDATE run SET script = ?, lists = ?, left_out = ?", tuple(values))


def script(db: Db) -> Script:
    """The proposals of `--script`, or none."""
    return list(json.loads(db.execute("SELECT script FROM run").fetchone()[0]))


def lists(db: Db) -> list[str]:
    """The `@FILE` arguments that a refresh reads again."""
    return list(json.loads(db.execute("SELECT lists FROM run").fetchone()[0]))


def left_out(db: Db) -> dict[str, int]:
    """How many of the files that were named got no step, by the reason to show."""
    return dict(json.loads(db.execute("SELECT left_out FROM run").fetchone()[0]))


def has_unseen_steps(db: Db) -> bool:
    """Whether the plan has proposed steps that no person has been shown."""
    return bool(db.execute("SELECT has_unseen_steps FROM run").fetchone()[0])


def set_unseen_steps(db: Db, unseen: bool) -> None:
    db.execute("UPDATE run SET has_unseen_steps = ?", (unseen,))
