"""Telling what a person has changed by hand in a step's files."""

from pathlib import Path

from harness.core.folder import RunFolder
from harness.journal import edits, runs
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.task import contents, history
from harness.tools import disk
from harness.tools.changes import FileChange, fingerprint


class HandEdits:
    """Compares the real files with what the run has left in them.

    A step's files are its own source, and those that it has changed or tried to.
    """

    def __init__(self, db: Db, folder: RunFolder, root: Path) -> None:
        self._folder, self._root = folder, root
        known = history.outside_workspace(edits.everything(db), root, folder)
        self._tried = history.by_step(known)
        self._files = {file.path: file for file in history.by_file(history.in_force(known, root))}
        self._taken: set[str] = set()

    def has_edits(self, step: Step) -> bool:
        return any(edit.state == "done" for edit in self._tried.get(step.id, ()))

    def take(self, db: Db, step: Step) -> list[FileChange]:
        """The hand edits in a step's files. One in a file of several steps is given only once.

        It raises `OSError` for a file that cannot be compared.
        """
        changes = {}
        for name, expected in self._expected(db, step).items():
            path = history.absolute(name, self._root)
            try:
                now = disk.contents(path)
                if name in self._taken or fingerprint(now) == expected:
                    continue
                if name in self._files and fingerprint(now) == self._files[name].before:
                    raise OSError(0, "it lacks the run's edit, which `resume` can apply again")
                before = contents.content(db, self._folder, expected)
            except OSError as error:
                raise OSError(error.errno, error.strerror, name) from None
            changes[name] = FileChange(path, before, now, disk.mode(path))
        self._taken.update(changes)
        return list(changes.values())

    def _expected(self, db: Db, step: Step) -> dict[str, str | None]:
        """The hash that each of the step's files has if nobody else has touched it."""
        expected: dict[str, str | None] = dict(runs.fact(db, _original(step), {}))
        for file in history.by_file(self._tried.get(step.id, ())):
            latest = [edit for edit in file.edits if edit.attempt == file.edits[-1].attempt]
            expected[file.path] = latest[0].before
        for name in {*expected, step.source} & self._files.keys():
            last = self._files[name].edits[-1]
            expected[name] = last.after
            if last.step != step.id and name != step.source:
                del expected[name]
        return expected


def _original(step: Step) -> str:
    return f"original of {step.id}"
