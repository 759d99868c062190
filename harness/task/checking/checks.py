"""The user's checks, which the host runs before the work, after each step and at the end."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from harness.changes.view import View
from harness.core import patterns
from harness.core.current import Current
from harness.core.errors import CockpitError
from harness.core.plan import REPAIR, SPLIT
from harness.core.system import KEPT_BYTES
from harness.core.text import count, one_line
from harness.gate.effects import Command, Effect, Unknown
from harness.gate.gate import Action, Gate
from harness.journal.steps import Step
from harness.journal.task import outcomes
from harness.journal.task.outcomes import Checked, CheckKey
from harness.journal.writer import Journal
from harness.task import calls
from harness.task.checking.each_error import ErrorCheck
from harness.task.views import Views
from harness.tools import withholding
from harness.tools.base import Arguments, Context, Result, Tool
from harness.tools.withholding import Withheld

UNVERIFIED = "unverified: no check was given"
_SILENT = "it gave no reason"
_HEAD_SHOWN, _TAIL_SHOWN = 1_000, 5_000
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True, slots=True)
class CheckResult:
    passed: bool
    output: str = ""


class Check(Protocol):
    """A program's own check. `file` is the step's, or empty if it has none."""

    @property
    def name(self) -> str: ...

    async def run(self, root: Path, file: str) -> CheckResult: ...


AnyCheck = str | Check | ErrorCheck  # A string is a command, with `{file}` not yet filled in.


class _TimedOut(Exception):
    def __init__(self, seconds: float, output: str) -> None:
        super().__init__(f"no result within {seconds:g} s (--timeout)")
        self.output = output


@dataclass(frozen=True, slots=True)
class _CommandCheck:
    name: str
    timeout: float
    view: View | None
    withheld: Withheld  # It runs code that no person has seen yet.

    async def run(self, root: Path, file: str) -> CheckResult:
        done = await self.withheld.run(["/bin/sh", "-c", self.name], root, self.view, self.timeout)
        output = done.text.rstrip()
        if done.code is None:
            raise _TimedOut(self.timeout, output)
        return CheckResult(done.code == 0, output or f"exit code {done.code}")


class Checker:
    """Runs the checks that are in force, each through the gate. `own` are a program's."""

    def __init__(
        self, gate: Gate, current: Current, own: Sequence[Check], errors: ErrorCheck
    ) -> None:
        self._gate, self._current, self.own, self._errors = gate, current, own, errors

    @property
    def errors(self) -> ErrorCheck | None:
        """The check of `--each-error`, if the run has one."""
        return self._errors if self._current.settings.each_error else None

    @property
    def has_any(self) -> bool:
        return bool(self._current.settings.checks or self.own or self.final)

    def lacks(self, names: Sequence[str]) -> list[str]:
        """Name those of a program's checks that this process was not given."""
        given = {check.name for check in self.own}
        return [f"the check “{name}”" for name in names if name not in given]

    def of_step(self, step: Step) -> list[AnyCheck]:
        """The checks that decide whether this step is done."""
        if step.role == SPLIT:
            return []
        commands = self._current.settings.checks
        if step.role == REPAIR:
            shared = (command for command in commands if not _needs_a_file(command))
            return list(dict.fromkeys([*shared, *self.final]))
        return [*filter(None, [self.errors]), *commands, *self.own]

    def obstacle(self, step: Step) -> str:
        """Say why one of the step's checks cannot run, or return '' if all can."""
        if step.source or step.role:
            return ""
        for command in filter(_needs_a_file, self._current.settings.checks):
            name = one_line(calls.redact_text(command), 80)
            return (
                f"the check `{name}` cannot run, as the step has no file: give the step one,"
                " as in `WORDS (file: PATH)`, or use a check that needs none"
            )
        return ""

    def described(self, step: Step) -> list[str]:
        """The step's checks in words for whoever does its work."""
        names = (_described(check, step) for check in self.of_step(step))
        return [calls.redact_text(patterns.fill(name, step.source)) for name in names]

    @property
    def final(self) -> Sequence[AnyCheck]:
        return [*filter(None, [self.errors]), *self._current.settings.final_checks]

    async def check_step(self, step: Step, view: View | None = None) -> list[Checked]:
        return [await self.run(check, step, view) for check in self.of_step(step)]

    async def run(self, check: AnyCheck, step: Step | None, view: View | None) -> Checked:
        """Run one check, in the view or else on the real files. With no step, it is a final one."""
        if isinstance(check, ErrorCheck):
            return await check.judge(step, view)
        if not isinstance(check, str):
            return await self._run(check, Unknown(check.name), step, view, "the program")
        try:
            text = patterns.for_shell(check, step.source if step else "")
        except CockpitError as error:
            return Checked(calls.redact_text(check), False, str(error))
        settings, root, source = self._current.settings, self._gate.root, step and step.source
        withheld = await asyncio.to_thread(withholding.find, settings, root, source or "", view)
        command = _CommandCheck(text, settings.timeout, view, withheld)
        by = "--check" if step and step.role != REPAIR else "--final-check"
        checked = await self._run(command, Command(text, confined=False), step, view, by)
        return checked if checked.passed else _with_withheld(checked, withheld, root)

    async def _run(
        self, check: Check, effect: Effect, step: Step | None, view: View | None, by: str
    ) -> Checked:
        name = calls.redact_text(check.name)
        action = Action("check", (effect,), name, name, "shell")
        decision = await self._gate.admit_own(action, step, by)
        if not decision.allowed:
            return Checked(name, False, decision.reason)
        try:
            root = view.path if view else self._gate.root
            result = await check.run(root, step.source if step else "")
            passed, output = result.passed, result.output or ("" if result.passed else _SILENT)
        except _TimedOut as late:
            return Checked(name, False, _kept(f"{late.output}\n{late}"), problem=str(late))
        except Exception as error:  # A check that breaks has shown nothing, so it has not passed.
            passed, output = False, f"{type(error).__name__}: {error}"
        return Checked(name, passed, _kept(output))


