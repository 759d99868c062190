"""How many tokens a model may reason with, above those of its answer.

Providers count reasoning against the reply's limit, so a limit that only fits the answer can be
used up before the answer begins.
"""

from dataclasses import dataclass, replace

from harness.core.settings import Effort
from harness.models.config import Endpoint

# Each is above the thinking budget that pydantic-ai gives Claude for that effort.
_ROOM: dict[Effort, int] = {"none": 2_048, "low": 4_096, "medium": 12_000, "high": 24_000}
# Guesses at what a model really uses, which no provider publishes.
_EXPECTED: dict[Effort, int] = {"none": 0, "low": 1_000, "medium": 3_000, "high": 6_000}
_LEAST_GROWN = 16_000
SMALLEST_ROOM = _ROOM["none"]  # Some models cannot stop reasoning, only do less of it.


@dataclass(frozen=True, slots=True)
class Reasoning:
    """What one call is allowed. With no `effort`, the model's own default holds."""

    effort: Effort | None
    room: int
    takes_effort: bool = True

    @classmethod
    def usual(cls, effort: Effort | None, takes_effort: bool) -> "Reasoning":
        """The room for this effort. A model that takes no effort may reason all the same."""
        if not takes_effort:
            return cls(None, _ROOM["low"], takes_effort=False)
        return cls(effort, _ROOM[effort or "medium"])

    def grown(self) -> "Reasoning":
        return replace(self, room=max(self.room * 2, _LEAST_GROWN))

    def within(self, room: int, outgrown: int = 0) -> "Reasoning":
        """This, cut to `room`. If that is little, or was `outgrown`, the effort is none."""
        if room >= self.room:
            return self
        if (room < SMALLEST_ROOM or room <= outgrown) and self.takes_effort:
            return Reasoning("none", max(room, 0))
        return replace(self, room=max(room, 0))


NO_REASONING = Reasoning(None, 0, takes_effort=False)


def expected_tokens(endpoint: Endpoint, effort: Effort | None) -> int:
    """A guess at one call's reasoning, made with no call. A model that is not known has none."""
    from pydantic_ai.profiles import anthropic, deepseek, google, openai

    name = endpoint.name.rpartition("/")[2]
    families = {
        "claude": anthropic.anthropic_model_profile,
        "gemini": google.google_model_profile,
        "deepseek": deepseek.deepseek_model_profile,
    }
    family = next((word for word in families if word in name), "")
    profile = families.get(family, openai.openai_model_profile)(name) or {}
    if not profile.get("supports_thinking"):
        return 0
    if effort is None and not profile.get("thinking_enabled_by_default"):
        return 0
    return _EXPECTED[effort or "medium"]
