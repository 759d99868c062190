"""The part of a run's client that puts further questions to what research has stored."""

import time

from harness.api.client import RunClient
from harness.api.view import POLL_SECONDS
from harness.core.errors import CockpitError, UsageError
from harness.core.settings import checked_text
from harness.journal import evidence, followups, runs
from harness.journal.followups import Followup

LONGEST_QUESTION = 2000  # characters


class FollowupClient(RunClient):
    """Follow-ups work on a live or an ended run, and leave its status and its table as they are."""

    def followup(self, question: str) -> Followup:
        """Answer a question from the table, the findings and the stored texts, and keep the answer.

        With a model it takes at most three calls. Without one it gives the best passages.
        """
        self._require_research("follow-ups")
        if len(question) > LONGEST_QUESTION:
            raise UsageError(f"the question is longer than {LONGEST_QUESTION:,} characters")
        question = checked_text(question, "question")
        with self._reading() as db:
            model = runs.header(db).settings.model
            if not evidence.source_hashes(db):
                raise CockpitError("no source has been read yet, so there is nothing to look at")
        if model:
            self._require_trust()
        with self._writing() as db:
            id = followups.ask(db, question, self.by, model)
        self._await_answer(id)
        with self._reading() as db:
            answer = followups.get(db, id)
        return self._published(answer)

    def followups(self) -> list[Followup]:
        """The follow-ups that have been answered, oldest first."""
        self._require_research("follow-ups")
        with self._reading() as db:
            return followups.answered(db)

    def _await_answer(self, id: int) -> None:
        """Leave it to a loop while one holds the ledger, and answer it here once none does."""
        from harness.api.launch import answer_followup

        while self._is_waiting(id):
            if (ledger := self.folder.try_hold_ledger()) is None:
                time.sleep(POLL_SECONDS)
                continue
            with ledger:
                if self._is_waiting(id):
                    answer_followup(self.folder, self.root, id)

    def _is_waiting(self, id: int) -> bool:
        with self._reading() as db:
            return id in followups.waiting(db)
