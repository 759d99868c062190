"""Steps that have words of their own: checking their words and file, and rewording them."""

import os
from dataclasses import replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.folder import HOME
from harness.core.plan import Assignment, assign
from harness.core.states import StepState
from harness.core.text import one_line, storable
from harness.gate import paths
from harness.gate.scope import is_run_folder
from harness.gate.secrets import looks_secret
from harness.journal.steps import Step
from harness.sources.find import is_url
from harness.steering.draft import DraftRevision

MAX_CHARACTERS = 2_000


def checked(assignment: Assignment, root: Path) -> Assignment:
    """Return the assignment with its file as the plan names it, or raise `UsageError`."""
    if not assignment.words:
        raise UsageError("a step needs words that say what to do")
    if len(assignment.words) > MAX_CHARACTERS:
        raise UsageError(f"a step's words are longer than {MAX_CHARACTERS:,} characters")
    file = _project_file(assignment.file, root) if assignment.file else ""
    return replace(assignment, words=storable(assignment.words), file=file)


def _project_file(name: str, root: Path) -> str:
    """The real path of an ordinary file of the project, which need not exist yet.

    The gate lets a step read its own file, and `write:{file}` lets it write there. A model may
    have chosen this name, so it must not reach anything that a person would have to name.
    """
    if not name.isprintable():
        raise UsageError(f"{name!r} cannot be a step's file: its name is not printable")
    root = paths.resolve(".", root)
    real = paths.resolve(name, root)
    if is_url(name) or name.startswith("~") or not real.is_relative_to(root):
        raise UsageError(f"{name} cannot be a step's file: it lies outside the project")
    if name.endswith("/") or os.path.isdir(real):
        raise UsageError(f"{name} cannot be a step's file: it is a folder")
    relative = real.relative_to(root)
    if looks_secret(relative.parts):
        raise UsageError(f"{name} cannot be a step's file: it may hold secrets")
    is_internal = any(part.casefold() in (".git", HOME) for part in relative.parts)
    if is_internal or any(is_run_folder(root / folder) for folder in relative.parents[:-1]):
        raise UsageError(f"{name} cannot be a step's file: it belongs to git or to a run")
    return str(relative)


def reword(draft: DraftRevision, step: Step, line: str) -> None:
    """Give new words to a step that has some, unless work under the old ones is under way."""
    was, given = draft.plan.assignments[step.id], Assignment.from_line(line)
    words = given.words
    if given.file not in ("", was.file):
        draft.notes.append(f"{step.id} is unchanged: for another file, skip it and add a step")
        return
    if not 0 < len(words) <= MAX_CHARACTERS:
        wanted = f"its new words, in at most {MAX_CHARACTERS:,} characters"
        draft.notes.append(f"{step.id} is unchanged: give {wanted}, as in `reword {step.id}: TEXT`")
        return
    if step.begun:
        draft.notes.append(f"{step.id} is unchanged, since it has started; guidance reaches it")
        return
    assignment = replace(was, words=words)
    draft.record(assign(step.id, assignment))
    draft.say("reword", f"{step.id}: “{one_line(words, 80)}”")
    if step.state in (StepState.DONE, StepState.FAILED):
        draft.notes[-1] += f" (it has finished; `redo {step.id}` repeats it under these words)"
