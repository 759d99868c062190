"""The loop's handle on the database: writes gather, and one durable commit takes them all."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

import aiosqlite

from harness.events import Event
from harness.journal import log
from harness.journal.database import Db, JournalError, connect, transaction

P = ParamSpec("P")
T = TypeVar("T")


class _Connection(aiosqlite.Connection):
    async def call(self, function: Callable[[Db], T]) -> T:
        """Run a whole function on the connection's thread: one hop, not one a statement."""
        result: T = await self._execute(function, self._conn)  # type: ignore[no-untyped-call]
        return result


class Journal:
    """Whatever is added between two awaits lands in one transaction, in order.

    After a failed commit every later one fails too, so nothing can act on a record with a hole.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = _Connection(partial(connect, path), iter_chunk_size=64)
        self._queued: list[Callable[[Db], object]] = []
        self._then: list[Callable[[], object]] = []
        self._turn = asyncio.Lock()
        self._batches = 0
        self._failure: Exception | None = None

    async def __aenter__(self) -> Self:
        self._beside = connect(self._path)  # First, so that its failure leaves no thread behind.
        await self._connection
        return self

    async def __aexit__(self, *_: object) -> None:
        self._beside.close()
        await self._connection.close()

    def add(
        self, write: Callable[Concatenate[Db, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Queue a write for the next commit."""
        self._queued.append(lambda db: write(db, *args, **kwargs))

    def emit(self, event: Event) -> None:
        self.add(log.append, event)

    def then(self, action: Callable[[], object]) -> None:
        """Do something once all that is queued now has been committed."""
        self._then.append(action)

    async def commit(self) -> None:
        """Return once all that was queued before this call is on the disk."""
        await asyncio.sleep(0)  # Lets the other steps that are ready share this commit.
        own = self._batches + bool(self._queued or self._then)
        async with self._turn:
            if self._failure:
                raise JournalError(str(self._failure)) from self._failure
            if self._batches < own:  # Otherwise an earlier caller took these writes along.
                self._batches += 1
                writes, self._queued = self._queued, []
                actions, self._then = self._then, []
                try:
                    await self._connection.call(partial(_commit, writes=writes, actions=actions))
                except Exception as error:
                    self._failure = error
                    raise

    async def write(
        self, write: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit a write, after all that is queued, and return its result."""
        results: list[T] = []
        self.add(lambda db: results.append(write(db, *args, **kwargs)))
        await self.commit()
        return results[0]

    async def read(
        self, read: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Read what is committed. Queued writes are not seen."""

        def call(db: Db) -> T:
            with transaction(db, write=False):
                return read(db, *args, **kwargs)

        return await self._connection.call(call)

    def glance(self, read: Callable[[Db], T]) -> T:
        """Read a few committed rows at once. With WAL, a reader waits for no writer."""
        with transaction(self._beside, write=False) as db:
            return read(db)


def _commit(
    db: Db, writes: list[Callable[[Db], object]], actions: list[Callable[[], object]]
) -> None:
    with transaction(db):
        for write in writes:
            write(db)
    for action in actions:
        action()
