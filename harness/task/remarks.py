"""The report's sections on what was said: a proposer's own words, and its questions."""

from collections.abc import Iterator, Sequence

from harness.core.text import one_line
from harness.journal import audit, turns
from harness.journal.database import Db
from harness.reporting.blocks import Block, Bullets, Heading, Line, Paragraph, Strong
from harness.task.summary import StepSummary

_LONGEST = 2_000


def sections(db: Db, summaries: Sequence[StepSummary]) -> Iterator[Block]:
    if questions := [_question(*each) for each in audit.settled_questions(db)]:
        yield from (Heading("Questions"), Bullets(questions))
    said = turns.remarks(db)
    lines: list[Line] = []
    for each in summaries:
        id = each.step.id
        if each.summary:
            lines.append((Strong(f"{id}, summary:"), " ", one_line(each.summary, _LONGEST)))
        lines += (
            f"{id}, turn {number}: {one_line(text, _LONGEST)}" for number, text in said.get(id, ())
        )
    if lines:
        yield Heading("In the agent's words")
        yield Paragraph("The host has not checked these statements.")
        yield Bullets(lines)


def _question(step: str, question: str, state: audit.RequestState) -> Line:
    if state.answer == "answered":
        reply = f"{state.decided_by} answered: {state.reason}"
    else:
        reply = f"No answer: {state.reason or 'declined'} (by {state.decided_by})"
    return Strong(f"{step} asked:"), " ", one_line(question, _LONGEST), " ", one_line(reply)
