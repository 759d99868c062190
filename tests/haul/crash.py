"""The crash test: kill real runs at random moments, and check the promises after each life.

    python -m tests.haul.crash --kills 1000

A seed fixes a trial's scenario, its person's choices and its kills, but not how they interleave
with the loop. The folder of a trial that fails is kept.
"""

import argparse
import itertools
import math
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.haul import process, promises
from tests.haul.evidence import Journal, committed
from tests.haul.promises import Life
from tests.haul.scenarios import SCENARIOS

_PATIENCE = 120  # seconds for one life
_MOST_KILLS = 25  # of one run
_MOST_LIVES = 60


@dataclass
class Result:
    """`landed` counts the kills by where they fell, and `checked` what the checks went through."""

    broken: list = field(default_factory=list)
    landed: Counter = field(default_factory=Counter)
    checked: Counter = field(default_factory=Counter)


def trial(scenario, seed, place, kills=_MOST_KILLS, fault=None):
    """Take one run to its end through at most so many kills, or until a promise is broken."""
    rng, result = random.Random(f"{scenario} {seed}"), Result()
    with SCENARIOS[scenario](place, rng) as scene:
        person = scene.person(scene, random.Random(rng.random()))
        command = person.next_command(None)
        for _ in range(_MOST_LIVES):
            doom = _doom(rng, command) if result.landed.total() < kills else {}
            life = live(scene, person, command, fault=fault, **doom)
            if life.code == -signal.SIGKILL:
                result.landed[landing(life)] += 1
            result.checked["endings"] += life.ended
            result.broken = promises.broken(life)
            if result.broken or not (command := person.next_command(life)):
                break
        else:
            result.broken = [("progress", f"the run has not ended after {_MOST_LIVES} lives")]
    result.checked.update(f"effects: {sighting.kind}" for sighting in life.sightings)
    result.checked.update(
        {
            "runs": 1,
            "instructions": len(person.said),
            "edits of plan.md": len(person.written),
            "approvals by a person": len(person.granted),
            "unknown outcomes": len(life.after.named("outcome_unknown")),
        }
    )
    return result


def _doom(rng, command):
    """Each way goes by work done, so that a slow machine does not get only early kills."""
    if command[0] != process.RESUME[0]:  # It is short, and should often get to its end.
        return {"watchers": [process.At(rng.randint(1, 20), process.die)]}
    return rng.choice(
        [
            {"watchers": [process.At(rng.randint(1, 250), process.die)]},
            {"watchers": [process.AfterEffect(rng.randint(1, 5), process.die)]},
            {"events": rng.randint(1, 60), "seconds": rng.uniform(0, 0.02)},
        ]
    )


def live(
    scene, person, command=process.RESUME, *, watchers=(), events=math.inf, seconds=0, fault=None
):
    """Run one command. It is killed from outside, `seconds` after so many `events`."""
    database = scene.witness.database
    before, seen, edits = Journal(database), len(scene.witness.sightings()), len(person.written)
    loop = process.launch(scene.folder, scene.witness, *watchers, command=command, fault=fault)
    deadline = time.monotonic() + _PATIENCE
    try:
        while loop.is_alive() and (new := committed(database)[0] - len(before.events)) < events:
            assert time.monotonic() < deadline, f"the loop hangs, in {scene.folder}"
            if new and command[0] == process.RESUME[0]:
                person.act()
            loop.join(0.01)
        loop.join(seconds)
    finally:
        loop.kill()
        loop.join()
    sightings = scene.witness.sightings()
    after = Journal(database)
    fresh = sightings[seen:]
    life = Life(scene, person, before, after, sightings, fresh, edits, loop.exitcode, command)
    person.saw(life)
    return life


def landing(life):
    if not life.is_loop:
        return f"in `{life.command[0]}`"
    journal = life.after
    calls = journal.calls[len(life.before.calls) :]
    running = {step.id for step in journal.steps if step.state == "running"}
    trying = {t.tool for t in journal.turns if t.step in running and t.intent and t.ok is None}
    places = {
        "starting": not life.new("run_started"),
        "after the ending": life.ended,
        "a POST with no receipt": "http" in trying,
        "a file's change with no receipt": trying,
        "a call to the model in flight": any(call.answer is None for call in calls),
        "an instruction not yet merged": journal.queued,
        "elsewhere in a step": running,
        "a request open": any(row.answer is None for row in journal.approvals),
        "between steps": journal.due,
        "writing the report": True,
    }
    return next(place for place, holds in places.items() if holds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--scenario", choices=SCENARIOS, action="append")
    options = parser.parse_args()
    total = Result()
    trials = ((s, n) for n in itertools.count(options.seed) for s in options.scenario or SCENARIOS)
    while (left := options.kills - total.landed.total()) > 0:
        scenario, seed = next(trials)
        place = Path(tempfile.mkdtemp(prefix=f"crash-{scenario}-{seed}-")).resolve()
        result = trial(scenario, seed, place, min(left, _MOST_KILLS))
        total.broken += result.broken
        total.landed += result.landed
        total.checked += result.checked + Counter({f"kills: {scenario}": result.landed.total()})
        for check, problem in result.broken:
            print(f"{scenario}, seed {seed}: {check}: {problem} ({place})", flush=True)
        if not result.broken:
            shutil.rmtree(place)
    print(f"{total.landed.total():,} kills, {len(total.broken):,} objections")
    for title, counts in (("Kills landed", total.landed), ("Checked", total.checked)):
        print(f"\n{title}", *(f"{n:>7,}  {what}" for what, n in counts.most_common()), sep="\n")
    return bool(total.broken)


if __name__ == "__main__":
    sys.exit(main())
