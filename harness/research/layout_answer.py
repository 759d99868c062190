"""A model's written answer in a report: its sections, the disagreements, and what is missing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from harness.core.questions import Question
from harness.core.text import count
from harness.core.work import ABSTRACT_ONLY
from harness.journal.evidence import Finding
from harness.reporting.blocks import Banner, Block, Bullets, Faint, Heading, Line, Paragraph, Strong
from harness.research.cells import Cell, CellState
from harness.research.layout_references import citations
from harness.research.model.written import Statement, Written
from harness.research.report import Report


def answer(
    report: Report, question: Question, written: Written, findings: Sequence[Finding]
) -> Iterator[Block]:
    """Lay out an answer. `findings` are the question's, in the order that it cites them by."""

    def line(statement: Statement) -> Line:
        if not statement.cites:
            return statement.text, " ", Faint("(no valid citation)")
        return statement.text, *citations(report, [findings[place] for place in statement.cites])

    def subheading(text: str) -> Block:
        return Heading(text, 3) if written.has_sections else Paragraph(Strong(text))

    if written.failure:
        yield Banner(f"There is no written answer: {written.failure}")
    for section, statements in groupby(written.statements, lambda statement: statement.section):
        if section:
            yield subheading(section)
        yield from (Paragraph(line(statement)) for statement in statements)
    if written.disagreements:
        yield subheading("Where the sources disagree")
        yield Bullets([line(statement) for statement in written.disagreements])
    if written.uncovered:
        unseen = _unseen(report, question, written)
        yield subheading("Not found in what was read" if unseen else "What no source covers")
        yield Bullets(written.uncovered)
        doubt = f" It may be in what the model did not see: {', '.join(unseen)}." if unseen else ""
        yield Paragraph(Faint(f"The model judged this from the quotes alone.{doubt}"))


def _unseen(report: Report, question: Question, written: Written) -> list[str]:
    """List what the answer was written without, which may hold what it calls missing."""
    column = report.grid.column(question)
    sources = Counter(filter(None, map(_shortfall, column)))
    sources["excluded"] = len(report.grid.rows) - len(column)
    unseen = [f"{count(number, 'source')} {how}" for how, number in sources.items() if number]
    if dropped := written.left_out + sum(len(round.left_out) for round in written.rounds):
        unseen.append(f"{count(dropped, 'finding')} left out of its notes")
    return unseen


def _shortfall(cell: Cell) -> str:
    """Say how the reading for a cell fell short of a model's reading of the whole source."""
    if cell.state == CellState.NOT_READ:
        return "not read"
    if cell.gaps.startswith(ABSTRACT_ONLY):
        return "read in abstract only"
    if cell.skimmed:
        return "skimmed"
    if cell.gaps:
        return "read in part"
    if cell.state == CellState.UNSUPPORTED:
        return "with no valid quote"
    return "searched only by words" if cell.by == "offline" else ""