def _described(check: AnyCheck, step: Step) -> str:
    if isinstance(check, ErrorCheck):
        return check.described(step)
    return check if isinstance(check, str) else check.name


def _with_withheld(failed: Checked, withheld: Withheld, root: Path) -> Checked:
    """Tell a failed check's reader what it lacked, first the names that it mentions."""
    if not (names := withheld.names(root)):
        return failed
    said = f"{failed.name}\n{failed.output}"
    mentioned = [n for n in names if re.search(rf"(?<!\w){re.escape(Path(n).name)}(?!\w)", said)]
    names.sort(key=lambda name: name not in mentioned)
    note = f"withheld from this check: {one_line(', '.join(names), 500)}"
    if withheld.confined:
        note += "; --allow env:NAME or read:PATH gives one"
    else:
        note += "; --allow env:NAME gives one. There is no sandbox here, so no file is withheld"
    return replace(failed, output=f"[{note}]\n{failed.output}", withheld=mentioned)


def _kept(output: str) -> str:
    """A check's output as it is stored. The margin spares a command's, which is cut already."""
    half = KEPT_BYTES // 2 + 100
    return _shortened(output, half, half)


def useful_end(output: str) -> str:
    """Shorten a check's output for a model or a report. Test runners sum up at its end."""
    return _shortened(output, _HEAD_SHOWN, _TAIL_SHOWN)


def _shortened(output: str, head: int, tail: int) -> str:
    output = calls.redact_text(_COLOURS.sub("", output).replace("\r\n", "\n"))
    if (missing := len(output) - head - tail) <= 0:
        return output
    remark = f"[{missing:,} characters cut; run the check to see it all]"
    return f"{output[:head]}\n{remark}\n{output[-tail:]}"


def verdict(results: Sequence[Checked]) -> str:
    """Sum up the results in one line."""
    if not results:
        return UNVERIFIED
    if not (failed := [result for result in results if not result.passed]):
        return f"{count(len(results), 'check')} passed"
    more = f"; {count(len(failed) - 1, 'more check')} failed" if failed[1:] else ""
    return failed[0].line + more


