"""What differs between the batch services of Anthropic, OpenAI and Gemini."""

from collections.abc import AsyncIterator, Container, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from harness.core.text import one_line, storable
from harness.gate.secrets import redact
from harness.models.config import Endpoint
from harness.models.messages import Fault, FaultKind

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.models.batch import BatchResult, EncodedBatchRequest


class Search(Enum):
    """Why looking for a batch gave no handle."""

    NOT_MADE = auto()
    CANNOT_TELL = auto()


@dataclass(frozen=True, slots=True)
class State:
    """How far a batch is. `done` counts its requests, where the service tells.

    `fault` is why it failed as a whole. That is a `RATE_LIMIT` if the account's queue had no room
    for its tokens, a cap that differs by account and model, and that no service publishes by API.
    """

    ended: bool
    done: int = 0
    fault: Fault | None = None


class BatchApi(Protocol):
    """See `BatchService`. These calls raise the errors of the provider's client."""

    async def make(self, tag: str, requests: Sequence["EncodedBatchRequest"]) -> str: ...
    async def find(
        self, tag: str, count: int, since: datetime, known: Container[str]
    ) -> str | Search: ...
    async def state(self, handle: str) -> State: ...
    def results(self, handle: str) -> AsyncIterator["BatchResult"]: ...
    async def cancel(self, handle: str) -> None: ...
    async def forget(self, handle: str) -> None: ...


def api_for(endpoint: Endpoint, model: "Model") -> BatchApi:
    if endpoint.provider == "anthropic":
        from harness.models.batches.apis.anthropic import AnthropicBatches

        return AnthropicBatches(model)
    if endpoint.provider == "gemini":
        from harness.models.batches.apis.gemini import GeminiBatches

        return GeminiBatches(model)
    from harness.models.batches.apis.openai import OpenAIBatches

    return OpenAIBatches(model)


def failure(kind: FaultKind, said: str | None) -> Fault:
    """The fault of a whole batch, with what the service said of it."""
    return Fault(kind, f"the batch failed ({one_line(storable(redact(said or 'no reason')), 200)})")
