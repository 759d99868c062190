"""What a program may add to a task: its own tools, proposer and checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # These load pydantic, which `import harness` must not wait for.
    from harness.task.checking.checks import Check
    from harness.task.proposers.base import Proposer
    from harness.tools.base import Tool


@dataclass(frozen=True, slots=True)
class Extensions:
    """A program's own parts of a task. They are not stored, so each start passes them again."""

    tools: Sequence["Tool[Any]"] = ()
    proposer: "Proposer | None" = None
    checks: Sequence["Check"] = ()
