"""A cache that is bounded by the memory of what it holds, where `lru_cache` can only count it."""

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    """Keeps values up to about `room` bytes. When it is full it starts afresh."""

    def __init__(self, room: int) -> None:
        self._room, self._used = room, 0
        self._values: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        return self._values.get(key)

    def keep(self, key: K, value: V, size: int) -> None:
        if size > self._room:
            return
        if self._used + size > self._room:
            self._values, self._used = {}, 0
        self._values[key] = value
        self._used += size
