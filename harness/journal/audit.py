"""The audit log, and the requests that wait for a person's answer."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from json import loads
from typing import Any, Literal

from harness import events
from harness.core.errors import CockpitError, UsageError
from harness.journal import log
from harness.journal.database import Db, now, to_json

Answer = Literal["granted", "denied", "withdrawn", "happened", "retry", "abandon", "answered"]


@dataclass(frozen=True, slots=True)
class AuditRow:
    """One verdict. `granted` is None where nobody was asked, or nobody has answered."""

    id: int
    time: str
    step: str | None
    tool: str
    effects: list[dict[str, Any]]
    verdict: str
    rules: list[str]
    approval: int | None
    granted: bool | None
    decided_by: str | None
    reason: str


@dataclass(frozen=True, slots=True)
class Request:
    """What a person is asked: whether an action may run, whether one happened, or a question.

    `detail` shows exactly what will happen, in the `syntax` named: "diff", "shell" or "text".
    `grants` would answer this request and its like for the rest of the run.
    """

    kind: Literal["approval", "outcome", "question"]
    step: str | None
    tool: str
    summary: str
    detail: str
    syntax: str = "text"
    rules: Sequence[str] = ()
    grants: Sequence[str] = ()
    id: int = 0
    requested_at: str = ""


@dataclass(frozen=True, slots=True)
class RequestState:
    """Where the latest request for one action stands. `digest` identifies what was shown."""

    id: int
    digest: str
    answer: Answer | None
    decided_by: str
    reason: str


@dataclass(frozen=True, slots=True)
class RequestEffects:
    """What a request would do, as the audit log has it. `source` is its step's file."""

    id: int
    source: str
    rules: list[str]
    effects: list[dict[str, Any]]


def record(
    db: Db,
    step: str | None,
    tool: str,
    effects: Sequence[dict[str, Any]],
    verdict: str,
    rules: Sequence[str],
    reason: str,
) -> int:
    cursor = db.execute(
        "INSERT INTO audit (time, step, tool, effects, verdict, rules, reason)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        (now(), step, tool, to_json(effects), verdict, to_json(rules), reason),
    )
    return cursor.lastrowid or 0


def rows(db: Db, after: int = 0, limit: int = -1) -> list[AuditRow]:
    found = db.execute(
        "SELECT audit.id, time, audit.step, audit.tool, effects, verdict, audit.rules,"
        " approvals.id, answer, decided_by, coalesce(approvals.reason, audit.reason)"
        " FROM audit LEFT JOIN approvals ON approvals.audit = audit.id"
        " WHERE audit.id > ? ORDER BY audit.id LIMIT ?",
        (after, limit),
    )
    granted = {"granted": True, "denied": False}
    return [
        AuditRow(
            id,
            time,
            step,
            tool,
            loads(effects),
            verdict,
            loads(rules),
            approval,
            granted.get(answer),
            by,
            reason,
        )
        for id, time, step, tool, effects, verdict, rules, approval, answer, by, reason in found
    ]


def admitted_paths(db: Db) -> set[str]:
    """The files that the gate, or a person whom it asked, has let the run read or write."""
    found = db.execute(
        "SELECT json_extract(effect.value, '$.path') FROM audit"
        " LEFT JOIN approvals ON approvals.audit = audit.id, json_each(effects) AS effect"
        " WHERE audit.tool != 'list' AND (verdict = 'allow' OR answer = 'granted')"
    )
    return {path for [path] in found if path}


def ask(db: Db, request: Request, key: str, digest: str = "", audit: int | None = None) -> int:
    cursor = db.execute(
        "INSERT INTO approvals (kind, step, tool, summary, detail, syntax, rules, grants,"
        " requested_at, key, digest, audit) VALUES (:kind, :step, :tool, :summary, :detail,"
        " :syntax, :rules, :grants, :requested_at, :key, :digest, :audit)",
        asdict(request)
        | {"rules": to_json(request.rules), "grants": to_json(request.grants)}
        | {"requested_at": now(), "key": key, "digest": digest, "audit": audit},
    )
    return cursor.lastrowid or 0


