"""The connection to a model's server, and what has been learned about that server."""

import asyncio
from typing import TYPE_CHECKING

from harness.models.config import Endpoint
from harness.models.throttle import Throttle
from harness.settings import Settings

if TYPE_CHECKING:
    from harness.models.provider import Provider


class Server:
    def __init__(self, settings: Settings) -> None:
        self.endpoint = Endpoint.of(settings)
        self.window = self.endpoint.window(settings)
        self.throttle = Throttle()
        self.takes_schemas = True
        self.has_answered = False
        self._provider: Provider | None = None
        self._connecting = asyncio.Lock()

    async def provider(self) -> "Provider":
        """Made at the first call, and in a thread, since its imports take seconds."""
        async with self._connecting:
            self._provider = self._provider or await asyncio.to_thread(self._connect)
            return self._provider

    async def aclose(self) -> None:
        if self._provider:
            await self._provider.aclose()

    def _connect(self) -> "Provider":
        from harness.models.provider import Provider

        return Provider(self.endpoint)
