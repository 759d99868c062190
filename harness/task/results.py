"""A task's reports and their verification, whether it is alive, interrupted or ended."""

import os
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import CockpitError, UsageError
from harness.core.folder import RunFolder, write_whole
from harness.core.states import Ending
from harness.engine.job import Record
from harness.engine.notes import restore_notes
from harness.gate import paths
from harness.gate.inspection import written_path
from harness.journal import queue, reviews, runs
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.reporting import html, markdown, sheet
from harness.reporting.blocks import Banner
from harness.task import history, summary
from harness.task import report as content
from harness.tools.changes import fingerprint, patch


def report(record: Record, format: str = "md", table: bool = False) -> str:
    """Render the report. A task's CSV is always its table of steps, so `table` is ignored."""
    goal = queue.plan(record.db).goal
    match format:
        case "md":
            return markdown.render(content.build(record, goal))
        case "html":
            return html.render(goal, content.build(record, goal))
        case "csv":
            summaries = summary.of_steps(record, summary.result_edits(record))
            head = [name.lower().replace(" ", "_") for name in content.head(summaries)]
            return sheet.render([head, *content.rows(summaries)])
        case "patch":
            return _patch(record)
    raise UsageError(f"a task has no {format} report; it has md, html, csv, xlsx, docx and patch")


def as_xlsx(record: Record) -> bytes:
    """The table of steps, under the report's banners."""
    from harness.reporting import xlsx

    goal = queue.plan(record.db).goal
    banners = [block for block in content.build(record, goal) if isinstance(block, Banner)]
    summaries = summary.of_steps(record, summary.result_edits(record))
    head, rows = content.head(summaries), content.rows(summaries)
    columns = [xlsx.SheetColumn(name, 8 if name == "Step" else 32) for name in head]
    return xlsx.render(goal, [xlsx.Sheet("Steps", banners, columns, rows)])


def as_docx(record: Record) -> bytes:
    from harness.reporting import word

    goal = queue.plan(record.db).goal
    return word.render(goal, content.build(record, goal))


def verify(record: Record) -> list[str]:
    """List where the files differ from the record. It runs nothing, so it is safe on any run."""
    problems = content.differences(record)
    if (written := runs.fact(record.db, "written")) is None:
        return [*problems, "there is no report yet: the run has not reached an ending"]
    try:
        if fingerprint(paths.read(written_path(record.folder, record.folder.report))) != written:
            problems.append("report.md has been changed since the host wrote it")
    except OSError as error:
        problems.append(f"report.md cannot be read: {error.strerror}")
    return problems


async def write(journal: Journal, folder: RunFolder, root: Path, ending: Ending) -> None:
    """Write report.md, and any note that is missing, from all that has been queued."""
    await journal.commit()
    facts = await journal.read(lambda db: write_files(Record(db, folder, root, ending)))
    await journal.write(record_written, facts)


def write_files(record: Record) -> dict[str, object]:
    """Write report.md and any missing note. Return the facts to keep about that report."""
    text = report(record)
    restore_notes(record.db, record.folder)
    write_whole(record.folder.report, text)
    return {"written": fingerprint(text.encode()), "last review": reviews.last_id(record.db)}


def record_written(db: Db, facts: Mapping[str, object]) -> None:
    for name, value in facts.items():
        runs.set_fact(db, name, value)


def lacks_a_review(db: Db) -> bool:
    """Whether a person has reviewed a step since report.md was written."""
    return bool(runs.fact(db, "last review", 0) != reviews.last_id(db))


def _patch(record: Record) -> str:
    """The whole change, with paths from the top of the repository, as `git apply` needs."""
    root = record.root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    parts, beyond = [], []
    edits = history.outside_workspace(summary.result_edits(record), root, record.folder)
    for file in summary.changed_files(edits):
        if not (path := history.absolute(file.path, root)).is_relative_to(top):
            beyond.append(f"Left out, since it lies outside the project: {file.path!r}\n")
            continue
        try:
            parts.append(patch(os.path.relpath(path, top), summary.change(record, file)))
        except OSError as error:
            raise CockpitError(f"cannot make the patch: {file.path}: {error.strerror}") from None
    return "".join(beyond + parts)
