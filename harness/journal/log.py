"""The event log."""

import json
from collections.abc import Iterable

from harness.events import EVENT_TYPES, AgentReported, Event
from harness.journal.database import Db, now, to_json


def append(db: Db, event: Event) -> None:
    db.execute(
        "INSERT INTO events (time, event, step, data) VALUES (?, ?, ?, ?)",
        (now(), event.event, event.step, _data(event)),
    )


def append_once(db: Db, event: Event) -> None:
    """Append the event unless the log already has one just like it."""
    same = "SELECT 1 FROM events WHERE event = ? AND step IS ? AND data = ?"
    if not db.execute(same, (event.event, event.step, _data(event))).fetchone():
        append(db, event)


def _data(event: Event) -> str:
    data = dict(vars(event))
    del data["seq"], data["time"], data["step"]
    return to_json(data)


def read(
    db: Db,
    after: int = 0,
    limit: int = -1,
    step: str | None = None,
    without: Iterable[type[Event]] = (),
) -> list[Event]:
    """The events after number `after`, of one step or of all, leaving out some kinds."""
    left_out = [kind.event for kind in without]
    rows = db.execute(
        "SELECT seq, time, event, step, data FROM events WHERE seq > ?"
        f" AND (? IS NULL OR step = ?) AND event NOT IN ({','.join('?' for _ in left_out)})"
        " ORDER BY seq LIMIT ?",
        (after, step, step, *left_out, limit),
    )
    return [
        EVENT_TYPES[event](seq=seq, time=time, step=step, **json.loads(data))
        for seq, time, event, step, data in rows
    ]


def notable(db: Db, after: int, last: int) -> list[int]:
    """The numbers of the events in a range, without steps' starts and successful calls."""
    rows = db.execute(
        "SELECT seq FROM events WHERE seq > ? AND seq <= ? AND CASE event"
        " WHEN 'tool_result' THEN NOT json_extract(data, '$.ok')"
        " WHEN 'verdict' THEN json_extract(data, '$.verdict') != 'allow'"
        " ELSE event NOT IN ('step_started', 'step_resumed', 'proposal') END ORDER BY seq",
        (after, last),
    )
    return [seq for (seq,) in rows]


def has_any_since(db: Db, time: str, kinds: Iterable[type[Event]]) -> bool:
    """Whether an event of one of these kinds was logged at `time` or later."""
    names = [kind.event for kind in kinds]
    query = f"SELECT 1 FROM events WHERE time >= ? AND event IN ({','.join('?' for _ in names)})"
    return db.execute(query, (time, *names)).fetchone() is not None


def last_seq(db: Db) -> int:
    """Events are numbered from 1 without gaps, so this is also their count."""
    return int(db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])


def last_of(db: Db, kind: type[Event]) -> int:
    """The number of the latest event of this kind, or 0."""
    query = "SELECT coalesce(max(seq), 0) FROM events WHERE event = ?"
    return int(db.execute(query, (kind.event,)).fetchone()[0])


def agent_reports(db: Db, step: str) -> list[AgentReported]:
    """What another agent has reported in this step."""
    [started] = db.execute("SELECT started FROM steps WHERE id = ?", (step,)).fetchone()
    return [event for event in read(db, started, step=step) if isinstance(event, AgentReported)]
