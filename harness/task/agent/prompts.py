"""What an agent is told: the step when its session opens, and later whatever is new."""

from collections.abc import Sequence

from harness.gate.wording import plain_reason
from harness.journal.turns import Turn
from harness.task import examples
from harness.task.prompt import new_guidance
from harness.task.proposer import FINISH, Observation

GO_ON = "Go on with the task from where you stopped."
_RULES = """\
You are in a private copy of the project. Change only what the task asks for, and do not commit.
Nobody will answer a question. End your turn when the work is done, and say in a sentence what you \
did."""
_DENIED = "These requests were denied. Heed the reasons, and seek no other way to do the same:"
_EXAMPLE_TOKENS = 8_000


def opening(observation: Observation, checks: Sequence[str]) -> str:
    parts = [f"Task: {observation.goal}"]
    if observation.assignment:
        parts.append(f"The task has several steps. Do only this one: {observation.assignment}")
    if observation.file:
        parts.append(f"Work on this file: {observation.file}")
    if shown := examples.within(observation.examples, _EXAMPLE_TOKENS):
        parts.append("The user has accepted these changes to other files. Work in the same way:")
        parts += (example.diff for example in shown)
    if any(turn.tool == FINISH for turn in observation.turns):
        parts.append("The files already hold the changes of an earlier try at this.")
    if checks:
        heading = "When you end your turn, these checks are run for you, and must pass:"
        parts.append("\n".join([heading, *(f"- {check}" for check in checks)]))
    return "\n\n".join([*parts, _RULES])


def news(
    told: Sequence[str], guidance: Sequence[str], denials: Sequence[Turn], sent_back: Turn | None
) -> list[str]:
    """A paragraph for each kind of thing that the agent has not heard yet."""
    parts = []
    if sent_back:
        parts.append(f"The work so far was not accepted: {plain_reason(sent_back.output)}")
    if denials:
        lines = (f"- {turn.summary}: {plain_reason(turn.output)}" for turn in denials)
        parts.append("\n".join([_DENIED, *lines]))
    if changed := new_guidance(told, guidance):
        parts.append(changed)
    return parts
