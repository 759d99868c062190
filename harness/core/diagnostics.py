"""Reading what a compiler or a linter prints: which files it complains of, and in what words."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from harness.core.text import one_line

_LONGEST_LINE = 2_000  # Minified code is quoted whole, and no pattern need read all of it.
_COLOURS_AND_LINKS = re.compile(r"\x1b\[[0-9;]*[mK]|\x1b\(B|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")

# a.py:3: …    a.c:3:7: …    a.ts:3:7 - …    a.ts(3,7): …
_ON_ONE_LINE = re.compile(
    r"(?P<file>.+?)(?::\d+(?::\d+)*+(?::|(?= ))|\(\d+(?:,\d+)*\) ?:)(?: -)? ?(?P<message>.+)"
)
_BELOW_ITS_FILE = re.compile(r"\s+\d+:\d+\s+(?P<message>(?:error|warning)\s.*)")  # ESLint
_BELOW_ITS_MESSAGE = re.compile(r"\s*--> (?P<file>.+?):\d+:\d+")  # Rust, ruff
_GOES_ON = re.compile(r"\s+\S|\d+ +[|+-]|\.\.\.|(?:help|note|info)\b")

# `mypy --pretty` wraps a message, at places that depend on its line's number, and then quotes code.
_WRAPPED = re.compile(r"(?<=\d: error:).*(?:\n(?!.*:\d+: )\S.*){1,20}(?=\n    .*\n +\^)")

_NOTE = re.compile(r"(?i)(?:note|help|hint|info|information|remark):|in \S+$|\s*required from ")
_WARNING = re.compile(r"\w*[Ww]arning\b")
_POSITION = re.compile(r"(?<=line )\d+|(?<=\w):\d+(?::\d+)?|\(\d+,\d+\)")

_SHELL_WORD = re.compile(r"""'[^']*'|"[^"]*"|[^\s;&|()=]+""")


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One complaint. `message` is a line without its place, and `text` is all that was printed.

    `file` is relative to the project, or absolute if it lies outside.
    """

    file: str
    message: str
    text: str

    @property
    def is_warning(self) -> bool:
        return bool(_WARNING.match(self.message))

    @property
    def in_project(self) -> bool:
        return not os.path.isabs(self.file)

    @property
    def brief(self) -> str:
        """Its place and its message, without the lines that explain it."""
        first, *rest = self.text.split("\n", 2)
        return f"{first}\n{rest[0]}" if rest and _BELOW_ITS_MESSAGE.fullmatch(rest[0]) else first

    @property
    def identity(self) -> tuple[str, str]:
        """What stays the same when the line moves."""
        return self.file, _POSITION.sub("", self.message)


def parse(output: str, root: Path, copy: Path | None = None, command: str = "") -> list[Diagnostic]:
    """Read the output of a `command` that ran in the project at `root`, or in a `copy` of it.

    Only a file that exists counts, which tells `a.py:3:` from a time of day or an address.
    """
    folder = copy or root
    prefixes = {f"{form}/" for path in (root, folder) for form in (path, path.resolve())}
    in_project = re.compile("|".join(map(re.escape, sorted(prefixes, key=len, reverse=True))))

    def relative(path: str) -> str:
        return path[start.end() :] if (start := in_project.match(path)) else path

    starts = [root / name for name in _working_folders(command, folder)]

    @cache
    def named(name: str) -> str:
        paths = (folder / relative(os.path.normpath(start / name.strip())) for start in starts)
        return next((relative(os.path.realpath(p)) for p in paths if os.path.isfile(p)), "")

    found: list[tuple[str, str, list[str]]] = []
    block: list[str] = []  # The lines of the latest complaint, while more of them may follow.
    heading = previous = ""
    plain = _COLOURS_AND_LINKS.sub("", output)
    for whole in _WRAPPED.sub(lambda message: message[0].replace("\n", " "), plain).splitlines():
        line = whole[:_LONGEST_LINE].rstrip()
        file, message, lines = "", "", [line]
        if match := _BELOW_ITS_MESSAGE.fullmatch(line):
            file, message = named(match["file"]), previous
            if not _NOTE.match(message):
                lines = [previous, line]
        elif heading and (match := _BELOW_ITS_FILE.fullmatch(line)):
            file, message, lines = heading, match["message"], [f"{heading}:{one_line(line)}"]
        elif match := _ON_ONE_LINE.fullmatch(line):
            file, message = named(match["file"]), match["message"]
        # A compiler puts a space before its "note:". Without one, grep is quoting the file.
        is_note = _NOTE.match(message) and (message == previous or f" {message}" in line)
        if file and not is_note:
            block = lines
            found.append((file, message, block))
        elif file or _GOES_ON.match(line):
            block.append(line)
        else:
            block, heading = [], named(line)
        previous = line
    # A copy has a path of its own, which must not make an error look new.
    return [
        Diagnostic(file, in_project.sub("", one_line(message)), in_project.sub("", "\n".join(text)))
        for file, message, text in found
    ]


def _working_folders(command: str, root: Path) -> list[str]:
    """Where a command's paths may start, likeliest first.

    That is where it goes with `cd`, the project, and any folder that it names, as in `make -C web`.
    """
    words = [word.strip("'\"") for word in _SHELL_WORD.findall(command)]
    entered = [word for before, word in pairwise(words) if before == "cd"]
    return [name for name in (*entered, ".", *words) if os.path.isdir(root / name)]


def errors(found: Sequence[Diagnostic], *, failed: bool = True) -> list[Diagnostic]:
    """Leave out the warnings, unless they are all that a command has `failed` for."""
    proper = [each for each in found if not each.is_warning]
    return proper if proper or not failed else list(found)


def by_file(found: Iterable[Diagnostic]) -> dict[str, list[Diagnostic]]:
    """Group the complaints about the project's own files, in the order of their first mention."""
    groups: dict[str, list[Diagnostic]] = {}
    for each in found:
        if each.in_project:
            groups.setdefault(each.file, []).append(each)
    return groups


def added(before: Iterable[Diagnostic], after: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The complaints that are new, wherever in their files the old ones have moved."""
    known = Counter(each.identity for each in before)
    new = []
    for each in after:
        known[each.identity] -= 1
        if known[each.identity] < 0:
            new.append(each)
    return new
