"""What the screen needs of a run beyond the public calls."""

from harness.api.run import Run
from harness.core.documents import Document
from harness.core.errors import UsageError
from harness.journal.research import evidence
from harness.journal.task import turns


def summaries(run: Run) -> dict[str, str]:
    """By step, what a task's proposer said that it had done. The host has not checked it."""
    return run._client.read(turns.summaries_of_done)


def source_text(run: Run, step: str) -> tuple[Document, str]:
    """A step's source as it was last read, and the hash that names that text."""
    _, hash = run._client.read(lambda db: evidence.latest_text(db, step))
    if not hash:
        raise UsageError(f"{step} has not been read, so there is no text to show")
    return run._client.read(lambda db: evidence.document(db, hash)), hash


def defer_report(run: Run) -> None:
    """Have corrections and reviews leave the written report alone until `rewrite_report`."""
    run._client.defers_report = True
