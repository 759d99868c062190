"""A review whose sources a person includes and excludes, and now and then unjudges."""

import re
from contextlib import contextmanager

from harness import Run
from tests.haul.claims import reports
from tests.haul.promises import PROMISES
from tests.haul.research import table
from tests.haul.research.reviewer import Reviewer, Word
from tests.haul.scene import Scene


class Screener(Reviewer):
    """`verdicts` has those that were acknowledged: for each step, whether it is included."""

    verbs = ("include", "include", "exclude", "exclude", "unjudge")

    def __init__(self, scene, rng, whims=14):
        super().__init__(scene, rng, whims)
        self.verdicts = {}

    def _choose(self, run, verb):
        steps = [step.id for step in run.status().steps]
        if verb == "unjudge":
            steps = sorted(self.verdicts)
        elif verb == "exclude":
            steps = steps[1:]  # Something must be left to read.
        return Word(verb, self._rng.choice(steps)) if steps else None

    def _remember(self, run, word):
        self.verdicts.pop(word.step, None)
        if word.verb != "unjudge":
            self.verdicts[word.step] = word.verb == "include"


def a_verdict_stands(life):
    given = life.person.verdicts
    if not life.is_loop and life.code > 0:
        yield f"`{' '.join(life.command)}` exited with {life.code}: {life.output[-300:]}"
    with Run.open(life.scene.folder) as run:
        stored = {step: verdict.included for step, verdict in run.verdicts().items()}
        said = reports(run)
    if stored != given:
        yield f"a person's verdicts were {given}, and the run has {stored}"
    true = (sum(given.values()), len(given) - sum(given.values()))
    for name, report in said.items():
        included = _total(r"\| Included by a person \| (\d+)", report)
        if (counted := (included, _total(r"\(by a person\) \| (\d+)", report))) != true:
            yield f"a person included and excluded {true}, and {name} counts {counted}"


def _total(pattern, report):
    return sum(map(int, re.findall(pattern, report)))


class Screened(Scene):
    person = Screener
    errands = ("include", "exclude", "unjudge", "include")
    promises = (*PROMISES, a_verdict_stands)


@contextmanager
def screening(place, rng, size=12):
    scene = Screened.at("screening", place, rng)
    table.plan(scene, size, screen=["the pump was in service"])
    yield scene
