"""A run's changes in its journal: storing and loading them, and comparing them with the files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.changes import disk
from harness.changes.change import Change, File, FileChange, fingerprint, merge, reverse
from harness.core.folder import HOME, RunFolder
from harness.gate import paths
from harness.gate.secrets import looks_secret, redact
from harness.journal.database import Db
from harness.journal.task import edits
from harness.journal.task.edits import Edit, State, StoredChange

_UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class FileHistory:
    """Edits of one file, oldest first."""

    path: str
    edits: Sequence[Edit]

    @property
    def before(self) -> str | None:
        return self.edits[0].before

    @property
    def after(self) -> str | None:
        return self.edits[-1].after

    @property
    def changes_mode(self) -> bool:
        first, last = self.edits[0], self.edits[-1]
        return bool(first.before and last.after) and first.mode_before != last.mode_after

    @property
    def is_changed(self) -> bool:
        return self.before != self.after or self.changes_mode


def by_file(chosen: Iterable[Edit]) -> list[FileHistory]:
    by_path: dict[str, list[Edit]] = {}
    for edit in chosen:
        by_path.setdefault(edit.path, []).append(edit)
    return [FileHistory(path, chain) for path, chain in by_path.items()]


def changed_files(chosen: Iterable[Edit]) -> list[FileHistory]:
    """The files that these edits leave different."""
    return [file for file in by_file(chosen) if file.is_changed]


def has_changed_a_file(db: Db, step: str) -> bool:
    return bool(changed_files(e for e in edits.of_step(db, step) if e.state == State.DONE))


def by_step(chosen: Iterable[Edit]) -> dict[str, list[Edit]]:
    grouped: dict[str, list[Edit]] = {}
    for edit in chosen:
        grouped.setdefault(edit.step, []).append(edit)
    return grouped


def reversible(known: Iterable[Edit]) -> list[Edit]:
    """The edits that the host may take out of the project. A hand edit is never among them."""
    return [edit for edit in known if edit.state == State.DONE and edit.author is None]


def in_result(known: Sequence[Edit]) -> list[Edit]:
    """The edits that are the run's result: while a step is redone in place, its earlier ones."""
    redone = {edit.step for edit in known if edit.state == State.SET_ASIDE}
    unfinished = {edit.id for edit in reversible(known) if edit.step in redone}
    counted = (State.DONE, State.SET_ASIDE)
    return [edit for edit in known if edit.state in counted and edit.id not in unfinished]


class History:
    """Turns changes into rows, whose paths are from the project's `root`, and rows into changes."""

    def __init__(self, folder: RunFolder, root: Path) -> None:
        self.folder, self.root = folder, root.resolve()

    def path(self, name: str) -> Path:
        """A file's full path. Links are not resolved, so one put in since an edit is refused."""
        return Path(os.path.normpath(self.root / name))

    def name(self, path: Path) -> str:
        return paths.shown(path, self.root)

    def outside_workspace(self, chosen: Iterable[Edit]) -> list[Edit]:
        """Leave out edits in the workspace, which is no part of the change that is handed over."""
        workspace = self.folder.workspace.resolve()
        own = (f"{os.path.relpath(workspace, self.root)}/", f"{workspace}/", f"{HOME}/")
        return [edit for edit in chosen if not edit.path.startswith(own)]

    def store(self, db: Db, change: Change) -> list[StoredChange]:
        """Keep a change's contents, and return its rows."""
        # A secret file may be moved to a harmless name, so one secret makes all of them private.
        secret = any(looks_secret(Path(self.name(part.path)).parts) for part in change)
        return [
            StoredChange(
                path=self.name(part.path),
                before=self._keep(db, part.before, secret),
                after=self._keep(db, part.after, secret),
                mode_before=part.before.mode if part.before else 0,
                mode_after=part.after.mode if part.after else 0,
                folders=part.folders,
            )
            for part in change
        ]

    def load(self, db: Db, rows: Iterable[StoredChange]) -> list[FileChange]:
        """The change that these rows stand for. It raises `OSError` if its contents are lost."""
        return [
            FileChange(
                self.path(row.path),
                self.file(db, row.path, row.before, row.mode_before),
                self.file(db, row.path, row.after, row.mode_after),
                row.folders,
            )
            for row in rows
        ]

    def file(self, db: Db, name: str, hash: str | None, mode: int) -> File | None:
        """The version of a file that has this hash. It raises `OSError` if that is lost."""
        if hash is None:
            return None
        data = edits.content(db, hash)
        if data is None and (private := self.folder.private_file(hash)).exists():
            data = paths.read(private)
        if data is None or fingerprint(data) != hash:
            raise OSError(0, "the run's copy of its contents is missing or damaged", name)
        return File(data, mode)

    def net_change(self, db: Db, file: FileHistory) -> tuple[FileChange, bool]:
        """What a file's edits come to, and whether that includes other work that came between."""
        parts = self.load(db, file.edits)
        path, start = parts[0].path, self._without_undone(db, file.edits[0])
        merged = merge(parts, lambda _: start)
        if merged.conflicts:
            return FileChange(path, parts[0].before, parts[-1].after), True
        return merged.change[0] if merged.change else FileChange(path, start, start), False

    def current_hash(self, name: str) -> str | None:
        try:
            return fingerprint(disk.contents(self.path(name)))
        except OSError:
            return _UNREADABLE

    def mismatches(self, db: Db, chosen: Iterable[Edit]) -> tuple[list[str], list[str]]:
        """The files that lack these edits altogether, and those that have changed otherwise."""
        lacking: list[str] = []
        changed: list[str] = []
        last_seen, cut_off = edits.last_seen(db), {row.path for row in edits.intent(db)[0]}
        for file in by_file(chosen):
            if file.path in cut_off:
                continue
            differs = self.current_hash(file.path) != last_seen[file.path]
            if (differs or file.changes_mode) and self._lacks(db, file):
                lacking.append(file.path)
            elif differs:
                changed.append(file.path)
        return lacking, changed

    def _lacks(self, db: Db, file: FileHistory) -> bool:
        """Whether there is nothing of these edits to take out of the real file."""
        try:
            merged = merge(reverse(self.load(db, file.edits)), disk.read)
        except OSError:
            return False
        return file.is_changed and not merged.change and not merged.conflicts

    def _without_undone(self, db: Db, first: Edit) -> File | None:
        """The file before an edit, less the edits just before it that have since been undone."""
        for earlier in reversed(edits.of_file(db, first.path)):
            is_under_it = earlier.id < first.id and earlier.after == first.before
            if is_under_it and earlier.state == State.UNDONE:
                first = earlier
        return self.file(db, first.path, first.before, first.mode_before)

    def _keep(self, db: Db, file: File | None, secret: bool) -> str | None:
        """Store the bytes and return their hash. A secret goes beside the database, not into it."""
        if file is None or (hash := fingerprint(file.data)) is None:
            return None
        if edits.has_content(db, hash):
            return hash
        text = file.data.replace(b"\0", b"").decode(errors="replace")
        if secret or redact(text) != text:
            paths.replace(self.folder.private_file(hash), file.data, 0o600)
        else:
            edits.store_content(db, hash, file.data)
        return hash
