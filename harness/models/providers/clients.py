"""Building each provider's client. Each imports its library on first use, which takes seconds."""

import warnings

import httpx2
from pydantic_ai.models import Model

from harness.models.config import Endpoint, aws_region
from harness.models.messages import Fault, FaultKind

# Longer than any `--timeout` in use, so that a client's own limit does not come first.
_CLIENT_TIMEOUT_S = 3600


def model_for(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    """The model behind its provider's client, which must not retry: every wait is ours."""
    match endpoint.service.protocol:
        case "openai":
            from harness.models.providers.openai_clients import openai_model

            return openai_model(endpoint, http)
        case "anthropic":
            return _anthropic(endpoint, http)
        case "gemini":
            return _gemini(endpoint, http)
        case "mistral":
            return _mistral(endpoint, http)
        case "bedrock":
            return _bedrock(endpoint)


def _anthropic(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    key = endpoint.key or "none"
    client = AsyncAnthropic(api_key=key, base_url=endpoint.url, max_retries=0, http_client=http)
    client.beta.messages  # noqa: B018 - imported on first use, which would stall the loop
    return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=client))


def _gemini(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    http.timeout = httpx2.Timeout(_CLIENT_TIMEOUT_S)
    key = endpoint.key or "none"
    provider = GoogleProvider(api_key=key, base_url=endpoint.url, http_client=http)
    return GoogleModel(endpoint.name, provider=provider, settings={"max_retries": 0})


def _mistral(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.mistral import MistralModel
    from pydantic_ai.providers.mistral import MistralProvider

    key = endpoint.key or "none"
    provider = MistralProvider(api_key=key, base_url=endpoint.url, http_client=http)
    provider.client.chat  # noqa: B018 - imported on first use, which would stall the loop
    return MistralModel(endpoint.name, provider=provider, settings={"max_retries": 0})


def _bedrock(endpoint: Endpoint) -> Model:
    """Bedrock's client makes its own connections, and finds its usual key or credentials itself."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    # It has no limit for a single request, and says so. `Provider.send` keeps its own.
    warnings.filterwarnings("ignore", "The `timeout` setting is not supported")
    usual_key = endpoint.key_variable == endpoint.service.key_variable
    config = Config(
        signature_version=None if usual_key else UNSIGNED,
        retries={"total_max_attempts": 1},
        read_timeout=_CLIENT_TIMEOUT_S,
        proxies={} if endpoint.local else None,
    )
    try:
        session = boto3.Session(region_name=aws_region())
        if usual_key and not endpoint.key:
            credentials = session.get_credentials()
            if credentials is None:
                advice = f"set {endpoint.service.key_variable}, or sign in to AWS"
                raise Fault(FaultKind.PERMANENT, f"there are no AWS credentials: {advice}")
            credentials.get_frozen_credentials()  # An expired sign-in fails here.
        client = session.client("bedrock-runtime", endpoint_url=endpoint.url, config=config)
    except BotoCoreError as error:
        cause = f"the AWS profile or sign-in cannot be used ({type(error).__name__})"
        raise Fault(FaultKind.PERMANENT, cause) from None
    if endpoint.key and not usual_key:
        header = {"Authorization": f"Bearer {endpoint.key}"}
        client.meta.events.register(
            "before-send", lambda request, **_: request.headers.update(header)
        )
    return BedrockConverseModel(endpoint.name, provider=BedrockProvider(bedrock_client=client))
