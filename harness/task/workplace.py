"""Where a step works: in the project itself, or in a view whose diff is applied at the end."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.changes.view import View
from harness.core.current import Current
from harness.core.states import StepState
from harness.gate.gate import Gate
from harness.journal.steps import Step
from harness.journal.turns import Turn
from harness.journal.writer import Journal
from harness.task.rollback import Rollback


@dataclass(frozen=True, slots=True)
class Judged:
    """What the host makes of a `finish`. The first line of `output` sums it up.

    Work that is not `ok` is `mendable` if the proposer could do something about it.
    """

    ok: bool
    output: str
    mendable: bool = True
    denied: bool = False
    conflict: bool = False


Judge = Callable[[View | None], Awaitable[Judged]]


class Workplace(Protocol):
    """One attempt's files. What `keep` and `hand_in` queue is committed with the turn's result."""

    async def begin(self, history: list[Turn]) -> str:
        """Make ready to go on after these turns, or to start over. Return why not, if so."""

    async def enter(self) -> tuple[Gate, View | None]:
        """The gate that judges the step's calls, and the view that they work in."""

    async def discard(self) -> None:
        """Lose what has happened since `enter`, where that is possible."""

    async def keep(self, written: Sequence[Path] | None = None) -> None:
        """Record what a call has changed: the `written` files, or if None then anything."""

    async def hand_in(self, turn: Turn, judge: Judge) -> Judged:
        """Have the work judged, and make it part of the project if it is good."""

    async def end(self, failed: bool, has_acted: bool) -> str:
        """Put the project in order, and return a remark to add to a failure."""


@dataclass(slots=True)
class InPlace:
    """Each call changes the real files at once, so a failure or a redo has to put them back."""

    step: Step
    number: int
    journal: Journal
    current: Current
    gate: Gate
    rollback: Rollback

    async def begin(self, history: list[Turn]) -> str:
        if self.step.redo is not None and not history:
            return await self.rollback.before_redo(self.step, self.number)
        return ""

    async def enter(self) -> tuple[Gate, View | None]:
        return self.gate, None

    async def discard(self) -> None:
        pass

    async def keep(self, written: Sequence[Path] | None = None) -> None:
        pass

    async def hand_in(self, turn: Turn, judge: Judge) -> Judged:
        return await judge(None)

    async def end(self, failed: bool, has_acted: bool) -> str:
        is_redo = self.step.state == StepState.DONE
        if failed and (is_redo or (self.current.settings.restore_failed and has_acted)):
            return await self.rollback.after_failure(self.step, self.number)
        if not failed and self.step.redo is not None:
            await self.rollback.after_redo(self.step)
        return ""
