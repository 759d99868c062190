"""Counting what one session of an agent spends, and holding the run to its budget."""

import uuid
from dataclasses import replace
from decimal import Decimal

from acp.schema import Cost, Usage

from harness.core.current import Current
from harness.core.states import Ending, Halt, Status
from harness.core.text import one_line
from harness.events import Notice
from harness.gate.budget import Charge, Limit
from harness.journal import agent_sessions, log, runs, spending
from harness.journal.agent_sessions import DOLLARS, Session
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.task import redaction
from harness.tools.agent.catalog import Agent, Quirk

_MOST_BELIEVABLE = 10**12  # A larger figure is nonsense, and could overflow a sum.
_NOTHING = Charge()


class Meter:
    """Keeps a session's totals in the journal, so that they outlast a kill."""

    def __init__(self, journal: Journal, current: Current, step: str, agent: Agent) -> None:
        self._journal, self._current, self._agent = journal, current, agent
        self._session = Session(str(uuid.uuid4()), step, agent.name)
        self._save(self._session)

    def add_tokens(self, usage: Usage) -> None:
        """Count one prompt. The protocol leaves open whether its figure is a running total."""
        if not 0 < usage.total_tokens < _MOST_BELIEVABLE:
            return
        before = self._session.tokens or 0
        if Quirk.RUNNING_TOKEN_TOTAL in self._agent.quirks:
            tokens = max(before, usage.total_tokens)
        else:
            tokens = before + usage.total_tokens
        self._save(replace(self._session, tokens=tokens))

    def set_cost(self, cost: Cost) -> None:
        """Take the session's cost so far. Agents report 0 for a model whose price they lack."""
        if (self._session.cost or 0) < cost.amount < _MOST_BELIEVABLE:
            currency = one_line(redaction.text(cost.currency), 20).upper()
            self._save(replace(self._session, cost=cost.amount, currency=currency))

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
        self._journal.add(_notify_once, warning)

    def _save(self, session: Session) -> None:
        self._session = session
        self._journal.add(agent_sessions.save, session)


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


def _notify_once(db: Db, warning: str) -> None:
    if runs.fact(db, "budget warning") != warning:
        runs.set_fact(db, "budget warning", warning)
        log.append(db, Notice(warning))
