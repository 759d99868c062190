"""What all search services have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import urlsplit

from harness.core.documents import Work


@dataclass(frozen=True, slots=True)
class Page:
    """One reply. `cursor` is where the next page begins, or None if this is the last."""

    works: Sequence[Work]
    total: int | None
    cursor: str | None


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

    @abstractmethod
    def parameters(self, query: str, cursor: str, wanted: int) -> dict[str, str | int]:
        """The request for up to `wanted` more results. The first page's `cursor` is empty."""

    @abstractmethod
    def page(self, reply: bytes, cursor: str) -> Page:
        """Read the reply. Raises `Unreadable` if it is an error, and `ValueError` if nonsense."""
