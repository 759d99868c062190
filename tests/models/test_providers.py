"""Each provider's real client, against a loopback server.

The replies follow the clients' own types: `google.genai.types.GenerateContentResponse`, botocore's
description of `bedrock-runtime` and `mistralai`'s `ChatCompletionResponse`.
"""

import json
from contextlib import aclosing
from dataclasses import dataclass, replace

import pytest

from harness.core.errors import CockpitError, UsageError
from harness.core.settings import Settings
from harness.models.config import SERVICES, Endpoint, Extra, check
from harness.models.messages import (
    TEXT,
    Exchange,
    Fault,
    FaultKind,
    ModelRequest,
    Reply,
    ToolSpec,
    object_of,
)
from harness.models.probe import probe
from harness.models.providers.provider import Provider
from tests.models.canned import canned, completion

KEY = "plain0words0as0a0key"
THOUGHT = "c2lnbmVk"  # What must go back with the call. Gemini wants it in base64.
ARGS = {"door": "north"}
REQUEST = ModelRequest(
    "Be brief.", ("Look.",), 500, tools=(ToolSpec("look", "Look.", object_of(door=TEXT)),)
)

CALL = {
    "id": "call00001",
    "type": "function",
    "function": {"name": "look", "arguments": json.dumps(ARGS)},
}
CHAT = completion({"content": "Hi.", "reasoning_content": THOUGHT, "tool_calls": [CALL]})
ROUTED = completion(
    {
        "content": "Hi.",
        "reasoning_details": [
            {"type": "reasoning.encrypted", "data": THOUGHT, "format": "google-gemini-v1"}
        ],
        "tool_calls": [CALL],
    },
    provider="Google",
)
MISTRAL = completion(
    {
        "content": [
            {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
            {"type": "text", "text": "Hi."},
        ],
        "tool_calls": [CALL],
    }
)
GEMINI_PARTS = [
    {"text": "Hi."},
    {"functionCall": {"name": "look", "args": ARGS}, "thoughtSignature": THOUGHT},
]
GEMINI = {
    "candidates": [{"content": {"role": "model", "parts": GEMINI_PARTS}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18},
}
BEDROCK_PARTS = [
    {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": THOUGHT}}},
    {"text": "Hi."},
    {"toolUse": {"toolUseId": "call00001", "name": "look", "input": ARGS}},
]
BEDROCK = {
    "output": {"message": {"role": "assistant", "content": BEDROCK_PARTS}},
    "stopReason": "tool_use",
    "usage": {"inputTokens": 11, "outputTokens": 7, "totalTokens": 18},
    "metrics": {"latencyMs": 1},
}
CLAUDE_AT_AWS = "us.anthropic.claude-sonnet-4-6"


@dataclass(frozen=True)
class Case:
    model: str
    path: str
    reply: dict


CASES = [
    Case("azure:gpt-4.1", "/openai/v1/chat/completions", CHAT),
    Case("deepseek:deepseek-v4-pro", "/v1/chat/completions", CHAT),
    Case("lmstudio:qwen3", "/v1/chat/completions", CHAT),
    Case("openrouter:google/gemini-2.5-pro", "/v1/chat/completions", ROUTED),
    Case("mistral:magistral-medium-latest", "/v1/chat/completions", MISTRAL),
    Case(
        "gemini:gemini-3.8-flash",
        "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        GEMINI,
    ),
    Case(f"bedrock:{CLAUDE_AT_AWS}", f"/model/{CLAUDE_AT_AWS}/converse-stream", BEDROCK),
]


@pytest.fixture(autouse=True)
def aws_region(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")


@pytest.fixture(params=CASES, ids=lambda case: case.model.partition(":")[0])
def case(request, monkeypatch):
    service = SERVICES[request.param.model.partition(":")[0]]
    if service.protocol == "bedrock":  # Its client sends an API key only over HTTPS.
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    else:
        monkeypatch.setenv(service.key_variable, KEY)
    return request.param


async def send(model, server, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(f"{model.partition(':')[0].upper()}_BASE_URL", server.url)
        endpoint = Endpoint.of(Settings(model=model))
    async with aclosing(Provider(endpoint)) as provider:
        return await provider.send(request, 30)


async def test_a_call_is_read_and_goes_back_with_its_reasoning(case):
    with canned(lambda seen: (200, case.reply)) as server:
        answered = await send(case.model, server, REQUEST)
        stored = Exchange(Reply.from_json(answered.reply.to_json()), ("A wall.",))
        await send(case.model, server, replace(REQUEST, messages=("Look.", stored)))
    first, second = server.requests
    assert first.path == case.path
    assert KEY in json.dumps(first.headers)
    assert answered.reply.text == "Hi."
    assert [(call.tool, call.args) for call in answered.reply.calls] == [("look", ARGS)]
    assert (answered.usage.input_tokens, answered.usage.output_tokens) == (11, 7)
    assert "A wall." in json.dumps(second.body)
    assert THOUGHT in json.dumps(second.body)


@pytest.mark.parametrize("named", [None, "GATEWAY"])
async def test_a_hosted_providers_key_goes_to_no_other_address(case, monkeypatch, named):
    monkeypatch.setenv("GATEWAY", "the-gateways-own")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    with canned(lambda seen: (401, {"message": "no", "error": {"code": 401}})) as server:
        endpoint = Endpoint.of(Settings(model=case.model, base_url=server.url, api_key_env=named))
        async with aclosing(Provider(endpoint)) as provider:
            with pytest.raises(Fault) as raised:
                await provider.send(REQUEST, 30)
    sent = json.dumps(server.requests[0].headers)
    self_hosted = endpoint.service.seller is None
    assert (KEY in sent) == (self_hosted and not named)
    assert ("the-gateways-own" in sent) == bool(named)
    if named or not self_hosted:
        assert ("GATEWAY was refused" if named else "--api-key-env") in raised.value.cause


async def test_a_schema_reaches_the_server(case):
    request = ModelRequest("Be brief.", ("Look.",), 500, object_of(colour=TEXT))
    with canned(lambda seen: (200, case.reply)) as server:
        await send(case.model, server, request)
    assert "colour" in json.dumps(server.requests[0].body)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(429, FaultKind.RATE_LIMIT), (503, FaultKind.TRANSIENT), (401, FaultKind.PERMANENT)],
)
async def test_no_client_retries_and_the_cause_is_kept(case, status, kind):
    body = {"message": "not now", "error": {"code": status, "message": "not now"}}
    with canned(lambda seen: (status, body)) as server, pytest.raises(Fault) as raised:
        await send(case.model, server, REQUEST)
    assert (raised.value.kind, raised.value.billable, len(server.requests)) == (kind, False, 1)
    assert f"(HTTP {status}: not now)" in raised.value.cause


def stopped(finish_reason, **more):
    reply = completion({"content": ""}, provider="Google")
    reply["choices"][0] |= {"finish_reason": finish_reason, **more}
    return reply


HARM = [
    {"category": "HARM_CATEGORY_HARASSMENT", "probability": "HIGH", "blocked": True},
    {"category": "HARM_CATEGORY_HATE_SPEECH", "probability": "LOW"},
]
FILTERS = {"violence": {"filtered": True}, "hate": {"filtered": False}}
AZURE = {"code": "content_filter", "innererror": {"content_filter_result": FILTERS}}
AZURE_CASE, DEEPSEEK, _, OPENROUTER, _, GEMINI_CASE, BEDROCK_CASE = CASES


@pytest.mark.parametrize(
    ("case", "reply", "reason"),
    [
        (AZURE_CASE, {"error": AZURE}, "content_filter; violence"),
        (AZURE_CASE, completion({"content": None, "refusal": "Not that."}), "Not that."),
        (DEEPSEEK, stopped("content_filter"), "content_filter"),
        (OPENROUTER, stopped("content_filter", native_finish_reason="SPII"), "SPII"),
        (GEMINI_CASE, {"candidates": [{"finishReason": "RECITATION"}]}, "RECITATION"),
        (
            GEMINI_CASE,
            {"candidates": [{"finishReason": "SAFETY", "safetyRatings": HARM}]},
            "SAFETY; HARM_CATEGORY_HARASSMENT",
        ),
        (GEMINI_CASE, {"promptFeedback": {"blockReason": "BLOCKLIST"}}, "BLOCKLIST"),
        (BEDROCK_CASE, BEDROCK | {"stopReason": "guardrail_intervened"}, "guardrail_intervened"),
    ],
    indirect=["case"],
)
async def test_a_refusal_names_its_reason(case, reply, reason):
    with canned(lambda seen: (400 if "error" in reply else 200, reply)) as server:
        answered = await send(case.model, server, REQUEST)
    assert answered.reply.refusal.endswith(f"({reason})")


async def test_a_server_that_is_not_there_costs_nothing(case):
    with canned(None) as gone:
        pass
    with pytest.raises(Fault) as raised:
        await send(case.model, gone, REQUEST)
    assert (raised.value.kind, raised.value.billable) == (FaultKind.UNREACHABLE, False)


@pytest.mark.parametrize("model", [case.model for case in CASES])
def test_a_hosted_model_has_a_price(model):
    entry = Endpoint.of(Settings(model=model, base_url="http://127.0.0.1:9")).catalog_entry
    if model.startswith("lmstudio"):
        assert entry is None
    else:
        assert entry.cost(1000, 1000) > 0


async def test_bedrock_says_when_there_are_no_credentials(monkeypatch):
    with canned(None) as server, pytest.raises(CockpitError, match="no AWS credentials"):
        monkeypatch.setenv("BEDROCK_BASE_URL", server.url)
        await probe(Settings(model=f"bedrock:{CLAUDE_AT_AWS}"))
    assert server.requests == []


def test_a_missing_extra_is_named_with_its_command(monkeypatch):
    lacking = replace(SERVICES["gemini"], extra=Extra("gemini", "not-installed"))
    monkeypatch.setitem(SERVICES, "gemini", lacking)
    with pytest.raises(UsageError, match=r"pip install '\.\[gemini\]'"):
        check(Settings(model="gemini:gemini-2.5-pro"))
