"""What is sent: roles in turn, reasoning sent back, and a prefix that stays the same."""

import asyncio
import json
from dataclasses import replace
from itertools import pairwise

import pytest

from harness import Settings
from harness.models.config import Endpoint
from harness.models.messages import (
    TEXT,
    Answered,
    Exchange,
    Fault,
    FaultKind,
    ModelRequest,
    Reply,
    ToolCall,
    ToolSpec,
    object_of,
)
from harness.models.providers.provider import Provider
from tests.models.server import Fail, Say
from tests.task.kit import finish, task

READ = ToolSpec("read", "Read a file.", object_of(path=TEXT))
ASK = ModelRequest("You work on files.", ("Compare a and b.",), 500, tools=(READ,), effort="low")
TWO_CALLS = Say("I will read both.", (("read", {"path": "a"}), ("read", {"path": "b"})))


@pytest.fixture
def send(server):
    """Send a request from a new client. The reply is stored and loaded, as after a kill."""

    async def call(name, request, **options):
        provider = Provider(Endpoint.of(Settings(model=name, base_url=server.url)))
        try:
            answered = await provider.send(request, 30, **options)
        finally:
            await provider.aclose()
        return Reply.from_json(answered.reply.to_json())

    return lambda *args, **options: asyncio.run(call(*args, **options))


def then(request, *messages):
    return replace(request, messages=(*request.messages, *messages))


# Claude's thinking blocks go back unchanged: see `ThinkingBlockParam` in the `anthropic` client.
def test_a_reply_goes_back_whole_to_the_model_that_made_it(send, server):
    server.respond = lambda seen: TWO_CALLS
    name = "anthropic:claude-sonnet-5-5"
    reply = send(name, ASK)
    second = then(ASK, Exchange(reply, ("one", "two")))
    send(name, second)
    send("anthropic:claude-opus-5-5", second)
    same, other = (seen.body["messages"][1]["content"] for seen in server.requests[1:])
    assert [block["type"] for block in same] == ["thinking", "text", "tool_use", "tool_use"]
    assert [block["input"] for block in same[2:]] == [{"path": "a"}, {"path": "b"}]
    assert [block["id"] for block in same[2:]] == [call.id for call in reply.calls]
    assert (other, server.refusals) == (same[1:], [])


def test_roles_alternate_and_each_request_begins_with_the_last(send, server):
    server.strict_template = True
    called = Exchange(Reply(calls=(ToolCall("read", {"path": "a"}, "same"),)), ("one",))
    said, silent = Exchange(Reply("Done.")), Exchange(Reply())
    request = then(ASK, "Be brief.")
    for more in ([called], ["Stop soon.", silent, "Now."], [called], [said], [said, "Why?"]):
        request = then(request, *more)
        send("openai:stand-in", request)
    sent = [seen.body["messages"] for seen in server.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    assert {"role": "user", "content": "Stop soon.\n\nNow."} in sent[-1]
    assert len({message["tool_call_id"] for message in sent[-1] if message["role"] == "tool"}) == 2


def test_a_schema_in_the_prompt_makes_no_second_system_message(send, server):
    server.strict_template = True
    request = ModelRequest("Name it.", ("A pump.",), 100, object_of(name=TEXT))
    send("openai:stand-in", request, native=False)
    system, _ = server.requests[0].body["messages"]
    assert json.dumps(request.schema) in system["content"]


# `transform_schema` in the `anthropic` client raises on a schema with no type.
def test_a_request_that_the_client_cannot_make_is_not_billed(send, server):
    request = ModelRequest("Name it.", ("A pump.",), 100, object_of(anything={}))
    with pytest.raises(Fault) as raised:
        send("anthropic:claude-sonnet-5-5", request)
    fault = raised.value
    assert (fault.kind, fault.billable, server.requests) == (FaultKind.REJECTED, False, [])
    assert send("anthropic:claude-sonnet-5-5", request, native=False).text


def test_a_signature_is_not_searched_for_keys_but_reasoning_is():
    reply = Reply("Reading.", state={"signature": "gAAA-sk-1"})
    readable = Answered(reply, reasoning="It says sk-2.").readable
    assert "sk-1" not in readable
    assert "sk-2" in readable


def test_a_reply_stored_in_format_1_loads():
    stored = '{"text": "", "calls": [{"tool": "read", "args": {}}], "cut_off": false}'
    assert Reply.from_json(stored) == Reply(calls=(ToolCall("read", {}),))


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-5", "openai:gpt-5.6"])
def test_a_conversation_is_read_from_the_cache(send, server, long_text, name):
    server.respond = lambda seen: TWO_CALLS
    request = then(ASK, long_text(100))
    for _ in range(3):
        request = then(request, Exchange(send(name, request), ("one", "two")))
    _, second, third = server.usage
    assert third.cache_read == second.input


# See `cache` in pydantic-ai's `ModelSettings`: OpenRouter passes Claude's breakpoints on.
def test_claude_gets_its_breakpoints_through_openrouter(send, server):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": "OK"},
        "finish_reason": "stop",
    }
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "provider": "p"}
    server.script.append(json.dumps(body | {"choices": [choice]}).encode())
    send("openrouter:anthropic/claude-sonnet-4.6", ASK)
    system, user = server.requests[0].body["messages"]
    assert "cache_control" in system["content"][-1]
    assert "cache_control" in user["content"][-1]


def test_a_task_on_claude_can_fall_back_to_json(server, project):
    stop = {"call": {"tool": "stop", "args": {"reason": "nothing to do"}}}
    server.respond = lambda seen: Fail(400, "no tools") if seen.tools else stop
    ended = finish(task(model="anthropic:claude-sonnet-5-5", base_url=server.url))
    assert "nothing to do" in ended.steps[0].reason
    assert ended.cost == server.bill
