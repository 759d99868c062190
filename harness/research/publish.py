"""Writing the workspace's report and findings, and knowing whether they are up to date."""

from harness.core.folder import RunFolder, write_whole
from harness.core.states import Ending
from harness.engine.notes import restore_notes
from harness.journal.database import Db
from harness.research import formats, report
from harness.research.findings import Evidence
from harness.research.verify import Published


def write(db: Db, folder: RunFolder, ending: Ending, collected: Evidence) -> Published:
    """Write report.md, findings.jsonl and any missing note. The caller stores what it returns."""
    restore_notes(db, folder)
    built = report.build(db, ending, collected)
    write_whole(folder.findings, formats.json_lines(built))
    write_whole(folder.report, formats.as_markdown(built))
    return Published.of(folder, collected, len(built.followups))
