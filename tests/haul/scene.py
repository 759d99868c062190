"""What a scenario gives the crash test: a run, its project, and a witness of its effects."""

from dataclasses import dataclass
from pathlib import Path

from harness.core.folder import DATABASE
from tests.haul.evidence import Witness
from tests.haul.person import Person
from tests.haul.promises import PROMISES

QUESTION = "Why did the pump fail?"
LATENCY = 0.01

# The edit is not idempotent, so making it twice shows in the file.
UNTICKED, TICKED = "end\n", "tick\nend\n"
CHECK = "grep -q tick {file} && ! grep -q spoilt {file}"


@dataclass(frozen=True)
class Scene:
    """One run and its world. A scenario may subclass it, for its own `person` and `promises`.

    A new one of the rows `moment` begins what the scenario is about, which chance alone may miss.
    """

    person = Person
    promises = PROMISES
    moment = "events WHERE event = 'step_finished'"

    name: str
    project: Path
    folder: Path
    witness: Witness
    jobs: int

    @classmethod
    def at(cls, name, place, rng, sees="open"):
        folder = place / "run"
        witness = Witness(folder / DATABASE, place / "sightings", sees)
        return cls(name, place / "project", folder, witness, rng.choice([1, 2, 4, 8]))

    def text_of(self, source):
        return (self.project / source).read_text()

    def is_really_done(self, part, seen):
        """Whether the world shows the step's work. `seen` are the kinds of its sightings."""
        if self.name != "task":
            return seen >= ({"read", "spend"} if self.name == "model" else {"read"})
        edited = (self.project / f"{part}.txt").read_text() == TICKED  # So never SPOILT.
        return edited and "call" in seen and (self.project / f"{part}.txt.sent").exists()


def write_sources(project, size):
    project.mkdir(parents=True, exist_ok=True)
    for n in range(1, size + 1):
        (project / f"part{n:02}.md").write_text(
            f"# Inspection of part{n:02}\n\nThe pump did fail after {n * 37} hours, when valve"
            f" {n} stuck.\n\nThe canteen was painted in week {n}.\n"
        )
    return sorted(path.name for path in project.glob("part*.md"))
