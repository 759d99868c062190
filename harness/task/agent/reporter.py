"""What an agent tells of its own work, logged as events. It is never taken as established."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from acp import schema

from harness.core.current import Current
from harness.core.text import one_line
from harness.events import AgentReported, Notice
from harness.journal.writer import Journal
from harness.task import calls
from harness.task.agent.program import Agent
from harness.task.agent.usage import Meter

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
        self.meter = Meter(journal, current, step_id, agent)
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
                self._add_text(text, update.message_id)
            case schema.ToolCall() | schema.ToolCallUpdate():
                self._merge(update)
            case schema.AgentPlanUpdate(entries=entries):
                self._log_plan(entries)
            case schema.UsageUpdate(cost=schema.Cost() as cost):  # Its `used` is not spending.
                self.meter.set_cost(cost.amount, cost.currency)

    def prompt_ended(self, response: schema.PromptResponse) -> None:
        self.flush()
        if response.usage:
            self.meter.add_tokens(response.usage.total_tokens)
        if response.stop_reason == "end_turn":
            self.meter.warn_if_uncounted()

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

    def _add_text(self, text: str, message_id: str | None) -> None:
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
            self.meter.count_unasked_call()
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
