"""One request to one server, through pydantic-ai. Importing this takes seconds."""

import asyncio
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import CacheConfig, ModelSettings
from pydantic_ai.tools import ToolDefinition
from socksio import SOCKSError

from harness.core import system
from harness.core.text import one_line, storable
from harness.gate.secrets import redact
from harness.journal.spending import Usage
from harness.models.config import Endpoint
from harness.models.messages import (
    Answered,
    Exchange,
    Fault,
    FaultKind,
    ModelRequest,
    Picture,
    Reply,
    ToolCall,
    answer_in,
    tokens,
)
from harness.models.providers import gemini, wire
from harness.models.providers.clients import model_for
from harness.models.resets import LONGEST, seconds_until_reset
from harness.models.server import Reasoning

# OpenAI's 429 for a request that is more than a whole minute's tokens.
_NEVER_FITS = re.compile(r"request too large .* tokens per min", re.I)
_ABOUT_STREAMING = re.compile(r"(?<!up)(?<!down)stream", re.I)
_OVERFLOW = re.compile(
    r"context[ _](?:size|length|window)|prompt is too long|too many (?:input )?tokens", re.I
)
# OpenRouter's 404 for a model that it has, but not with something that the request asks for.
_NO_ROUTE = re.compile(r"No endpoints found that (?:support|can handle)", re.I)

# Gemini's quota for a day, which counts as spent, but comes back by itself.
_DAILY = re.compile(r"per ?day|daily", re.I)

# What is said for a side that has nothing to say, since strict chat templates want both in turn.
_ASSISTANT_WAITS = "I have the results."
_USER_WAITS = "Go on."
_SAYS_NO_MORE = ("refusal", "stop", "completed")  # as the reason for a refusal

_CALLS_PER_CLIENT = 16
# In times the timeout. Pings break a silence, so a call that sends nothing else needs an end too.
_PATIENT_SILENCE, _LONGEST_CALL = 5, 30


class Provider:
    def __init__(self, endpoint: Endpoint) -> None:
        # The clients warn their programmer of what they adapt, which a user can do nothing about.
        warnings.filterwarnings("ignore", module=r"(pydantic_ai|anthropic|harness\.models)\b")
        self._endpoint = endpoint
        self._streams = True
        self._tls = system.tls_context()
        self._clients: list[httpx2.AsyncClient] = []
        self._free_handles: list[Model] = self._add_client()
        profile = self._free_handles[0].profile
        self.takes_effort = profile.get("supports_thinking", False)
        self.thinks_unasked = profile.get("thinking_enabled_by_default", False)

    async def send(
        self,
        request: ModelRequest,
        timeout: float,
        *,
        native: bool = True,
        reasoning: Reasoning | None = None,
        patient: bool = False,
    ) -> Answered:
        """Make one call, or raise `Fault`. Unless `native`, a schema only goes into the prompt.

        `timeout` limits silence. A `patient` call gets longer, as does a model that is to think,
        since many show nothing of that.
        """
        reasoning = reasoning or Reasoning.usual(request.effort, self.takes_effort)
        thinks = reasoning.takes_effort and reasoning.effort != "none"
        silence = timeout * _PATIENT_SILENCE if patient or thinks else timeout
        while True:
            transfer = wire.Transfer(silence, asks_for_stream=self._streams)
            try:
                return await self._send(
                    request, timeout * _LONGEST_CALL, native, reasoning, transfer
                )
            except Fault as fault:
                is_refused = fault.kind in (FaultKind.REJECTED, FaultKind.PERMANENT)
                fault.billable |= transfer.failed_midway
                refuses_streams = is_refused and _ABOUT_STREAMING.search(fault.cause)
                if not (transfer.asks_for_stream and refuses_streams):
                    raise
            self._streams = False

    async def _send(
        self,
        request: ModelRequest,
        longest: float,
        native: bool,
        reasoning: Reasoning,
        transfer: wire.Transfer,
    ) -> Answered:
        self._free_handles = self._free_handles or self._add_client()
        model = self._free_handles.pop()
        messages, settings, parameters = prepare(request, self._endpoint, model, reasoning, native)
        native = parameters.output_mode == "native"
        is_bedrock = self._endpoint.service.protocol == "bedrock"
        if not is_bedrock:  # Its client takes none for one call.
            settings["timeout"] = longest * 2
        if extra := self._extra_body(request, reasoning, native):
            settings["extra_body"] = extra
        wire.transfer.set(transfer)
        try:
            async with asyncio.timeout(longest):
                if is_bedrock:
                    response = await _from_bedrock(model, messages, settings, parameters, transfer)
                else:
                    response = await model_request(
                        model,
                        messages,
                        model_settings=settings,
                        model_request_parameters=parameters,
                        instrument=False,
                    )
        except Fault:
            raise
        except TimeoutError:
            raise _timed_out(transfer, longest) from None
        except errors.ModelEmptyResponseError:
            return Answered(Reply())
        except errors.AgentRunError as error:
            if transfer.fell_silent:
                raise _timed_out(transfer, longest) from None
            raise fault_of(error, self._endpoint) from None
        except SOCKSError:  # httpx lets it through when a proxy does not speak SOCKS.
            raise _unreachable(self._endpoint) from None
        except Exception as error:
            if transfer.was_sent:  # Anthropic's client does not validate a reply.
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
        client = wire.Client(verify=self._tls, trust_env=not self._endpoint.local)
        client.must_ask_for_usage = self._endpoint.service.protocol != "mistral"
        self._clients.append(client)
        return [model_for(self._endpoint, client)] * _CALLS_PER_CLIENT


