"""Reading on a Dask cluster, whose workers each hand their calls to a `Workers` of their own."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from typing import Any, NamedTuple, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import dask.config
import distributed

from harness.core.documents import Unreadable
from harness.core.states import Ending, Halt, Status
from harness.core.text import one_line
from harness.sources.cache import reader_versions
from harness.sources.scanned import ocr
from harness.sources.workers import TIME_LIMIT, Workers

PATIENCE = 15.0  # seconds that a scheduler may be out of reach, or have no worker
_LARGE = 256_000  # bytes, from which a file is sent once for all of its pages

P = ParamSpec("P")
T = TypeVar("T")


class ClusterUnusable(Halt):
    """The cluster is at fault, and no source is. The run can be resumed once it is mended."""

    def __init__(self, address: str, fault: str) -> None:
        super().__init__(Ending(Status.BLOCKED, f"the cluster at {address}: {fault}"))


class _Needs(NamedTuple):
    """What a worker must have. `client` makes each connection check its workers anew."""

    client: str
    versions: tuple[str, ...]
    language: str


class Cluster(Executor):
    """Runs calls on the cluster at `address`. `slots` calls in flight keep its workers busy.

    A fault of the cluster's own is raised as `ClusterUnusable`, by that call and all later ones.
    """

    def __init__(self, address: str, language: str, seconds: float = TIME_LIMIT) -> None:
        self._address, self._seconds = address, seconds
        self._fault = ""
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # We report its faults.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        try:
            # Everything goes through the scheduler, the one host that the gate was told of.
            self._client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                address, timeout=PATIENCE, set_as_default=False, direct_to_workers=False
            )
        except Exception as error:
            raise ClusterUnusable(address, "no Dask scheduler answers there") from error
        self._needs = _Needs(self._client.id, reader_versions(), language)
        try:
            self.slots = 2 * self._count_threads()  # One call runs while the next travels.
        except Exception as error:
            with closing(self._client):
                raise self._unusable(error) from error
        self._threads = ThreadPoolExecutor(self.slots, "cluster")
        self._files = WeakValueDictionary[bytes, Any]()
        self._sending = threading.Lock()

    def serves(self, address: str, language: str) -> bool:
        """Whether this is a sound connection to that cluster, checked for that language."""
        return not self._fault and (address, language) == (self._address, self._needs.language)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Leave the cluster, which runs on. `cancel_futures` also gives up the running calls."""
        self._threads.shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        self._client.close()
        self._threads.shutdown()

    def _count_threads(self) -> int:
        """Check every worker, and return how many threads they have."""
        self._client.wait_for_workers(1, PATIENCE)
        for worker, error in self._client.run(_check, self._needs, on_error="return").items():
            if error and not isinstance(error, OSError):  # One that has just died is no fault.
                raise _Unfit(worker, error)
        return sum(self._client.nthreads().values())

    def _call(self, call: partial[T]) -> T:
        if self._fault:
            raise ClusterUnusable(self._address, self._fault)
        try:
            error, result = self._outcome(call)
        except distributed.KilledWorker:
            raise Unreadable("every worker that it was given to died") from None
        except Exception as failure:
            raise self._unusable(failure) from failure
        if error:
            raise error
        return result

    def _outcome(self, call: partial[T]) -> tuple[BaseException | None, T]:
        function, args = partial(call.func, **call.keywords), list(map(self._sent, call.args))
        task = self._client.submit(_read, self._needs, self._seconds, function, *args, pure=False)
        while True:
            try:
                outcome: tuple[BaseException | None, T] = task.result(PATIENCE)
            except TimeoutError:
                self._client.wait_for_workers(1, PATIENCE)  # Dask would wait for ever.
            else:
                return outcome

    def _sent(self, argument: object) -> object:
        """Return the argument, or for a large file the cluster's copy, which calls share."""
        if not isinstance(argument, bytes) or len(argument) < _LARGE:
            return argument
        with self._sending:
            if (copy := self._files.get(argument)) is None:
                # Unlike scattered data, a task's result is made again when its worker dies.
                copy = self._files[argument] = self._client.submit(bytes, argument, pure=False)
            return copy

    def _unusable(self, error: Exception) -> ClusterUnusable:
        if isinstance(error, distributed.exceptions.WorkerStartTimeoutError):
            fault = "it has no workers"
        elif self._client.status != "running":
            fault = "its scheduler no longer answers"
        elif isinstance(error.__cause__, ImportError):
            fault = f"its scheduler needs this version of the cockpit: {error.__cause__}"
        else:
            fault = one_line(str(error), 300)
        self._fault = self._fault or fault
        return ClusterUnusable(self._address, self._fault)


class _Unfit(Exception):
    def __str__(self) -> str:
        worker, reason = self.args
        return f"worker {worker} cannot read: {reason}"


# The rest runs on the workers.


def _read(
    needs: _Needs, seconds: float, function: Callable[..., T], *args: object
) -> tuple[BaseException | None, T | None]:
    """Return the call's error or its result. Only a fault of the worker's is raised."""
    try:
        _check(needs)  # It may have joined since the run began.
    except ValueError as reason:
        raise _Unfit(distributed.get_worker().address, reason) from None
    done = _process_for(threading.get_ident(), seconds).submit(function, *args)
    error = done.exception()
    return error, None if error else done.result()


@cache
def _process_for(thread: int, seconds: float) -> Workers:
    return Workers(1, seconds)


@cache
def _check(needs: _Needs) -> None:
    """Raise `ValueError` unless this machine would read a file as the run's own does."""
    for here, there in zip(reader_versions(), needs.versions, strict=False):
        if here != there:
            raise ValueError(f"it has {here}, and this run has {there}")
    if not ocr.is_installed():
        raise ValueError(f"it has no tesseract (`{ocr.INSTALL}`)")
    if missing := set(needs.language.split("+")) - set(ocr.languages()):
        raise ValueError(f"its tesseract has no language {min(missing)!r}")
