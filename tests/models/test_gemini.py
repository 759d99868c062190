"""Every schema of ours, as Gemini's real client sends it, against what Gemini refuses.

The keywords are those listed for `response_json_schema` in `google.genai.types`. The other rules
are from Gemini's errors: "enum[0]: cannot be empty", and "too many states for serving".
"""

import importlib
import re
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import harness
from harness.core.questions import Question
from harness.core.settings import Settings
from harness.models.briefing import word_briefing
from harness.models.config import Endpoint
from harness.models.messages import ModelRequest, ToolSpec, object_of, one_of
from harness.models.providers.gemini import within_limits
from harness.models.providers.provider import Provider
from harness.models.shapes import Shape
from harness.research.literature import screening
from harness.research.model import prompt
from harness.task.proposers import prompt as task_prompt
from harness.task.proposers.base import ENDINGS, Offer
from harness.tools.base import Arguments
from tests.models.canned import canned

SUPPORTED = {"$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum"}
SUPPORTED |= {"items", "prefixItems", "anyOf", "oneOf", "properties", "additionalProperties"}
SUPPORTED |= {
    "required",
    "default",
}  # It passes over a default, and a tool's arguments may have one.
REPLY = {"candidates": [{"content": {"parts": [{"text": "{}"}]}, "finishReason": "STOP"}]}


def ours(base):
    """The product's subclasses of `base`, at any depth."""
    for each in base.__subclasses__():
        if each.__module__.startswith("harness."):
            yield from (each, *ours(each))


def every_request():
    root = Path(harness.__file__).parent
    for file in root.rglob("*.py"):
        if re.search(r"^class .*\((Shape|\w*Arguments)\)", file.read_text(), re.M):
            importlib.import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
    yield from (shape.request("Answer.", "Now.", 100) for shape in ours(Shape))
    yield screening._request(["In humans"], "a.txt", (), 4000)
    many = "|".join(f"c{n}" for n in range(40))
    for kinds in (["yes|no"], [many, many.replace("c", "d")], ["rows: name, fee (money)", "list"]):
        questions = [Question(n, f"Which? [{kind}]") for n, kind in enumerate(kinds, 1)]
        brief = word_briefing("Which?", (), "", 4000)
        yield prompt.request(brief, questions, "a.txt", (), 100, with_pictures=True)
    offers = [Offer(each.__name__, "A tool.", each.model_json_schema()) for each in ours(Arguments)]
    offers += [*ENDINGS, Offer("use_tool", "A tool.", task_prompt._USE_TOOL_SCHEMA)]
    for native in (True, False):
        request = task_prompt._base_request(offers, native)
        yield replace(request, messages=("Now.",), max_tokens=100)


def check(schema):
    assert schema.keys() <= SUPPORTED
    assert "$ref" not in schema or all(keyword.startswith("$") for keyword in schema)
    values = schema.get("enum", ())
    assert len(values) <= 50
    assert all(isinstance(value, str) and value for value in values)
    named = schema.get("properties", {}) | schema.get("$defs", {})
    single = (schema.get("items"), schema.get("additionalProperties"))
    for child in (*named.values(), *schema.get("anyOf", ()), *schema.get("oneOf", ()), *single):
        if isinstance(child, dict):
            check(child)


def schemas_in(body):
    for name, value in body.items() if isinstance(body, dict) else enumerate(body):
        if str(name).replace("_", "").lower().endswith("jsonschema"):
            yield value
        elif isinstance(value, dict | list):
            yield from schemas_in(value)


async def test_every_shape_and_tool_is_within_the_limits():
    with canned(lambda seen: (200, REPLY)) as server:
        endpoint = Endpoint.of(Settings(model="gemini:gemini-3.8-flash", base_url=server.url))
        async with aclosing(Provider(endpoint)) as provider:
            for request in every_request():
                await provider.send(request, 30)
                sent = list(schemas_in(server.requests[-1].body))
                assert len(sent) == (len(request.tools) or 1)
                for schema in sent:
                    check(schema)


def test_a_rule_that_gemini_refuses_is_told_to_it_in_words():
    parameters = object_of(enum=one_of("", "a"), maxItems=one_of("b"))
    request = ModelRequest("", (), 1, tools=(ToolSpec("pick", "Pick.", parameters),))
    [tool] = within_limits(request, "google/gemini-2.5-pro").tools
    told = {"type": "string", "description": '(enum: ["", "a"])'}
    assert tool.parameters == object_of(enum=told, maxItems=one_of("b"))
    assert within_limits(request, "gpt-5.5") == request
