"""OpenRouter's own ways of failing.

The forms are those that `pydantic_ai.models.openrouter` and `.openai._errors` read. The wording of
the 404 is from github.com/pydantic/pydantic-ai/issues/2896.
"""

import json
from contextlib import aclosing

import pytest

from harness.core.settings import Settings
from harness.models.config import Endpoint
from harness.models.messages import Fault, FaultKind, ModelRequest
from harness.models.providers.provider import Provider
from tests.models.canned import canned, completion

NO_TOOLS = "No endpoints found that support tool use. To learn more about provider routing, visit"


def error(code, message="Provider returned error", **metadata):
    return {"error": {"code": code, "message": message, "metadata": metadata}}


def failed_midway(code, message):
    reply = completion({"content": "Half an ans"}, provider="Some")
    reply["choices"][0] |= {"finish_reason": "error"} | error(code, message)
    return reply


async def send(model, status, body):
    with canned(lambda seen: (status, body)) as server:
        endpoint = Endpoint.of(Settings(model=model, base_url=server.url))
        async with aclosing(Provider(endpoint)) as provider:
            return await provider.send(ModelRequest("Be brief.", ("Hello.",), 100), 30)


@pytest.mark.parametrize("model", ["openrouter:qwen/qwen3", "openai:qwen/qwen3"])
@pytest.mark.parametrize(
    ("status", "body", "kind", "cause"),
    [
        (400, error(400, raw=json.dumps(error(400, "bad schema"))), "REJECTED", ": bad schema)"),
        (429, error(429, raw="busy upstream"), "RATE_LIMIT", "busy upstream"),
        (400, error(400, raw="prompt is too long"), "OVERFLOW", "too long"),
        (200, error(429, raw="busy upstream"), "RATE_LIMIT", "busy upstream"),
        (200, error(402, "Insufficient credits"), "PERMANENT", "quota is spent"),
        (200, failed_midway(502, "it went away"), "TRANSIENT", "it went away"),
        (404, error(404, NO_TOOLS), "REJECTED", "support tool use"),
        (404, error(404, "No endpoints found for qwen/qwen3."), "PERMANENT", "has no model"),
    ],
)
async def test_the_real_cause_is_found(model, status, body, kind, cause):
    with pytest.raises(Fault) as raised:
        await send(model, status, body)
    assert raised.value.kind is FaultKind[kind]
    assert cause in raised.value.cause
    assert raised.value.billable == (kind == "TRANSIENT")


async def test_a_reply_that_speaks_of_an_error_is_none():
    reply = completion({"content": "error"}, provider="Some")
    assert (await send("openrouter:qwen/qwen3", 200, reply)).reply.text == "error"
