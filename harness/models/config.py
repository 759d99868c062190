"""Which model a run uses: its provider, its address, and its published price and window."""

import ipaddress
import os
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from harness.core import system
from harness.core.errors import UsageError, how_to_install
from harness.core.folder import settings_folder
from harness.core.settings import DEFAULT_COST_THRESHOLD, Settings, split_model
from harness.gate.budget import Limit


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    provider: str
    name: str
    window: int | None

    def cost(
        self,
        input_tokens: int,
        output_tokens: int,
        cached: int = 0,
        written: int = 0,
        *,
        batch: bool = False,
    ) -> Decimal:
        """In US dollars. Of the input, `cached` came from the cache and `written` went into it."""
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=max(input_tokens, cached + written),
            output_tokens=output_tokens,
            cache_read_tokens=cached,
            cache_write_tokens=written,
        )
        context = {"processing": "batch"} if batch else None
        price = calc_price(usage, self.name, provider_id=self.provider, price_context=context)
        return price.total_price


@cache
def look_up(provider: str, name: str) -> CatalogEntry | None:
    from genai_prices import Usage, calc_price

    try:
        found = calc_price(Usage(input_tokens=1), name, provider_id=provider)
    except LookupError:
        return None
    return CatalogEntry(provider, name, found.model.context_window)


@dataclass(frozen=True, slots=True)
class Extra:
    """An optional part of this project, and the package that it brings."""

    name: str
    package: str

    def is_installed(self) -> bool:
        from importlib.metadata import distributions

        return any(distributions(name=self.package))


@dataclass(frozen=True, slots=True)
class Service:
    """A provider. `url` is empty where it differs by customer; `seller` is its id in the prices."""

    protocol: Literal["openai", "anthropic", "gemini", "bedrock", "mistral"]
    url: str
    key_variable: str
    seller: str | None = None
    extra: Extra | None = None


