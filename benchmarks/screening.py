"""Screening 5,000 records in a real pseudo-terminal: from a verdict's key to the next record."""

import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, detached, seconds_until
from benchmarks.screen import cpu_seconds, drain, painted
from harness import Run, Settings
from tests.tui.terminal import Terminal

RECORDS, JUDGED, KEYS = 5_000, 1_000, 40
CRITERIA = ("tests word7 or word80", "is a trial of word300")


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    write_records(place / "records.ris")
    settings = Settings(screen=CRITERIA, pace=0.1, jobs=1)
    run = Run.research("What works?", records=["records.ris"], settings=settings, root=place)
    with detached(run):
        seconds_until(lambda: time.sleep(0.5) or run.status(steps=False).counts["done"] > 0)
        for number, step in enumerate(run.to_screen(JUDGED)):
            (run.exclude if number % 10 else run.include)(step.id)
        yield from sitting(run, "a live run")
    yield from sitting(run, "an ended run")


def write_records(file: Path) -> None:
    """Abstracts of 250 words, as unevenly common as those of a language."""
    draw, words = random.Random(0), [f"word{rank}" for rank in range(1, 20_000)]
    weights = [1 / rank for rank in range(1, 20_000)]
    text = draw.choices(words, weights, k=RECORDS * 260)
    with file.open("w") as records:
        for at in range(0, len(text), 260):
            title, abstract = " ".join(text[at : at + 10]), " ".join(text[at + 10 : at + 260])
            records.write(f"TY  - JOUR\nTI  - {title}\nAB  - {abstract}\nER  - \n\n")


def sitting(run: Run, what: str) -> Iterator[Figure]:
    """Verdicts take turns, so that each receipt, which is painted with the next record, is new."""
    began, waits, work = time.perf_counter(), [], []
    with Terminal("screen", "--run", run.folder.path, size=(120, 40)) as terminal:
        painted(terminal, "later")  # This key is offered only with a record.
        yield Figure(f"{what}: to the first record", time.perf_counter() - began, "s")
        for key, receipt in [("i", "✓ Included"), ("x", "✗ Excluded")] * (KEYS // 2):
            drain(terminal, 0.7)
            used, began = cpu_seconds(terminal), time.perf_counter()
            terminal.send(key)
            painted(terminal, receipt)
            waits.append(1000 * (time.perf_counter() - began))
            work.append(1000 * (cpu_seconds(terminal) - used))
    yield Figure("  key to the next record, median", statistics.median(waits), "ms", 100)
    yield Figure("  the same, 95th percentile", statistics.quantiles(waits, n=20)[-1], "ms", 100)
    yield Figure("  the screen's processor time meanwhile, median", statistics.median(work), "ms")
