"""A provider in a process of its own. Its client takes more CPU for a call than the loop does."""

import asyncio
import gc
import itertools
import os
import pickle
import socket
import sys
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any, NoReturn, Self

from harness.models.config import Endpoint
from harness.models.faults import Fault, Kind
from harness.models.messages import Answered, ModelError, Request

if TYPE_CHECKING:
    from harness.models.provider import Provider

_START_SECONDS = 120
_GRACE_SECONDS = 10  # past a call's own time limit, which the relay keeps unless it is stuck
_GONE = "the process that calls the model ended"


def connect(endpoint: Endpoint) -> "Provider":
    """A provider in this process. Its imports take seconds."""
    from harness.models.provider import Provider

    return Provider(endpoint)


class Relay:
    """It passes on calls that the gate has admitted, and ends when its line to the loop closes."""

    def __init__(self, process: asyncio.subprocess.Process, line: "_Line") -> None:
        self._process, self._line = process, line
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Answered | Exception]] = {}
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, endpoint: Endpoint) -> Self | None:
        """A relay that is done with its imports, or None if it did not get that far."""
        ours, theirs = socket.socketpair()
        line = _Line(*await asyncio.open_connection(sock=ours))
        with suppress(EOFError, OSError), ExitStack() as failing, theirs:
            failing.callback(line.close)
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__),
                stdin=theirs.fileno(),
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C asks for a soft stop, which still needs it.
            )
            theirs.close()
            line.put(endpoint)
            await asyncio.wait_for(line.get(), _START_SECONDS)
            failing.pop_all()
            return cls(process, line)
        return None

    @property
    def alive(self) -> bool:
        return not self._listening.done()

    async def send(self, request: Request, timeout: float, *, native: bool = True) -> Answered:
        """As `Provider.send`."""
        if not self.alive:
            raise Fault(Kind.PASSING, _GONE)
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        self._line.put((number, request, timeout, native))
        self._waiting[number] = loop.create_future()
        watchdog = loop.call_later(timeout + _GRACE_SECONDS, self._kill)
        try:
            outcome = await self._waiting[number]
        finally:
            watchdog.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def aclose(self) -> None:
        self._kill()
        await self._listening
        await self._process.wait()

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()

    async def _listen(self) -> None:
        with suppress(EOFError, OSError), closing(self._line):
            while True:
                self._answer(*await self._line.get())
        for number in list(self._waiting):
            self._answer(number, Fault(Kind.PASSING, _GONE, billable=True))

    def _answer(self, number: int, outcome: Answered | Exception) -> None:
        if not (answer := self._waiting.pop(number)).cancelled():
            answer.set_result(outcome)


class _Line:
    """Objects, to and fro over a socket that only the two processes hold."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    def put(self, value: object) -> None:
        data = pickle.dumps(value)
        self._writer.write(len(data).to_bytes(8) + data)

    async def get(self) -> Any:
        size = int.from_bytes(await self._reader.readexactly(8))
        return pickle.loads(await self._reader.readexactly(size))

    def close(self) -> None:
        self._writer.close()


async def _serve() -> NoReturn:
    """The line is watched from the start, so that a kill of the loop need not wait for imports."""
    line = _Line(*await asyncio.open_connection(sock=socket.socket(fileno=0)))
    async with asyncio.TaskGroup() as tasks:
        try:
            provider = tasks.create_task(_connect(line, await line.get()))
            while True:
                call = await line.get()
                tasks.create_task(_pass_on(await provider, line, *call))
        finally:
            os._exit(0)


async def _connect(line: _Line, endpoint: Endpoint) -> "Provider":
    provider = await asyncio.to_thread(connect, endpoint)
    gc.freeze()
    line.put("ready")
    return provider


async def _pass_on(
    provider: "Provider", line: _Line, number: int, request: Request, timeout: float, native: bool
) -> None:
    try:
        line.put((number, await provider.send(request, timeout, native=native)))
    except Fault as fault:
        line.put((number, fault))
    except Exception as error:  # It fails one call, as it would in the loop's own process.
        line.put((number, ModelError(f"{type(error).__name__}: {error}")))


if __name__ == "__main__":
    gc.set_threshold(10_000)
    asyncio.run(_serve())
