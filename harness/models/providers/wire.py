"""The HTTP client under each provider's own. It asks for a stream, and hands on one whole reply.

So a slow reply is limited only in its silences, while the provider's client reads a plain body,
whether the server streamed or not.
"""

import json
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2

from harness.models.providers import streams
from harness.models.providers.streams import Json

ENDED_EARLY = "the stream ended before the reply did"
_LEAST_TO_CONNECT = 10  # seconds

# By the last word of a request's path.
_FOLDS = {
    "completions": streams.fold_chat,
    "responses": streams.fold_responses,
    "messages": streams.fold_messages,
    "generateContent": streams.fold_gemini,
}
# The status that an error in a stream stands for, by its code or its type.
_STATUSES = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "overloaded_error": 529,
}
# What each protocol calls its counts, with that of the input first.
_CHAT_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_OTHER_COUNTS = ("input_tokens", "output_tokens")


@dataclass(slots=True)
class Transfer:
    """One call's way over the wire: what it is allowed, and how far it came."""

    longest_silence: float
    asks_for_stream: bool
    was_sent: bool = False
    fell_silent: bool = False
    failed_midway: bool = False  # An error came after a part of the reply.


transfer: ContextVar[Transfer] = ContextVar("the transfer of the call that is being made")


class Client(httpx2.AsyncClient):
    """`must_ask_for_usage` is for Chat, whose streams otherwise have none. Mistral refuses that."""

    must_ask_for_usage = True

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        call = transfer.get()
        api = request.url.path.replace(":", "/").rpartition("/")[2]
        if call.asks_for_stream:
            request = self._for_stream(request, api)
        silence = call.longest_silence
        limits = httpx2.Timeout(max(silence, _LEAST_TO_CONNECT), read=silence)
        request.extensions["timeout"] = limits.as_dict()
        call.was_sent = True
        try:
            options["stream"] = True
            response = await super().send(request, **options)
            return await _whole(response, api, call)
        except httpx2.ReadTimeout:
            call.fell_silent = True
            raise

    def _for_stream(self, request: httpx2.Request, api: str) -> httpx2.Request:
        url, body = request.url, json.loads(request.content)
        if api == "generateContent":
            path = url.path.removesuffix(api) + "streamGenerateContent"
            url = url.copy_with(path=path).copy_set_param("alt", "sse")
        else:
            body["stream"] = True
        if api == "completions" and self.must_ask_for_usage:
            body["stream_options"] = {"include_usage": True}
        headers = request.headers.copy()
        del headers["content-length"]
        return httpx2.Request(request.method, url, headers=headers, json=body)


async def _whole(response: httpx2.Response, api: str, call: Transfer) -> httpx2.Response:
    """Read a response to its end, and return it as a plain one. Raise if the reply was cut."""
    received = bytearray()
    cut: httpx2.TransportError | None = None
    try:
        async for piece in response.aiter_bytes():
            received += piece
    except httpx2.TransportError as error:
        cut = error  # If the reply had ended by then, it is paid for and good.
    finally:
        await response.aclose()
    content = bytes(received).lstrip()
    if response.status_code == 200 and content.startswith((b"data:", b"event:", b"id:", b":")):
        if folded := _folded(response, content, api, call):
            return folded
        raise cut or httpx2.RemoteProtocolError(ENDED_EARLY)
    if cut:
        raise cut
    return _plain(response, content, api)


def _folded(
    response: httpx2.Response, stream: bytes, api: str, call: Transfer
) -> httpx2.Response | None:
    events: list[Json] = []
    try:
        for event in streams.events_in(stream):
            if error := streams.error_in(event):
                status = _status_of(error)
                has_output = any(e.keys() & {"delta", "choices", "candidates"} for e in events)
                call.failed_midway = has_output or (bool(events) and status == 500)
                return _response(response, status, {"error": error})
            events.append(event)
        body = _FOLDS[api](events)
    except (ValueError, LookupError, TypeError, AttributeError):  # An event is cut or malformed.
        return None
    return _response(response, 200, _with_counts(body, api)) if body else None


def _plain(response: httpx2.Response, content: bytes, api: str) -> httpx2.Response:
    """OpenRouter sends its 200 before the model has run, and then has only the body to fail in."""
    try:
        body = json.loads(content)
    except ValueError:
        body = None
    if response.status_code != 200 or not isinstance(body, dict):
        return _response(response, response.status_code, content)
    if (error := streams.error_in(body)) and error.get("code") in range(400, 600):
        return _response(response, error["code"], {"error": error})
    return _response(response, 200, _with_counts(body, api))


def _status_of(error: Json) -> int:
    code = error.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    return _STATUSES.get(str(code)) or _STATUSES.get(str(error.get("type")), 500)


def _with_counts(body: Json, api: str) -> Json:
    """The body with 0 for each count that is null or missing, which a client would refuse."""
    if api == "generateContent":
        return body
    names = _CHAT_COUNTS if api == "completions" else _OTHER_COUNTS
    usage = {name: count for name, count in (body.get("usage") or {}).items() if count is not None}
    if names[0] not in usage:  # The cache's counts alone would pass for the whole input.
        usage = {}
    return body | {"usage": dict.fromkeys(names, 0) | usage}


def _response(original: httpx2.Response, status: int, body: Json | bytes) -> httpx2.Response:
    headers = original.headers.copy()
    for name in ("content-encoding", "content-length", "transfer-encoding"):
        headers.pop(name, None)
    if isinstance(body, dict):
        headers["content-type"], body = "application/json", json.dumps(body).encode()
    return httpx2.Response(status, headers=headers, content=body, request=original.request)
