"""What the benchmarks share: a figure beside its target, the cost of a command, and sources."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import CockpitError, Run

COCKPIT = (sys.executable, "-m", "cockpit")
QUESTION = "Why did the pump fail?"
_PATIENCE = 600  # seconds


@dataclass(frozen=True)
class Figure:
    """`at_most` is the target, if there is one."""

    what: str
    value: float
    unit: str
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def __str__(self) -> str:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.2f}"
        line = f"  {self.what:<58}{value:>8} {self.unit:<6}"
        if self.at_most is None:
            return line.rstrip()
        return f"{line}{'MISSED' if self.missed else 'met':<7}(at most {self.at_most:g})"


@dataclass(frozen=True)
class Cost:
    """Seconds, and the peak of the largest process in megabytes."""

    wall: float
    cpu: float
    memory: float


def cost(*argv: object, cwd: Path, codes: Collection[int] = (0,)) -> Cost:
    """Run a command, which must end with one of the `codes`."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, argv)), cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    if process.returncode not in codes:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e6)


def research(project: Path, *flags: object, codes: Collection[int] = (0,)) -> Cost:
    """A whole offline run over a folder, from the command's start to its exit."""
    return cost(*COCKPIT, "run", QUESTION, ".", "--no-ui", *flags, cwd=project, codes=codes)


def median_ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Each pair was measured together, and the machine's speed drifts between the pairs."""
    return median(own / other for own, other in zip(ours, theirs, strict=True))


def seconds_until(condition: Callable[[], object]) -> float:
    began = time.perf_counter()
    while not condition():
        if time.perf_counter() - began > _PATIENCE:
            raise TimeoutError(f"nothing has come of it in {_PATIENCE} s")
        time.sleep(0.001)
    return time.perf_counter() - began


@contextmanager
def detached(run: Run) -> Iterator[Run]:
    """The loop in a process of its own, which does not outlive the block."""
    with run.detach():
        try:
            yield run
        finally:
            with suppress(CockpitError):
                run.kill()


def receipt_seconds(run: Run, text: str) -> float:
    """From sending an instruction to seeing it merged."""
    began, id = time.perf_counter(), run.steer(text)
    seconds_until(lambda: (instruction := run.instruction(id)) and instruction.applied_at)
    return time.perf_counter() - began


def sentences(place: Path, count: int) -> Path:
    """A folder of one-sentence sources. Each yields a finding, which is the costlier case."""
    folder = place / str(count)
    folder.mkdir()
    for n in range(count):
        text = f"The pump at station {n} failed after {n * 7 % 1000} hours, when a valve stuck.\n"
        (folder / f"{n:05}.txt").write_text(text)
    return folder
