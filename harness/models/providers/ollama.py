"""Asking Ollama for the window that it gives a model, which depends on the machine's memory."""

import httpx2

from harness.core import system
from harness.models.config import Endpoint


async def served_window(endpoint: Endpoint, timeout: float) -> int | None:
    """Load the model and return its window, or None if the server does not say.

    Only `/api/ps` has it: `/api/show` gives the window that the model was trained for. A request
    with no prompt loads the model as our calls will, even if another program chose another window.
    """
    async with httpx2.AsyncClient(
        base_url=endpoint.url.removesuffix("/v1"),
        headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
        timeout=timeout,
        verify=system.tls_context(),
        trust_env=not endpoint.local,
    ) as client:
        try:
            loading = await client.post("/api/generate", json={"model": endpoint.name})
            loading.raise_for_status()
            for model in (await client.get("/api/ps")).json()["models"]:
                if _untagged(model["name"]) == _untagged(endpoint.name):
                    return int(model["context_length"])
        except (httpx2.HTTPError, ValueError, LookupError, TypeError):
            pass  # An older Ollama, a gateway, or a fault that the first call will name.
    return None


def _untagged(name: object) -> str:
    return str(name).casefold().removesuffix(":latest")
