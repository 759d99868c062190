"""Clients for OpenAI's two APIs, Chat Completions and Responses, and the choice between them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.openai import (
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
)
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.profiles.openai import OpenAIModelProfile, openai_model_profile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider
from pydantic_ai.settings import ModelSettings

from harness.models.config import Endpoint

# From GPT-5.4 on, Chat refuses tools with reasoning. It does not serve the pro and codex models.
_NEEDS_RESPONSES = re.compile(r"gpt-(?:5\.[4-9]|[6-9])|(?:gpt-5|o\d).*-pro|(?:gpt-5.*)?codex")
_NOT_TAKEN = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted", re.I)


@dataclass(frozen=True, slots=True)
class _Dialect:
    """Which API a server is spoken to in, and what Chat calls the limit on a reply."""

    responses: bool
    limit_name: str


def openai_model(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    key = endpoint.key or "none"
    client = AsyncOpenAI(api_key=key, base_url=endpoint.url, max_retries=0, http_client=http)
    client.chat.completions, client.responses  # noqa: B018 - a first use would stall the loop
    return _AdaptingModel(endpoint, client)


class _AdaptingModel(WrapperModel):
    """Changes its dialect when the server asks for another, since an alias hides the model."""

    def __init__(self, endpoint: Endpoint, client: AsyncOpenAI) -> None:
        self._endpoint, self._client = endpoint, client
        self._dialect = _likely_dialect(endpoint)
        super().__init__(_build(endpoint, client, self._dialect))

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        """Send the request, in each dialect at most once. A refused one costs nothing."""
        tried = []
        while True:
            dialect = self._dialect
            tried.append(dialect)
            try:
                return await self.wrapped.request(
                    messages, model_settings, model_request_parameters
                )
            except ModelHTTPError as error:
                wanted = self._asked_for(error, dialect)
                if wanted in tried:
                    raise
                self._dialect, self.wrapped = wanted, _build(self._endpoint, self._client, wanted)

    def _asked_for(self, error: ModelHTTPError, used: _Dialect) -> _Dialect:
        """The dialect that an error asks for, which is `used` if it is about something else."""
        if used.responses or error.status_code not in (400, 404, 422):
            return used
        said = str(error.body)
        if "v1/responses" in said and _may_choose_api(self._endpoint):
            return replace(used, responses=True)
        if used.limit_name in said and _NOT_TAKEN.search(said):
            other = "max_completion_tokens" if used.limit_name == "max_tokens" else "max_tokens"
            return replace(used, limit_name=other)
        return used


class _ResponsesModel(OpenAIResponsesModel):
    """Gives each assistant message its `type`, which OpenAI does without and llama.cpp requires."""

    async def _map_messages(self, *args: Any, **kwargs: Any) -> Any:
        instructions, items = await super()._map_messages(*args, **kwargs)
        typed = [
            {"type": "message", **item} if item.get("role") == "assistant" else item
            for item in items
        ]
        return instructions, typed


def _may_choose_api(endpoint: Endpoint) -> bool:
    return endpoint.provider in ("openai", "azure") and not endpoint.api


def _likely_dialect(endpoint: Endpoint) -> _Dialect:
    name = endpoint.name.rpartition("/")[2]  # A gateway may put the maker's name first.
    at_openai = endpoint.provider == "openai" and endpoint.own
    if _may_choose_api(endpoint):
        responses = at_openai or bool(_NEEDS_RESPONSES.match(name))
    else:
        responses = endpoint.api == "responses"
    # Other servers may silently ignore the newer name, but one that wants it says so.
    if endpoint.provider == "openai":
        newer = at_openai or _reasons(name) or endpoint.catalog_entry is not None
    else:
        newer = endpoint.provider == "azure"
    return _Dialect(responses, "max_completion_tokens" if newer else "max_tokens")


def _reasons(name: str) -> bool:
    return bool(openai_model_profile(name).get("openai_supports_reasoning"))


def _build(endpoint: Endpoint, client: AsyncOpenAI, dialect: _Dialect) -> Model:
    name = endpoint.name
    provider: Provider[AsyncOpenAI] = OpenAIProvider(openai_client=client)
    if endpoint.provider == "azure":  # Its v1 API takes OpenAI's plain client.
        provider = AzureProvider(openai_client=client)  # type: ignore[call-overload]
    if dialect.responses:
        # Nothing is stored at the server, so reasoning must come back encrypted to be sent again.
        # Only a model that is known not to reason is not asked for it, since it would refuse.
        encrypted = _reasons(name) or "gpt-4" not in name
        return _ResponsesModel(
            name,
            provider=provider,
            settings=OpenAIResponsesModelSettings(openai_store=False),
            profile=OpenAIModelProfile(openai_supports_encrypted_reasoning_content=encrypted),
        )
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=dialect.limit_name == "max_completion_tokens",
        openai_chat_function_tools_require_reasoning_off=False,  # That is for the server to say.
    )
    if endpoint.provider == "deepseek":
        deepseek = DeepSeekProvider(openai_client=client)
        return DeepSeekChatModel(name, provider=deepseek, profile=profile)
    if endpoint.provider == "openrouter" and "/" in name:  # Its client insists on MAKER/MODEL.
        router = OpenRouterProvider(openai_client=client)
        return OpenRouterModel(name, provider=router, profile=profile)
    return OpenAIChatModel(name, provider=provider, profile=profile)
