"""Child processes that cannot outlive the loop."""

import asyncio
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# The child's standard input is a pipe that only the loop holds open. However the loop ends, the
# pipe closes, `read` returns, and the watcher kills the child's whole process group.
_WATCHDOG = 'exec 9<&0 </dev/null; (read _ <&9; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 9<&-'


@dataclass(frozen=True, slots=True)
class Completed:
    """How a command ended, and what it printed.

    `code` is None when the time ran out. `cut` bytes are missing from the middle of `output`.
    """

    code: int | None
    output: bytes
    errors: bytes
    cut: int


async def run_command(
    argv: Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    keep: int = 1 << 20,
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
