"""`--each-error`: running its command, judging steps by it, and making steps in rounds.

A round has a step for each file with errors. A step must leave none there, and add none anywhere.
"""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

from harness.changes.view import View
from harness.core import diagnostics
from harness.core.current import Current
from harness.core.diagnostics import Diagnostic
from harness.core.plan import ERRORS, Assignment, Operation
from harness.core.problem import what_went_wrong
from harness.core.states import Ending, Halt, Status, StepState
from harness.core.system import Completed
from harness.core.text import count, one_line
from harness.gate.effects import Command
from harness.gate.gate import Action, Gate
from harness.journal import queue, runs, steps
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import outcomes
from harness.journal.task.outcomes import Checked
from harness.journal.writer import Journal
from harness.task import calls
from harness.task.views import Views
from harness.tools import withholding

MAX_ROUNDS = 5
_LONGEST_IN_FULL = 3_000

MAX_OUTPUT_MEGABYTES = 16
_REMEMBERED = 8
_FIRST_CODE_OF_SHELL = 126  # From here on, a program was not found or has died of a signal.
# Python, Node and Rust exit from a crash with a code that a linter might give as well.
_CRASH = re.compile(r"^(?:Traceback \(most recent|Node\.js v\d|thread '.*panicked at)", re.M)
# Of tools that are joined with `;`, the exit code is the last one's, whatever became of the others.
_NOT_STARTED = re.compile(r"^(?:/bin/)?sh: .*(?:not found|Permission denied|No such file).*", re.M)
_FAILURE = re.compile(r"^(?:\S+: )?(?:fatal|error)(?: [A-Z]+\d+)?: .*", re.M)


@dataclass(frozen=True, slots=True)
class Complaints:
    """What one run of the command has `found`, warnings included, and which of it are `errors`.

    If it is `broken`, which says how, nothing is known about the errors, and there is its `output`.
    """

    found: Sequence[Diagnostic] = ()
    errors: Sequence[Diagnostic] = ()
    broken: str = ""
    output: str = ""

    def of(self, file: str) -> list[Diagnostic]:
        return [each for each in self.errors if each.file == file]


class ErrorCommand:
    """Runs the command as a check is run: through the gate, and without the user's secrets.

    It runs at most once for each state of the files.
    """

    def __init__(self, gate: Gate, current: Current, views: Views) -> None:
        self._gate, self._current, self._views = gate, current, views
        self._known: dict[tuple[str, str], Complaints] = {}  # By the command and the tree.
        self._running: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    @property
    def text(self) -> str:
        return self._current.settings.each_error or ""

    async def on(self, view: View | None, step: Step | None = None) -> Complaints:
        """What it says of the view, or else of the real files. Steps that ask together share it."""
        if (tree := await self._views.fingerprint(view)) is None:
            return await self._run(view, step)
        key = self.text, tree
        async with self._running.setdefault(key, asyncio.Lock()):
            complaints = self._known.pop(key, None) or await self._run(view, step)
            if not complaints.broken:
                self._known[key] = complaints
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
        return complaints

    async def on_project(self) -> Complaints:
        """What it says of the project as it is now."""
        if not self._current.settings.isolate:
            return await self.on(None)
        async with self._views.lend() as view:
            view.mark_in_use()
            complaints = await self.on(view)
            change = (await asyncio.to_thread(view.changes)).change
        # What `--fix` mends in a view is lost with it, so the project would only seem clean.
        if rewritten := [part.path.name for part in change if part.before and part.after]:
            self._known.clear()
            return Complaints(broken=f"it changes {rewritten[0]}, and must only report")
        return complaints

    async def already_known(self) -> Complaints | None:
        """What it has said of the project as it is now, if it has been run on just those files."""
        return self._known.get((self.text, await self._views.fingerprint(None) or ""))

    async def _run(self, view: View | None, step: Step | None) -> Complaints:
        settings, root, name = self._current.settings, self._gate.root, calls.redact_text(self.text)
        action = Action("check", (Command(self.text, confined=False),), name, name, "shell")
        decision = await self._gate.admit_own(action, step, "--each-error")
        if not decision.allowed:
            return Complaints(broken=decision.reason)
        withheld = await asyncio.to_thread(withholding.find, settings, root, "", view)
        folder, argv = view.path if view else root, ["/bin/sh", "-c", self.text]
        done = await withheld.run(argv, folder, view, settings.timeout, MAX_OUTPUT_MEGABYTES << 20)
        return await asyncio.to_thread(_read, self.text, done, root, folder, settings.timeout)


