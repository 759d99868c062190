"""What the screen needs of a run beyond the public calls."""

from importlib import import_module

from harness.api.run import Run
from harness.core.documents import Document
from harness.core.errors import UsageError
from harness.journal.research import evidence
from harness.task import summary


def changed_lines(run: Run) -> dict[str, str]:
    """By step, the lines that its diff adds or removes."""
    with run._client.record() as record:
        return summary.changed_lines(record)


def source_text(run: Run, step: str) -> tuple[Document, str]:
    """A step's source as it was last read, and the hash that names that text."""
    _, hash = run._client.read(lambda db: evidence.latest_text(db, step))
    if not hash:
        raise UsageError(f"{step} has not been read, so there is no text to show")
    return run._client.read(lambda db: evidence.document(db, hash)), hash


def prepare_to_correct() -> None:
    """Import what corrections and verdicts need, or the first key would wait 40 ms for it."""
    for name in ("research.report.verify", "research.table.corrections", "steering.lookup"):
        import_module(f"harness.{name}")


def defer_report(run: Run) -> None:
    """Have corrections and reviews leave the written report alone until `rewrite_report`."""
    run._client.defers_report = True
