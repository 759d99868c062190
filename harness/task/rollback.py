"""What becomes of a step's edits when the step is redone, or fails."""

import asyncio
from pathlib import Path

from harness.core.states import StepState
from harness.journal import attempts, edits, turns
from harness.journal.edits import Edit
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task import history
from harness.task.restore import Restorer


class Rollback:
    """Takes a step's edits off the disk, and brings its earlier result back if a redo fails."""

    def __init__(self, journal: Journal, restorer: Restorer, root: Path) -> None:
        self._journal, self._restorer, self._root = journal, restorer, root

    async def before_redo(self, step: Step, attempt: int) -> str:
        """Restore the step's files and set its result aside. Return why not, if it is refused."""
        journal, earlier = self._journal, await self._edits(step)
        made = await asyncio.to_thread(history.in_force, earlier, self._root)
        chosen = history.with_whole_moves(made, earlier)
        restored = await self._restorer.with_approval(chosen, step, f"{step.id}/{attempt}/restore")
        past = await journal.read(attempts.past, step.id)
        last_success = max((a.number for a in past if a.state == StepState.DONE), default=0)
        result = [edit for edit in restored.edits if edit.attempt <= last_success]
        journal.add(edits.mark, made, "done")
        journal.add(edits.mark, restored.edits, "undone")
        journal.add(edits.mark, result, "set_aside")
        journal.add(edits.drop_intents, step.id)
        await journal.write(turns.withdraw_requests, step.id)
        return f"the redo was refused: {restored.refusal}" if restored.refused else ""

    async def after_redo(self, step: Step) -> None:
        """Give up the result that was set aside, since the redo has succeeded."""
        aside = [edit for edit in await self._edits(step) if edit.state == "set_aside"]
        self._journal.add(edits.mark, aside, "undone")

    async def after_failure(self, step: Step, attempt: int) -> str:
        """Restore the failed edits and reapply any earlier result. Return a remark on it."""
        journal, known = self._journal, await self._edits(step)
        is_redo = step.state == StepState.DONE
        by = "a failed redo" if is_redo else "--restore-failed"
        failed = [edit for edit in known if edit.state == "done"]
        if is_redo:
            failed = [edit for edit in failed if edit.attempt == attempt]
        restored = await self._restorer.on_request("restore", failed, step, by)
        await journal.write(edits.mark, restored.edits, "undone")
        aside = [edit for edit in known if edit.state == "set_aside"]
        reapplied = await self._restorer.on_request("reapply", aside, step, by)
        journal.add(edits.mark, aside, "undone")
        journal.add(edits.mark, reapplied.edits, "done")
        if restored.refused or reapplied.refused:
            journal.add(attempts.void, step.id)
            return f"; not put back: {restored.refusal or reapplied.refusal}"
        return "; its files were put back" if restored.files and not is_redo else ""

    async def _edits(self, step: Step) -> list[Edit]:
        await self._journal.commit()
        return await self._journal.read(edits.of_step, step.id)
