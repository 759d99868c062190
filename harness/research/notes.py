"""The note that a research step leaves on its source."""

from collections.abc import Mapping, Sequence

from harness.core.questions import Question
from harness.core.states import Note
from harness.core.text import count
from harness.journal.research.evidence import Answer
from harness.journal.steps import Step
from harness.reporting import markdown
from harness.reporting.blocks import Block, Bullets, Faint, Heading, Line, Paragraph, Strong

_PROVISIONAL = "Provisional: the report ranks all sources together."


def of_reading(
    step: Step,
    questions: Sequence[Question],
    answers: Sequence[Answer],
    readers: Mapping[str, Sequence[str]],
    is_retracted: bool,
    gaps: str,
) -> Note:
    """Write the note on a source. `readers` has the models that read for each question, if any."""
    blocks: list[Block] = [Paragraph(Strong("This work is retracted."))] if is_retracted else []
    if gaps:
        blocks.append(Paragraph(f"Read only in part: {gaps}"))
    for models in dict.fromkeys(readers.values()):
        how = f"Read by {' and '.join(models)}." if models else _PROVISIONAL
        own = [question for question, reader in readers.items() if reader == models]
        if len(own) < len(readers):
            how = f"{', '.join(own)}: {how}"
        blocks.append(Paragraph(Faint(how)))
    by_question = {answer.question: answer for answer in answers}
    for question in questions:
        if answer := by_question.get(question.id):
            blocks += [
                Heading(f"{question.id}. {question.text}"),
                *_answer(answer),
                *_rejected(answer),
            ]
    return _note(step, blocks)


def of_failure(step: Step, reason: str) -> Note:
    return _note(step, [Paragraph(f"Failed: {reason}")])


def _note(step: Step, blocks: Sequence[Block]) -> Note:
    head = Heading(f"{step.id} {step.title}", 1), Paragraph(f"Source: {step.source}")
    return Note(markdown.render(head), f"\n{markdown.render(blocks)}")


def _rejected(answer: Answer) -> list[Block]:
    if not answer.rejected_quotes:
        return []
    heading = f"Rejected, as not in the source: {count(answer.rejected, 'citation')}"
    return [Paragraph(Faint(heading)), Bullets([f"“{quote}”" for quote in answer.rejected_quotes])]


def _answer(answer: Answer) -> list[Block]:
    quotes: list[Line] = [
        f"“{found.quote}” ({found.locator}) {found.claim}" for found in answer.findings
    ]
    said = "; ".join(item.text for item in answer.items)
    if quotes:
        return [Paragraph(Strong(said)), Bullets(quotes)] if said else [Bullets(quotes)]
    if said or answer.rejected:
        return [Paragraph(f"Unsupported by any quote: {said or 'no answer'}")]
    return [Paragraph(f"Nothing found{' in the part skimmed' if answer.skimmed else ''}.")]
