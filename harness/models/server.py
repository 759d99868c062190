"""The connection to a model's server, and what has been learned about that server."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.core.settings import Effort, Settings
from harness.models.config import Endpoint, client_problem
from harness.models.faults import Fault, FaultKind
from harness.models.reasoning import NO_REASONING, Reasoning
from harness.models.throttle import Throttle

if TYPE_CHECKING:
    from harness.models.provider import Provider


class Server:
    def __init__(self, settings: Settings) -> None:
        self.endpoint = Endpoint.of(settings)
        self.window = self.endpoint.window(settings)
        self.throttle = Throttle()
        self.takes_schemas = True
        self.refuses_effort = False
        self.has_answered = False
        self.reasons_at_length = False
        self.outgrown_room = 0  # The most that the window left to reason in, and was too little.
        self._provider: Provider | None = None
        self._connecting = asyncio.Lock()

    async def provider(self) -> "Provider":
        """The client for this server. It is made on a thread, since its import takes seconds."""
        async with self._connecting:
            if self._provider is None:
                self._provider = await asyncio.to_thread(_connect, self.endpoint)
            return self._provider

    def reasoning(
        self, chosen: Effort | None, default: Effort | None, has_reasoned: bool
    ) -> Reasoning:
        """What a call should be allowed, before the window and the budget have their say."""
        is_unknown = self.endpoint.catalog_entry is None
        if is_unknown and self.endpoint.service.protocol == "anthropic":
            default = None  # pydantic-ai takes any name on this protocol for a Claude that thinks.
        may_reason = bool(self._provider and self._provider.takes_effort)
        usual = Reasoning.usual(chosen or default, may_reason and not self.refuses_effort)
        if is_unknown and not may_reason and not self.refuses_effort:
            if chosen == "none":
                usual = Reasoning("none", usual.room if has_reasoned else 0)
            elif has_reasoned:  # It is sent no effort, unless too little room makes that `none`.
                usual = replace(usual, takes_effort=True)
        if self.reasons_at_length:
            return usual.grown()
        return usual if may_reason or is_unknown or has_reasoned else NO_REASONING

    async def aclose(self) -> None:
        if self._provider:
            await self._provider.aclose()


def _connect(endpoint: Endpoint) -> "Provider":
    from harness.models.provider import Provider

    if problem := client_problem(endpoint):  # A run may be resumed in another environment.
        raise Fault(FaultKind.PERMANENT, problem)
    return Provider(endpoint)
