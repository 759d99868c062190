"""What isolated steps cost in a project of 5,000 files (40 MB).

A view's cost is what it adds to a step of a script that edits one file and has a check.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import COCKPIT, Figure, cost

FILES, STEPS = 5_000, 200
TEXT = "TIMEOUT = 30\n" + "# A line of about the length that code has.\n" * 180
DO = (*COCKPIT, "do", "Set the timeout to 5", "--each", "src/*/todo*.py", "--no-ui")
CHECKED = ("--allow", "write:{file}", "--check", "grep -q 'TIMEOUT = 5' {file}")


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    edit = {"tool": "edit", "args": {"path": "{file}", "old": "= 30", "new": "= 5"}}
    (place / "script.jsonl").write_text(json.dumps(edit))
    script = ("--script", place / "script.jsonl")
    in_place = seconds(place, *script, "--in-place")
    isolated = seconds(place, *script)
    yield Figure("a step in place", in_place / STEPS, "s")
    yield Figure("a view adds, with the first copy", (isolated - in_place) / STEPS, "s", 0.1)


def seconds(place: Path, *flags: object, steps: int = STEPS) -> float:
    """The time of one whole run, on a project of its own."""
    project = place / str(time.time_ns())
    for number in range(FILES):
        path = project / f"src/p{number // 50}/{'todo' if number < steps else 'm'}{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TEXT)
    (project / ".gitignore").write_text("*.pyc\nbuild/\ndist/\n*.egg-info/\n")
    return cost(*DO, *CHECKED, *flags, cwd=project).wall
