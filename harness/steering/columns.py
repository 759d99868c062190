"""Merging what an instruction does to the questions: ask, drop, reword, name, skim and redo."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from harness.core.plan import PlanChange
from harness.core.questions import Question, headline, name_problem, problem
from harness.core.states import StepState
from harness.core.text import count, one_line
from harness.journal.steps import Step
from harness.steering.draft import DraftRevision, listed


def find(draft: DraftRevision, id: str) -> Question | None:
    return next((question for question in draft.plan.questions if question.id == id.upper()), None)


def ask(draft: DraftRevision, text: str) -> None:
    if _is_asked(draft, text) or _is_refused(draft, Question(0, text)):
        return
    draft.change("ask", text=text)
    draft.say("ask", f"{draft.plan.questions[-1].id}: “{one_line(text, 80)}”")
    _tell_price(draft, text)


def drop(draft: DraftRevision, id: str) -> None:
    if not (question := _named(draft, id)):
        return
    if len(draft.plan.questions) == 1:
        draft.notes.append(f"{question.id} is the last question, so it stays; `reword` changes it")
        return
    _change_question(draft, PlanChange("unask", text=question.id))
    draft.say("drop", f"{question.id}: “{one_line(question.text, 80)}”")


def reword(draft: DraftRevision, id: str, text: str) -> None:
    """Ask a question in other words. Its column keeps its type."""
    if question := _named(draft, id):
        rewrite(draft, id, question.in_other_words(text))


def rewrite(draft: DraftRevision, id: str, text: str) -> None:
    """Replace a question's whole text, type and all."""
    if not (question := _named(draft, id)):
        return
    if not text:
        draft.notes.append(f"{id} is unchanged: give its new text, as in `reword {id}: TEXT`")
    elif not _is_asked(draft, text) and not _is_refused(draft, replace(question, text=text)):
        if question.text == draft.plan.goal and not draft.plan.title:
            draft.change("goal", text=text)
        _change_question(draft, PlanChange("reword", text=text, names=(id,)))
        draft.say("reword", f"{id}: “{one_line(text, 80)}”")


def _change_question(draft: DraftRevision, change: PlanChange) -> None:
    """Record the change. A goal that only lists the questions follows it."""
    is_listing = not draft.plan.title and draft.plan.goal == headline(draft.plan.questions)
    draft.record(change)
    if is_listing and (goal := headline(draft.plan.questions)) != draft.plan.goal:
        draft.change("goal", text=goal)


def name(draft: DraftRevision, id: str, text: str) -> None:
    """Give a question a name, or none. Its cells stand."""
    if not (question := _named(draft, id)):
        return
    if why := name_problem(replace(question, name=text), draft.plan.questions):
        draft.notes.append(f"the name of {id} is unchanged: {why}")
        return
    draft.record(PlanChange("name", text=text, names=(id,)))
    draft.say("change", f"the name of {id}")


def instruct(draft: DraftRevision, id: str, text: str) -> None:
    """Replace a question's instructions. As after a rewording, its cells are worked out again."""
    if _named(draft, id):
        draft.record(PlanChange("instruct", text=text, names=(id,)))
        draft.say("change", f"the instructions for {id}")


def redo(draft: DraftRevision, ids: Sequence[str], chosen: Sequence[Step]) -> None:
    """Ask again for these questions' cells in the chosen steps, if those have begun to be read."""
    if not (ids := _known_ids(draft, ids)):
        return
    under_way = (StepState.DONE, StepState.RUNNING)
    read = [s.id for s in chosen if s.state in under_way or (s.begun and not s.skipped_by)]
    if read:
        is_whole = len(chosen) == len(draft.plan.order)
        for id in ids:
            draft.change("reask", () if is_whole else read, names=(id,))
        cells = count(len(read) * len(ids), "cell")
        draft.say("redo", f"{cells} of {', '.join(ids)}: {listed(read)}")
    if failed := [step.id for step in chosen if step.state == StepState.FAILED]:
        draft.notes.append(f"{len(failed):,} failed, which `redo failed` reads: {listed(failed)}")
    if not read and not failed:
        draft.notes.append("none of those cells has been worked out yet")


def redo_cells(
    draft: DraftRevision, cells: Collection[tuple[str, str]], rows: Sequence[str], *, in_full: bool
) -> None:
    """Ask again for those of the cells, given as (step, question), that are in these rows."""
    ask_again = read_in_full if in_full else redo
    for id in draft.plan.columns:
        if chosen := [draft.steps[row] for row in rows if (row, id) in cells]:
            ask_again(draft, [id], chosen)


def skim(draft: DraftRevision, ids: Sequence[str]) -> None:
    """Have these questions' open cells worked out from the best passages alone."""
    if known := _known_ids(draft, ids):
        for id in known:
            draft.change("skim", names=(id,))
        draft.say("skim", f"long sources for the open cells of {', '.join(known)}")


def read_in_full(draft: DraftRevision, ids: Sequence[str], chosen: Sequence[Step]) -> None:
    """Have these cells read from the whole source. None that has been is paid for again."""
    if not (known := _known_ids(draft, ids or list(draft.plan.columns))):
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


def _tell_price(draft: DraftRevision, question: str) -> None:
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


def _may_be_skimmed(draft: DraftRevision, step: Step, question: str) -> bool:
    """Whether the cell was skimmed, or is being worked out by a step that may skim."""
    situation, column = draft.situation, draft.plan.columns[question]
    if (step.id, question) in situation.skimmed:
        return True
    if step.state != StepState.RUNNING or not column.skims(step.id, situation.skims):
        return False
    is_met = any(column.is_met_by(step.id, r) for r in situation.worked_under.get(step.id, ()))
    return step.redo is not None or not is_met


def _known_ids(draft: DraftRevision, ids: Sequence[str]) -> list[str]:
    """The ids that are those of questions. The receipt names the others."""
    return [question.id for id in dict.fromkeys(ids) if (question := _named(draft, id))]


def _named(draft: DraftRevision, id: str) -> Question | None:
    """The question with this id. If there is none, the receipt says so."""
    if not (question := find(draft, id)):
        draft.notes.append(f"there is no question {id}")
    return question


def _is_refused(draft: DraftRevision, question: Question) -> bool:
    """Whether this run cannot ask the question. If so, the receipt says why."""
    if why := problem(question, draft.plan.questions, has_model=draft.situation.has_model):
        draft.notes.append(f"did not ask “{one_line(question.wording, 60)}”: {why}")
    return bool(why)


def _is_asked(draft: DraftRevision, text: str) -> bool:
    """Whether a question has this text already. If so, the receipt says which."""
    same = [question.id for question in draft.plan.questions if question.text == text]
    if same:
        draft.notes.append(f"already asked as {same[0]}")
    return bool(same)
