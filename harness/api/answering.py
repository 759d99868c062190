"""The part of a run's client that answers its requests."""

from dataclasses import replace
from typing import Literal

from harness.api.client import RunClient
from harness.core.settings import checked_text
from harness.journal import audit, runs


class AnsweringClient(RunClient):
    def approve(self, id: int, *, grant: bool = False) -> None:
        """Approve a request. With `grant`, the scope that it offers holds for the whole run."""
        with self._writing() as db:
            offered = [
                g for asked in audit.open_requests(db) if asked.id == id for g in asked.grants
            ]
            audit.answer(db, id, "granted", self.by)
            if grant:
                settings = runs.header(db).settings
                allow = tuple(dict.fromkeys([*settings.allow, *offered]))
                runs.set_settings(db, replace(settings, allow=allow))

    def deny(self, id: int, reason: str = "") -> None:
        with self._writing() as db:
            audit.answer(
                db, id, "denied", self.by, reason.strip() and checked_text(reason, "reason")
            )

    def answer(self, id: int, text: str) -> None:
        """Answer a proposer's question. The answer grants nothing."""
        with self._writing() as db:
            audit.answer(db, id, "answered", self.by, checked_text(text, "answer", lines=True))

    def resolve(self, id: int, answer: Literal["happened", "retry", "abandon"]) -> None:
        """Say what became of an action whose outcome is unknown."""
        with self._writing() as db:
            audit.answer(db, id, answer, self.by)
