"""Turning a queued instruction into a revision of the plan, exactly once."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from harness.core.current import Current
from harness.core.plan import CONTROLS, REDOS, Control, Operation, Plan
from harness.core.states import StepState
from harness.core.text import count, some
from harness.journal import attempts, audit, batches, queue, runs, steps
from harness.journal.database import Db
from harness.journal.queue import Instruction
from harness.journal.research import literature
from harness.journal.writer import Journal
from harness.steering import lookup, records
from harness.steering.merge import Merged, merge
from harness.steering.selectors import Names
from harness.steering.situation import Changes, Situation, are_many, vanished

# Has a model read the parts of an instruction that the grammar's operations leave unread.
Interpreter = Callable[[str, list[Operation]], Awaitable[list[Operation]]]


class Sources(Protocol):
    """What an instruction may need of the steps' sources. Each gives way to `should_halt`."""

    async def survey(self, should_halt: Callable[[], bool]) -> bool:
        """Store the text of every step that has none. Return False if it was halted."""

    async def changed(self, should_halt: Callable[[], bool]) -> Changes | None:
        """Compare the finished steps' sources with what was read. Return None if it was halted."""

    async def renamed(
        self, names: Sequence[str], should_halt: Callable[[], bool]
    ) -> dict[str, str] | None:
        """Look among `names` for the files that steps have lost. Return None if it was halted."""


class SurveyHalted(Exception):
    """The instruction needs every source's text, and a stop came before all were read."""


@dataclass(slots=True)
class Merger:
    """Looks up what an instruction needs, and commits what it changes.

    With `redoes_changed`, a refresh redoes the steps whose source has changed. That is wrong for
    a job whose steps change their sources themselves.
    """

    journal: Journal
    current: Current
    root: Path
    sources: Sources
    interpret: Interpreter
    ask_job: lookup.JobLookup
    pricing: lookup.Pricing
    cells_to_redo: lookup.CellLookup
    redoes_changed: bool
    _names: Names = field(default=Names(()), init=False)

    async def merge(
        self, instruction: Instruction, should_halt: Callable[[], bool]
    ) -> Control | None:
        """Merge the instruction, and return the stop, pause or resume that it holds, if any."""
        await self.journal.commit()
        operations = await self._operations(instruction, should_halt)
        added = [name for op in operations if op.verb == "add" for name in op.targets]
        if added and self.redoes_changed:
            operations = [*await self._rename(await self._renamed(added, should_halt)), *operations]
        if await self.journal.read(lookup.lacks_texts, operations):
            if not await self.sources.survey(should_halt):
                raise SurveyHalted
            await self.journal.commit()
        situation = await self._situation(operations)
        if any(operation.verb == "ask" for operation in operations):
            prices = await self.journal.read_long(self.pricing, operations)
            situation = replace(situation, prices=prices)
        if any(operation.verb in REDOS for operation in operations):
            cells = await self.journal.read_long(self.cells_to_redo, operations)
            situation = replace(situation, cells=cells)
        loaded = await self._records(operations)
        merged = await self.journal.write(_commit, instruction, operations, situation, loaded)
        if merged is None:
            return None
        if _retitles(merged):
            self._names = Names(())
        if _revises(operations):
            self.current.plan = await self.journal.read(queue.plan)
        return merged.control

    async def _operations(
        self, instruction: Instruction, should_halt: Callable[[], bool]
    ) -> list[Operation]:
        match instruction.operations:
            case None:
                operations = await self.journal.read(lookup.understand, instruction.text)
                return await self.interpret(instruction.text, operations)
            case [Operation(verb="refresh", targets=listed), *others]:
                return await self._refresh(listed, others, should_halt)
            case given:
                return list(given)

    async def _refresh(
        self, listed: Sequence[str], others: Sequence[Operation], should_halt: Callable[[], bool]
    ) -> list[Operation]:
        """Follow the renamed sources, and return what else a refresh has to do."""
        names = tuple(dict.fromkeys((*self.current.plan.names, *listed)))
        changes = await self.sources.changed(should_halt) if self.redoes_changed else Changes()
        if changes is None:
            raise SurveyHalted
        renamed = await self._renamed(names, should_halt) if self.redoes_changed else {}
        gone = [source for step, source in changes.gone.items() if step not in renamed]
        if are_many(len(gone), changes.read) and Operation("drop_missing") not in others:
            return [Operation("remark", text=f"nothing was changed: {vanished(gone)}")]
        exports = await self.journal.read(literature.records_files)
        return [
            *await self._rename(renamed),
            Operation("refresh", names),
            *(op for op in others if op.verb != "drop_missing"),
            *(Operation("records", text=name) for name in exports),
            Operation("redo", tuple(step for step in changes.redo if step not in renamed)),
        ]

    async def _renamed(
        self, names: Sequence[str], should_halt: Callable[[], bool]
    ) -> dict[str, str]:
        if (renamed := await self.sources.renamed(names, should_halt)) is None:
            raise SurveyHalted
        return renamed

    async def _rename(self, renamed: Mapping[str, str]) -> list[Operation]:
        """Give the steps their sources' new names. One that has failed is to be tried again."""
        if not renamed:
            return []
        old = [step for step in await self.journal.read(steps.in_plan_order) if step.id in renamed]
        new = [lookup.labelled(step._replace(source=renamed[step.id]), self.root) for step in old]
        await self.journal.write(steps.rename, new)
        self._names = Names(())
        moves = [f"{step.source} is now {renamed[step.id]}" for step in old]
        failed = tuple(step.id for step in old if step.state == StepState.FAILED)
        remark = Operation("remark", text=some(moves, 3))
        return [remark, Operation("redo", failed)] if failed else [remark]

    async def _records(self, operations: Sequence[Operation]) -> records.Loaded:
        names = [op.text for op in operations if op.verb == "records"]
        if not names or not self.current.plan.questions:
            return records.Loaded()
        loaded = await asyncio.to_thread(records.load, names, self.root)
        unread = await self.journal.read(records.undescribed)
        return await asyncio.to_thread(records.with_described, loaded, unread, self.root)

    async def _situation(self, operations: Sequence[Operation]) -> Situation:
        journal = self.journal
        if len(self._names) != len(self.current.plan.order):
            self._names = Names(await journal.read(steps.in_plan_order))
        situation = await journal.read(
            lookup.situation_without_steps, operations, self.root, self._names, self.ask_job
        )
        if not situation.found:
            return situation
        await journal.write(lookup.record_listing, list(situation.found))
        found = {
            name: [step if step.title else lookup.labelled(step, self.root) for step in new]
            for name, new in situation.found.items()
        }
        return replace(situation, found=found)


