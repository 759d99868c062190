"""The agents of one loop: which are kept while their steps wait, and when to give up on them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from harness.core.current import Current
from harness.core.errors import UsageError
from harness.core.states import Ending, Halt, Outcome, Parked, Status
from harness.engine.safepoint import SafePoint
from harness.gate.gate import Gate
from harness.journal import audit
from harness.journal.attempts import Attempt
from harness.journal.steps import Step
from harness.journal.task import turns
from harness.journal.writer import Journal
from harness.models.waiting import Waiting
from harness.task.agent import proposer, requests
from harness.task.agent.program import Agent, agent_for, started
from harness.task.agent.proposer import AgentProposer
from harness.task.agent.reporter import Reporter
from harness.task.agent.requests import Client
from harness.task.agent.session import AgentFault, Session, Unavailable
from harness.task.agent.usage import check_budget
from harness.task.checking.checks import Checker
from harness.task.proposers.base import Observation, Propose, Proposer, ProposerBroke
from harness.task.tools import Toolbox
from harness.task.workplace import Isolated

_ERRORS_SHOWN = 240  # A step's reason holds 400 characters.

MAX_KEPT = 4  # An agent may take half a gigabyte.
MAX_FAULTS_IN_A_ROW = 10
_POLL_S = 0.1


class Worker:
    """The step's `Proposer`, with its `place` and `toolbox`. Closing `place.exits` ends it."""

    def __init__(
        self,
        agent: Agent,
        attempt: Attempt,
        place: Isolated,
        current: Current,
        checker: Checker,
        outages: Waiting,
        left_open: str,
    ) -> None:
        self.agent, self.attempt, self.place, self._current = agent, attempt, place, current
        self.toolbox = Toolbox(checker, map(requests.Permission, requests.PERMISSIONS))
        self._proposer = AgentProposer(self._open, place, current, outages, left_open)
        self.session: Session | None = None
        self.has_broken, self._outages = False, outages

    async def propose(self, observation: Observation) -> Propose:
        try:
            return await self._proposer.propose(observation)
        except AgentFault as fault:
            self.has_broken = True
            reason = f"{self.agent.name} {fault}"
            if self.session and (errors := self.session.last_errors(_ERRORS_SHOWN)):
                reason += f"; its error output ends: {errors}"
            raise ProposerBroke(reason) from None

    async def _open(self) -> Session:
        """Start the agent and open its session, waiting out a usage limit or an outage."""
        session = self.session or await self._start()
        while True:
            try:
                await session.open()
            except Unavailable as refusal:
                await self._outages.pause(refusal.outage)
            else:
                return session

    async def _start(self) -> Session:
        place, attempt = self.place, self.attempt
        check_budget(place.journal, self._current)
        gate, view = await place.enter()
        place.exits.callback(view.mark_in_use)  # It may write until the moment that it is ended.
        starting = started(self.agent, view, gate.root, place.applier.history.folder.path)
        try:
            process = await place.exits.enter_async_context(starting)
        except OSError as error:
            raise AgentFault(f"could not be started: {error}") from None
        step = attempt.step.id
        reporter = Reporter(place.journal, self._current, step, attempt.number, self.agent)
        client = Client(self.agent, process.cwd, reporter)
        self.session = Session(self.agent, process, client, self._current)
        place.exits.push_async_callback(self.session.close)
        return self.session


@dataclass(frozen=True, slots=True)
class _Kept:
    """A parked step's worker. `watcher` ends it if the step is skipped."""

    worker: Worker
    request: int | None
    watcher: asyncio.Task[None]

    @property
    def is_at_work(self) -> bool:
        """Whether its agent is in the middle of a turn, which would be lost with it."""
        return self.worker.session is not None and self.worker.session.is_prompted


