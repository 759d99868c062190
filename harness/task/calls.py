"""Carrying out one proposed call, from verdict to recorded result, even across a kill."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.changes import disk, weakening
from harness.changes.change import Change
from harness.changes.view import View
from harness.core.errors import CockpitError
from harness.core.states import Halt, Parked
from harness.core.text import one_line
from harness.events import OutcomeUnknown, ToolResult
from harness.gate import paths
from harness.gate.effects import Call, Command, Read, Spend, Write
from harness.gate.gate import Action, Decision, Gate
from harness.gate.secrets import REDACTED, is_credential, redact
from harness.journal import audit, log
from harness.journal.database import Db, JournalError, to_json
from harness.journal.steps import Step
from harness.journal.task import edits, turns
from harness.journal.task.edits import StoredChange
from harness.journal.task.turns import Turn
from harness.models.messages import Reply
from harness.task.apply import Applier
from harness.task.workplace import Workplace
from harness.tools.base import OUTPUT_LIMIT, Context, Result, Tool, ToolError, cut
from harness.tools.files import FileAction


def redact_text(value: str) -> str:
    return redact(value.encode(errors="backslashreplace").decode())


def arguments(args: Mapping[str, Any]) -> dict[str, Any]:
    return {redact_text(str(name)): _value(str(name), value) for name, value in args.items()}


def reply(whole: Reply) -> Reply:
    """The reply without its secrets. Thinking that holds one is left out, as it may be signed."""
    calls = tuple(
        replace(call, tool=redact_text(call.tool), args=call.args and arguments(call.args))
        for call in whole.calls
    )
    state = to_json(whole.state)
    kept = whole.state if redact(state) == state else None
    return replace(whole, text=redact_text(whole.text), calls=calls, state=kept)


def is_blanked(kept: Mapping[str, Any], proposed: Mapping[str, Any]) -> bool:
    """Whether `arguments` has left a secret out of what was proposed."""
    if kept == proposed:
        return False
    return json.dumps(kept) != json.dumps(proposed, default=str, skipkeys=True)


def _value(name: str, value: object) -> Any:
    match value:
        case None | bool() | int() | float():
            return value
        case Mapping():
            return arguments(value)
        case list() | tuple():
            return [_value(name, item) for item in value]
        case _:
            return REDACTED if is_credential(name, str(value)) else redact_text(str(value))


class _Denied(ToolError):
    pass


def is_repeatable(action: Action) -> bool:
    """Whether doing it twice would do no more than doing it once."""
    return all(
        isinstance(effect, Read | Spend)
        or (isinstance(effect, Call) and not effect.writes)
        or (isinstance(effect, Command) and effect.confined)
        for effect in action.effects
    )


class Execution:
    """Carries out one turn's call. `carry_out` returns the turn with its result committed."""

    def __init__(
        self,
        applier: Applier,
        place: Workplace,
        gate: Gate,
        view: View | None,
        step: Step,
        turn: Turn,
    ) -> None:
        self._journal, self._applier = applier.journal, applier
        self._place, self._gate, self._view = place, gate, view
        self._step, self.turn = step, turn
        self._root = gate.root
        self._intent_recorded = False

    async def carry_out(self, tool: Tool[Any], args: Mapping[str, Any], timeout: float) -> Turn:
        if result := await self._recover():
            return await self.record_result(result)
        try:
            result = await self._try(tool, args, timeout)
        except (Parked, Halt, JournalError):
            raise
        except Exception as error:  # Whatever a tool raises, the run goes on.
            result = await self._failure(error)
        return await self.record_result(result)

    async def record_result(self, result: Result) -> Turn:
        output = cut(redact_text(result.output), "ask for less at a time", 2 * OUTPUT_LIMIT)
        turn = replace(self.turn, ok=result.ok, output=output)
        journal = self._journal
        journal.add(turns.update, turn)
        journal.add(turns.withdraw_requests, turn.step)
        journal.emit(ToolResult(turn.tool, result.ok, one_line(output, 500), step=turn.step))
        await journal.commit()
        return turn

    async def _try(self, tool: Tool[Any], raw: Mapping[str, Any], timeout: float) -> Result:
        context = Context(
            root=self._view.path if self._view else self._root,
            folder=self._applier.history.folder,
            file=self._step.source,
            operation=self.turn.operation,
            timeout=timeout,
            resolve=self._gate.resolve,
            admit=self._admit_further,
            apply=self._apply,
            may_read=self._may_read,
            view=self._view,
        )
        args = tool.parse(raw)
        action = await tool.declare(args, context)
        if isinstance(action, FileAction) and not self._view:
            warning = await asyncio.to_thread(weakening.warning, action.change, self._gate.root)
            action = replace(action, detail=warning + action.detail)
        _require(await self._gate.admit(action, self._step, self.turn.key))
        stays_in_view = self._stays_in_view(action)
        if not (is_repeatable(action) or stays_in_view or isinstance(action, FileAction)):
            await self._record_intent(action)
        result = await tool.run(args, action, context)
        if isinstance(action, FileAction):
            await self._place.keep([part.path for part in action.change])
        elif not action.effects or not all(isinstance(effect, Read) for effect in action.effects):
            await self._place.keep()
        if not isinstance(result, Result):
            raise TypeError(f"{tool.name} returned {type(result).__name__}, not a Result")
        self._mark_as_happened()
        return result

    def _stays_in_view(self, action: Action) -> bool:
        """Whether it only changes the view, which a kill takes back along with the call."""
        if self._view is None:
            return False
        inside = [
            isinstance(effect, Read | Write) and effect.path.is_relative_to(self._view.path)
            for effect in action.effects
        ]
        if isinstance(action, FileAction) and any(inside) and not all(inside):
            raise ToolError("an isolated step cannot move a file into or out of the project")
        return all(inside)

    async def _apply(self, change: Change) -> None:
        """Make a file tool's change, exactly as the gate has admitted it."""
        view, turn = self._view, self.turn
        if view and all(part.path.is_relative_to(view.path) for part in change):
            try:
                await asyncio.to_thread(disk.write, change)
            except BaseException:
                view.mark_in_use()  # A part may have been written, of which `keep` is not told.
                raise
            return

        async def as_admitted(merged: Change) -> None:
            if list(merged) != list(change):
                name = paths.shown(merged[0].path, self._root)
                raise ToolError(f"{name}: it has changed meanwhile")

        def record(db: Db, written: Sequence[StoredChange]) -> None:
            edits.add(db, written, step=turn.step, attempt=turn.attempt, operation=turn.operation)

        await self._applier.apply(change, self._step, as_admitted, record)

    async def _record_intent(self, action: Action) -> None:
        effect, tries = redact_text(action.summary), self.turn.intent + 1
        self.turn = replace(self.turn, lasting_effect=effect, unconfirmed=True, intent=tries)
        await self._journal.write(turns.update, self.turn)
        self._intent_recorded = True

    async def _admit_further(self, action: Action) -> None:
        gate = self._gate
        if self._intent_recorded:
            _require(await gate.admit_unasked(action, self._step))
        else:
            key = f"{self.turn.key}/further/{redact_text(action.detail or action.summary)}"
            _require(await gate.admit(action, self._step, key))

    def _may_read(self, path: Path) -> bool:
        return self._gate.would_allow(Read(path), self._step)

    async def _failure(self, error: Exception) -> Result:
        """Turn a tool's error into a result, or ask a person if the effect may have happened."""
        message = _explained(error, self._view.path if self._view else self._root)
        self.turn = replace(self.turn, denied=isinstance(error, _Denied))
        if self._intent_recorded and self.turn.denied:
            self._mark_as_happened()
        elif self._intent_recorded and not isinstance(error, ToolError):
            raise await self._ask(message)
        elif self._intent_recorded and self.turn.intent == 1:
            self.turn = replace(self.turn, lasting_effect=None, unconfirmed=False)
        return Result(False, message)

    async def _recover(self) -> Result | None:
        """Find out what came of a call that a kill cut off. None means that it is to be tried."""
        journal, operation = self._journal, self.turn.operation
        if journal.read_now(lambda db: edits.were_made(db, operation)):
            return Result(True, f"done: {self.turn.summary}")
        if self.turn.lasting_effect is None:
            return None
        asked = await journal.read(audit.latest_request, self._outcome_key)
        if asked is None:
            raise await self._ask("the process ended before a result was recorded")
        match asked.answer:
            case None:
                raise Parked(f"request {asked.id} waits to be resolved", asked.id)
            case "happened":
                self._mark_as_happened()
                return Result(True, f"it happened, says {asked.decided_by}; its answer was lost")
            case "retry":
                return None
            case _:
                return Result(False, f"its outcome is unknown, and {asked.decided_by} abandoned it")

    async def _ask(self, cause: str) -> Parked:
        turn = self.turn
        summary = turn.lasting_effect or turn.summary
        detail = f"{redact_text(cause)}\nOperation id: {turn.operation}"
        request = audit.Request("outcome", turn.step, turn.tool, summary, detail)
        id = await self._journal.write(_ask_outcome, request, self._outcome_key)
        return Parked(f"request {id}: the outcome of {summary} is unknown", id)

    def _mark_as_happened(self) -> None:
        self.turn = replace(self.turn, unconfirmed=False)

    @property
    def _outcome_key(self) -> str:
        return f"{self.turn.key}/outcome/{self.turn.intent}"


def _require(decision: Decision) -> None:
    if not decision.allowed:
        raise _Denied(f"denied before execution: {decision.reason}")


def _explained(error: Exception, root: Path) -> str:
    match error:
        case CockpitError():
            return str(error)
        case OSError(strerror=str(cause), filename=str(name)):
            return f"{paths.shown(Path(name), root)}: {cause}"
        case _:
            return f"{type(error).__name__}: {error}"


def _ask_outcome(db: Db, request: audit.Request, key: str) -> int:
    id = audit.ask(db, request, key)
    log.append(db, OutcomeUnknown(id, request.tool, request.summary, step=request.step))
    return id
