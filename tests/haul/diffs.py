"""Runs whose isolated steps each change several files, by a script or by an agent."""

import json
import re
import shlex
import shutil
import sys
from contextlib import contextmanager

from harness import Run, Settings
from tests.haul.evidence import SPOILT
from tests.haul.leftovers import TEMPORARY
from tests.haul.promises import PROMISES
from tests.haul.scene import CHECK, TICKED, UNTICKED, Scene
from tests.task.agent.kit import FAKE

_LIST = "list"  # Every step changes a line of it, so steps in flight together must merge.
_KNOWN = re.compile(
    rf"part\d+\.txt(\.old|\.d|\.d/made|\.d/stamp)?|{_LIST}|fake_agent\.\w+|notes|mended"
)
_SCRIPT = [
    ("edit", {"path": "{file}", "old": UNTICKED, "new": TICKED}),
    ("write", {"path": "{file}.d/made", "content": "made\n"}),
    ("delete", {"path": "{file}.old"}),
]
# Each step passes this alone. Two together fail it, until the repair step has made its file.
_TOGETHER = "test $(grep -l tick *.txt | wc -l) -lt 2 || test -e mended"
_LISTING = {"path": _LIST, "old": "{file} to do", "new": "{file} done"}


def only_whole_diffs_are_applied(life):
    """A kill may cut one diff, if its intent is on record. Once a loop has ended, none is cut."""
    scene, journal = life.scene, life.after
    intended = {row.step for row in journal.intents}
    applied = {edit.step for edit in journal.edits if edit.state == "done"}
    succeeded = {attempt.step for attempt in journal.attempts if attempt.state == "done"}
    if len(intended) > (0 if life.ended else 1):
        yield f"the diffs of {sorted(intended)} are half applied"
    for part, step in journal.parts.items():
        if journal.is_cut(part):
            continue
        if (pieces := set(scene.pieces(part))) != {step.id in applied}:
            held = "part" if len(pieces) > 1 else "all" if True in pieces else "none"
            yield f"the project holds {held} of the diff of {step.id}, against the journal"
        elif life.is_settled and step.id in applied - succeeded:
            yield f"the diff of {step.id} is in the project, and the step is {step.state}"
    if life.ended:
        yield from (f"{name} is left in the project" for name in scene.strays())


def the_agent_gets_its_work_done(life):
    """Every other promise would hold for an agent that never ran."""
    journal = life.after
    if not life.is_settled or any(row.answer == "denied" for row in journal.approvals):
        return
    for step in journal.steps:
        if step.state == "failed":
            yield f"the agent has failed at {step.id}: {step.reason}"
    is_steered = life.person.said or life.person.written
    if journal.run[0].status != "candidate_ready" and not is_steered:
        yield f"the combined result was not repaired: {journal.run[0].reason}"


class Diffs(Scene):
    promises = (*PROMISES, only_whole_diffs_are_applied)

    def pieces(self, part):
        """For each file of a step's diff, whether it is changed; None if it is neither way."""
        file, made = self.project / f"{part}.txt", self.project / f"{part}.txt.d" / "made"
        original = _original(part)
        yield {original: False, original.replace(UNTICKED, TICKED): True}.get(file.read_text())
        yield made.exists() and (made.read_text() == "made\n" or None)
        yield not file.with_suffix(".txt.old").exists()
        if (listing := self.project / _LIST).exists():
            yield f"{part}.txt done" in listing.read_text()

    def is_really_done(self, part, seen):
        return part != SPOILT and all(self.pieces(part))

    def strays(self):
        for path in self.project.rglob("*"):
            name = path.relative_to(self.project)
            is_empty = path.is_dir() and not any(path.iterdir())
            if name.parts[0] != ".git" and (is_empty or not _KNOWN.fullmatch(str(name))):
                yield name

    def write_parts(self, parts, *, listed=False):
        self.project.mkdir(parents=True)
        for part in parts:
            (self.project / f"{part}.txt").write_text(_original(part))
            (self.project / f"{part}.txt.old").write_text(f"{part} as it was\n")
        if listed:
            lines = (f"{part}.txt to do\nabout {part}\nmore on {part}\n" for part in parts)
            (self.project / _LIST).write_text("".join(lines))

    def script(self, *more):
        path = self.folder.with_name("script.jsonl")
        lines = (json.dumps({"tool": tool, "args": args}) for tool, args in (*_SCRIPT, *more))
        path.write_text("\n".join(lines))
        return path

    def task(self, script=None, **settings):
        settings = Settings(jobs=max(self.jobs, 2), isolate=True, approvals="wait", **settings)
        place = {"folder": self.folder, "root": self.project}
        return Run.task("Tick each part", each=["*.txt"], script=script, settings=settings, **place)


class Repaired(Diffs):
    promises = (*Diffs.promises, the_agent_gets_its_work_done)
    moment = "task WHERE repair_instruction"


def _original(part):
    return "spoilt\n" * (part == SPOILT) + UNTICKED


def _parts(size):
    return [f"part{n:02}" for n in range(1, size + 1)]


def _grants(rng):
    return rng.choice([(), ("write:**",)])


@contextmanager
def isolated(place, rng, size=5):
    scene = Diffs.at("isolated", place, rng, sees="os.rename")
    scene.write_parts(_parts(size), listed=True)
    scene.task(scene.script(("edit", _LISTING)), checks=(CHECK,), allow=_grants(rng)).close()
    yield scene


@contextmanager
def agent(place, rng, size=4):
    scene = Repaired.at("agent", place, rng, sees="os.rename")
    parts = [part for part in _parts(size) if part != SPOILT]
    scene.write_parts(parts)
    turn = [
        ["replace", "{file}", UNTICKED, TICKED],
        ["leave_child"],
        ["run", "mkdir {file}.d && echo made > {file}.d/made && rm {file}.old"],
    ]
    shutil.copy(FAKE, scene.project)
    repair = [["write", "mended", "yes\n"]]
    script = {"files": {f"{part}.txt": [turn] for part in parts}, "turns": [repair]}
    script["picks_up"] = True  # A denied diff may go back to a new session.
    (scene.project / "fake_agent.json").write_text(json.dumps(script))
    command = [sys.executable, "-IS", FAKE.name, "fake_agent.json", str(place / TEMPORARY)]
    allow = ("agent:*", *_grants(rng))
    checks = {"checks": (CHECK,), "final_checks": (_TOGETHER,)}
    scene.task(agent=shlex.join(command), allow=allow, retries=1, **checks).close()
    yield scene