SERVICES = {
    "openai": Service("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "openai"),
    "anthropic": Service(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "anthropic"
    ),
    "openrouter": Service(
        "openai", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter"
    ),
    "azure": Service("openai", "", "AZURE_OPENAI_API_KEY", "azure"),
    "deepseek": Service("openai", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek"),
    "gemini": Service(
        "gemini",
        "https://generativelanguage.googleapis.com",
        "GEMINI_API_KEY",
        "google",
        Extra("gemini", "google-genai"),
    ),
    "bedrock": Service("bedrock", "", "AWS_BEARER_TOKEN_BEDROCK", "aws", Extra("bedrock", "boto3")),
    "mistral": Service(
        "mistral",
        "https://api.mistral.ai",
        "MISTRAL_API_KEY",
        "mistral",
        Extra("mistral", "mistralai"),
    ),
    "ollama": Service("openai", "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"),
    "llamacpp": Service("openai", "http://127.0.0.1:8080/v1", "LLAMA_API_KEY"),
    "lmstudio": Service("openai", "http://127.0.0.1:1234/v1", "LMSTUDIO_API_KEY"),
    "vllm": Service("openai", "http://127.0.0.1:8000/v1", "VLLM_API_KEY"),
}


SMALLEST_WINDOW = 1024
LOCAL_WINDOW = 4096  # The least that Ollama serves by default, whatever the model could take.
HOSTED_WINDOW = 32_000

# The most tokens for a picture of 1.15 million pixels with its caption, by a part of the model's
# name. OpenAI's small models count several times as many as others do.
_PICTURE_TOKENS = {"gpt-4o-mini": 48_300, "-mini": 2_200, "-nano": 3_100, "": 1_700}

_SHARED_ADDRESSES = ipaddress.ip_network("100.64.0.0/10")  # Where Tailscale puts its machines.
_PRIVATE_DOMAINS = (".local", ".localhost", ".internal", ".lan", ".home.arpa", ".ts.net")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A model at an address. `api` is "chat" or "responses" where the user chose one.

    `key_variable` holds the key for this address. It is empty if the address is to get none.
    """

    provider: str
    name: str
    url: str
    api: str = ""
    key_variable: str = ""

    @classmethod
    def of(cls, settings: Settings) -> "Endpoint":
        prefix, name = split_model(settings.model)
        provider, _, api = prefix.partition("-")
        if provider not in SERVICES or not name or api not in ("", "chat", "responses"):
            raise UsageError(
                f"--model takes PROVIDER:NAME, not {settings.model!r};"
                f" the providers are {', '.join(SERVICES)}"
            )
        service = SERVICES[provider]
        if api and service.protocol != "openai":
            raise UsageError(f"{provider} has only one API, so write {provider}:{name}")
        given = settings.base_url or os.environ.get(f"{provider.upper()}_BASE_URL")
        url = _api_root(given or _usual_url(provider), provider)
        usual_key = service.key_variable if _may_have_key(url, provider) else ""
        return cls(provider, name, url, api, settings.api_key_env or usual_key)

    @property
    def label(self) -> str:
        prefix = f"{self.provider}-{self.api}" if self.api else self.provider
        return f"{prefix}:{self.name}"

    @property
    def service(self) -> Service:
        return SERVICES[self.provider]

    @property
    def local(self) -> bool:
        """Whether it is on this machine or a private network, going by its address alone."""
        host = (urlsplit(self.url).hostname or "").rstrip(".")
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return "." not in host or host.endswith(_PRIVATE_DOMAINS)
        return address.is_private or address in _SHARED_ADDRESSES

    @property
    def own(self) -> bool:
        """Whether it is the provider's own hosted service."""
        if self.provider == "azure":  # Each customer has an address of their own.
            return _is_azure(self.url)
        return self.url == self.service.url and not self.local

    @property
    def has_batches(self) -> bool:
        return self.provider in ("anthropic", "openai", "gemini")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @property
    def catalog_entry(self) -> CatalogEntry | None:
        seller = self.service.seller
        return look_up(seller, self.name) if seller else None

    @property
    def picture_tokens(self) -> int:
        return next(tokens for part, tokens in _PICTURE_TOKENS.items() if part in self.name)

    def window(self, settings: Settings) -> int:
        listed = self.catalog_entry.window if self.catalog_entry else None
        return settings.context or listed or (LOCAL_WINDOW if self.local else HOSTED_WINDOW)


def aws_region() -> str:
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region.strip()
    raise UsageError("bedrock needs a region: set AWS_REGION, such as us-east-1")


def _usual_url(provider: str) -> str:
    if provider == "bedrock":
        return f"https://bedrock-runtime.{aws_region()}.amazonaws.com"
    if provider == "azure":
        if url := os.environ.get("AZURE_OPENAI_ENDPOINT"):
            return url
        raise UsageError(
            "azure needs your resource's address: set AZURE_OPENAI_ENDPOINT or give --base-url"
        )
    return SERVICES[provider].url


def _may_have_key(url: str, provider: str) -> bool:
    """Whether the provider's usual key may be sent to this address.

    It goes only to the provider's own address, or to one in its own variables. Anybody can rent
    an address at Azure, so there only the variables count. A server that the user runs may be on
    any port of this machine.
    """
    service = SERVICES[provider]
    if service.seller is None and urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost"):
        return True
    own = [service.url, os.environ.get(f"{provider.upper()}_BASE_URL", "")]
    if provider == "azure":
        own.append(os.environ.get("AZURE_OPENAI_ENDPOINT", ""))
    elif provider == "bedrock":
        own.append(_usual_url(provider))
    return any(urlsplit(url)[:2] == urlsplit(address.strip())[:2] for address in own)


def _is_azure(url: str) -> bool:
    return ".azure." in (urlsplit(url).hostname or "")


def _api_root(url: str, provider: str) -> str:
    """The address as each protocol's client wants it, whether or not `/v1` was typed."""
    service = SERVICES[provider]
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise UsageError(f"--base-url takes an http or https address, not {url!r}")
    if parts.username or parts.query:
        raise UsageError(
            "--base-url is stored with the run, so it takes no password or query:"
            " put the key in a variable, and name that with --api-key-env"
        )
    if service.protocol != "openai":
        return url.removesuffix("/messages").removesuffix("/v1").removesuffix("/v1beta")
    if provider == "azure":
        return f"{parts.scheme}://{parts.netloc}{parts.path.partition('/openai')[0]}/openai/v1"
    if not parts.path:
        return f"{url}/v1"
    return url.removesuffix("/chat/completions").removesuffix("/responses")


def call_limit(window: int, settings: Settings) -> int:
    """The size to keep a request within, so that it fits the window and nobody has to be asked.

    A threshold too low for any useful call is ignored here, so each call then asks for approval.
    """
    threshold = settings.threshold_in_force
    return min(window, threshold if threshold >= SMALLEST_WINDOW else DEFAULT_COST_THRESHOLD)


def budget_approves(settings: Settings) -> bool:
    """Whether the budget answers ahead for calls over the threshold, so that nobody is asked."""
    return settings.budget is not None and settings.cost_threshold is None


def client_problem(endpoint: Endpoint) -> str | None:
    """Why no client for the endpoint can be made here, if that is so."""
    extra = endpoint.service.extra
    if extra and not extra.is_installed():
        return f"{endpoint.provider} needs an extra: {how_to_install(extra.name)}"
    return None if endpoint.local else system.proxy_problem()


def check(settings: Settings) -> None:
    """Refuse settings that no call could succeed with. It makes no call and loads no client."""
    limit = Limit.parse(settings.budget) if settings.budget is not None else None
    if settings.model is None:
        return
    endpoint = Endpoint.of(settings)
    if settings.batch and not endpoint.has_batches:
        raise UsageError(
            "--batch knows the batch services of anthropic, openai and gemini, and none of"
            f" {endpoint.provider}: choose one of their models, or give --no-batch"
        )
    if problem := client_problem(endpoint):
        raise UsageError(problem)
    variable = endpoint.key_variable
    if variable and not variable.isidentifier():  # Not repeated, since it may be the key itself.
        raise UsageError("--api-key-env takes the name of a variable, not the key or a $")
    if (endpoint.own or settings.api_key_env) and not endpoint.key:
        remedy = f"set {variable}" if variable else "name its variable with --api-key-env"
        raise UsageError(f"{settings.model} needs a key: {remedy}")
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise UsageError(f"{variable} holds characters that no key has")
    if settings.context is not None and settings.context < SMALLEST_WINDOW:
        raise UsageError(f"--context must be at least {SMALLEST_WINDOW} tokens")
    if limit and limit.in_money and endpoint.catalog_entry is None:
        raise UsageError(
            f"the price of {settings.model} is unknown, so give --budget in tokens, such as 200k"
        )


def config_file() -> Path:
    return settings_folder() / "config.toml"
