"""What a client asks of a research run, whether it is alive, interrupted or ended."""

from harness.core.errors import UsageError
from harness.core.states import Status
from harness.engine.job import Record
from harness.journal import steps
from harness.journal.evidence import Finding
from harness.reporting import records
from harness.research import findings, formats
from harness.research import verify as checks
from harness.research.cells import Cell, CellState
from harness.research.grid import Grid, Row
from harness.research.report import Report, build

__all__ = ["Cell", "CellState", "Finding", "Grid", "Row", "context", "report", "table", "verify"]


def report(record: Record, format: str = "md", table: bool = False) -> str:
    """`jsonl` gives what findings.jsonl would hold now; `table` turns the CSV into the table."""
    if format not in ("md", "html", "csv", "jsonl", "bib", "ris"):
        raise UsageError(
            f"a research run has no {format} report; it has md, html, csv, xlsx, docx, bib and ris"
        )
    if table and format != "csv":
        raise UsageError("--table goes with --format csv; the other formats hold the table already")
    built = _built(record)
    match format:
        case "md":
            return formats.as_markdown(built)
        case "html":
            return formats.as_html(record.db, built)
        case "csv":
            return formats.table_sheet(built) if table else formats.findings_sheet(built)
        case "bib":
            return records.as_bibtex(built.references.values())
        case "ris":
            return records.as_ris(built.references.values())
        case _:
            return "".join(formats.json_lines(built))


def as_xlsx(record: Record) -> bytes:
    from harness.research import workbook

    return workbook.render(_built(record), record.root)


def as_docx(record: Record) -> bytes:
    from harness.research import printout

    return printout.render(_built(record))


def _built(record: Record) -> Report:
    return build(record.db, record.ending, findings.collect(record.db))


def verify(record: Record) -> list[str]:
    problems, status = checks.written(record.db, record.folder), record.ending.status
    if (
        problems
        and record.folder.report.exists()
        and (status.alive or status == Status.INTERRUPTED)
    ):
        problems.insert(0, f"the run is {status}, so report.md is from an earlier ending")
    return [*problems, *checks.originals(record.db, record.root, record.inspection())]


def table(record: Record, step: str | None = None) -> Grid:
    """Sources by questions, in working order, or the row of one step. It ranks nothing."""
    db = record.db
    listed = steps.in_working_order(db) if step is None else filter(None, [steps.get(db, step)])
    return findings.as_it_stands(db, step).table(list(listed))


def context(record: Record, finding: Finding) -> tuple[str, str, str]:
    """The text before a finding's quote, the quote as its source has it, and the text after it."""
    return formats.in_context(record.db, finding)
