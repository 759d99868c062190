"""How a report says what the model has cost."""

from harness.core.text import count
from harness.journal.spending import Spent, in_dollars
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
    price = "price unknown" if spent.cost is None else in_dollars(spent.cost)
    return f"{count(spent.tokens, 'token')} ({price})"


def _kinds(spent: Spent) -> str:
    kinds = {
        "read from the cache": spent.cached_tokens,
        "written to the cache": spent.cache_write_tokens,
        "reasoning": spent.reasoning_tokens,
    }
    return ", ".join(f"{tokens:,} {kind}" for kind, tokens in kinds.items() if tokens)
