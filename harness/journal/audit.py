"""The audit log, and the requests that wait for a person's answer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from json import loads
from typing import Any, Literal

from harness import events
from harness.core.errors import CockpitError, UsageError
from harness.core.states import Decider
from harness.journal import log
from harness.journal.database import Db, now, to_json

Answer = Literal["granted", "denied", "withdrawn", "happened", "retry", "abandon", "answered"]
_POLICY = "--approvals deny"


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
    answer: Answer | None = None
    decided_by: str = ""
    reason: str = ""
    decider: Decider | None = None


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
        "SELECT id, digest, answer, coalesce(decided_by, ''), coalesce(reason, ''), decider"
        " FROM approvals WHERE key = ? ORDER BY id DESC LIMIT 1",
        (key,),
    ).fetchone()
    return _state(*row) if row else None


def _state(
    id: int, digest: str, answer: Answer | None, by: str, reason: str, decider: str | None
) -> RequestState:
    return RequestState(id, digest, answer, by, reason, Decider(decider) if decider else None)


def denied_by_a_person(db: Db, tool: str) -> bool:
    query = "SELECT 1 FROM approvals WHERE tool = ? AND answer = 'denied' AND decider = ?"
    return db.execute(query, (tool, Decider.PERSON)).fetchone() is not None


def steps_denied_by_a_person(db: Db) -> set[str]:
    query = (
        "SELECT step FROM approvals WHERE kind = 'approval' AND answer = 'denied' AND decider = ?"
    )
    return {step for [step] in db.execute(query, (Decider.PERSON,))}


def lacked_a_grant(db: Db, step: str) -> bool:
    """Whether the step's latest attempt was denied something that an `--allow` would permit."""
    found = db.execute(
        "SELECT 1 FROM approvals WHERE step = ?1 AND decider = ?2 AND grants != '[]'"
        " AND requested_at >= (SELECT max(started_at) FROM attempts WHERE step = ?1)",
        (step, Decider.POLICY),
    )
    return found.fetchone() is not None


def open_ids(db: Db) -> frozenset[int]:
    return frozenset(id for [id] in db.execute("SELECT id FROM approvals WHERE answer IS NULL"))


def open_for_another_step(db: Db, tool: str, step: str) -> int | None:
    """The oldest open request that another step has made for this tool, if there is one."""
    query = "SELECT min(id) FROM approvals WHERE answer IS NULL AND tool = ? AND step != ?"
    id: int | None = db.execute(query, (tool, step)).fetchone()[0]
    return id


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
    """The proposers' questions that were answered or declined, as (step, question, state)."""
    found = db.execute(
        "SELECT step, summary, detail, id, digest, answer, decided_by, reason, decider"
        " FROM approvals WHERE kind = 'question' AND answer != 'withdrawn' ORDER BY id"
    )
    return [(step, detail or short, _state(*state)) for step, short, detail, *state in found]


def answer(db: Db, id: int, answer: Answer, by: str, reason: str = "") -> None:
    """Record a person's answer. The `reason` of a question is its answer."""
    decide(db, id, answer, Decider.PERSON, by, reason)


def withdraw(db: Db, id: int, reason: str) -> None:
    decide(db, id, "withdrawn", Decider.HOST, "the host", reason)


def deny_by_policy(db: Db, id: int, reason: str) -> RequestState:
    """Deny a request because nobody is there to ask."""
    decide(db, id, "denied", Decider.POLICY, _POLICY, reason)
    return RequestState(id, "", "denied", _POLICY, reason, Decider.POLICY)


def decide(db: Db, id: int, answer: Answer, decider: Decider, by: str, reason: str = "") -> None:
    """Close a request, or raise if it is closed already or takes another kind of answer."""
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
        "UPDATE approvals SET answer = ?, decider = ?, decided_by = ?, decided_at = ?, reason = ?"
        " WHERE id = ?",
        (answer, decider, by, now(), reason, id),
    )
    log.append(db, event)


def withdraw_for_skipped(db: Db) -> None:
    """Withdraw skipped steps' open requests, except unknown outcomes, which still need answers."""
    found = db.execute(
        "SELECT approvals.id FROM approvals JOIN steps ON steps.id = approvals.step"
        " WHERE answer IS NULL AND kind != 'outcome' AND skipped_by IS NOT NULL"
    ).fetchall()
    for [id] in found:
        withdraw(db, id, "its step was skipped")


def host_groups(db: Db) -> list[dict[str, int]]:
    """The sites that were asked about together, each with its number of full texts."""
    groups: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for number, site, full_texts in db.execute("SELECT * FROM host_groups ORDER BY rowid"):
        groups[number][site] = full_texts
    return list(groups.values())


def add_host_group(db: Db, number: int, group: Mapping[str, int]) -> None:
    rows = ((number, site, full_texts) for site, full_texts in group.items())
    db.executemany("INSERT INTO host_groups VALUES (?, ?, ?)", rows)
