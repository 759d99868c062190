"""What one more one-sentence source adds, beside one empty durable step of LangGraph.

A round times a run of 100 sources, one of 3,100 and the peer, one after the other, so that all meet
the same noise. Each figure is the median over the rounds.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measure import Figure, median_ratio, research, sentences

FEW, MORE, ROUNDS = 100, 3_000, 7


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    small, large = sentences(place, FEW), sentences(place, FEW + MORE)

    ours, peer = [], []
    for _ in range(ROUNDS):
        ours.append((research(large).wall - research(small).wall) * 1000 / MORE)
        if shared:
            peer.append(_peer(shared))
    yield Figure("one more source", median(ours), "ms")
    if peer:
        yield Figure("one empty step of LangGraph", median(peer), "ms")
        yield Figure("against that step", median_ratio(ours, peer), "times")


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
