"""Running the checks on the files that a branch is about to get, and not on those of the disk."""

import asyncio
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.changes.git import Repository
from harness.changes.view import View
from harness.core.folder import RunFolder
from harness.core.states import Status
from harness.core.text import some
from harness.gate.gate import Gate
from harness.journal import runs, steps
from harness.journal.task import reviews
from harness.journal.writer import Journal
from harness.task import whole
from harness.task.checks import Check


@dataclass(frozen=True, slots=True)
class TipChecks:
    """`own` are a program's checks, and `scratch` is a folder for temporary files."""

    journal: Journal
    gate: Gate
    folder: RunFolder
    own: Sequence[Check]
    scratch: Path

    async def failure(self, tip: Repository, ids: Collection[str]) -> str:
        """Why the files in this index, which hold these steps, do not pass; or '' if they do."""
        header = await self.journal.read(runs.header)
        if not header.settings.check_commands and not self.own:
            return ""
        differing = await asyncio.to_thread(tip.uncommitted)
        copies = Path(tempfile.mkdtemp(dir=self.scratch))
        await asyncio.to_thread(tip.write_files, differing, copies)
        files = {tip.top / name: copies / name for name in differing}
        is_as_on_disk = not files and tip.top == self.gate.root
        prepare = None if is_as_on_disk else partial(View.overwrite, files=files)

        held = [step for step in await self.journal.read(steps.in_plan_order) if step.id in ids]
        opened = whole.opened(self.journal, self.gate, self.folder, self.own, all_packages=True)
        async with opened as checks:
            failed = [c for c in await checks.run(held, prepare, final=False) if not c.passed]
            if not failed:
                failed = [c for c in await checks.run((), prepare) if not c.passed]
                # A final check that the whole task is to mend says nothing about a part of it.
                is_finished = header.status in (Status.CANDIDATE_READY, Status.ACCEPTED)
                if not is_finished or set(await self.journal.read(reviews.successes)) - set(ids):
                    failed = [checked for checked in failed if not checked.failed_before]
        if not failed:
            return ""
        lacks = f"; it lacks what is uncommitted in {some(differing)}" if differing else ""
        return f"on the new tip, a {failed[0].line}{lacks}"
