"""Anthropic's Message Batches."""

import json
from collections.abc import AsyncIterator, Container, Sequence
from datetime import datetime

from anthropic import AsyncAnthropic, omit
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.batch import BatchResult, EncodedBatchRequest

from harness.models.batches.apis import Search, State


class AnthropicBatches:
    def __init__(self, model: Model) -> None:
        assert isinstance(model, AnthropicModel) and isinstance(model.client, AsyncAnthropic)
        self._batches = model.client.beta.messages.batches

    async def make(self, tag: str, requests: Sequence[EncodedBatchRequest]) -> str:
        betas = {beta for request in requests for beta in json.loads(request.group)["betas"]}
        batch = await self._batches.create(
            requests=[{"custom_id": r.custom_id, "params": json.loads(r.body)} for r in requests],
            betas=sorted(betas) or omit,
        )
        return batch.id

    async def find(
        self, tag: str, count: int, since: datetime, known: Container[str]
    ) -> str | Search:
        """A batch has no name here. The ids of its results hold the tag, once it has ended."""
        outcome = Search.NOT_MADE
        async for batch in self._batches.list(limit=100):  # The newest come first.
            if batch.created_at < since:
                break
            if batch.id in known or sum(batch.request_counts.model_dump().values()) != count:
                continue
            if not batch.results_url:
                outcome = Search.CANNOT_TELL
            elif await self._is_tagged(batch.id, tag):
                return batch.id
        return outcome

    async def state(self, handle: str) -> State:
        batch = await self._batches.retrieve(handle)
        counts = batch.request_counts
        return State(batch.processing_status == "ended", counts.succeeded + counts.errored)

    async def results(self, handle: str) -> AsyncIterator[BatchResult]:
        async for line in await self._batches.results(handle):
            body = line.result.model_dump_json(warnings=False)
            yield BatchResult(custom_id=line.custom_id, status=line.result.type, body=body)

    async def cancel(self, handle: str) -> None:
        await self._batches.cancel(handle)

    async def forget(self, handle: str) -> None:
        await self._batches.delete(handle)

    async def _is_tagged(self, handle: str, tag: str) -> bool:
        lines = await self._batches.results(handle)
        first = await anext(lines, None)
        await lines.close()
        return first is not None and first.custom_id.startswith(tag)
