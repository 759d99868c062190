"""How isolated steps scale with --jobs, in the project of `isolation`.

The model is a stand-in that takes 1.5 s a call, and makes two calls a step. One job would take over
ten minutes for all the steps, so its time is the straight line through two short runs.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.isolation import STEPS, seconds
from benchmarks.measure import Figure
from tests.models.server import Say, Seen, Server

LATENCY, FEW, MORE, TARGET = 1.5, 2, 32, 7


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    with Server(editor, latency=LATENCY) as server:
        model = ("--model", "openai:stand-in", "--base-url", server.url)
        eight = seconds(place, *model, "--jobs", 8)
        yield Figure(f"{STEPS} steps with 8 jobs", eight, "s")
        few, more = (seconds(place, *model, "--jobs", 1, steps=steps) for steps in (FEW, MORE))
    one = few + (more - few) / (MORE - FEW) * (STEPS - FEW)
    yield Figure(f"with 1 job, going by {FEW} steps and {MORE}", one, "s")
    yield Figure("8 jobs are as fast as one, times", one / eight, "")
    yield Figure(f"  short of {TARGET} times by", max(TARGET - one / eight, 0), "", 0)


def editor(seen: Seen) -> Say:
    if "done: edit" in json.dumps(seen.body):
        return Say(calls=(("finish", {"summary": "The timeout is 5."}),))
    [path] = re.findall(r"Work on this file: (\S+)", seen.text)
    return Say(calls=(("edit", {"path": path, "old": "= 30", "new": "= 5"}),))
