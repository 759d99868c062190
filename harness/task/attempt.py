"""One attempt at a task's step: propose, gate, execute and observe, until it ends."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.core.current import Current
from harness.core.states import Ending, Halt, Outcome, Parked, Status, StepState
from harness.core.text import count, one_line
from harness.engine.safepoint import SafePoint
from harness.events import Proposal, Verification
from harness.journal import edits, turns
from harness.journal.database import JournalError
from harness.journal.steps import Step
from harness.journal.turns import Turn
from harness.journal.writer import Journal
from harness.task import checks, redaction
from harness.task.calls import Execution
from harness.task.checks import Checker
from harness.task.proposer import FINISH, STOP, AcceptedChange, Observation, Propose, Proposer
from harness.task.rollback import Rollback
from harness.task.toolbox import Toolbox
from harness.tools.base import Result


@dataclass(slots=True, kw_only=True)
class TaskAttempt:
    """Takes a step's turns, going on from the one that the journal says it had reached.

    `unredacted` holds the open proposals by operation id, with the secrets that the journal lacks.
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
    rollback: Rollback
    new_execution: Callable[[Step, Turn], Execution]
    _turns: list[Turn] = field(default_factory=list, init=False)

    async def run(self) -> Outcome:
        failure = await self._begin() or await self._take_turns()
        if failure and self._rolls_back:
            failure += await self.rollback.after_failure(self.step, self.number)
        elif not failure and self.step.redo is not None:
            await self.rollback.after_redo(self.step)
        state = StepState.FAILED if failure else StepState.DONE
        return Outcome(state, one_line(failure, 400), self._note(failure))

    async def _take_turns(self) -> str:
        """Return why the step failed, or nothing if it is done."""
        while True:
            last = self._own_turns[-1] if self._own_turns else None
            if last and last.tool in (FINISH, STOP) and last.ok is not None:
                return "" if last.ok else last.output.partition("\n")[0]
            await self.safe_point.checkpoint()
            if last and last.ok is None:
                turn = self._turns.pop()
            elif len(self._own_turns) < self.current.settings.max_turns:
                turn = self._record(await self._propose())
            else:
                return self._out_of_turns()
            act = self._end if turn.tool in (FINISH, STOP) else self._call
            self._turns.append(await act(turn))
            self.unredacted.pop(turn.operation, None)

    @property
    def _rolls_back(self) -> bool:
        """Whether a failure restores the files: in a redo, or with `--restore-failed`."""
        if self.step.state == StepState.DONE:
            return True
        return self.current.settings.restore_failed and bool(self._own_turns)

    @property
    def _own_turns(self) -> list[Turn]:
        """The turns of this attempt, without those that it took over from earlier ones."""
        return [turn for turn in self._turns if turn.attempt == self.number]

    async def _propose(self) -> Propose:
        observation = Observation(
            goal=self.current.plan.goal,
            guidance=tuple(self.current.plan.guidance),
            step=self.step.id,
            file=self.step.source,
            attempt=self.number,
            turns=tuple(self._turns),
            turns_left=self.current.settings.max_turns - len(self._own_turns),
            tools=self.toolbox.offers,
            conventions=self.conventions,
            examples=self.examples,
        )
        try:
            proposal = await self.proposer.propose(observation)
            return Propose(str(proposal.tool), dict(proposal.args), str(proposal.said))
        except (Parked, Halt, JournalError):
            raise
        except Exception as error:  # A proposer that breaks fails its step, not the run.
            return Propose(STOP, {"reason": f"{type(error).__name__}: {error}"})

    def _record(self, proposal: Propose) -> Turn:
        turns_seen = len(self._turns)
        tool, args = redaction.text(proposal.tool), redaction.arguments(proposal.args)
        operation, remark = str(uuid.uuid4()), redaction.text(proposal.said)
        turn = Turn(self.step.id, self.number, turns_seen + 1, tool, args, operation, remark)
        self.unredacted[turn.operation] = proposal
        self.journal.add(turns.propose, turn)
        self.journal.emit(Proposal(tool, turn.summary, turns_seen, step=turn.step))
        return turn

    async def _call(self, turn: Turn) -> Turn:
        call = self.new_execution(self.step, turn)
        if (tool := self.toolbox.get(turn.tool, self.step)) is None:
            return await call.record_result(Result(False, self.toolbox.not_found(turn.tool)))
        if turn.operation not in self.unredacted and redaction.is_redacted(turn.args):
            again = await self._propose()
            if (again.tool, redaction.arguments(again.args)) == (turn.tool, turn.args):
                self.unredacted[turn.operation] = again
            else:
                lost = "the proposal held a secret, which is not kept with the run"
                return await call.record_result(Result(False, lost))
        proposal = self.unredacted.get(turn.operation)
        args = proposal.args if proposal else turn.args
        return await call.carry_out(tool, args, self.current.settings.timeout)

    async def _end(self, turn: Turn) -> Turn:
        journal, denial = self.journal, standing_denial(self._turns)
        if turn.tool == STOP:
            reason = one_line(str(turn.args.get("reason") or "no reason given"))
            ok, output = False, denial or f"gave up: {reason}"
        else:
            names = self.checker.names
            results = await self.checker.check_step(self.step)
            if denial and not results:  # No check shows that the work was done anyway.
                ok, detail = False, denial
            else:
                ok, detail = all(result.passed for result in results), checks.verdict(results)
            output = "\n".join([detail, *(r.output for r in results if not r.passed)])
            if ok:
                journal.add(checks.record_passed, turn.step, names)
            journal.emit(Verification(ok, detail, step=turn.step))
        turn = replace(turn, ok=ok, output=output)
        journal.add(turns.update, turn)
        return turn

    def _out_of_turns(self) -> str:
        reason = f"out of turns after {self.current.settings.max_turns:,} (--max-turns)"
        if not self.step.source:
            raise Halt(Ending(Status.BUDGET_EXHAUSTED, reason))
        return reason

    async def _begin(self) -> str:
        """Load the history, or prepare a fresh start. Return why the step cannot begin, if so."""
        if not self.step.attempts:
            return ""
        await self.journal.commit()
        self._turns = await self.journal.read(turns.history, self.step.id)
        if self._own_turns:
            return ""
        if self.step.redo is not None:
            self._turns = []
            return await self.rollback.before_redo(self.step, self.number)
        earlier = await self.journal.read(edits.of_step, self.step.id)
        since = self._turns[0].attempt if self._turns else 0
        if any(edit.state == "undone" and edit.attempt >= since for edit in earlier):
            self._turns = []
        return ""

    def _note(self, failure: str) -> str:
        step = self.step
        head = f"# {step.id} {step.source}".rstrip()
        result = f"failed: {failure}" if failure else "done"
        ending = f"Attempt {self.number}: {result}, after {count(len(self._turns), 'turn')}."
        lines = (f"    {t.number}. {t.summary}: {one_line(t.output, 160)}\n" for t in self._turns)
        return f"{head}\n\n{ending}\n\n" + "".join(lines)


def standing_denial(history: Sequence[Turn]) -> str:
    """Describe the latest denial, leaving out calls that succeeded on a later try."""
    done = set()
    for turn in reversed(history):
        if turn.ok:
            done.add(turn.summary)
        elif turn.denied and turn.summary not in done:
            return f"{turn.summary} was {one_line(turn.output)}"
    return ""
