"""Running the user's own converter, as `--convert` names it."""

import asyncio
import shlex
import tempfile
from pathlib import Path

from harness.core.documents import Unreadable
from harness.core.system import run_command
from harness.core.text import one_line
from harness.sources.limits import MAX_BYTES, check_size

COMMAND_SECONDS = 900.0


async def run(command: str, suffix: str, data: bytes, root: Path) -> bytes:
    """What the command prints for a temporary copy of the source."""
    if "{file}" not in command:
        command += " {file}"
    try:
        with tempfile.TemporaryDirectory(prefix="cockpit-") as folder:
            copy = Path(folder, f"source{suffix}")
            await asyncio.to_thread(copy.write_bytes, data)
            done = await run_command(
                ["/bin/sh", "-c", command.replace("{file}", shlex.quote(str(copy)))],
                cwd=root,
                timeout=COMMAND_SECONDS,
                keep=MAX_BYTES,
                merge_errors=False,
            )
    except OSError as error:
        raise Unreadable(f"its converter could not start: {error.strerror}") from None
    if done.code is None:
        raise Unreadable(f"its converter took more than {COMMAND_SECONDS:g} s")
    if done.code:
        last = done.errors.decode(errors="replace").strip().rpartition("\n")[2]
        detail = f": {one_line(last, 200)}" if last else ""
        raise Unreadable(f"its converter failed with code {done.code}{detail}")
    check_size(len(done.output) + done.cut)
    if not done.output.strip():
        raise Unreadable("its converter printed no text")
    return done.output
