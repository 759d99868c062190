"""How a report says how much of the work it covers."""

from collections import Counter
from collections.abc import Mapping, Sequence

from harness.core.states import Cause, Ending, Status, StepState
from harness.core.text import count, some
from harness.journal.steps import Step
from harness.reporting.blocks import Banner, Block, Bullets, Heading, Line, Paragraph, Strong

_MAX_GROUPS = 20
_CUT_SHORT = {
    Status.STOPPED: "stopped at your request",
    Status.BUDGET_EXHAUSTED: "the budget ran out",
    Status.BLOCKED: "blocked",
    Status.INTERRUPTED: "interrupted",
    Status.RUNNING: "still running,",
    Status.UNDONE: "ended by an undo,",
    Status.PAUSED: "paused",
    Status.WAITING: "waiting for an approval",
}


def opening(
    ending: Ending,
    steps: Sequence[Step],
    noun: str,
    outstanding: Mapping[str, Sequence[str]] | None = None,
    with_gaps: int = 0,
    missed: Sequence[str] = (),
    extents: Mapping[str, int] = {},
) -> list[Block]:
    """The first lines of a report, in which `noun` names a step.

    `outstanding` has the questions left for steps that are done, and `with_gaps` counts the steps
    that are done only in part. `missed` says what else the run was given and could not take in.
    `extents` counts the steps that were not meant to be read in full, by how far they were.
    """
    states = Counter(step.state for step in steps)
    done, failed = states[StepState.DONE], states[StepState.FAILED]
    share = f"{done:,} of {count(len(steps), noun)}"
    outstanding = outstanding or {}
    unfinished = (StepState.PENDING, StepState.RUNNING)
    left = [s for s in steps if s.state in unfinished or s.redo is not None or s.id in outstanding]
    lacking = {"failed": failed, "with gaps": with_gaps}
    flaws = [*_counted(lacking), *missed]
    if left:
        how = _CUT_SHORT.get(ending.status, "ended")
        if ending.cause == Cause.AWAITS_REVIEW:
            how = "held for you to review the plan"
        headline = f"Partial: {how} after {share}"
        if again := sum(step.state == StepState.DONE for step in left):
            headline += f", {again:,} of them due for a redo"
            if cells := sum(map(len, outstanding.values())):
                headline += f" or a new question ({count(cells, 'cell')})"
    elif flaws:
        headline = f"Partial: {share} done, {', '.join(flaws)}"
    elif ending.status == Status.BLOCKED:
        headline = f"Not passed: {share} done"
    elif done < len(steps):
        headline = f"Complete as instructed: {share} done"
    else:
        headline = f"Complete: {share} done"
    if unchanged := sum(step.is_unchanged for step in steps):
        headline += f"; {unchanged:,} unchanged"
    if in_part := _counted(extents):
        headline += f"; {', '.join(in_part)}"
    is_good = not left and not flaws and ending.status != Status.BLOCKED
    blocks: list[Block] = [Banner(headline, good=is_good)]
    if ending.reason and ending.status in (Status.BLOCKED, Status.BUDGET_EXHAUSTED):
        status = ending.status.replace("_", " ").capitalize()
        blocks.append(Banner(f"{status}: {ending.reason}"))
    return [*blocks, Paragraph(tally(states))]


def _counted(numbers: Mapping[str, int]) -> list[str]:
    return [f"{number:,} {what}" for what, number in numbers.items() if number]


def tally(states: Mapping[StepState, int]) -> str:
    done, skipped, failed = (
        states.get(state, 0) for state in (StepState.DONE, StepState.SKIPPED, StepState.FAILED)
    )
    rest = sum(states.values()) - done - skipped - failed
    return f"{done:,} done · {skipped:,} skipped · {failed:,} failed · {rest:,} not reached"


def state_text(step: Step) -> str:
    """Say what became of a step, and why."""
    match step.state:
        case StepState.DONE:
            return f"done: {step.reason}" if step.reason else "done"
        case StepState.SKIPPED if step.screened_out:
            return step.reason
        case StepState.SKIPPED:
            return f"skipped by instruction #{step.skipped_by}"
        case StepState.FAILED:
            return f"failed: {step.reason}"
        case StepState.RUNNING:
            return "not finished"
        case StepState.PENDING:
            return "not finished" if step.begun else "not reached"


def exceptions(steps: Sequence[Step], names: Mapping[str, str]) -> list[Block]:
    """The steps that were not simply done, grouped by what became of them. `names` is by id."""
    groups: dict[str, list[str]] = {}
    for step in sorted(steps, key=lambda step: step.state != StepState.FAILED):
        what = "screened out" if step.screened_out else state_text(step)
        groups.setdefault(what, []).append(names[step.id])
    groups.pop("done", None)
    items: list[Line] = [
        (Strong(f"{len(group):,} {what}"), " — ", some(group)) for what, group in groups.items()
    ]
    if len(items) > _MAX_GROUPS:
        items[_MAX_GROUPS:] = [f"and {len(items) - _MAX_GROUPS:,} more, in the table"]
    return [Heading("Not covered"), Bullets(items)] if items else []