def failed_outputs(results: Sequence[Checked]) -> str:
    """What the failed checks printed, to follow the `verdict`, which names only the first."""
    first, *others = (result for result in results if not result.passed)
    named = (f"{result.line}\n{useful_end(result.output)}" for result in others)
    return "\n".join([useful_end(first.output), *named])


def transcript(results: Sequence[Checked]) -> str:
    parts = (
        r.line if r.passed or "\n" not in r.output else f"{r.line}\n{useful_end(r.output)}"
        for r in results
    )
    return "\n".join(parts) or UNVERIFIED


class CheckTool(Tool[Arguments]):
    """Runs the checks as advice for the proposer. Only their run at `finish` decides."""

    name = "check"
    description = "Run the user's checks on the work so far."
    arguments = Arguments

    def __init__(self, checker: Checker, step: Step) -> None:
        self._checker, self._step = checker, step

    async def declare(self, args: Arguments, context: Context) -> Action:
        """Declare no effects, since each check goes through the gate as it runs."""
        return Action(self.name, (), "run the checks")

    async def run(self, args: Arguments, action: Action, context: Context) -> Result:
        return Result(True, transcript(await self._checker.check_step(self._step, context.view)))


class Baseline:
    """Knows how each check came out without the work: for each file, or else for the run."""

    def __init__(self, journal: Journal, checker: Checker, views: Views) -> None:
        self._journal, self._checker, self._views = journal, checker, views
        self._begun: set[CheckKey] = set()

    async def lacking(self, checks: Sequence[AnyCheck], step: Step | None) -> list[AnyCheck]:
        """The checks that nobody has run yet. The caller is to `take` them."""
        if step:  # A step is there because its file has errors, so that goes without saying.
            checks = [check for check in checks if not isinstance(check, ErrorCheck)]
        fresh = [check for check in checks if key_of(check, step) not in self._begun]
        self._begun.update(key_of(check, step) for check in fresh)
        return [check for check in fresh if await self._passed(check, step) is None]

    async def take(self, checks: Sequence[AnyCheck], step: Step | None, view: View | None) -> None:
        try:
            for check in checks:
                result = await self._checker.run(check, step, view)
                self._journal.add(outcomes.set_passed_before, *key_of(check, step), result.passed)
        except asyncio.CancelledError:  # The step was skipped, so a later one is to run them.
            self._begun -= {key_of(check, step) for check in checks}
            raise

    async def compare(
        self,
        checks: Sequence[AnyCheck],
        step: Step | None,
        view: View | None,
        *,
        only_in_view: bool = False,
    ) -> list[Checked]:
        """Run the checks now, and mark each failure that was there before.

        While a step's work is `only_in_view`, the project can still show how it was before.
        """
        results = []
        for check in checks:
            result = await self._checker.run(check, step, view)
            if not result.passed and step and only_in_view:
                await self._take_late(check, step)
            if not result.passed and await self._passed(check, step) is False:
                result = replace(result, failed_before=True)
            results.append(result)
        return results

    async def _take_late(self, check: AnyCheck, step: Step) -> None:
        if lacking := await self.lacking([check], step):
            async with self._views.lend(step.id) as view:
                view.mark_in_use()
                await self.take(lacking, step, view)
            await self._journal.commit()

    async def _passed(self, check: AnyCheck, step: Step | None) -> bool | None:
        return await self._journal.read(outcomes.passed_before, *key_of(check, step))


def key_of(check: AnyCheck, step: Step | None) -> CheckKey:
    name = check if isinstance(check, str) else check.name
    for_all_files = isinstance(check, str) and not _needs_a_file(check)
    return CheckKey(calls.redact_text(name), "" if step is None or for_all_files else step.id)


def _needs_a_file(check: AnyCheck) -> bool:
    return isinstance(check, str) and patterns.needs_a_file(check)
