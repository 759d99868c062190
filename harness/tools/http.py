"""The `http` tool. Each redirect is judged again, and a write is sent at most once."""

import asyncio
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from pydantic import Field, JsonValue
from socksio import SOCKSError

from harness.core import system
from harness.core.text import one_line
from harness.gate import hosts
from harness.gate.effects import Call
from harness.gate.gate import Action
from harness.gate.secrets import REFERENCE, is_credential, redact, redact_field
from harness.tools.base import Arguments, Context, Result, Tool, ToolError, UnknownOutcome, cut

_MAX_REDIRECTS = 10
_MAX_BODY_BYTES = 1 << 17
# These would send the request elsewhere, or make it another request, than the one judged.
_RESERVED = re.compile(
    r"host|content-length|transfer-encoding|idempotency-key|x-(http-)?method(-override)?", re.I
)
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, SOCKSError)
# A gateway says so when it has passed the request on and got no proper answer.
_GATEWAY_ERRORS = (502, 504)


class HttpArguments(Arguments):
    method: str = Field("GET", pattern=r"^[A-Za-z][A-Za-z_-]{0,30}$")
    url: str
    body: JsonValue = Field(None, description="Text is sent as it is, anything else as JSON.")
    headers: dict[str, str] = Field(
        {}, description="${COCKPIT_SECRET_NAME} stands for that environment variable."
    )

    @property
    def credentials(self) -> list[str]:
        """The headers' credentials, without a prefix like `Bearer`. A server may echo them."""
        values = (value for name, value in self.headers.items() if is_credential(name, value))
        return [value.strip().rpartition(" ")[2] for value in values]


@dataclass(frozen=True, slots=True)
class _HttpReply:
    response: httpx2.Response
    body: str

    @property
    def status(self) -> str:
        return f"HTTP {self.response.status_code} {self.response.reason_phrase}".rstrip()


class Http(Tool[HttpArguments]):
    name = "http"
    description = "Send an HTTP request. Any method but GET and HEAD needs a person's approval."
    arguments = HttpArguments

    async def declare(self, args: HttpArguments, context: Context) -> Action:
        return _action(_request(args, context.operation), args)

    async def run(self, args: HttpArguments, action: Action, context: Context) -> Result:
        request = _request(args, context.operation)
        if problem := system.proxy_problem():
            raise ToolError(problem)
        earlier = ""
        async with httpx2.AsyncClient(verify=await asyncio.to_thread(system.tls_context)) as client:
            for _ in range(_MAX_REDIRECTS + 1):
                try:
                    if earlier:
                        await context.admit(_action(request, args))
                    answer = await _exchange(client, request, context.timeout)
                except ToolError as error:
                    if not earlier or not Call(args.method, args.url).writes:
                        raise
                    # A ToolError would say that nothing happened, but the write was received.
                    return Result(False, f"{earlier}which was not reached: {error}")
                if (following := answer.response.next_request) is None:
                    output = redact(f"{earlier}{answer.status}\n{answer.body}", args.credentials)
                    output = cut(output.rstrip(), "ask the server for less at a time")
                    return Result(not answer.response.is_error, output)
                if hosts.address(str(following.url)) != hosts.address(str(request.url)):
                    for name, value in args.headers.items():
                        if REFERENCE.search(value) or is_credential(name, value):
                            following.headers.pop(name, None)
                earlier += f"{answer.status}: redirected to {following.url}\n"
                request = following
        return Result(False, f"{earlier}gave up after {_MAX_REDIRECTS} redirects")


def _request(args: HttpArguments, operation: str) -> httpx2.Request:
    headers = httpx2.Headers({"User-Agent": "longhaul-cockpit"})
    body = _body(args)
    if Call(args.method, args.url).writes:
        headers["Idempotency-Key"] = operation
    elif body:
        raise ToolError(f"a {args.method.upper()} request takes no body")
    if body:
        headers["Content-Type"] = "text/plain; charset=utf-8"
        with suppress(ValueError, RecursionError):
            json.loads(body)
            headers["Content-Type"] = "application/json"
    for name, written in args.headers.items():
        if _RESERVED.fullmatch(name):
            raise ToolError(f"the header {name} cannot be set")
        value = REFERENCE.sub(_secret, written).strip()
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch("[ -~]*", value):
            raise ToolError(f"the header {name!r} is not one line of ASCII")
        headers[name] = value
    try:
        return httpx2.Request(args.method, args.url.strip(), headers=headers, content=body or None)
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"the request cannot be made: {error}") from error


def _body(args: HttpArguments) -> str:
    if args.body is None or isinstance(args.body, str):
        return args.body or ""
    return json.dumps(args.body, ensure_ascii=False)


def _secret(reference: re.Match[str]) -> str:
    if not (value := os.environ.get(reference[1], "").strip()):
        raise ToolError(f"the environment variable {reference[1]} is not set")
    return value


def _action(request: httpx2.Request, args: HttpArguments) -> Action:
    """The request as it would be sent, but with credentials by their names."""
    url = str(request.url)
    if hosts.address(url) is None:
        raise ToolError(f"{one_line(url, 100)!r} is not an http or https address")
    written = {name.lower(): redact_field(name, value) for name, value in args.headers.items()}
    lines = [f"{request.method} {url}"]
    for name, value in request.headers.items():
        if name in written or name in ("content-type", "idempotency-key"):
            lines.append(f"{name}: {written.get(name, value)}")
    call = Call(request.method, url)
    if call.writes and (body := _body(args)):
        lines += ["", body]
    summary = one_line(redact(lines[0]), 120)
    return Action(Http.name, (call,), summary, "\n".join(lines), digest=repr(args.headers))


async def _exchange(
    client: httpx2.AsyncClient, request: httpx2.Request, limit: float
) -> _HttpReply:
    writes = Call(request.method, str(request.url)).writes
    failure = UnknownOutcome if writes else ToolError
    deadline = system.now() + limit
    # Connecting gives up first, so that the later deadline means that the request has left.
    request.extensions["timeout"] = httpx2.Timeout(None, connect=min(limit / 2, 30)).as_dict()
    try:
        async with asyncio.timeout_at(deadline):
            response = await client.send(request, stream=True)
    except _NOT_SENT as error:
        where = request.url.host + system.proxy_route(str(request.url))
        raise ToolError(f"cannot connect to {where}: {_cause(error)}") from error
    except TimeoutError:
        raise failure(f"the request was sent, and no answer came in {limit:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise failure(f"the request was sent, and its answer lost: {_cause(error)}") from error
    answer = _HttpReply(response, await _receive(response, deadline))
    if writes and response.status_code in _GATEWAY_ERRORS:
        raise UnknownOutcome(f"the request was sent, and a gateway answered {answer.status}")
    return answer


async def _receive(response: httpx2.Response, deadline: float) -> str:
    """The body as text. The status has come, so a fault from here on leaves the outcome known."""
    data, note = bytearray(), ""
    try:
        async with asyncio.timeout_at(deadline):
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > _MAX_BODY_BYTES:
                    note = f"\n[reading stopped after {len(data):,} bytes]"
                    break
    except (TimeoutError, httpx2.HTTPError) as error:
        note = f"\n[the answer broke off: {_cause(error)}]"
    finally:
        await response.aclose()
    text = data.decode(response.encoding or "utf-8", errors="replace")
    if "\0" in text:
        text = f"[{len(data):,} bytes that are not text]"
    return text + note


def _cause(error: Exception) -> str:
    return one_line(str(error), 200) or type(error).__name__
