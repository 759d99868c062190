"""Checking the words and the file of a step that a person or a model has written."""

import os
from dataclasses import replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.folder import HOME
from harness.core.plan import Assignment
from harness.core.text import storable
from harness.gate import paths
from harness.gate.scope import is_run_folder
from harness.gate.secrets import looks_secret
from harness.sources.listing.find import is_url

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
