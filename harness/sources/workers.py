"""Worker processes with limits on time and memory, where a hang or a crash fails one call."""

import os
import pickle
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from harness.core.documents import Unreadable
from harness.core.stopwatch import TICK_S, Stopwatch

TIME_LIMIT = 120.0
MEMORY_LIMIT = 4 << 30

P = ParamSpec("P")
T = TypeVar("T")


class Workers(Executor):
    """Runs calls in worker processes, one for each thread of a pool, started on demand."""

    def __init__(
        self, size: int | None = None, seconds: float = TIME_LIMIT, memory: int = MEMORY_LIMIT
    ) -> None:
        self._threads = ThreadPoolExecutor(size or min(os.cpu_count() or 1, 8), "reader")
        self._seconds = seconds
        self._memory = memory
        self._lock = threading.Lock()
        self._workers: dict[int, _Worker] = {}
        self._cancelled = False

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the workers. `cancel_futures` also ends the calls that are running."""
        self._threads.shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        with self._lock:
            self._cancelled = True
            for worker in self._workers.values():
                worker.process.kill()
        self._threads.shutdown()
        while self._workers:
            self._workers.popitem()[1].close()

    def _call(self, call: Callable[[], T]) -> T:
        thread = threading.get_ident()
        with self._lock:
            if self._cancelled:
                raise Unreadable("reading it was cancelled")
            worker = self._workers.get(thread)
            if worker is None or worker.process.poll() is not None:
                if worker is not None:
                    worker.close()
                worker = self._workers[thread] = _Worker(self._seconds, self._memory)
        try:
            error, result = worker.call(call)
        except (OSError, EOFError, pickle.UnpicklingError) as failure:
            with self._lock:
                self._workers.pop(thread).close()
            if isinstance(failure, TimeoutError):
                raise Unreadable(f"reading it took more than {self._seconds:g} s") from None
            raise Unreadable("it crashed its reader") from None
        if error:
            raise error
        return result


class _Worker:
    def __init__(self, seconds: float, memory: int) -> None:
        self._channel, child_end = socket.socketpair()
        self._seconds = seconds
        with child_end:
            # -P and the working folder keep the project that is being read off the import path.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(child_end.fileno()), str(memory)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[child_end.fileno()],
                cwd="/",
                # Or numpy reserves memory for a thread on each core, which counts to the limit.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )

    def call(self, call: Callable[[], T]) -> tuple[Exception | None, T]:
        self._channel.sendall(pickle.dumps(call))
        answered, waited = select.poll(), Stopwatch()
        answered.register(self._channel, select.POLLIN)
        while not answered.poll(TICK_S * 1000):
            if waited.elapsed() > self._seconds:
                raise TimeoutError
        with self._channel.makefile("rb") as answers:
            answer: tuple[Exception | None, T] = pickle.load(answers)
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self._channel.close()


def _serve(channel: socket.socket, memory: int) -> None:
    # Standard input closes when the parent ends, however it ends. A process watches it, because
    # a thread would never run while a reader is stuck in C.
    if os.fork() == 0:
        channel.close()
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses, and so does a lower limit already set
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    calls = channel.makefile("rb")
    while calls.peek(1):
        channel.sendall(pickle.dumps(_outcome(pickle.load(calls))))


def _outcome(call: Callable[[], Any]) -> tuple[Exception | None, Any]:
    try:
        return None, call()
    except Exception as error:
        return error, None


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
