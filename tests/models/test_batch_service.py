"""Each provider's real client, against the stand-in's batch services."""

from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO

import pytest
from anthropic.types.beta.messages import BetaMessageBatch, BetaMessageBatchIndividualResponse
from openai.types import Batch
from PIL import Image

from harness.core.settings import Settings
from harness.models.batches.apis import Search, State
from harness.models.batches.batch_service import BatchService, new_tag
from harness.models.config import Endpoint
from harness.models.messages import TEXT, Fault, FaultKind, ModelRequest, Picture, object_of
from harness.models.providers.provider import Provider
from harness.models.server import NO_REASONING
from tests.models.server import CUT, Fail, Say
from tests.models.stand_in.batches import anthropic, openai
from tests.models.stand_in.batches.jobs import NO_LINE

CLAUDE, GPT, GEMINI = "anthropic:claude-haiku-4-5", "openai:gpt-5.4", "gemini:gemini-3.8-flash"
KEY = "plain0words0as0a0key"
REQUEST = ModelRequest("Be brief.", ("Look.",), 30_000, schema=object_of(door=TEXT))


@pytest.fixture(params=[CLAUDE, GPT, GEMINI])
def model(request):
    if request.param == GEMINI:
        pytest.importorskip("google.genai")
    return request.param


@pytest.fixture
def endpoint(model, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    server.respond = lambda seen: seen.text.rpartition("\n")[2]
    return Endpoint.of(Settings(model=model, base_url=server.url, api_key_env="TEST_KEY"))


@pytest.fixture
async def service(endpoint):
    async with aclosing(BatchService(endpoint)) as opened:
        yield opened


async def make(service, *texts, tag=None):
    """A batch whose ids count from 0, and whose replies repeat the texts."""
    lines = [
        await service.encode(str(id), replace(REQUEST, messages=(text,)), NO_REASONING)
        for id, text in enumerate(texts)
    ]
    return await service.make(tag or new_tag(), lines)


async def collect(service, handle):
    assert (await service.state(handle)).ended
    return {id: result async for id, result in service.results(handle)}


async def test_another_process_collects_each_reply_by_its_id(service, endpoint, server):
    texts = ["one", "two\u2028lines", "三" * 30_000, "four"]
    handle = await make(service, *texts)
    assert await service.state(handle) == State(ended=False)
    server.batches[0].end()

    async with aclosing(BatchService(endpoint)) as later:
        results = await collect(later, handle)
        await later.forget(handle)
        await later.forget(handle)

    assert list(results) != sorted(results)
    assert [results[id].reply.text for id in "0123"] == texts
    usages = [result.usage for result in results.values()]
    price = endpoint.catalog_entry.cost
    assert server.bill == sum(price(u.input_tokens, u.output_tokens) / 2 for u in usages) > 0
    assert server.bill == sum(price(u.input_tokens, u.output_tokens, batch=True) for u in usages)
    assert not server.batches.files and not server.refusals


async def test_a_request_and_its_reply_are_those_of_an_ordinary_call(service, endpoint, server):
    request = replace(REQUEST, messages=("Look <|endoftext|> <|im_start|>here.",))
    handle = await service.make(new_tag(), [await service.encode("a", request, NO_REASONING)])
    server.batches[0].end()
    async with aclosing(Provider(endpoint)) as provider:
        ordinary = await provider.send(request, 60, reasoning=NO_REASONING)

    batched, alone = (seen.body for seen in server.requests)
    assert batched | {"stream": None} == alone | {"stream": None}
    assert await collect(service, handle) == {"a": ordinary}


@pytest.mark.parametrize("model", [CLAUDE])
async def test_a_reply_knows_that_it_saw_pictures(service, server):
    Image.new("RGB", (40, 40)).save(jpeg := BytesIO(), "JPEG")
    shown = replace(REQUEST, pictures=(Picture(caption="Page 1", jpeg=jpeg.getvalue(), tokens=9),))
    lines = [await service.encode(i, r, NO_REASONING) for i, r in [("a", shown), ("b", REQUEST)]]
    server.batches.auto = True
    results = await collect(service, await service.make(new_tag(), lines))
    assert (results["a"].reply.saw_pictures, results["b"].reply.saw_pictures) == (True, False)


@pytest.mark.parametrize("ending", ["expired", "cancelled"])
async def test_what_ran_before_the_end_is_kept_and_the_rest_is_free(service, server, model, ending):
    server.script += [Say("cut", cut_off=True), Fail(400, f"no {KEY}"), Fail(500), NO_LINE]
    server.script.append(Fail(499 if model == GEMINI else 529))
    handle = await make(service, *"abcdef")
    server.batches[0].run(5)
    if ending == "expired":
        server.batches[0].expire()
    await service.cancel(handle)

    results = await collect(service, handle)

    assert results.pop("0").reply.cut_off and "3" not in results
    assert results["1"].kind == FaultKind.REJECTED and "no [key]" in results["1"].cause
    assert all(results[id].kind == FaultKind.TRANSIENT for id in results.keys() - {"1"})
    assert "2" in results and not any(fault.billable for fault in results.values())


async def test_a_batch_that_is_being_cancelled_has_not_ended(service, server):
    server.batches.cancels_at_once = False
    handle = await make(service, "a")
    await service.cancel(handle)
    assert not (await service.state(handle)).ended
    server.batches[0].end()
    assert all(isinstance(result, Fault) for result in (await collect(service, handle)).values())


async def test_a_batch_with_no_receipt_is_found_among_others(service, server, model):
    tag, since = new_tag(), datetime.now(UTC)
    earlier = await make(service, "a")
    assert await service.find(tag, 1, since, {earlier}) is Search.NOT_MADE

    server.batches.receipts.append(CUT)
    with pytest.raises(Fault) as lost:
        await make(service, "mine", tag=tag)
    assert lost.value.billable and len(server.batches) == 2
    server.batches.auto = True
    for _ in range(3):
        await make(service, "another's")
    if model == CLAUDE:
        assert await service.find(tag, 1, since, {earlier}) is Search.CANNOT_TELL
    server.batches[1].end()

    found = await service.find(tag, 1, since, {earlier})
    assert (await collect(service, found))["0"].reply.text == "mine"


async def test_a_full_queue_is_a_rate_limit(service, server):
    server.batches.max_queued_tokens = 1
    try:
        handle = await make(service, "a long enough text")
    except Fault as refused:
        fault = refused
    else:
        fault = (await service.state(handle)).fault
        assert not await collect(service, handle)
        await service.forget(handle)
    assert (fault.kind, fault.billable) == (FaultKind.RATE_LIMIT, False)
    assert not server.batches.files


async def test_the_sizes_of_the_lines_cover_what_the_service_counts(service, server):
    lines = [await service.encode(f"{n:032}", REQUEST, NO_REASONING) for n in range(3)]
    server.batches.max_bytes = sum(line.size for line in lines)
    assert await service.state(await service.make(new_tag(), lines)) == State(ended=False)
    assert service.max_requests >= 50_000 and service.max_bytes >= 200_000_000


@pytest.mark.parametrize(
    ("answer", "kind", "said"),
    [
        (Fail(401, f"bad {KEY}"), FaultKind.PERMANENT, "the key in TEST_KEY was refused"),
        (Fail(404), FaultKind.REJECTED, "no such batch"),
        (Fail(503), FaultKind.TRANSIENT, "HTTP 503"),
        (b"<html>", FaultKind.TRANSIENT, "unreadable"),
        (CUT, FaultKind.TRANSIENT, "the connection was cut"),
    ],
)
async def test_a_failure_of_the_service_is_a_fault(service, server, answer, kind, said):
    server.batches.script.append(answer)
    with pytest.raises(Fault) as raised:
        await service.state("batches/1")
    assert raised.value.kind == kind
    assert said in raised.value.cause and KEY not in raised.value.cause


@pytest.mark.parametrize("model", [GPT])
async def test_spent_credit_is_not_waited_out(service, server):
    server.batches.script.append(Fail(429, "No credit is left.", "insufficient_quota"))
    with pytest.raises(Fault) as raised:
        await make(service, "a")
    assert (raised.value.kind, raised.value.billable) == (FaultKind.PERMANENT, False)


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize("ends", [False, True])
async def test_the_stand_in_speaks_in_the_clients_own_types(service, server, model, ends):
    server.script += ["a", Fail(400)]
    await make(service, *"abc")
    (batch,) = server.batches
    batch.run(2)
    if ends:
        batch.expire()
    if model == GPT:
        Batch.model_validate(openai.shown(batch), strict=True)
        return
    BetaMessageBatch.model_validate(anthropic.shown(batch, server.batches.calls[0]))
    for id, result in batch.lines:
        line = {"custom_id": id, "result": anthropic.outcome(batch, result)}
        BetaMessageBatchIndividualResponse.model_validate(line)
