"""Opening the database, its transactions, and what its failures mean to a person."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from harness.core.errors import CockpitError
from harness.core.stopwatch import Stopwatch
from harness.journal.migrations import MIGRATIONS, run_step

Db = sqlite3.Connection
OLDEST_SQLITE = (3, 35)  # for RETURNING, and ON CONFLICT without a target
LOCK_TIMEOUT_S = 60  # for another writer to finish
LOCK_POLL_S = 0.001

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class JournalError(CockpitError):
    """The database cannot be read or written, so nothing may go on."""


def now() -> str:
    return iso_time(time.time())


def iso_time(timestamp: float) -> str:
    """A moment as the journal stores it."""
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")


def connect(path: Path, *, create: bool = False) -> Db:
    """Open a run's database at the current format."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise JournalError(
            f"this Python has sqlite {sqlite3.sqlite_version}, and the cockpit needs"
            f" {'.'.join(map(str, OLDEST_SQLITE))} or newer: install a newer Python or sqlite"
        )
    # WAL needs to make files beside the database, which a read-only folder does not allow.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    options = "mode=rwc" if create else "immutable=1" if frozen else "mode=rw"
    with explained():
        db = sqlite3.connect(
            f"{path.as_uri()}?{options}",
            uri=True,
            timeout=LOCK_TIMEOUT_S,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            db.executescript("PRAGMA synchronous=FULL; PRAGMA trusted_schema=OFF")
            db.execute("PRAGMA fullfsync=ON")  # On macOS, `fsync` stops at the drive's cache.
            if create:
                blank().backup(db)
                db.execute("PRAGMA journal_mode=WAL")
            if frozen and _format(db) < len(MIGRATIONS):
                db = _copy_in_memory(db)
            if _format(db) == 0:
                raise JournalError("the run's database is damaged: it holds no run")
            _migrate(db)
            if frozen:
                db.execute("PRAGMA query_only=ON")
        except BaseException:
            db.close()
            raise
    return db


@cache
def blank() -> Db:
    """An empty database in memory. Each new one is a copy, which is quicker than migrating."""
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    _migrate(db)
    return db


def _format(db: Db) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _copy_in_memory(db: Db) -> Db:
    """Replace a read-only database by a copy that can be migrated."""
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    with closing(db):
        db.backup(copy)
    return copy


def _migrate(db: Db) -> None:
    """Bring the database to the current format, one whole migration at a time."""
    version = _format(db)
    if version > len(MIGRATIONS):
        raise JournalError(
            f"this run was made by a newer cockpit (format {version}; this one reads up to"
            f" {len(MIGRATIONS)}): upgrade to open it"
        )
    for number, steps in enumerate(MIGRATIONS[version:], version + 1):
        with transaction(db):
            if _format(db) < number:  # Otherwise another process has just done the same.
                for step in steps:
                    run_step(db, step)
                db.execute(f"PRAGMA user_version={number}")


@contextmanager
def transaction(db: Db, *, write: bool = True) -> Iterator[Db]:
    """All or nothing when writing; one consistent view when reading."""
    with explained():
        if write:
            _begin_writing(db)
        else:
            db.execute("BEGIN")
        with db:
            yield db


def _begin_writing(db: Db) -> None:
    """Wait for the write lock. sqlite's own sleeps grow to 100 ms, and miss a busy loop's gaps."""
    waited = Stopwatch()
    db.execute("PRAGMA busy_timeout=0")
    try:
        while not try_begin_writing(db, waited):
            time.sleep(LOCK_POLL_S)
    finally:
        db.execute(f"PRAGMA busy_timeout={LOCK_TIMEOUT_S * 1000}")


def try_begin_writing(db: Db, waited: Stopwatch) -> bool:
    """Return False if another writer has the lock, or raise once that has lasted too long."""
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY") and waited.elapsed() < LOCK_TIMEOUT_S:
            return False
        raise
    return True


@contextmanager
def explained() -> Iterator[None]:
    """Turn sqlite's errors into a `JournalError` that names the cause."""
    try:
        yield
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL:
                cause = "the disk is full; free some space, and nothing committed is lost"
            case sqlite3.SQLITE_IOERR:
                cause = "the run's database cannot be written; is the disk full?"
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
                cause = "the run's folder is read-only, or its database cannot be opened"
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                cause = "the run's database is damaged"
            case _:
                cause = "the run's database refused the work"
        raise JournalError(f"{cause} ({error})") from error
