"""A task's toolbox, with the tools that need its journal: `ask_user` and `propose_steps`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from harness.core.current import Current
from harness.core.errors import UsageError
from harness.core.plan import Assignment, Operation
from harness.core.settings import Policy
from harness.core.states import Cause, Parked
from harness.core.text import count, labelled, one_line
from harness.events import UserAsked
from harness.gate.gate import Action
from harness.journal import audit, log, queue
from harness.journal.audit import Request, RequestState
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.task import proposers, turns
from harness.journal.task.turns import Turn
from harness.journal.writer import Journal
from harness.steering import assigning
from harness.task import calls
from harness.task.checking.checks import Checker, CheckTool
from harness.task.proposers.base import ASK_USER, ENDINGS, Offer
from harness.task.proposers.prompt import FindTools
from harness.task.workplace import Judged
from harness.tools.base import Arguments, Context, Result, Tool, ToolError
from harness.tools.files import DeleteFile, EditFile, MoveFile, WriteFile
from harness.tools.http import Http
from harness.tools.reading import ListFolder, ReadFile, Search
from harness.tools.shell import Shell

_READING = (ReadFile, ListFolder, Search)
_ACTING = (WriteFile, EditFile, MoveFile, DeleteFile, Shell, Http)
_MAX_LISTED = 50

_SUMMARY_CHARACTERS = 200
_NOBODY = "nobody is there to ask"

MAX_STEPS = 500  # In one call.

ASSIGNMENT = Assignment(
    "Look around, and propose the steps of the task",
    details="""\
Do not carry out the task. Find out what it takes, call propose_steps, and then finish.
Each step goes to a worker who sees the task and that step's words, and no other step.
Make each step small, and able to pass the project's tests by itself. Put them in working order.
Name a step's file if it is mainly about one, which may be a new one.""",
)


class Toolbox:
    """Finds tools by name. An added tool replaces a built-in one, but not `finish` or `stop`.

    If it is `read_only`, it has no built-in tool that changes or runs anything.
    """

    def __init__(
        self, checker: Checker, added: Iterable[Tool[Any]], *, read_only: bool = False
    ) -> None:
        self._checker = checker
        built_in = _READING if read_only else (*_READING, *_ACTING)
        tools: list[Tool[Any]] = [*(kind() for kind in built_in), *added]
        self._tools = {tool.name: tool for tool in tools}
        self._offers = {n: Offer(n, t.description, t.schema()) for n, t in self._tools.items()}
        if taken := [offer.name for offer in ENDINGS if offer.name in self._tools]:
            raise UsageError(f"a tool cannot be named {taken[0]}")

    def get(self, name: str, step: Step) -> Tool[Any] | None:
        if name == CheckTool.name and name not in self._tools:
            return CheckTool(self._checker, step)
        if name == FindTools.name and name not in self._tools:
            return FindTools(self.offers(step))
        if isinstance(tool := self._tools.get(name), Shell):
            final = (check for check in self._checker.final if isinstance(check, str))
            return type(tool)([*self._checker.described(step), *final])
        return tool

    def not_found(self, name: str, step: Step) -> str:
        """What to tell a proposer that asked for a tool that there is not."""
        names = [offer.name for offer in self.offers(step)]
        if len(names) > _MAX_LISTED:
            return f"no tool {name!r}; look for one with {FindTools.name}"
        return f"no tool {name!r}; there are {', '.join(names)}"

    def offers(self, step: Step) -> tuple[Offer, ...]:
        offers = dict(self._offers)
        if self._checker.of_step(step):
            no_arguments = {"type": "object", "properties": {}}
            check = Offer(CheckTool.name, CheckTool.description, no_arguments)
            offers.setdefault(check.name, check)
        return (*offers.values(), *ENDINGS)


class AskArguments(Arguments):
    question: str = Field(pattern=r"\S", max_length=4_000)


