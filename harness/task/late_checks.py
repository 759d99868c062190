"""The checks that are run outside any attempt: the final ones, and a finished step's again."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass

from harness.core.current import Current
from harness.core.states import Halt
from harness.journal.steps import Step
from harness.task.baseline import Baseline
from harness.task.checks import Checked, Checker
from harness.task.views import Views
from harness.tools.view import View


@dataclass(frozen=True, slots=True)
class LateChecks:
    """With --isolate they run in a view of the project, so that they cannot change it either."""

    current: Current
    checker: Checker
    baseline: Baseline
    views: Views

    async def run_beforehand(self) -> None:
        """Find out how the final checks come out before any work."""
        if lacking := await self.baseline.lacking(self.checker.final, None):
            async with self._view() as view:
                await self.baseline.take(lacking, None, view)

    async def run(self, step: Step | None) -> list[Checked]:
        """Run a step's checks again, or with no step the final ones."""
        checks = self.checker.of_step(step) if step else self.checker.final
        if not checks:
            return []
        try:
            async with self._view() as view:
                return await self.baseline.compare(checks, step, view)
        except Halt as halt:
            return [Checked("the checks", False, halt.ending.reason)]

    def _view(self) -> AbstractAsyncContextManager[View | None]:
        return self.views.lend() if self.current.settings.isolate else nullcontext()
