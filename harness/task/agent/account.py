"""What a step's note and the report say of another agent's work."""

from dataclasses import replace

from harness.core.states import Outcome
from harness.core.text import count
from harness.journal import agent_sessions, audit, log
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.reporting import spend
from harness.reporting.blocks import Block, Heading, Paragraph
from harness.task import notes


async def with_reports(journal: Journal, attempt: Attempt, outcome: Outcome) -> Outcome:
    """Add to the outcome's note all that the agent has reported in this attempt."""
    await journal.commit()
    reports = await journal.read(log.agent_reports, attempt.step.id)
    lines = [f"{each.kind}: {each.detail}" for each in reports if each.attempt == attempt.number]
    if not lines:
        return outcome
    heading = "The agent reported this, and the gate judged none of it:"
    return replace(outcome, note=notes.extended(outcome.note, heading, lines))


def section(db: Db) -> list[Block]:
    if (work := agent_sessions.total(db)) is None:
        return []
    spent = f"By its own account: {spend.of_agents(work)}."
    if 0 < work.unreported < work.sessions:
        spent += f" That leaves out {count(work.unreported, 'session')} with no figures."
    seen = (
        f"{' and '.join(work.names)} did the work, in {count(work.sessions, 'session')}."
        " The gate judged what it asked for, and each step's diff. It did not see the agent's use"
        " of the network, nor anything that it did without asking."
    )
    if work.unasked_calls:
        seen += f" The agent reported {count(work.unasked_calls, 'such call')}; the log lists them."
    if _ran_unconfined(db):
        seen += " It had no sandbox, so it could also read and change files beyond its diff."
    return [Heading("Agent"), Paragraph(seen), Paragraph(spent)]


def _ran_unconfined(db: Db) -> bool:
    return any(
        effect["kind"] == "delegate" and not effect["confined"]
        for row in audit.rows(db)
        if row.granted
        for effect in row.effects
    )
