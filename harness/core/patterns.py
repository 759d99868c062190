"""The patterns that a person types: globs, and the placeholders for a step's file."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any
from urllib.parse import quote

from harness.core.errors import CockpitError, UsageError

FILE = "{file}"
MAX_ALTERNATIVES = 1000
WILDCARD = re.compile(r"[*?[]")

# The innermost braces that hold a comma. `[{]` is an escaped brace, and opens nothing.
_BRACES = re.compile(r"(?!(?<=\[)\{\])\{([^{},]*,[^{}]*)\}")
# `${dir}` belongs to a shell and `{{dir}}` to a template. `{\dir}` gives the plain text `{dir}`.
_PLACEHOLDER = re.compile(r"\{file\}|(?<![${])\{\\?(?:stem|dir)\}")
_SHELL_PIECE = re.compile(rf"(?P<placeholder>{_PLACEHOLDER.pattern})|\$\(|.", re.DOTALL)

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


def needs_a_file(text: str) -> bool:
    """Whether the text has a `{file}`, `{stem}` or `{dir}` to fill in."""
    return any("\\" not in placeholder for placeholder in _PLACEHOLDER.findall(text))


def reminder(commands: Iterable[str]) -> str:
    """Say what `{stem}` and `{dir}` mean if a command has one, as it may be meant as plain text."""
    used = {placeholder for command in commands for placeholder in _PLACEHOLDER.findall(command)}
    if used.isdisjoint({"{stem}", "{dir}"}):
        return ""
    return r"{stem} and {dir} are filled in from each step's file; {\stem} and {\dir} stay text"


def fill(text: str, file: str, encode: Callable[[str], str] = str) -> str:
    """Fill in the placeholders. It takes one pass, so those in the file's own name stay text."""
    return _PLACEHOLDER.sub(lambda found: _value(found[0], file, encode), text)


def _value(placeholder: str, file: str, encode: Callable[[str], str]) -> str:
    folder, name = os.path.split(file)
    # `splitext` keeps leading dots, so the stem of `...js` is not `..`, the folder above.
    parts = {FILE: file, "{stem}": os.path.splitext(name)[0], "{dir}": folder or "."}
    if file and placeholder in parts:
        return encode(parts[placeholder])
    return placeholder.replace("\\", "")


def for_shell(command: str, file: str) -> str:
    """Fill in a command's placeholders as plain text, whatever quotes they were written in."""
    filled = ""
    within = [""]  # The quotes and brackets that are open, the innermost last.
    escaped = False
    for found in _SHELL_PIECE.finditer(command):
        piece = found[0]
        if found["placeholder"] and (not escaped or shlex.quote(file) == file):
            filled += _value(piece, file, partial(_shell_text, at=found, within=within[-1]))
        else:
            filled += piece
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
    return filled


def _shell_text(name: str, at: re.Match[str], within: str) -> str:
    """Write a name so that the shell reads it as it is, and no program takes it for an option."""
    command = at.string
    if name.startswith("-") and not re.search(r"[\w./-]\Z", command[: at.start()]):
        name = f"./{name}"
    if shlex.quote(name) != name and ("`" in command or "<<" in command):
        raise CockpitError(f"{name!r} cannot be quoted in a command with backticks or `<<`")
    match within:
        case "'":
            return name.replace("'", r"'\''")
        case '"':
            return re.sub(r'([\\"$`])', r"\\\1", name)
        case _:
            return shlex.quote(name)


def for_arguments(tool: str, args: Mapping[str, Any], file: str) -> dict[str, Any]:
    """A call's arguments with the file filled in, quoted where it is in a command or a URL.

    `{stem}` and `{dir}` count only there and in a path: in text to write, they are often code.
    """
    filled: dict[str, Any] = map_strings(dict(args), lambda text: text.replace(FILE, file or FILE))
    match tool, args:
        case "shell", {"command": str(command)}:
            filled["command"] = for_shell(command, file)
        case "http", {"url": str(url)}:
            filled["url"] = fill(url, file, quote)
        case _, {"path": str(path)}:
            filled["path"] = fill(path, file)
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
