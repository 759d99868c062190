"""Telling what a person has changed by hand in a step's files."""

import asyncio
from contextlib import suppress
from pathlib import Path

from harness.core.folder import RunFolder
from harness.gate import paths
from harness.gate.effects import Read
from harness.gate.gate import Gate
from harness.journal import drafts, edits, runs
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task import contents, history
from harness.tools import disk
from harness.tools.changes import FileChange, fingerprint

_LARGEST_ORIGINAL = 256 << 10


async def keep_original(journal: Journal, gate: Gate, folder: RunFolder, attempt: Attempt) -> None:
    """Keep a step's file as it is at first, to show a hand edit even if the step makes none."""
    step = attempt.step
    path = history.absolute(step.source, gate.root)
    if not step.source or not gate.would_allow(Read(path), step):
        return
    if step.attempts and await journal.read(_has_begun_on_it, step):
        return
    with suppress(OSError):  # The step will meet the same fault, and report it.
        found = paths.status(path)
        if found and found.st_size <= _LARGEST_ORIGINAL:
            data = await asyncio.to_thread(disk.contents, path)
            journal.add(_store_original, folder, gate.root, step, FileChange(path, data, None))


def _has_begun_on_it(db: Db, step: Step) -> bool:
    """Whether the file may hold the step's own work by now."""
    return step.begun or any(edit.state == "done" for edit in edits.of_step(db, step.id))


def _store_original(db: Db, folder: RunFolder, root: Path, step: Step, file: FileChange) -> None:
    [(_, hash, _)] = contents.keep(db, folder, root, [file])
    runs.set_fact(db, _original(step), {paths.shown(file.path, root): hash})


class HandEdits:
    """Compares the real files with what the run has left in them.

    A step's files are its own source, and those that it has changed or tried to.
    """

    def __init__(self, db: Db, folder: RunFolder, root: Path) -> None:
        self._folder, self._root = folder, root
        known = history.outside_workspace(edits.everything(db), root, folder)
        self._tried = history.by_step(known)
        self._files = {file.path: file for file in history.by_file(history.in_force(known, root))}
        self._taken: set[Path] = set()

    def has_edits(self, step: Step) -> bool:
        return any(edit.state == "done" for edit in self._tried.get(step.id, ()))

    def take(self, db: Db, step: Step) -> list[FileChange]:
        """Find the hand edits and claim them: one in a file of several steps counts only once."""
        changes = self.find(db, step)
        self._taken.update(change.path for change in changes)
        return changes

    def find(self, db: Db, step: Step) -> list[FileChange]:
        """The hand edits in a step's files. It raises `OSError` if one cannot be compared."""
        changes = []
        for name, expected in self._expected(db, step).items():
            path = history.absolute(name, self._root)
            try:
                now = disk.contents(path)
                if path in self._taken or fingerprint(now) == expected:
                    continue
                if name in self._files and fingerprint(now) == self._files[name].before:
                    raise OSError(0, "it lacks the run's edit, which `resume` can apply again")
                before = contents.content(db, self._folder, expected)
            except OSError as error:
                raise OSError(error.errno, error.strerror, name) from None
            changes.append(FileChange(path, before, now, disk.mode(path)))
        return changes

    def _expected(self, db: Db, step: Step) -> dict[str, str | None]:
        """The hash that each of the step's files has if nobody else has touched it."""
        expected: dict[str, str | None] = {}
        for file in history.by_file(self._tried.get(step.id, ())):
            latest = [edit for edit in file.edits if edit.attempt == file.edits[-1].attempt]
            expected[file.path] = latest[0].before
        expected |= runs.fact(db, _original(step), {})
        expected |= {file.path: file.before for file in drafts.of_step(db, step.id)}
        for name in {*expected, step.source} & self._files.keys():
            last = self._files[name].edits[-1]
            expected[name] = last.after
            if last.step != step.id and name != step.source:
                del expected[name]
        return expected


def _original(step: Step) -> str:
    return f"original of {step.id}"
