"""A model's server, and what its replies have shown: its window, its pace, and its room to reason.

Providers count reasoning against the reply's limit, so a limit that only fits the answer can be
used up before the answer begins.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.core.settings import Effort, Settings
from harness.models.config import SMALLEST_WINDOW, Endpoint, client_problem
from harness.models.messages import Answered, Fault, FaultKind, ModelRequest

if TYPE_CHECKING:
    from harness.models.providers.provider import Provider

# Each is above the thinking budget that pydantic-ai gives Claude for that effort.
_ROOM: dict[Effort, int] = {"none": 2_048, "low": 4_096, "medium": 12_000, "high": 24_000}
# Guesses at what a model really uses, which no provider publishes.
_EXPECTED: dict[Effort, int] = {"none": 0, "low": 1_000, "medium": 3_000, "high": 6_000}
_LEAST_GROWN = 16_000
SMALLEST_ROOM = _ROOM["none"]  # Some models cannot stop reasoning, only do less of it.

_AMPLE_WINDOW = 16_384  # In less, most documents are read in pieces.
_BACK_OFF = 0.7  # the share of the calls in flight that is still allowed after a failure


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
        """This, cut to `room`. The effort falls with it: to none if it is tiny or `outgrown`."""
        if room >= self.room:
            return self
        if (room < SMALLEST_ROOM or room <= outgrown) and self.takes_effort:
            return Reasoning("none", max(room, 0))
        if room <= _ROOM["low"] < self.room and self.takes_effort and self.effort != "none":
            return Reasoning("low", room)
        return replace(self, room=max(room, 0))


NO_REASONING = Reasoning(None, 0, takes_effort=False)


class Throttle:
    """Limits the calls in flight. After a rate limit, they all wait until `quiet_until`."""

    def __init__(self) -> None:
        self.max_in_flight = math.inf
        self.quiet_until = 0.0
        self._in_flight = 0
        self._lowered_at = 0.0
        self._slot_freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while self._in_flight >= self.max_in_flight:
            self._slot_freed.clear()
            await self._slot_freed.wait()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._slot_freed.set()

    def keep_quiet(self, until: float) -> None:
        self.quiet_until = max(self.quiet_until, until)

    def succeeded(self) -> None:
        self.max_in_flight += 1

    def failed(self, started: float) -> None:
        """Lower the limit, but only once for calls that were in flight together."""
        if started >= self._lowered_at:
            self.max_in_flight = max(1, int(min(self.max_in_flight, self._in_flight) * _BACK_OFF))
            self._lowered_at = time.monotonic()


class Server:
    """One model at one address. Only its own methods change what it has learned."""

    def __init__(self, settings: Settings) -> None:
        self.endpoint = Endpoint.of(settings)
        self.window = self.endpoint.window(settings)
        self.window_option = "--context"  # What a user changes for a larger window.
        self.is_window_served = False  # Whether the server itself has named its window.
        self._may_ask_window = self.endpoint.provider == "ollama"
        self._context, self._has_answered = settings.context, False
        self.throttle = Throttle()
        self.takes_schemas = True
        self.takes_pictures = True
        self._has_seen_pictures = False
        self.reasons_at_length = False
        self._refuses_effort = False
        self._outgrown_room = 0  # The most that the window left to reason in, and was too little.
        self._provider: Provider | None = None
        self._connecting = asyncio.Lock()

    async def connect(self) -> "Provider":
        """Make the client, once. That is done on a thread, since its import takes seconds."""
        async with self._connecting:
            if self._provider is None:
                self._provider = await asyncio.to_thread(_connect, self.endpoint)
            return self._provider

    async def learn_window(
        self, timeout: float, admit: Callable[[], Awaitable[object]] | None = None
    ) -> str:
        """Ask Ollama for its window, once. Return advice if that is too small, or else ''.

        That loads the model, which a run has its gate `admit` first.
        """
        if not self._may_ask_window:
            return ""
        from harness.models.providers.ollama import served_window

        async with self._connecting:
            if not self._may_ask_window:
                return ""
            if admit:
                await admit()
            served = await served_window(self.endpoint, timeout)
            self._may_ask_window = not served and not self._has_answered  # It may be down still.
        if not served:
            return ""
        self.is_window_served = True
        if self._context and self._context < served:
            return ""
        self.window, self.window_option = max(served, SMALLEST_WINDOW), "OLLAMA_CONTEXT_LENGTH"
        if served >= (self._context or _AMPLE_WINDOW):
            return ""
        return (
            f"Ollama gives {self.endpoint.name} a window of only {served:,} tokens; for more,"
            f" start Ollama with OLLAMA_CONTEXT_LENGTH={self._context or 2 * _AMPLE_WINDOW}"
        )

    async def send(
        self,
        request: ModelRequest,
        timeout: float,
        reasoning: Reasoning,
        *,
        native: bool = True,
        patient: bool = False,
    ) -> Answered:
        """Send one request, or raise `Fault`. Either way the throttle learns from it."""
        started = time.monotonic()
        try:
            provider = await self.connect()
            answered = await provider.send(
                request, timeout, native=native, reasoning=reasoning, patient=patient
            )
        except BaseException:
            self.throttle.failed(started)
            raise
        self.throttle.succeeded()
        self._has_answered = True
        self._has_seen_pictures |= answered.reply.saw_pictures
        return answered

    def reasoning(
        self, chosen: Effort | None, default: Effort | None, has_reasoned: bool
    ) -> Reasoning:
        """Return what a call should be allowed, before the window and the budget cut it.

        Connect first: only the client knows whether the model takes an effort.
        """
        is_unknown = self.endpoint.catalog_entry is None
        may_reason = bool(self._provider and self._provider.takes_effort)
        if is_unknown and not chosen and self.endpoint.service.protocol == "anthropic":
            # pydantic-ai takes any name here for a Claude, whose thinking any effort turns on.
            may_reason = False
        usual = Reasoning.usual(chosen or default, may_reason and not self._refuses_effort)
        if is_unknown and not may_reason and not self._refuses_effort:
            if chosen == "none":
                usual = Reasoning("none", usual.room if has_reasoned else 0)
            elif has_reasoned:  # It is sent no effort, unless too little room makes that `none`.
                usual = replace(usual, takes_effort=True)
        if not (usual.effort or is_unknown or self._thinks_unasked):
            # Less room must not lower its effort, since any effort turns its thinking on.
            usual = replace(usual, takes_effort=False)
        if self.reasons_at_length:
            return usual.grown()
        return usual if may_reason or is_unknown or has_reasoned else NO_REASONING

    @property
    def _thinks_unasked(self) -> bool:
        return bool(self._provider and self._provider.thinks_unasked)

    def fit(self, reasoning: Reasoning, request: ModelRequest) -> Reasoning:
        """Cut the room to reason in to what the window has left beside the request."""
        return reasoning.within(self.window - request.size, self._outgrown_room)

    def note_window(self, at_most: int) -> None:
        self.window = max(min(self.window, at_most), SMALLEST_WINDOW)

    def note_outgrown(self, room: int) -> None:
        self._outgrown_room = max(self._outgrown_room, room)

    def note_long_reasoning(self) -> None:
        self.reasons_at_length = True

    def note_refused_effort(self) -> None:
        self._refuses_effort = True

    def note_refused_pictures(self) -> None:
        """A server that has taken some has refused only these."""
        self.takes_pictures = self._has_seen_pictures

    def note_refused_schema(self) -> None:
        self.takes_schemas = False

    async def aclose(self) -> None:
        if self._provider:
            await self._provider.aclose()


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


def _connect(endpoint: Endpoint) -> "Provider":
    from harness.models.providers.provider import Provider

    if problem := client_problem(endpoint):  # A run may be resumed in another environment.
        raise Fault(FaultKind.PERMANENT, problem)
    return Provider(endpoint)
