"""What the loop asks of a job, and what a client asks of a job's results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.core.folder import RunFolder
from harness.core.states import Ending, Outcome
from harness.gate.inspection import Inspection
from harness.journal.attempts import Attempt
from harness.journal.database import Db


class Job(Protocol):
    """Research or a task: what fills the loop with work."""

    @property
    def jobs(self) -> int:
        """How many steps are in flight at once, where `--jobs` does not say."""

    async def prepare(self) -> None:
        """Run before the first step of each process. It may raise `Parked` or `Halt`."""

    def seek_steps(self) -> bool:
        """At a safe point, start or cancel work that adds steps. Say whether to wait for some."""

    async def work(self, attempt: Attempt) -> Outcome:
        """Carry out a step, or raise `Parked` or `Halt`.

        Writes that are queued with no await before the return are committed with the step's end.
        """

    async def conclude(self, early: Ending | None) -> Ending:
        """Write the report and verify it. `early` says why work is left, if any is.

        It runs again if the plan changes meanwhile, and may raise `Parked` when it has.
        """

    def must_conclude_again(self, db: Db) -> bool:
        """Whether a client has written something since `conclude` that the report must hold."""

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Record:
    """A run as it stands, inside one read transaction. Reports and checks are made from it."""

    db: Db
    folder: RunFolder
    root: Path
    ending: Ending
    trusted: bool = False  # Whether a person vouches for it, wherever it was made.

    def inspection(self) -> Inspection:
        return Inspection(self.db, self.folder, self.root, self.trusted)