class AskUser(Tool[AskArguments]):
    """Asks a person. The call runs again whenever its step wakes, and finds its stored request."""

    name = ASK_USER
    description = "Ask the user what only they can know or decide, and wait for the answer."
    arguments = AskArguments

    def __init__(self, journal: Journal, current: Current) -> None:
        self._journal, self._current = journal, current

    async def declare(self, args: AskArguments, context: Context) -> Action:
        question = calls.redact_text(args.question).strip()
        return Action(self.name, (), one_line(question, _SUMMARY_CHARACTERS), question)

    async def run(self, args: AskArguments, action: Action, context: Context) -> Result:
        asked = await self._journal.write(_ask, action, context.operation, self._current.policy)
        if asked.answer is None:
            raise Parked(f"request {asked.id} waits for an answer: {action.summary}", asked.id)
        if asked.answer == "answered":
            return Result(True, labelled("The user answers:", asked.reason))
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
        return RequestState(id, "")
    return audit.deny_by_policy(db, id, _NOBODY)


class ProposedStep(Arguments):
    words: str = Field(description="What to do, in a sentence or two.")
    file: str | None = Field(None, description="The path of the step's one file, if it has one.")


class ProposedSteps(Arguments):
    steps: list[ProposedStep] = Field(min_length=1, max_length=MAX_STEPS)

    @property
    def assignments(self) -> list[Assignment]:
        return [Assignment(one_line(step.words), (step.file or "").strip()) for step in self.steps]


class ProposeSteps(Tool[ProposedSteps]):
    """Only checks the steps. Its turn is their record, until `hand_over` puts them in the plan."""

    name = "propose_steps"
    description = "Propose steps for a person to review. A further call adds further steps."
    arguments = ProposedSteps

    async def declare(self, args: ProposedSteps, context: Context) -> Action:
        return Action(self.name, (), f"propose {count(len(args.steps), 'step')}")

    async def run(self, args: ProposedSteps, action: Action, context: Context) -> Result:
        if problems := _problems(args.assignments, context.root):
            raise ToolError(
                "\n".join(["None of these steps was taken; send them again.", *problems])
            )
        return Result(True, f"took {count(len(args.steps), 'step')}; finish if there are no more")


def _problems(assignments: Sequence[Assignment], root: Path) -> list[str]:
    problems = []
    for number, assignment in enumerate(assignments, 1):
        try:
            assigning.checked(Assignment.from_line(assignment.line), root)
        except UsageError as error:
            problems.append(f"step {number}: {error}")
    return problems


def _proposed_steps(history: Sequence[Turn]) -> list[Assignment]:
    """The steps that these turns have proposed, each once."""
    calls = (turn.args for turn in history if turn.tool == ProposeSteps.name and turn.ok)
    listed = (each for args in calls for each in ProposedSteps.model_validate(args).assignments)
    return list(dict.fromkeys(listed))


def judge(history: Sequence[Turn]) -> Judged:
    """Pass a `--split` step if it has proposed any steps. A person reviews them later."""
    if assignments := _proposed_steps(history):
        return Judged(f"proposed {count(len(assignments), 'step')}")
    return Judged(f"no steps have been proposed with {ProposeSteps.name}", cause=Cause.CHECK_FAILED)


def hand_over(db: Db, step: str) -> None:
    """Queue the step's proposals for the plan, in place of any earlier ones, and hold the run."""
    assignments = _proposed_steps(turns.history(db, step))
    operations = [Operation("step", text=assignment.line) for assignment in assignments]
    # A step that is proposed again keeps its id, and has to be moved to its new place.
    if earlier := proposers.splits(db):
        lines = tuple(assignment.line for assignment in assignments)
        withdrawn = [Operation("reverse", text=str(id)) for id in earlier]
        operations = [*withdrawn, *operations, Operation("move", lines, step)]
    text = f"{step} proposed {count(len(assignments), 'step')}"
    id = queue.submit(db, text, "the model", operations=[*operations, Operation("review")])
    proposers.add_split(db, id)
