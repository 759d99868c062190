"""Whether a `finish` that failed ends its step, or goes back to the proposer."""

from collections.abc import Sequence

from harness.journal.turns import Turn
from harness.task.proposer import FINISH

_CONFLICT = "the project has changed meanwhile"
_AGAIN = "\nPut this right, then finish again."


def conflict(files: str) -> str:
    """What a proposer is told when its change cannot be merged with another."""
    return (
        f"{_CONFLICT}, in the same lines of {files}\n"
        "Your change there was dropped. Read the text as it is now, and make the change again."
    )


def is_conflict(turn: Turn) -> bool:
    return turn.tool == FINISH and turn.output.startswith(_CONFLICT)


def sent_back(output: str) -> str:
    """The output of a failed `finish` after which the step goes on."""
    return output + _AGAIN


def was_sent_back(turn: Turn) -> bool:
    return turn.tool == FINISH and turn.ok is False and turn.output.endswith(_AGAIN)


def tries_used(turns: Sequence[Turn]) -> int:
    """How many times the work has gone back. A conflict is not the proposer's fault."""
    return sum(was_sent_back(turn) and not is_conflict(turn) for turn in turns)