async def _from_bedrock(
    model: Model,
    messages: list[parts.ModelMessage],
    settings: ModelSettings,
    parameters: ModelRequestParameters,
    transfer: wire.Transfer,
) -> parts.ModelResponse:
    """Bedrock's client makes its own connections, so here the silences are timed between events."""
    clock = asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(transfer.longest_silence) as limit:
            if not transfer.asks_for_stream:
                return await model.request(messages, settings, parameters)
            async with model_request_stream(
                model,
                messages,
                model_settings=settings,
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for _ in stream:
                    transfer.failed_midway = True  # If it fails at all.
                    limit.reschedule(clock() + transfer.longest_silence)
    except TimeoutError:
        transfer.fell_silent = True
        raise
    response = stream.get()
    if "finish_reason" not in (response.provider_details or {}):
        raise Fault(
            FaultKind.TRANSIENT, f"the connection was cut ({wire.ENDED_EARLY})", billable=True
        )
    return response


def _timed_out(transfer: wire.Transfer, longest: float) -> Fault:
    cause = f"the reply had not ended after {longest:g} s"
    if transfer.fell_silent:
        cause = f"no answer in {transfer.longest_silence:g} s"
    return Fault(FaultKind.TRANSIENT, cause, billable=True, timed_out=True)


def prepare(
    request: ModelRequest, endpoint: Endpoint, model: Model, reasoning: Reasoning, native: bool
) -> tuple[list[parts.ModelMessage], ModelSettings, ModelRequestParameters]:
    """A request in pydantic-ai's terms, whether it is to be sent alone or in a batch."""
    native = native and model.profile.get("supports_json_schema_output", False)
    if endpoint.service.protocol == "anthropic" and _has_free_keys(request.schema):
        native = False
    if not native or model.profile.get("native_output_requires_schema_in_instructions"):
        request = _with_schema_in_instructions(request)
    messages = history(request, endpoint.label)
    parameters = _parameters(gemini.within_limits(request, endpoint.name), native)
    return messages, _settings(request, reasoning), parameters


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


def history(request: ModelRequest, model: str) -> list[parts.ModelMessage]:
    """One system message, then the user and the assistant in turn, beginning with the user.

    No message depends on a later one, so a longer request begins with the shorter one.
    """
    messages: list[parts.ModelMessage] = []
    pending: list[parts.ModelRequestPart] = [parts.SystemPromptPart(request.instructions)]
    texts: list[str] = []
    ids: set[str] = set()

    def end_users_turn() -> None:
        after_results = any(isinstance(part, parts.ToolReturnPart) for part in pending)
        if after_results and texts:
            # The user's words keep the user's role: in a result, a tool could forge them.
            messages.append(parts.ModelRequest(pending.copy()))
            messages.append(parts.ModelResponse([parts.TextPart(_ASSISTANT_WAITS)]))
            pending.clear()
        if texts or not after_results:
            words = "\n\n".join(texts) or _USER_WAITS
            pictures = () if messages else request.pictures
            pending.append(parts.UserPromptPart(_after_pictures(pictures, words)))
        messages.append(parts.ModelRequest(pending.copy()))
        pending.clear()
        texts.clear()

    for message in request.messages:
        if not isinstance(message, Exchange):
            if message.strip():
                texts.append(message)
        elif message.reply.calls or message.reply.text.strip():
            end_users_turn()
            calls = [_with_unique_id(call, ids) for call in message.reply.calls]
            messages.append(_response(message.reply, calls, model))
            for call, result in zip(calls, message.results, strict=True):
                pending.append(parts.ToolReturnPart(call.tool, result, call.id))
    end_users_turn()
    return messages


def _after_pictures(pictures: Sequence[Picture], words: str) -> str | list[parts.UserContent]:
    content: list[parts.UserContent] = []
    for picture in pictures:
        content += [picture.caption, parts.BinaryContent(picture.jpeg, media_type="image/jpeg")]
    return [*content, words] if content else words


def _is_opaque(part: parts.ModelResponsePart) -> bool:
    return isinstance(part, parts.ThinkingPart) or bool(getattr(part, "provider_details", None))


def _with_unique_id(call: ToolCall, taken: set[str]) -> ToolCall:
    """The call with an id that no earlier one has. Nine letters and digits suit every server."""
    if not call.id or call.id in taken:
        call = replace(call, id=f"turn{len(taken):05}")
    taken.add(call.id)
    return call


def _response(reply: Reply, calls: Sequence[ToolCall], model: str) -> parts.ModelResponse:
    """The assistant's message: as it came if `model` made it, else only its text and calls."""
    if reply.state and reply.state["model"] == model:
        (response,) = parts.ModelMessagesTypeAdapter.validate_python([reply.state["response"]])
        assert isinstance(response, parts.ModelResponse)
        if len(response.tool_calls) == len(calls):
            for part, call in zip(response.tool_calls, calls, strict=True):
                part.args, part.tool_call_id = call.args or {}, call.id
            return response
    text = [parts.TextPart(reply.text)] if reply.text.strip() else []
    made = [parts.ToolCallPart(call.tool, call.args or {}, call.id) for call in calls]
    return parts.ModelResponse([*text, *made])


def answered(
    response: parts.ModelResponse, request: ModelRequest, model: str, max_tokens: int
) -> Answered:
    """What `model` answered to the request, in at most `max_tokens` with its reasoning."""
    if response.usage.output_tokens == max_tokens:  # llama.cpp's Responses API calls it complete.
        response = replace(response, finish_reason="length")
    reasoning = response.thinking or ""
    reply = Reply(
        response.text or "",
        tuple(ToolCall(c.tool_name, _arguments(c), c.tool_call_id) for c in response.tool_calls),
        cut_off=response.finish_reason == "length",
        reasoning_tokens=_reasoning_tokens(response),
        saw_pictures=bool(request.pictures),
    )
    if response.finish_reason == "content_filter":
        refusal = _refusal(response.provider_details or {})
        reply = Reply(reasoning_tokens=reply.reasoning_tokens, refusal=refusal)
    elif not reply.text.strip() and not reply.calls and not reply.cut_off:
        reply = replace(reply, text=answer_in(reasoning))
    elif request.tools:  # No provider wants reasoning back outside a conversation with tools.
        reply = replace(reply, state=_state_of(response, model))
    return Answered(reply, _usage(response, reply), reasoning)


def _refusal(details: Mapping[str, Any]) -> str:
    """The refusal in a line, with whatever reasons pydantic-ai's `provider_details` hold."""
    given = (str(why) for why in _refusal_reasons(details) if why and why not in _SAYS_NO_MORE)
    reasons = one_line(storable("; ".join(dict.fromkeys(given))), 200) or "no reason was given"
    if details.get("refusal"):
        return f"the model refused ({reasons})"
    return f"the model refused, or the provider's filter stopped it ({reasons})"


def _refusal_reasons(details: Mapping[str, Any]) -> Iterator[object]:
    yield details.get("refusal_category")  # Anthropic
    yield details.get("finish_reason")  # The provider's own word, such as RECITATION.
    yield details.get("block_reason")  # Gemini, of a prompt
    for rating in details.get("safety_ratings", ()):
        if rating.get("blocked"):
            yield getattr(rating["category"], "value", rating["category"])
    of_azure = [
        each.get("content_filter_results", {}) for each in details.get("content_filters", ())
    ]
    for results in (details.get("content_filter_result", {}), *of_azure):
        yield from (category for category, result in results.items() if result.get("filtered"))
    yield details.get("block_reason_message")
    yield details.get("refusal")  # The model's own words come last, since they may be cut.


def _state_of(response: parts.ModelResponse, model: str) -> dict[str, Any] | None:
    """The response as `model` wants it back, if it holds more than text and calls.

    The calls' arguments are left out, since the reply has them.
    """
    if not any(map(_is_opaque, response.parts)):
        return None
    kept = parts.ModelResponse(
        [replace(p, args=None) if isinstance(p, parts.ToolCallPart) else p for p in response.parts],
        model_name=response.model_name,
        timestamp=response.timestamp,
        provider_name=response.provider_name,
        provider_url=response.provider_url,
        canonical_system=response.canonical_system,
        provider_response_id=response.provider_response_id,
    )
    (dumped,) = parts.ModelMessagesTypeAdapter.dump_python([kept], mode="json", exclude_none=True)
    return {"model": model, "response": dumped}


def _arguments(call: parts.ToolCallPart) -> dict[str, object] | None:
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return None


def _reasoning_tokens(response: parts.ModelResponse) -> int:
    """The server's count, or an estimate where it counts reasoning only as output."""
    usage = response.usage
    if counted := usage.output_reasoning_tokens or usage.details.get("reasoning_tokens"):
        return counted
    shown = tokens(response.thinking) if response.thinking else 0
    if response.finish_reason == "length" and not response.text and not response.tool_calls:
        return usage.output_tokens or shown
    if any(isinstance(part, parts.ThinkingPart) and part.signature for part in response.parts):
        # Signed thinking may be shown only as a summary, or not at all.
        calls = "".join(call.args_as_json_str() for call in response.tool_calls)
        shown = max(shown, usage.output_tokens - tokens(f"{response.text or ''}{calls}"))
    return min(shown, usage.output_tokens or shown)


def _usage(response: parts.ModelResponse, reply: Reply) -> Usage | None:
    """The server's counts, if it gave any. Output that it did not count is estimated."""
    usage, details = response.usage, response.provider_details or {}
    if not usage.input_tokens:
        return None
    has_output = reply.text or reply.calls
    uncounted = reply.estimated_tokens if has_output and not usage.output_tokens else 0
    # OpenRouter says what it billed. With the user's own key upstream, that is only its fee.
    billed = None if details.get("is_byok") else details.get("cost")
    return Usage(
        usage.input_tokens,
        usage.output_tokens + uncounted,
        Decimal(str(billed)) if billed else None,
        estimated=bool(uncounted),
        cached_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        reasoning_tokens=reply.reasoning_tokens,
    )


def fault_of(error: errors.AgentRunError, endpoint: Endpoint) -> Fault:
    """The kind of fault that a client's error is, with its cause in a line."""
    status = getattr(error, "status_code", None)
    cause = _error_text(getattr(error, "body", None)) or error.message
    cause = cause.replace(endpoint.key, "[key]") if len(endpoint.key) > 7 else cause
    wait = getattr(error, "retry_after", None) or seconds_until_reset(cause)
    wait = wait and min(wait, LONGEST.total_seconds())
    cause = one_line(storable(redact(f"HTTP {status}: {cause}" if status else cause)), 200)
    match error:
        case _ if _NEVER_FITS.search(cause):
            return Fault(FaultKind.OVERFLOW, cause)
        case errors.ModelAuthenticationError():
            return Fault(FaultKind.PERMANENT, f"{_refused_key(endpoint)} ({cause})")
        case errors.ModelNotFoundError() if _NO_ROUTE.search(cause):
            return Fault(FaultKind.REJECTED, f"the request was refused ({cause})")
        case errors.ModelNotFoundError():
            missing = f"{endpoint.url} has no model {endpoint.name} ({cause})"
            return Fault(FaultKind.PERMANENT, missing)
        case errors.ModelQuotaExceededError() if status != 402 and (
            wait or _DAILY.search(str(error))
        ):
            return Fault(FaultKind.RATE_LIMIT, f"the usage limit is reached ({cause})", wait)
        case errors.ModelQuotaExceededError():
            return Fault(FaultKind.PERMANENT, f"the account's quota is spent ({cause})")
        case errors.ModelRateLimitError():
            return Fault(FaultKind.RATE_LIMIT, f"rate limited ({cause})", wait)
        case errors.ModelConnectionError(phase="connect"):
            return _unreachable(endpoint)
        case errors.ModelConnectionError() if _is_from_proxy(error):
            return _unreachable(endpoint)
        case errors.ModelConnectionError():
            cause = f"the connection was cut ({cause})"
            return Fault(FaultKind.TRANSIENT, cause, billable=True)
        case errors.ModelContextWindowExceededError():
            return Fault(FaultKind.OVERFLOW, cause)
        case _ if status == 413 or _OVERFLOW.search(cause):
            return Fault(FaultKind.OVERFLOW, cause)
        case errors.ModelRequestRejectedError() | errors.ContentFilterError():
            return Fault(FaultKind.REJECTED, f"the request was refused ({cause})")
    # A gateway that gave up, or an answer that cannot be read, may still have been paid for.
    billable = status in (None, 502, 504)
    return Fault(FaultKind.TRANSIENT, f"the server failed ({cause})", wait, billable)


def _unreachable(endpoint: Endpoint) -> Fault:
    route = "" if endpoint.local else system.proxy_route(endpoint.url)
    return Fault(FaultKind.UNREACHABLE, f"nothing answers at {endpoint.url}{route}")


def _is_from_proxy(error: BaseException) -> bool:
    """Whether a proxy refused to connect, so that the request never left."""
    if error.__cause__ is None:
        return False
    return isinstance(error.__cause__, httpx2.ProxyError) or _is_from_proxy(error.__cause__)


def _refused_key(endpoint: Endpoint) -> str:
    if not endpoint.key_variable:
        return (
            f"{endpoint.url} wants a key, and {endpoint.service.key_variable} goes only to its"
            " provider: name the variable for this address with --api-key-env"
        )
    if endpoint.key:
        return f"the key in {endpoint.key_variable} was refused"
    if endpoint.provider == "bedrock":
        return "the AWS credentials were refused"
    return f"{endpoint.url} wants a key: set {endpoint.key_variable}"


def _error_text(body: object) -> str:
    """The sentence in an error's body, which servers nest in various ways."""
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            return _error_text(json.loads(body)) or body
    match body:
        case {"metadata": {"raw": raw}} if raw:  # OpenRouter passes on its own provider's error.
            return _error_text(raw) or str(raw)
        case dict():
            names = ("message", "error", "detail", "Message", "Error")
            return _error_text(next((body[name] for name in names if body.get(name)), None))
    return str(body or "")
