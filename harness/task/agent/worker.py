"""One step's agent and view, which may outlive the call that started them."""

from harness.core.current import Current
from harness.journal.attempts import Attempt
from harness.task.agent import tools
from harness.task.agent.client import Client
from harness.task.agent.errors import AgentFault
from harness.task.agent.meter import check_budget
from harness.task.agent.proposer import AgentProposer
from harness.task.agent.reporter import Reporter
from harness.task.agent.session import Session
from harness.task.checks import Checker
from harness.task.isolated import Isolated
from harness.task.proposer import Observation, Propose, ProposerBroke
from harness.task.toolbox import Toolbox
from harness.tools.agent.catalog import Agent
from harness.tools.agent.process import started

_ERRORS_SHOWN = 240  # A step's reason holds 400 characters.


class Worker:
    """The step's `Proposer`, with its `place` and `toolbox`. Closing `place.exits` ends it."""

    def __init__(
        self,
        agent: Agent,
        attempt: Attempt,
        place: Isolated,
        current: Current,
        checker: Checker,
        left_open: str,
    ) -> None:
        self.agent, self.attempt, self.place, self._current = agent, attempt, place, current
        self._reader = tools.ReadWhole()
        permissions = map(tools.Permission, tools.PERMISSIONS)
        self.toolbox = Toolbox(checker, [self._reader, *permissions])
        checks = checker.described(attempt.step)
        self._proposer = AgentProposer(self._open, place, current, checks, left_open)
        self.session: Session | None = None
        self.has_broken = False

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
        place, attempt = self.place, self.attempt
        check_budget(place.journal, self._current)
        gate, view = await place.enter()
        place.exits.callback(view.mark_in_use)  # It may write until the moment that it is ended.
        starting = started(self.agent, view, gate.root, place.folder.path)
        try:
            process = await place.exits.enter_async_context(starting)
        except OSError as error:
            raise AgentFault(f"could not be started: {error}") from None
        step = attempt.step.id
        reporter = Reporter(place.journal, self._current, step, attempt.number, self.agent)
        client = Client(self.agent, process.cwd, reporter, self._reader)
        self.session = Session(self.agent, process, client, self._current)
        place.exits.push_async_callback(self.session.close)
        await self.session.open()
        return self.session
