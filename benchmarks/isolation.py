"""What isolated steps cost in a project of 5,000 files (40 MB), and how they scale with --jobs.

A view's cost is what it adds to a step of a script that edits one file and has a check.
The model is a stand-in that takes 1.5 s a call, and makes two calls a step.
"""

import json
import re
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import COCKPIT, Figure, cost
from tests.models.server import Say, Seen, Server

FILES, STEPS, LATENCY = 5_000, 200, 1.5
TEXT = "TIMEOUT = 30\n" + "# A line of about the length that code has.\n" * 180
DO = (*COCKPIT, "do", "Set the timeout to 5", "--each", "src/p[0-3]/*.py", "--no-ui")
CHECKED = ("--allow", "write:{file}", "--check", "grep -q 'TIMEOUT = 5' {file}")


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    edit = {"tool": "edit", "args": {"path": "{file}", "old": "= 30", "new": "= 5"}}
    (place / "script.jsonl").write_text(json.dumps(edit))
    script = ("--script", place / "script.jsonl")
    in_place = seconds(place, *script, "--in-place")
    isolated = seconds(place, *script)
    yield Figure("a step in place", in_place / STEPS, "s")
    yield Figure("a view adds, with the first copy", (isolated - in_place) / STEPS, "s", 0.2)
    with Server(editor, latency=LATENCY) as server:
        model = ("--model", "openai:stand-in", "--base-url", server.url)
        eight = seconds(place, *model, "--jobs", 8)
        yield Figure(f"{STEPS} steps with 8 jobs", eight, "s")
        one = seconds(place, *model, "--jobs", 1)
    yield Figure(f"{STEPS} steps with 1 job", one, "s")
    yield Figure("8 jobs are as fast as one, times", one / eight, "")
    yield Figure("  short of 6 times by", max(6 - one / eight, 0), "", 0)


def seconds(place: Path, *flags: object) -> float:
    """The time of one whole run, on a project of its own."""
    project = place / str(time.time_ns())
    for number in range(FILES):
        path = project / f"src/p{number // 50}/m{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TEXT)
    (project / ".gitignore").write_text("*.pyc\nbuild/\ndist/\n*.egg-info/\n")
    return cost(*DO, *CHECKED, *flags, cwd=project).wall


def editor(seen: Seen) -> Say:
    if "done: edit" in json.dumps(seen.body):
        return Say(calls=(("finish", {"summary": "The timeout is 5."}),))
    [path] = re.findall(r"Work on this file: (\S+)", seen.text)
    return Say(calls=(("edit", {"path": path, "old": "= 30", "new": "= 5"}),))
