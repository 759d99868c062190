"""The `ask_user` tool: a question for a person, which parks its step until they answer."""

from pydantic import Field

from harness.core.current import Current
from harness.core.settings import Policy
from harness.core.states import Parked
from harness.core.text import one_line
from harness.events import UserAsked
from harness.gate.gate import POLICY, Action
from harness.journal import audit, log, turns
from harness.journal.audit import Request, RequestState
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.task import redaction
from harness.task.proposer import ASK_USER
from harness.tools.base import Arguments, Context, Result, Tool, ToolError

_SUMMARY_CHARACTERS = 200
_NOBODY = "nobody is there to ask"


class AskArguments(Arguments):
    question: str = Field(pattern=r"\S", max_length=4_000)


class AskUser(Tool[AskArguments]):
    """The call runs again each time that its step wakes, and finds its request in the journal."""

    name = ASK_USER
    description = "Ask the user what only they can know or decide, and wait for the answer."
    arguments = AskArguments

    def __init__(self, journal: Journal, current: Current) -> None:
        self._journal, self._current = journal, current

    async def declare(self, args: AskArguments, context: Context) -> Action:
        question = redaction.text(args.question).strip()
        return Action(self.name, (), one_line(question, _SUMMARY_CHARACTERS), question)

    async def run(self, args: AskArguments, action: Action, context: Context) -> Result:
        asked = await self._journal.write(_ask, action, context.operation, self._current.policy)
        if asked.answer is None:
            raise Parked(f"request {asked.id} waits for an answer: {action.summary}", asked.id)
        if asked.answer == "answered":
            return Result(True, f"The user answers: {asked.reason}")
        reason = asked.reason or "the user would rather not say"
        raise ToolError(f"no answer: {reason}. Decide by yourself and say so, or stop")


def _ask(db: Db, action: Action, operation: str, policy: Policy) -> RequestState:
    """Open the call's request unless it has one, and return where that stands."""
    key = f"question/{operation}"
    asked = audit.latest_request(db, key)
    if asked is not None and asked.answer != "withdrawn":
        return asked
    step = turns.step_of(db, operation)
    detail = "" if action.detail == action.summary else action.detail
    id = audit.ask(db, Request("question", step, action.tool, action.summary, detail), key)
    log.append(db, UserAsked(id, action.summary, step=step))
    if policy != "deny":
        return RequestState(id, "", None, "", "")
    audit.answer(db, id, "denied", POLICY, _NOBODY)
    return RequestState(id, "", "denied", POLICY, _NOBODY)