def _commit(
    db: Db,
    instruction: Instruction,
    operations: Sequence[Operation],
    situation: Situation,
    loaded: records.Loaded,
) -> Merged | None:
    """Write the new revision, the steps' states and the instruction's mark in one transaction."""
    if queue.get(db, instruction.id) != instruction:
        return None  # It was withdrawn a moment ago.
    unsaved = [step for found in situation.found.values() for step in found]
    situation = replace(situation, records=records.take(db, loaded, unsaved))
    situation = lookup.with_steps(db, situation, steps.LazySteps(db))
    if Operation("found") in operations:
        situation = replace(situation, results=records.take_results(db))
    situation = lookup.with_skimming(db, situation, operations)
    merged = merge(operations, situation, instruction.id)
    if _revises(operations):
        steps.insert(db, merged.added)
        queue.add_revision(db, instruction.id, merged.changes)
        for id in sorted(situation.cancellable & merged.plan.skipped.keys()):
            attempts.cancel(db, id, instruction.id)
        literature.bring_back(db, merged.plan.restored)
        steps.set_skipped(db, merged.plan.skipped)
        runs.set_goal(db, merged.plan.goal)
        audit.withdraw_for_skipped(db)
    if _retitles(merged):
        steps.set_titles(db, {id: own.words for id, own in merged.plan.assignments.items()})
    for change in merged.changes:
        match change.kind:
            case "prioritize":
                steps.put_first(db, change.steps)
            case "postpone" | "add":
                steps.put_last(db, change.steps)
            case "redo":
                steps.mark_redo(db, change.steps, instruction.id)
            case "unredo":
                steps.mark_redo(db, change.steps, None)
            case "reverse":
                steps.cancel_redo(db, int(change.text))
    if any(change.kind in ("move", "reverse") for change in merged.changes):
        steps.reorder(db, merged.plan.order)
    for sample in (op for op in operations if op.verb == "sample"):
        _queue_end_of_sample(db, sample, merged.plan, instruction.submitted_by)
    if merged.control == "review":
        runs.set_unseen_steps(db, True)
    if merged.changes and (sent := batches.count_sent_steps(db)):
        already = f"{count(sent, 'source')} had already been sent in batches"
        merged = replace(merged, note=f"{merged.note}; {already}")
    queue.mark_applied(db, instruction, merged.note, situation.finished)
    return merged


def _queue_end_of_sample(db: Db, sample: Operation, plan: Plan, by: str) -> None:
    """Queue the pause or stop that follows a sample, unless that is all the work there is."""
    due, size = steps.due(db, plan).values(), int(sample.text)
    may_grow = runs.header(db).settings.find  # Searches have yet to add their steps.
    if size < sum(not step.begun for step in due) or may_grow:
        for control in sample.targets:
            queue.submit(db, control, by, at=steps.progress(db, due) + size)


def _retitles(merged: Merged) -> bool:
    """Whether the words of a step, which are its title, may have changed."""
    kinds = {change.kind for change in merged.changes}
    return bool(merged.plan.assignments and kinds & {"assign", "reverse"})


def _revises(operations: Sequence[Operation]) -> bool:
    return any(operation.verb not in CONTROLS for operation in operations)
