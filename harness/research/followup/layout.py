"""Follow-ups in the words and blocks of a report."""

from collections.abc import Callable, Iterator, Sequence

from harness.core.text import count, some
from harness.journal.research.evidence import Finding
from harness.journal.research.followups import Claim, Followup
from harness.reporting.blocks import (
    Block,
    Bullets,
    Cite,
    Faint,
    Heading,
    Line,
    Paragraph,
    Quote,
    Span,
    Strong,
)
from harness.reporting.xlsx import Sheet, SheetColumn

UNCITED = "(no valid citation)"
FIGURES_NOTE = "From the table, worked out by the host"


def warnings(followup: Followup) -> Iterator[str]:
    """What the reader must know before the answer."""
    if followup.corrected:
        yield f"Corrected or excluded since this answer: {some(followup.corrected)}. Ask again."
    if followup.stale:
        yield f"Changed or gone since it was read, and quoted here: {some(followup.stale)}."
    if retracted := [*dict.fromkeys(p.source for p in followup.passages if p.retracted)]:
        yield f"Retracted, and cited here: {some(retracted)}."
    if followup.failure:
        yield f"There is no written answer: {followup.failure}"
    if followup.claims:
        return
    if not followup.passages:
        yield "No matching passage. The sources may still say it in other words."
    elif not any(passage.sure for passage in followup.passages):
        yield "No clear match. These passages come closest."


def method(followup: Followup) -> str:
    """What was looked at, and who answered."""
    looked = f"Looked at {followup.looked_at}."
    if not followup.claims:
        return f"{looked} The passages were chosen by their words, without a language model."
    written = f"{looked} Worded by {followup.model} in {count(followup.calls, 'call')}."
    if not followup.withheld:
        return written
    withheld = count(followup.withheld, "claim")
    return f"{written} Left out, as not borne out by what it cites: {withheld}."


def section(followups: Sequence[Followup], place: Callable[[Finding], str]) -> Iterator[Block]:
    if followups:
        yield Heading("Follow-ups")
    for followup in followups:
        yield Heading(f"{followup.id}. {followup.question}", 3)
        yield from answer(followup, place)


def answer(followup: Followup, place: Callable[[Finding], str]) -> Iterator[Block]:
    yield from (Paragraph(Strong(warning)) for warning in warnings(followup))
    yield from (Paragraph(_claim(followup, claim)) for claim in followup.claims)
    if followup.figures:
        yield Paragraph(Faint(f"{FIGURES_NOTE}:"))
        yield Bullets(
            [f"{followup.figure_id(n)}: {f.text}" for n, f in enumerate(followup.figures)]
        )
    for id, passage in followup.passages_by_id.items():
        yield Quote(id, passage.quote, place(passage))
    yield Paragraph(Faint(method(followup)))


def _claim(followup: Followup, claim: Claim) -> Line:
    support: list[Span] = [Faint(f"({followup.figure_id(place)})") for place in claim.figures]
    support += (Cite(followup.passage_id(place)) for place in claim.passages)
    return claim.text, *(span for cite in support or [Faint(UNCITED)] for span in (" ", cite))


def cited(followup: Followup, claim: Claim) -> str:
    """A claim with its citations, as plain text."""
    ids = followup.cited_by(claim)
    return f"{claim.text} [{', '.join(ids)}]" if ids else f"{claim.text} {UNCITED}"


def sheets(followups: Sequence[Followup], place: Callable[[Finding], str]) -> list[Sheet]:
    """The workbook's sheet of follow-ups, with a row for each part of an answer, if it has any."""
    rows = [
        [str(followup.id), followup.question, *part]
        for followup in followups
        for part in _parts(followup, place)
    ]
    widths = {"No.": 6, "Question": 40, "Part": 12, "Text": 80, "From": 40}
    columns = [SheetColumn(head, width) for head, width in widths.items()]
    return [Sheet("Follow-ups", [], columns, rows)] if rows else []


def _parts(followup: Followup, place: Callable[[Finding], str]) -> Iterator[tuple[str, str, str]]:
    for warning in warnings(followup):
        yield "warning", warning, ""
    for claim in followup.claims:
        yield "answer", cited(followup, claim), followup.model or ""
    for position, figure in enumerate(followup.figures):
        yield followup.figure_id(position), figure.text, FIGURES_NOTE
    for id, passage in followup.passages_by_id.items():
        yield id, passage.quote, place(passage)
    yield "method", method(followup), ""
