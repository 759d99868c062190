"""How a report says what the model has cost."""

from decimal import Decimal

from harness.core.text import count
from harness.journal.spending import DOLLARS, AgentWork, Spent
from harness.reporting.blocks import Block, Paragraph


def section(spent: Spent, projected: Spent | None = None) -> list[Block]:
    """Say what was spent. `projected` is what the steps that are left would cost."""
    said = []
    if spent.tokens and spent.estimated:
        said.append(f"Used {amount(spent)}, by estimate: the server did not count every reply.")
    elif spent.tokens:
        said.append(f"Spent {amount(spent)}.")
    if kinds := _kinds(spent):
        said.append(f"Of those tokens: {kinds}.")
    if lost := spent.maybe_billed:
        said.append(f"Calls that got no reply may have been billed up to {_figures(lost)}.")
    if out := spent.in_batches:
        said.append(f"Batches that are still out may cost up to {_figures(out)}.")
    if projected and projected.tokens:
        said.append(f"The rest would take {amount(projected)}.")
    return [Paragraph(" ".join(said))] if said else []


def amount(spent: Spent) -> str:
    return f"about {_figures(spent)}" if spent.estimated else _figures(spent)


def _figures(spent: Spent) -> str:
    price = "price unknown" if spent.cost is None else _dollars(spent.cost)
    return f"{count(spent.tokens, 'token')} ({price})"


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
    return ", ".join(f"{tokens:,} {kind}" for kind, tokens in kinds.items() if tokens)


def _dollars(cost: Decimal) -> str:
    return f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"
