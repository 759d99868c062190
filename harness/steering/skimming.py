"""Merging what an instruction says of skimming, and telling what each way of reading costs."""

from collections.abc import Sequence

from harness.core.states import StepState
from harness.core.text import count
from harness.journal.steps import Step
from harness.steering import columns
from harness.steering.arranging import Arranger
from harness.steering.draft import listed


def skim(draft: Arranger, ids: Sequence[str]) -> None:
    """Have these questions' open cells worked out from the best passages alone."""
    if known := columns.known(draft, ids):
        for id in known:
            draft.change("skim", names=(id,))
        draft.say("skim", f"long sources for the open cells of {', '.join(known)}")


def read_in_full(draft: Arranger, ids: Sequence[str], chosen: Sequence[Step]) -> None:
    """Have these cells read from the whole source. None that has been is paid for again."""
    if not (known := columns.known(draft, ids or list(draft.plan.columns))):
        return
    is_whole = len(chosen) == len(draft.plan.order)
    cells: list[str] = []
    for id in known:
        again = [step.id for step in chosen if _may_be_skimmed(draft, step, id)]
        draft.change("unskim", () if is_whole else [step.id for step in chosen], names=(id,))
        if again:
            draft.change("reask", again, names=(id,))
        cells += again
    if cells:
        steps = listed(list(dict.fromkeys(cells)))
        draft.say("redo", f"{count(len(cells), 'cell')} of {', '.join(known)} in full: {steps}")
    else:
        draft.notes.append("none of those cells was skimmed; any still open will be read in full")


def tell_price(draft: Arranger, question: str) -> None:
    """Say what the question that was just asked costs each way, and how to choose the other."""
    if not (price := draft.situation.prices.get(question)):
        return
    id = draft.plan.questions[-1].id
    sources = f"for the {count(price.sources, 'source')} already read"
    if price.skimmed == price.in_full:
        draft.notes.append(f"{sources}, {price.in_full}: too short to skim")
    elif draft.situation.skims:
        other = f"`redo {id} in full` makes it {price.in_full}"
        draft.notes.append(f"{sources}, {price.skimmed} skimmed; {other}")
    else:
        other = f"`skim {id}` makes it {price.skimmed}"
        draft.notes.append(f"{sources}, {price.in_full} in full; {other}")


def _may_be_skimmed(draft: Arranger, step: Step, question: str) -> bool:
    """Whether the cell was skimmed, or is being worked out by a step that may skim."""
    situation, column = draft.situation, draft.plan.columns[question]
    if (step.id, question) in situation.skimmed:
        return True
    if step.state != StepState.RUNNING or not column.skims(step.id, situation.skims):
        return False
    is_met = any(column.is_met_by(step.id, r) for r in situation.worked_under.get(step.id, ()))
    return step.redo is not None or not is_met
