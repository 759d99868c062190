"""What a run has spent: its model calls with their replies, and another agent's sessions."""

from dataclasses import astuple, dataclass, field, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any

from harness.core.text import count
from harness.journal.database import Db, now
from harness.journal.research.literature import IS_OUT

DOLLARS = "USD"
_PAID_UNDER = "key >= ?1 AND key < ?1 || char(0x10FFFF) AND answer IS NOT NULL"


def in_dollars(cost: Decimal) -> str:
    return f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


class CallState(StrEnum):
    """Only an answered call is known to be billed. The others stand at the most they can cost."""

    SENT = "sent"
    HELD = "held"  # Its reply is collected later, perhaps by another process.
    ANSWERED = "answered"
    LOST = "lost"  # No reply came, though the server may have made one.


@dataclass(frozen=True, slots=True)
class Spent:
    """What some calls came to. `cost` is in US dollars, or None if a price is unknown.

    The cached, cache-write and reasoning tokens are among `tokens`. `maybe_billed` is the most
    that the calls which got no reply can have cost besides, and `in_batches` those still out.
    """

    tokens: int
    cost: Decimal | None
    estimated: bool
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    maybe_billed: "Spent | None" = None
    in_batches: "Spent | None" = None

    def plus(self, work: "AgentWork") -> "Spent":
        """This and what other agents have reported, which can only be taken as an estimate."""
        cost = None if self.cost is None or work.dollars is None else self.cost + work.dollars
        return replace(self, tokens=self.tokens + (work.tokens or 0), cost=cost, estimated=True)

    def to_json(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "cost": None if self.cost is None else float(self.cost)}


@dataclass(frozen=True, slots=True)
class Usage:
    """What one call is charged. The input includes the cache's tokens, and the output reasoning."""

    input_tokens: int
    output_tokens: int
    cost: Decimal | None = None
    estimated: bool = True
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def row(self) -> tuple[int, int, str | None, bool]:
        cost = None if self.cost is None else str(self.cost)
        return self.input_tokens, self.output_tokens, cost, self.estimated


@dataclass(frozen=True, slots=True)
class Paid:
    """A call's `reply`, as JSON. That is empty if it `is_private`, and so is kept in a file."""

    call_id: int
    reply: str
    is_private: bool = False


def reserve(db: Db, id: int, step: str | None, key: str, model: str, usage: Usage) -> None:
    """Record a call as sent, at the most that it can cost."""
    db.execute(
        "INSERT INTO calls (id, time, step, key, model, input_tokens, output_tokens, cost,"
        " estimated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (id, now(), step, key, model, *usage.row),
    )


def settle(db: Db, id: int, usage: Usage, paid: Paid | None) -> None:
    """Record what a call came to, and its reply if there is one to keep."""
    kinds = (usage.cached_tokens, usage.cache_write_tokens, usage.reasoning_tokens)
    reply = (paid.reply, paid.is_private) if paid else (None, False)
    db.execute(
        "UPDATE calls SET input_tokens = ?, output_tokens = ?, cost = ?, estimated = ?,"
        " cached_tokens = ?, cache_write_tokens = ?, reasoning_tokens = ?, answer = ?, private = ?,"
        " state = 'answered' WHERE id = ?",
        (*usage.row, *kinds, *reply, id),
    )


def set_state(db: Db, id: int, state: CallState) -> None:
    db.execute("UPDATE calls SET state = ? WHERE id = ?", (state, id))


def lose_sent(db: Db) -> None:
    """Give up on the calls that an earlier process was waiting for."""
    db.execute("UPDATE calls SET state = 'lost' WHERE state = 'sent'")


def held(db: Db) -> dict[int, Usage]:
    """What is set aside for each held call, by its id."""
    query = "SELECT id, input_tokens, output_tokens, cost FROM calls WHERE state = 'held'"
    return {
        id: Usage(sent, output, None if cost is None else Decimal(cost))
        for id, sent, output, cost in db.execute(query)
    }


def release(db: Db, id: int) -> None:
    """Forget a call that was never made, or that the server turned away."""
    db.execute("DELETE FROM calls WHERE id = ?", (id,))


def last_id(db: Db) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM calls").fetchone()[0])


def paid(db: Db, key: str) -> Paid | None:
    """The latest reply to a call with this key, if there is one."""
    row = db.execute(
        "SELECT id, answer, private FROM calls WHERE key = ? AND answer IS NOT NULL"
        " ORDER BY id DESC",
        (key,),
    ).fetchone()
    return Paid(*row) if row else None


def paid_under(db: Db, prefix: str) -> dict[str, Paid]:
    """The replies whose keys start with `prefix`, oldest first."""
    query = f"SELECT key, id, answer, private FROM calls WHERE {_PAID_UNDER} ORDER BY id"
    return {key: Paid(*row) for key, *row in db.execute(query, (prefix,))}


