"""Running the command of `--each-error`, at most once for each state of the files."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from harness.changes.view import View
from harness.core import diagnostics
from harness.core.current import Current
from harness.core.diagnostics import Diagnostic
from harness.core.problem import what_went_wrong
from harness.core.system import Completed
from harness.core.text import one_line
from harness.gate.effects import Command
from harness.gate.gate import Action, Gate
from harness.journal.steps import Step
from harness.task import calls
from harness.task.views import Views
from harness.tools import withholding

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
    """Runs the command as a check is run: through the gate, and without the user's secrets."""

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
