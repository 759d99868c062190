"""The sections on a run's course, for either job: instructions, guidance, failures and cost."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import groupby

from harness.core.plan import fold_until
from harness.core.states import StepState
from harness.core.text import count
from harness.journal import attempts, queue, steps
from harness.journal.database import Db
from harness.journal.failures import FailureGroup
from harness.journal.queue import Instruction
from harness.journal.spending import Spent, in_dollars
from harness.reporting.blocks import Block, Bullets, Heading, Line, Paragraph, Strong, Table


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


def failures(groups: Sequence[FailureGroup]) -> list[Block]:
    rows = [(g.selector, f"{len(g.steps):,}", g.line, ranges(g.steps)) for g in groups]
    head = ("Id", "Failed", "Cause", "Steps")
    return [Heading("Failures by cause"), Table(head, rows)] if rows else []


def spending(spent: Spent, projected: Spent | None = None) -> list[Block]:
    """Say what was spent. `projected` is what the steps that are left would cost."""
    said = []
    if spent.tokens and spent.estimated:
        said.append(
            f"Used {amount_spent(spent)}, by estimate: the server did not count every reply."
        )
    elif spent.tokens:
        said.append(f"Spent {amount_spent(spent)}.")
    if kinds := _kinds(spent):
        said.append(f"Of those tokens: {kinds}.")
    if lost := spent.maybe_billed:
        said.append(f"Calls that got no reply may have been billed up to {_figures(lost)}.")
    if out := spent.in_batches:
        said.append(f"Batches that are still out may cost up to {_figures(out)}.")
    if projected and projected.tokens:
        said.append(f"The rest would take {amount_spent(projected)}.")
    return [Paragraph(" ".join(said))] if said else []


def amount_spent(spent: Spent) -> str:
    return f"about {_figures(spent)}" if spent.estimated else _figures(spent)


def _figures(spent: Spent) -> str:
    price = "price unknown" if spent.cost is None else in_dollars(spent.cost)
    return f"{count(spent.tokens, 'token')} ({price})"


def _kinds(spent: Spent) -> str:
    kinds = {
        "read from the cache": spent.cached_tokens,
        "written to the cache": spent.cache_write_tokens,
        "reasoning": spent.reasoning_tokens,
    }
    return ", ".join(f"{tokens:,} {kind}" for kind, tokens in kinds.items() if tokens)
