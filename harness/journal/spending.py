"""What the run's model calls have cost."""

from dataclasses import dataclass
from decimal import Decimal

from harness.journal.database import Db


@dataclass(frozen=True, slots=True)
class Spent:
    """`cost` is in US dollars, or None if a price is unknown. `estimated` marks any guess in it."""

    tokens: int
    cost: Decimal | None
    estimated: bool


def total(db: Db) -> Spent:
    rows = db.execute("SELECT input_tokens + output_tokens, cost, estimated FROM calls").fetchall()
    priced = all(cost is not None for _, cost, _ in rows)
    return Spent(
        tokens=sum(tokens for tokens, _, _ in rows),
        cost=sum((Decimal(cost) for _, cost, _ in rows), Decimal()) if priced else None,
        estimated=any(estimated for _, _, estimated in rows),
    )
