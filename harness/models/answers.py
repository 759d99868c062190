"""The replies that have been paid for. One that may hold a secret is kept beside the database."""

import asyncio
from pathlib import Path

from harness.core.folder import RunFolder
from harness.gate import paths
from harness.gate.secrets import json_holds_secret
from harness.journal import spending
from harness.journal.writer import Journal
from harness.models.messages import Answered, Reply

_PRIVATE = "private:"  # With a call's id, what the journal has in place of its reply.


class Answers:
    def __init__(self, journal: Journal, folder: RunFolder) -> None:
        self._journal, self._folder = journal, folder

    async def keep(self, call_id: int, answered: Answered) -> str:
        """Return what to journal as a call's answer: the reply, or where it has been put."""
        reply = answered.reply.to_json()
        if not json_holds_secret(answered.readable):
            return reply
        await asyncio.to_thread(paths.replace, self._file(str(call_id)), reply.encode(), 0o600)
        return f"{_PRIVATE}{call_id}"

    def get(self, key: str) -> Reply | None:
        """The reply to the call with this key, if there is one."""
        answer = self._journal.read_now(lambda db: spending.answer(db, key))
        return self._reply(answer) if answer else None

    async def starting_with(self, prefix: str) -> dict[str, Reply]:
        """The replies whose keys start with `prefix`, oldest first."""
        stored = await self._journal.read(spending.answers, prefix)
        return {key: reply for key, answer in stored.items() if (reply := self._reply(answer))}

    def _reply(self, answer: str) -> Reply | None:
        if answer.startswith(_PRIVATE):
            try:
                answer = paths.read(self._file(answer.removeprefix(_PRIVATE))).decode()
            except OSError:  # A run is shared without its private files.
                return None
        return Reply.from_json(answer)

    def _file(self, call_id: str) -> Path:
        return self._folder.private_file(f"reply-{call_id}")
