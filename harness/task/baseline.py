"""How the checks came out before the work, so that an old failure is not blamed on it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from harness.journal import runs
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task import redaction
from harness.task.checks import AnyCheck, Checked, Checker
from harness.tools.view import View


class Baseline:
    """Runs each check once beforehand: for each file if it depends on one, else for the run."""

    def __init__(self, journal: Journal, checker: Checker) -> None:
        self._journal, self._checker = journal, checker
        self._begun: set[str] = set()

    async def lacking(self, checks: Sequence[AnyCheck], step: Step | None) -> list[AnyCheck]:
        """The checks that nobody has run yet. The caller is to `take` them."""
        fresh = [check for check in checks if _fact(check, step) not in self._begun]
        self._begun.update(_fact(check, step) for check in fresh)
        return [check for check in fresh if await self._passed(check, step) is None]

    async def take(self, checks: Sequence[AnyCheck], step: Step | None, view: View | None) -> None:
        try:
            for check in checks:
                result = await self._checker.run(check, step, view)
                self._journal.add(runs.set_fact, _fact(check, step), result.passed)
        except asyncio.CancelledError:  # The step was skipped, so a later one is to run them.
            self._begun -= {_fact(check, step) for check in checks}
            raise

    async def compare(
        self, checks: Sequence[AnyCheck], step: Step | None, view: View | None
    ) -> list[Checked]:
        """Run the checks now, and mark each failure that was there before."""
        results = []
        for check in checks:
            result = await self._checker.run(check, step, view)
            if not result.passed and await self._passed(check, step) is False:
                result = replace(result, failed_before=True)
            results.append(result)
        return results

    async def _passed(self, check: AnyCheck, step: Step | None) -> bool | None:
        passed: bool | None = await self._journal.read(runs.fact, _fact(check, step))
        return passed


def _fact(check: AnyCheck, step: Step | None) -> str:
    name = check if isinstance(check, str) else check.name
    for_all_files = isinstance(check, str) and "{file}" not in check
    scope = "the run" if step is None or for_all_files else step.id
    return f"passed before {scope}: {redaction.text(name)}"
