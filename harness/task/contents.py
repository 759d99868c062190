"""Keeping the bytes of edited files, so that an edit can be undone or made again."""

from collections.abc import Sequence
from pathlib import Path

from harness.changes.diff import FileChange, fingerprint
from harness.core.folder import RunFolder
from harness.gate import paths
from harness.gate.secrets import looks_secret, redact
from harness.journal import edits
from harness.journal.database import Db
from harness.journal.turns import Turn


def intend(
    db: Db, folder: RunFolder, root: Path, turn: Turn, changes: Sequence[FileChange]
) -> None:
    """Record the changes that a turn is about to make, with the bytes before and after each."""
    for change, before, after in keep(db, folder, root, changes):
        path = paths.shown(change.path, root)
        edits.intend(db, turn, path, before, after, change.mode, change.folders, change.old_mode)


def keep(
    db: Db, folder: RunFolder, root: Path, changes: Sequence[FileChange]
) -> list[tuple[FileChange, str | None, str | None]]:
    """Store the bytes before and after each change, and return each with those two hashes."""
    # A secret file may be moved to a harmless name, so one secret makes all of them private.
    secret = any(looks_secret(Path(paths.shown(c.path, root)).parts) for c in changes)
    return [
        (change, _keep(db, folder, change.before, secret), _keep(db, folder, change.after, secret))
        for change in changes
    ]


def content(db: Db, folder: RunFolder, hash: str | None) -> bytes | None:
    """The bytes with this hash. It raises `OSError` if they are no longer kept."""
    if hash is None:
        return None
    data = edits.content(db, hash)
    if data is None and (private := folder.private_file(hash)).exists():
        data = paths.read(private)
    if fingerprint(data) != hash:
        raise OSError(0, "the run's copy of its contents is missing or damaged")
    return data


def _keep(db: Db, folder: RunFolder, data: bytes | None, secret: bool) -> str | None:
    """Store the bytes and return their hash. A secret goes beside the database, not into it."""
    if data is None or (hash := fingerprint(data)) is None:
        return None
    text = data.replace(b"\0", b"").decode(errors="replace")
    if secret or redact(text) != text:
        paths.replace(folder.private_file(hash), data, 0o600)
    else:
        edits.store_content(db, hash, data)
    return hash
