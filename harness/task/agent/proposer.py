"""An agent as a step's proposer: its requests are calls, and the end of its turn is `finish`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from acp import schema

from harness.core.current import Current
from harness.core.states import Ending, Halt, Status
from harness.core.text import one_line
from harness.journal.turns import Turn
from harness.task import repair
from harness.task.agent import prompts, tools
from harness.task.agent.client import Request
from harness.task.agent.errors import AgentFault
from harness.task.agent.session import Session
from harness.task.isolated import Isolated
from harness.task.proposer import FINISH, STOP, Observation, Propose

MAX_REQUESTS = 2_000


@dataclass(slots=True)
class AgentProposer:
    """Opens its session when it is first asked, so a step that only waits needs no agent.

    `left_open` is the operation of a request that an earlier session never had an answer to. If
    that is approved, the answer goes to this session when it asks the same.
    """

    open_session: Callable[[], Awaitable[Session]]
    place: Isolated
    current: Current
    checks: Sequence[str]
    left_open: str
    _session: Session | None = field(default=None, init=False)
    _request: Request | None = field(default=None, init=False)
    _prompts: int = field(default=0, init=False)
    _requests: int = field(default=0, init=False)
    _told_guidance: Sequence[str] = field(default=(), init=False)
    _told_denials: set[tuple[str, str]] = field(default_factory=set, init=False)

    async def propose(self, observation: Observation) -> Propose:
        if self._session is None:
            self._session = await self.open_session()
        session, last = self._session, observation.turns[-1] if observation.turns else None
        if self._request and last:
            _answer(self._request, last)
            self._request = None
        text = ""
        if not session.is_prompted:
            opening = [] if self._prompts else [prompts.opening(observation, self.checks)]
            sent_back = last if last and repair.was_sent_back(last) else None
            text = "\n\n".join([*opening, *self._news(observation, sent_back)]) or prompts.GO_ON
        while True:
            if text and not await self._prompt(session, text, observation):
                return Propose(STOP, {"reason": self._out_of_turns})
            event = await session.next_event()
            if isinstance(event, schema.PromptResponse):
                if not (text := self._follow_up(event, observation)):
                    return await self._ending(event, session.reporter.take_words())
            elif self._needs_a_verdict(event, observation.turns):
                self._request = event
                return replace(event.proposal, said=session.reporter.take_words())
            else:
                text = ""

    async def _prompt(self, session: Session, text: str, observation: Observation) -> bool:
        """Start the agent's next turn, and say whether it had one left."""
        if self._prompts < self.current.settings.max_turns:
            self._prompts += 1
            await self.place.enter()
            session.prompt(text)
            return True
        if not observation.file and len(self.current.plan.order) == 1:
            raise Halt(Ending(Status.BUDGET_EXHAUSTED, self._out_of_turns))
        return False

    @property
    def _out_of_turns(self) -> str:
        return f"out of turns after {self.current.settings.max_turns:,} (--max-turns)"

    def _news(self, observation: Observation, sent_back: Turn | None = None) -> list[str]:
        """What the agent has yet to hear. An answer to a request has no room for a reason."""
        # What an earlier attempt was denied may have been granted since.
        own = (turn for turn in observation.turns if turn.attempt == observation.attempt)
        denials = {(turn.summary, turn.output): turn for turn in own if _is_denied_call(turn)}
        untold = [turn for key, turn in denials.items() if key not in self._told_denials]
        guidance = tuple(self.current.plan.guidance)
        news = prompts.news(self._told_guidance, guidance, untold, sent_back)
        self._told_guidance = guidance
        self._told_denials.update(denials)
        return news

    def _follow_up(self, response: schema.PromptResponse, observation: Observation) -> str:
        """The prompt that must come before the work is handed in, if any."""
        if response.stop_reason == "refusal":
            return ""
        was_cut_short = response.stop_reason in ("max_tokens", "max_turn_requests")
        if (news := self._news(observation)) or was_cut_short:
            return "\n\n".join([*news, prompts.GO_ON])
        return ""

    async def _ending(self, response: schema.PromptResponse, words: str) -> Propose:
        if response.stop_reason != "end_turn":
            what = "refused" if response.stop_reason == "refusal" else "cancelled its turn"
            return Propose(STOP, {"reason": one_line(f"the agent {what}. {words}", 300)})
        await self.place.take_changes()
        earlier, _, last = words.rpartition("\n\n")
        return Propose(FINISH, {"summary": one_line(last, 300)}, earlier)

    def _needs_a_verdict(self, request: Request, turns: Sequence[Turn]) -> bool:
        """Whether to propose it. One that was withdrawn or approved already needs none."""
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            raise AgentFault(f"flooded its step with over {MAX_REQUESTS:,} requests")
        for turn in turns if self.left_open else ():
            if turn.operation == self.left_open and _approves(turn, request.proposal):
                self.left_open = ""
                _answer(request, turn)
        return not request.answer.done()


def _is_denied_call(turn: Turn) -> bool:
    return turn.tool != FINISH and (turn.denied or (turn.tool in tools.PERMISSIONS and not turn.ok))


def _approves(turn: Turn, proposal: Propose) -> bool:
    same = (turn.tool, turn.args) == (proposal.tool, proposal.args)
    return same and bool(turn.ok) and turn.tool in tools.PERMISSIONS


def _answer(request: Request, turn: Turn) -> None:
    if not request.answer.done():
        request.answer.set_result(turn)
