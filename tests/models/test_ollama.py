"""Ollama's real window, which only its list of loaded models gives."""

import pytest

from harness import Settings, Status
from harness.models.probe import probe

VARIABLE = "OLLAMA_CONTEXT_LENGTH"


@pytest.mark.parametrize(
    ("served", "context", "is_whole", "is_advised"),
    [
        (32_768, None, True, False),
        (4096, None, False, True),
        (4096, 32_768, False, True),
        (32_768, 4096, False, False),
        (None, None, False, False),
    ],
)
def test_a_source_is_sized_by_the_window_that_is_served(
    research, server, long_text, served, context, is_whole, is_advised
):
    server.ollama_window = served
    run = research([long_text(300)], model="ollama:stand-in", context=context)
    assert run.finish().status == Status.CANDIDATE_READY
    assert (len(server.readings) == 1) == is_whole
    assert run.notices.count(VARIABLE) == is_advised
    loading = next(row for row in run.audit() if row.tool == "model")
    assert (loading.verdict, list(loading.effects)) == ("allow", [{"kind": "spend", "tokens": 0}])


async def test_doctor_gives_the_window_and_how_to_raise_it(server):
    server.ollama_window = 8192
    model, *_ = await probe(Settings(model="ollama:qwen3:8b", base_url=server.url))
    assert "window 8,192 tokens, price" in model.detail
    assert VARIABLE in model.detail
