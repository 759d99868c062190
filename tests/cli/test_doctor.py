"""What `doctor` finds out about a model."""

import pytest

from tests.models.server import Fail, Say, Server

ABILITIES = ("model", "schema", "tools", "turns")


def capable(seen):
    if "banana" in seen.text:
        return {"colour": "yellow"}
    if "7431" in seen.text:
        return "It is 7431."
    return Say(calls=[("door_code", {"door": "north"})]) if seen.tools else "OK."


def without_tools(seen):
    return Fail(400, "tools param requires --jinja flag") if seen.tools else capable(seen)


def without_schemas(seen):
    return Fail(400) if "response_format" in seen.body else capable(seen)


def without_results(seen):
    return Fail(400, "unknown role") if "7431" in seen.text else capable(seen)


@pytest.fixture
def doctor(data):
    def examine(respond, model="llamacpp:stand-in", code=0):
        with Server(respond, strict_template=True) as server:
            found = data("doctor", "--model", model, "--base-url", server.url, code=code)
        assert server.refusals == []
        return {check["part"]: check for check in found["checks"] if check["part"] in ABILITIES}

    return examine


@pytest.mark.parametrize("model", ["llamacpp:x", "openai:gpt-6-sol", "anthropic:claude-sonnet-5-5"])
def test_a_capable_model_passes_every_trial(doctor, model):
    checks = doctor(capable, model)
    assert [(part, c["state"], c["remedy"]) for part, c in checks.items()] == [
        (part, "ok", "") for part in ABILITIES
    ]
    assert "a tool's result" in checks["turns"]["detail"]


@pytest.mark.parametrize(
    ("respond", "lacking", "advice"),
    [
        (without_tools, ["tools"], "--jinja"),
        (without_results, ["turns"], "chat template"),
        (lambda seen: "Hello.", ["schema", "tools", "turns"], "stronger model"),
        (lambda seen: Fail(429) if seen.tools else capable(seen), ["tools"], "run doctor again"),
    ],
)
def test_what_a_model_lacks_is_named_with_what_to_do(doctor, respond, lacking, advice):
    checks = doctor(respond)
    assert [part for part, check in checks.items() if check["state"] == "absent"] == lacking
    assert advice in checks[lacking[0]]["remedy"]


def test_a_schema_that_works_only_in_the_prompt_is_enough(doctor):
    checks = doctor(without_schemas)
    assert checks["schema"]["state"] == "ok"
    assert "goes into the prompt" in checks["schema"]["detail"]
    assert "4,096 tokens (assumed" in checks["model"]["detail"]


def test_no_trial_asks_for_more_than_the_window(doctor):
    """vLLM refuses a request whose prompt and longest reply exceed it."""

    def small(seen):
        too_long = seen.tokens + seen.body["max_tokens"] > 4096
        return Fail(400, "maximum context length is 4096") if too_long else capable(seen)

    assert {check["state"] for check in doctor(small, "vllm:stand-in").values()} == {"ok"}


def test_a_model_that_does_not_answer_is_a_fault_and_is_tried_no_further(doctor):
    (check,) = doctor(lambda seen: Fail(401), code=1).values()
    assert (check["part"], check["state"]) == ("model", "fault")
    assert "wants a key: set LLAMA_API_KEY" in check["detail"]
    assert check["remedy"]
