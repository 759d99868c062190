"""The choice between OpenAI's two APIs, and between its two names for a reply's limit.

Which model needs which is from `pydantic_ai.profiles.openai` and `.providers.openai`
(`openai_chat_function_tools_require_reasoning_off`).
"""

from contextlib import aclosing

import httpx2
import pytest
from pydantic_ai.models.openai import OpenAIResponsesModel

from harness.core.settings import Settings
from harness.models.config import Endpoint
from harness.models.messages import Exchange, Fault, ModelRequest, Reply, ToolSpec, object_of
from harness.models.providers.clients import model_for
from harness.models.providers.provider import Provider
from tests.models.canned import canned
from tests.models.server import Fail, Say

LOOK = ToolSpec("look", "Look around.", object_of())
PLAIN = ModelRequest("Be brief.", ("Hello.",), 4000)
WITH_TOOLS = ModelRequest("Be brief.", ("Look.",), 4000, tools=(LOOK,))


async def send(server, model, *requests):
    endpoint = Endpoint.of(Settings(model=model, base_url=server.url))
    async with aclosing(Provider(endpoint)) as provider:
        return [(await provider.send(request, 30)).reply for request in requests]


@pytest.mark.parametrize(
    ("model", "api", "limit"),
    [
        ("openai:gpt-6-sol", "responses", "max_output_tokens"),
        ("openai:gpt-5.5", "responses", "max_output_tokens"),
        ("openai:gpt-5.2-pro", "responses", "max_output_tokens"),
        ("openai:openai/gpt-5.6", "responses", "max_output_tokens"),
        ("azure:gpt-6-sol", "responses", "max_output_tokens"),
        ("openai-responses:gpt-4o", "responses", "max_output_tokens"),
        ("vllm-responses:qwen3", "responses", "max_output_tokens"),
        ("openai-chat:gpt-6-sol", "chat", "max_completion_tokens"),
        ("openai:gpt-5.2-2025-12-11", "chat", "max_completion_tokens"),
        ("openai:openai/o3", "chat", "max_completion_tokens"),
        ("azure:our-deployment", "chat", "max_completion_tokens"),
        ("openai:qwen3", "chat", "max_tokens"),
        ("ollama:gpt-oss:20b", "chat", "max_tokens"),
    ],
)
async def test_the_first_request_is_in_the_form_that_the_model_takes(server, model, api, limit):
    server.respond = lambda seen: "Hi."
    (reply,) = await send(server, model, PLAIN)
    (seen,) = server.requests
    assert (reply.text, seen.protocol) == ("Hi.", api)
    assert [name for name in seen.body if name.startswith("max_")] == [limit]


async def test_openai_itself_is_spoken_to_in_responses():
    async with httpx2.AsyncClient() as http:  # Nothing is sent.
        model = model_for(Endpoint.of(Settings(model="openai:gpt-4o")), http)
    assert isinstance(model.wrapped, OpenAIResponsesModel)


@pytest.mark.parametrize("name", ["gpt-6-sol", "alias"])
async def test_reasoning_is_not_stored_and_goes_back_from_a_new_client(server, name):
    """See `store` and `include` in `openai.types.responses.response_create_params`."""
    server.aliases = {"alias": "gpt-6-sol"}
    server.script.extend([Say(calls=[("look", {})]), "Done."])
    (reply,) = await send(server, f"openai:{name}", WITH_TOOLS)
    stored = Exchange(Reply.from_json(reply.to_json()), ("A wall.",))
    await send(
        server, f"openai:{name}", ModelRequest("Be brief.", ("Look.", stored), 4000, tools=(LOOK,))
    )
    last = server.requests[-1].body
    assert last["store"] is False
    assert [item for item in last["input"] if item.get("encrypted_content")]


@pytest.mark.parametrize(
    ("real", "request_", "apis"),
    [
        ("gpt-5", PLAIN, ["chat", "chat", "chat"]),
        ("gpt-6-sol", WITH_TOOLS, ["chat", "responses", "responses"]),
    ],
)
async def test_an_alias_is_refused_once_and_then_spoken_to_rightly(server, real, request_, apis):
    server.aliases, server.respond = {"alias": real}, lambda seen: "Hi."
    replies = await send(server, "openai:alias", request_, request_)
    assert [reply.text for reply in replies] == ["Hi.", "Hi."]
    assert [seen.protocol for seen in server.requests] == apis
    assert len(server.refusals) == 1


async def test_a_server_that_knows_only_the_older_name_is_given_that(server):
    server.script.extend(
        [Fail(400, "Unrecognized request argument supplied: max_completion_tokens"), "Hi."]
    )
    await send(server, "openai:gpt-4o", PLAIN)
    assert "max_tokens" in server.requests[1].body


async def test_a_server_that_takes_neither_name_is_asked_only_twice(server):
    server.respond = lambda seen: Fail(400, "Unsupported: max_tokens, max_completion_tokens")
    with pytest.raises(Fault, match="Unsupported"):
        await send(server, "openai:qwen3", PLAIN)
    assert len(server.requests) == 2


async def test_an_api_that_the_user_chose_is_kept(server):
    with pytest.raises(Fault, match="Function tools with reasoning"):
        await send(server, "openai-chat:gpt-6-sol", WITH_TOOLS)
    assert [seen.protocol for seen in server.requests] == ["chat"]


def test_choosing_an_api_keeps_the_address():
    settings = Settings(model="openai:x", base_url="http://127.0.0.1:9")
    assert settings.updated(model="openai-chat:x").base_url == settings.base_url


async def test_an_assistant_message_has_the_type_that_llama_cpp_requires(server):
    again = ModelRequest("Be brief.", ("Hello.", Exchange(Reply("Hi."), ()), "Again."), 4000)
    await send(server, "llamacpp-responses:stand-in", again)
    [earlier] = [i for i in server.requests[-1].body["input"] if i.get("role") == "assistant"]
    assert earlier["type"] == "message"


async def test_a_reply_that_fills_its_limit_is_cut_off_whatever_the_server_calls_it():
    """llama.cpp's Responses API gives such a reply the status `completed`."""

    def rambling(seen):
        text = {"type": "output_text", "text": "and so on", "annotations": []}
        message = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
        usage = {"input_tokens": 9, "output_tokens": seen.body["max_output_tokens"]}
        answer = {"id": "r", "created_at": 1, "model": "qwen3", "status": "completed"}
        return 200, answer | {"output": [message], "usage": usage}

    with canned(rambling) as server:
        [reply] = await send(server, "llamacpp-responses:qwen3", PLAIN)
    assert (reply.text, reply.cut_off) == ("and so on", True)
