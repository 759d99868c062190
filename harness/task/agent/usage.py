"""What an agent reports and spends: logging it, holding it to the budget, and summing it up."""

import asyncio
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal

from acp import schema
from acp.schema import Cost, Usage

from harness.core.current import Current
from harness.core.states import Ending, Halt, Outcome, Status
from harness.core.text import count, one_line
from harness.events import AgentReported, Notice
from harness.gate.budget import Charge, Limit
from harness.journal import audit, log, runs, spending
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.spending import DOLLARS, Session
from harness.journal.writer import Journal
from harness.reporting import spend
from harness.reporting.blocks import Block, Heading, Paragraph
from harness.task import calls, notes
from harness.task.agent.program import Agent, Quirk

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
            currency = one_line(calls.redact_text(cost.currency), 20).upper()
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


def _notify_once(db: Db, warning: str) -> None:
    if runs.fact(db, "budget warning") != warning:
        runs.set_fact(db, "budget warning", warning)
        log.append(db, Notice(warning))


MAX_EVENTS = 500  # Of each kind in a session, so that talk cannot crowd out the calls.
SLOW_CALL_S = 3.0  # A call that lasts longer is also logged while it runs.
_MAX_EVENT_CHARS = 1_000
_MAX_PARAGRAPH_CHARS = 20_000  # Far more than is shown, so that no secret is cut before blanking.
_MAX_WORDS_CHARS = 4_000
_MAX_CALLS_KEPT = 100
_CALL_FIELDS = ("kind", "status", "title", "name", "content", "locations", "raw_input")
_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


@dataclass(slots=True)
class _Call:
    known: schema.ToolCallUpdate
    slow_timer: asyncio.TimerHandle
    asked: bool = False
    ended: bool = False


class Reporter:
    """Turns a session's updates into events: one for a paragraph, a plan or a call.

    All of it is the agent's own account. A call that the gate judged is left to the gate's events.
    """

    def __init__(
        self, journal: Journal, current: Current, step_id: str, attempt_number: int, agent: Agent
    ) -> None:
        self._journal, self._step, self._attempt = journal, step_id, attempt_number
        self._meter = Meter(journal, current, step_id, agent)
        self._paragraph = ""
        self._message_id: str | None = None
        self._words = ""
        self._plan = ""
        self._calls: dict[str, _Call] = {}
        self._logged = Counter[str]()

    def update(self, update: object) -> None:
        """Take in a `session/update`, or the `tool_call` of a request for permission."""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._hear(text, update.message_id)
            case schema.ToolCall() | schema.ToolCallUpdate():
                self._merge(update)
            case schema.AgentPlanUpdate(entries=entries):
                self._log_plan(entries)
            case schema.UsageUpdate(cost=schema.Cost() as cost):  # Its `used` is not spending.
                self._meter.set_cost(cost)

    def prompt_ended(self, response: schema.PromptResponse) -> None:
        self.flush()
        if response.usage:
            self._meter.add_tokens(response.usage)
        if response.stop_reason == "end_turn":
            self._meter.warn_if_uncounted()

    def flush(self) -> None:
        """Log the words and calls that are still open. Call it however the session ends."""
        self._end_paragraph()
        for call in self._calls.values():
            self._end_call(call)

    def take_words(self) -> str:
        """What the agent has said since this was last called, or the end of it if it is long."""
        self._end_paragraph()
        words, self._words = self._words, ""
        return words.strip()

    def call(self, tool_call_id: str) -> schema.ToolCallUpdate:
        """All that the updates have told of a call. Its secrets are not blanked."""
        return self._call(tool_call_id).known

    def mark_asked(self, tool_call_id: str) -> None:
        """Note that the gate judges this call, so that it is not logged as only reported."""
        self._call(tool_call_id).asked = True

    def check_budget(self) -> None:
        """Raise `Halt` if the run has spent its budget."""
        self._meter.check_budget()

    def _hear(self, text: str, message_id: str | None) -> None:
        if message_id != self._message_id:
            self._end_paragraph()
            self._message_id = message_id
        whole, _, rest = (self._paragraph + text).rpartition("\n\n")
        self._paragraph = whole
        self._end_paragraph()
        self._paragraph = rest[:_MAX_PARAGRAPH_CHARS]

    def _end_paragraph(self) -> None:
        paragraph, self._paragraph = self._paragraph[:_MAX_PARAGRAPH_CHARS].strip(), ""
        if paragraph:
            paragraph = calls.redact_text(paragraph)
            self._words = f"{self._words}\n\n{paragraph}"[-_MAX_WORDS_CHARS:]
            self._log("words", paragraph)

    def _log_plan(self, entries: list[schema.PlanEntry]) -> None:
        self._end_paragraph()
        plan = " ".join(f"{_MARKS[entry.status]} {entry.content}" for entry in entries)
        if plan and plan != self._plan:
            self._log("plan", plan)
        self._plan = plan

    def _call(self, id: str) -> _Call:
        if id not in self._calls:
            self._end_paragraph()
            if len(self._calls) == _MAX_CALLS_KEPT:
                self._end_call(self._calls.pop(next(iter(self._calls))))
            timer = asyncio.get_running_loop().call_later(SLOW_CALL_S, self._log_slow_call, id)
            self._calls[id] = _Call(schema.ToolCallUpdate(tool_call_id=id), timer)
        return self._calls[id]

    def _merge(self, update: schema.ToolCall | schema.ToolCallUpdate) -> None:
        call = self._call(update.tool_call_id)
        if call.ended and isinstance(update, schema.ToolCall):  # A new call with an old id.
            del self._calls[update.tool_call_id]
            call = self._call(update.tool_call_id)
        # An empty value erases nothing: opencode blanks a read's path when it asks about it.
        told = {name: value for name in _CALL_FIELDS if (value := getattr(update, name))}
        call.known = call.known.model_copy(update=told)
        if update.status in ("completed", "failed"):
            self._end_call(call)

    def _log_slow_call(self, id: str) -> None:
        if not (call := self._calls[id]).asked:
            self._log("call", _describe(call.known, "running"))

    def _end_call(self, call: _Call) -> None:
        if call.ended:
            return
        call.ended = True
        call.slow_timer.cancel()
        if not call.asked:
            self._meter.count_unasked_call()
            status = call.known.status
            result = status if status in ("completed", "failed") else "unfinished"
            self._log("call", _describe(call.known, result))

    def _log(self, kind: str, text: str) -> None:
        self._logged[kind] += 1
        if self._logged[kind] <= MAX_EVENTS:
            detail = one_line(calls.redact_text(text[:_MAX_PARAGRAPH_CHARS]), _MAX_EVENT_CHARS)
            self._journal.emit(AgentReported(kind, detail, self._attempt, step=self._step))
        elif self._logged[kind] == MAX_EVENTS + 1:
            notice = f"only the agent's first {MAX_EVENTS} reports of the kind “{kind}” are logged"
            self._journal.emit(Notice(notice, step=self._step))


def _describe(call: schema.ToolCallUpdate, result: str) -> str:
    """Such as `execute pytest -q (failed)`. A title may be a mere label, so it comes last."""
    command = call.raw_input.get("command") if isinstance(call.raw_input, dict) else None
    if isinstance(command, list):
        command = " ".join(map(str, command))
    files = ", ".join(location.path for location in call.locations or ())
    if call.kind in ("read", "edit", "delete", "move") and files:
        about = files
    else:
        about = command or call.title or files or call.tool_call_id
    return f"{call.kind or 'tool'} {about} ({result})"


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
    if (work := spending.agent_work(db)) is None:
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
