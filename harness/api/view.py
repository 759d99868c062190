"""A client's connection to a run, and the calls that only look."""

import os
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal, Self

from harness.api import snapshot, trust
from harness.api.selecting import in_table
from harness.api.snapshot import Snapshot
from harness.core.documents import original
from harness.core.errors import UsageError
from harness.core.folder import RunFolder
from harness.core.plan import Plan
from harness.core.settings import as_tuple, checked_text
from harness.engine.job import Record
from harness.events import Event
from harness.journal import attempts, audit, literature, log, queue, runs, steps, turns
from harness.journal.attempts import PastAttempt
from harness.journal.audit import AuditRow
from harness.journal.database import Db, connect, transaction
from harness.journal.evidence import Finding
from harness.journal.queue import Instruction
from harness.journal.spending import Spent
from harness.journal.steps import Step

if TYPE_CHECKING:
    from harness.research.report.publish import Grid, Row
    from harness.research.table.query import ValueCount

POLL_SECONDS = 0.02
MAX_FILTERS = 50
_BATCH_SIZE = 1000
Format = Literal["md", "html", "csv", "jsonl", "patch", "xlsx", "docx", "bib", "ris"]
BINARY_FORMATS = ("xlsx", "docx")
_EXTENSIONS: dict[str, Format] = {
    ".html": "html",
    ".csv": "csv",
    ".patch": "patch",
    ".diff": "patch",
    ".xlsx": "xlsx",
    ".docx": "docx",
    ".bib": "bib",
    ".ris": "ris",
}


def format_for(file: str | Path, default: Format = "md") -> Format:
    """The format that a file's extension names, or else the `default`."""
    return _EXTENSIONS.get(Path(file).suffix.lower(), default)


