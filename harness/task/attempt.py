"""One attempt at a task's step: propose, gate, execute and observe, until it ends."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

from harness.changes.view import View
from harness.core.current import Current
from harness.core.plan import ERRORS, SPLIT
from harness.core.states import Cause, Ending, Halt, Note, Outcome, Parked, Status, StepState
from harness.core.text import count, one_line
from harness.engine.safepoint import SafePoint
from harness.events import Notice, Proposal, Verification
from harness.gate.gate import Gate
from harness.journal.database import JournalError
from harness.journal.steps import Step
from harness.journal.task import edits, outcomes, turns
from harness.journal.task.turns import Turn
from harness.journal.writer import Journal
from harness.task import calls, notes, tools
from harness.task.apply import Refused
from harness.task.calls import Execution
from harness.task.checking import checks
from harness.task.checking.checks import Baseline, Checker, CheckTool
from harness.task.history import has_changed_a_file
from harness.task.proposers import context
from harness.task.proposers.base import (
    FINISH,
    NEEDS_DECISION,
    STOP,
    AcceptedChange,
    Observation,
    Propose,
    Proposer,
    ProposerBroke,
)
from harness.task.tools import Toolbox
from harness.task.workplace import Judged, Workplace
from harness.tools.base import Result
from harness.tools.files import FileTool

_CURED = "had no errors left when its turn came"
_TRY_AGAIN = "Put this right, then finish again."


class StepFailed(Exception):
    def __init__(self, reason: str, cause: Cause) -> None:
        super().__init__(reason)
        self.reason, self.cause = reason, cause


def redo_refused(refused: Refused) -> StepFailed:
    verb = "denied" if refused.cause == Cause.DENIED else "refused"
    return StepFailed(f"the redo was {verb}: {refused}", refused.cause)


@dataclass(slots=True, kw_only=True)
class TaskAttempt:
    """Takes a step's turns, going on from the one that the journal says it had reached.

    `unredacted` holds the open proposals by operation id, with the secrets that the journal lacks.
    Work that fails at `finish` goes back to the proposer up to `retries` times. A proposer that
    `has_session` counts its own turns, and remembers what it has done.
    """

    step: Step
    number: int
    proposer: Proposer
    examples: Sequence[AcceptedChange]
    toolbox: Toolbox
    conventions: str
    checker: Checker
    unredacted: dict[str, Propose]
    journal: Journal
    current: Current
    safe_point: SafePoint
    place: Workplace
    baseline: Baseline
    retries: int
    new_execution: Callable[[Workplace, Gate, View | None, Step, Turn], Execution]
    has_session: bool = False
    _turns: list[Turn] = field(default_factory=list, init=False)

    async def run(self) -> Outcome:
        self._turns = await self._history()
        try:
            await self._begin()
            if await self._is_cured():
                note = self._note(f"done: {_CURED}")
                return Outcome(StepState.DONE, _CURED, note, cause=Cause.UNCHANGED)
            await self._take_turns()
        except StepFailed as failed:
            remark = await self.place.after_failure(has_acted=bool(self._own_turns))
            reason = f"{failed.reason}; {remark}" if remark else failed.reason
            note = self._note(f"failed: {reason}")
            line = one_line(reason, 400)
            return Outcome(StepState.FAILED, line, note, cause=failed.cause, problem=failed.reason)
        await self.place.after_success()
        note = self._note("done")
        if self.step.role == SPLIT or await self.journal.read(has_changed_a_file, self.step.id):
            return Outcome(StepState.DONE, note=note)
        last = self._turns[-1]
        words = one_line(str(last.args.get("summary") or last.said), 300)
        reason = f"changed nothing, and said: {words}" if words else ""
        return Outcome(StepState.DONE, reason, note, cause=Cause.UNCHANGED)

    async def _begin(self) -> None:
        if obstacle := self.checker.obstacle(self.step):
            raise StepFailed(obstacle, Cause.CHECK_CANNOT_RUN)
        try:
            await self.place.begin(self._turns)
        except Refused as refused:
            raise redo_refused(refused) from None

    async def _is_cured(self) -> bool:
        """Find the errors that the step starts from. Say whether those it was made for are gone."""
        if not (errors := self.checker.errors):
            return False
        if self._turns:
            await errors.go_on(self.step)
            return False
        _, view = await self.place.enter()
        async with self.place.checking():
            has_errors = await errors.begin(self.step, view)
        await self.place.discard()
        replaces_a_result = self.step.state == StepState.DONE
        return ERRORS in self.step.tags and not has_errors and not replaces_a_result

    async def _take_turns(self) -> None:
        """Return once the step is done, or raise `StepFailed`."""
        if not self._turns and self._is_first_work:
            await self._check_beforehand()
        while True:
            last = self._own_turns[-1] if self._own_turns else None
            if last and _ends_the_step(last):
                if last.cause:
                    raise StepFailed(last.reason, last.cause)
                return
            await self.safe_point.checkpoint()
            if self.step.id in self.current.plan.skipped:
                raise Parked("the step was skipped")
            if last and last.ok is None:
                turn = self._turns.pop()
            elif self.has_session or len(self._own_turns) < self.current.settings.max_turns:
                turn = await self._record(await self._propose())
            else:
                raise self._out_of_turns()
            act = self._end if turn.tool in (FINISH, STOP) else self._call
            self._turns.append(await act(turn))
            self.unredacted.pop(turn.operation, None)

    async def _check_beforehand(self) -> None:
        own = self.checker.of_step(self.step)
        if self.current.settings.isolate:
            # The project keeps the step's file as it was, so a check of that can wait to be needed.
            own = [check for check in own if not checks.key_of(check, self.step).step]
        elif not self.retries:
            return  # A check may change the real files, which a script does not expect.
        if lacking := await self.baseline.lacking(own, self.step):
            _, view = await self.place.enter()
            async with self.place.checking():
                await self.baseline.take(lacking, self.step, view)
            await self.place.discard()

    @property
    def _is_first_work(self) -> bool:
        """Whether the step is one of the task's own, and replaces no result."""
        return self.step.redo is None and not self.step.role

    @property
    def _own_turns(self) -> list[Turn]:
        """The turns of this attempt, without those that it took over from earlier ones."""
        return [turn for turn in self._turns if turn.attempt == self.number]

    async def _propose(self) -> Propose:
        if not self._own_turns and self._turns and _is_denied_diff(last := self._turns[-1]):
            return Propose(FINISH, last.args)  # The work is done, and only lacked a grant.
        assignment = self.current.plan.assignments.get(self.step.id)
        observation = Observation(
            goal=self.current.plan.goal,
            guidance=tuple(self.current.plan.guidance_for(self.step.id)),
            step=self.step.id,
            file=self.step.source,
            attempt=self.number,
            turns=tuple(self._turns),
            turns_left=self.current.settings.max_turns - len(self._own_turns),
            tools=self.toolbox.offers(self.step),
            conventions=self.conventions,
            examples=self.examples,
            assignment=assignment.text if assignment else "",
            errors=self.checker.errors.shown(self.step) if self.checker.errors else "",
            checks=self.checker.described(self.step),
            writable=context.writable(self.current.settings, self.step),
            read=partial(context.file_text, self.place, self.step),
        )
        try:
            proposal = await self.proposer.propose(observation)
            return Propose(str(proposal.tool), dict(proposal.args), str(proposal.said))
        except (Parked, Halt, JournalError):
            raise
        except ProposerBroke as error:
            raise StepFailed(calls.redact_text(str(error)), Cause.PROPOSER_BROKE) from error
        except Exception as error:  # A proposer that breaks fails its step, not the run.
            return Propose(STOP, {"reason": f"{type(error).__name__}: {error}"})

    async def _record(self, proposal: Propose) -> Turn:
        args = await asyncio.to_thread(calls.arguments, proposal.args)  # They may be megabytes.
        tool, turns_seen = calls.redact_text(proposal.tool), len(self._turns)
        operation, remark = str(uuid.uuid4()), calls.redact_text(proposal.said)
        turn = Turn(self.step.id, self.number, turns_seen + 1, tool, args, operation, remark)
        turn = replace(turn, blanked=calls.is_blanked(args, proposal.args))
        self.unredacted[turn.operation] = proposal
        self.journal.add(turns.propose, turn)
        self.journal.emit(Proposal(tool, turn.summary, turns_seen, step=turn.step))
        return turn

    async def _call(self, turn: Turn) -> Turn:
        tool = self.toolbox.get(turn.tool, self.step)
        gate, view = await self.place.enter(names_its_writes=isinstance(tool, FileTool))
        call = self.new_execution(self.place, gate, view, self.step, turn)
        if tool is None:
            return await call.record_result(
                Result(False, self.toolbox.not_found(turn.tool, self.step))
            )
        if turn.operation not in self.unredacted and turn.blanked:
            again = await self._propose()
            if (again.tool, calls.arguments(again.args)) == (turn.tool, turn.args):
                self.unredacted[turn.operation] = again
            else:
                lost = "the proposal held a secret, which is not kept with the run"
                return await call.record_result(Result(False, lost))
        proposal = self.unredacted.get(turn.operation)
        args = proposal.args if proposal else turn.args
        async with self.place.checking() if isinstance(tool, CheckTool) else nullcontext():
            return await call.carry_out(tool, args, self.current.settings.timeout)

    async def _end(self, turn: Turn) -> Turn:
        if turn.tool == STOP:
            judged = self._judge_stop(turn)
        else:
            judged = await self.place.hand_in(turn, self._judge)
        turn = replace(
            turn,
            ok=judged.ok,
            reason=judged.summary,
            cause=judged.cause,
            denied=judged.denied,
            output=f"{judged.summary}\n{judged.details}" if judged.details else judged.summary,
        )
        if not judged.ok and judged.mendable and self._may_try_again(turn):
            self.journal.emit(Notice(f"the work goes back: {turn.reason}", step=turn.step))
            turn = replace(turn, output=f"{turn.output}\n{_TRY_AGAIN}", sent_back=True)
        self.journal.add(turns.withdraw_requests, turn.step)
        self.journal.add(turns.update, turn)
        return turn

    async def _judge(self, view: View | None) -> Judged:
        if self.step.role == SPLIT:
            return tools.judge(self._turns)
        own = self.checker.of_step(self.step)
        tree = await self.place.fingerprint() if own else None
        only_in_view = view is not None and self._is_first_work
        results = await self.baseline.compare(own, self.step, view, only_in_view=only_in_view)
        denial = standing_denial([turn for turn in self._turns if turn.tool != FINISH])
        if denial and not results:  # No check shows that the work was done anyway.
            self.journal.emit(Verification(False, denial, step=self.step.id))
            return Judged(denial, cause=Cause.DENIED, mendable=False)
        verdict = checks.verdict(results)
        has_failed = not all(result.passed for result in results)
        self.journal.add(outcomes.set_checks, self.step.id, results)
        self.journal.emit(Verification(not has_failed, verdict, bool(results), step=self.step.id))
        if has_failed:
            # An agent asks for much that it can do without, such as to run the tests itself.
            mendable = not denial or self.has_session
            return Judged(verdict, checks.failed_outputs(results), Cause.CHECK_FAILED, mendable)
        passed = [checks.key_of(check, self.step) for check in own]
        details = "\n".join(result.line for result in results)
        return Judged(verdict, details, passed=passed, tree=tree)

    def _may_try_again(self, turn: Turn) -> bool:
        if not self.has_session and len(self._own_turns) + 1 >= self.current.settings.max_turns:
            return False
        if turn.conflict:  # Doing the work again must not repeat a lasting effect.
            return self.has_session or not any(earlier.lasting_effect for earlier in self._turns)
        # A conflict is not the proposer's fault, so it uses up no retry.
        retries_used = sum(each.sent_back and not each.conflict for each in self._own_turns)
        return retries_used < self.retries

    def _judge_stop(self, stop: Turn) -> Judged:
        """Say why the proposer has stopped: a denial or a failed `finish` tells more than it."""
        reason = one_line(str(stop.args.get("reason") or "no reason given"))
        if denial := standing_denial(self._turns):
            return Judged(denial, cause=Cause.DENIED, mendable=False)
        if stop.args.get(NEEDS_DECISION) is True:
            return Judged(f"needs a decision: {reason}", cause=Cause.NEEDS_DECISION, mendable=False)
        if sent_back := [turn for turn in self._own_turns if turn.sent_back]:
            last = sent_back[-1]
            return Judged(f"{last.reason}; gave up: {reason}", cause=last.cause, mendable=False)
        return Judged(f"gave up: {reason}", cause=Cause.GAVE_UP, mendable=False)

    def _out_of_turns(self) -> Halt | StepFailed:
        reason = f"out of turns after {self.current.settings.max_turns:,} (--max-turns)"
        if not self.step.source and len(self.current.plan.order) == 1:
            return Halt(Ending(Status.BUDGET_EXHAUSTED, reason))
        return StepFailed(reason, Cause.OUT_OF_TURNS)

    async def _history(self) -> list[Turn]:
        """The turns to go on from: none for a first attempt, a redo, or after an undo."""
        if not self.step.attempts:
            return []
        await self.journal.commit()
        history = await self.journal.read(turns.history, self.step.id)
        if any(turn.attempt == self.number for turn in history):
            return history
        if not history or self.step.redo is not None:
            return []
        if await self.journal.read(edits.is_abandoned, self.step.id, history[0].attempt):
            return []
        return history

    def _note(self, result: str) -> Note:
        ending = f"Attempt {self.number}: {result}, after {count(len(self._turns), 'turn')}."
        return notes.of_step(self.step, ending, map(_note_line, self._turns))


def _note_line(turn: Turn) -> str:
    return f"{turn.number}. {turn.summary}: {one_line(turn.output, 160)}"


def _ends_the_step(turn: Turn) -> bool:
    return turn.tool in (FINISH, STOP) and turn.ok is not None and not turn.sent_back


def _is_denied_diff(turn: Turn) -> bool:
    return turn.tool == FINISH and turn.denied


def standing_denial(history: Sequence[Turn]) -> str:
    """Describe the latest denial, leaving out calls that succeeded on a later try."""
    done = set()
    for turn in reversed(history):
        if turn.ok:
            done.add(turn.summary)
        elif turn.denied and turn.summary not in done:
            return f"{turn.summary} was {one_line(turn.output)}"
    return ""
