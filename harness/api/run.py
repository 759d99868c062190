"""`Run`: all that a screen, a command or a program can do to a run."""

import os
import signal
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self

from harness.api import approving, reports, research, review, snapshot, steering
from harness.api.client import POLL_SECONDS, Client
from harness.api.reports import Format
from harness.api.research import Corrected
from harness.api.snapshot import Snapshot
from harness.api.starting import trust
from harness.api.starting.validation import check_fits, check_questions, check_settings
from harness.core.documents import original
from harness.core.errors import CockpitError, UsageError
from harness.core.folder import RunFolder
from harness.core.plan import STOP_LEAVING_BATCHES, Control, Operation, Plan
from harness.core.settings import Settings, as_tuple, checked_text
from harness.core.stopwatch import Stopwatch
from harness.events import ColumnTaught, Event
from harness.journal import attempts, audit, failures, log, queue, runs, steps
from harness.journal.attempts import PastAttempt
from harness.journal.audit import AuditRow
from harness.journal.failures import FailureGroup
from harness.journal.queue import Instruction
from harness.journal.research import corrections, literature, rankings
from harness.journal.research.corrections import Verdict
from harness.journal.research.evidence import Finding, Item
from harness.journal.research.followups import Followup
from harness.journal.spending import Spent
from harness.journal.steps import Step
from harness.research.literature.likelihood import Ranker
from harness.research.table.accuracy import Accuracy
from harness.task.extensions import Extensions
from harness.task.review.receipts import Reviewed, StepChange

if TYPE_CHECKING:
    from harness.api.detail import StepDetail
    from harness.research.table.cells import Grid, Row
    from harness.research.table.given import TextSpan
    from harness.research.table.query import ValueCount
    from harness.research.table.sums import Totals
    from harness.task.checking.checks import Check
    from harness.task.review.undo import Undone

Place = str | os.PathLike[str]
_BATCH_SIZE = 1000


