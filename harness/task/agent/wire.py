"""An agent's messages, one to a line, within limits that the SDK's own transport lacks."""

import asyncio
import json
import logging
from typing import Any

from harness.core import clock
from harness.core.text import one_line
from harness.task import redaction
from harness.task.agent.errors import AgentFault
from harness.tools.agent.process import AgentProcess

# Both are for one prompt. An hour of words, streamed one at a time, takes about half of the first.
MAX_MESSAGES = 500_000
MAX_BYTES = 256 << 20
_MAX_GREETING_LINES = 100

# The SDK logs a traceback for each update of a kind that it does not know. Those can be ignored.
logging.getLogger("acp").addHandler(logging.NullHandler())


class Wire:
    """The SDK's `Transport`. At a `fault` it ends the stream, which fails the open request."""

    def __init__(self, process: AgentProcess) -> None:
        self._process = process
        self._messages = self._bytes = 0
        self._greeting_lines_left = _MAX_GREETING_LINES
        self.fault: AgentFault | None = None
        self.last_heard = clock.now()

    def reset_limits(self) -> None:
        self._messages = self._bytes = 0

    async def send(self, message: dict[str, Any]) -> None:
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        await self._process.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        try:
            while line := await self._read_line():
                if message := self._parse(line):
                    return message
        except AgentFault as fault:
            self.fault = fault
        return None

    async def close(self) -> None:
        """Nothing to do: the pipes are closed with the process."""

    async def _read_line(self) -> bytes:
        await asyncio.sleep(0)  # Reading from a full buffer would never let the others run.
        try:
            line = await self._process.stdout.readline()
        except ValueError:
            raise AgentFault("flooded its output with a line that is too long") from None
        self.last_heard = clock.now()
        self._messages += 1
        self._bytes += len(line)
        if self._messages > MAX_MESSAGES or self._bytes > MAX_BYTES:
            limit = f"{MAX_MESSAGES:,} messages or {MAX_BYTES >> 20} MB"
            raise AgentFault(f"flooded its output with over {limit} in one turn")
        return line

    def _parse(self, line: bytes) -> dict[str, Any] | None:
        """The line's message. Blank lines have none, nor has a banner before the first one."""
        if not line.strip():
            return None
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if isinstance(message, dict) and ("method" in message or "id" in message):
            self._greeting_lines_left = 0
            return message
        if self._greeting_lines_left:
            self._greeting_lines_left -= 1
            return None
        shown = one_line(redaction.text(line[:2_000].decode(errors="replace")), 60)
        raise AgentFault(f"sent what is not a message of the protocol ({shown})")
