"""The tools that look at files: read, list and search."""

import asyncio
import re
import stat
import sys
from collections import Counter, deque
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from harness.changes import disk
from harness.changes.text import TextFile
from harness.core.system import run_command
from harness.core.text import LineMatcher, NotText, count
from harness.gate import paths
from harness.gate.effects import Read
from harness.gate.gate import Action
from harness.gate.secrets import redact
from harness.tools.base import (
    OUTPUT_LIMIT,
    Arguments,
    Context,
    Result,
    Tool,
    ToolError,
    cut,
    object_schema,
)

_TOKEN = re.compile(r"\w+|[^\w\s]")
_CONTEXT_CHARACTERS = 200
_CONTEXT_LINES = 2
_EXCERPT_LIMIT = 3_000


class ReadArguments(Arguments):
    path: str = Field(min_length=1)
    line: int | None = Field(None, ge=1)
    lines: int | None = Field(None, ge=1)
    column: int | None = Field(None, ge=1)
    offset: int = Field(0, ge=0)

    @property
    def by_lines(self) -> bool:
        return bool(self.line or self.lines or self.column)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.by_lines and self.offset:
            raise ValueError("`offset` counts characters, and does not go with `line` or `lines`")
        return self


class ReadFile(Tool[ReadArguments]):
    name = "read"
    description = (
        "Read a text file from `line` on (1 is the first), or only so many `lines`."
        " The number and tab before each line are not part of the file."
    )
    arguments = ReadArguments

    def schema(self) -> dict[str, Any]:
        """Only the form by lines. Without `line`, a script gets the bare text, by `offset`."""
        numbers = {name: {"type": "integer"} for name in ("line", "lines", "column")}
        return object_schema({"path": {"type": "string"}, **numbers}, required=["path", "line"])

    async def declare(self, args: ReadArguments, context: Context) -> Action:
        return read_action(self.name, context.resolve(args.path), context)

    async def run(self, args: ReadArguments, action: Action, context: Context) -> Result:
        text = await asyncio.to_thread(text_of, _admitted_path(action), args.path)
        if args.by_lines:
            first, column = args.line or 1, args.column or 1
            listing = await asyncio.to_thread(_numbered, text, first, args.lines, column)
            return Result(True, listing)
        end = args.offset + OUTPUT_LIMIT
        part = text[args.offset : end]
        if end < len(text):
            part += f"\n[{len(text) - end:,} more characters; read on with offset {end}]"
        return Result(True, part)


class ListArguments(Arguments):
    path: str = "."


class ListFolder(Tool[ListArguments]):
    name = "list"
    description = "List a folder."
    arguments = ListArguments

    async def declare(self, args: ListArguments, context: Context) -> Action:
        return read_action(self.name, context.resolve(args.path), context)

    async def run(self, args: ListArguments, action: Action, context: Context) -> Result:
        entries = await asyncio.to_thread(paths.listing, _admitted_path(action))
        marks = {stat.S_IFDIR: "/", stat.S_IFLNK: " (a link)"}
        lines = (
            name + marks.get(stat.S_IFMT(found.st_mode), f" ({found.st_size:,} bytes)")
            for name, found in entries.items()
        )
        return Result(True, cut("\n".join(lines), "`search` finds files") or "the folder is empty")


class SearchArguments(Arguments):
    pattern: str = Field(min_length=1)
    path: str = "."


class Search(Tool[SearchArguments]):
    name = "search"
    description = "Find the lines that match a regular expression, in a file or below a folder."
    arguments = SearchArguments

    async def declare(self, args: SearchArguments, context: Context) -> Action:
        try:
            re.compile(args.pattern)
        except re.error as error:
            raise ToolError(f"the pattern is not a regular expression: {error}") from None
        return read_action(self.name, context.resolve(args.path), context)

    async def run(self, args: SearchArguments, action: Action, context: Context) -> Result:
        place, root = _admitted_path(action), context.resolve(".")
        if paths.status(place) is None:
            raise ToolError(f"{args.path}: no such file or folder")
        # -P keeps the project's own modules from being imported in place of Python's.
        grep = [sys.executable, "-P", "-m", "harness.tools.grep"]
        done = await run_command(
            [*grep, args.pattern, str(place), str(root)], cwd=Path("/"), timeout=context.timeout
        )
        found = done.output.decode(errors="replace").rstrip()
        if done.code is None:
            raise ToolError(f"the search took over {context.timeout:g} s; narrow it")
        advice = "narrow the pattern or the path"
        if done.cut:
            advice = f"{done.cut:,} bytes more; {advice}"
        return Result(done.code == 0, cut(found, advice) or "no line matches")


