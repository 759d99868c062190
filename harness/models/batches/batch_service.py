"""A provider's batch service, in our terms. Importing this takes seconds.

pydantic-ai words each request and reads each reply, as for an ordinary call. The rest goes through
the provider's own client, since pydantic-ai cannot tag a batch, holds all its results in memory,
and forgets at exit which files it uploaded.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai.models.batch import BatchRequest, BatchResult, EncodedBatchRequest

from harness.core import system
from harness.models.batches.apis import Search, State, api_for
from harness.models.config import Endpoint
from harness.models.messages import Answered, Fault, FaultKind, ModelRequest, Reply
from harness.models.providers.clients import model_for
from harness.models.providers.provider import answered, fault_of, prepare
from harness.models.server import Reasoning

_CLOCKS_DIFFER = timedelta(days=1)  # Enough for a clock that is set to the wrong time zone.
_ID_ROOM = 64  # The longest id, which each request's size allows for.
_SHORT_CALL_S = 60  # The clients would wait up to an hour on a connection that a sleep has cut.
_NO_REQUEST = ModelRequest("", (), 0)


@dataclass(frozen=True, slots=True)
class Line:
    """A request as the service takes it. `size` is in bytes."""

    encoded: EncodedBatchRequest
    size: int


def new_tag() -> str:
    """A name for a batch. Commit it before making the batch, so that it can be looked for."""
    return secrets.token_hex(8)


class BatchService:
    """Makes and collects batches. A handle is the service's id for one, and holds no key.

    Every call may raise `Fault`. Make the service on a thread, since it imports a client.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        if endpoint.provider == "openai":  # pydantic-ai has batches for this API alone.
            endpoint = replace(endpoint, api="responses")
        self._endpoint = endpoint
        self._http = httpx2.AsyncClient(verify=system.tls_context(), trust_env=not endpoint.local)
        self._model = model_for(endpoint, self._http)
        self._api = api_for(endpoint, self._model)
        self.max_requests = self._model.batch_max_requests or 0
        self.max_bytes = self._model.batch_max_bytes or 0

    async def encode(
        self, id: str, request: ModelRequest, reasoning: Reasoning, *, native: bool = True
    ) -> Line:
        """Word a request that has no tools. `id` is up to 32 letters, digits and hyphens."""
        messages, settings, parameters = prepare(
            request, self._endpoint, self._model, reasoning, native
        )
        # The id carries all that reading the reply needs, so another process can do that.
        wanted = BatchRequest(
            custom_id=f"{'pictures' if request.pictures else 'text'}_{id}",
            messages=messages,
            model_settings=settings,
            model_request_parameters=parameters,
        )
        try:
            encoded = await self._model.batch_encode(wanted)
        except errors.UserError as error:
            raise Fault(FaultKind.REJECTED, f"no batch can hold the request ({error})") from None
        return Line(encoded, self._model.batch_request_size(encoded) + _ID_ROOM)

    async def make(self, tag: str, lines: Sequence[Line]) -> str:
        """Make a batch, and return its handle. After a `billable` fault, `find` it."""
        tagged = [replace(x.encoded, custom_id=f"{tag}_{x.encoded.custom_id}") for x in lines]
        with self._faults():
            return await self._api.make(tag, tagged)

    async def find(
        self, tag: str, count: int, since: datetime, known: Container[str] = ()
    ) -> str | Search:
        """The handle of a batch of `count` requests whose making began at `since` (with a zone).

        `known` are the handles of other batches. `CANNOT_TELL` may pass once other batches end.
        """
        with self._faults():
            return await self._api.find(tag, count, since - _CLOCKS_DIFFER, known)

    async def state(self, handle: str) -> State:
        with self._faults():
            return await asyncio.wait_for(self._api.state(handle), _SHORT_CALL_S)

    async def results(self, handle: str) -> AsyncIterator[tuple[str, Answered | Fault]]:
        """The ids and results of a batch that has ended, in any order. Some ids may be missing."""
        with self._faults():
            async for result in self._api.results(handle):
                _, kind, id = result.custom_id.split("_", 2)
                yield id, self._read(result, saw_pictures=kind == "pictures")

    async def cancel(self, handle: str) -> None:
        """Ask for a batch to end early. What it has finished is billed, and can be collected."""
        try:
            with self._faults():
                await asyncio.wait_for(self._api.cancel(handle), _SHORT_CALL_S)
        except Fault:
            if not (await self.state(handle)).ended:
                raise

    async def forget(self, handle: str) -> None:
        """Delete what the service holds of a batch, once its results are stored.

        A failure is let pass, since every service deletes it by itself within 30 days.
        """
        with suppress(Fault), self._faults():
            await asyncio.wait_for(self._api.forget(handle), _SHORT_CALL_S)

    async def aclose(self) -> None:
        await self._http.aclose()

    def _read(self, result: BatchResult, *, saw_pictures: bool) -> Answered | Fault:
        if result.status in ("expired", "canceled"):
            why = "expired" if result.status == "expired" else "was cancelled"
            return Fault(FaultKind.TRANSIENT, f"the batch {why} before this request ran")
        try:
            response = self._model.batch_decode(result, BatchRequest(custom_id="", messages=[]))
        except errors.ModelEmptyResponseError:
            return Answered(Reply())
        except errors.AgentRunError as error:
            return replace(fault_of(error, self._endpoint), billable=result.status == "succeeded")
        except Exception:  # The clients do not validate a reply.
            return Fault(FaultKind.TRANSIENT, "the server's reply is no message", billable=True)
        read = answered(response, _NO_REQUEST, self._endpoint.label, max_tokens=-1)
        return replace(read, reply=replace(read.reply, saw_pictures=saw_pictures))

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each client has errors of its own, and lets others through.
            raise _fault(error, self._endpoint) from None


def _fault(error: Exception, endpoint: Endpoint) -> Fault:
    """The fault that a client's error is. It is `billable` if the service may have acted."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(error, ValueError | LookupError | AttributeError | TypeError):
        return Fault(FaultKind.TRANSIENT, "the batch service's answer is unreadable", billable=True)
    if not isinstance(status, int):
        never_left = any(isinstance(e, httpx2.ConnectError) for e in (error, error.__cause__))
        cut = errors.ModelConnectionError(
            endpoint.name, type(error).__name__, phase="connect" if never_left else None
        )
        return fault_of(cut, endpoint)
    if status == 404:
        return Fault(FaultKind.REJECTED, f"{endpoint.url} has no such batch, or no batch service")
    category: Any = None
    if status in (401, 403):
        category = errors.ModelAuthenticationError
    elif getattr(error, "code", None) in ("insufficient_quota", "billing_hard_limit_reached"):
        category = errors.ModelQuotaExceededError
    elif status == 429:
        category = errors.ModelRateLimitError
    elif status < 500 and status != 408:
        category = errors.ModelRequestRejectedError
    body = getattr(error, "body", None) or getattr(error, "details", None)
    refused = errors.ModelHTTPError.for_category(
        category, status_code=status, model_name=endpoint.name, body=body
    )
    return replace(fault_of(refused, endpoint), billable=category is None)
