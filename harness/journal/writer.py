"""The loop's handle on the database: writes gather, and one durable commit takes them all."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

import aiosqlite

from harness.core.stopwatch import Stopwatch
from harness.events import Event
from harness.journal import log
from harness.journal.database import (
    LOCK_POLL_S,
    Db,
    JournalError,
    connect,
    explained,
    transaction,
    try_begin_writing,
)

P = ParamSpec("P")
T = TypeVar("T")


class _Threaded(aiosqlite.Connection):
    def __init__(self, db: Db) -> None:
        super().__init__(lambda: db, iter_chunk_size=64)

    async def call(self, function: Callable[[Db], T]) -> T:
        """Run a whole function on the connection's thread: one hop, not one a statement."""
        result: T = await self._execute(function, self._conn)  # type: ignore[no-untyped-call]
        return result


class Journal:
    """Queues writes and commits them. All that is added between two awaits is one transaction.

    A transaction's statements run on the event loop: on another thread, each would have to win the
    interpreter's lock back from it. The wait for the disk, and reads of any size, are on threads.
    After a failed commit every later one fails too, so nothing can act on a record with a hole.
    `guard` is called before each commit, and may refuse it with a `JournalError`.
    """

    def __init__(self, path: Path, guard: Callable[[], None] = lambda: None) -> None:
        self._path, self._guard = path, guard
        self._queued: list[Callable[[Db], object]] = []
        self._latest: asyncio.Task[None] | None = None
        self._gathering = False  # Whether the latest commit has yet to take what is queued.

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as opened:
            self._db = opened.enter_context(closing(connect(self._path)))
            self._quick_reads = opened.enter_context(closing(connect(self._path)))
            reads = opened.enter_context(closing(connect(self._path)))
            self._db.execute("PRAGMA busy_timeout=0")  # `_begin` waits, without blocking the loop.
            self._writer, self._reader = _Threaded(self._db), _Threaded(reads)
            await opened.enter_async_context(self._writer)
            await opened.enter_async_context(self._reader)
            self._opened = opened.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._opened:
            if self._latest:
                with suppress(JournalError):  # Whoever waited for it has been told.
                    await self._latest

    def add(
        self, write: Callable[Concatenate[Db, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Queue a write for the next commit."""
        self._queued.append(lambda db: write(db, *args, **kwargs))

    def emit(self, event: Event) -> None:
        self.add(log.append, event)

    async def commit(self) -> None:
        """Return once all that was queued before this call is on the disk."""
        self._guard()
        if self._queued and not self._gathering:
            self._gathering = True
            self._latest = asyncio.create_task(self._commit(after=self._latest))
        if self._latest:
            await asyncio.shield(self._latest)  # It is shared, so no one caller may cancel it.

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

        return await self._reader.call(call)

    async def read_long(
        self, read: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Do long work on a thread and a connection of its own, so that other reads go on."""

        def call() -> T:
            with closing(connect(self._path)) as db, transaction(db, write=False):
                return read(db, *args, **kwargs)

        return await asyncio.to_thread(call)

    def read_now(self, read: Callable[[Db], T]) -> T:
        """Read a few committed rows at once. With WAL, a reader waits for no writer."""
        with transaction(self._quick_reads, write=False) as db:
            return read(db)

    async def _commit(self, after: asyncio.Task[None] | None) -> None:
        if after:
            await after  # It raises if that one failed, and so on down the line.
        writes, self._queued = self._queued, []
        self._gathering = False
        try:
            with explained(), self._db as db:
                await self._begin()
                for write in writes:
                    write(db)
                await self._writer.commit()
        except Exception as error:
            raise JournalError(str(error)) from error

    async def _begin(self) -> None:
        waited = Stopwatch()
        while not try_begin_writing(self._db, waited):
            await asyncio.sleep(LOCK_POLL_S)
