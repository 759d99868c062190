"""The first step of a `--split` task: a model looks around, and proposes the other steps."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from harness.core.assignment import Assignment
from harness.core.errors import UsageError
from harness.core.operations import Operation
from harness.core.text import count, one_line
from harness.gate.gate import Action
from harness.journal import queue, runs, turns
from harness.journal.database import Db
from harness.journal.turns import Turn
from harness.steering import assigning
from harness.task.workplace import Judged
from harness.tools.base import Arguments, Context, Result, Tool, ToolError

MAX_STEPS = 500  # In one call.

ASSIGNMENT = Assignment(
    "Look around, and propose the steps of the task",
    details="""\
Do not carry out the task. Find out what it takes, call propose_steps, and then finish.
Each step goes to a worker who sees the task and that step's words, and no other step.
Make each step small, and able to pass the project's tests by itself. Put them in working order.
Name a step's file if it is mainly about one, which may be a new one.""",
)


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


def proposed(history: Sequence[Turn]) -> list[Assignment]:
    """The steps that these turns have proposed, each once."""
    calls = (turn.args for turn in history if turn.tool == ProposeSteps.name and turn.ok)
    listed = (each for args in calls for each in ProposedSteps.model_validate(args).assignments)
    return list(dict.fromkeys(listed))


def judge(history: Sequence[Turn]) -> Judged:
    """The step is done once it has proposed something. Whether that is good, a person says."""
    if assignments := proposed(history):
        return Judged(True, f"proposed {count(len(assignments), 'step')}")
    return Judged(False, f"no steps have been proposed with {ProposeSteps.name}")


def hand_over(db: Db, step: str) -> None:
    """Queue the step's proposals for the plan, in place of any earlier ones, and hold the run."""
    assignments = proposed(turns.history(db, step))
    operations = [Operation("step", text=assignment.line) for assignment in assignments]
    # A step that is proposed again keeps its id, and has to be moved to its new place.
    if earlier := runs.fact(db, "split instructions", []):
        lines = tuple(assignment.line for assignment in assignments)
        withdrawn = [Operation("reverse", text=str(id)) for id in earlier]
        operations = [*withdrawn, *operations, Operation("move", lines, step)]
    text = f"{step} proposed {count(len(assignments), 'step')}"
    id = queue.submit(db, text, "the model", operations=[*operations, Operation("review")])
    runs.set_fact(db, "split instructions", [*earlier, id])
