"""OpenAI's Batch API: a file of requests, and then a file of replies and one of errors."""

import json
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from openai import APIError, APIStatusError, NotFoundError
from pydantic_ai.models import Model
from pydantic_ai.models.batch import BatchResult, EncodedBatchRequest
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.models.wrapper import WrapperModel

from harness.models.batches.apis import Search, State, failure
from harness.models.messages import FaultKind

_UPLOAD_LIFE_S = 3 * 24 * 3600  # It outlasts its batch, and goes even if this process is killed.


class OpenAIBatches:
    def __init__(self, model: Model) -> None:
        assert isinstance(model, WrapperModel) and isinstance(model.wrapped, OpenAIResponsesModel)
        self._batches, self._files = model.wrapped.client.batches, model.wrapped.client.files

    async def make(self, tag: str, requests: Sequence[EncodedBatchRequest]) -> str:
        lines = (
            f'{{"custom_id":"{r.custom_id}","method":"POST","url":"/v1/responses","body":{r.body}}}'
            for r in requests
        )
        file = await self._files.create(
            file=(f"{tag}.jsonl", "\n".join(lines).encode()),
            purpose="batch",
            expires_after={"anchor": "created_at", "seconds": _UPLOAD_LIFE_S},
        )
        try:
            batch = await self._batches.create(
                input_file_id=file.id,
                endpoint="/v1/responses",
                completion_window="24h",
                metadata={"cockpit": tag},
            )
        except APIStatusError as error:
            if error.status_code < 500:  # Otherwise there may be a batch that reads the file.
                with suppress(APIError):
                    await self._files.delete(file.id)
            raise
        return batch.id

    async def find(
        self, tag: str, count: int, since: datetime, known: Container[str]
    ) -> str | Search:
        async for batch in self._batches.list(limit=100):  # The newest come first.
            if (batch.metadata or {}).get("cockpit") == tag:
                return batch.id
            if batch.created_at < since.timestamp():
                break
        return Search.NOT_MADE

    async def state(self, handle: str) -> State:
        batch = await self._batches.retrieve(handle)
        if batch.status == "failed":
            error = batch.errors.data[0] if batch.errors and batch.errors.data else None
            is_full = error is not None and error.code == "token_limit_exceeded"
            kind = FaultKind.RATE_LIMIT if is_full else FaultKind.REJECTED
            return State(True, fault=failure(kind, error.message if error else None))
        counts = batch.request_counts
        done = counts.completed + counts.failed if counts else 0
        return State(batch.status in ("completed", "expired", "cancelled"), done)

    async def results(self, handle: str) -> AsyncIterator[BatchResult]:
        batch = await self._batches.retrieve(handle)
        for file in filter(None, (batch.output_file_id, batch.error_file_id)):
            async with self._files.with_streaming_response.content(file) as content:
                # Its own `iter_lines` would also break at U+2028, which JSON may hold as it is.
                rest = b""
                async for chunk in content.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in filter(bytes.strip, lines):
                        yield _result(json.loads(line))
                if rest.strip():
                    yield _result(json.loads(rest))

    async def cancel(self, handle: str) -> None:
        await self._batches.cancel(handle)

    async def forget(self, handle: str) -> None:
        batch = await self._batches.retrieve(handle)
        for file in filter(None, (batch.input_file_id, batch.output_file_id, batch.error_file_id)):
            with suppress(NotFoundError):
                await self._files.delete(file)


def _result(line: dict[str, Any]) -> BatchResult:
    id = line["custom_id"]
    match line:
        case {"response": {"status_code": 200, "body": body}}:
            return BatchResult(custom_id=id, status="succeeded", body=json.dumps(body))
        case {"error": {"code": "batch_expired"}}:
            return BatchResult(custom_id=id, status="expired")
        case {"error": {"code": "batch_cancelled"}}:
            return BatchResult(custom_id=id, status="canceled")
    response = line.get("response") or {"status_code": 500, "body": line.get("error")}
    return BatchResult(custom_id=id, status="errored", body=json.dumps(response))
