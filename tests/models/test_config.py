"""Naming a model, a budget and defaults."""

import subprocess
import sys
from decimal import Decimal

import pytest

from harness.core.errors import UsageError
from harness.core.settings import Settings
from harness.gate.budget import Limit
from harness.models.config import Endpoint, check

LOCAL = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("text", "amount", "in_money"),
    [
        ("200000", "200000", False),
        ("200,000", "200000", False),
        (" 200K ", "200000", False),
        ("1.5m tokens", "1500000", False),
        ("2usd", "2", True),
        ("0.50 USD", "0.5", True),
        ("$.25", "0.25", True),
    ],
)
def test_a_budget_is_read_as_people_type_it(text, amount, in_money):
    assert Limit.parse(text) == Limit(Decimal(amount), in_money)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        *(({"budget": text}, "--budget takes") for text in ("", "0", "-5", "2.5", "1,5usd", "nan")),
        ({"model": "gpt-4o"}, "PROVIDER:NAME"),
        ({"model": "openai:"}, "PROVIDER:NAME"),
        ({"model": "nobody:x"}, "the providers are openai"),
        ({"model": "anthropic:x"}, "set ANTHROPIC_API_KEY"),
        ({"model": "openai:x", "base_url": "localhost:8080"}, "http or https"),
        ({"model": "openai:x", "base_url": "http://127.0.0.1:port"}, "http or https"),
        ({"model": "openai:x", "base_url": "http://me:pw@127.0.0.1"}, "no password"),
        ({"model": "ollama:x", "context": 100}, "at least 1024"),
        ({"model": "ollama:x", "budget": "2usd"}, "price of ollama:x is unknown"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_cause(settings, cause):
    with pytest.raises(UsageError, match=cause):
        check(Settings(**settings))


@pytest.mark.parametrize("typed", ["", "/", "/v1", "/v1/"])
def test_an_address_works_with_or_without_its_version(typed):
    assert Endpoint.of(Settings(model="openai:x", base_url=LOCAL + typed)).url == f"{LOCAL}/v1"
    assert Endpoint.of(Settings(model="anthropic:x", base_url=LOCAL + typed)).url == LOCAL


@pytest.mark.parametrize(
    ("settings", "window"),
    [
        (Settings(model="ollama:qwen3:8b"), 4096),
        (Settings(model="ollama:qwen3:8b", context=9000), 9000),
        (Settings(model="openai:gpt-4o-mini"), 128_000),
        (Settings(model="openai:x", base_url="https://models.example/v1"), 32_000),
    ],
)
def test_an_unknown_local_model_is_taken_to_have_a_small_window(settings, window):
    assert Endpoint.of(settings).window(settings) == window


def test_checking_settings_loads_no_client():
    program = (
        "import sys, harness.models.caller, harness.models.config as c\n"
        f"c.check(c.Settings(model='openai:gpt-4o', base_url='{LOCAL}', budget='1usd'))\n"
        "sys.exit(bool({'openai', 'anthropic', 'pydantic_ai'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
