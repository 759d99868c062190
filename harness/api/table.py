"""The part of a run's client that corrects a research run's table."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.api.client import RunClient
from harness.api.selecting import in_table
from harness.api.view import POLL_SECONDS
from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.settings import as_tuple, checked_text
from harness.core.stopwatch import Stopwatch
from harness.events import ColumnTaught
from harness.journal import log, queue, rankings
from harness.journal.database import Db


@dataclass(frozen=True, slots=True)
class Corrected:
    """The receipt for a correction: how many cells or rows it was for, and its last event."""

    count: int
    seq: int


class TableClient(RunClient):
    """Corrections work on a live or an ended run, and no later work overwrites them."""

    def set(
        self,
        source: str,
        question: str,
        values: Sequence[str] = (),
        *,
        none: bool = False,
        quotes: Sequence[str] = (),
        note: str = "",
    ) -> Corrected:
        """Give a cell its values or its evidence, or say with `none` that the source is silent."""
        from harness.research.table import corrections
        from harness.steering.lookup import one_step

        self._require_research("table")
        given = corrections.Given(as_tuple(values), as_tuple(quotes), note)
        if none == bool(given.values or given.quotes):
            raise UsageError("give a value or a quote, or else --none")
        with self._writing() as db:
            asked = _question(db, question)
            corrections.set_cell(
                db, one_step(db, source, self.root, in_table), asked, given, self.by
            )
            receipt = _receipt(db, 1)
        return self._published(receipt)

    def confirm(self, selector: str, question: str | None = None) -> Corrected:
        """Mark as checked the cells of the matching sources, in one column or in all."""
        from harness.research.table import corrections

        ids, only_unsure = self._matching(selector), selector.strip().lower() == "unsure"
        with self._writing() as db:
            asked = None if question is None else _question(db, question)
            receipt = _receipt(
                db, corrections.confirm(db, ids, asked, self.by, only_unsure=only_unsure)
            )
        return self._published(receipt)

    def unset(self, source: str, question: str) -> Corrected:
        """Take back a correction or a confirmation."""
        from harness.research.table import corrections
        from harness.steering.lookup import one_step

        self._require_research("table")
        with self._writing() as db:
            asked = _question(db, question)
            corrections.unset(db, one_step(db, source, self.root, in_table), asked, self.by)
            receipt = _receipt(db, 1)
        return self._published(receipt)

    def exclude(self, selector: str, reason: str) -> Corrected:
        """Take the matching sources out of the table and its counts. Unread ones are skipped."""
        from harness.research.table import corrections

        ids, reason = self._matching(selector), checked_text(reason, "reason")
        with self._writing() as db:
            receipt = _receipt(db, corrections.exclude(db, ids, reason, self.by))
        return self._published(receipt)

    def include(self, selector: str) -> Corrected:
        """Put excluded sources back. Where sources are screened, these are kept in for good."""
        from harness.research.table import corrections

        ids = self._matching(selector)
        with self._writing() as db:
            receipt = _receipt(db, corrections.include(db, ids, self.by))
        return self._published(receipt)

    def taught(self, receipt: Corrected, timeout: float = 5) -> list[ColumnTaught]:
        """What a correction changed in its columns, once a live loop has ranked them again."""
        waited = Stopwatch()
        while self.alive and waited.elapsed() < timeout:
            with self._reading() as db:
                if not rankings.untaught(db):
                    break
            time.sleep(POLL_SECONDS)
        return [event for event in self.events(receipt.seq) if isinstance(event, ColumnTaught)]

    def _matching(self, selector: str) -> list[str]:
        self._require_research("table")
        return self.select(selector)


def _question(db: Db, name: str) -> Question:
    from harness.research.table.query import question_named

    return question_named(queue.plan(db).questions, name)


def _receipt(db: Db, count: int) -> Corrected:
    return Corrected(count, log.last_seq(db))
