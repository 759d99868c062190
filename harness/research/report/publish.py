"""What a research run gives out: its two files, its report in any format, and its table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.folder import RunFolder, write_whole
from harness.core.states import Ending, Status
from harness.engine.job import Record
from harness.engine.notes import restore_notes
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.research import spot_checks
from harness.journal.research.rankings import Published
from harness.reporting import bibliography, markdown
from harness.reporting.blocks import Block
from harness.research import identity
from harness.research.report import data, formats, layout
from harness.research.report import verify as checks
from harness.research.report.data import Report
from harness.research.table import findings
from harness.research.table.cells import Grid
from harness.research.table.findings import Evidence


def write(db: Db, folder: RunFolder, ending: Ending, collected: Evidence) -> Published:
    """Write report.md, findings.jsonl and any missing note. The caller stores what it returns."""
    report = data.build(db, ending, collected)
    return _write(db, folder, report, layout.blocks(report))


def write_and_check(
    db: Db, folder: RunFolder, ending: Ending, collected: Evidence
) -> tuple[Published, list[str]]:
    """Write the files as `write` does, and list what is untrue in them."""
    report = data.build(db, ending, collected)
    blocks = layout.blocks(report)
    return _write(db, folder, report, blocks), checks.just_written(db, folder, report, blocks)


def _write(db: Db, folder: RunFolder, report: Report, blocks: Sequence[Block]) -> Published:
    restore_notes(db, folder)
    write_whole(folder.findings, formats.json_lines(report))
    write_whole(folder.report, markdown.render(blocks))
    return Published(
        report_hash=checks.file_hash(folder, folder.report),
        findings_hash=checks.file_hash(folder, folder.findings),
        layout=layout.VERSION,
        last_correction=report.evidence.last_correction,
        taught=report.evidence.taught,
        followups=len(report.followups),
        as_written=report.as_written,
        last_spot_check=spot_checks.last_id(db),
    )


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
            return markdown.render(layout.blocks(built))
        case "html":
            return formats.as_html(record.db, built)
        case "csv":
            return formats.table_sheet(built) if table else formats.findings_sheet(built)
        case "bib":
            return bibliography.as_bibtex(built.references.values())
        case "ris":
            return formats.as_ris(built)
        case _:
            return "".join(formats.json_lines(built))


def as_xlsx(record: Record, folder: Path | None) -> bytes:
    from harness.research.report import workbook

    return workbook.render(_built(record), record.root, folder)


def as_docx(record: Record) -> bytes:
    return formats.as_docx(_built(record))


def _built(record: Record) -> Report:
    """The report to hand out now. Its sources may have changed since the run last looked."""
    sources = identity.compare(record.db, record.root, record.inspection())
    collected = findings.collect(record.db)
    readings = [
        replace(reading, stale=sources.stale.get((reading.step, reading.source_hash)))
        for reading in collected.readings
    ]
    built = data.build(record.db, record.ending, replace(collected, readings=readings))
    return replace(built, vanished=sources.vanished)


def verify(record: Record) -> list[str]:
    problems, status = checks.written(record.db, record.folder, record.ending), record.ending.status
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
