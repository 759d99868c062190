"""What becomes of a run's acceptance when the run goes on."""

from harness.core.states import Status
from harness.events import Notice, RunReviewed
from harness.journal import log, queue, runs
from harness.journal.database import Db
from harness.journal.research import corrections


def set_aside(db: Db) -> None:
    """Note what was accepted, as an accepted run is opened again."""
    [by] = db.execute(
        "SELECT json_extract(data, '$.decided_by') FROM events WHERE event = 'run_reviewed'"
        " ORDER BY seq DESC LIMIT 1"
    ).fetchone()
    result = (None, None, None) if corrections.since_last_ending(db) else _result(db)
    db.execute("DELETE FROM acceptance")
    db.execute("INSERT INTO acceptance VALUES (?, ?, ?, ?)", (by, *result))


def settle(db: Db) -> None:
    """At an ending, let an acceptance stand if its result is unchanged, or say that it lapses."""
    if not (accepted := db.execute("DELETE FROM acceptance RETURNING *").fetchall()):
        return
    [(by, *result)] = accepted
    if runs.header(db).status == Status.CANDIDATE_READY and result == _result(db):
        runs.set_status(db, Status.ACCEPTED)
        log.append(db, RunReviewed(Status.ACCEPTED, "nothing has changed since", by))
    else:
        lapsed = f"the run has changed since it was accepted (by {by}); review and accept it again"
        log.append(db, Notice(lapsed))


def _result(db: Db) -> list[int]:
    """Counts that grow whenever a run's result may have changed."""
    [attempts] = db.execute("SELECT count(*) FROM attempts").fetchone()
    changes = sum(len(revision.changes) for revision in queue.revisions(db))
    return [attempts, changes, corrections.last_id(db)]
