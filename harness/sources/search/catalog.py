"""The services that `--find` can name."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from harness.core.errors import UsageError
from harness.sources.search.arxiv import Arxiv
from harness.sources.search.europepmc import EuropePmc
from harness.sources.search.openalex import OpenAlex
from harness.sources.search.searxng import Searxng
from harness.sources.search.service import Service

MAX_ADDRESS_CHARACTERS = 2_000

_SERVICES: dict[str, type[Service]] = {
    kind.name: kind for kind in (OpenAlex, EuropePmc, Arxiv, Searxng)
}


def services(find: Sequence[str]) -> list[Service]:
    """The service of each `SERVICE[=URL]`, or `UsageError`."""
    named: dict[str, Service] = {}
    for service in map(_service, find):
        if named.setdefault(service.name, service).address != service.address:
            raise UsageError(f"--find gives {service.name} two addresses")
    return list(named.values())


def is_at_arxiv(url: str, find: Sequence[str]) -> bool:
    """Whether the address is arXiv's own, or of the host that `find` names for it."""
    named = (service for service in services(find) if isinstance(service, Arxiv))
    try:
        return next(named, Arxiv()).serves(url)
    except ValueError:  # Fetching it will say what is wrong with the address.
        return False


def _service(entry: str) -> Service:
    name, equals, address = (part.strip() for part in entry.partition("="))
    if (kind := _SERVICES.get(name.lower())) is None:
        raise UsageError(f"--find takes one of {', '.join(_SERVICES)}, not {name[:40]!r}")
    if not equals and not kind.default_address:
        raise UsageError(f"{kind.name} has no address of its own: write --find {kind.name}=URL")
    if len(address) > MAX_ADDRESS_CHARACTERS:
        raise UsageError(
            f"{kind.name}'s address is longer than {MAX_ADDRESS_CHARACTERS:,} characters"
        )
    if equals and not _is_plain_address(address):
        # The address is stored with the run, so it must hold no secret. Nor is it repeated here.
        raise UsageError(
            f"--find {kind.name}= takes an http or https address with no password, ? or #"
        )
    return kind(address)


def _is_plain_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_extras = parts.query or parts.fragment or "@" in parts.netloc or " " in address
    return parts.scheme in ("http", "https") and has_host and not has_extras
