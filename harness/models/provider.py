"""One request to one server, through pydantic-ai. Importing this takes seconds."""

import asyncio
import json
import warnings
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import CacheConfig, ModelSettings
from pydantic_ai.tools import ToolDefinition
from socksio import SOCKSError

from harness.core.text import one_line
from harness.gate.secrets import redact
from harness.models.clients import model_for
from harness.models.config import Endpoint
from harness.models.diagnosis import explain, unreachable
from harness.models.faults import Fault, FaultKind
from harness.models.history import history
from harness.models.messages import Answered, ModelRequest, Reply
from harness.models.reasoning import Reasoning
from harness.models.responses import answered

_CALLS_PER_CLIENT = 16
_sent: ContextVar[asyncio.Event] = ContextVar("whether the call has left this process")


class Provider:
    def __init__(self, endpoint: Endpoint) -> None:
        # The clients warn their programmer of what they adapt, which a user can do nothing about.
        warnings.filterwarnings("ignore", module=r"(pydantic_ai|anthropic|harness\.models)\b")
        self._endpoint = endpoint
        self._tls = httpx2.create_ssl_context()
        self._clients: list[httpx2.AsyncClient] = []
        self._free_handles: list[Model] = self._add_client()
        self.takes_effort = self._free_handles[0].profile.get("supports_thinking", False)

    async def send(
        self,
        request: ModelRequest,
        timeout: float,
        *,
        native: bool = True,
        reasoning: Reasoning | None = None,
    ) -> Answered:
        """Make one call, or raise `Fault`. Unless `native`, a schema only goes into the prompt."""
        reasoning = reasoning or Reasoning.usual(request.effort, self.takes_effort)
        self._free_handles = self._free_handles or self._add_client()
        model = self._free_handles.pop()
        native = native and model.profile.get("supports_json_schema_output", False)
        if self._endpoint.service.protocol == "anthropic" and _has_free_keys(request.schema):
            native = False
        if not native or model.profile.get("native_output_requires_schema_in_instructions"):
            request = _with_schema_in_instructions(request)
        settings = _settings(request, reasoning)
        if self._endpoint.service.protocol != "bedrock":  # Its client takes none for one call.
            settings["timeout"] = timeout * 2
        if extra := self._extra_body(request, reasoning, native):
            settings["extra_body"] = extra
        _sent.set(sent := asyncio.Event())
        try:
            async with asyncio.timeout(timeout):
                response = await model_request(
                    model,
                    history(request, self._endpoint.label),
                    model_settings=settings,
                    model_request_parameters=_parameters(request, native),
                    instrument=False,
                )
        except TimeoutError:
            raise Fault(FaultKind.TRANSIENT, f"no answer in {timeout:g} s", billable=True) from None
        except errors.ModelEmptyResponseError:
            return Answered(Reply())
        except errors.AgentRunError as error:
            raise explain(error, self._endpoint) from None
        except SOCKSError:  # httpx lets it through when a proxy does not speak SOCKS.
            raise unreachable(self._endpoint) from None
        except Exception as error:
            if sent.is_set():  # Anthropic's client does not validate a reply.
                cause = "the server's reply is no message"
                raise Fault(FaultKind.TRANSIENT, cause, billable=True) from None
            cause = f"the request could not be made ({one_line(redact(str(error)), 200)})"
            raise Fault(FaultKind.REJECTED, cause) from None
        finally:
            self._free_handles.append(model)
        return answered(response, request, self._endpoint.label, settings["max_tokens"])

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()

    def _extra_body(
        self, request: ModelRequest, reasoning: Reasoning, native: bool
    ) -> dict[str, object]:
        """What a server that is compatible with OpenAI needs, and pydantic-ai does not send."""
        endpoint = self._endpoint
        is_unknown_and_must_not_reason = reasoning.effort == "none" and not self.takes_effort
        extra: dict[str, object] = {}
        if endpoint.api == "responses":
            # llama.cpp ignores this API's own field for a schema, and heeds that of Chat.
            if endpoint.provider == "llamacpp" and native and request.schema is not None:
                schema = {"name": "reply", "schema": request.schema}
                extra["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif endpoint.service.protocol == "openai" and is_unknown_and_must_not_reason:
            extra["reasoning_effort"] = "none"
        return extra

    def _add_client(self) -> list[Model]:
        """Open another HTTP client, and return one model handle for each call that it may carry.

        httpx scans its whole pool on every request, so several small pools beat one large one.
        """
        # A proxy named in the environment is for the outside, and could not reach a local server.
        client = httpx2.AsyncClient(verify=self._tls, trust_env=not self._endpoint.local)
        client.event_hooks["request"].append(_note_sent)
        self._clients.append(client)
        return [model_for(self._endpoint, client)] * _CALLS_PER_CLIENT


async def _note_sent(_: httpx2.Request) -> None:
    _sent.get(asyncio.Event()).set()


def _settings(request: ModelRequest, reasoning: Reasoning) -> ModelSettings:
    """pydantic-ai words `thinking` and `cache` for each provider, or leaves them out."""
    # Writing to a cache may cost extra, so only messages that will be sent again are written.
    is_conversation = bool(request.tools or request.exchanges)
    settings = ModelSettings(
        max_tokens=request.max_tokens + reasoning.room,
        cache=CacheConfig(messages=is_conversation),
        framing_announcement="never",
    )
    if reasoning.effort == "none":
        settings["thinking"] = False
    elif reasoning.effort:
        settings["thinking"] = reasoning.effort
    return settings


def _has_free_keys(schema: object) -> bool:
    """Whether a schema holds a `dict`. Claude's enforced schemas would have it be empty."""
    if isinstance(schema, list):
        return any(map(_has_free_keys, schema))
    if not isinstance(schema, Mapping):
        return False
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        return True
    return any(map(_has_free_keys, schema.values()))


def _with_schema_in_instructions(request: ModelRequest) -> ModelRequest:
    """pydantic-ai would put the schema in a second system message, which some servers refuse."""
    if request.schema is None:
        return request
    schema = json.dumps(request.schema, ensure_ascii=False)
    asked = f"Reply with one JSON object, and nothing else, that fits this schema:\n{schema}"
    return replace(request, instructions=f"{request.instructions}\n\n{asked}")


def _parameters(request: ModelRequest, native: bool) -> ModelRequestParameters:
    if native and request.schema is not None:
        return ModelRequestParameters(
            output_mode="native",
            prompted_output_template=False,
            output_object=OutputObjectDefinition(dict(request.schema), name="reply"),
        )
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=dict(tool.parameters),
                strict=False,
            )
            for tool in request.tools
        ]
    )
