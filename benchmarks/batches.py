"""The memory and the idle CPU of a headless run of 10,000 sources, with its batches out.

The stand-in ends each batch at once until it has read four waves, and keeps all later ones.
The figures are those of the command and of all the processes that it has started.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measure import COCKPIT, QUESTION, Figure
from harness import Run
from tests.models.server import Server

SOURCES, FIRST_FOUR_WAVES = 10_000, 3_120
SETTLING, IDLE = 5, 20  # seconds


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    for n in range(SOURCES):
        lines = (
            f"The pump at station {n} failed in week {k}, when a valve stuck." for k in range(50)
        )
        (place / f"{n:05}.txt").write_text("\n".join(lines))
    with Server() as server:
        model = ["--model", "openai:gpt-5.4", "--base-url", server.url, "--api-key-env", "KEY"]
        flags = ["--batch", "--no-ui", "--order", "given", "--jobs", "8"]
        command = [*COCKPIT, "run", QUESTION, ".", *model, *flags]
        environment = os.environ | {"KEY": "plain0words0as0a0key"}
        with psutil.Popen(command, cwd=place, env=environment, stdout=subprocess.DEVNULL) as loop:
            try:
                yield from _measure(loop, server, place)
            finally:
                loop.kill()


def _measure(loop: psutil.Popen, server: Server, place: Path) -> Iterator[Figure]:
    peak, began = 0.0, time.perf_counter()
    while sum(len(batch.requests) for batch in server.batches) < SOURCES:
        if loop.poll() is not None:
            raise RuntimeError("the run ended before it had sent all its sources")
        for batch in server.batches:
            if not batch.ended and len(server.readings) < FIRST_FOUR_WAVES:
                batch.end()
        peak = max(peak, _usage(loop)[0])
        time.sleep(0.2)
    yield Figure("until all were sent", time.perf_counter() - began, "s")
    time.sleep(SETTLING)
    cpu_before = _usage(loop)[1]
    time.sleep(IDLE)
    memory, cpu = _usage(loop)
    with Run.open(Run.folders(place)[0]) as run:
        yield Figure("calls out", sum(batch.calls for batch in run.status().batches), "")
    yield Figure("memory while they are out", memory, "MB", 300)
    yield Figure("the most until then", max(peak, memory), "MB", 300)
    yield Figure("CPU while they are out", (cpu - cpu_before) / IDLE * 100, "%", 2)


def _usage(loop: psutil.Process) -> tuple[float, float]:
    """Megabytes in memory, and seconds of CPU so far."""
    memory = cpu = 0.0
    for process in (loop, *loop.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_info().rss / 1e6
            cpu += sum(process.cpu_times()[:2])
    return memory, cpu
