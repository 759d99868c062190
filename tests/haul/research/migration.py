"""A run folder of format 1, killed while it is migrated and then while it goes on."""

import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import CockpitError, Run
from harness.core.folder import DATABASE
from tests.haul import promises
from tests.haul.evidence import Witness
from tests.haul.person import Person
from tests.haul.process import RESUME
from tests.haul.scene import LATENCY, Scene
from tests.models.server import Server

STORED = Path(__file__).parents[2] / "format_1"
KINDS = ("research", "model", "task")
LOOK = ("status",)
_MOST_LOOKS = 4


class Returner(Person):
    """Comes back to an old run after an upgrade, looks at it, and resumes it."""

    def __init__(self, scene, rng, whims=0):
        super().__init__(scene, rng, whims)
        self._looks = 0

    def next_command(self, last):
        if last is None or (not last.is_loop and last.code and self._looks < _MOST_LOOKS):
            self._looks += 1
            return LOOK
        return super().next_command(last) and (*RESUME, "--trust", *self._scene.flags)

    def act(self):
        """A visit would migrate the folder, which is for the watched command to do."""


@contextmanager
def _copy(project):
    """The run in a copy of the project, since opening it migrates it."""
    with tempfile.TemporaryDirectory() as place:
        shutil.copytree(project, place, dirs_exist_ok=True)
        with Run.open(Path(place) / "run") as run:
            yield run


def _contents(run):
    """Every table and row but the run's own, which `--trust` changes, and what a person is told."""
    with closing(sqlite3.connect(run.folder.database)) as db:
        dump = [line for line in db.iterdump() if not line.startswith('INSERT INTO "run"')]
    return dump, run.status().steps, run.events(), run.audit()


@cache
def _undisturbed(kind):
    with _copy(STORED / kind) as run:
        return _contents(run)


def a_migrated_folder_opens_whole(life):
    scene = life.scene
    if life.code > 0 and not life.ended:
        yield f"`{life.command[0]}` exited with {life.code}: {life.output[-300:]}"
    _, _, old_events, _ = _undisturbed(scene.kind)
    if len(life.after.events) > len(old_events):  # It has been resumed.
        with chdir(scene.project):  # Elsewhere, `verify` would not read a copied run's sources.
            problems = list(promises.the_report_is_honest(life))
        yield from problems
        return
    try:
        with _copy(scene.project) as run:
            if _contents(run) != _undisturbed(scene.kind):
                yield "the folder does not hold what an undisturbed migration leaves"
    except CockpitError as error:
        yield f"the folder does not open: {error}"


def old_work_is_not_done_again(life):
    _, steps, events, _ = _undisturbed(life.scene.kind)
    finished = {step.id for step in steps if step.state != "pending"}
    for event in life.after.named("step_started", len(events)):
        if event.step in finished:
            yield f"{event.step} was finished in format 1, and has been started again"


@dataclass(frozen=True)
class Migrating(Scene):
    """`kind` is one of the stored projects, and `flags` are what its `resume` needs."""

    person = Returner
    promises = (
        promises.steering_is_applied_once,
        promises.finished_work_is_kept,
        a_migrated_folder_opens_whole,
        old_work_is_not_done_again,
    )

    kind: str
    flags: tuple


@contextmanager
def migration(place, rng, size=None, kind=None):
    """Its size is that of the stored run."""
    kind, project = kind or rng.choice(KINDS), place / "project"
    shutil.copytree(STORED / kind, project)
    witness = Witness(project / "run" / DATABASE, place / "sightings", sees="")
    with Server(latency=LATENCY) as server:
        flags = ("--base-url", server.url) if kind == "model" else ()
        yield Migrating("migration", project, project / "run", witness, 1, kind, flags)
