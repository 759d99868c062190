"""The connection to a model's server, and what has been learned about that server."""

import asyncio
import math
import os
from collections import deque
from typing import TYPE_CHECKING

from harness.models.config import Endpoint
from harness.models.relay import Relay
from harness.models.throttle import Throttle
from harness.settings import Settings

if TYPE_CHECKING:
    from harness.models.provider import Provider

_JOBS_IN_THE_LOOP = 16
_JOBS_A_RELAY = 128
_CORES = os.cpu_count() or 1


class Server:
    def __init__(self, settings: Settings) -> None:
        self.endpoint = Endpoint.of(settings)
        self.window = self.endpoint.window(settings)
        self.throttle = Throttle()
        self.takes_schemas = True
        self.has_answered = False
        self._provider: Provider | None = None
        self._relays: deque[Relay] = deque()
        self._connecting = asyncio.Lock()

    async def provider(self, jobs: int = 1) -> "Provider | Relay":
        """What to send the next call through, with so many in flight. May raise `Fault`."""
        async with self._connecting:
            if jobs > _JOBS_IN_THE_LOOP:
                return await self._relay(among=min(math.ceil(jobs / _JOBS_A_RELAY), _CORES))
            self._provider = self._provider or await asyncio.to_thread(self._connect)
            return self._provider

    async def aclose(self) -> None:
        await asyncio.gather(*(relay.aclose() for relay in self._relays))
        if self._provider:
            await self._provider.aclose()

    def _connect(self) -> "Provider":
        """Its imports take seconds."""
        from harness.models.provider import Provider

        return Provider(self.endpoint)

    async def _relay(self, among: int) -> Relay:
        """Each in turn. Those that are missing, or have died, are started first."""

        async def add() -> None:
            self._relays.append(await Relay.start(self.endpoint))

        self._relays = deque(relay for relay in self._relays if relay.alive)
        await asyncio.gather(*(add() for _ in range(among - len(self._relays))))
        self._relays.rotate()
        return self._relays[0]
