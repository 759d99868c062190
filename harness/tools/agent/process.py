"""An agent's process: started in a step's view, and ended with all that it has started."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.core.processes import HeadAndTail
from harness.gate.secrets import redact
from harness.tools.agent import confinement
from harness.tools.agent.catalog import Agent
from harness.tools.view import View

# One message is one line, and may hold a whole file before and after an edit.
MAX_LINE_BYTES = 32 << 20
_MAX_ERROR_CHARACTERS = 2_000
_KEEPER = Path(__file__).with_name("keeper.py")


@dataclass(frozen=True, slots=True)
class AgentProcess:
    """A running agent. `cwd` is the project's path as the agent sees it."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    cwd: Path
    _keeper: asyncio.subprocess.Process
    _errors: HeadAndTail

    def errors(self) -> str:
        """The end of its error output so far, with keys hidden."""
        return redact(self._errors.kept.decode(errors="replace")).strip()[-_MAX_ERROR_CHARACTERS:]

    async def wait(self) -> int:
        """Wait until it has ended, and return its exit code."""
        return await self._keeper.wait()


@asynccontextmanager
async def started(
    agent: Agent, view: View, root: Path, run_folder: Path
) -> AsyncIterator[AgentProcess]:
    """Run the agent in the view, confined if the view is mounted, until the block is left."""
    view.mark_in_use()
    with ExitStack() as exits:
        if view.mounted:
            # Beside the views, so that it too is removed after a kill.
            folder = TemporaryDirectory(dir=view.path.parent, ignore_cleanup_errors=True)
            scratch = Path(exits.enter_context(folder))
            argv = await asyncio.to_thread(
                confinement.command, agent, view, root, run_folder, scratch
            )
        else:
            argv = view.command(agent.argv)
        cwd = root if view.mounted else view.path
        errors = HeadAndTail(1 << 16)
        # The output is not the subprocess's own pipe, or `wait` would hang until all was read.
        output, output_end = os.pipe()
        lifeline_end, held = os.pipe()
        lifeline = exits.enter_context(open(held, "wb"))
        try:
            stdout = await _reader(output, exits)
            keeper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(_KEEPER), str(lifeline_end), *argv),
                stdin=asyncio.subprocess.PIPE,
                stdout=output_end,
                stderr=exits.enter_context(errors.pipe()),
                pass_fds=[lifeline_end],
                cwd=view.path,
                env=agent.environment() | {"PWD": str(cwd)},
                start_new_session=True,
            )
        finally:
            os.close(output_end)
            os.close(lifeline_end)
        assert keeper.stdin
        try:
            yield AgentProcess(keeper.stdin, stdout, cwd, keeper, errors)
        finally:
            lifeline.close()
            await keeper.wait()


async def _reader(pipe: int, exits: ExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(MAX_LINE_BYTES)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(pipe, "rb", buffering=0)
    )
    exits.callback(transport.close)
    return reader
