"""The tools that change files: write, edit, move and delete."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import Field, model_validator

from harness.changes import disk, text
from harness.changes.change import Change, File, FileChange, data_of, digest
from harness.changes.diff import diffs, name_in_diff
from harness.changes.text import NotInFile, TextFile
from harness.core.errors import CockpitError
from harness.core.text import NotText
from harness.gate import paths
from harness.gate.effects import Read, Write
from harness.gate.gate import Action
from harness.gate.secrets import REDACTED, redact
from harness.tools import reading
from harness.tools.base import Arguments, Context, Result, Tool, ToolError, object_schema
from harness.tools.reading import read_action

_MAX_EDITS = 100


@dataclass(frozen=True, slots=True)
class FileAction(Action):
    """An action on files. The host applies and records its `change`, so it can be undone.

    A `fault` is why it cannot be done. That may tell something about the file, so it is raised
    only once the action has been admitted.
    """

    change: Change = ()
    fault: str = ""


class PathArguments(Arguments):
    path: str = Field(min_length=1)


class WriteArguments(PathArguments):
    content: str


class Replacement(Arguments):
    old: str = Field(min_length=1)
    new: str
    all: bool = False


class EditArguments(PathArguments):
    """Either a list of `edits`, or the `old`, `new` and `all` of a single one."""

    edits: list[Replacement] = Field([], max_length=_MAX_EDITS)
    old: str | None = Field(None, min_length=1)
    new: str | None = None
    all: bool = False

    @property
    def replacements(self) -> list[Replacement]:
        if self.old is None or self.new is None:
            return self.edits
        return [Replacement(old=self.old, new=self.new, all=self.all)]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        mixed = self.edits and (self.old is not None or self.new is not None or self.all)
        if mixed or not self.replacements:
            raise ValueError("give either `edits`, or both `old` and `new`")
        return self


class MoveArguments(PathArguments):
    to: str = Field(min_length=1)


A = TypeVar("A", bound=PathArguments)


class FileTool(Tool[A]):
    """Works out its change when it is declared, and has exactly that made when it is run."""

    async def declare(self, args: A, context: Context) -> Action:
        return await asyncio.to_thread(self._declare, args, context)

    async def run(self, args: A, action: Action, context: Context) -> Result:
        assert isinstance(action, FileAction)
        if action.fault:
            raise ToolError(action.fault)
        await context.apply(action.change)
        return Result(True, f"done: {action.summary}" if action.change else "nothing to change")

    def _effects(self, args: A, context: Context) -> Sequence[Read | Write]:
        return [Write(context.resolve(args.path))]

    @abstractmethod
    def _change(self, args: A, context: Context, *places: Path) -> Change:
        """What would become of the files that `_effects` said would be written."""

    def _declare(self, args: A, context: Context) -> FileAction:
        root, effects = context.resolve("."), self._effects(args, context)
        places = [effect.path for effect in effects if isinstance(effect, Write)]
        names = " to ".join(paths.shown(place, root) for place in places)
        summary, fault = f"{self.name} {names}", ""
        try:
            change = [p for p in self._change(args, context, *places) if p.changes_anything]
        except (OSError, CockpitError) as error:
            change, fault = [], f"{names}: {getattr(error, 'strerror', error)}"
        if fault:
            detail = f"This will fail: {fault}"
        else:
            detail = self._detail(change, context) if change else "The file already is like that."
        return FileAction(
            self.name, effects, summary, detail, "diff", digest(change), change=change, fault=fault
        )

    def _detail(self, change: Change, context: Context) -> str:
        [part], root = change, context.resolve(".")
        # A request is stored even if it is denied, so it must not be a way to copy a secret.
        if part.before is None or context.may_read(part.path):
            return diffs(change, root)[0]
        name = name_in_diff(paths.shown(part.path, root))
        hidden = f"All {len(part.before.data):,} bytes of {name} go; they are not shown."
        if part.after is None:
            return hidden
        return f"{hidden}\n{diffs([FileChange(part.path, None, part.after)], root)[0]}"


class WriteFile(FileTool[WriteArguments]):
    name = "write"
    description = "Make a file, or replace all of its text."
    arguments = WriteArguments

    def _change(self, args: WriteArguments, context: Context, *places: Path) -> Change:
        [path] = places
        if args.path.endswith("/"):
            raise ToolError("that names a folder; folders are made for the files put in them")
        before, data = disk.read(path), args.content.encode()
        if before and before.data:
            with suppress(NotText):
                file = TextFile.parse(before.data)
                _refuse_redacted(file, args.content)
                data = file.rewritten(args.content)
        if text.is_notebook(path):
            text.refuse_broken_notebook(data_of(before), data)
        return [FileChange(path, before, File(data, before.mode if before else disk.NEW_FILE_MODE))]


class EditFile(FileTool[EditArguments]):
    name = "edit"
    description = (
        "Change a file by a list of `edits`, made in order, all or none."
        " Each replaces its `old` text with its `new`. `old` must occur once, unless `all` is true."
    )
    arguments = EditArguments

    def schema(self) -> dict[str, Any]:
        """Only the form with a list, so that a model has one way to say it."""
        text = {"type": "string"}
        edit = object_schema({"old": text, "new": text, "all": {"type": "boolean"}}, ["old", "new"])
        edits = {"type": "array", "items": edit}
        return object_schema({"path": text, "edits": edits}, required=["path", "edits"])

    async def declare(self, args: EditArguments, context: Context) -> Action:
        # Whether `old` is there tells something about the file, so an edit is a read first.
        path = context.resolve(args.path)
        await context.admit(read_action(self.name, path, context))
        action = await super().declare(args, context)
        if Write(path) not in action.effects:
            raise paths.Swapped(path)
        if isinstance(action, FileAction) and action.fault:
            raise ToolError(action.fault)
        return action

    async def run(self, args: EditArguments, action: Action, context: Context) -> Result:
        assert isinstance(action, FileAction)
        done = await super().run(args, action, context)
        shown = [await asyncio.to_thread(_edited_lines, part) for part in action.change]
        return Result(True, "\n".join([done.output, *shown]).rstrip("\n"))

    def _change(self, args: EditArguments, context: Context, *places: Path) -> Change:
        [path] = places
        before = _existing(path)
        data = _edited(TextFile.parse(before.data), args.replacements).data
        if text.is_notebook(path):
            text.refuse_broken_notebook(before.data, data)
        return [FileChange(path, before, File(data, before.mode))]

    def _detail(self, change: Change, context: Context) -> str:
        return diffs(change, context.resolve("."))[0]


class MoveFile(FileTool[MoveArguments]):
    name = "move"
    description = "Move or rename a file. `to` is its whole new path, which must be free."
    arguments = MoveArguments

    def _effects(self, args: MoveArguments, context: Context) -> Sequence[Read | Write]:
        # Also a read, or a secret could be moved to where it is free to read.
        path = context.resolve(args.path)
        return [Read(path), Write(path), Write(context.resolve(args.to))]

    def _change(self, args: MoveArguments, context: Context, *places: Path) -> Change:
        path, to = places
        _refuse_link(args.path, context)
        file = _existing(path)
        if paths.status(to) is not None or args.to.endswith("/"):
            raise ToolError(f"{args.to} is a folder or already exists; give a free path in full")
        if text.is_notebook(to) and not text.is_notebook(path):
            text.refuse_broken_notebook(None, file.data)
        return [FileChange(to, None, file), FileChange(path, file, None)]

    def _detail(self, change: Change, context: Context) -> str:
        to, path = (paths.shown(part.path, context.resolve(".")) for part in change)
        return f"rename from {path}\nrename to {to}\n"


class DeleteFile(FileTool[PathArguments]):
    name = "delete"
    description = "Delete a file."
    arguments = PathArguments

    def _change(self, args: PathArguments, context: Context, *places: Path) -> Change:
        [path] = places
        _refuse_link(args.path, context)
        return [FileChange(path, _existing(path), None)]


def _edited(original: TextFile, replacements: Sequence[Replacement]) -> TextFile:
    file = original
    for number, replacement in enumerate(replacements, 1):
        try:
            _refuse_redacted(original, replacement.old + replacement.new)
            _refuse_outsize(file, replacement)
            file = file.edited(replacement.old, replacement.new, everywhere=replacement.all)
        except CockpitError as error:
            message = str(error)
            if len(replacements) > 1:
                message = f"no edit was made, as edit {number} failed: {message}"
            if isinstance(error, NotInFile):
                message += _nearest(original, replacement.old)
            raise ToolError(message) from None
    return file


def _edited_lines(part: FileChange) -> str:
    assert part.before and part.after
    with suppress(NotText):  # The edit has been made, so this must not fail it.
        before, after = (redact(TextFile.parse(f.data).plain) for f in (part.before, part.after))
        return reading.changed_lines(before, after)
    return ""


def _refuse_outsize(file: TextFile, replacement: Replacement) -> None:
    growth = len(replacement.new) - len(replacement.old)
    times = file.plain.count(replacement.old) if replacement.all else 0
    if times and len(file.text) + times * growth > disk.SIZE_LIMIT:
        raise ToolError(f"the file would be larger than {disk.SIZE_LIMIT >> 20} MB")


def _nearest(original: TextFile, old: str) -> str:
    # Redacted whole and before any edit, since part of a key is no longer recognised.
    lines = reading.nearest(redact(original.plain), old)
    return f". The nearest text, after each line's number and a tab:\n{lines}" if lines else ""


def _existing(path: Path) -> File:
    if (file := disk.read(path)) is None:
        raise ToolError("no such file")
    return file


def _refuse_redacted(file: TextFile, text: str) -> None:
    """Refuse text that would save the placeholder over the secret that it stands for."""
    if REDACTED in text and redact(file.text) != file.text:
        raise ToolError(f"{REDACTED} stands for a secret; `edit` the text around it")


def _refuse_link(name: str, context: Context) -> None:
    if os.path.islink(context.root / name.rstrip("/")):
        raise ToolError(f"{name} is a link, and it is the file behind it that would go")
