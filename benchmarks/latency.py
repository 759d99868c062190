"""From an instruction or an approval in one process to its effect at a waiting loop in another."""

import itertools
import json
import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measure import QUESTION, Figure, detached, receipt_seconds, seconds_until, sentences
from harness import Run, Status

TRIES = 30
INSTRUCTIONS = ("skip {id}", "prioritize {name}", "skip {name}*", "mind the valve at {name}")


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    for what, seconds in (
        ("an instruction, 100 sources", _instructions(sentences(place, 100))),
        ("an instruction, 10,000 sources", _instructions(sentences(place, 10_000))),
        ("an approval, to the written file", _approvals(sentences(place, TRIES))),
    ):
        times = list(seconds)
        yield Figure(f"{what}: median", median(times) * 1000, "ms", 100)
        yield Figure(f"{what}: slowest of {TRIES}", max(times) * 1000, "ms")


def _instructions(project: Path) -> Iterator[float]:
    planned = Run.research(QUESTION, ["."], root=project)
    planned.steer("pause", at=1)
    texts = itertools.cycle(INSTRUCTIONS)
    with detached(planned) as run:
        seconds_until(lambda: run.status(steps=False).status == Status.PAUSED)
        for step in run.status().steps[-TRIES:]:
            _rest()
            yield receipt_seconds(run, next(texts).format(id=step.id, name=step.title))


def _approvals(project: Path) -> Iterator[float]:
    script = project.parent / "script.jsonl"
    script.write_text(json.dumps({"tool": "write", "args": {"path": "{file}.out", "content": "x"}}))
    with detached(Run.task("Mark each", each=["*.txt"], script=script, root=project)) as run:
        seconds_until(lambda: len(run.status().approvals) == TRIES)
        sources = {step.id: step.source for step in run.status().steps}
        for request in run.status().approvals:
            _rest()
            began = time.perf_counter()
            run.approve(request.id)
            seconds_until((project / f"{sources[str(request.step)]}.out").exists)
            yield time.perf_counter() - began


def _rest() -> None:
    """Until the loop is idle again, and at no particular moment of its polling."""
    time.sleep(random.uniform(0.8, 0.9))
