"""The table in a research report, and what people have said of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.core.questions import Question
from harness.core.states import StepState
from harness.core.text import count, one_line
from harness.journal.research.evidence import Finding
from harness.reporting import coverage
from harness.reporting.blocks import (
    Block,
    Bullets,
    Cite,
    Faint,
    Heading,
    Line,
    Paragraph,
    Span,
    Strong,
    Table,
)
from harness.research.report.data import Report
from harness.research.table.cells import SEPARATOR, Cell, CellState, Row

EXCERPT = 240  # characters of a quote in the table
_NARROW_EXCERPT = 100  # where several questions share its width, and an appendix has the quotes
_STATE_ORDER = (StepState.DONE, StepState.FAILED, StepState.SKIPPED)


def sources(report: Report) -> Iterator[Block]:
    """A row for each source: its state, and its cells."""
    questions = report.grid.questions
    yield Heading("Sources")
    if report.folder:
        yield Paragraph(Faint(f"Files are named from {report.folder}"))
    if len(questions) == 1:
        rows = sorted(report.grid.rows, key=_best_first)
        if any(row.cells[0].answer for row in rows):
            head = ["Answer", "Best finding"]
            cells = [
                [_cell(report, questions[0], row.cells[0]), _best(report, row.cells[0])]
                for row in rows
            ]
        else:
            head = ["Best finding"]
            cells = [[_best(report, row.cells[0])] for row in rows]
    else:
        rows = report.grid.in_step_order
        head = [one_line(question.heading, 64) for question in questions]
        cells = [
            [_cell(report, *pair) for pair in zip(questions, row.cells, strict=True)]
            for row in rows
        ]
    for row, own in zip(rows, cells, strict=True):
        if row.exclusion:
            own[:] = [Faint("excluded")] * len(own)
    lines = [
        (row.step.id, _source(report, row), _state(report, row), *own)
        for row, own in zip(rows, cells, strict=True)
        if not (report.screened and row.exclusion)
    ]
    if len(lines) < len(rows):
        yield Paragraph(Faint("Those that a person excluded are listed under “Excluded”."))
    yield Table(("Step", "Source", "State", *head), lines)
    yield from _readers(report)


def _state(report: Report, row: Row) -> str:
    """What became of a source. In a screened review, one that is simply done has its verdict."""
    if report.screened and row.step.state == StepState.DONE and not row.step.reason:
        return report.screened.marks(row.step).keyword
    return coverage.state_text(row.step)


def _readers(report: Report) -> Iterator[Block]:
    """Which cells each reader gave, if there were several. Those of people have their own list."""
    cells: dict[str, list[str]] = {}
    for row in report.grid.in_step_order:
        for question, cell in zip(report.grid.questions, row.cells, strict=True):
            if cell.given_by and cell.by != "person" and not row.exclusion:
                cells.setdefault(cell.given_by, []).append(f"{row.step.id} {question.id}")
    if len(cells) > 1:
        *others, usual = sorted(cells, key=lambda reader: len(cells[reader]))
        for reader in others:
            yield Paragraph(Faint(f"Given by {reader}: {', '.join(cells[reader])}."))
        yield Paragraph(Faint(f"Given by {usual}: the others that no person has set."))


def _source(report: Report, row: Row) -> Line:
    if row.step.id not in report.labels:
        return report.name(row.step.source)
    cited = report.references[row.step.id]
    return (cited.label, " ", Faint(cited.name)) if cited.adds_name else cited.label


def _best_first(row: Row) -> tuple[int, float]:
    state, findings = row.step.state, row.cells[0].findings
    place = _STATE_ORDER.index(state) if state in _STATE_ORDER else len(_STATE_ORDER)
    return place, -findings[0].score if findings else float("inf")


def _cell(report: Report, question: Question, cell: Cell) -> Line:
    if cell.lacks_value(question):
        return Faint("passage only"), *_remarks(report, cell)
    if not cell.answer:
        return _best(report, cell)
    if cell.state == CellState.UNSUPPORTED:
        return Faint(cell.text)
    if question.needs_model:
        return *_cited_items(report, cell), *_notes(cell)
    return Strong(cell.answer), *_remarks(report, cell)


def _cited_items(report: Report, cell: Cell) -> Iterator[Span]:
    """The rows or the entries of a list, each with its own citation."""
    for index, item in enumerate(cell.items):
        yield f"{SEPARATOR if index else ''}{item.text}"
        yield from _citation(report, item.findings)
        if item.doubt:
            yield from (" ", Faint("(?)"))


def _best(report: Report, cell: Cell) -> Line:
    if not cell.findings:
        return Faint("no quote" if cell.answer else cell.label)
    best = cell.findings[0]
    length = EXCERPT if len(report.grid.questions) == 1 else _NARROW_EXCERPT
    return excerpt(best.quote, length), " ", Faint(best.locator), *_remarks(report, cell)


def _remarks(report: Report, cell: Cell) -> Iterator[Span]:
    """A cell's citation, and then its notes."""
    yield from _citation(report, cell.findings)
    yield from _notes(cell)


def _citation(report: Report, findings: Sequence[Finding]) -> Iterator[Span]:
    if findings and (id := report.ids.get(findings[0].key)):
        yield from (" ", Cite(id))


def _notes(cell: Cell) -> Iterator[Span]:
    if not cell.answer:  # A quote is shown with its locator, which names OCR already.
        cell = replace(cell, by_ocr=False)
    for note in cell.notes_with_mark:
        yield from (" ", Faint(f"({note})"))


def excerpt(quote: str, length: int = EXCERPT) -> str:
    """A quote as a cell of the table shows it."""
    if len(quote) > length:
        quote = re.sub(r" \S{0,30}$", "", quote[:length]) + "…"
    return f"“{quote}”"


def corrections(report: Report) -> Iterator[Block]:
    """What people have set, confirmed and excluded."""
    cells = [
        (row.step.id, question.id, cell, cell.correction)
        for row in report.grid.rows
        for question, cell in zip(report.grid.questions, row.cells, strict=True)
        if cell.correction and not row.exclusion
    ]
    if cells:
        total = sum(len(report.grid.column(question)) for question in report.grid.questions)
        yield Heading("Reviewed by a person")
        yield Paragraph(f"{len(cells):,} of {count(total, 'cell')} were set or confirmed.")
    items: list[Line] = []
    for step, question, cell, given in cells:
        if cell.by == "person" or cell.outdated:
            note = f" ({given.note})" if given.note else ""
            flag = f"; {cell.outdated}" if cell.outdated and not cell.stale else ""
            text = cell.text if cell.items else one_line(cell.text, EXCERPT)
            origin = f"; {cell.quote_origin}" if cell.quote_origin else ""
            items.append(f"{step} {question}, by {given.decided_by}: {text}{note}{origin}{flag}")
    if items:
        yield Bullets(items)
    yield from _excluded(report)


def _excluded(report: Report) -> Iterator[Block]:
    """The excluded sources, with one item for those that share a person and a reason."""
    groups: dict[str, list[str]] = {}
    for row in report.grid.in_step_order:
        if given := row.exclusion:
            why = f"by {given.decided_by}" + (f": {given.note}" if given.note else "")
            groups.setdefault(why, []).append(f"{row.step.id} {report.name(row.step.source)}")
    items: list[Line] = [
        (Strong(f"{len(names):,} {why}"), " — ", "; ".join(names)) for why, names in groups.items()
    ]
    if items:
        yield Heading("Excluded")
        yield Bullets(items)
