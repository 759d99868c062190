"""A run whose steps come from a command's errors, in two rounds."""

from contextlib import contextmanager

from harness import Run, Settings
from tests.haul.diffs import Diffs
from tests.haul.person import Person

# The last part is complained of only once all the others are ticked. Steps that run side by side
# each see one of them ticked, so it is their combined result that brings a second round.
_COMMAND = (
    'found=$(grep -L tick *.txt); first=$(echo "$found" | grep -v {last});'
    ' for file in ${{first:-$found}}; do echo "$file:1: not ticked"; done; test -z "$found"'
)


def each_round_is_begun_once(life):
    journal = life.after
    rounds = [(row.number, row.errors, row.instruction) for row in journal.error_rounds]
    before = [(row.number, row.errors, row.instruction) for row in life.before.error_rounds]
    if rounds[: len(before)] != before:
        yield f"the rounds were {before}, and are {rounds}"
    sources = [step.source for step in journal.steps]
    if len(set(sources)) < len(sources):
        yield f"a file has two steps among {sources}"
    if life.ended and journal.run[0].status == "candidate_ready":
        unticked = [f.name for f in life.scene.project.glob("*.txt") if "tick" not in f.read_text()]
        if unticked or journal.error_rounds[-1].errors_left:
            yield f"the run is a candidate, and errors are left or counted: {unticked}"


class Answerer(Person):
    """Only answers, since there is no step to steer until the command has run."""

    def __init__(self, scene, rng, whims=0):
        super().__init__(scene, rng, whims=0)


class Rounds(Diffs):
    person = Answerer
    promises = (*Diffs.promises, each_round_is_begun_once)
    moment = "error_rounds"


@contextmanager
def errors(place, rng, size=2):
    scene = Rounds.at("errors", place, rng, sees="os.rename")
    parts = [f"part{n + 11}" for n in range(size + 1)]
    scene.write_parts(parts)
    settings = Settings(
        each_error=_COMMAND.format(last=parts[-1]), jobs=size, approvals="wait", allow=("write:**",)
    )
    where = {"folder": scene.folder, "root": scene.project}
    Run.task("Tick each part", script=scene.script(), settings=settings, **where).close()
    yield scene
