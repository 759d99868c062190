"""How diffs and merges grow with the file, in CPU time.

A granted write changes one line in each record of a JSON file. Its cost is that of the
whole run, with its report, less that of the same run on a file of one record. The
merge joins that change and another one, to a different line of each record.
"""

import json
import resource
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure
from harness import Extensions, Run, Settings
from harness.changes.change import Conflict, merge_bytes
from harness.task.proposers.base import FINISH, Observation, Propose

RECORD_BYTES = 110  # about
SIZES = {"27 KB": 27_000, "275 KB": 275_000, "10 MB": 10_000_000}
MOST_PER_BYTE = 2  # A byte of the largest file may cost this many times one of the middle file.


def figures(place: Path, shared: Path | None) -> Iterator[Figure]:
    write_seconds(place, 1)  # The first run of all also imports the loop.
    empty = write_seconds(place, 1)
    yield Figure("a run that writes one record", empty, "s")
    writes = {name: write_seconds(place, size) - empty for name, size in SIZES.items()}
    merges = {name: merge_seconds(size) for name, size in SIZES.items()}
    for what, seconds in (("write", writes), ("merge", merges)):
        for name, value in seconds.items():
            yield Figure(f"a {what} of {name}", value, "s")
        growth = (seconds["10 MB"] / SIZES["10 MB"]) / (seconds["275 KB"] / SIZES["275 KB"])
        yield Figure("  a byte at 10 MB against one at 275 KB", growth, "times", MOST_PER_BYTE)
    one_line = write_seconds(place, SIZES["10 MB"], one_line=True) - empty
    yield Figure("a write of one line of 10 MB", one_line, "s")
    yield Figure(
        "a merge of it, which conflicts", merge_seconds(SIZES["10 MB"], one_line=True), "s"
    )


def cpu_seconds() -> float:
    """This process's time, with that of the git processes that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def records(size: int, one_line: bool, status: str = "old", owner: str = "ann") -> str:
    """A JSON list in which only one line of each record is unlike the other records'."""
    rows = [
        {"id": 100_000 + n, "status": status, "kind": "pump", "owner": owner, "active": True}
        for n in range(size // RECORD_BYTES + 1)
    ]
    text = json.dumps(rows, indent=2)
    return text.replace("\n", " ") if one_line else text


class Writer:
    """Proposes one write. A script could not, since it is itself limited to 10 MB."""

    def __init__(self, content: str) -> None:
        self._content = content

    async def propose(self, observation: Observation) -> Propose:
        if observation.turns:
            return Propose(FINISH)
        return Propose("write", {"path": "data.json", "content": self._content})


def write_seconds(place: Path, size: int, *, one_line: bool = False) -> float:
    file, new = place / str(time.time_ns()) / "data.json", records(size, one_line, status="new")
    file.parent.mkdir()
    file.write_text(records(size, one_line))
    settings = Settings(allow=("write:data.json",), isolate=False)
    with Run.task("Renew the status", root=file.parent, settings=settings) as run:
        began = cpu_seconds()
        run.start(Extensions(proposer=Writer(new))).wait()
        seconds = cpu_seconds() - began
    if file.read_text() != new:
        raise RuntimeError("the file was not written")
    return seconds


def merge_seconds(size: int, *, one_line: bool = False) -> float:
    base = records(size, one_line).encode()
    ours = records(size, one_line, status="new").encode()
    theirs = records(size, one_line, owner="bob").encode()
    began = cpu_seconds()
    try:
        result = merge_bytes(base, ours, theirs)
    except Conflict:
        result = None
    seconds = cpu_seconds() - began
    if result != (None if one_line else records(size, one_line, "new", "bob").encode()):
        raise RuntimeError("the merge is wrong")
    return seconds
