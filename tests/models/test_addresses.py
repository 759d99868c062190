"""Where a model is served, going by its address alone: nothing here connects."""

import pytest

from harness.core.errors import UsageError
from harness.core.settings import Settings
from harness.models.config import Endpoint, check


@pytest.mark.parametrize(
    ("host", "local"),
    [
        ("100.64.0.1", True),  # RFC 6598, which Tailscale uses
        ("100.127.255.254", True),
        ("100.128.0.1", False),
        ("[fd7a:115c:a1e0::1]", True),
        ("box.tail1234.ts.net", True),
        ("Box.LAN.", True),
        ("box.home.arpa", True),  # RFC 8375
        ("box", True),
        ("192.168.1.5", True),
        ("charts.net", False),
        ("box.lan.example", False),
    ],
)
def test_a_private_network_counts_as_local(host, local):
    assert Endpoint.of(Settings(model="ollama:x", base_url=f"http://{host}:11434")).local == local


@pytest.mark.parametrize("typed", ["", "/", "/openai", "/openai/v1/", "/openai/deployments/mine"])
def test_an_azure_resource_is_found_from_any_of_its_addresses(monkeypatch, typed):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"https://ours.openai.azure.com{typed}")
    endpoint = Endpoint.of(Settings(model="azure:mine"))
    assert endpoint.url == "https://ours.openai.azure.com/openai/v1"


@pytest.mark.parametrize(
    ("address", "variable"),
    [
        (None, "OPENAI_API_KEY"),
        ("https://api.openai.com", "OPENAI_API_KEY"),
        ("https://gateway.example/v1/", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://gateway.example:8443/v1", ""),
    ],
)
def test_a_key_is_for_its_providers_address_or_the_one_in_its_variable(
    monkeypatch, address, variable
):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example")
    assert Endpoint.of(Settings(model="openai:x", base_url=address)).key_variable == variable


@pytest.mark.parametrize(
    ("address", "variable"),
    [
        (None, "OLLAMA_API_KEY"),
        ("http://localhost:9", "OLLAMA_API_KEY"),
        ("http://gpu.example:11434", "OLLAMA_API_KEY"),
        ("https://other.example", ""),
    ],
)
def test_the_key_of_a_users_own_server_follows_no_other_address(monkeypatch, address, variable):
    monkeypatch.setenv("OLLAMA_BASE_URL", "http://gpu.example:11434")
    assert Endpoint.of(Settings(model="ollama:x", base_url=address)).key_variable == variable


def test_a_named_key_stays_with_its_address():
    settings = Settings(model="openai:x", base_url="http://a", api_key_env="A")
    assert settings.updated(model="openai:y", base_url="http://a").api_key_env == "A"
    assert settings.updated(base_url="http://b").api_key_env is None
    assert settings.updated(model="anthropic:x").api_key_env is None


def test_bedrock_is_called_in_the_users_region(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    endpoint = Endpoint.of(Settings(model="bedrock:x"))
    assert endpoint.url == "https://bedrock-runtime.eu-west-1.amazonaws.com"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "azure:x"}, "set AZURE_OPENAI_ENDPOINT"),
        ({"model": "azure:x", "base_url": "https://a.openai.azure.com"}, "--api-key-env"),
        ({"model": "ollama:x", "api_key_env": "UNSET"}, "set UNSET"),
        ({"model": "ollama:x", "api_key_env": "sk-pasted"}, "name of a variable, not the key"),
        ({"model": "bedrock:x"}, "set AWS_REGION"),
        ({"model": "deepseek:x"}, "set DEEPSEEK_API_KEY"),
        ({"model": "anthropic-chat:x"}, "write anthropic:x"),
        ({"model": "openai-other:x"}, "PROVIDER:NAME"),
    ],
)
def test_what_a_provider_lacks_is_named(settings, cause):
    with pytest.raises(UsageError, match=cause):
        check(Settings(**settings))
