"""The loop's writer: shared commits, and what a failure or a cancellation leaves."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from harness import Run
from harness.events import Notice, RunPaused
from harness.journal import database, log
from harness.journal.database import JournalError, connect, transaction
from harness.journal.writer import Journal


@pytest.fixture
def run(project):
    (project / "a.txt").write_text("The pump failed.")
    with Run.research("Why?", ["a.txt"]) as planned:
        yield planned


def notices(run):
    return [event.detail for event in run.events() if isinstance(event, Notice)]


async def test_a_cancelled_caller_leaves_the_commit_that_it_shared(run):
    async with Journal(run.folder.database) as journal:
        first, second = (asyncio.create_task(journal.write(log.append, Notice(n))) for n in "ab")
        await asyncio.sleep(0)
        first.cancel()
        await second
        assert notices(run) == ["a", "b"]


async def test_a_failed_commit_stores_nothing_and_fails_every_later_one(run):
    async with Journal(run.folder.database) as journal:
        journal.emit(Notice("lost"))
        with pytest.raises(JournalError, match="no such table"):
            await journal.write(lambda db: db.execute("DELETE FROM nowhere"))
        for _ in range(2):
            with pytest.raises(JournalError, match="no such table"):
                await journal.write(log.append, Notice("later"))
    assert notices(run) == []


async def test_a_long_read_holds_up_no_commit(run):
    committed = threading.Event()
    async with Journal(run.folder.database) as journal:
        reading = asyncio.create_task(journal.read(lambda db: committed.wait(30)))
        await asyncio.sleep(0)
        await journal.write(log.append, Notice("meanwhile"))
        committed.set()
        assert await reading


async def test_another_writer_delays_a_commit_but_not_the_loop(run):
    async with Journal(run.folder.database) as journal:
        with closing(connect(run.folder.database)) as other, transaction(other):
            writing = asyncio.create_task(journal.write(log.append, Notice("second")))
            for _ in range(20):
                await asyncio.sleep(0)
            assert not writing.done()
            log.append(other, Notice("first"))
        await writing
    assert notices(run) == ["first", "second"]


def test_a_client_keeps_trying_for_the_lock_and_takes_it_once_it_is_free(run):
    with (
        closing(connect(run.folder.database)) as db,
        closing(connect(run.folder.database)) as other,
    ):
        tries = []

        def let_go_at_the_third_try(statement):
            if statement == "BEGIN IMMEDIATE":
                tries.append(statement)
                if len(tries) == 3:
                    other.commit()

        other.execute("BEGIN IMMEDIATE")
        log.append(other, Notice("first"))
        db.set_trace_callback(let_go_at_the_third_try)
        with transaction(db):
            log.append(db, Notice("second"))
        assert db.execute("PRAGMA busy_timeout").fetchone() == (60_000,)  # Reads still wait.
    assert notices(run) == ["first", "second"]


async def test_a_writer_that_never_finishes_is_named(run, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_S", 0)
    async with Journal(run.folder.database) as journal:
        with (
            closing(connect(run.folder.database)) as other,
            transaction(other),
            pytest.raises(JournalError, match="database is locked"),
        ):
            await journal.write(log.append, Notice("never"))


async def test_batches_give_every_wanted_event_once_and_in_order(run):
    details = [f'{n} "\\\0\u2028 泵' for n in range(2500)]
    async with Journal(run.folder.database) as journal:
        for detail in details:
            journal.emit(Notice(detail))
            journal.emit(RunPaused("unwanted"))
        await journal.commit()
    wanted = [event for batch in run.batches(without=[RunPaused]) for event in batch]
    assert [event.detail for event in wanted] == details
    assert [event.seq for event in run.follow()] == list(range(1, 5001))


def test_a_sqlite_that_is_too_old_is_named(run, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(JournalError, match=r"has sqlite 3\.34\.1, and the cockpit needs 3\.35"):
        connect(run.folder.database)


def test_a_commit_is_flushed_past_the_drives_cache(tmp_path):
    with closing(database.connect(tmp_path / "cockpit.db", create=True)) as db:
        assert db.execute("PRAGMA fullfsync").fetchone()[0] == 1
