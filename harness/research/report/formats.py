"""A research report in each of its formats."""

import re
from collections.abc import Iterator

from harness.core.questions import Question
from harness.core.text import visible_json
from harness.journal import evidence
from harness.journal.database import Db, to_json
from harness.journal.evidence import Finding
from harness.reporting import coverage, html, markdown, sheet, word
from harness.reporting.blocks import Quote
from harness.research.report import layout
from harness.research.report.data import Report
from harness.research.table.cells import Cell

AROUND, LINES_AROUND = 500, 8  # the most characters and lines on each side of a quote


def as_markdown(report: Report) -> str:
    return markdown.render(layout.blocks(report))


def as_html(db: Db, report: Report) -> str:
    blocks = layout.blocks(report, to_hand_over=True)
    cited = set(html.cited(blocks))
    contexts = {
        id: html.QuoteInContext(report.place(finding), *in_context(db, finding))
        for id, finding in report.quotes.items()
        if id in cited
    }
    return html.render(layout.title(report), blocks, contexts)


def json_lines(report: Report) -> Iterator[str]:
    for row in _findings(report):
        yield visible_json(to_json(row)) + "\n"


def findings_sheet(report: Report) -> str:
    columns = ("id", "question", "source", "locator", "quote", "claim", "score", "step")
    return sheet.render([columns, *([row[c] for c in columns] for row in _findings(report))])


def table_sheet(report: Report) -> str:
    """Render the table as CSV, with all the answer columns before the evidence columns."""
    questions = report.grid.questions
    head = ["step", "source", "state", *(f"{q.id}: {q.text}" for q in questions)]
    head += [f"evidence for {question.id}" for question in questions]
    rows = (
        [
            row.step.id,
            row.step.source,
            coverage.state_text(row.step),
            *map(_text, questions, row.cells),
            *map(_support, questions, row.cells),
        ]
        for row in sorted(report.grid.rows, key=lambda row: int(row.step.id[1:]))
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


def _best_passage(question: Question, cell: Cell) -> Finding | None:
    """The passage that stands for an offline cell in the CSV, unless the question names a type."""
    if question.named_type or cell.by != "offline" or cell.reviewed:
        return None
    passages = [finding for finding in (*cell.findings, *cell.candidates) if not finding.value]
    return next(iter(passages or cell.findings), None)


def _text(question: Question, cell: Cell) -> str:
    if best := _best_passage(question, cell):
        return best.quote if best.sure else f"{best.quote} (unsure)"
    return cell.text


def _support(question: Question, cell: Cell) -> str:
    if best := _best_passage(question, cell):
        return best.locator
    if not cell.findings:
        return ""
    best = cell.findings[0]
    return f"{best.locator}: “{best.quote}”" if cell.answer else best.locator


def _findings(report: Report) -> Iterator[dict[str, str | float]]:
    for line, finding in enumerate(report.evidence.findings, 1):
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
            "sure": finding.sure,
            "value": finding.value,
        }


def render(report: Report) -> bytes:
    blocks = layout.blocks(report, to_hand_over=True)
    cited = set(html.cited(block for block in blocks if not isinstance(block, Quote)))
    references = [
        Quote(id, finding.quote, report.place(finding))
        for id, finding in report.quotes.items()
        if id in cited
    ]
    return word.render(layout.title(report), blocks, references)
