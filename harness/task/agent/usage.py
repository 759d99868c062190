"""What an agent has used: counted against the budget, and shown in notes and the report.

Every task imports this module, so it must not import the agent extra.
"""

import uuid
from dataclasses import replace
from decimal import Decimal

from harness.core.current import Current
from harness.core.states import Ending, Halt, Outcome, Status
from harness.core.text import count, one_line
from harness.events import Notice
from harness.gate.budget import Charge, Limit
from harness.journal import audit, log, spending
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.spending import DOLLARS, Session
from harness.journal.writer import Journal
from harness.reporting.blocks import Block, Heading, Paragraph
from harness.task import calls, notes
from harness.task.agent.program import Agent, Quirk

_MAX_PLAUSIBLE = 10**12  # A larger figure is nonsense, and could overflow a sum.
_NOTHING = Charge()


class Meter:
    """Keeps a session's totals in the journal, so that they outlast a kill."""

    def __init__(self, journal: Journal, current: Current, step: str, agent: Agent) -> None:
        self._journal, self._current, self._agent = journal, current, agent
        self._session = Session(str(uuid.uuid4()), step, agent.name)
        self._save(self._session)

    def add_tokens(self, reported: int) -> None:
        """Count one prompt. The protocol leaves open whether its figure is a running total."""
        if not 0 < reported < _MAX_PLAUSIBLE:
            return
        before = self._session.tokens or 0
        if Quirk.RUNNING_TOKEN_TOTAL in self._agent.quirks:
            tokens = max(before, reported)
        else:
            tokens = before + reported
        self._save(replace(self._session, tokens=tokens))

    def set_cost(self, amount: float, currency: str) -> None:
        """Take the session's cost so far. Agents report 0 for a model whose price they lack."""
        if (self._session.cost or 0) < amount < _MAX_PLAUSIBLE:
            currency = one_line(calls.redact_text(currency), 20).upper()
            self._save(replace(self._session, cost=amount, currency=currency))

    def count_unasked_call(self) -> None:
        self._save(replace(self._session, unasked_calls=self._session.unasked_calls + 1))

    def check_budget(self) -> None:
        """Raise `Halt` if the run has spent its budget."""
        session = self._session  # Its latest figures may still await a commit.
        dollars = session.cost if session.currency == DOLLARS else 0
        own = Charge(session.tokens or 0, Decimal(str(dollars)))
        check_budget(self._journal, self._current, session.id, own)

    def warn_if_uncounted(self) -> None:
        """After a whole prompt, say once for the run if the budget cannot be relied on."""
        if (budget := self._current.settings.budget) is None:
            return
        session, limit = self._session, Limit.parse(budget)
        unlimited = f"so the budget of {limit} cannot stop it; --timeout and --max-turns still hold"
        if limit.in_money and session.currency != DOLLARS:
            warning = f"{session.agent} reports no cost in US dollars, {unlimited}"
        elif not limit.in_money and session.tokens is None:
            warning = f"{session.agent} reports no tokens, {unlimited}"
        elif not limit.in_money and self._agent.undercounts_tokens:
            warning = f"{session.agent} reports only part of its tokens; give --budget in dollars"
        else:
            return
        self._journal.add(log.append_once, Notice(warning))

    def _save(self, session: Session) -> None:
        self._session = session
        self._journal.add(spending.save_session, session)


def check_budget(
    journal: Journal, current: Current, session: str = "", own: Charge = _NOTHING
) -> None:
    """Raise `Halt` if the run has spent its budget, counting `own` for the session with that id."""
    if current.settings.budget is None:
        return
    limit = Limit.parse(current.settings.budget)
    others = Charge(*journal.read_now(lambda db: spending.counted(db, without_session=session)))
    if limit.measure(own + others) >= limit.amount:
        reason = f"the budget of {limit} is spent; resume --budget raises it"
        raise Halt(Ending(Status.BUDGET_EXHAUSTED, reason))


async def with_reports(journal: Journal, attempt: Attempt, outcome: Outcome) -> Outcome:
    """Add to the outcome's note all that the agent has reported in this attempt."""
    await journal.commit()
    reports = await journal.read(log.agent_reports, attempt.step.id)
    lines = [f"{each.kind}: {each.detail}" for each in reports if each.attempt == attempt.number]
    if not lines:
        return outcome
    heading = "The agent reported this, and the gate judged none of it:"
    return replace(outcome, note=outcome.note and notes.extended(outcome.note, heading, lines))


def section(db: Db) -> list[Block]:
    """Return the report's section on the agent, which is empty if none has worked."""
    if (work := spending.agent_work(db)) is None:
        return []
    spent = f"By its own account: {work.line}."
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
