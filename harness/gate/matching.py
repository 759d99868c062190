"""Matching globs as the gate must: no wildcard matches `.git` or a shell operator."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from harness.core.patterns import descend

# What could start another command, redirect this one, or expand to either.
_OPERATOR = re.compile(r"([;&|<>()`$\n\r])")


def matches_path(glob: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether the glob matches the whole path. Both are split at their slashes."""
    remaining = frozenset({tuple(glob)})
    for name in parts:
        remaining = descend(remaining, name, _matches_name)
    return any(set(rest) <= {"**"} for rest in remaining)


def _matches_name(name: str, glob: str) -> bool:
    return glob == name if name.casefold() == ".git" else fnmatchcase(name, glob)


def matches_command(glob: str, command: str) -> bool:
    """Whether the glob matches the command. Braces are plain text, and `[*]` is a plain star."""
    # Escape each `[` that is not already an escape: in a command it starts no character class.
    glob = re.sub(r"\[[*?[{]\]|(\[)", lambda found: "[[]" if found[1] else found[0], glob)
    wanted, given = _OPERATOR.split(glob), _OPERATOR.split(command.strip())
    return wanted[1::2] == given[1::2] and all(map(fnmatchcase, given[::2], wanted[::2]))
