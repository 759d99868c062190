"""An agent as a step's proposer: its requests are calls, and the end of its turn is `finish`."""

import hashlib
import re
import shlex
from asyncio import to_thread
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from acp import schema

from harness.core.current import Current
from harness.core.states import Ending, Halt, Status
from harness.core.text import one_line
from harness.gate.effects import Delegate
from harness.gate.gate import Action, Gate
from harness.gate.secrets import is_secret_variable
from harness.journal.task import proposers
from harness.journal.task.turns import Turn
from harness.journal.writer import Journal
from harness.models.waiting import Outage, Waiting
from harness.task.agent import requests
from harness.task.agent.program import Agent
from harness.task.agent.requests import Request
from harness.task.agent.session import AgentFault, Session, Unavailable
from harness.task.proposers import context
from harness.task.proposers.base import FINISH, NEEDS_DECISION, STOP, Observation, Propose
from harness.task.proposers.prompt import new_guidance, task_paragraphs
from harness.task.workplace import Isolated
from harness.tools import sandbox

_GO_ON = "Go on with the task from where you stopped."
_ASKS = "DECISION NEEDED:"
_RULES = f"""\
You are in a private copy of the project. Change only what the task asks for, and do not commit.
End your turn when the work is done, and say in a sentence what you did. If you cannot go on until \
the user has chosen, end it with a line that starts with "{_ASKS}" and asks your question."""
_DENIED = "These requests were denied. Heed the reasons, and seek no other way to do the same:"
_EXAMPLE_TOKENS = 8_000
_BRIEFING_TOKENS = 8_000

MAX_REQUESTS = 2_000
# With no stated reset, these take about six hours. Most limits have lifted by then, so the cause
# may be in the step itself.
MAX_REFUSALS = 100


@dataclass(slots=True)
class AgentProposer:
    """Prompts the agent, and proposes what it asks for.

    The session opens on first use, so a step that only waits needs no agent.

    `left_open` is the operation of a request that an earlier session never had an answer to. If
    that is approved, the answer goes to this session when it asks the same.
    """

    open_session: Callable[[], Awaitable[Session]]
    place: Isolated
    current: Current
    waiting: Waiting
    left_open: str
    _session: Session | None = field(default=None, init=False)
    _request: Request | None = field(default=None, init=False)
    _prompts: int = field(default=0, init=False)
    _unanswered: str = field(default="", init=False)  # The prompt whose turn has not ended.
    _refusals: int = field(default=0, init=False)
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
            opening = [] if self._prompts else [await _opening_prompt(observation)]
            if self._unanswered:  # The step was parked while it waited.
                opening = [self._unanswered]
            sent_back = last if last and last.sent_back else None
            text = "\n\n".join([*opening, *self._news(observation, sent_back)]) or _GO_ON
        while True:
            if text and not await self._prompt(session, text, observation):
                return Propose(STOP, {"reason": self._out_of_turns})
            try:
                event = await session.next_event()
            except Unavailable as refusal:
                await self._wait_out(refusal.outage)
                text = self._unanswered  # The agent may not have kept what it refused.
                continue
            self.waiting.end(session.name)
            if isinstance(event, schema.PromptResponse):
                self._unanswered, self._refusals = "", 0
                if not (text := self._follow_up(event, observation)):
                    return await self._ending(event, session.reporter.take_words())
            elif self._needs_a_verdict(event, observation.turns):
                self._request = event
                return replace(event.proposal, said=session.reporter.take_words())
            else:
                text = ""

    async def _wait_out(self, outage: Outage) -> None:
        """Wait with the session open, so that its work is kept. The refused prompt is no turn."""
        self._prompts -= 1
        self._refusals += 1
        if self._refusals >= MAX_REFUSALS:
            raise outage.halt(f"it has refused one prompt {MAX_REFUSALS} times; resume tries again")
        await self.waiting.pause(outage)

    async def _prompt(self, session: Session, text: str, observation: Observation) -> bool:
        """Start the agent's next turn, and say whether it had one left."""
        if self._prompts < self.current.settings.max_turns:
            self._prompts += 1
            await self.place.enter()
            session.prompt(text)
            self._unanswered = text
            return True
        if not observation.file and len(self.current.plan.order) == 1:
            raise Halt(Ending(Status.BUDGET_EXHAUSTED, self._out_of_turns))
        return False

    @property
    def _out_of_turns(self) -> str:
        return f"out of turns after {self.current.settings.max_turns:,} (--max-turns)"

    def _news(self, observation: Observation, sent_back: Turn | None = None) -> list[str]:
        """Return what the agent has not been told. Rejecting a request cannot carry a reason."""
        # What an earlier attempt was denied may have been granted since.
        own = (turn for turn in observation.turns if turn.attempt == observation.attempt)
        denials = {(turn.summary, turn.output): turn for turn in own if _is_denied_call(turn)}
        untold = [turn for key, turn in denials.items() if key not in self._told_denials]
        guidance = tuple(self.current.plan.guidance_for(observation.step))
        news = _news_prompt(self._told_guidance, guidance, untold, sent_back)
        self._told_guidance = guidance
        self._told_denials.update(denials)
        return news

    def _follow_up(self, response: schema.PromptResponse, observation: Observation) -> str:
        """The prompt that must come before the work is handed in, if any."""
        if response.stop_reason == "refusal":
            return ""
        was_cut_short = response.stop_reason in ("max_tokens", "max_turn_requests")
        if (news := self._news(observation)) or was_cut_short:
            return "\n\n".join([*news, _GO_ON])
        return ""

    async def _ending(self, response: schema.PromptResponse, words: str) -> Propose:
        if response.stop_reason != "end_turn":
            what = "refused" if response.stop_reason == "refusal" else "cancelled its turn"
            return Propose(STOP, {"reason": one_line(f"the agent {what}. {words}", 300)})
        await self.place.take_changes()
        if asked := re.search(rf"(?ms)^[\W_]*{_ASKS}[*_\s]*(.+)", words):
            args = {"reason": one_line(asked[1], 300), NEEDS_DECISION: True}
            return Propose(STOP, args, words[: asked.start()].strip())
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


