"""The protocol's `terminal/*` calls. A command is one call of `shell`, and runs to its end."""

import itertools
import re
import shlex
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from acp import RequestError, schema

from harness.journal.turns import Turn

_SHELL_RESULT = re.compile(r"exit code (-?\d+)\n?(.*)", re.DOTALL)


class Terminals(ABC):
    """Keeps each command's result until the agent releases it."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._terminal_ids = map(str, itertools.count(1))
        self._results: dict[str, tuple[int, str]] = {}

    @abstractmethod
    async def _run_command(self, command: str) -> Turn:
        """Have the command judged and run, or raise `RequestError` if it is denied."""

    async def create_terminal(
        self,
        command: str,
        args: list[str] | None = None,
        env: list[schema.EnvVariable] | None = None,
        cwd: str | None = None,
        **_: Any,
    ) -> schema.CreateTerminalResponse:
        # Without `args`, agents send a whole command line.
        words = [command, *args] if args else ["/bin/sh", "-c", command]
        line = shlex.join(words) if args else command
        if env:
            line = shlex.join(["env", *(f"{each.name}={each.value}" for each in env), *words])
        if cwd and cwd != str(self._cwd):
            line = f"cd {shlex.quote(cwd)} && {line}"
        output = (await self._run_command(line)).output
        ended = _SHELL_RESULT.fullmatch(output)
        id = next(self._terminal_ids)
        self._results[id] = (abs(int(ended[1])), ended[2]) if ended else (1, output)
        return schema.CreateTerminalResponse(terminal_id=id)

    async def terminal_output(self, terminal_id: str, **_: Any) -> schema.TerminalOutputResponse:
        code, output = self._result(terminal_id)
        status = schema.TerminalExitStatus(exit_code=code)
        return schema.TerminalOutputResponse(output=output, truncated=False, exit_status=status)

    async def wait_for_terminal_exit(
        self, terminal_id: str, **_: Any
    ) -> schema.WaitForTerminalExitResponse:
        code, _output = self._result(terminal_id)
        return schema.WaitForTerminalExitResponse(exit_code=code)

    async def kill_terminal(self, terminal_id: str, **_: Any) -> None:
        self._result(terminal_id)

    async def release_terminal(self, terminal_id: str, **_: Any) -> None:
        self._results.pop(terminal_id, None)

    def _result(self, terminal_id: str) -> tuple[int, str]:
        if terminal_id not in self._results:
            raise RequestError.resource_not_found(terminal_id)
        return self._results[terminal_id]
