"""Judging by the command's errors: a step leaves none in its file, and adds none anywhere."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from harness.changes.view import View
from harness.core import diagnostics
from harness.core.current import Current
from harness.core.diagnostics import Diagnostic
from harness.core.states import Ending, Halt, Status
from harness.core.text import count, one_line
from harness.gate.gate import Gate
from harness.journal import steps
from harness.journal.steps import Step
from harness.journal.task import errors, outcomes
from harness.journal.task.outcomes import Checked
from harness.journal.writer import Journal
from harness.task import calls
from harness.task.errors import rounds
from harness.task.errors.command import Complaints, ErrorCommand
from harness.task.views import Views

_LONGEST_IN_FULL = 3_000


class ErrorCheck:
    """The check that `--each-error` adds to each step, and to the final ones."""

    def __init__(self, journal: Journal, gate: Gate, current: Current, views: Views) -> None:
        self._journal, self._command = journal, ErrorCommand(gate, current, views)
        self._at_start: dict[str, Sequence[Diagnostic]] = {}  # Of the steps that are at work.
        self._counting = asyncio.Lock()

    @property
    def name(self) -> str:
        return self._command.text

    def described(self, step: Step) -> str:
        own = f"no error in {step.source}, and " if step.source else ""
        return f"{self.name}  # need not pass: it must show {own}no new error in any file"

    async def first_round(self) -> None:
        """Queue the first steps, unless that has been done. It may raise `Halt`."""
        if await self._journal.read(errors.counted) is None:
            is_clean = not await self.next_round()
            self._journal.add(
                outcomes.set_passed_before, calls.redact_text(self.name), "", is_clean
            )

    async def next_round(self) -> bool:
        """Queue further steps, and say whether there are any. It may raise `Halt`."""
        return await self._journal.write(rounds.begin, _usable(await self._command.on_project()))

    async def begin(self, step: Step, view: View | None) -> bool:
        """Record the errors that the step starts from, and say whether its file has any."""
        complaints = _usable(await self._command.on(view, step))
        own = set(complaints.of(step.source))
        kept = [each if each in own else replace(each, text="") for each in complaints.found]
        self._at_start[step.id] = kept
        self._journal.add(errors.set_at_start, step.id, kept)
        if step.redo is None:
            self._journal.add(errors.set_left, len(complaints.errors))
        return bool(own)

    async def go_on(self, step: Step) -> None:
        """Take up a step that has begun, perhaps in another process."""
        if (found := await self._journal.read(errors.at_start, step.id)) is not None:
            self._at_start[step.id] = found

    async def end(self, step: Step, *, done: bool) -> None:
        """A step that has failed keeps its record, since a new grant lets it go on."""
        self._at_start.pop(step.id, None)
        if done and not await self._journal.read(steps.has_one_to_begin):
            await self._count()  # Otherwise the next step counts, as it begins.
        else:
            await self.recount()
        if done:
            self._journal.add(errors.forget_start, step.id)

    async def _count(self) -> None:
        """Count the project's errors. Steps that end together take turns, and share a run."""
        async with self._counting:
            with suppress(Halt):  # The ending will meet the same fault, and report it.
                complaints = await self._command.already_known() or await self._command.on_project()
                self._journal.add(errors.set_left, len(_usable(complaints).errors))

    async def recount(self) -> None:
        """Bring the count up to date, if that takes no run of the command."""
        if complaints := await self._command.already_known():
            self._journal.add(errors.set_left, len(complaints.errors))

    def shown(self, step: Step) -> str:
        """The errors that the step's file began with, for whoever does its work."""
        return _listed([each for each in self._at_start.get(step.id, ()) if each.text])

    async def judge(self, step: Step | None, view: View | None) -> Checked:
        """With no step, any error fails. Outside a step's attempt, only its file's errors do."""
        name, now = calls.redact_text(self.name), await self._command.on(view, step)
        if now.broken:
            return Checked(name, False, f"{now.output}\n{now.broken}", problem=now.broken)
        if step is None:
            faults = {"left": now.errors}
        else:
            new = await self._new_errors(step, now, view)
            elsewhere = [each for each in new if each.file != step.source]
            faults = {"in its file": now.of(step.source), "newly caused elsewhere": elsewhere}
        parts = {f"{count(len(own), 'error')} {where}": own for where, own in faults.items() if own}
        if not parts:
            # The command itself may still fail, for other files, so the name says what has passed.
            if step and now.errors:
                name += f" (no error in {step.source})" if step.source else " (no new error)"
            return Checked(name, True, "")
        output = "\n\n".join(f"{heading}:\n{_listed(own)}" for heading, own in parts.items())
        heading, [first, *_] = next(iter(parts.items()))
        problem = one_line(f"{heading}; {first.file}: {first.message}", 200)
        return Checked(name, False, output, problem=problem)

    async def _new_errors(self, step: Step, now: Complaints, view: View | None) -> list[Diagnostic]:
        if step.id not in self._at_start:
            return []
        new = diagnostics.added(self._at_start[step.id], now.errors)
        if not new or view is None:
            return new
        # After a merge or a wait, the view holds other steps' work, and with it their errors.
        project = await self._command.already_known() or await self._command.on_project()
        only_here = set(diagnostics.added(project.found, now.errors))
        return [each for each in new if each in only_here]


def _usable(complaints: Complaints) -> Complaints:
    """Halt the run if the command is broken on files that no step can be blamed for."""
    if complaints.broken:
        reason = f"--each-error gave no list of errors: {complaints.broken}"
        raise Halt(Ending(Status.BLOCKED, one_line(reason, 400)))
    return complaints


def _listed(found: Sequence[Diagnostic]) -> str:
    """The errors as they were printed, or only their places and messages if there are many."""
    whole = "\n".join(each.text for each in found)
    return whole if len(whole) <= _LONGEST_IN_FULL else "\n".join(each.brief for each in found)
