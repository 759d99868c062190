"""The patterns that a person types: globs, and `{file}` in a task, check or grant."""

import re
import shlex
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

from harness.core.errors import CockpitError, UsageError

FILE = "{file}"
MAX_ALTERNATIVES = 1000
WILDCARD = re.compile(r"[*?[]")

# The innermost braces that hold a comma. `[{]` is an escaped brace, and opens nothing.
_BRACES = re.compile(r"(?!(?<=\[)\{\])\{([^{},]*,[^{}]*)\}")
_SHELL_PIECE = re.compile(r"\{file\}|\$\(|.", re.DOTALL)

# Globs without braces, each split at its slashes.
Globs = frozenset[tuple[str, ...]]


def escape(text: str) -> str:
    """Return a glob that matches only this text. A `{file}` in it is escaped too."""
    return re.sub(r"[*?[{]", r"[\g<0>]", text)


def has_braces(glob: str) -> bool:
    return _BRACES.search(glob) is not None


def expand_braces(glob: str) -> list[str]:
    """Return the alternatives in order: `*.{md,txt}` gives `*.md` and `*.txt`."""
    expanded, pending = [], [glob]
    while pending:
        text = pending.pop()
        if found := _BRACES.search(text):
            before, after = text[: found.start()], text[found.end() :]
            pending += [before + choice + after for choice in reversed(found[1].split(","))]
        else:
            expanded.append(text)
        if len(expanded) + len(pending) > MAX_ALTERNATIVES:
            raise UsageError(f"the braces in {glob} give over {MAX_ALTERNATIVES:,} alternatives")
    return expanded


def descend(globs: Globs, name: str, matches: Callable[[str, str], bool] = fnmatchcase) -> Globs:
    """Match one name of a path, and return what is left of the globs for the names below it.

    An empty glob in the result has matched in full. `**` stands for any number of names.
    """
    remaining = set()
    for glob in globs:
        while glob and glob[0] == "**":
            if matches(name, "**"):
                remaining |= {glob, glob[1:]}
            glob = glob[1:]
        if glob and matches(name, glob[0]):
            remaining.add(glob[1:])
    return frozenset(remaining)


def for_shell(command: str, file: str) -> str:
    """The command with the file as plain text, whatever quotes `{file}` was written in."""
    if FILE not in command:
        return command
    name = f"./{file}" if file.startswith("-") else file
    if shlex.quote(name) == name:
        return command.replace(FILE, name)
    if "`" in command or "<<" in command:
        raise CockpitError(f"{file!r} cannot be quoted in a command with backticks or `<<`")
    filled = []
    within = [""]  # The quotes and brackets that are open, the innermost last.
    escaped = False
    for piece in _SHELL_PIECE.findall(command):
        filled.append(_quoted(name, within[-1]) if piece == FILE and not escaped else piece)
        match within[-1], piece:
            case _ if escaped:
                escaped = False
            case ("'", "'") | ('"', '"') | ("(", ")"):
                within.pop()
            case "'", _:
                pass
            case _, "\\":
                escaped = True
            case (_, "$(") | ("" | "(", "'" | '"' | "("):
                within.append(piece[-1])
    return "".join(filled)


def _quoted(name: str, within: str) -> str:
    match within:
        case "'":
            return name.replace("'", r"'\''")
        case '"':
            return re.sub(r'([\\"$`])', r"\\\1", name)
        case _:
            return shlex.quote(name)


def for_arguments(tool: str, args: Mapping[str, Any], file: str) -> dict[str, Any]:
    """A call's arguments with the file filled in, quoted where it is in a command or a URL."""
    filled: dict[str, Any] = map_strings(dict(args), lambda text: text.replace(FILE, file))
    match tool, args:
        case "shell", {"command": str(command)}:
            filled["command"] = for_shell(command, file)
        case "http", {"url": str(url)}:
            filled["url"] = url.replace(FILE, quote(file))
    return filled


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to each string in a JSON value, however deep. Keys stay as they are."""
    match value:
        case str():
            return change(value)
        case list():
            return [map_strings(item, change) for item in value]
        case dict():
            return {name: map_strings(item, change) for name, item in value.items()}
        case _:
            return value
