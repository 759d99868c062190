"""What the parts of a run's client share: the gate, and keeping the written report current."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from harness.api import trust
from harness.api.view import RunView
from harness.core.errors import Busy
from harness.core.states import Ending, Status

if TYPE_CHECKING:
    from harness.gate.gate import Gate
    from harness.journal.writer import Journal

T = TypeVar("T")


class RunClient(RunView):
    """On an ended run, each correction or review also writes the report again.

    A client that makes many sets `rewrites_report` to False, and calls `rewrite_report` when it is
    done.
    """

    rewrites_report = True

    def rewrite_report(self) -> None:
        """Bring an ended run's report.md and findings.jsonl up to date with a person's word."""
        with self._record() as record:
            ending = record.ending
        if ending.status.alive or ending.status == Status.INTERRUPTED:
            return  # The loop writes them at its ending.
        with suppress(Busy):
            if self.job == "research":
                self._rewrite_research_report(ending)
            else:
                self._rewrite_task_report()

    def _rewrite_research_report(self, ending: Ending) -> None:
        from harness.research.report import publish, verify
        from harness.research.table import findings

        with self._reading() as db:
            if not verify.is_outdated(db):
                return
        with self.folder.hold():
            with self._reading() as db:
                published = publish.write(db, self.folder, ending, findings.collect(db))
            with self._writing() as db:
                published.store(db)

    def _rewrite_task_report(self) -> None:
        from harness.task import report

        with self.folder.hold():
            with self._record() as record:
                facts = report.write_files(record)
            with self._writing() as db:
                report.record_written(db, facts)

    def _published(self, receipt: T) -> T:
        if self.rewrites_report:
            self.rewrite_report()
        return receipt

    def _with_gate(self, work: Callable[["Journal", "Gate"], Awaitable[T]]) -> T:
        from harness.api.launch import with_gate

        self._require_trust()
        return with_gate(self.folder, self.root, work)

    def _require_trust(self) -> None:
        with self._reading() as db:
            trust.require(db, self.folder)
