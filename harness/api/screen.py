"""What the screen needs of a run beyond the public calls."""

from harness.api.run import Run
from harness.journal import turns


def summaries(run: Run) -> dict[str, str]:
    """By step, what a task's proposer said that it had done. The host has not checked it."""
    return run._client.read(turns.summaries_of_done)


def defer_report(run: Run) -> None:
    """Have corrections and reviews leave the written report alone until `rewrite_report`."""
    run._client.defers_report = True
