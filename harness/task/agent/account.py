"""What a step's note and the report say of another agent's work."""

from dataclasses import replace

from harness.core.states import Outcome
from harness.core.text import count
from harness.journal import agent_sessions, log
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.reporting import spend
from harness.reporting.blocks import Block, Heading, Paragraph


async def with_reports(journal: Journal, attempt: Attempt, outcome: Outcome) -> Outcome:
    """Add to the outcome's note all that the agent has reported in this attempt."""
    await journal.commit()
    reports = await journal.read(log.agent_reports, attempt.step.id)
    lines = [
        f"    {each.kind}: {each.detail}\n" for each in reports if each.attempt == attempt.number
    ]
    if not lines:
        return outcome
    heading = "The agent reported this, and the gate judged none of it:"
    return replace(outcome, note=f"{outcome.note}\n{heading}\n\n{''.join(lines)}")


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
