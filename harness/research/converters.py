"""Where a run's sources are converted: in worker processes here, or on its cluster."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.current import Current
from harness.core.states import Parked
from harness.gate.effects import Call
from harness.gate.gate import Action, Gate
from harness.sources.convert import Converter
from harness.sources.workers import Workers

if TYPE_CHECKING:
    from harness.sources.cluster import Cluster


class Converters:
    """Makes converters for the settings in force. A cluster is joined when it is first needed."""

    def __init__(self, current: Current, gate: Gate, root: Path) -> None:
        self._current, self._gate, self._root = current, gate, root
        self.local = Workers()
        self._cluster: Cluster | None = None
        self._joining = asyncio.Lock()

    @property
    def remote_slots(self) -> int:
        """How many calls in flight keep the cluster busy, or 0 if none is joined."""
        return self._cluster.slots if self._cluster and self._current.settings.cluster else 0

    async def get(self, should_halt: Callable[[], bool]) -> Converter:
        """Return a converter, or raise `Halt` if the run's cluster cannot be used."""
        settings = self._current.settings
        language = settings.ocr_language or "eng"
        if not settings.cluster:
            return Converter(settings.converters, self._root, self.local, language)
        async with self._joining:
            cluster = self._cluster
            if not cluster or not cluster.serves(settings.cluster, language):
                if should_halt():  # As when the step before this one could not join.
                    raise Parked("the cluster is not joined")
                cluster = await self._join(settings.cluster, language)
        return Converter(settings.converters, self._root, cluster, language, cluster.slots)

    async def aclose(self) -> None:
        for executor in filter(None, (self.local, self._cluster)):
            await asyncio.to_thread(executor.shutdown, cancel_futures=True)

    async def _join(self, address: str, language: str) -> "Cluster":
        from harness.sources.cluster import Cluster  # Dask is an extra.

        if earlier := self._cluster:
            self._cluster = None
            await asyncio.to_thread(earlier.shutdown)
        action = Action("convert", (Call("SEND", address),), f"send the documents to {address}")
        await self._gate.admit_own(action, None, "--cluster")
        self._cluster = await asyncio.to_thread(Cluster, address, language)
        return self._cluster
