"""One client's connection to a run, which the calls of `Run` work through."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from harness.api import snapshot
from harness.api.starting import trust
from harness.core.errors import CockpitError, UsageError
from harness.core.folder import RunFolder
from harness.engine.job import Record
from harness.journal import queue, runs, steps
from harness.journal.database import Db, connect, transaction
from harness.journal.research import literature

if TYPE_CHECKING:
    from harness.gate.gate import Gate
    from harness.journal.writer import Journal

POLL_SECONDS = 0.02
T = TypeVar("T")


class Client:
    """A run's folder and its open database. Threads take turns at transactions."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._db = connect(folder.database)
        self._lock = threading.RLock()
        header = self.read(runs.header)
        self.job = header.job
        self.root = folder.root(header.root, header.folder)
        self.defers_report = False
        self.owes_report = False

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @property
    def alive(self) -> bool:
        return self.folder.holder() is not None

    @contextmanager
    def reading(self) -> Iterator[Db]:
        with self._lock, transaction(self._db, write=False) as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Db]:
        with self._lock, transaction(self._db) as db:
            yield db

    def read(self, query: Callable[[Db], T]) -> T:
        with self.reading() as db:
            return query(db)

    @contextmanager
    def record(self) -> Iterator[Record]:
        """Read the run together with its present status."""
        held = self.alive
        with self.reading() as db:
            # The first read fixes what the transaction sees. With a look at the lock on each side
            # of it, a loop that starts or ends just now is not taken for one that died.
            runs.header(db)
            ending = snapshot.effective_status(db, self.root, held or self.alive)
            yield Record(db, self.folder, self.root, ending)

    def with_gate(self, work: Callable[["Journal", "Gate"], Awaitable[T]]) -> T:
        """Do one piece of gated work outside the loop."""
        from harness.api.starting.launch import with_gate

        self.require_trust()
        return with_gate(self.folder, self.root, work)

    def read_sources(self) -> None:
        """Read and store the sources that have not been read yet."""
        from harness.api.starting.launch import survey

        self.require_trust()
        survey(self.folder, self.root)

    def require_trust(self) -> None:
        with self.reading() as db:
            trust.require(db, self.folder)

    def require_project(self) -> None:
        """Raise if the project has left its place, and `root` has none of its files either."""
        with self.reading() as db:
            if Path(first_place := runs.header(db).root).is_dir():
                return
            planned = queue.plan(db).assignments  # Their files may be yet to be made.
            works = literature.works_by_step(db)
            sources: list[str] = []
            for step in steps.in_plan_order(db):
                if (work := works.get(step.id)) and work.origin:  # A record's name is no file.
                    sources += work.full_text
                elif step.id not in planned:
                    sources.append(step.source)
        files = [name for name in sources if name and not os.path.isabs(name) and ":" not in name]
        if files and not any((self.root / name).exists() for name in files):
            raise CockpitError(
                f"the project was moved or removed from {first_place}, and its files are not in"
                f" {self.root}; resume it where it is now"
            )

    def require_research(self, what: str) -> None:
        if self.job != "research":
            raise UsageError(f"a task has no {what}: that is for research runs")
