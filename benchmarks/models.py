"""How busy one loop keeps a model server: python -m benchmarks.models [CASE...] [--scale 0.1]

The loop runs in its own process against a stand-in with a fixed latency. The time runs from the
first source's request to the last step's end, so start-up and the written answer are left out.
The CPU figure is the loop's whole process, with both of those in it.
"""

import argparse
import random
import resource
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness import Run, Settings, StepState
from harness.events import StepFinished
from tests.models.server import CUT, Fail, Seen, Server, researcher

FAULTS = (Fail(429), Fail(500), Fail(503), CUT)


@dataclass(frozen=True)
class Case:
    sources: int
    jobs: int
    latency: float
    failing: float = 0


CASES = {
    "steady": Case(2_000, 32, 0.5),
    "failing": Case(2_000, 32, 0.5, failing=0.2),
    "wide": Case(5_120, 256, 2),
}


def measure(case: Case, scale: float, root: Path) -> str:
    sources = round(case.sources * scale)
    for number in range(sources):
        (root / f"{number:05}.txt").write_text(f"The pump failed at station number {number}.\n")
    chance, arrivals = random.Random(0), []

    def respond(seen: Seen) -> object:
        if seen.source:
            arrivals.append(time.time())
        return chance.choice(FAULTS) if chance.random() < case.failing else researcher(seen)

    cpu = _children_cpu()
    with Server(respond, latency=case.latency) as server:
        settings = Settings(
            model="openai:stand-in", base_url=server.url, jobs=case.jobs, order="given"
        )
        with Run.research("Why did the pump fail?", ["."], settings=settings, root=root) as run:
            end = run.detach(attended=False).wait()
            last = [event for event in run.events() if isinstance(event, StepFinished)][-1]
    while _children_cpu() == cpu:  # It counts once the process has been reaped.
        time.sleep(0.05)
    took = datetime.fromisoformat(last.time).timestamp() - arrivals[0]
    ideal = len(arrivals) * case.latency / case.jobs
    return (
        f"{end.counts[StepState.DONE]:,} of {sources:,} done, {len(arrivals):,} calls,"
        f" {server.peak} at once; {took:.1f} s, {took / ideal:.2f} times the ideal {ideal:.1f} s;"
        f" {(_children_cpu() - cpu) / len(server.requests) * 1000:.1f} ms of CPU a call"
    )


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="a share of the sources")
    options = parser.parse_args()
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: {measure(CASES[name], options.scale, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
