"""Putting a run's parts together and running its loop: in this process, or in one of its own."""

import asyncio
import gc
import os
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from harness.api.notifying import Notifier
from harness.api.steering import cells_to_redo, finder, prices
from harness.core import system
from harness.core.current import Current
from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.plan import Operation
from harness.core.states import Cause, Ending, Halt, Status
from harness.core.text import one_line
from harness.engine.interpret import interpret
from harness.engine.job import Job
from harness.engine.loop import run_loop
from harness.engine.safepoint import POLL_SECONDS, SafePoint
from harness.gate.gate import Gate
from harness.journal import queue, runs
from harness.journal.database import JournalError
from harness.journal.writer import Journal
from harness.models.caller import ModelPool
from harness.models.ledger import Ledger
from harness.models.waiting import Waiting
from harness.research.reading import Reader
from harness.steering.commit import Merger
from harness.steering.plansync import PlanSync
from harness.task.extensions import Extensions

T = TypeVar("T")


class _Moved(JournalError):
    """A folder that the loop works in is no longer where it was."""


def run_here(
    folder: RunFolder, root: Path, lock: BinaryIO, attended: bool, extensions: Extensions
) -> None:
    """Run the loop to its end, let go of the run's `lock`, and tell the person how it ended."""
    with lock:
        while (ledger := folder.try_hold_ledger()) is None:
            time.sleep(POLL_SECONDS)  # A client is answering a follow-up.
        with ledger, system.kept_awake():
            loop = partial(_run, folder, root, attended, extensions)
            system.run(_supervise(loop, folder, root, [ledger, lock]))


async def _supervise(
    loop: Callable[[Callable[[], None]], Awaitable[Ending]],
    folder: RunFolder,
    root: Path,
    locks: Sequence[BinaryIO],
) -> None:
    """Run the loop beside a notifier, and record why it failed if it does."""
    require_in_place = _guard(folder, root)
    # A journal of its own still works after the loop's has failed, and follows a moved folder.
    async with Journal(folder.database) as journal:
        gate = Gate(journal, await _current(journal, attended=False), folder, root)
        notifier = Notifier(journal, gate, folder.path)
        watching = asyncio.create_task(notifier.watch())
        try:
            try:
                await loop(require_in_place)
            except Exception:
                require_in_place()  # After a move, any other error is only its symptom.
                raise
        except Exception as error:
            reason = one_line(f"the loop failed: {error}", 500)
            cause = Cause.MOVED if isinstance(error, _Moved) else None
            with suppress(CockpitError):
                await journal.write(runs.set_status, Status.INTERRUPTED, reason, cause)
            raise
        finally:
            await system.cancel(watching)
            with suppress(CockpitError):
                if notifier.command and not (ended := await notifier.look()).status.alive:
                    # Once its threads have ended, the run is free, however slow the command is.
                    await asyncio.get_running_loop().shutdown_default_executor()
                    for lock in locks:
                        lock.close()
                    await notifier.call(ended)


def _guard(folder: RunFolder, root: Path) -> Callable[[], None]:
    """Return a test that the project and the run are where they are now.

    Without it, a move would fail steps for files that are well, and the record would keep that.
    """
    places = [("project", root, root), ("run's folder", folder.path, folder.database)]
    known = [(what, place, mark, mark.stat()) for what, place, mark in places]

    def require_in_place() -> None:
        for what, place, mark, before in known:
            with suppress(FileNotFoundError, NotADirectoryError):
                if os.path.samestat(before, mark.stat()):
                    continue
            raise _Moved(f"the {what} was moved or removed from {place}; resume it where it is now")

    return require_in_place


def run_detached(folder: RunFolder, root: Path, lock: BinaryIO, attended: bool) -> None:
    """Hand the lock to a new process that has no terminal, so that no hang-up reaches it."""
    arguments = [str(folder.path), str(root), str(lock.fileno()), "attended" if attended else ""]
    with lock, (folder.path / "loop.log").open("ab") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        folder.record_pid(lock, process.pid)
    threading.Thread(target=process.wait, daemon=True).start()


