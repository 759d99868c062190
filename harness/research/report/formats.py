"""A research report as HTML, Word, JSON lines and CSV."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from harness.core.documents import Work
from harness.core.text import visible_json
from harness.journal.database import Db, to_json
from harness.journal.research import evidence
from harness.journal.research.evidence import Finding
from harness.reporting import bibliography, coverage, html, sheet, word
from harness.reporting.blocks import Quote, cited
from harness.reporting.references import Reference
from harness.research.report import layout
from harness.research.report.data import Report
from harness.research.table.cells import Cell
from harness.sources.listing.find import is_url

AROUND, LINES_AROUND = 500, 8  # the most characters and lines on each side of a quote


def as_html(db: Db, report: Report) -> str:
    blocks = layout.blocks(report, standalone=True)
    ids = set(cited(blocks))
    contexts = {
        id: html.QuoteInContext(report.place(finding), *in_context(db, finding))
        for id, finding in report.quotes.items()
        if id in ids
    }
    return html.render(layout.title(report), blocks, contexts)


def as_ris(report: Report) -> str:
    """The cited works. Once screening has begun, the others follow, and each has its verdict."""
    selection, listed = report.selection, dict(report.references)
    if not (selection and selection.has_begun):
        return bibliography.as_ris(listed.values())
    for step in (row.step for row in report.grid.rows):
        if step.id not in listed:
            work = report.works.get(step.id) or Work(url=step.source if is_url(step.source) else "")
            listed[step.id] = Reference(step.id, report.name(step.source), work)
    marks = {row.step.id: selection.marks(row.step) for row in report.grid.rows}
    return bibliography.as_ris(listed.values(), marks)


def as_docx(report: Report) -> bytes:
    blocks = layout.blocks(report, standalone=True)
    ids = set(cited(blocks)) - {block.id for block in blocks if isinstance(block, Quote)}
    references = [
        Quote(id, finding.quote, report.place(finding))
        for id, finding in report.quotes.items()
        if id in ids
    ]
    return word.render(layout.title(report), blocks, references)


def json_lines(report: Report) -> Iterator[str]:
    for row in _findings(report):
        yield visible_json(to_json(row)) + "\n"


def findings_sheet(report: Report) -> str:
    columns: tuple[str, ...] = (
        "id",
        "question",
        "source",
        "locator",
        "quote",
        "claim",
        "score",
        "step",
    )
    if report.stale:
        columns += ("source_changed",)
    if report.evidence.retracted:
        columns += ("retracted",)
    if report.models:
        columns += ("model",)
    rows = ([row.get(column, "") for column in columns] for row in _findings(report))
    return sheet.render([columns, *rows])


def table_sheet(report: Report) -> str:
    """Render the table as CSV, with all the answer columns before the evidence columns."""
    questions = report.grid.questions
    head = ["step", "source", "state", *(f"{q.id}: {q.name or q.text}" for q in questions)]
    head += [f"evidence for {question.label}" for question in questions]
    if report.models:
        head += [f"{question.label} given by" for question in questions]
    rows = (
        [
            row.step.id,
            row.step.source,
            coverage.state_text(row.step),
            *(cell.text for cell in row.cells),
            *map(_evidence, row.cells),
            *(cell.given_by for cell in row.cells if report.models),
        ]
        for row in report.grid.in_step_order
        if not row.exclusion
    )
    return sheet.render([head, *rows])


def in_context(db: Db, finding: Finding) -> tuple[str, str, str]:
    """The text before a quote, the quote as its source has it, and the text after it."""
    first = max(finding.start - AROUND, 0)
    text = evidence.excerpt(db, finding.document, first, finding.end + AROUND + 1)
    start, end = finding.start - first, finding.end - first
    before, after = text[:start], text[end:]
    if before.count("\n") > LINES_AROUND:
        before = "…\n" + "\n".join(before.split("\n")[-LINES_AROUND:])
    elif first:
        before = "…" + re.sub(r"^\S{0,30}\s+", "", before)
    if after.rstrip().count("\n") > LINES_AROUND:
        after = "\n".join(after.split("\n")[:LINES_AROUND]) + "\n…"
    elif len(after) > AROUND:
        after = re.sub(r"\s+\S{0,30}\Z", "", after) + "…"
    return before.lstrip(), text[start:end], after.rstrip()


def _evidence(cell: Cell) -> str:
    """Where a cell's best quote is, and the quote too unless the cell shows it."""
    if not cell.findings:
        return ""
    locator = cell.findings[0].locator
    where = f"{locator}: “{cell.quote}”" if cell.answer else locator
    return f"{where} ({cell.doubt})" if cell.doubt and not cell.only_searched else where


def _findings(report: Report) -> Iterator[dict[str, Any]]:
    items = defaultdict(list)
    for question in report.grid.questions:
        for listed in report.grid.items(question):
            for key in dict.fromkeys(finding.key for finding in listed.item.findings):
                items[key].append(listed.item.to_json())
    for line, finding in enumerate(report.evidence.findings, 1):
        model = report.models.get((finding.step, finding.question), "")
        yield {
            "id": f"F{line}",
            "question": finding.question,
            "source": finding.source,
            "quote": finding.quote,
            "locator": finding.locator,
            "score": finding.score,
            "claim": finding.claim,
            "step": finding.step,
            "start": finding.start,
            "end": finding.end,
            "key": finding.key,
            "by": finding.by,
            "model": model if finding.by == "model" else "",
            "sure": finding.sure,
            "value": finding.value,
            "items": items[finding.key],
            **({"retracted": True} if finding.retracted else {}),
            **({"source_changed": True} if finding.step in report.stale else {}),
        }
