"""The event log."""

import json
from collections.abc import Iterable

from harness.events import EVENT_TYPES, Event
from harness.journal.database import Db, now, to_json


def append(db: Db, event: Event) -> None:
    data = dict(vars(event))
    del data["seq"], data["time"], data["step"]
    db.execute(
        "INSERT INTO events (time, event, step, data) VALUES (?, ?, ?, ?)",
        (now(), event.event, event.step, to_json(data)),
    )


def read(
    db: Db,
    after: int = 0,
    limit: int = -1,
    step: str | None = None,
    without: Iterable[type[Event]] = (),
) -> list[Event]:
    # As one row, since each row fetched hands the interpreter to a busy loop's thread and back.
    [rows] = db.execute(
        "SELECT json_group_array(json_array(seq, time, event, step, json(data))) FROM ("
        " SELECT * FROM events WHERE seq > ?1 AND (?2 IS NULL OR step = ?2)"
        " AND event NOT IN (SELECT value FROM json_each(?3)) ORDER BY seq LIMIT ?4)",
        (after, step, to_json([kind.event for kind in without]), limit),
    ).fetchone()
    return [
        EVENT_TYPES[event](seq=seq, time=time, step=step, **data)
        for seq, time, event, step, data in sorted(json.loads(rows))
    ]


def last_seq(db: Db) -> int:
    """Events are numbered from 1 without gaps, so this is also their count."""
    return int(db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])
