"""A finished run in which a person has a step redone, applies a failed diff, and undoes it all."""

from contextlib import contextmanager

from harness import Run
from tests.haul.diffs import Diffs
from tests.haul.evidence import SPOILT
from tests.haul.person import Person
from tests.haul.process import RESUME
from tests.haul.scene import CHECK

_APPLY, _UNDO = ("apply", "S02"), ("undo",)
# A redo with the very same result would write nothing.
_STAMP = ("shell", {"command": "mktemp -u > {file}.d/stamp"})


class Undoer(Person):
    """Gives each command again until it is acknowledged."""

    def __init__(self, scene, rng, whims=0):
        super().__init__(scene, rng, whims=0)
        self._to_do = [RESUME, _APPLY, _UNDO]
        with Run.open(scene.folder) as run:
            self.say(run, "redo S01")
        self.reopened["S01"] = 1

    def next_command(self, last):
        return self._to_do[0] if self._to_do else None

    def saw(self, life):
        if not life.is_loop:  # It writes the files of a finished step, at their word.
            self.reopened["S02" if life.command == _APPLY else "S01"] += 1
        # A second `apply` would be refused if the first got as far as its record.
        if life.code >= 0 or (life.command == _APPLY and not life.after.drafts):
            del self._to_do[0]


def a_command_does_what_it_says(life):
    if life.is_loop or life.code < 0:
        return
    if life.code:
        yield f"`{life.command[0]}` exited with {life.code}: {life.output[-300:]}"
    parts = [SPOILT] if life.command == _APPLY else life.after.parts
    for part in parts:
        if (pieces := set(life.scene.pieces(part))) != {life.command == _APPLY}:
            yield f"after `{life.command[0]}`, the files of {part} are changed: {pieces}"
    if life.command == _UNDO:
        yield from (f"{name} is left after `undo`" for name in life.scene.strays())


class Undoing(Diffs):
    person = Undoer
    promises = (*Diffs.promises, a_command_does_what_it_says)
    moment = "intents"


@contextmanager
def undo(place, rng, size=None):
    """It always has one step that is done, and one that has failed."""
    scene = Undoing.at("undo", place, rng, sees="os.rename")
    scene.write_parts(["part01", SPOILT])
    with scene.task(scene.script(_STAMP), checks=(CHECK,), allow=("write:**", "shell:*")) as run:
        assert [step.state for step in run.start().wait().steps] == ["done", "failed"]
    yield scene
