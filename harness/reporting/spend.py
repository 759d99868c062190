"""How a report says what the model has cost."""

from decimal import Decimal

from harness.core.text import count
from harness.journal.spending import DOLLARS, AgentWork, Spent
from harness.reporting.blocks import Block, Paragraph


def section(spent: Spent, projected: Spent | None = None) -> list[Block]:
    """Say what was spent. `projected` is what the steps that are left would cost."""
    if not spent.tokens:
        return []
    rest = f" The rest would take {amount(projected)}." if projected and projected.tokens else ""
    return [Paragraph(f"Spent {amount(spent)}.{_kinds(spent)}{rest}")]


def amount(spent: Spent) -> str:
    price = "price unknown" if spent.cost is None else _dollars(spent.cost)
    words = f"{count(spent.tokens, 'token')} ({price})"
    return f"about {words}" if spent.estimated else words


def of_agents(work: AgentWork) -> str:
    """Such as `3,030 tokens, $0.02`. What an agent has not reported is unknown, and never 0."""
    tokens = "tokens unknown" if work.tokens is None else count(work.tokens, "token")
    costs = (
        _dollars(cost) if currency == DOLLARS else f"{cost:,.2f} {currency}"
        for currency, cost in work.costs.items()
    )
    return f"{tokens}, {' and '.join(costs) or 'cost unknown'}"


def _kinds(spent: Spent) -> str:
    kinds = {
        "read from the cache": spent.cached_tokens,
        "written to the cache": spent.cache_write_tokens,
        "reasoning": spent.reasoning_tokens,
    }
    listed = ", ".join(f"{tokens:,} {kind}" for kind, tokens in kinds.items() if tokens)
    return f" Of those tokens: {listed}." if listed else ""


def _dollars(cost: Decimal) -> str:
    return f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"