def latest_request(db: Db, key: str) -> RequestState | None:
    row = db.execute(
        "SELECT id, digest, answer, coalesce(decided_by, ''), coalesce(reason, '') FROM approvals"
        " WHERE key = ? ORDER BY id DESC LIMIT 1",
        (key,),
    ).fetchone()
    return RequestState(*row) if row else None


def denied_by(db: Db, tool: str) -> set[str]:
    """Everyone who has denied a request of this tool."""
    found = db.execute(
        "SELECT DISTINCT decided_by FROM approvals WHERE tool = ? AND answer = 'denied'", (tool,)
    )
    return {by for [by] in found}


def open_ids(db: Db) -> frozenset[int]:
    return frozenset(id for [id] in db.execute("SELECT id FROM approvals WHERE answer IS NULL"))


def open_effects(db: Db) -> list[RequestEffects]:
    """The effects of each open request. One that is no approval has none."""
    found = db.execute(
        "SELECT approvals.id, coalesce(source, ''), approvals.rules, coalesce(effects, '[]')"
        " FROM approvals LEFT JOIN audit ON audit.id = approvals.audit"
        " LEFT JOIN steps ON steps.id = approvals.step WHERE answer IS NULL ORDER BY approvals.id"
    )
    return [
        RequestEffects(id, source, loads(rules), loads(effects))
        for id, source, rules, effects in found
    ]


def open_requests(db: Db) -> list[Request]:
    found = db.execute(
        "SELECT kind, step, tool, summary, detail, syntax, rules, grants, id, requested_at"
        " FROM approvals WHERE answer IS NULL ORDER BY id"
    )
    return [
        Request(kind, step, tool, summary, detail, syntax, loads(rules), loads(grants), id, time)
        for kind, step, tool, summary, detail, syntax, rules, grants, id, time in found
    ]


def settled_questions(db: Db) -> list[tuple[str, str, RequestState]]:
    """The proposers' questions that were answered or declined, each after its step."""
    found = db.execute(
        "SELECT step, summary, detail, id, digest, answer, decided_by, reason FROM approvals"
        " WHERE kind = 'question' AND answer != 'withdrawn' ORDER BY id"
    )
    return [(step, detail or short, RequestState(*state)) for step, short, detail, *state in found]


def answer(db: Db, id: int, answer: Answer, by: str, reason: str = "") -> None:
    """Answer a request. The first answer wins. The `reason` of a question is its answer."""
    row = db.execute(
        "SELECT kind, step, answer, decided_by FROM approvals WHERE id = ?", (id,)
    ).fetchone()
    if row is None:
        raise UsageError(f"there is no request {id}; `cockpit status` lists the open ones")
    kind, step, earlier, earlier_by = row
    if earlier is not None:
        raise CockpitError(f"request {id} was already answered ({earlier}) by {earlier_by}")
    event: events.Event
    match kind, answer:
        case _, "withdrawn":
            event = events.ApprovalWithdrawn(id, reason, step=step)
        case ("approval", "granted" | "denied") | ("question", "denied"):
            event = events.Approval(id, answer == "granted", by, reason, step=step)
        case "outcome", "happened" | "retry" | "abandon":
            event = events.OutcomeResolved(id, answer, by, step=step)
        case "question", "answered":
            event = events.UserAnswered(id, reason, by, step=step)
        case "question", _:
            raise UsageError(f"request {id} is a question; `cockpit answer` answers it")
        case "outcome", _:
            raise UsageError(f"request {id} is an unknown outcome; `cockpit resolve` answers it")
        case _:
            raise UsageError(f"request {id} takes `cockpit approve` or `cockpit deny`")
    db.execute(
        "UPDATE approvals SET answer = ?, decided_by = ?, decided_at = ?, reason = ? WHERE id = ?",
        (answer, by, now(), reason, id),
    )
    log.append(db, event)


def withdraw_for_skipped(db: Db) -> None:
    """A skipped step will never act on an answer. An unknown outcome still needs one."""
    found = db.execute(
        "SELECT approvals.id FROM approvals JOIN steps ON steps.id = approvals.step"
        " WHERE answer IS NULL AND kind != 'outcome' AND skipped_by IS NOT NULL"
    ).fetchall()
    for [id] in found:
        answer(db, id, "withdrawn", "the host", "its step was skipped")
