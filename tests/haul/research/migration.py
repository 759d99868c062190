"""A run folder of an earlier format, killed while it is migrated and then while it goes on."""

import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import CockpitError, Run
from harness.core.folder import DATABASE
from tests.haul import claims, promises
from tests.haul.evidence import Witness
from tests.haul.person import Person
from tests.haul.process import RESUME
from tests.haul.scene import LATENCY, Scene
from tests.models.server import Server

_TESTS = Path(__file__).parents[2]
_REVIEW = "format_3/review"  # It is finished, and its services are gone, so it is not resumed.
STORED = (
    "format_1/research",
    "format_1/model",
    "format_1/task",
    "format_2/table",
    "format_3/isolated",
    _REVIEW,
)
LOOK = ("status",)
_MOST_LOOKS = 4
_CLAIMS = (
    promises.the_report_is_honest,
    claims.a_candidate_passes_its_checks,
    claims.counts_match_the_table,
)


class Returner(Person):
    """Comes back to an old run after an upgrade, looks at it, and resumes it."""

    def __init__(self, scene, rng, whims=0):
        super().__init__(scene, rng, whims)
        self._looks = 0

    def next_command(self, last):
        if last is None or (not last.is_loop and last.code and self._looks < _MOST_LOOKS):
            self._looks += 1
            return LOOK
        if self._scene.name == _REVIEW:
            return None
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
def _undisturbed(stored):
    with _copy(_TESTS / stored) as run:
        return _contents(run)


def a_migrated_folder_opens_whole(life):
    scene = life.scene
    if life.code > 0 and not life.ended:
        yield f"`{life.command[0]}` exited with {life.code}: {life.output[-300:]}"
    _, _, old_events, _ = _undisturbed(scene.name)
    if len(life.after.events) > len(old_events):  # It has been resumed.
        with chdir(scene.project):  # Elsewhere, `verify` would not read a copied run's sources.
            problems = [problem for check in _CLAIMS for problem in check(life)]
        yield from problems
        return
    try:
        with _copy(scene.project) as run:
            if _contents(run) != _undisturbed(scene.name):
                yield "the folder does not hold what an undisturbed migration leaves"
    except CockpitError as error:
        yield f"the folder does not open: {error}"


def old_work_is_not_done_again(life):
    _, steps, events, _ = _undisturbed(life.scene.name)
    finished = {step.id for step in steps if step.state != "pending"}
    for event in life.after.named("step_started", len(events)):
        if event.step in finished:
            yield f"{event.step} was finished in its old format, and has been started again"


@dataclass(frozen=True)
class Migrating(Scene):
    """Its `name` is that of a stored project, and `flags` are what its `resume` needs."""

    person = Returner
    promises = (
        promises.steering_is_applied_once,
        promises.finished_work_is_kept,
        a_migrated_folder_opens_whole,
        old_work_is_not_done_again,
    )
    moment = None

    flags: tuple


@contextmanager
def migration(place, rng, size=None, stored=STORED[0]):
    """Its size is that of the stored run."""
    project = place / "project"
    shutil.copytree(_TESTS / stored, project)
    witness = Witness(project / "run" / DATABASE, place / "sightings", sees="")
    with Server(latency=LATENCY) as server:
        flags = {
            "format_1/model": ("--base-url", server.url),
            "format_3/isolated": ("--allow", "write:{file}"),
        }
        yield Migrating(stored, project, project / "run", witness, 1, flags.get(stored, ()))
