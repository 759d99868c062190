"""Checking the result as a whole: steps that each pass alone may still fail together."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace

from harness.changes.view import View
from harness.core.current import Current
from harness.core.folder import RunFolder
from harness.core.states import Halt
from harness.gate.gate import Gate
from harness.journal import queue, runs
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes
from harness.journal.task.outcomes import Checked, CheckKey
from harness.journal.writer import Journal
from harness.task.checking.checks import AnyCheck, Baseline, Check, Checker, key_of
from harness.task.checking.each_error import ErrorCheck
from harness.task.history import History
from harness.task.views import Views

Prepare = Callable[[View], None] | None


@dataclass(frozen=True, slots=True)
class _Wanted:
    """A check of a step, or with no step a final one, and those that are listed before it."""

    check: AnyCheck
    step: Step | None
    earlier: Sequence[AnyCheck]


@dataclass(frozen=True, slots=True)
class WholeChecks:
    """Runs checks outside any attempt: in views, unless the run works in place."""

    journal: Journal
    current: Current
    checker: Checker
    baseline: Baseline
    views: Views
    history: History

    async def run_beforehand(self) -> None:
        """Find out how the final checks come out before any work."""
        if lacking := await self.baseline.lacking(self.checker.final, None):
            async with self._place() as view:
                await self._start_afresh(view)
                await self.baseline.take(lacking, None, view)

    async def run(
        self, steps: Iterable[Step], prepare: Prepare = None, *, final: bool = True
    ) -> list[Checked]:
        """Say how these steps' checks and the `final` ones come out on the project as it is now.

        `prepare` first changes a view of it. A check that has passed on that very tree is not run
        again. The others run `--jobs` at a time.
        """
        if not (wanted := self._wanted(steps, final)):
            return []
        try:
            tree = await self._fingerprint(prepare)
            passed = await self.journal.read(outcomes.passed_on, tree) if tree else set()
            due = {key: each for key, each in wanted.items() if key not in passed}
            results = await self._run_in_parallel(due, prepare)
            if results and tree and tree == await self._fingerprint(prepare):
                passes = [key for key, checked in results.items() if checked.passed]
                await self.journal.write(outcomes.add_passes, tree, passes)
        except Halt as halt:
            return [Checked("the checks", False, halt.ending.reason)]
        return [results.get(key) or Checked(key.name, True, "") for key in wanted]

    def _wanted(self, steps: Iterable[Step], final: bool) -> dict[CheckKey, _Wanted]:
        """Each check once, however many steps share it."""
        lists: list[tuple[Step | None, Sequence[AnyCheck]]] = [
            (step, self.checker.of_step(step)) for step in steps if not step.role
        ]
        return {
            key_of(check, step): _Wanted(check, step, checks[:position])
            for step, checks in [*lists, (None, self.checker.final if final else ())]
            for position, check in enumerate(checks)
            # That the project has no errors says as much of each step's file.
            if not (final and step and isinstance(check, ErrorCheck))
        }

    async def _run_in_parallel(
        self, due: dict[CheckKey, _Wanted], prepare: Prepare
    ) -> dict[CheckKey, Checked]:
        results: dict[CheckKey, Checked] = {}
        waiting = iter(due.items())

        async def take_turns(view: View | None) -> None:
            for key, wanted in waiting:
                results[key] = await self._run_one(wanted, view, prepare)

        async with AsyncExitStack() as exits:
            jobs = min(self.current.settings.jobs or 1, len(due))
            views = [await exits.enter_async_context(self._place(prepare)) for _ in range(jobs)]
            async with asyncio.TaskGroup() as group:
                for view in views:
                    group.create_task(take_turns(view))
        return results

    async def _run_one(self, wanted: _Wanted, view: View | None, prepare: Prepare) -> Checked:
        check, step = wanted.check, wanted.step
        try:
            await self._start_afresh(view, prepare)
            [checked] = await self.baseline.compare([check], step, view)
            if not checked.passed and wanted.earlier:
                await self._start_afresh(view, prepare)
                checked = await self._run_after_earlier(wanted, view) or checked
        except Halt as halt:
            return Checked(key_of(check, step).name, False, halt.ending.reason)
        if step and step.source and not isinstance(check, str | ErrorCheck):
            return replace(checked, name=f"{checked.name}, on {step.source}")
        return checked

    async def _run_after_earlier(self, wanted: _Wanted, view: View | None) -> Checked | None:
        """Run a check that may need what an earlier one builds.

        Return None if they change the project's own files, since that change is not delivered.
        """
        before = view and (await asyncio.to_thread(view.changes)).change
        for check in wanted.earlier:
            await self.checker.run(check, wanted.step, view)
        if view and (await asyncio.to_thread(view.changes)).change != before:
            return None
        [checked] = await self.baseline.compare([wanted.check], wanted.step, view)
        return checked

    async def _fingerprint(self, prepare: Prepare) -> str | None:
        """The tree's fingerprint, or None if the result has files that it does not cover."""
        history = self.history
        done = history.outside_workspace(await self.journal.read(edits.done))
        if not all(history.path(edit.path).is_relative_to(history.root) for edit in done):
            return None
        async with self._place(prepare) as view:
            await self._start_afresh(view, prepare)
            return await self.views.fingerprint(view)

    @asynccontextmanager
    async def _place(self, prepare: Prepare = None) -> AsyncIterator[View | None]:
        if not self.current.settings.isolate and not prepare:
            yield None
            return
        async with self.views.lend() as view:
            yield view

    async def _start_afresh(self, view: View | None, prepare: Prepare = None) -> None:
        """Make a view ready for a check, with nothing that an earlier one has left there."""
        if view:
            await self.views.reset(view)
            if prepare:
                await asyncio.to_thread(prepare, view)
            view.mark_in_use()


@asynccontextmanager
async def opened(
    journal: Journal,
    gate: Gate,
    folder: RunFolder,
    own: Sequence[Check] = (),
    *,
    all_packages: bool = False,
) -> AsyncIterator[WholeChecks]:
    """The checks of a run, for a command that is not its loop. `own` are a program's."""
    header = await journal.read(runs.header)
    current = Current(await journal.read(queue.plan), header.settings, attended=False)
    views = Views(journal, folder, gate.root, beside_loop=True, all_packages=all_packages)
    checker = Checker(gate, current, own, ErrorCheck(journal, gate, current, views))
    baseline, history = Baseline(journal, checker, views), History(folder, gate.root)
    async with aclosing(views):
        yield WholeChecks(journal, current, checker, baseline, views, history)
