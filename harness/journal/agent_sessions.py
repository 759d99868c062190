"""The sessions of another agent: what it says that they cost, and what it did without asking."""

from dataclasses import astuple, dataclass, field
from decimal import Decimal
from typing import Any

from harness.journal.database import Db

DOLLARS = "USD"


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

    def to_json(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "sessions": self.sessions,
            "unreported": self.unreported,
            "tokens": self.tokens,
            "costs": {currency: float(cost) for currency, cost in self.costs.items()},
            "unasked_calls": self.unasked_calls,
        }


def save(db: Db, session: Session) -> None:
    query = "INSERT OR REPLACE INTO agent_sessions VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.execute(query, astuple(session))


def total(db: Db, without: str = "") -> AgentWork | None:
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
