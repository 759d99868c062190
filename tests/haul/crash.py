"""The crash test: kill real runs, and check the promises after each life.

    python -m tests.haul.crash --kills 1000 --workers 2     at random moments
    python -m tests.haul.crash --every-point --workers 2    at each action of a small run in turn

A seed fixes a trial's scenario, its person's choices and its kills, but not how they interleave
with the loop. The folder of a trial that fails is kept.
"""

import argparse
import itertools
import math
import multiprocessing
import py_compile
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from harness.journal.migrations import MIGRATIONS
from tests.haul import leftovers, process, promises
from tests.haul.evidence import Journal, committed
from tests.haul.promises import Life
from tests.haul.research.migration import LOOK
from tests.haul.scenarios import SCENARIOS

_PATIENCE = 120  # seconds for one life
_MOST_KILLS = 25  # of one run
_MOST_LIVES = 60
_SMALL = 2  # steps of a run that is killed at every point
_SECONDS_BETWEEN_TOTALS = 30
_EVENTS_COUNTED = {
    "unknown outcomes": "outcome_unknown",
    "waits for a model": "run_waiting",
    "spot checks": "spot_check_drawn",
}


@dataclass
class Result:
    """`landed` counts the kills by where they fell, and `checked` what the checks went through."""

    broken: list = field(default_factory=list)
    landed: Counter = field(default_factory=Counter)
    checked: Counter = field(default_factory=Counter)


def trial(scenario, seed, place, kills=_MOST_KILLS, fault=None):
    """Take one run to its end through at most so many kills, or until a promise is broken."""
    rng = random.Random(f"{scenario} {seed}")

    def doom(command, number, killed):
        return _random_doom(rng, scene, command) if killed < kills else {}

    with SCENARIOS[scenario](place, rng) as scene:
        return to_the_end(scene, scene.person(scene, random.Random(rng.random())), doom, fault)


def trial_at(scenario, point, place, seed=0):
    """Take a small run to its end through one kill, at a point: (which command, which action)."""

    def doom(command, number, killed):
        if number != point[0]:
            return {}
        return {"watchers": [process.At(point[1], process.die, whole_commits=True)]}

    with SCENARIOS[scenario](place, random.Random(seed), size=_SMALL) as scene:
        person = scene.person(scene, random.Random(f"{seed} {point}"), whims=0)
        return to_the_end(scene, person, doom)


def to_the_end(scene, person, doom, fault=None):
    """Run the person's commands. `doom(command, its number, kills so far)` says how each dies."""
    result, command = Result(), person.next_command(None)
    for number in range(1, _MOST_LIVES + 1):
        killing = doom(command, number, result.landed.total())
        life = live(scene, person, command, fault=fault, **killing)
        if life.code == -signal.SIGKILL:
            result.landed[landing(life)] += 1
        result.checked.update(endings=int(life.ended), commands=1)
        result.broken = promises.broken(life)
        if result.broken or not (command := person.next_command(life)):
            break
    else:
        result.broken = [("progress", f"the run has not ended after {_MOST_LIVES} lives")]
    if life.after.format < len(MIGRATIONS):  # Every look at it was killed.
        return result
    result.checked.update(f"effects: {sighting.kind}" for sighting in life.sightings)
    result.checked.update(
        {
            "runs": 1,
            "instructions": len(person.said),
            "edits of plan.md": len(person.written),
            "approvals by a person": len(person.granted),
            **{what: len(life.after.named(event)) for what, event in _EVENTS_COUNTED.items()},
            "batches": len(life.after.batches),
            "repair steps": sum(not step.source for step in life.after.steps),
            "later rounds of errors": len(life.after.error_rounds[1:]),
        }
    )
    return result


def _random_doom(rng, scene, command):
    """Each way goes by work done, so that a slow machine does not get only early kills."""
    if scene.moment and rng.random() < 0.25:
        number = rng.randint(1, 12)
        return {"watchers": [process.AfterNew(scene.witness.database, scene.moment, number)]}
    if command[0] != process.RESUME[0]:  # It is short, and should often get to its end.
        most = 300 if command == LOOK else 100 if command[0] == "accept" else 50
        return {"watchers": [process.At(rng.randint(1, most), process.die)]}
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
    pids = psutil.pids()
    loop = process.launch(scene.folder, scene.witness, *watchers, command=command, fault=fault)
    deadline = time.monotonic() + _PATIENCE
    try:
        while loop.is_alive() and (new := committed(database)[0] - len(before.events)) < events:
            assert time.monotonic() < deadline, f"the loop hangs, in {scene.folder}"
            if new and command[0] == process.RESUME[0]:
                person.act()
            loop.join(person.pace if events == math.inf else 0.01)
        loop.join(seconds)
    finally:
        loop.kill()
        loop.join()
    left = leftovers.after_a_command(scene.folder.parent, pids)
    sightings = scene.witness.sightings()
    after = Journal(database)
    fresh = sightings[seen:]
    life = Life(scene, person, before, after, sightings, fresh, edits, loop.exitcode, command, left)
    person.saw(life)
    return life