def _read(command: str, done: Completed, root: Path, folder: Path, timeout: float) -> Complaints:
    output = calls.redact_text(done.text)
    found = diagnostics.parse(output, root, folder, command)
    errors = diagnostics.errors(found, failed=done.code != 0)
    said = what_went_wrong(output) if output.strip() else "it printed nothing"
    if done.code is None:
        broken = f"no result within {timeout:g} s (--timeout)"
    elif done.cut:
        broken = f"it printed more than {MAX_OUTPUT_MEGABYTES} MB"
    elif not 0 <= done.code < _FIRST_CODE_OF_SHELL or _CRASH.search(output):
        broken = f"it crashed, with exit code {done.code}: {said}"
    elif done.code and not errors:
        broken = f"exit code {done.code}, and no error at a file's path and line: {said}"
    elif failure := _NOT_STARTED.search(output) or (not errors and _FAILURE.search(output)):
        broken = f"a part of it failed: {one_line(failure[0], 200)}"
    else:
        return Complaints(found, errors)
    return Complaints(broken=broken, output=output)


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
        if await self._journal.read(outcomes.error_count) is None:
            is_clean = not await self.next_round()
            self._journal.add(
                outcomes.set_passed_before, calls.redact_text(self.name), "", is_clean
            )

    async def next_round(self) -> bool:
        """Queue further steps, and say whether there are any. It may raise `Halt`."""
        return await self._journal.write(_begin_round, _usable(await self._command.on_project()))

    async def begin(self, step: Step, view: View | None) -> bool:
        """Record the errors that the step starts from, and say whether its file has any."""
        complaints = _usable(await self._command.on(view, step))
        own = set(complaints.of(step.source))
        kept = [each if each in own else replace(each, text="") for each in complaints.found]
        self._at_start[step.id] = kept
        self._journal.add(outcomes.set_errors_at_start, step.id, list(map(astuple, kept)))
        if step.redo is None:
            self._journal.add(outcomes.set_errors_left, len(complaints.errors))
        return bool(own)

    async def go_on(self, step: Step) -> None:
        """Take up a step that has begun, perhaps in another process."""
        if (found := await self._journal.read(outcomes.errors_at_start, step.id)) is not None:
            self._at_start[step.id] = [Diagnostic(*each) for each in found]

    async def end(self, step: Step, *, done: bool) -> None:
        """A step that has failed keeps its record, since a new grant lets it go on."""
        self._at_start.pop(step.id, None)
        if done and not await self._journal.read(steps.has_one_to_begin):
            await self._count()  # Otherwise the next step counts, as it begins.
        else:
            await self.recount()
        if done:
            self._journal.add(outcomes.forget_errors_at_start, step.id)

    async def _count(self) -> None:
        """Count the project's errors. Steps that end together take turns, and share a run."""
        async with self._counting:
            with suppress(Halt):  # The ending will meet the same fault, and report it.
                complaints = await self._command.already_known() or await self._command.on_project()
                self._journal.add(outcomes.set_errors_left, len(_usable(complaints).errors))

    async def recount(self) -> None:
        """Bring the count up to date, if that takes no run of the command."""
        if complaints := await self._command.already_known():
            self._journal.add(outcomes.set_errors_left, len(complaints.errors))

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


def _begin_round(db: Db, complaints: Complaints) -> bool:
    """Queue the steps of another round, and say whether there are any."""
    earlier, left = outcomes.round_digests(db), len(complaints.errors)
    identities = sorted(each.identity for each in complaints.errors)
    digest = hashlib.sha256(repr(identities).encode()).hexdigest()
    number, operations = len(earlier) + 1, []
    # The same errors as before an earlier round mean that the rounds since have gained nothing.
    if number <= MAX_ROUNDS and digest not in earlier:
        operations = _steps_of_round(db, complaints, number)
    if operations:
        text = f"round {number}: {count(left, 'error')}"
        instruction = queue.submit(db, text, "the host", operations=operations)
        outcomes.add_round(db, left, digest, instruction)
    elif earlier:
        outcomes.set_errors_left(db, left)
    else:
        outcomes.add_round(db, left, digest, None)
    return bool(operations)


def _steps_of_round(db: Db, complaints: Complaints, number: int) -> list[Operation]:
    """A file whose step has failed or was skipped gets no other: that is for a person to say."""
    files, known = diagnostics.by_file(complaints.errors), steps.in_plan_order(db)
    left_alone = {step.source for step in known if step.state != StepState.DONE}
    words = "Fix its errors" if number == 1 else f"Fix its errors, round {number}"
    wanted = (Assignment(words, file) for file in files if file not in left_alone)
    operations = [Operation("step", (ERRORS,), assignment.line) for assignment in wanted]
    # A failed step whose errors others have cured is done at no cost. In place, its own edits may
    # be the cure, and a redo would take them out.
    failed = (step for step in known if step.state == StepState.FAILED and ERRORS in step.tags)
    cured = tuple(step.id for step in failed if step.source not in files)
    if cured and runs.header(db).settings.isolate:
        operations.append(Operation("redo", cured))
    return operations


def why_no_more_rounds(db: Db) -> str:
    """Say why errors that are left get no further round."""
    if len(outcomes.round_digests(db)) >= MAX_ROUNDS:
        return f"not clean after {MAX_ROUNDS} rounds"
    return "not clean, and another round would gain nothing"
