"""Putting proposals to a real task run, and reading back what came of them."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

from harness import Extensions, Propose, Run, Settings

GOAL = "Do the task"


def call(tool, **args):
    return Propose(tool, args)


def snapshot(folder, but=None):
    """The bytes of each file below a folder, and the target of each link."""
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) != but]
        for path in (Path(parent, name) for name in names + folders):
            if path.is_symlink():
                files[str(path)] = os.readlink(path).encode()
            else:
                files[str(path)] = path.read_bytes() if path.is_file() else b""
    return files


class _Undeterred:
    """Unlike a script, it goes on after a denial or an error."""

    def __init__(self, proposals_for):
        self._proposals_for = proposals_for

    async def propose(self, observation):
        self.turns = observation.turns
        rest = self._proposals_for(observation.file)[len(observation.turns) :]
        return rest[0] if rest else call("finish")


class Task:
    """A project with its run in `run/`, and a folder `outside` beside it."""

    def __init__(self, base):
        self.root, self.outside = base / "project", base / "outside"
        self.folder = self.root / "run"
        self.root.mkdir()
        self.outside.mkdir()

    def do(self, *proposals, **settings):
        """Make every proposal, whatever comes of the others. Return the run's status."""
        return self.each([], lambda _: proposals, **settings)

    def each(self, files, proposals_for, goal=GOAL, **settings):
        self._plan(goal, settings, each=files)
        self._proposer = _Undeterred(proposals_for)
        return self.run.start(Extensions(proposer=self._proposer)).wait().status

    def script(self, *proposals, **settings):
        self._plan(GOAL, settings, script=self._script(proposals))
        return self.resume()

    @contextmanager
    def killed(self, *proposals, **settings):
        """Run a script in a process of its own, which gets SIGKILL at the end of the block."""
        self._plan(GOAL, settings, script=self._script(proposals))
        self.run.detach(attended=False)
        try:
            yield
        finally:
            self.run.kill()

    def resume(self, **changes):
        self.run.configure(**changes)
        return self.run.start().wait().status

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.01)

    def events(self, kind):
        return [event for event in self.run.events() if event.event == kind]

    @property
    def results(self):
        return self.events("tool_result")

    @property
    def outputs(self):
        """The results in full, as the proposer last saw them."""
        return [turn.output for turn in self._proposer.turns]

    @property
    def audit(self):
        return self.run.audit()

    @property
    def requests(self):
        return list(self.run.status().approvals)

    def stored(self):
        """Every byte in the run's folder: the database, the report and the logs."""
        return b"".join(snapshot(self.folder).values())

    def _plan(self, goal, settings, **work):
        chosen = Settings(**{"max_turns": 200, "isolate": False, **settings})
        self.run = Run.task(goal, settings=chosen, folder=self.folder, root=self.root, **work)

    def _script(self, proposals):
        lines = (json.dumps({"tool": p.tool, "args": p.args}) + "\n" for p in proposals)
        (self.outside / "script.jsonl").write_text("".join(lines))
        return self.outside / "script.jsonl"
