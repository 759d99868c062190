"""The operating system: child processes, the clock for time limits, proxies and certificates."""

import asyncio
import os
import shutil
import signal
import ssl
import subprocess
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from harness.core.stopwatch import TICK_S, Stopwatch

T = TypeVar("T")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
# The child's standard input is a pipe that only the loop holds open. However the loop ends, the
# pipe closes, `read` returns, and the watcher kills the child's whole process group.
_WATCHDOG = 'exec 9<&0 </dev/null; (read _ <&9; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 9<&-'

KEPT_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Completed:
    """How a command ended, and what it printed.

    `code` is None when the time ran out. `cut` bytes are missing from the middle of `output`.
    """

    code: int | None
    output: bytes
    errors: bytes
    cut: int

    @property
    def text(self) -> str:
        """The output, with a mark where it is cut. A line cut in two may hold half a secret."""
        if not self.cut:
            return self.output.decode(errors="replace")
        middle = len(self.output) // 2
        head = self.output[:middle].rsplit(b"\n", 1)[0]
        tail = self.output[middle:].split(b"\n", 1)[-1]
        missing = self.cut + len(self.output) - len(head) - len(tail)
        mark = f"\n[{missing:,} bytes were not kept]\n".encode()
        return (head + mark + tail).decode(errors="replace")


async def run_command(
    argv: Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    keep: int = KEPT_BYTES,
    merge_errors: bool = True,
) -> Completed:
    """Run a command to its end, keeping `keep` bytes of its output, and leave no process behind."""
    output, errors = HeadAndTail(keep), HeadAndTail(keep)
    watched = ["/bin/sh", "-c", _WATCHDOG, "sh", *argv]
    with output.pipe() as out, errors.pipe() as err, _lifeline() as lifeline:
        process = await asyncio.create_subprocess_exec(
            *watched,
            stdin=lifeline,
            stdout=out,
            stderr=out if merge_errors else err,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
        code = None
        try:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(process.wait(), timeout)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    return Completed(code, bytes(output.kept), bytes(errors.kept), output.cut)


@contextmanager
def kept_awake() -> Iterator[None]:
    """Keep the machine from idle sleep, where it has a command for that.

    The command holds while its `cat` runs, which reads a pipe that closes even if we are killed.
    """
    if shutil.which("caffeinate"):
        command = ["caffeinate", "-i"]
    elif shutil.which("systemd-inhibit") and Path("/run/systemd/system").is_dir():
        command = ["systemd-inhibit", "--what=idle", "--who=cockpit", "--why=A run is at work"]
    else:
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as holder:
        try:
            yield
        finally:
            holder.kill()


@contextmanager
def _lifeline() -> Iterator[int]:
    """The end of a pipe that closes when the block is left.

    It is not asyncio's own pipe: cancelled as a command starts, asyncio would wait for the watchdog
    to let go of that, while the watchdog waits for it to close.
    """
    watched, held = os.pipe()
    try:
        yield watched
    finally:
        os.close(watched)
        os.close(held)


class HeadAndTail:
    """Keeps a stream's start and end. It uses a pipe: `> /dev/stderr` would empty a file."""

    def __init__(self, keep: int) -> None:
        self._keep = keep
        self.kept = bytearray()
        self.cut = 0

    @contextmanager
    def pipe(self) -> Iterator[int]:
        loop = asyncio.get_running_loop()
        source, sink = os.pipe()
        os.set_blocking(source, False)
        loop.add_reader(source, self._take, source)
        try:
            yield sink
        finally:
            # One read empties a pipe. Its end is not waited for: a daemon may hold it open.
            self._take(source)
            loop.remove_reader(source)
            os.close(source)
            os.close(sink)

    def _take(self, source: int) -> None:
        with suppress(BlockingIOError):
            self.kept += os.read(source, 1 << 20)
        if (excess := len(self.kept) - self._keep) > 0:
            del self.kept[self._keep // 2 : self._keep // 2 + excess]
            self.cut += excess


class _AwakeLoop(asyncio.SelectorEventLoop):
    """An event loop whose timers, and so every library's timeouts, go by a `Stopwatch`."""

    def __init__(self) -> None:
        self._stopwatch = Stopwatch()
        super().__init__()
        self._tick()

    def time(self) -> float:
        return self._stopwatch.elapsed()

    def _tick(self) -> None:
        self.call_later(TICK_S, self._tick)


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but time asleep counts towards no timeout."""
    with asyncio.Runner(loop_factory=_AwakeLoop) as runner:
        return runner.run(main)


async def run_copies(work: Callable[[], Coroutine[Any, Any, None]], copies: int) -> None:
    """Run `work` that many times at once. The first error cancels the rest and is raised."""
    workers = [asyncio.create_task(work()) for _ in range(copies)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel the tasks and wait until they have ended, in whatever way."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def now() -> float:
    """The running event loop's time, in seconds."""
    return asyncio.get_running_loop().time()


@cache
def tls_context() -> ssl.SSLContext:
    """The certificates that HTTP clients trust. They are slow to load, so all share one copy."""
    import httpx2

    return httpx2.create_ssl_context()


def proxy_problem() -> str | None:
    """Why no HTTP client can be made with the environment's proxies, if that is so."""
    from urllib.request import getproxies

    named = getproxies()
    if named.get("no") == "*":
        return None
    for traffic in ("http", "https", "all"):
        scheme, separator, _ = named.get(traffic, "").partition("://")
        if separator and scheme.lower() not in _PROXY_SCHEMES:
            return (
                f"{traffic.upper()}_PROXY names a {scheme}:// proxy, which cannot be used;"
                " write socks5:// or http://, or unset it"
            )
    return None


def proxy_route(url: str) -> str:
    """Words to add to a failure to reach `url`, if a proxy is in the way. They hold no password."""
    from urllib.request import getproxies, proxy_bypass

    named, parts = getproxies(), urlsplit(url)
    for traffic in (parts.scheme, "all"):
        if named.get(traffic) and not proxy_bypass(parts.hostname or ""):
            return f" (through the proxy in {traffic.upper()}_PROXY)"
    return ""