def read_action(tool: str, path: Path, context: Context) -> Action:
    return Action(tool, (Read(path),), f"read {paths.shown(path, context.resolve('.'))}")


def _admitted_path(action: Action) -> Path:
    return next(effect.path for effect in action.effects if isinstance(effect, Read))


def text_of(path: Path, name: str) -> str:
    """The text of a file that the gate has admitted, without its secrets."""
    if (data := disk.contents(path)) is None:
        raise ToolError(f"{name}: no such file")
    try:
        # Redacted as a whole, since a key that is cut in two is no longer recognised.
        return redact(TextFile.parse(data).plain)
    except NotText as error:
        raise ToolError(f"{name}: {error}") from None


def _numbered(text: str, first: int, most: int | None = None, column: int = 1) -> str:
    """The lines from number `first` on, as many as fit in one result, and how to get the rest."""
    if not text:
        return "[the file is empty]"
    lines = text.removesuffix("\n").split("\n")
    if first > len(lines):
        raise ToolError(f"there is no line {first}: the file has {count(len(lines), 'line')}")
    wanted = lines[first - 1 :][:most]
    wanted[0] = wanted[0][column - 1 :]
    if len(wanted[0]) > OUTPUT_LIMIT:
        rest = f"[the line goes on; read on with line {first}, column {column + OUTPUT_LIMIT}]"
        return f"{first}\t{wanted[0][:OUTPUT_LIMIT]}\n{rest}"
    shown: list[str] = []
    size = 0
    for number, line in enumerate(wanted, first):
        entry = f"{number}\t{line}"
        size += len(entry) + 1
        if shown and size > OUTPUT_LIMIT:
            break
        shown.append(entry)
    following = first + len(shown)
    if left := len(lines) - following + 1:
        shown.append(f"[{count(left, 'more line')}; read on with line {following}]")
    return "\n".join(shown)


def changed_lines(before: str, after: str) -> str:
    """The lines that differ, as they are now, with their numbers and a few on each side."""
    old, new = (text.removesuffix("\n").split("\n") for text in (before, after))
    places = []
    for group in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        start, end = group[0][3], group[-1][4]
        places.append("\n".join(f"{index + 1}\t{new[index]}" for index in range(start, end)))
    return cut("\n…\n".join(places), "`read` shows them", _EXCERPT_LIMIT)


def nearest(text: str, passage: str) -> str:
    """The lines most like the passage, with one more on each side. Empty if none is much alike."""
    if (span := _most_alike(text, passage)) is None:
        return ""
    start, end = span
    before = text[max(start - _CONTEXT_CHARACTERS, 0) : start].split("\n")[-2:]
    after = text[end : end + _CONTEXT_CHARACTERS].removesuffix("\n").split("\n")[:2]
    lines = ("\n".join(before) + text[start:end] + "\n".join(after)).split("\n")
    first = text.count("\n", 0, start) + 2 - len(before)
    listing = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
    return cut(listing, "`read` shows them", _EXCERPT_LIMIT)


def _most_alike(text: str, passage: str) -> tuple[int, int] | None:
    """Slide a window of the passage's length over the text, to where most words are shared."""
    missing = Counter(token.lower() for token in _TOKEN.findall(passage))
    length = missing.total()
    window: deque[tuple[str, int]] = deque()
    shared, best, span = 0, (length - 1) // 2, None
    for found in _TOKEN.finditer(text if length else ""):
        if len(window) == length:
            gone, _ = window.popleft()
            missing[gone] += 1
            if missing[gone] > 0:
                shared -= 1
        token = found[0].lower()
        window.append((token, found.start()))
        if missing[token] > 0:
            shared += 1
        missing[token] -= 1
        if shared > best:
            best, span = shared, (window[0][1], found.end())
    return span
