"""The note that a task's step leaves in the workspace."""

from collections.abc import Iterable

from harness.core.states import Note
from harness.core.text import one_line
from harness.journal.steps import Step
from harness.reporting import markdown
from harness.reporting.blocks import Block, Heading, Listing, Paragraph


def of_step(step: Step, ending: str, entries: Iterable[str] = ()) -> Note:
    head = markdown.render([Heading(f"{step.id} {step.source}", 1)])
    return extended(Note(head, ""), ending, entries)


def extended(note: Note, sentence: str, entries: Iterable[str]) -> Note:
    """Add a sentence to a note, and under it a line for each entry."""
    blocks: list[Block] = [Paragraph(sentence)]
    if listed := "\n".join(map(one_line, entries)):
        blocks.append(Listing(listed))
    return Note(note.head, f"{note.body}\n{markdown.render(blocks)}")
