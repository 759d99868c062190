"""The task job: a step carries out the task, once or on one file, and an ending verifies it."""

import asyncio
import hashlib
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from harness.changes import git
from harness.core import patterns
from harness.core.current import Current
from harness.core.errors import UsageError
from harness.core.folder import RunFolder
from harness.core.plan import SPLIT
from harness.core.settings import Settings
from harness.core.states import Ending, Halt, Outcome, Parked, Status, StepState
from harness.core.text import count
from harness.engine.safepoint import SafePoint
from harness.events import Notice
from harness.gate.gate import Gate
from harness.journal import audit, log, runs, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db, to_json
from harness.journal.steps import Step
from harness.journal.task import edits, flags, outcomes, turns
from harness.journal.task.edits import State
from harness.journal.writer import Journal
from harness.models.caller import Caller, ModelPool
from harness.task import ending, report
from harness.task.agent import usage
from harness.task.apply import Applier, Refused
from harness.task.attempt import TaskAttempt, redo_refused
from harness.task.calls import Execution
from harness.task.checking import flagging
from harness.task.checking.checks import Baseline, Checker
from harness.task.checking.each_error import ErrorCheck
from harness.task.checking.whole import WholeChecks
from harness.task.extensions import Extensions
from harness.task.proposers import context
from harness.task.proposers.base import Propose, Proposer, ScriptProposer
from harness.task.proposers.context import ExampleChooser
from harness.task.proposers.model import ModelProposer
from harness.task.review import recheck
from harness.task.tools import AskUser, ProposeSteps, Toolbox, hand_over
from harness.task.views import Views
from harness.task.workplace import InPlace, Isolated, Workplace
from harness.tools.base import Tool
from harness.tools.shell import ShellInView

if TYPE_CHECKING:
    from harness.task.agent.pool import Workers

_MODEL_RETRIES = 2
_NO_PROPOSER = (
    "nothing can propose: give --model, or resume the run from the program that started it"
)


