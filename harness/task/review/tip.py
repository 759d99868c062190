"""Running the checks on the files that a branch is about to get, and not on those of the disk."""

import asyncio
import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from harness.changes.git import Repository
from harness.changes.view import View
from harness.core import patterns
from harness.core.current import Current
from harness.core.errors import CockpitError
from harness.core.states import Halt, Status
from harness.core.text import some
from harness.gate.gate import Gate
from harness.journal import queue, reviews, runs, steps
from harness.journal.outcomes import Checked
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task.checks import Baseline, Checker
from harness.task.views import Views


@dataclass(frozen=True, slots=True)
class TipChecks:
    journal: Journal
    gate: Gate
    views: Views

    async def failure(self, tip: Repository, ids: Collection[str]) -> str:
        """Why the files in this index, which hold these steps, do not pass; or '' if they do."""
        read = self.journal.read
        header = await read(runs.header)
        current = Current(await read(queue.plan), header.settings, attended=False)
        checker = Checker(self.gate, current, ())
        due: dict[object, tuple[str, Step | None]] = {}
        for step in await read(steps.in_plan_order):
            for check in map(str, checker.of_step(step) if step.id in ids else ()):
                due[check, step.source if patterns.FILE in check else ""] = check, step
        if header.status in (Status.CANDIDATE_READY, Status.ACCEPTED):
            due = {(check, ""): (str(check), None) for check in checker.final} | due
        if not due:
            return ""
        differing = await asyncio.to_thread(tip.uncommitted)
        is_whole = set(await read(reviews.successes)) <= set(ids)
        baseline = Baseline(self.journal, checker)
        try:
            async with self.views.lend() as view:
                await asyncio.to_thread(_check_out, tip, differing, view)
                for check, owner in due.values():
                    [result] = await baseline.compare([check], owner, view)
                    # A final check that the whole task is to mend says nothing about a part of it.
                    if not (result.passed or (result.failed_before and not (owner or is_whole))):
                        return _explained(result, differing)
        except Halt as halt:
            raise CockpitError(f"cannot check the commits: {halt.ending.reason}") from None
        return ""


def _check_out(tip: Repository, differing: Sequence[str], view: View) -> None:
    """Make the view's copies of these files what the index has."""
    view.mark_in_use()
    held = tip.entries()
    places = {n: view.place((tip.top / n).parent) / os.path.basename(n) for n in differing}
    places = {name: place for name, place in places.items() if place.is_relative_to(view.path)}
    for name, place in places.items():
        if name not in held and view.place(tip.top / name) != tip.top / name:
            shutil.rmtree(place, ignore_errors=True)
            place.unlink(missing_ok=True)
    for name in places.keys() & held.keys():
        tip.write_file(name, held[name], places[name])


def _explained(result: Checked, differing: Sequence[str]) -> str:
    lacks = f"; it lacks what is uncommitted in {some(differing)}" if differing else ""
    return f"on the new tip, a {result.line}{lacks}"
