"""What all search services have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import urlsplit

from harness.core.documents import Work
from harness.sources.search.query import is_plain, parse, written


@dataclass(frozen=True, slots=True)
class Page:
    """One reply. `cursor` is where the next page begins, or None if this is the last.

    `gap` says what the page lacks, by the service's own account.
    """

    works: Sequence[Work]
    total: int | None
    cursor: str | None
    gap: str = ""


class Service(ABC):
    """One service at one address. The address may or may not end in the `path` that searches."""

    name: ClassVar[str]
    default_address: ClassVar[str] = ""
    path: ClassVar[str]
    key_variable: ClassVar[str] = ""  # Its value is sent as `api_key`.
    interval_s: ClassVar[float] = 0.1  # from one reply to the next request
    busy_statuses: ClassVar[frozenset[int]] = frozenset()  # Besides the usual ones.
    advice: ClassVar[Mapping[int, str]] = {}  # What a status means at this service.

    def __init__(self, address: str = "") -> None:
        parts = urlsplit(address or self.default_address)
        base = parts.path.rstrip("/")
        for segment in reversed(self.path.split("/")):
            base = base.removesuffix(f"/{segment}")
        self.address = parts._replace(path=base).geturl()

    def translate(self, query: str) -> str:
        """The query in this service's syntax. Raises `UsageError` if it cannot be said there."""
        parsed = parse(query)
        return written(parsed, and_=" " if is_plain(parsed) else " AND ")

    def backoff(self, status: int) -> Sequence[int]:
        """The length of the wait before each further try, in `BACKOFF_S`."""
        return (1, 2, 4)

    @abstractmethod
    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        """The request for up to `wanted` results of a translated query. `cursor` begins empty."""

    @abstractmethod
    def page(self, reply: bytes, cursor: str) -> Page:
        """Read the reply. Raises `Unreadable` if it is an error, and `ValueError` if nonsense."""
