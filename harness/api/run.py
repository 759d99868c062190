"""A run's client: what a screen, a command or a program does to a run."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

from harness.api import trust
from harness.api.answering import AnsweringClient
from harness.api.followups import FollowupClient
from harness.api.pricing import prices
from harness.api.review import ReviewClient
from harness.api.selecting import in_table
from harness.api.snapshot import Snapshot
from harness.api.table import TableClient
from harness.api.validation import check_fits
from harness.api.view import POLL_SECONDS
from harness.core.errors import CockpitError, UsageError
from harness.core.folder import RunFolder
from harness.core.plan import Control, Operation
from harness.core.settings import Settings, as_tuple, checked_text
from harness.core.stopwatch import Stopwatch
from harness.journal import evidence, literature, queue, runs
from harness.journal.queue import Instruction
from harness.journal.spending import Spent
from harness.task.extensions import Extensions

Place = str | os.PathLike[str]


class Run(AnsweringClient, FollowupClient, TableClient, ReviewClient):
    """A client of one run. Make it with `research`, `task` or `open`.

    What a method changes is on disk when it returns.
    """

    _failure: Exception | None = None

    @classmethod
    def research(
        cls,
        question: str,
        sources: Sequence[Place] = (),
        *,
        ask: Sequence[str] = (),
        settings: Settings | None = None,
        folder: Place | None = None,
        root: Place = ".",
        records: Sequence[Place] = (),
        find: Sequence[str] = (),
        query: Sequence[str] = (),
        limit: int | None = None,
    ) -> Self:
        """Plan a research run, with a step for each source and each work in the `records` files.

        `find`, `query` and `limit` replace those of `settings`. The searches are made by `start`.
        """
        from harness.api import creation

        start = Path(root).resolve()
        settings = settings or Settings()
        settings = settings.updated(
            find=find or settings.find,
            query=query or settings.query,
            limit=settings.limit if limit is None else limit,
        )
        brief = creation.research_brief(
            question,
            as_tuple(sources),
            as_tuple(ask),
            start,
            as_tuple(records),
            bool(settings.find),
        )
        return cls(creation.create(brief, settings, start, _path(folder)))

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
        from harness.api import creation

        start = Path(root).resolve()
        settings = settings or Settings()
        if split:
            brief = creation.split_brief(goal, as_tuple(each), _path(script), settings)
        else:
            brief = creation.task_brief(goal, as_tuple(each), _path(script), start)
        return cls(creation.create(brief, settings, start, _path(folder)))

    @classmethod
    def open(cls, folder: Place | None = None) -> Self:
        """The run in `folder`, or the latest one that was started in the current folder."""
        return cls(RunFolder.find(_path(folder)))

    @staticmethod
    def folders(root: Place = ".") -> list[Path]:
        """The runs that were started in `root`, the latest first."""
        return [folder.path for folder in RunFolder.under(Path(root))]

    # The loop

    def start(self, extensions: Extensions | None = None, *, attended: bool = False) -> Self:
        """Start or resume the loop, on a thread of this process. `attended` waits for answers."""
        from harness.api.launch import run_here

        lock, self._failure = self._take_lock(), None

        def loop() -> None:
            with lock:
                try:
                    run_here(self.folder, self.root, attended, extensions or Extensions())
                except Exception as error:
                    self._failure = error

        self.folder.record_pid(lock, os.getpid())
        threading.Thread(target=loop, name="cockpit loop", daemon=True).start()
        return self

    def detach(self, *, attended: bool = True) -> Self:
        """Start or resume the loop in a process of its own, which outlives this one."""
        from harness.api.launch import run_detached

        process = run_detached(self.folder, self.root, self._take_lock(), attended)
        threading.Thread(target=process.wait, daemon=True).start()
        return self

    def _take_lock(self) -> BinaryIO:
        from harness.steering.client import reopen

        lock = self.folder.hold()
        try:
            with self._reading() as db:
                trust.require(db, self.folder)
            self.folder.make_subfolders()
            with self._writing() as db:
                reopen(db, self.folder.plan)
        except BaseException:
            lock.close()
            raise
        return lock

    def wait(self) -> Snapshot:
        """Block until no loop is left. If one that `start` began has failed, raise its error."""
        while self.alive:
            time.sleep(POLL_SECONDS)
        if self._failure:
            raise self._failure
        return self.status()

    def configure(self, **changes: Any) -> Settings:
        """Replace some of the run's settings. A live loop takes them up at its next safe point.

        A new `model` drops the old one's `context`, and a new provider its `base_url` too.
        """
        with self._writing() as db:
            header = runs.header(db)
            settings = header.settings.updated(**changes)
            check_fits(settings, header.job, bool(runs.fact(db, "script")))
            settings.validate(self.root)
            runs.set_settings(db, settings)
            literature.forget_dropped(db, settings.screen)
        return settings

    def trust(self) -> None:
        """Agree to what a run from elsewhere would use, as `concerns` lists it."""
        with self._writing() as db:
            runs.set_identity(db, self.folder.identity())

    def pause(self) -> int:
        return self._control("pause")

    def unpause(self) -> int:
        return self._control("resume")

    def stop(self) -> int:
        """Let the steps in flight finish, then end with a partial report."""
        return self._control("stop")

    def _control(self, verb: Control) -> int:
        with self._writing() as db:
            if not self.alive:
                raise CockpitError(f"there is nothing to {verb}: the run is not running")
            return queue.submit(db, verb, self.by, operations=[Operation(verb)])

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

    def estimate(self) -> Spent:
        """What research with a model should cost. It reads the sources, and calls no model."""
        from harness.research.model.estimate import estimate

        self._require_research("estimate")
        self._survey()
        with self._reading() as db:
            plan, known = queue.plan(db), evidence.known_texts(db)
            hashes = [hash for step, hash in known.items() if hash and step not in plan.skipped]
            return estimate(
                runs.header(db).settings, plan.questions, evidence.Documents(db, hashes)
            )

    # Steering

    def steer(self, text: str, *, at: int | None = None) -> int:
        """Queue an instruction and return its id. With `at`, it waits until that many steps ran."""
        text = checked_text(text, "instruction", lines=True)
        with self._writing() as db:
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

        with self._reading() as db:
            operations = lookup.understand(db, checked_text(text, "instruction", lines=True))
            unread = lookup.lacks_texts(db, operations)
        if unread:
            self._survey()
        with self._reading() as db:
            situation = lookup.situation(db, operations, self.root, in_table)
            situation = replace(situation, prices=prices(db, operations))
        return merge(operations, situation, 0, dry=True).note

    def unsteer(self, id: int) -> int:
        """Take an instruction back, and return the id whose `receipt` says what that changed."""
        from harness.steering.client import take_back

        with self._writing() as db:
            return take_back(db, id, self.by)

    def sample(self, size: int, then: Literal["pause", "stop"] = "stop") -> None:
        """Have `size` steps from all over the plan done next, and then pause or stop."""
        from harness.steering.client import sample

        with self._writing() as db:
            sample(db, size, then, self.by)

    def refresh(self) -> int:
        """Have the loop work on the sources that are new, changed or gone, in its lists too."""
        from harness.api import refreshing

        with self._reading() as db:
            wanted = refreshing.operations(db, self.folder, self.root)
        with self._writing() as db:
            return refreshing.submit(db, wanted, self.root, self.by)

    def _survey(self) -> None:
        from harness.api.launch import survey

        self._require_trust()
        survey(self.folder, self.root)


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)
