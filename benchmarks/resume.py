"""`status` and `resume` on an interrupted run, at step 9,000 of 10,000."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import COCKPIT, Figure, cost, research, sentences
from harness import Status

ROUNDS = 3


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    project = sentences(place, 10_000)
    research(project, "--at", 9_000, "stop", codes=[Status.STOPPED.exit_code])
    first_step = min(_to_the_first_step(project) for _ in range(ROUNDS))
    yield Figure("resume, to the first new step", first_step, "s", 1)
    for command in (["status"], ["status", "--json"]):
        answer = min(cost(*COCKPIT, *command, cwd=project).wall for _ in range(ROUNDS))
        yield Figure(f"{' '.join(command)}, to the answer", answer, "s", 1)


def _to_the_first_step(project: Path) -> float:
    """It kills the loop there, so that the next round resumes after a kill."""
    began = time.perf_counter()
    argv = [*COCKPIT, "resume", "--no-ui", "--json"]
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE) as loop:
        for line in loop.stdout or ():
            if json.loads(line)["event"] == "step_started":
                loop.kill()
                return time.perf_counter() - began
    raise RuntimeError("the resumed run started no step")
