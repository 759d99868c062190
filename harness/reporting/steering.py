"""The sections that say how a run was steered: its instructions, and its guidance by step."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import groupby

from harness.core.plan import fold_until
from harness.core.states import StepState
from harness.core.text import count
from harness.journal import attempts, queue, steps
from harness.journal.database import Db
from harness.journal.queue import Instruction
from harness.reporting.blocks import Block, Bullets, Heading, Line, Strong, Table


def sections(db: Db) -> list[Block]:
    return [*instructions(queue.everything(db)), *guidance(db)]


def instructions(given: Sequence[Instruction]) -> list[Block]:
    in_order = sorted(given, key=lambda i: (i.applied_at is None, i.applied_at or ""))
    rows = [(f"#{i.id}", i.text, i.submitted_by, _when(i), i.merge_note or "") for i in in_order]
    head = ("No.", "Instruction", "From", "Took effect", "What it changed")
    return [Heading("Instructions"), Table(head, rows)] if rows else []


def guidance(db: Db) -> list[Block]:
    """List the steps that are done by the guidance that they ran under."""
    revisions, in_force = queue.revisions(db), attempts.revisions_in_force(db)
    done = [step.id for step in steps.in_plan_order(db) if step.state == StepState.DONE]
    plan_at = cache(partial(fold_until, revisions))

    def under(step: str) -> str:
        given = plan_at(in_force[step]).guidance_for(step)
        return "; ".join(f"“{text}” (#{by})" if by else f"“{text}”" for text, by in given.items())

    groups: dict[str, list[str]] = {}
    for id in sorted(done, key=in_force.__getitem__):
        groups.setdefault(under(id), []).append(id)
    items: list[Line] = [
        (Strong(count(len(ids), "step")), f" under {given or 'no guidance'}: {ranges(ids)}")
        for given, ids in groups.items()
    ]
    return [Heading("Guidance"), Bullets(items)] if any(groups) else []


def ranges(ids: Iterable[str]) -> str:
    """Join step ids, with consecutive ones as a range: S01–S04, S09."""
    ordered = sorted(ids, key=lambda id: int(id[1:]))
    runs = groupby(enumerate(ordered), key=lambda pair: int(pair[1][1:]) - pair[0])
    spans = ([id for _, id in run] for _, run in runs)
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else run[0] for run in spans)


def _when(instruction: Instruction) -> str:
    if instruction.applied_at is None:
        return "withdrawn" if instruction.withdrawn_at else "not yet"
    moment = instruction.applied_at[:19].replace("T", " ")
    return f"after {count(instruction.after or 0, 'step')}, {moment} UTC"