class TaskJob:
    jobs = 1

    def __init__(
        self,
        journal: Journal,
        current: Current,
        safe_point: SafePoint,
        gate: Gate,
        models: ModelPool,
        folder: RunFolder,
        extensions: Extensions,
    ) -> None:
        self._journal, self._current, self._safe_point = journal, current, safe_point
        self._gate, self._models = gate, models
        self._extensions = extensions
        self._examples = ExampleChooser(journal, folder, gate.root)
        self._views = Views(journal, folder, gate.root)
        errors = ErrorCheck(journal, gate, current, self._views)
        self._checker = Checker(gate, current, extensions.checks, errors)
        self._applier = Applier(journal, gate, folder)
        self._baseline = Baseline(journal, self._checker, self._views)
        self._whole = WholeChecks(
            journal, current, self._checker, self._baseline, self._views, self._applier.history
        )
        self._exit = AsyncExitStack()
        self._exit.push_async_callback(self._views.aclose)
        self._toolboxes: dict[str | None, Toolbox] = {}  # By the MCP file that each was made from.
        self._connecting = asyncio.Lock()
        self._script: runs.Script = ()
        self._model_proposers: dict[Caller, ModelProposer] = {}
        self._unredacted: dict[str, Propose] = {}
        self._workers: Workers | None = None

    async def prepare(self) -> None:
        """Requeue the denied steps that new grants may let through, and connect the tools."""
        if not git.is_installed():
            raise Halt(Ending(Status.BLOCKED, git.NOT_INSTALLED))
        self._script = await self._journal.read(runs.script)
        if own := self._checker.own:
            await self._journal.write(outcomes.set_own_checks, [check.name for check in own])
        await self._applier.recover()
        if errors := self._checker.errors:
            await errors.first_round()  # Before the merge of `--sample`, which needs steps.
        await self._safe_point.checkpoint()
        await self._journal.write(_retry_denied, self._permissions_hash())
        if command := self._current.settings.agent:
            await self._agents().admit(command)
        await self._toolbox(self._current.settings)
        settings, started = self._current.settings, await self._journal.read(steps.count_started)
        scripted = (str(line["args"].get("command", "")) for line in self._script)
        if reminder := patterns.reminder([*settings.checks, *scripted]):
            self._journal.add(log.append_once, Notice(reminder))
        if not started and (settings.isolate or self._retries(settings)):
            await self._whole.run_beforehand()

    def seek_steps(self) -> bool:
        return False

    async def work(self, attempt: Attempt) -> Outcome:
        step = attempt.step
        if step.redo is not None and attempt.plan.is_whole_task(step.id, step.source):
            try:
                await ending.take_back_repair(self._applier, attempt)
            except Refused as refused:
                failed = redo_refused(refused)
                return Outcome(StepState.FAILED, failed.reason, cause=failed.cause)
        await recheck.keep_original(self._applier, step)
        if attempt.settings.agent and step.role != SPLIT:
            outcome = await self._agents().work(attempt)
            return await usage.with_reports(self._journal, attempt, outcome)
        try:
            toolbox = await self._toolbox(attempt.settings)
        except UsageError as error:  # A broken MCP file is no fault of this step.
            raise Halt(Ending(Status.BLOCKED, str(error))) from None
        if step.role == SPLIT:
            tools: list[Tool[Any]] = [AskUser(self._journal, self._current), ProposeSteps()]
            toolbox = Toolbox(self._checker, tools, read_only=True)
        async with AsyncExitStack() as exits:
            proposer = self._proposer(attempt.settings)
            place = await self._workplace(attempt, exits)
            outcome = await self._run(attempt, proposer, toolbox, place)
        if step.role == SPLIT and outcome.state == StepState.DONE:
            self._journal.add(hand_over, step.id)  # Committed with the step's end.
        return outcome

    async def conclude(self, early: Ending | None) -> Ending:
        if self._workers:
            await self._workers.end_all()
        await self._applier.recover()
        if not early and (errors := self._checker.errors):
            try:
                if await errors.next_round():
                    raise Parked("another round of errors begins")
            except Halt as halt:
                early = halt.ending
        may_repair = not self._script and self._retries(self._current.settings) > 0
        return await ending.conclude(self._whole, early, may_repair=may_repair)

    def must_conclude_again(self, db: Db) -> bool:
        return report.lacks_a_review(db)

    async def close(self) -> None:
        await self._exit.aclose()

    async def _run(
        self,
        attempt: Attempt,
        proposer: Proposer,
        toolbox: Toolbox,
        place: Workplace,
        has_session: bool = False,
    ) -> Outcome:
        outcome = await TaskAttempt(
            step=attempt.step,
            number=attempt.number,
            proposer=proposer,
            examples=await self._examples.for_step(attempt.step),
            toolbox=toolbox,
            # An agent reads the project's notes by itself.
            conventions="" if has_session else await self._conventions(attempt),
            checker=self._checker,
            unredacted=self._unredacted,
            journal=self._journal,
            current=self._current,
            safe_point=self._safe_point,
            place=place,
            baseline=self._baseline,
            retries=self._retries(attempt.settings),
            new_execution=partial(Execution, self._applier),
            has_session=has_session,
        ).run()
        if errors := self._checker.errors:
            await errors.end(attempt.step, done=outcome.state == StepState.DONE)
        if outcome.state != StepState.DONE:
            return outcome
        found = await self._journal.read(flagging.of_step, self._applier.history, attempt.step.id)
        self._journal.add(flags.record, attempt.step.id, attempt.number, found)
        return replace(outcome, reason=flagging.remark(found) or outcome.reason)

    def _agents(self) -> "Workers":
        if self._workers is None:
            from harness.task.agent.pool import Workers  # The SDK is an extra.

            self._workers = Workers(
                self._journal,
                self._current,
                self._safe_point,
                self._gate,
                self._checker,
                self._models.waiting,
                partial(self._isolated, writes_directly=True),
                partial(self._run, has_session=True),
            )
            self._exit.push_async_callback(self._workers.end_all)
        return self._workers

    async def _workplace(self, attempt: Attempt, exits: AsyncExitStack) -> Workplace:
        step, journal = attempt.step, self._journal
        # A step that has changes in a view goes on in one, whatever the settings have become.
        if not attempt.isolated and not await journal.read(edits.draft, step.id):
            check_in = partial(self._checker.check_step, step)
            return InPlace(
                step, attempt.number, journal, self._current, self._applier, self._views, check_in
            )
        is_script = isinstance(self._proposer(attempt.settings), ScriptProposer)
        return self._isolated(step, exits, starts_over=is_script)

    def _isolated(self, step: Step, exits: AsyncExitStack, **manner: bool) -> Isolated:
        return Isolated(step, self._journal, self._applier, self._views, exits, **manner)

    def _retries(self, settings: Settings) -> int:
        """Return the retry limit. Scripts and custom proposers default to 0."""
        if settings.retries is not None:
            return settings.retries
        return 0 if self._extensions.proposer or self._script else _MODEL_RETRIES

    async def _toolbox(self, settings: Settings) -> Toolbox:
        """The tools under these settings. Earlier servers stay up, for the steps in flight."""
        async with self._connecting:
            if settings.mcp not in self._toolboxes:
                served: list[Tool[Any]] = []
                if settings.mcp:
                    from harness.tools import mcp

                    await self._safe_point.checkpoint()  # Another step may just have failed here.
                    servers = mcp.connect(self._gate, settings.mcp, settings.timeout)
                    served = await self._exit.enter_async_context(servers)
                shell = [ShellInView()] if settings.isolate else []
                ask = AskUser(self._journal, self._current)
                tools: list[Tool[Any]] = [ask, *shell, *served, *self._extensions.tools]
                self._toolboxes[settings.mcp] = Toolbox(self._checker, tools)
        return self._toolboxes[settings.mcp]

    async def _conventions(self, attempt: Attempt) -> str:
        if self._script and self._extensions.proposer is None:
            return ""  # A script reads nothing that it is shown.
        return await context.for_step(self._journal, self._gate, attempt.step)

    def _proposer(self, settings: Settings) -> Proposer:
        """The program's proposer, or else the script, or else the model."""
        if self._extensions.proposer is not None:
            return self._extensions.proposer
        if self._script:
            return ScriptProposer(self._script)
        if (model := self._models.caller(settings)) is None:
            raise Halt(Ending(Status.BLOCKED, _NO_PROPOSER))
        if model not in self._model_proposers:
            self._model_proposers[model] = ModelProposer(self._journal, model)
        return self._model_proposers[model]

    def _permissions_hash(self) -> str:
        """A hash of all that could turn a denial into a go-ahead."""
        current = self._current
        permissions = [current.settings.allow, current.policy, list(current.plan.guidance)]
        return hashlib.sha256(to_json(permissions).encode()).hexdigest()


def _retry_denied(db: Db, permissions: str) -> None:
    """Requeue the steps that `--approvals deny` failed, if the permissions hash is new.

    A person's denial stands until they ask for a redo.
    """
    if outcomes.last_permissions_hash(db) == permissions:
        return
    outcomes.set_permissions_hash(db, permissions)
    # A step whose files were put back starts afresh, which would repeat what cannot be undone.
    afresh = {edit.step for edit in edits.everything(db) if edit.state == State.UNDONE}
    risky = afresh & {turn.step for turn in turns.lasting(db)}
    denied = {turn.step for turn in turns.denied(db)} - risky
    denied -= audit.steps_denied_by_a_person(db)
    again = [
        step.id
        for step in steps.in_plan_order(db)
        if step.id in denied and step.state == StepState.FAILED and step.redo is None
    ]
    for id in again:
        turns.reset(db, id, StepState.PENDING)
    if again:
        detail = "the grants, guidance or way of approving have changed"
        log.append(db, Notice(f"{count(len(again), 'denied step')} will be tried again: {detail}"))
