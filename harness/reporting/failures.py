"""The section that groups a run's failed steps by cause."""

from collections.abc import Sequence

from harness.journal.failures import FailureGroup
from harness.reporting.blocks import Block, Heading, Table
from harness.reporting.steering import ranges


def section(groups: Sequence[FailureGroup]) -> list[Block]:
    rows = [(g.selector, f"{len(g.steps):,}", g.line, ranges(g.steps)) for g in groups]
    head = ("Id", "Failed", "Cause", "Steps")
    return [Heading("Failures by cause"), Table(head, rows)] if rows else []
