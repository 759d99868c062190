"""What all three protocols share: a model reasons, answers within its cap, and is billed."""

from dataclasses import dataclass, replace
from decimal import Decimal

from tests.models.stand_in.catalog import Prices
from tests.models.stand_in.exchange import BYTES_PER_TOKEN, Say, as_json, count_tokens

# No provider publishes these. They are assumed, and rise with effort as the real ones do.
REASONING_TOKENS = {
    "none": 0,
    "minimal": 100,
    "low": 800,
    "medium": 3000,
    "high": 6000,
    "xhigh": 12_000,
    "max": 20_000,
}
ONE_HOUR_WRITE_FACTOR = 2  # Times the input price, in Anthropic's guide to prompt caching.


@dataclass(frozen=True)
class Prompt:
    """A request that has passed its protocol's checks."""

    blocks: list
    cap: int | None
    reasoning_tokens: int
    one_hour_cache: bool = False

    @property
    def tokens(self):
        return sum(block.tokens for block in self.blocks)


@dataclass(frozen=True)
class Usage:
    """One reply's tokens. `input` includes the cache's, and `output` includes reasoning."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    one_hour_cache: bool = False
    prices: Prices | None = None
    batched: bool = False

    @property
    def uncached(self):
        return self.input - self.cache_read - self.cache_write

    @property
    def cost(self):
        prices = self.prices
        if prices is None:
            return Decimal(0)
        write_price = prices.cache_write
        if self.one_hour_cache:
            write_price = prices.input * ONE_HOUR_WRITE_FACTOR
        return (
            self.uncached * prices.input
            + self.cache_read * prices.cache_read
            + self.cache_write * write_price
            + self.output * prices.output
        ) / (2_000_000 if self.batched else 1_000_000)


def generate(say, prompt):
    """Fit an answer to the cap, reasoning first. Returns it, with the tokens of its output."""
    reasoning = say.reasoning_tokens
    if reasoning is None:
        reasoning = max(prompt.reasoning_tokens, count_tokens(say.reasoning))
    if reasoning and not say.reasoning:
        say = replace(say, reasoning="Let me work out what is asked.")
    calls = "".join(tool + as_json(arguments) for tool, arguments in say.calls)
    output = reasoning + count_tokens(say.text + say.refusal + calls) + 1
    if prompt.cap is None or output <= prompt.cap:
        return say, Usage(output=output, reasoning=reasoning)
    reasoning = min(reasoning, prompt.cap)
    text = say.text[: (prompt.cap - reasoning) * BYTES_PER_TOKEN]
    cut = Say(text, cut_off=True, input_tokens=say.input_tokens, reasoning=say.reasoning)
    return cut, Usage(output=prompt.cap, reasoning=reasoning)
