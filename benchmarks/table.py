"""The CPU time of each command on a finished table of 20 sources, and on one of 10,000.

The sources are RIS records with made-up abstracts of 90 words. Each is asked for a passage and for
a number, offline. A command's time includes its start, and any rewriting of the report.
"""

import random
import subprocess
import time
from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path

from benchmarks.measure import COCKPIT, Figure, cost

SMALL, LARGE = 20, 10_000
QUESTIONS = ("Why did the pump fail?", "--ask", "How many hours did it run? [number]")
COMMANDS = (
    ("status",),
    ("failures",),
    ("show", "S07"),
    ("table",),
    ("table", "--where", "Q2>500"),
    ("table", "--sum", "Q2"),
    *(("report", "--output", f"out.{kind}") for kind in ("md", "html", "csv", "bib", "ris")),
    ("report", "--output", "out.xlsx"),
    ("report", "--output", "out.docx"),
    ("verify",),
    ("resume", "--no-ui"),
    ("set", "S07", "Q2", "12"),
    ("spot-check", "Q2"),
)
TARGETS = {"report --output out.docx": 10}

_WORDS = ["".join(letters) for letters in product("bdgklmnprt", "aeiou", repeat=3)][::7]
_ODDS = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))  # as in a language


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    for count in (SMALL, LARGE):
        project = place / str(count)
        project.mkdir()
        (project / "all.ris").write_text("".join(map(_record, range(count))))
        run = cost(*COCKPIT, "run", *QUESTIONS, "--records", "all.ris", "--no-ui", cwd=project)
        yield Figure(f"{count:,} sources: the run", run.cpu, "s")
        for command in COMMANDS:
            name = " ".join(command)
            seconds = cost(*COCKPIT, *command, cwd=project).cpu
            yield Figure(f"  {name}", seconds, "s", TARGETS.get(name))
        yield from _followup(project)


def _followup(project: Path) -> Iterator[Figure]:
    """By the clock: the command shows its answer first, and then writes the report again."""
    argv, began = [*COCKPIT, "followup", "Which valve stuck?"], time.perf_counter()
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE) as command:
        assert command.stdout and command.stdout.readline()
        answered = time.perf_counter()
        command.communicate()
    if command.returncode:
        raise subprocess.CalledProcessError(command.returncode, argv)
    yield Figure("  followup, until its answer", answered - began, "s", 1)
    yield Figure("  followup, until it ends", time.perf_counter() - began, "s")


def _record(number: int) -> str:
    draw = random.Random(number)
    title, *sentences = (
        " ".join(draw.choices(_WORDS, cum_weights=_ODDS, k=13)).capitalize() for _ in range(7)
    )
    event = f"The pump failed after {number * 7 % 1000} hours, when a valve stuck."
    fields = {"TY": "JOUR", "TI": title, "AB": ". ".join([*sentences, event]), "ER": ""}
    return "".join(f"{tag}  - {text}\n" for tag, text in fields.items())
