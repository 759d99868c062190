"""What one more one-sentence source adds, beside one empty durable step of LangGraph."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, research, sentences

FEW, MORE, ROUNDS = 100, 3_000, 3


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    """The rounds alternate, so that both meet the same noise, and each one's best counts."""
    small, large = sentences(place, FEW), sentences(place, FEW + MORE)
    few, many, peer = [], [], []
    for _ in range(ROUNDS):
        few.append(research(small))
        many.append(research(large))
        if shared:
            peer.append(_peer(shared))
    wall = (min(run.wall for run in many) - min(run.wall for run in few)) * 1000 / MORE
    cpu = (min(run.cpu for run in many) - min(run.cpu for run in few)) * 1000 / MORE
    yield Figure("one more source, wall time", wall, "ms")
    yield Figure("one more source, CPU time", cpu, "ms")
    if peer:
        yield Figure("one empty step of LangGraph, wall time", min(peer), "ms")
        yield Figure("one more source against that step", wall / min(peer), "times", 0.75)


def _peer(shared: Path) -> float:
    """The script fetches LangGraph with uv, into a cache that outlasts the benchmark's own."""
    places = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "XDG_CACHE_HOME": "",
        "XDG_CONFIG_HOME": "",
    }
    argv = [str(shared / "tools" / "peer-steps"), "lg-delta", str(MORE)]
    printed = subprocess.check_output(argv, env=os.environ | places)
    return float(json.loads(printed)["wall_ms_per_step"])
