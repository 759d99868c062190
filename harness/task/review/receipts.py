"""What a client is told when it looks at a task's steps, or reviews them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.journal.steps import Step
from harness.journal.task.flags import Flag


@dataclass(frozen=True, slots=True)
class StepChange:
    """One step as a reviewer sees it. `result` is the report's word for it, such as `changed`.

    `files` include those of an isolated step that is not applied. `review` is `accepted`,
    `rejected` or empty. `flags` say why its result is `flagged`.
    """

    step: Step
    result: str
    summary: str
    files: tuple[str, ...]
    review: str = ""
    reviewed_by: str = ""
    flags: tuple[Flag, ...] = ()


@dataclass(frozen=True, slots=True)
class Commit:
    """The commit that holds a step. Squashed steps share one."""

    step: str
    hash: str
    subject: str


@dataclass(frozen=True, slots=True)
class Reviewed:
    """The receipt for `accept`, `reject`, `apply` or `recheck`.

    `steps` were accepted, rejected or applied, or have passed. `refused` says, by step, why another
    was not, or was not committed. `passed_over` have nothing for that verb to act on. `files` were
    put back, changed, or taken in as hand edits. `remarks` are whatever else a person should know.
    `switch` is a shell command that takes the checkout to a new branch. `unchecked` are those of
    a recheck's `steps` that have no check to pass.
    """

    steps: Sequence[str] = ()
    refused: Mapping[str, str] = field(default_factory=dict)
    passed_over: Sequence[str] = ()
    files: Sequence[str] = ()
    remarks: Sequence[str] = ()
    commits: Sequence[Commit] = ()
    switch: str = ""
    unchecked: Sequence[str] = ()
