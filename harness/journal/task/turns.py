"""The turns of a task's steps, and the replies of the model that proposed them."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness.core.states import Cause, StepState
from harness.core.text import one_line
from harness.journal import audit, failures
from harness.journal.database import Db, to_json


@dataclass(frozen=True, slots=True)
class Turn:
    """One proposal and what came of it. `ok` is None until it has a result.

    `said` is what the proposer said along with it, and `output` what the proposer is told of it.
    `intent` counts the times that its effect was tried. `lasting_effect` describes an effect that
    cannot be undone, which is `unconfirmed` while nobody knows whether it happened.

    A `finish` or a `stop` has a `reason`, the line that sums up its result, and a `cause` if it
    failed. A failed `finish` is `sent_back` if the step goes on after it.

    If it is `blanked`, `args` lack a secret that was proposed, and must not be carried out.
    """

    step: str
    attempt: int
    number: int
    tool: str
    args: dict[str, Any]
    operation: str
    said: str = ""
    intent: int = 0
    ok: bool | None = None
    output: str = ""
    denied: bool = False
    lasting_effect: str | None = None
    unconfirmed: bool = False
    sent_back: bool = False
    reason: str = ""
    cause: Cause | None = None
    blanked: bool = False

    @property
    def conflict(self) -> bool:
        """Whether it failed because the project had changed in the same lines."""
        return self.cause == Cause.CONFLICT

    @property
    def lasting(self) -> str | None:
        """The lasting effect as it is shown to a person."""
        if self.lasting_effect and self.unconfirmed:
            return f"{self.lasting_effect} (it may or may not have happened)"
        return self.lasting_effect

    @property
    def key(self) -> str:
        return f"{self.step}/{self.attempt}/{self.number}"

    @property
    def summary(self) -> str:
        """The tool and what the call is about: its file, command or address."""
        names = ("method", "url", "command", "pattern", "path", "to", "reason", "question")
        about = (str(self.args[name]) for name in names if name in self.args)
        return one_line(" ".join((self.tool, *about)), 200)


def _select(db: Db, clause: str, *values: object) -> list[Turn]:
    rows = db.execute(
        "SELECT step, attempt, number, tool, args, operation, said, intent, ok,"
        " coalesce(output, ''), denied, lasting_effect, unconfirmed, sent_back, reason, cause,"
        f" blanked FROM turns {clause} ORDER BY step, attempt, number",
        values,
    )
    return [_turn(*row) for row in rows]


def _turn(*row: Any) -> Turn:
    turn = Turn(*row)
    return replace(
        turn,
        args=json.loads(row[4]),
        ok=None if turn.ok is None else bool(turn.ok),
        denied=bool(turn.denied),
        unconfirmed=bool(turn.unconfirmed),
        sent_back=bool(turn.sent_back),
        blanked=bool(turn.blanked),
        cause=Cause(turn.cause) if turn.cause else None,
    )


def history(db: Db, step: str) -> list[Turn]:
    """The step's turns since it last started afresh. An attempt that carries on numbers on."""
    afresh = "SELECT max(attempt) FROM turns WHERE step = ?1 AND number = 1"
    return _select(db, f"WHERE step = ?1 AND attempt >= ({afresh})", step)


def denied(db: Db) -> list[Turn]:
    """The denials that each step met in its latest attempt."""
    latest = "SELECT attempts FROM steps WHERE id = turns.step"
    return _select(db, f"WHERE denied AND attempt = ({latest})")


def lasting(db: Db) -> list[Turn]:
    return _select(db, "WHERE lasting_effect IS NOT NULL")


def summaries(db: Db) -> dict[str, str]:
    """By step, the summary given with its latest `finish` that passed. It may be empty."""
    finishes = _select(db, "WHERE tool = 'finish' AND ok")
    return {turn.step: str(turn.args.get("summary") or "").strip() for turn in finishes}


def summaries_of_done(db: Db) -> dict[str, str]:
    """The summaries of the steps that are done now."""
    done = {id for [id] in db.execute("SELECT id FROM steps WHERE state = ?", (StepState.DONE,))}
    return {step: text for step, text in summaries(db).items() if text and step in done}


