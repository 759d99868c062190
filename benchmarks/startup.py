"""The CPU time of the short commands, beside that of importing Textual."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import COCKPIT, Figure, cost, research, sentences

ROUNDS = 15
BASELINE = "import textual.app"
COMMANDS = {
    BASELINE: (sys.executable, "-c", BASELINE),
    "cockpit --help": (*COCKPIT, "--help"),
    "cockpit steer": (*COCKPIT, "steer", "skip marketing"),
}


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    project = sentences(place, 30)
    research(project)
    rounds = [
        {name: cost(*argv, cwd=project).cpu for name, argv in COMMANDS.items()}
        for _ in range(ROUNDS)
    ]
    best = {name: min(times[name] for times in rounds) for name in COMMANDS}
    for name, cpu in best.items():
        yield Figure(name, cpu * 1000, "ms")
        if name != BASELINE:
            yield Figure(f"{name} against the import", cpu / best[BASELINE], "times")
