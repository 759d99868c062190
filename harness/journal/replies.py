"""A model's replies in a task's step, each with what it had just been told."""

import json
from dataclasses import asdict, dataclass

from harness.journal.database import Db, to_json


@dataclass(frozen=True, slots=True)
class Compaction:
    """How a step's history is shortened. The numbers count turns from the start.

    The first `shortened` are a line each, and the first `dropped` of those are left out unless
    they were denied. Up to turn `clipped`, the results of one reply share `room` tokens. Any
    change leaves out earlier reasoning; `unreasoned` is the last turn where only that was done.
    """

    dropped: int = 0
    shortened: int = 0
    clipped: int = 0
    room: int = 0
    unreasoned: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredReply:
    """A reply, with all that is needed to send the messages up to it again, word for word.

    `turn` is the turn that was asked for, and `key` names the call. `native` is false if JSON was
    asked for instead of tool calls. `skipped` says why its remaining calls were not made.
    """

    key: str
    step: str
    attempt: int
    turn: int
    model: str
    native: bool
    guidance: tuple[str, ...]
    remark: str
    compaction: Compaction
    reply: str
    skipped: str = ""


def add(db: Db, stored: StoredReply) -> None:
    fields = asdict(stored)
    db.execute(
        "INSERT INTO replies VALUES (NULL, :key, :step, :attempt, :turn, :model, :native,"
        " :guidance, :remark, :compaction, :reply, :skipped)",
        fields | {name: to_json(fields[name]) for name in ("guidance", "compaction")},
    )


def since(db: Db, step: str, attempt: int) -> list[StoredReply]:
    """The step's replies from this attempt on, oldest first."""
    cursor = db.execute(
        "SELECT key, step, attempt, turn, model, native, guidance, remark, compaction, reply,"
        " skipped FROM replies WHERE step = ? AND attempt >= ? ORDER BY id",
        (step, attempt),
    )
    names = [column[0] for column in cursor.description]
    found = []
    for row in cursor:
        fields = dict(zip(names, row, strict=True))
        fields["native"] = bool(fields["native"])
        fields["guidance"] = tuple(json.loads(fields["guidance"]))
        fields["compaction"] = Compaction(**json.loads(fields["compaction"]))
        found.append(StoredReply(**fields))
    return found


def skip_rest(db: Db, key: str, reason: str) -> None:
    db.execute("UPDATE replies SET skipped = ? WHERE key = ?", (reason, key))


def forget(db: Db, key: str) -> None:
    db.execute("DELETE FROM replies WHERE key = ?", (key,))