def remarks(db: Db) -> dict[str, list[tuple[int, str]]]:
    """By step, what the proposer said beside its calls since it last started afresh, by turn."""
    afresh = "SELECT max(attempt) FROM turns AS first WHERE step = turns.step AND number = 1"
    found: dict[str, list[tuple[int, str]]] = {}
    for turn in _select(db, f"WHERE said != '' AND attempt >= ({afresh})"):
        if turn.said.strip():
            found.setdefault(turn.step, []).append((turn.number, turn.said))
    return found


def step_of(db: Db, operation: str) -> str:
    return str(db.execute("SELECT step FROM turns WHERE operation = ?", (operation,)).fetchone()[0])


def propose(db: Db, turn: Turn) -> None:
    db.execute(
        "INSERT INTO turns (step, attempt, number, tool, args, operation, said, blanked)"
        " VALUES (:step, :attempt, :number, :tool, :args, :operation, :said, :blanked)",
        asdict(turn) | {"args": to_json(turn.args)},
    )


def update(db: Db, turn: Turn) -> None:
    """Record a turn's intent or its receipt."""
    db.execute(
        "UPDATE turns SET intent = :intent, ok = :ok, output = :output, denied = :denied,"
        " lasting_effect = :lasting_effect, unconfirmed = :unconfirmed, sent_back = :sent_back,"
        " reason = :reason, cause = :cause"
        " WHERE step = :step AND attempt = :attempt AND number = :number",
        asdict(turn),
    )


def withdraw_requests(db: Db, step: str) -> None:
    """Close the step's open approvals and questions, now that it has moved on."""
    found = db.execute(
        "SELECT id FROM approvals WHERE answer IS NULL AND kind != 'outcome' AND step = ?", (step,)
    ).fetchall()
    for [id] in found:
        audit.withdraw(db, id, "the action can no longer be taken")


def reset(
    db: Db, step: str, state: StepState, reason: str = "", cause: Cause | None = None
) -> None:
    """Set a step's state from outside an attempt. Its next attempt is a new one."""
    db.execute(
        "UPDATE steps SET state = ?, reason = ?, cause = ?, begun = 0, redo = NULL"
        " WHERE id = ? AND skipped_by IS NULL",
        (state, reason, cause, step),
    )
    if state == StepState.FAILED:
        failures.record(db, step, cause, reason)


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
    A step's first reply has a `briefing`, and so has the first after each compaction.
    It is `blanked` if a secret was taken out, and `blanked_calls` has the places of such calls.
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
    briefing: str = ""
    blanked: bool = False
    blanked_calls: tuple[int, ...] = ()


def add_reply(db: Db, stored: StoredReply) -> None:
    fields = asdict(stored)
    db.execute(
        "INSERT INTO replies VALUES (NULL, :key, :step, :attempt, :turn, :model, :native,"
        " :guidance, :remark, :compaction, :reply, :skipped, :briefing, :blanked, :blanked_calls)",
        fields
        | {name: to_json(fields[name]) for name in ("guidance", "compaction", "blanked_calls")},
    )


def replies_since(db: Db, step: str, attempt: int) -> list[StoredReply]:
    """The step's replies from this attempt on, oldest first."""
    cursor = db.execute(
        "SELECT key, step, attempt, turn, model, native, guidance, remark, compaction, reply,"
        " skipped, briefing, blanked, blanked_calls FROM replies"
        " WHERE step = ? AND attempt >= ? ORDER BY id",
        (step, attempt),
    )
    names = [column[0] for column in cursor.description]
    found = []
    for row in cursor:
        fields = dict(zip(names, row, strict=True))
        fields["native"], fields["blanked"] = bool(fields["native"]), bool(fields["blanked"])
        fields["blanked_calls"] = tuple(json.loads(fields["blanked_calls"]))
        fields["guidance"] = tuple(json.loads(fields["guidance"]))
        fields["compaction"] = Compaction(**json.loads(fields["compaction"]))
        found.append(StoredReply(**fields))
    return found


def skip_rest(db: Db, key: str, reason: str) -> None:
    db.execute("UPDATE replies SET skipped = ? WHERE key = ?", (reason, key))


def forget_replies(db: Db, key: str) -> None:
    db.execute("DELETE FROM replies WHERE key = ?", (key,))
