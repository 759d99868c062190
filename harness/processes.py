"""Child processes that cannot outlive the loop."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# The child's standard input is a pipe that only the loop holds open. However the loop ends, the
# pipe closes, `read` returns, and the watcher kills the child's whole process group.
_LIFELINE = 'exec 9<&0 </dev/null; (read _ <&9; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 9<&-'


@dataclass(frozen=True, slots=True)
class Completed:
    """`code` is None when the time ran out. `cut` bytes are missing from the middle of `output`."""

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
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _LIFELINE, "sh", *argv),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output if merge_errors else errors,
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
        kept, cut = _ends(output.fileno(), keep)
        return Completed(code, kept, _ends(errors.fileno(), keep)[0], cut)


def _ends(file: int, keep: int) -> tuple[bytes, int]:
    size = os.fstat(file).st_size
    if size <= keep:
        return os.pread(file, size, 0), 0
    half = keep // 2
    return os.pread(file, half, 0) + os.pread(file, half, size - half), size - 2 * half
