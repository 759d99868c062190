"""Time, disk and memory at 10,000 sources against 1,000."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, research, sentences
from harness import Run

ROUNDS = 2


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    small, large = sentences(place, 1_000), sentences(place, 10_000)
    few, many = zip(*((research(small), research(large)) for _ in range(ROUNDS)), strict=True)
    short, long = min(run.wall for run in few), min(run.wall for run in many)
    yield Figure("1,000 sources", short, "s")
    yield Figure("10,000 sources", long, "s")
    yield Figure("time, 10,000 against 1,000", long / short, "times", 11)
    yield Figure("the run's files at 10,000", _bytes(large) / 1e6, "MB")
    yield Figure("disk, 10,000 against 1,000", _bytes(large) / _bytes(small), "times", 11)
    yield Figure("peak memory at 10,000", max(run.memory for run in many), "MB", 250)


def _bytes(project: Path) -> int:
    with Run.open(Run.folders(project)[0]) as run:
        folder = run.folder.path  # Closing folds in the write-ahead log, whose size is fixed.
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
