"""Gemini's Batch API. A batch and its file of requests are both named by the tag."""

import io
import json
import tempfile
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from google.genai.errors import APIError, ClientError
from google.genai.types import JobState
from pydantic_ai.models import Model
from pydantic_ai.models.batch import BatchResult, EncodedBatchRequest
from pydantic_ai.models.google import GoogleModel

from harness.models.batches.apis import Search, State, failure
from harness.models.messages import FaultKind

_ENDED = (
    JobState.JOB_STATE_SUCCEEDED,
    JobState.JOB_STATE_PARTIALLY_SUCCEEDED,
    JobState.JOB_STATE_CANCELLED,
    JobState.JOB_STATE_EXPIRED,
)


class GeminiBatches:
    def __init__(self, model: Model) -> None:
        assert isinstance(model, GoogleModel)
        self._name = model.model_name
        self._batches, self._files = model.client.aio.batches, model.client.aio.files

    async def make(self, tag: str, requests: Sequence[EncodedBatchRequest]) -> str:
        lines = (f'{{"key":"{r.custom_id}","request":{r.body}}}' for r in requests)
        await self._delete_upload(tag)  # An earlier try may have left one, and names are unique.
        await self._files.upload(
            file=io.BytesIO("\n".join(lines).encode()),
            config={"name": f"files/{tag}", "mime_type": "application/jsonl"},
        )
        try:
            job = await self._batches.create(
                model=self._name,
                src=f"files/{tag}",
                config={"display_name": tag, "http_options": {"retry_options": {"attempts": 1}}},
            )
        except ClientError:
            await self._delete_upload(tag)
            raise
        assert job.name
        return job.name

    async def find(
        self, tag: str, count: int, since: datetime, known: Container[str]
    ) -> str | Search:
        async for job in await self._batches.list(config={"page_size": 100}):  # In no set order.
            if job.display_name == tag and job.name:
                return job.name
        return Search.NOT_MADE

    async def state(self, handle: str) -> State:
        job = await self._batches.get(name=handle)
        if job.state == JobState.JOB_STATE_FAILED:
            said = job.error.message if job.error else None
            return State(True, fault=failure(FaultKind.REJECTED, said))
        return State(job.state in _ENDED)

    async def results(self, handle: str) -> AsyncIterator[BatchResult]:
        job = await self._batches.get(name=handle)
        if not (job.dest and job.dest.file_name):
            return
        with tempfile.TemporaryFile() as file:
            await self._files.download(file=job.dest.file_name, destination=file)
            file.seek(0)
            for line in map(json.loads, filter(bytes.strip, file)):
                yield _result(line)

    async def cancel(self, handle: str) -> None:
        await self._batches.cancel(name=handle)

    async def forget(self, handle: str) -> None:
        job = await self._batches.get(name=handle)
        await self._delete_upload(job.display_name)
        await self._batches.delete(name=handle)

    async def _delete_upload(self, tag: str | None) -> None:
        with suppress(APIError):  # There may be none, and any goes by itself in two days.
            await self._files.delete(name=f"files/{tag}")


def _result(line: dict[str, Any]) -> BatchResult:
    id = line["key"]
    match line:
        case {"response": response}:
            return BatchResult(custom_id=id, status="succeeded", body=json.dumps(response))
        case {"error": {"code": 1}}:  # CANCELLED, in `google.rpc.Code`
            return BatchResult(custom_id=id, status="canceled")
    return BatchResult(custom_id=id, status="errored", body=json.dumps(line.get("error")))