def landing(life):
    journal = life.after
    if journal.format < len(MIGRATIONS):
        return f"a migration from format {journal.format}"
    if not life.is_loop:
        words = [life.command[0], *{"--squash", "--branch"}.intersection(life.command)]
        return f"in `{' '.join(words)}`" + ", with a change cut off" * bool(journal.intents)
    calls = journal.calls[len(life.before.calls) :]
    running = {step.id for step in journal.steps if step.state == "running"}
    unanswered = [t for t in journal.turns if t.step in running and t.ok is None]
    trying = {t.tool for t in unanswered if t.intent}
    places = {
        "starting": not life.new("run_started"),
        "after the ending": life.ended,
        "a wait for the model": journal.run[0].wait,
        "a diff being applied": "finish" in trying and journal.intents,
        "a POST with no receipt": "http" in trying,
        "a diff being taken back": journal.intents and not unanswered,
        "a file's change with no receipt": journal.intents,
        "a batch with no receipt": any(not (b.handle or b.ended_at) for b in journal.batches),
        "a batch out": any(not batch.ended_at for batch in journal.batches),
        "a call to the model in flight": any(call.answer is None for call in calls),
        "an instruction not yet merged": journal.queued,
        "the repair step": any(step.id in running and not step.source for step in journal.steps),
        "elsewhere in a step": running,
        "a request open": any(row.answer is None for row in journal.approvals),
        "between steps": journal.due,
        "a round of errors, or its ending": journal.error_rounds,
        "checking the combined result, or after": journal.run[0].job == "task",
        "writing the report": True,
    }
    return next(place for place, holds in places.items() if holds)


class RandomKills:
    """Hands out trials of each scenario in turn, until the kills that they may make are enough."""

    def __init__(self, scenarios, seed, kills):
        self._trials = ((name, n) for n in itertools.count(seed) for name in scenarios)
        self._left = kills

    def take(self):
        if not (kills := min(self._left, _MOST_KILLS)):
            return None
        self._left -= kills
        name, seed = next(self._trials)
        return trial, name, seed, {"kills": kills}

    def finish(self, job, result):
        self._left += job[3]["kills"] - result.landed.total()


class EveryPoint:
    """Hands out each point of each scenario. A command that outlives its kill has no more."""

    def __init__(self, scenarios, seed, stride):
        self._first, self._stride = (stride + 1) // 2, stride
        self._ready, self._seed = [(name, (1, self._first)) for name in scenarios], seed

    def take(self):
        return (trial_at, *self._ready.pop(0), {"seed": self._seed}) if self._ready else None

    def finish(self, job, result):
        _, name, (command, action), _ = job
        if result.landed:
            self._ready.append((name, (command, action + self._stride)))
        elif command < result.checked["commands"]:
            self._ready.append((name, (command + 1, self._first)))
        else:
            print(f"{name}: every point is done", flush=True)


def _work(run, scenario, which, options):
    place = Path(tempfile.mkdtemp(prefix="crash-")).resolve()
    try:
        result = run(scenario, which, place, **options)
    except Exception as error:  # One trial's hang or crash must not cost a long test its figure.
        result = Result([("the trial itself", repr(error))])
    for check, problem in result.broken:
        print(f"{scenario} {which}: {check}: {problem} ({place})", flush=True)
    if not result.broken:
        shutil.rmtree(place)
    return result


def _results(jobs, workers):
    """Each trial's scenario and result, as they come."""
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        running = {}
        while True:
            while len(running) < workers and (job := jobs.take()):
                running[pool.submit(_work, *job)] = job
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                jobs.finish(job, future.result())
                yield job[1], future.result()


def _print_totals(total, kills, seconds):
    each = ", ".join(f"{name} {n:,}" for name, n in kills.items())
    head = f"{kills.total():,} kills, {len(total.broken):,} objections, in {seconds:,.0f} s"
    print(f"{head} ({each}; {total.checked['runs']:,} runs)", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--kills", type=int, default=100)
    mode.add_argument("--every-point", action="store_true")
    parser.add_argument("--stride", type=int, default=1, help="take only every Nth point")
    parser.add_argument("--workers", type=int, default=1, help="trials at a time")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--scenario", choices=SCENARIOS, action="append")
    options = parser.parse_args()
    py_compile.compile(__file__)  # multiprocessing runs this module again in every life.
    scenarios = options.scenario or list(SCENARIOS)
    if options.every_point:
        jobs = EveryPoint(scenarios, options.seed, options.stride)
    else:
        jobs = RandomKills(scenarios, options.seed, options.kills)
    total, kills = Result(), Counter()
    started = printed = time.monotonic()
    for scenario, result in _results(jobs, options.workers):
        total.broken += result.broken
        total.landed += result.landed
        total.checked += result.checked
        kills[scenario] += result.landed.total()
        if time.monotonic() > printed + _SECONDS_BETWEEN_TOTALS:
            printed = time.monotonic()
            _print_totals(total, kills, printed - started)
    _print_totals(total, kills, time.monotonic() - started)
    tables = {
        "Points" if options.every_point else "Kills": kills,
        "Kills landed": total.landed,
        "Checked": total.checked,
    }
    for title, counts in tables.items():
        print(f"\n{title}", *(f"{n:>7,}  {what}" for what, n in counts.most_common()), sep="\n")
    return bool(total.broken)


if __name__ == "__main__":
    sys.exit(main())