def models(db: Db, prefix: str) -> list[str]:
    """The models that gave the replies whose keys start with `prefix`, earliest first."""
    query = f"SELECT model FROM calls WHERE {_PAID_UNDER} GROUP BY model ORDER BY min(id)"
    return [model for [model] in db.execute(query, (prefix,))]


def counted(db: Db, without_session: str = "") -> tuple[int, Decimal]:
    """The tokens and dollars that count against the budget: all known to be billed."""
    tokens = total(db).tokens
    costs = db.execute("SELECT cost FROM calls WHERE cost IS NOT NULL AND state = 'answered'")
    dollars = sum((Decimal(cost) for [cost] in costs), Decimal())
    if work := agent_work(db, without_session):
        return tokens + (work.tokens or 0), dollars + (work.dollars or 0)
    return tokens, dollars


def total(db: Db, is_alive: bool = False) -> Spent:
    """What the run's own calls came to, without any other agent's. A live loop awaits some."""
    lost = _sum(db, "state = 'lost'" if is_alive else "state IN ('lost', 'sent')")
    held = _sum(db, "state = 'held'")
    return replace(
        _sum(db, "state = 'answered'"),
        maybe_billed=lost if lost.tokens else None,
        in_batches=held if held.tokens else None,
    )


def on_done_steps(db: Db) -> Spent:
    """What was spent on the steps that are done, and on those that were screened out."""
    done = f"SELECT id FROM steps WHERE state = 'done' OR {IS_OUT}"
    return _sum(db, f"state = 'answered' AND step IN ({done})")


def _sum(db: Db, condition: str) -> Spent:
    # The screen asks often, so the sum is sqlite's, in whole billionths of a dollar to stay exact.
    tokens, billionths, unpriced, estimated, cached, written, reasoning = db.execute(
        "SELECT total(input_tokens + output_tokens), total(round(cost * 1e9)),"
        " count(*) - count(cost), total(estimated), total(cached_tokens),"
        f" total(cache_write_tokens), total(reasoning_tokens) FROM calls WHERE {condition}"
    ).fetchone()
    cost = None if unpriced else Decimal(int(billionths)) / 10**9
    return Spent(int(tokens), cost, bool(estimated), int(cached), int(written), int(reasoning))


@dataclass(frozen=True, slots=True)
class Session:
    """One session's running totals. A figure that the agent has not reported is None."""

    id: str
    step: str
    agent: str
    tokens: int | None = None
    cost: float | None = None
    currency: str | None = None
    unasked_calls: int = 0


@dataclass(frozen=True, slots=True)
class AgentWork:
    """What other agents did in a run, by their own account.

    `tokens` is None if no session reported any, and `costs` has only the currencies reported.
    `unreported` counts the sessions with neither figure, such as one that was cut off.
    `unasked_calls` counts the tool calls that they reported and did not ask about.
    """

    names: tuple[str, ...]
    sessions: int
    unreported: int
    tokens: int | None
    costs: dict[str, Decimal] = field(hash=False)
    unasked_calls: int

    @property
    def dollars(self) -> Decimal | None:
        return self.costs.get(DOLLARS)

    @property
    def line(self) -> str:
        """Such as `3,030 tokens, $0.02`. What an agent has not reported is unknown, and never 0."""
        tokens = "tokens unknown" if self.tokens is None else count(self.tokens, "token")
        costs = (
            in_dollars(cost) if currency == DOLLARS else f"{cost:,.2f} {currency}"
            for currency, cost in self.costs.items()
        )
        return f"{tokens}, {' and '.join(costs) or 'cost unknown'}"

    def to_json(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "sessions": self.sessions,
            "unreported": self.unreported,
            "tokens": self.tokens,
            "costs": {currency: float(cost) for currency, cost in self.costs.items()},
            "unasked_calls": self.unasked_calls,
        }


def save_session(db: Db, session: Session) -> None:
    query = "INSERT OR REPLACE INTO agent_sessions VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.execute(query, astuple(session))


def agent_work(db: Db, without: str = "") -> AgentWork | None:
    """Sum the sessions, but for the one with the id `without`. None if there are none."""
    sessions, unreported, with_tokens, tokens, unasked = db.execute(
        "SELECT count(*), total(tokens IS NULL AND cost IS NULL), count(tokens), total(tokens),"
        " total(unasked_calls) FROM agent_sessions WHERE id != ?",
        (without,),
    ).fetchone()
    if not sessions:
        return None
    names = db.execute("SELECT agent FROM agent_sessions GROUP BY agent ORDER BY min(rowid)")
    costs = db.execute(
        "SELECT currency, total(round(cost * 1e9)) FROM agent_sessions"
        " WHERE cost IS NOT NULL AND id != ? GROUP BY currency",
        (without,),
    )
    return AgentWork(
        names=tuple(name for [name] in names),
        sessions=sessions,
        unreported=int(unreported),
        tokens=int(tokens) if with_tokens else None,
        costs={currency: Decimal(int(billionths)) / 10**9 for currency, billionths in costs},
        unasked_calls=int(unasked),
    )
