"""A provider in a process of its own. Its client takes more CPU for a call than the loop does."""

import asyncio
import gc
import itertools
import pickle
import socket
import sys
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, Self

from harness.models.config import Endpoint
from harness.models.faults import Fault, Kind
from harness.models.messages import Answered, ModelError, Request

if TYPE_CHECKING:
    from harness.models.provider import Provider

_GONE = "the process that calls the model ended"
_BROKEN = (EOFError, OSError)


class Relay:
    """It passes on calls that the gate has admitted, and ends when its line to the loop closes."""

    def __init__(self, process: asyncio.subprocess.Process, line: "_Line") -> None:
        self._process, self._line = process, line
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Answered | Exception]] = {}
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, endpoint: Endpoint) -> Self:
        """Raises `Fault`. The process is ready on return, so no call waits for its imports."""
        ours, theirs = socket.socketpair()
        line = _Line(*await asyncio.open_connection(sock=ours))
        try:
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", __name__),
                    stdin=theirs.fileno(),
                    stdout=asyncio.subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C asks for a soft stop, which still needs it.
                )
            line.put(endpoint)
            await line.get()
        except BaseException as error:
            line.close()
            if isinstance(error, _BROKEN):
                raise Fault(Kind.PASSING, f"{_GONE} as it started") from None
            raise
        return cls(process, line)

    @property
    def alive(self) -> bool:
        return not self._listening.done()

    async def send(self, request: Request, timeout: float, *, native: bool = True) -> Answered:
        """As `Provider.send`."""
        if not self.alive:
            raise Fault(Kind.PASSING, _GONE)
        number = next(self._numbers)
        self._line.put((number, request, timeout, native))
        self._waiting[number] = asyncio.get_running_loop().create_future()
        if isinstance(outcome := await self._waiting[number], Exception):
            raise outcome
        return outcome

    async def aclose(self) -> None:
        self._line.close()
        await self._listening
        await self._process.wait()

    async def _listen(self) -> None:
        with suppress(*_BROKEN), closing(self._line):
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


async def _serve() -> None:
    from harness.models.provider import Provider

    line = _Line(*await asyncio.open_connection(sock=socket.socket(fileno=0)))
    provider = Provider(await line.get())
    gc.freeze()
    line.put("ready")
    async with asyncio.TaskGroup() as calls:
        while True:
            calls.create_task(_pass_on(provider, line, *await line.get()))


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
    try:
        asyncio.run(_serve())
    except* _BROKEN:
        sys.exit()