class RunView:
    """Reads a run. Calls block, and may come from any thread; those on one object take turns.

    `by` is the name under which this client's instructions and answers are recorded.
    """

    by = os.environ.get("USER") or "a person"

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._db = connect(folder.database)
        self._lock = threading.RLock()
        with self._reading() as db:
            header = runs.header(db)
        self.job = header.job
        self.root: Path = folder.root(header.root, header.folder)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _reading(self) -> Iterator[Db]:
        with self._lock, transaction(self._db, write=False) as db:
            yield db

    @contextmanager
    def _writing(self) -> Iterator[Db]:
        with self._lock, transaction(self._db) as db:
            yield db

    @contextmanager
    def _record(self) -> Iterator[Record]:
        held = self.alive
        with self._reading() as db:
            # The first read fixes what the transaction sees. With a look at the lock on each side
            # of it, a loop that starts or ends just now is not taken for one that died.
            runs.header(db)
            ending = snapshot.effective_status(db, self.root, held or self.alive)
            yield Record(db, self.folder, self.root, ending)

    @property
    def alive(self) -> bool:
        """Whether a loop holds the run."""
        return self.folder.holder() is not None

    def status(self, *, steps: bool = True) -> Snapshot:
        """The run as it is now. Leaving out the `steps` makes it quick on a large run."""
        with self._record() as record:
            return snapshot.take(record.db, self.root, record.ending, steps)

    def concerns(self) -> list[str]:
        """What a run from elsewhere would use, until a person has agreed with `trust`."""
        with self._reading() as db:
            return trust.concerns(db, self.folder)

    def projected(self) -> Spent | None:
        """What the remaining steps should cost, going by the finished ones."""
        from harness.research.model.estimate import projected

        with self._reading() as db:
            return projected(db)

    def plan(self) -> Plan:
        with self._reading() as db:
            return queue.plan(db)

    def step(self, id: str) -> Step | None:
        with self._reading() as db:
            return steps.get(db, id)

    def attempts(self, step: str) -> list[PastAttempt]:
        """A step's attempts, each with its note."""
        with self._reading() as db:
            return attempts.past(db, step)

    def summaries(self) -> dict[str, str]:
        """By step, what a task's proposer said that it had done. The host has not checked it."""
        with self._reading() as db:
            return turns.summaries_of_done(db)

    def instruction(self, id: int) -> Instruction | None:
        with self._reading() as db:
            return queue.get(db, id)

    def events(self, after: int = 0, limit: int = -1, step: str | None = None) -> list[Event]:
        with self._reading() as db:
            return log.read(db, after, limit, step)

    def notable_events(self, after: int, last: int) -> list[int]:
        """The numbers of the events up to `last` that are not the routine of a step."""
        with self._reading() as db:
            return log.notable(db, after, last)

    def follow(self, after: int = 0) -> Iterator[Event]:
        """The events after number `after`, as they are committed, until no loop is left."""
        for batch in self.batches(after):
            yield from batch

    def batches(
        self, after: int = 0, *, without: Collection[type[Event]] = ()
    ) -> Iterator[list[Event]]:
        """What `follow` gives, as many at a time as there are, and `without` some kinds."""
        while True:
            alive = self.alive
            with self._reading() as db:
                batch = log.read(db, after, _BATCH_SIZE, without=without)
            if batch:
                after = batch[-1].seq
                yield batch
            elif not alive:
                return
            if alive and len(batch) < _BATCH_SIZE:
                busy = len(batch) > 10  # A busy loop is disturbed less often.
                time.sleep(5 * POLL_SECONDS if busy else POLL_SECONDS)

    def audit(self, after: int = 0, limit: int = -1) -> list[AuditRow]:
        with self._reading() as db:
            return audit.rows(db, after, limit)

    def findings(self, step: str | None = None) -> list[Finding]:
        """The findings of one step or of all, best first. On a live run they are provisional."""
        from harness.research.table.findings import as_it_stands

        with self._reading() as db:
            return as_it_stands(db, step).findings

    def report(self, format: Format = "md", *, table: bool = False) -> str:
        """The report in a format that is text, as the run stands now."""
        if format in BINARY_FORMATS:
            raise UsageError(f"{format} is not text; export({format!r}) gives its bytes")
        with self._record() as record:
            return str(self._results().report(record, format, table))

    def export(self, format: Format = "md", *, table: bool = False) -> bytes:
        """The report in any format, as the bytes of its file."""
        if format not in BINARY_FORMATS:
            return self.report(format, table=table).encode(errors="surrogateescape")
        with self._record() as record:
            results = self._results()
            return bytes(results.as_xlsx(record) if format == "xlsx" else results.as_docx(record))

    def records_problems(self) -> list[str]:
        """The entries of its records files that cannot be read, and the attachments not found."""
        with self._reading() as db:
            files = literature.records_files(db)
        return [problem for name, file in files.items() for problem in file.problems(name)]

    def records_files(self) -> list[Path]:
        """The RIS and BibTeX files that the run has taken sources from."""
        with self._reading() as db:
            return [(self.root / name).resolve() for name in literature.records_files(db)]

    def verify(self, *, trust: bool = False) -> list[str]:
        """What is wrong with the written report and findings, checked against the real files.

        Only with `trust` may a run from elsewhere have secret or outside files read.
        """
        with self._record() as record:
            return list(self._results().verify(replace(record, trusted=trust)))

    def original(self, step: Step) -> str:
        """The file or address of a step's source. It is empty for a record that has neither."""
        with self._reading() as db:
            return original(step.source, literature.work(db, step.id))

    def select(self, selector: str) -> list[str]:
        """The ids of the steps that a selector means. A name that matches none is an error."""
        from harness.steering.lookup import matching

        selector = checked_text(selector, "selector")
        with self._reading() as db:
            return matching(db, selector, self.root, in_table)

    def table(self, where: Sequence[str] = (), sort: str | None = None) -> "Grid":
        """A research run's cells, in the rows that meet every selector, sorted by a question."""
        from harness.research.report import publish
        from harness.research.table import query

        selectors = as_tuple(where)
        if len(selectors) > MAX_FILTERS:
            raise UsageError(f"{len(selectors):,} filters: the limit is {MAX_FILTERS}")
        selected = [set(self.select(selector)) for selector in selectors]
        with self._record() as record:
            whole = publish.table(record)
        rows = tuple(row for row in whole.rows if all(row.step.id in ids for ids in selected))
        shown = replace(whole, rows=rows)
        return query.sorted_by(shown, sort) if sort else shown

    def count(self, question: str, where: Sequence[str] = ()) -> list["ValueCount"]:
        """How often each value stands in a column, leaving out excluded sources."""
        from harness.research.table import query

        shown = self.table(where)
        rows = tuple(row for row in shown.rows if not row.exclusion)
        return query.count(replace(shown, rows=rows), question)

    def row(self, step: str) -> "Row | None":
        """One step's row of the table, which is quick to get on a large run."""
        from harness.research.report.publish import table

        with self._record() as record:
            return next(iter(table(record, step).rows), None)

    def context(self, finding: Finding) -> tuple[str, str, str]:
        """The text before a finding's quote, the quote, and the text after it."""
        from harness.research.report.publish import context

        with self._record() as record:
            return context(record, finding)

    def _require_research(self, what: str) -> None:
        if self.job != "research":
            raise UsageError(f"a task has no {what}: that is for research runs")

    def _results(self) -> ModuleType:
        """The module that makes this job's reports, which is slow to import."""
        module = "task.report" if self.job == "task" else "research.report.publish"
        return import_module(f"harness.{module}")
