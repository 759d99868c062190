"""Merging what an instruction does to the questions: ask, drop, reword, and redo their cells."""

from collections.abc import Sequence

from harness.core.questions import Question
from harness.core.states import StepState
from harness.core.text import count, one_line
from harness.journal.steps import Step
from harness.steering.draft import DraftRevision, listed


def find(draft: DraftRevision, id: str) -> Question | None:
    return next((question for question in draft.plan.questions if question.id == id.upper()), None)


def known(draft: DraftRevision, ids: Sequence[str]) -> list[str]:
    """The ids that are those of questions. The receipt names the others."""
    return [question.id for id in dict.fromkeys(ids) if (question := _named(draft, id))]


def ask(draft: DraftRevision, text: str) -> bool:
    """Add a question, and say whether it is a new one."""
    if _is_asked(draft, text):
        return False
    draft.change("ask", text=text)
    draft.say("ask", f"{draft.plan.questions[-1].id}: “{one_line(text, 80)}”")
    return True


def drop(draft: DraftRevision, id: str) -> None:
    if not (question := _named(draft, id)):
        return
    if len(draft.plan.questions) == 1:
        draft.notes.append(f"{question.id} is the last question, so it stays; `reword` changes it")
        return
    draft.change("unask", text=question.id)
    draft.say("drop", f"{question.id}: “{one_line(question.text, 80)}”")


def reword(draft: DraftRevision, id: str, text: str) -> None:
    if not (question := _named(draft, id)):
        return
    if not text:
        draft.notes.append(f"{id} is unchanged: give its new text, as in `reword {id}: TEXT`")
    elif not _is_asked(draft, text):
        if question.text == draft.plan.goal:
            draft.change("goal", text=text)
        draft.change("reword", text=text, names=(id,))
        draft.say("reword", f"{id}: “{one_line(text, 80)}”")


def redo(draft: DraftRevision, ids: Sequence[str], chosen: Sequence[Step]) -> None:
    """Ask again for these questions' cells in the chosen steps, if those have begun to be read."""
    if not (ids := known(draft, ids)):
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


def _named(draft: DraftRevision, id: str) -> Question | None:
    """The question with this id. If there is none, the receipt says so."""
    if not (question := find(draft, id)):
        draft.notes.append(f"there is no question {id}")
    return question


def _is_asked(draft: DraftRevision, text: str) -> bool:
    """Whether a question has this text already. If so, the receipt says which."""
    same = [question.id for question in draft.plan.questions if question.text == text]
    if same:
        draft.notes.append(f"already asked as {same[0]}")
    return bool(same)
