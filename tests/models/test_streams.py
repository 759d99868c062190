"""A reply is streamed on every protocol, and is taken only when it is whole."""

import json
import threading
import time
from contextlib import aclosing

import pytest

from harness.core.settings import Settings
from harness.models.config import Endpoint
from harness.models.messages import Fault, FaultKind
from harness.models.providers.provider import Provider
from harness.models.providers.streams import fold_chat
from harness.models.server import NO_REASONING, Reasoning
from tests.models.canned import canned
from tests.models.stand_in import messages, responses
from tests.models.stand_in.catalog import Rules
from tests.models.stand_in.exchange import Say
from tests.models.stand_in.generation import Usage
from tests.models.test_providers import (
    ARGS,
    CASES,
    CHAT,
    REQUEST,
    Case,
    aws_region,
    case,
)

__all__ = ["aws_region", "case"]

WRITTEN = Say("Hi.", (("look", ARGS),)), Usage(11, output=7), "1", {"model": "m"}, Rules()
CLAUDE = Case("anthropic:m", "", messages.write(*WRITTEN))
RESPONSES = Case("openai:gpt-5.5", "", responses.write(*WRITTEN))
_, _, PLAIN, _, MISTRAL, GEMINI, BEDROCK = CASES
OVER_HTTPX = [PLAIN, CLAUDE, RESPONSES, MISTRAL, GEMINI]


def each(*cases):
    return pytest.mark.parametrize("case", cases, indirect=True, ids=lambda case: case.model)


async def send(model, server, timeout=30, reasoning=NO_REASONING):
    async with aclosing(Provider(Endpoint.of(Settings(model=model, base_url=server.url)))) as it:
        return await it.send(REQUEST, timeout, reasoning=reasoning)


def assert_whole(answered):
    calls = [(call.tool, call.args) for call in answered.reply.calls]
    assert (answered.reply.text, calls) == ("Hi.", [("look", ARGS)])


@each(*OVER_HTTPX)
@pytest.mark.parametrize("pace", [iter, None], ids=["streamed", "plain"])
async def test_a_stream_and_a_plain_body_give_the_same_reply(case, pace):
    with canned(lambda seen: (200, case.reply), pace) as server:
        answered = await send(case.model, server)
    assert_whole(answered)
    assert (answered.usage.tokens, answered.usage.estimated) == (18, False)
    (seen,) = server.requests
    assert seen.body.get("stream") or "stream" in seen.path


@each(*OVER_HTTPX, BEDROCK)
@pytest.mark.parametrize("torn", [0, 20], ids=["between events", "within one"])
async def test_a_stream_that_ends_early_is_no_reply(case, torn):
    def pace(events):
        return [*events[:2], events[2][:torn]]

    with canned(lambda seen: (200, case.reply), pace) as server, pytest.raises(Fault) as raised:
        await send(case.model, server)
    assert (raised.value.kind, raised.value.billable) == (FaultKind.TRANSIENT, True)


@pytest.mark.parametrize(
    ("case", "error", "kind"),
    [
        (CLAUDE, {"type": "error", "error": {"type": "overloaded_error"}}, "TRANSIENT"),
        (PLAIN, {"error": {"code": 429, "message": "busy"}}, "RATE_LIMIT"),
        (MISTRAL, {"choices": [{"index": 0, "finish_reason": "error"}]}, "TRANSIENT"),
        (RESPONSES, {"type": "error", "code": "rate_limit_exceeded"}, "RATE_LIMIT"),
        (RESPONSES, {"type": "response.failed", "response": {"error": None}}, "TRANSIENT"),
        (GEMINI, {"error": {"code": 503, "message": "busy"}}, "TRANSIENT"),
    ],
    indirect=["case"],
)
async def test_an_error_after_some_output_may_have_been_billed(case, error, kind):
    def pace(events):
        return [*events[:-1], f"data: {json.dumps(error)}\n\n".encode(), events[-1]]

    with canned(lambda seen: (200, case.reply), pace) as server, pytest.raises(Fault) as raised:
        await send(case.model, server)
    assert (raised.value.kind.name, raised.value.billable) == (kind, True)


@each(PLAIN, GEMINI, BEDROCK)
async def test_a_stream_that_falls_silent_times_out(case):
    over = threading.Event()

    def pace(events):
        yield events[0]
        over.wait()

    with canned(lambda seen: (200, case.reply), pace) as server:
        try:
            with pytest.raises(Fault) as raised:
                await send(case.model, server, 0.3)
        finally:
            over.set()
    assert raised.value.billable


async def test_a_model_that_thinks_may_be_silent_for_longer():
    over = threading.Event()
    with canned(lambda seen: over.wait() and (200, CHAT)) as server:
        try:
            with pytest.raises(Fault, match=r"no answer in 1 s|had not ended after 6 s"):
                await send(PLAIN.model, server, 0.2, Reasoning("low", 100))
        finally:
            over.set()


async def test_pings_keep_a_slow_reply_alive():
    def pace(events):
        for _ in range(50):
            time.sleep(0.05)
            yield b": still here\n\n"
        yield from events

    with canned(lambda seen: (200, CHAT), pace) as server:
        assert_whole(await send(PLAIN.model, server, timeout=2))


@each(PLAIN, BEDROCK)
async def test_a_server_that_refuses_to_stream_is_asked_plainly(case):
    def answer(seen):
        if seen.body.get("stream") or "stream" in seen.path:
            return 400, {"message": "Tools cannot be used in streaming mode."}
        return 200, case.reply

    with canned(answer) as server:
        assert_whole(await send(case.model, server))


@each(*OVER_HTTPX)
@pytest.mark.parametrize("gap", ["all null", "output null", "none"])
async def test_a_reply_without_its_counts_is_good_and_not_taken_as_counted(case, gap):
    name = "usageMetadata" if "usageMetadata" in case.reply else "usage"
    counts = case.reply[name]
    output = {"completion_tokens", "output_tokens", "candidatesTokenCount"} & counts.keys()
    usage = {"all null": dict.fromkeys(counts), "output null": counts | dict.fromkeys(output)}
    with canned(lambda seen: (200, case.reply | {name: usage.get(gap)}), None) as server:
        answered = await send(case.model, server)
    assert_whole(answered)
    if gap == "output null":
        assert (answered.usage.input_tokens, answered.usage.estimated) == (11, True)
        assert answered.usage.output_tokens > 0
    else:
        assert answered.usage is None


@pytest.mark.parametrize("indexes", [(0, 1), (0, 0), (None, None)])
def test_two_calls_stay_two_however_a_server_numbers_them(indexes):
    def chunk(index, **call):
        return {"choices": [{"index": 0, "delta": {"tool_calls": [call | {"index": index}]}}]}

    events = []
    for index, id in zip(indexes, "ab", strict=True):
        events.append(chunk(index, id=id, function={"name": "look", "arguments": "{"}))
        events.append(chunk(index, function={"arguments": "}"}))
    body = fold_chat([*events, {"choices": [{"index": 0, "finish_reason": "tool_calls"}]}])
    calls = body["choices"][0]["message"]["tool_calls"]
    assert [(c["id"], c["function"]["arguments"]) for c in calls] == [("a", "{}"), ("b", "{}")]