class Workers:
    """Lends each step its worker: the one that it was parked with, or else a new one."""

    def __init__(
        self,
        journal: Journal,
        current: Current,
        safe_point: SafePoint,
        gate: Gate,
        checker: Checker,
        outages: Waiting,
        new_place: Callable[[Step, AsyncExitStack], Isolated],
        run: Callable[[Attempt, Proposer, Toolbox, Isolated], Awaitable[Outcome]],
    ) -> None:
        self._journal, self._current, self._safe_point = journal, current, safe_point
        self._gate, self._checker, self._new_place, self._run = gate, checker, new_place, run
        self._outages = outages
        self._admitted: dict[str, Agent] = {}  # By command.
        self._kept: dict[str, _Kept] = {}  # By step, oldest first.
        self._ending: set[asyncio.Task[None]] = set()
        self._faults = 0

    async def admit(self, command: str) -> Agent:
        """Return the agent that a command names, once a person or a grant has let it start."""
        if command not in self._admitted:
            try:
                agent = agent_for(command, self._gate.root)
            except UsageError as error:  # It has been removed since the run was planned.
                raise Halt(Ending(Status.BLOCKED, str(error))) from None
            await proposer.require_consent(self._gate, agent, self._journal)
            self._admitted[command] = agent
        return self._admitted[command]

    async def work(self, attempt: Attempt) -> Outcome:
        """Do a step with its worker, which is then ended unless the step is parked."""
        worker = self._take_kept(attempt) or await self._new(attempt)
        try:
            outcome = await self._run(attempt, worker, worker.toolbox, worker.place)
        except Parked as parked:
            if worker.session is None or self._current.ending:
                await asyncio.shield(self._end(worker))
                raise
            self._keep(worker, parked.request)
            if await self._wait_for_room(parked.request):
                raise Parked(str(parked)) from None  # To be judged again: grants may have changed.
            raise
        except BaseException:
            await asyncio.shield(self._end(worker))
            raise
        await asyncio.shield(self._end(worker))
        self._count_faults(worker, outcome)
        return outcome

    async def end_all(self) -> None:
        """End the agents that are kept, and wait until every agent that was ended is gone."""
        for step in list(self._kept):
            self._end(self._release(step))
        await asyncio.gather(*self._ending)

    async def _new(self, attempt: Attempt) -> Worker:
        agent = await self.admit(attempt.settings.agent or "")
        history = await self._journal.read(turns.history, attempt.step.id)
        left_open = history[-1].operation if history and history[-1].ok is None else ""
        place = self._new_place(attempt.step, AsyncExitStack())
        return Worker(agent, attempt, place, self._current, self._checker, self._outages, left_open)

    def _take_kept(self, attempt: Attempt) -> Worker | None:
        if attempt.step.id not in self._kept:
            return None
        worker = self._release(attempt.step.id)
        earlier = worker.attempt
        if (earlier.number, earlier.settings.agent) == (attempt.number, attempt.settings.agent):
            return worker
        self._end(worker)
        return None

    def _keep(self, worker: Worker, request: int | None) -> None:
        """Keep a worker. Past the limit, end the oldest ones that would lose no work by it."""
        step = worker.attempt.step.id
        self._kept[step] = _Kept(worker, request, asyncio.create_task(self._end_on_skip(step)))
        waiting = self._waiting()
        someone_answers = self._current.policy == "wait"
        spare = [id for id, kept in waiting.items() if not (kept.is_at_work and someone_answers)]
        for id in spare[: max(len(self._kept) - MAX_KEPT, 0)]:
            self._end(self._release(id))

    async def _wait_for_room(self, request: int | None) -> bool:
        """Hold the step's job slot while too many agents wait. Return whether it had to."""
        settings, held = self._current.settings, False
        while len(waiting := self._waiting()) > MAX_KEPT and not self._current.halted:
            is_open = any(kept.request == request for kept in waiting.values())
            if not is_open or self._current.settings is not settings:
                break
            held = True
            await asyncio.sleep(_POLL_S)
        return held

    def _waiting(self) -> dict[str, _Kept]:
        unanswered = self._journal.read_now(audit.open_ids)
        return {step: kept for step, kept in self._kept.items() if kept.request in unanswered}

    async def _end_on_skip(self, step: str) -> None:
        while step not in self._current.plan.skipped:
            await asyncio.sleep(_POLL_S)
        self._end(self._release(step))

    def _release(self, step: str) -> Worker:
        kept = self._kept.pop(step)
        kept.watcher.cancel()
        return kept.worker

    def _end(self, worker: Worker) -> asyncio.Task[None]:
        """End a worker in a task of its own, so that cancelling a step cannot cut that short."""
        task = asyncio.create_task(worker.place.exits.aclose())
        self._ending.add(task)
        task.add_done_callback(self._ending.discard)
        return task

    def _count_faults(self, worker: Worker, outcome: Outcome) -> None:
        if worker.has_broken:
            self._faults += 1
        elif worker.session:
            self._faults = 0
        if self._faults == MAX_FAULTS_IN_A_ROW:
            self._faults = 0
            reason = f"the agent broke down in {MAX_FAULTS_IN_A_ROW} steps in a row"
            self._safe_point.halt(Ending(Status.BLOCKED, f"{reason}; the last: {outcome.reason}"))
