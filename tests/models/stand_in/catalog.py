"""What each real model accepts, and its list prices.

It is written out, not imported, so that the product is not checked against its own tables.
Sources: `pydantic_ai.profiles.openai` and `.anthropic` for parameters, the providers' guides to
prompt caching for the shortest cached prefix, and `genai_prices.data` for prices and windows.
Claude 5 is assumed to cache from 1,024 tokens, as Opus 4.8 does.
Prices are those of the lowest tier, which holds for prompts of up to 200,000 tokens.
"""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

THREE_EFFORTS = ("low", "medium", "high")
FIVE_EFFORTS = (*THREE_EFFORTS, "xhigh", "max")


@dataclass(frozen=True)
class Prices:
    """In US dollars for a million tokens."""

    input: Decimal
    cache_read: Decimal
    cache_write: Decimal
    output: Decimal


@dataclass(frozen=True)
class Rules:
    """The defaults describe a plain compatible server."""

    hosted: bool = False
    window: int | None = None
    max_output: int | None = None
    efforts: tuple = ()
    default_effort: str = "none"
    min_cached: int = 1024
    keeps_reasoning: bool = False  # Reasoning stays in the prompt after the user's next message.
    strict_template: bool = False
    prices: Prices | None = None
    # OpenAI
    tools_need_responses: bool = False
    cache_breakpoints: bool = False
    instructions_last: bool = False
    # Anthropic
    thinking_types: tuple = ("enabled", "adaptive", "disabled")
    binds_thinking: bool = False


GPT_4O = Rules(hosted=True, window=128_000, max_output=16_384)
GPT_4_1 = Rules(hosted=True, window=1_000_000, max_output=32_768)
O3 = Rules(True, 200_000, 100_000, THREE_EFFORTS, "medium")
GPT_5 = Rules(True, 400_000, 128_000, ("minimal", *THREE_EFFORTS), "medium")
GPT_5_1 = replace(GPT_5, efforts=("none", *THREE_EFFORTS), default_effort="none")
GPT_5_2 = replace(GPT_5_1, efforts=("none", *THREE_EFFORTS, "xhigh"))
GPT_5_4 = replace(GPT_5_2, window=1_050_000, tools_need_responses=True)
GPT_5_5 = replace(GPT_5_4, window=1_000_000, default_effort="medium")
GPT_5_6 = replace(
    GPT_5_5,
    window=1_050_000,
    efforts=("none", *FIVE_EFFORTS),
    cache_breakpoints=True,
    keeps_reasoning=True,
)
GPT_6 = replace(GPT_5_6, efforts=FIVE_EFFORTS)
GPT_6_2 = replace(GPT_6, instructions_last=True)

SONNET_4_5 = Rules(True, 200_000, 64_000, thinking_types=("enabled", "disabled"))
HAIKU_4_5 = replace(SONNET_4_5, min_cached=4096)
OPUS_4_5 = replace(HAIKU_4_5, efforts=THREE_EFFORTS, keeps_reasoning=True)
SONNET_4_6 = Rules(True, 1_000_000, 128_000, (*THREE_EFFORTS, "max"), keeps_reasoning=True)
OPUS_4_6 = replace(SONNET_4_6, min_cached=4096)
OPUS_4_8 = replace(SONNET_4_6, efforts=FIVE_EFFORTS, thinking_types=("adaptive", "disabled"))
CLAUDE_5 = replace(OPUS_4_8, default_effort="high")
SONNET_5_5 = replace(CLAUDE_5, thinking_types=("adaptive", "between_tools"), binds_thinking=True)
OPUS_5_5 = replace(SONNET_5_5, thinking_types=("adaptive",))

# Prices are for input, a cache read, a cache write and output.
OPENAI = {
    "gpt-4o": (GPT_4O, "2.5 1.25 2.5 10"),
    "gpt-4o-mini": (GPT_4O, "0.15 0.075 0.15 0.6"),
    "gpt-4.1": (GPT_4_1, "2 0.5 2 8"),
    "o3": (O3, "2 0.5 2 8"),
    "gpt-5": (GPT_5, "1.25 0.125 1.25 10"),
    "gpt-5-mini": (GPT_5, "0.25 0.025 0.25 2"),
    "gpt-5.1": (GPT_5_1, "1.25 0.125 1.25 10"),
    "gpt-5.2": (GPT_5_2, "1.75 0.175 1.75 14"),
    "gpt-5.4": (GPT_5_4, "2.5 0.25 2.5 15"),
    "gpt-5.4-mini": (replace(GPT_5_4, window=400_000), "0.75 0.075 0.75 4.5"),
    "gpt-5.5": (GPT_5_5, "5 0.5 5 30"),
    "gpt-5.6": (GPT_5_6, "5 0.5 6.25 30"),
    "gpt-5.6-sol": (GPT_5_6, "5 0.5 6.25 30"),
    "gpt-5.6-terra": (GPT_5_6, "2 0.2 2.5 12"),
    "gpt-5.6-luna": (GPT_5_6, "0.2 0.02 0.25 1.2"),
    "gpt-6-luna": (GPT_5_6, "0.1 0.01 0.125 0.5"),
    "gpt-6-sol": (GPT_5_6, "2 0.2 2.5 10"),
    "gpt-6-astra": (GPT_6, "10 1 12.5 50"),
    "gpt-6.1-sol": (GPT_6, "2 0.1 2.5 10"),
    "gpt-6.2-sol": (GPT_6_2, "2 0.1 2.5 10"),
}
ANTHROPIC = {
    "claude-haiku-4-5": (HAIKU_4_5, "1 0.1 1.25 5"),
    "claude-sonnet-4-5": (SONNET_4_5, "3 0.3 3.75 15"),
    "claude-opus-4-5": (OPUS_4_5, "5 0.5 6.25 25"),
    "claude-sonnet-4-6": (SONNET_4_6, "3 0.3 3.75 15"),
    "claude-opus-4-6": (OPUS_4_6, "5 0.5 6.25 25"),
    "claude-opus-4-8": (OPUS_4_8, "5 0.5 6.25 25"),
    "claude-sonnet-5": (CLAUDE_5, "2 0.2 2.5 10"),
    "claude-opus-5": (CLAUDE_5, "5 0.5 6.25 25"),
    "claude-sonnet-5-5": (SONNET_5_5, "2 0.1 2.5 10"),
    "claude-opus-5-5": (OPUS_5_5, "4 0.2 5 20"),
}
GEMINI = {"gemini-3.8-flash": (Rules(True, 1_048_576, 65_536), "1.5 0.15 1.5 7.5")}


def rules_for(name, protocol):
    """The rules of a listed model or of a dated snapshot of it, or else None."""
    models = {"messages": ANTHROPIC, "gemini": GEMINI}.get(protocol, OPENAI)
    undated = re.sub(r"-\d{4}-?\d\d-?\d\d$", "", name)
    if undated not in models:
        return None
    rules, prices = models[undated]
    return replace(rules, prices=Prices(*map(Decimal, prices.split())))
