"""What a step's note and the report say of another agent's work."""

from harness.core.text import count
from harness.journal import agent_sessions, log
from harness.journal.database import Db
from harness.reporting import spend
from harness.reporting.blocks import Block, Heading, Paragraph


def note(db: Db, step: str, attempt: int) -> str:
    """The end of a step's note: all that the agent reported in this attempt."""
    reports = [each for each in log.agent_reports(db, step) if each.attempt == attempt]
    if not reports:
        return ""
    lines = "".join(f"    {each.kind}: {each.detail}\n" for each in reports)
    return f"\nThe agent reported this, and the gate judged none of it:\n\n{lines}"


def section(db: Db) -> list[Block]:
    if (work := agent_sessions.total(db)) is None:
        return []
    spent = f"By its own account: {spend.of_agents(work)}."
    if 0 < work.unreported < work.sessions:
        spent += f" That leaves out {count(work.unreported, 'session')} with no figures."
    return [
        Heading("Agent"),
        Paragraph(
            f"{' and '.join(work.names)} did the work, in {count(work.sessions, 'session')}."
            " The gate judged what it asked for, and each step's diff. It did not see the agent's"
            " own use of the network, nor anything that it did without asking."
            f" The agent reported {count(work.unasked_calls, 'such call')}, which the steps' notes"
            " list, and may have made others."
        ),
        Paragraph(spent),
    ]
