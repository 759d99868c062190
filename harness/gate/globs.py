"""Matching paths and commands against the globs that a person wrote."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

WILDCARD = re.compile(r"[*?[]")

# What could start another command, redirect this one, or expand to either.
_OPERATOR = re.compile(r"([;&|<>()`$\n\r])")


def escape(text: str) -> str:
    """A glob that matches this text alone, and in which `{file}` stands for nothing."""
    return re.sub(r"[*?[{]", r"[\g<0>]", text)


def matches_path(glob: Sequence[str], parts: Sequence[str]) -> bool:
    """`*` stays within a name and `**` spans folders. Only `.git` spelled out matches `.git`."""
    reached = {0}
    for part in parts:
        reached = _past_stars(glob, reached)
        reached = {
            place + (glob[place] != "**")
            for place in reached
            if place < len(glob) and _matches_name(glob[place], part)
        }
    return len(glob) in _past_stars(glob, reached)


def _matches_name(glob: str, name: str) -> bool:
    return glob == name if name.casefold() == ".git" else fnmatchcase(name, glob)


def _past_stars(glob: Sequence[str], reached: set[int]) -> set[int]:
    for place, part in enumerate(glob):
        if part == "**" and place in reached:
            reached = reached | {place + 1}
    return reached


def matches_command(glob: str, command: str) -> bool:
    """`*` and `?` match anything but a shell operator; `[*]` is a plain star."""
    # A command's own brackets are not a choice of characters.
    glob = re.sub(r"\[[*?[{]\]|(\[)", lambda found: "[[]" if found[1] else found[0], glob)
    wanted, given = _OPERATOR.split(glob), _OPERATOR.split(command.strip())
    return wanted[1::2] == given[1::2] and all(map(fnmatchcase, given[::2], wanted[::2]))