def with_gate(folder: RunFolder, root: Path, work: Callable[[Journal, Gate], Awaitable[T]]) -> T:
    """Do one piece of gated work outside the loop, and commit what it has recorded."""

    async def gated() -> T:
        async with Journal(folder.database) as journal:
            gate = Gate(journal, await _current(journal, attended=False), folder, root)
            result = await work(journal, gate)
            await journal.commit()
            return result

    return system.run(gated())


def survey(folder: RunFolder, root: Path) -> None:
    """Read and store the sources that nobody has read yet, outside the loop."""

    async def read_all(journal: Journal, gate: Gate) -> None:
        current = await _current(journal, attended=False)
        async with aclosing(Reader(journal, current, gate, root)) as reader:
            await reader.survey(should_halt=lambda: False)

    try:
        with_gate(folder, root, read_all)
    except Halt as halt:
        raise CockpitError(str(halt)) from None


def answer_followup(folder: RunFolder, root: Path, id: int) -> None:
    """Answer a waiting follow-up outside the loop. The caller holds the ledger."""
    from harness.research.followup.answering import Answerer

    async def answer(journal: Journal, gate: Gate) -> None:
        current = await _current(journal, attended=False)
        ledger = await Ledger.open(journal, current)
        waiting = Waiting(journal, current, lambda: asyncio.sleep(0))  # No follow-up ever waits.
        async with aclosing(ModelPool(journal, current, gate, ledger, folder, waiting)) as models:
            await Answerer(journal, current, models).answer(id)

    with_gate(folder, root, answer)


async def _current(journal: Journal, attended: bool) -> Current:
    header = await journal.read(runs.header)
    return Current(await journal.read(queue.plan), header.settings, attended)


async def _run(
    folder: RunFolder, root: Path, attended: bool, extensions: Extensions, guard: Callable[[], None]
) -> Ending:
    async with Journal(folder.database, guard) as journal:
        is_research = (await journal.read(runs.header)).job == "research"
        current = await _current(journal, attended)
        gate = Gate(journal, current, folder, root)
        reader = Reader(journal, current, gate, root)

        async def with_model(text: str, operations: list[Operation]) -> list[Operation]:
            if model := models.caller(current.settings):
                return await interpret(text, operations, model, journal, current.plan)
            return operations

        find = finder(folder, root)
        merger = Merger(
            journal,
            current,
            root,
            reader,
            with_model,
            find,
            prices,
            cells_to_redo,
            redoes_changed=is_research,
        )
        safe_point = SafePoint(journal, current, PlanSync(folder, journal), merger)
        waiting = Waiting(journal, current, safe_point.checkpoint)
        ledger = await Ledger.open(journal, current)
        models = ModelPool(journal, current, gate, ledger, folder, waiting)
        job: Job
        if is_research:
            from harness.research.job import ResearchJob

            job = ResearchJob(journal, current, safe_point, gate, reader, models, folder)
        else:
            from harness.task.job import TaskJob

            job = TaskJob(journal, current, safe_point, gate, models, folder, extensions)
        async with aclosing(reader), aclosing(models):
            return await run_loop(job, journal, current, safe_point, models.batches, folder)


if __name__ == "__main__":
    # Clients wait while the loop writes. With Python's defaults, a large run is swept for garbage
    # twice a second, and each statement waits 5 ms for a thread that ranks to give up the GIL.
    gc.set_threshold(50_000, 10, 50)
    sys.setswitchinterval(0.0002)
    path, start, descriptor, person = sys.argv[1:]
    os.set_inheritable(int(descriptor), False)
    held = os.fdopen(int(descriptor), "r+b")
    run_here(RunFolder(Path(path)), Path(start), held, bool(person), Extensions())
