"""Controlling a run's loop from outside: starting, following, configuring and halting it."""

import os
import signal
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

from harness.api.client import POLL_SECONDS, Client
from harness.api.validation import check_fits, check_settings
from harness.core.errors import CockpitError
from harness.core.plan import Control, Operation
from harness.core.settings import Settings
from harness.events import Event
from harness.journal import audit, literature, log, queue, runs

_BATCH_SIZE = 1000


def prepare(client: Client) -> BinaryIO:
    """Make the run ready for a loop, and return the lock that the loop is to hold."""
    from harness.steering.client import reopen

    lock = client.folder.hold()
    try:
        client.require_trust()
        client.folder.make_subfolders()
        with client.writing() as db:
            reopen(db, client.folder.plan)
    except BaseException:
        lock.close()
        raise
    return lock


def batches(client: Client, after: int, without: Collection[type[Event]]) -> Iterator[list[Event]]:
    while True:
        alive = client.alive
        with client.reading() as db:
            batch = log.read(db, after, _BATCH_SIZE, without=without)
        if batch:
            after = batch[-1].seq
            yield batch
        elif not alive:
            return
        if alive and len(batch) < _BATCH_SIZE:
            busy = len(batch) > 10  # A busy loop is disturbed less often.
            time.sleep(5 * POLL_SECONDS if busy else POLL_SECONDS)


def configure(client: Client, changes: dict[str, Any]) -> Settings:
    with client.writing() as db:
        settings = runs.header(db).settings.updated(**changes)
        check_fits(settings, client.job, bool(runs.script(db)))
        check_settings(settings, client.root)
        runs.set_settings(db, settings)
        literature.forget_dropped(db, settings.screen)
    return settings


def approve(client: Client, id: int, grant: bool, by: str) -> None:
    with client.writing() as db:
        offered = [g for asked in audit.open_requests(db) if asked.id == id for g in asked.grants]
        audit.answer(db, id, "granted", by)
        if grant:
            settings = runs.header(db).settings
            allow = tuple(dict.fromkeys([*settings.allow, *offered]))
            runs.set_settings(db, replace(settings, allow=allow))


def send(client: Client, verb: Control, by: str) -> int:
    """Ask the live loop to pause, resume or stop, and return the instruction's id."""
    with client.writing() as db:
        if not client.alive:
            raise CockpitError(f"there is nothing to {verb}: the run is not running")
        return queue.submit(db, verb, by, operations=[Operation(verb)])


def kill(client: Client) -> None:
    if not client.alive:
        raise CockpitError("there is nothing to kill: the run is not running")
    while not (pid := client.folder.holder()) and client.alive:
        time.sleep(POLL_SECONDS)
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        while client.folder.holder() == pid:
            time.sleep(POLL_SECONDS)
