"""Why a model or its provider refused to answer, from the details that came with the refusal."""

from collections.abc import Iterator, Mapping
from typing import Any

from harness.core.text import one_line, storable

_SAYS_NO_MORE = ("refusal", "stop", "completed")


def describe(details: Mapping[str, Any]) -> str:
    """The refusal in a line, with whatever reasons pydantic-ai's `provider_details` hold."""
    given = (str(reason) for reason in _reasons(details) if reason and reason not in _SAYS_NO_MORE)
    reasons = one_line(storable("; ".join(dict.fromkeys(given))), 200) or "no reason was given"
    if details.get("refusal"):
        return f"the model refused ({reasons})"
    return f"the model refused, or the provider's filter stopped it ({reasons})"


def _reasons(details: Mapping[str, Any]) -> Iterator[object]:
    yield details.get("refusal_category")  # Anthropic
    yield details.get("finish_reason")  # The provider's own word, such as RECITATION.
    yield details.get("block_reason")  # Gemini, of a prompt
    for rating in details.get("safety_ratings", ()):
        if rating.get("blocked"):
            yield getattr(rating["category"], "value", rating["category"])
    of_azure = [
        each.get("content_filter_results", {}) for each in details.get("content_filters", ())
    ]
    for results in (details.get("content_filter_result", {}), *of_azure):
        yield from (category for category, result in results.items() if result.get("filtered"))
    yield details.get("block_reason_message")
    yield details.get("refusal")  # The model's own words come last, since they may be cut.