async def _opening_prompt(observation: Observation) -> str:
    parts = task_paragraphs(observation, _EXAMPLE_TOKENS)
    if any(turn.tool == FINISH for turn in observation.turns):
        parts.append("The files already hold the changes of an earlier try at this.")
    parts.append(await context.briefing(observation, _BRIEFING_TOKENS))
    return "\n\n".join([*parts, _RULES])


def _news_prompt(
    told: Sequence[str], guidance: Sequence[str], denials: Sequence[Turn], sent_back: Turn | None
) -> list[str]:
    """Return a paragraph each for work sent back, denials and new guidance, if there are any."""
    parts = []
    if sent_back:
        parts.append(f"The work so far was not accepted: {sent_back.output}")
    if denials:
        lines = (f"- {turn.summary}: {turn.output}" for turn in denials)
        parts.append("\n".join([_DENIED, *lines]))
    if changed := new_guidance(told, guidance):
        parts.append(changed)
    return parts


def _is_denied_call(turn: Turn) -> bool:
    return turn.tool != FINISH and (
        turn.denied or (turn.tool in requests.PERMISSIONS and not turn.ok)
    )


def _approves(turn: Turn, proposal: Propose) -> bool:
    same = (turn.tool, turn.args) == (proposal.tool, proposal.args)
    return same and bool(turn.ok) and turn.tool in requests.PERMISSIONS


def _answer(request: Request, turn: Turn) -> None:
    if not request.answer.done():
        request.answer.set_result(turn)


async def require_consent(gate: Gate, agent: Agent, journal: Journal) -> None:
    """Return if the agent may start. Raise `Parked` while a person is asked, and `Halt` on a no."""
    confined = await to_thread(sandbox.problem) is None
    summary = f"let {agent.name} work on this run's steps"
    if not confined:
        summary += ", with no sandbox"
    action = Action("agent", (Delegate(agent.name, confined),), summary, terms(agent, confined))
    # A refusal blocks the whole run, so it is given a new key: `resume` then asks again.
    refusals = await journal.read(proposers.agent_refusals)
    command = hashlib.sha256(shlex.join(agent.argv).encode()).hexdigest()[:16]
    decision = await gate.admit(action, None, f"agent/{command}/{refusals}")
    if not decision.allowed:
        await journal.write(proposers.add_agent_refusal)
        raise Halt(Ending(Status.BLOCKED, f"{agent.name} was not started: {decision.reason}"))


def terms(agent: Agent, confined: bool) -> str:
    """Describe what a person agrees to by letting the agent start."""
    lines = [
        f"Each step starts: {shlex.join(agent.argv)}",
        "",
        "The gate will see:",
        "- each step's diff, before it reaches your project",
        "- what the agent chooses to ask about, which may be nothing",
        "",
        "The gate will not see:",
        "- its use of the network: it can send what it reads to any host, local ones too",
    ]
    if confined:
        lines += [
            "- what it reads, writes and runs in its sandbox",
            "",
            "It can write only:",
            "- a private copy of the project, and a scratch folder",
            *(f"- a copy of {path}" for path in agent.state_paths()),
            "Of its own state, only a renewed login and its transcripts last.",
            "It can read the whole repository that the project is in, with its history.",
            "It cannot read the project's secret files, this run, or the rest of your home folder.",
        ]
    else:
        lines += [
            "- anything else outside the diff. There is no sandbox here, so it can read, change",
            "  and run all that you can: your keys, the real project and this run's record too",
        ]
    if keys := sorted(filter(is_secret_variable, agent.environment())):
        lines.append(f"It is given your {', '.join(keys)}.")
    if agent.reports_usage:
        cost = "as the agent reports it, which counts against --budget."
    else:
        cost = "unknown. --budget counts only what it reports; --timeout and --max-turns hold."
    return "\n".join([*lines, "", f"Cost: {cost}"])
