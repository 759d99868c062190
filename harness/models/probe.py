"""Finding out, with a few tiny calls outside any run, what the chosen model can do."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace

from harness.core.errors import CockpitError
from harness.core.settings import Settings
from harness.models.config import check
from harness.models.messages import (
    PING,
    TEXT,
    Exchange,
    Fault,
    FaultKind,
    ModelRequest,
    Reply,
    ToolSpec,
    Unusable,
    object_of,
)
from harness.models.server import NO_REASONING, Server
from harness.models.shapes import Shape, Text

_MAX_TOKENS = 300
_CODE = "7431"
_WITH_TOOL = ModelRequest(
    "Use the tool, then answer briefly.",
    ("Look up the code of the door named north, and tell me what it is.",),
    _MAX_TOKENS,
    tools=(ToolSpec("door_code", "Look up a door's code.", object_of(door=TEXT)),),
)
_ENABLE_TOOLS = {
    "llamacpp": "start llama-server with --jinja, and use a model that was trained for tools",
    "vllm": "start vllm with --enable-auto-tool-choice and the model's --tool-call-parser",
}


class _Colour(Shape):
    colour: Text


@dataclass(frozen=True, slots=True)
class Trial:
    """What came of trying one ability. There is a `remedy` unless it works."""

    ability: str
    detail: str
    remedy: str = ""


async def probe(settings: Settings) -> list[Trial]:
    """Try a plain call, a schema, a tool call and a second turn.

    Raises `CockpitError` with the cause if even the plain call gets no answer.
    """
    await asyncio.to_thread(check, settings)
    async with aclosing(Server(settings)) as server:
        try:
            await server.send(PING, min(settings.timeout, 30), NO_REASONING)
        except Fault as fault:
            raise CockpitError(f"{settings.model}: {fault.cause}") from None
        advice = await server.learn_window(settings.timeout)
        schema = await _try_schema(server, settings)
        tools, calling = await _try_tool(server, settings)
        turns = await _try_second_turn(server, settings, calling)
    return [Trial("model", _describe(server, settings, advice)), schema, tools, turns]


async def _send(
    server: Server, settings: Settings, request: ModelRequest, *, native: bool = True
) -> Reply:
    """One try, with the room to reason that a run would leave."""
    usual = server.reasoning(settings.effort, None, has_reasoned=False)
    reasoning = server.fit(usual, request)
    answered = await server.send(request, settings.timeout, reasoning, native=native)
    return answered.reply


def _describe(server: Server, settings: Settings, advice: str) -> str:
    endpoint = server.endpoint
    listed = endpoint.catalog_entry and endpoint.catalog_entry.window
    known = settings.context or listed or server.is_window_served
    window = f"{server.window:,} tokens{'' if known else ' (assumed: see --context)'}"
    price = "known" if endpoint.catalog_entry else "unknown"
    facts = f"{settings.model} answers at {endpoint.url}; window {window}, price {price}"
    return f"{facts}. {advice}" if advice else facts


async def _try_schema(server: Server, settings: Settings) -> Trial:
    """Like a run, put the schema into the prompt if the server refuses it."""
    remedy = "research needs JSON: update the server, or choose a stronger model"
    detail = "its reply fits a JSON schema"
    request = _Colour.request("Answer in JSON.", "What colour is a ripe banana?", _MAX_TOKENS)
    try:
        try:
            reply = await _send(server, settings, request)
        except Fault as fault:
            if fault.kind is not FaultKind.REJECTED:
                raise
            reply = await _send(server, settings, request, native=False)
            detail += ", which goes into the prompt since the server refuses one"
        _Colour.parse(reply)
    except Fault as fault:
        return _failed("schema", fault, remedy)
    except Unusable:
        return Trial("schema", "its reply was not the JSON that was asked for", remedy)
    return Trial("schema", detail)


async def _try_tool(server: Server, settings: Settings) -> tuple[Trial, Reply | None]:
    """The trial, and the model's message if it called the tool."""
    advice = _ENABLE_TOOLS.get(server.endpoint.provider, "choose a model that supports tools")
    remedy = f"a task will ask for JSON instead; for tool calls, {advice}"
    try:
        reply = await _send(server, settings, _WITH_TOOL)
    except Fault as fault:
        return _failed("tools", fault, remedy), None
    if not any(call.tool == "door_code" and call.args for call in reply.calls):
        return Trial("tools", "it did not call the tool that it was offered", remedy), None
    return Trial("tools", "it calls a tool"), reply


async def _try_second_turn(server: Server, settings: Settings, calling: Reply | None) -> Trial:
    """Give the code as the result of the model's call, or in plain messages if it made none."""
    if calling:
        exchange = Exchange(calling, tuple(_CODE for _ in calling.calls))
        request = replace(_WITH_TOOL, messages=(*_WITH_TOOL.messages, exchange))
        source = "a tool's result"
    else:
        messages = (f"The code is {_CODE}.", Exchange(Reply("Noted.")), "What is the code?")
        request = ModelRequest("Answer briefly.", messages, _MAX_TOKENS)
        source = "an earlier message"
    remedy = "a task needs several turns: check the server's chat template, or choose another model"
    try:
        reply = await _send(server, settings, request)
    except Fault as fault:
        return _failed("turns", fault, remedy)
    if _CODE not in reply.text:
        return Trial("turns", f"its second turn did not use {source}", remedy)
    return Trial("turns", f"its second turn uses {source}")


def _failed(ability: str, fault: Fault, remedy: str) -> Trial:
    """Only a refusal says anything about the ability. Other faults may pass."""
    if fault.kind is FaultKind.REJECTED:
        return Trial(ability, fault.cause, remedy)
    return Trial(ability, fault.cause, "this fault may pass: run doctor again")
