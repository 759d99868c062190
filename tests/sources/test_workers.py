"""Workers fail one call at a time, and do not outlive their parent."""

import os
import subprocess
import sys
import time
from importlib import import_module

import pytest

from harness.core.documents import Unreadable
from harness.sources.workers import Workers

# Holds the FIFO open, then never lets go of the interpreter's lock.
STUCK = "import re; held = open({fifo!r}, 'w'); re.match('(a+)+$', 'a' * 99 + 'b')"


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


def test_a_crash_fails_that_call_alone(workers):
    crash, after = workers.submit(os.abort), workers.submit(abs, -1)
    with pytest.raises(Unreadable, match="crashed its reader"):
        crash.result()
    assert after.result() == 1


def test_a_hang_fails_that_call_alone():
    with Workers(1, seconds=3) as workers:
        hang, after = workers.submit(time.sleep, 600), workers.submit(abs, -1)
    with pytest.raises(Unreadable, match="took more than 3 s"):
        hang.result()
    assert after.result() == 1


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no such limit")
@pytest.mark.fresh
def test_memory_is_limited():
    with Workers(1, memory=1 << 30) as workers, pytest.raises(MemoryError):
        workers.submit(eval, "len(bytes(2 << 30))").result()


def test_a_worker_has_its_own_session_and_cannot_import_the_project(tmp_path, monkeypatch):
    (tmp_path / "planted.py").touch()
    monkeypatch.chdir(tmp_path)
    with Workers(1) as workers:
        assert workers.submit(os.getsid, 0).result() != os.getsid(0)
        with pytest.raises(ModuleNotFoundError):
            workers.submit(import_module, "planted").result()


def test_cancelling_ends_a_stuck_worker(fifo):
    workers = Workers(1)
    stuck = workers.submit(exec, STUCK.format(fifo=str(fifo)), {})
    with fifo.open() as held:
        workers.shutdown(cancel_futures=True)
        assert held.read() == ""
    assert isinstance(stuck.exception(), Unreadable)


def test_a_stuck_worker_ends_with_its_parent(fifo):
    program = "import sys; from harness.sources.workers import Workers\n"
    program += "Workers().submit(exec, sys.argv[1], {}).result()"
    argv = [sys.executable, "-c", program, STUCK.format(fifo=str(fifo))]
    with subprocess.Popen(argv) as parent, fifo.open() as held:
        parent.kill()
        assert held.read() == ""


def test_numpy_is_told_to_start_no_threads_in_a_worker(workers):
    assert workers.submit(os.getenv, "OPENBLAS_NUM_THREADS").result() == "1"