class Run:
    """A client of one run. Make it with `research`, `task` or `open`.

    Calls block, and may come from any thread. What one changes is on disk when it returns.
    `by` is the name under which this client's instructions and answers are recorded.
    """

    by = os.environ.get("USER") or "a person"

    def __init__(self, folder: RunFolder) -> None:
        self._client = Client(folder)
        self._ranker = Ranker()
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self._own_checks: Sequence[Check] = ()
        self.folder, self.root, self.job = folder, self._client.root, self._client.job

    @classmethod
    def research(
        cls,
        question: str = "",
        sources: Sequence[Place] = (),
        *,
        ask: Sequence[str] = (),
        columns: Place | None = None,
        title: str = "",
        settings: Settings | None = None,
        folder: Place | None = None,
        root: Place = ".",
        records: Sequence[Place] = (),
        find: Sequence[str] = (),
        query: Sequence[str] = (),
        limit: int | None = None,
    ) -> Self:
        """Plan a research run, with a step for each source and each work in the `records` files.

        `columns` is a TOML file of questions, which stand after `question` and before `ask`.
        `find`, `query` and `limit` replace those of `settings`. The searches are made by `start`.
        """
        from harness.api.starting import creation

        start = Path(root).resolve()
        settings = settings or Settings()
        settings = settings.updated(
            find=find or settings.find,
            query=query or settings.query,
            limit=settings.limit if limit is None else limit,
            isolate=False,  # Research changes no file, so it has no views.
        )
        file = None if columns is None else os.fspath(columns)
        asked = creation.questions_of(question, file, as_tuple(ask), start)
        names, exports = as_tuple(sources), as_tuple(records)
        spec = creation.research_spec(asked, title, names, start, exports, bool(settings.find))
        return cls(creation.create(spec, settings, start, _path(folder)))

    @classmethod
    def task(
        cls,
        goal: str,
        *,
        each: Sequence[Place] = (),
        script: Place | None = None,
        settings: Settings | None = None,
        folder: Place | None = None,
        root: Place = ".",
        split: bool = False,
    ) -> Self:
        """Plan a task: one step, or one for each file or `@FILE` entry that `each` gives.

        With `split`, the model proposes the steps, and the run halts until it is resumed.
        """
        from harness.api.starting import creation

        start = Path(root).resolve()
        settings = settings or Settings()
        if split:
            spec = creation.split_spec(goal, as_tuple(each), _path(script), settings, start)
        else:
            spec = creation.task_spec(goal, as_tuple(each), _path(script), start)
        return cls(creation.create(spec, settings, start, _path(folder)))

    @classmethod
    def open(cls, folder: Place | None = None) -> Self:
        """The run in `folder`, or the latest one that was started in the current folder."""
        return cls(RunFolder.find(_path(folder)))

    @staticmethod
    def folders(root: Place = ".") -> list[Path]:
        """The runs that were started in `root`, the latest first."""
        return [folder.path for folder in RunFolder.under(Path(root))]

    def close(self) -> None:
        """Let go of the run, once its written report has the verdicts given here."""
        try:
            reports.catch_up(self._client)
        finally:
            self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Running it

    def start(self, extensions: Extensions | None = None, *, attended: bool = False) -> Self:
        """Start or resume the loop, on a thread of this process. `attended` waits for answers."""
        from harness.api.starting.launch import run_here

        lock, self._failure = self._prepare(), None
        self._own_checks = extensions.checks if extensions else ()

        def loop() -> None:
            try:
                run_here(self.folder, self.root, lock, attended, extensions or Extensions())
            except Exception as error:
                self._failure = error

        self.folder.record_pid(lock, os.getpid())
        self._thread = threading.Thread(target=loop, name="cockpit loop", daemon=True)
        self._thread.start()
        return self

    def detach(self, *, attended: bool = True) -> Self:
        """Start or resume the loop in a process of its own, which outlives this one."""
        from harness.api.starting.launch import run_detached

        run_detached(self.folder, self.root, self._prepare(), attended)
        return self

    def _prepare(self) -> BinaryIO:
        """Make the run ready for a loop, and return the lock that the loop is to hold."""
        from harness.steering.client import reopen

        lock = self.folder.hold()
        try:
            self._client.require_trust()
            self._client.require_project()
            self.folder.make_subfolders()
            with self._client.writing() as db:
                reopen(db, self.folder.plan)
        except BaseException:
            lock.close()
            raise
        return lock

    def wait(self) -> Snapshot:
        """Block until no loop is left. If one that `start` began has failed, raise its error."""
        if self._thread:
            self._thread.join()
        while self.alive:
            time.sleep(POLL_SECONDS)
        if self._failure:
            raise self._failure
        return self.status()

    def configure(self, **changes: Any) -> Settings:
        """Replace some of the run's settings. A live loop takes them up at its next safe point.

        A new `model` drops the old one's `context`, and a new provider its `base_url` too.
        A new provider or `base_url` drops `api_key_env`.
        """
        with self._client.writing() as db:
            settings = runs.header(db).settings.updated(**changes)
            check_fits(settings, self.job, bool(runs.script(db)))
            check_settings(settings, self.root)
            if "model" in changes:
                check_questions(queue.plan(db).questions, settings)
            runs.set_settings(db, settings)
            literature.forget_dropped(db, settings.screen)
        return settings

    def concerns(self) -> list[str]:
        """What a run from elsewhere would use, until a person has agreed with `trust`."""
        return self._client.read(lambda db: trust.concerns(db, self.folder))

    def trust(self) -> None:
        """Agree to what a run from elsewhere would use, as `concerns` lists it."""
        with self._client.writing() as db:
            runs.set_identity(db, self.folder.identity())

    def estimate(self, *, batch: bool | None = None) -> Spent:
        """What research with a model should cost. It reads the sources, and calls no model.

        `batch` prices it with or without batches, whichever the run uses.
        """
        return research.estimate(self._client, batch)

    def skim_warning(self) -> str:
        """Why `skim` would save next to nothing on the sources that are left, or else ''."""
        return research.skim_warning(self._client)

    def projected(self) -> Spent | None:
        """What the remaining steps should cost, going by the finished ones."""
        from harness.research.model.estimate import projected

        return self._client.read(projected)

    def pause(self) -> int:
        return self._send("pause")

    def unpause(self) -> int:
        return self._send("resume")

    def stop(self, *, leave_batches: bool = False) -> int:
        """Let the steps in flight finish, then end with a partial report.

        Batches are cancelled, unless they are left for `resume`. If those of a killed run are
        still out, a loop is started to cancel them.
        """
        if leave_batches:
            return self._send("stop", STOP_LEAVING_BATCHES)
        if self.alive or not self.status(steps=False).batches:
            return self._send("stop")
        from harness.api.starting.launch import run_detached

        with self._prepare() as lock:
            id = self._send("stop")
            run_detached(self.folder, self.root, lock, attended=False)
        return id

    def _send(self, verb: Control, operation: Operation | None = None) -> int:
        """Ask the live loop to pause, resume or stop, and return the instruction's id."""
        with self._client.writing() as db:
            if not self.alive:
                raise CockpitError(f"there is nothing to {verb}: the run is not running")
            return queue.submit(db, verb, self.by, operations=[operation or Operation(verb)])

    def kill(self) -> None:
        """End the loop's process at once. Only the work in flight is lost."""
        if not self.alive:
            raise CockpitError("there is nothing to kill: the run is not running")
        while not (pid := self.folder.holder()) and self.alive:
            time.sleep(POLL_SECONDS)
        if pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            while self.folder.holder() == pid:
                time.sleep(POLL_SECONDS)

    # Steering it

    def steer(self, text: str, *, at: int | None = None) -> int:
        """Queue an instruction and return its id. With `at`, it waits until that many steps ran."""
        text = checked_text(text, "instruction", lines=True)
        with self._client.writing() as db:
            if at is None and self.alive:
                return queue.submit(db, text, self.by)
            from harness.steering.client import queue_for_later

            return queue_for_later(db, text, at, self.by)

    def receipt(self, id: int, timeout: float = 5) -> Instruction:
        """The instruction once it is merged, or as it stands if no loop merges it in time."""
        waited = Stopwatch()
        while True:
            alive, instruction = self.alive, self.instruction(id)
            if instruction is None:
                raise UsageError(f"there is no instruction #{id}")
            if not instruction.queued or not alive or waited.elapsed() >= timeout:
                return instruction
            time.sleep(POLL_SECONDS / 2)

    def preview(self, text: str) -> str:
        """What the grammar would make of an instruction now. The plan is not changed."""
        from harness.steering import lookup
        from harness.steering.merge import merge

        with self._client.reading() as db:
            operations = lookup.understand(db, checked_text(text, "instruction", lines=True))
            unread = lookup.lacks_texts(db, operations)
        if unread:
            self._client.read_sources()
        with self._client.reading() as db:
            find = steering.finder(self.folder, self.root)
            situation = lookup.situation(db, operations, self.root, find)
            situation = replace(
                situation,
                prices=steering.prices(db, operations),
                cells=steering.cells_to_redo(db, operations),
            )
        return merge(operations, situation, 0, dry=True).note

    def unsteer(self, id: int) -> int:
        """Take an instruction back, and return the id whose `receipt` says what that changed."""
        from harness.steering.client import take_back

        with self._client.writing() as db:
            return take_back(db, id, self.by)

    def sample(self, size: int, then: Literal["pause", "stop"] = "stop") -> None:
        """Have `size` steps from all over the plan done next, and then pause or stop."""
        from harness.steering.client import sample

        with self._client.writing() as db:
            sample(db, size, then, self.by)

    def refresh(self, *, drop_missing: bool = False) -> int:
        """Have the loop work on the sources that are new, changed or gone, in its lists too.

        If many are gone at once it changes nothing, unless told to `drop_missing`.
        """
        from harness.api.refreshing import refresh

        return refresh(self._client, self.by, drop_missing)

    # Answering its requests

    def approve(self, id: approving.Which, *, grant: bool = False) -> list[audit.Request]:
        """Approve a request, several, or those of a selector's steps, and return them.

        With `grant`, the scopes that they offer hold for the whole run.
        """
        return approving.answer(self._client, id, "granted", self.by, grant=grant)

    def deny(self, id: approving.Which, reason: str = "") -> list[audit.Request]:
        """Deny a request, several, or those of a selector's steps, and return them."""
        reason = reason.strip() and checked_text(reason, "reason", lines=True)
        return approving.answer(self._client, id, "denied", self.by, reason=reason)

    def answer(self, id: int, text: str) -> None:
        """Answer a proposer's question. The answer grants nothing."""
        with self._client.writing() as db:
            audit.answer(db, id, "answered", self.by, checked_text(text, "answer", lines=True))

    def resolve(self, id: int, answer: Literal["happened", "retry", "abandon"]) -> None:
        """Say what became of an action whose outcome is unknown."""
        with self._client.writing() as db:
            audit.answer(db, id, answer, self.by)

    # Looking at it

    @property
    def alive(self) -> bool:
        """Whether a loop holds the run."""
        return self._client.alive

    def status(self, *, steps: bool = True) -> Snapshot:
        """The run as it is now. Leaving out the `steps` makes it quick on a large run."""
        with self._client.record() as record:
            return snapshot.take(record.db, self.root, record.ending, steps)

    def plan(self) -> Plan:
        return self._client.read(queue.plan)

    def select(self, selector: str) -> list[str]:
        """The ids of the steps that a selector means. A name that matches none is an error."""
        return steering.select(self._client, selector)

    def step(self, id: str) -> Step | None:
        return self._client.read(lambda db: steps.get(db, id))

    def failures(self) -> list[FailureGroup]:
        """The failed steps, grouped by cause, largest first. `cause:ID` selects a group."""
        return self._client.read(failures.groups)

    def show(self, step: str) -> "StepDetail":
        """All of the one step that a selector means, with its checks' whole output."""
        from harness.api.detail import show

        return show(self._client, step)

    def attempts(self, step: str) -> list[PastAttempt]:
        """A step's attempts, each with its note."""
        return self._client.read(lambda db: attempts.past(db, step))

    def instruction(self, id: int) -> Instruction | None:
        return self._client.read(lambda db: queue.get(db, id))

    def records_files(self) -> list[Path]:
        """The RIS and BibTeX files that the run has taken sources from."""
        names = self._client.read(literature.records_files)
        return [(self.root / name).resolve() for name in names]

    def records_problems(self) -> list[str]:
        """The entries of its records files that cannot be read, and the attachments not found."""
        files = self._client.read(literature.records_files)
        return [problem for name, file in files.items() for problem in file.problems(name)]

    def lookalikes(self, step: str | None = None) -> list[literature.Lookalike]:
        """The pairs of sources that may be one work, and were both kept: all, or one step's."""
        return self._client.read(lambda db: literature.lookalikes(db, step))

    def events(self, after: int = 0, limit: int = -1, step: str | None = None) -> list[Event]:
        return self._client.read(lambda db: log.read(db, after, limit, step))

    def notable_events(self, after: int, last: int) -> list[int]:
        """The numbers of the events up to `last` that are not the routine of a step."""
        return self._client.read(lambda db: log.notable(db, after, last))

    def follow(self, after: int = 0) -> Iterator[Event]:
        """The events after number `after`, as they are committed, until no loop is left."""
        for batch in self.batches(after):
            yield from batch

    def batches(
        self, after: int = 0, *, without: Collection[type[Event]] = ()
    ) -> Iterator[list[Event]]:
        """What `follow` gives, as many at a time as there are, and `without` some kinds."""
        heard_at = time.monotonic()
        while True:
            alive = self.alive
            with self._client.reading() as db:
                batch = log.read(db, after, _BATCH_SIZE, without=without)
            if batch:
                after, heard_at = batch[-1].seq, time.monotonic()
                yield batch
            elif not alive:
                return
            if alive and len(batch) < _BATCH_SIZE:
                busy = len(batch) > 10  # A busy loop is disturbed less often.
                idle = time.monotonic() - heard_at > 2  # It may be so for hours.
                time.sleep(5 * POLL_SECONDS if busy or idle else POLL_SECONDS)

    def audit(self, after: int = 0, limit: int = -1) -> list[AuditRow]:
        return self._client.read(lambda db: audit.rows(db, after, limit))

    # Its results

    def report(self, format: Format = "md", *, table: bool = False) -> str:
        """The report in a format that is text, as the run stands now."""
        return reports.text(self._client, format, table)

    def export(
        self, format: Format = "md", *, table: bool = False, saved_as: str | Path | None = None
    ) -> bytes:
        """The report in any format, as the bytes of its file.

        Given the path that you will save it as, its links to the sources are relative to that.
        """
        return reports.export(self._client, format, table, saved_as)

    def rewrite_report(self) -> None:
        """Bring an ended run's written report up to date. Corrections and reviews do so too."""
        reports.rewrite(self._client)

    def verify(self, *, trust: bool = False) -> list[str]:
        """What is wrong with the written report and findings, checked against the real files.

        Only with `trust` may a run from elsewhere have secret or outside files read.
        """
        return reports.verify(self._client, trust)

    def unchecked_urls(self) -> list[str]:
        """The steps that read a URL. `verify` does not fetch those again, and `refresh` does."""
        return reports.unchecked_urls(self._client) if self.job == "research" else []

    def findings(self, step: str | None = None) -> list[Finding]:
        """The findings of one step or of all, best first. On a live run they are provisional."""
        from harness.research.table.findings import as_it_stands

        return self._client.read(lambda db: as_it_stands(db, step).findings)

    def context(self, finding: Finding) -> tuple[str, str, str]:
        """The text before a finding's quote, the quote, and the text after it."""
        from harness.research.report.formats import in_context

        return self._client.read(lambda db: in_context(db, finding))

    def original(self, step: Step) -> str:
        """The file or address of a step's source. It is empty for a record that has neither."""
        return original(step.source, self._client.read(lambda db: literature.work(db, step.id)))

    # A research run's table, live or ended. No later work overwrites a correction.

    def table(self, where: Sequence[str] = (), sort: str | None = None) -> "Grid":
        """A research run's cells, in the rows that meet every selector, sorted by a question."""
        return research.table(self._client, where, sort)

    def row(self, step: str) -> "Row | None":
        """One step's row of the table, which is quick to get on a large run."""
        from harness.research.report.publish import table

        with self._client.record() as record:
            return next(iter(table(record, step).rows), None)

    def count(self, question: str, where: Sequence[str] = ()) -> list["ValueCount"]:
        """How often each value stands in a column, leaving out excluded sources."""
        from harness.research.table import query

        return query.count(self._included(where), question)

    def sum(self, question: str, by: str | None = None, where: Sequence[str] = ()) -> "Totals":
        """Add up a column, or a field such as `Q3.amount`, leaving out excluded sources."""
        from harness.research.table.sums import total

        return total(self._included(where), question, by)

    def _included(self, where: Sequence[str]) -> "Grid":
        shown = self.table(where)
        return replace(shown, rows=tuple(row for row in shown.rows if not row.exclusion))

    def set(
        self,
        source: str,
        question: str,
        values: Sequence[str | Mapping[str, str] | Item] = (),
        *,
        caveat: str | None = None,
        row: int | None = None,
        none: bool = False,
        quotes: Sequence["str | TextSpan"] = (),
        note: str = "",
    ) -> Corrected:
        """Give a cell its values or its evidence, or say with `none` that the source is silent.

        A `caveat` goes with each value, or stands alone where there is no plain one. A row is a
        mapping of its fields. With `row`, counted from 1, only that row is changed or removed.
        Without `quotes`, the cell keeps the ones that it has.
        """
        from harness.research.table.given import Given

        listed = (values,) if isinstance(values, str | Mapping | Item) else tuple(values)
        quoted = (quotes,) if isinstance(quotes, str) else tuple(quotes)
        given = Given(listed, quoted, note, caveat, row)
        return research.set_cell(self._client, source, question, given, none, self.by)

    def confirm(self, selector: str, question: str | None = None) -> Corrected:
        """Mark as checked the cells of the matching sources, in one column or in all."""
        return research.confirm(self._client, selector, question, self.by)

    def unset(self, source: str, question: str) -> Corrected:
        """Take back a correction or a confirmation."""
        return research.unset(self._client, source, question, self.by)

    def to_screen(self, count: int = 1, *, turned_down: bool = False) -> list[Step]:
        """The steps that no person has judged, likeliest first, learned from every verdict so far.

        A model's judgement counts in the order. `turned_down` gives only those that it rejected.
        """
        self._client.require_research("screening")
        if count < 0:
            raise UsageError(f"the count cannot be negative: {count}")
        pool = self._client.read(lambda db: self._ranker.pool(db, turned_down))
        return [step for id in self._ranker.likeliest(pool, count) if (step := self.step(id))]

    def exclude(self, selector: str, reason: str = "") -> Corrected:
        """Take the matching sources out of the table and its counts. Unread ones are skipped."""
        return research.exclude(self._client, selector, reason, self.by)

    def include(self, selector: str, reason: str = "") -> Corrected:
        """Include the matching sources, even if they were excluded or a model turned them down.

        In a review, a verdict only marks the written report as out of date. `close`, `verify`,
        `accept` and `rewrite_report` write it again.
        """
        return research.include(self._client, selector, reason, self.by)

    def unjudge(self, selector: str) -> Corrected:
        """Take back `include` or `exclude`, so that the matching sources have no verdict."""
        return research.unjudge(self._client, selector, self.by)

    def verdicts(self) -> dict[str, Verdict]:
        """People's verdicts that stand, by step, in the order in which they were given."""
        return self._client.read(corrections.verdicts)

    def spot_check(self, question: str, size: int | None = None) -> Accuracy:
        """Draw `size` of a column's unreviewed cells at random, 30 by default, for review.

        Once each is confirmed or set, `status().accuracy` has the bound. If the column has an
        unfinished sample, that is returned instead.
        """
        return research.spot_check(self._client, question, size, self.by)

    def taught(self, receipt: Corrected, timeout: float = 5) -> list[ColumnTaught]:
        """What a correction changed in its columns, once a live loop has ranked them again."""
        waited = Stopwatch()
        while self.alive and waited.elapsed() < timeout and self._client.read(rankings.untaught):
            time.sleep(POLL_SECONDS)
        with self._client.reading() as db:
            return [event for event in log.read(db, receipt.seq) if isinstance(event, ColumnTaught)]

    def followup(self, question: str) -> Followup:
        """Answer a question from the table, the findings and the stored texts, and keep the answer.

        With a model it takes at most three calls. Without one it gives the best passages.
        """
        return research.followup(self._client, question, self.by)

    def followups(self) -> list[Followup]:
        """The follow-ups that have been answered, oldest first."""
        return research.answered(self._client)

    # Reviewing it, live or ended. A verdict holds for one result of a step.

    def changes(self, selector: str = "all") -> list[StepChange]:
        """The matching steps in plan order, each with its files and its review."""
        return review.changes(self._client, selector)

    def diff(self, selector: str = "all") -> str:
        """What the matching steps have changed, to read. Secrets are blanked."""
        return review.diff(self._client, selector)

    def accept(
        self,
        selector: str | None = None,
        *,
        commit: bool = False,
        branch: str | None = None,
        squash: bool = False,
        no_verify: bool = False,
        checks: Sequence["Check"] = (),
    ) -> Reviewed:
        """Accept the matching steps that are done, or with no arguments the whole candidate.

        `commit` makes a git commit of each, and `branch` makes those on a new branch. `squash`
        makes one commit of them all, and `no_verify` skips hooks as it does for `git commit`.
        `checks` are a program's own, to run on the commits: by default those given to `start`.
        """
        reports.catch_up(self._client)
        return review.accept(
            self._client,
            selector,
            self.by,
            commit=commit,
            branch=branch,
            squash=squash,
            no_verify=no_verify,
            checks=checks or self._own_checks,
        )

    def reject(self, reason: str, selector: str | None = None) -> Reviewed:
        """Put the matching steps' files back, and have the steps redone with `reason` as guidance.

        With no selector it rejects the whole candidate, and leaves the files as they are.
        """
        return review.reject(self._client, reason, selector, self.by)

    def apply(self, selector: str) -> Reviewed:
        """Put the matching failed steps' diffs into the project, to be mended and rechecked."""
        return review.apply(self._client, selector, self.by)

    def recheck(self, selector: str = "all", *, checks: Sequence["Check"] = ()) -> Reviewed:
        """Take in hand edits of the matching steps' files, and let the checks decide again.

        `checks` are a program's own, as it gave them to `start`.
        """
        return review.recheck(self._client, selector, checks, self.by)

    def undo(self, selector: str = "all") -> "Undone":
        """Put back what the file tools changed, in the steps that `selector` matches."""
        return review.undo(self._client, selector, self.by)

    def missing_edits(self) -> list[str]:
        """The files that lack a finished step's change, as on a fresh checkout."""
        return review.missing_edits(self._client)

    def reapply(self) -> "Undone":
        """Make the `missing_edits` again, from the stored contents."""
        return review.reapply(self._client, self.by)


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)
