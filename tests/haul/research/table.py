"""Runs whose table is corrected and asked about: offline, and with a model."""

import re
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from harness import Run, Settings
from tests.haul.claims import reports
from tests.haul.promises import PROMISES
from tests.haul.research import paying
from tests.haul.research.reviewer import Reviewer
from tests.haul.scene import LATENCY, QUESTION, Scene, write_sources
from tests.models.server import Server


def a_persons_word_stands(life):
    person = life.person
    if not life.is_loop and life.code > 0:
        yield f"`{' '.join(life.command)}` exited with {life.code}: {life.output[-300:]}"
    with Run.open(life.scene.folder) as run:
        table = run.table()
    reviewed = {
        (row.step.id, question.id): (cell.values, cell.by)
        for row in table.rows
        for question, cell in zip(table.questions, row.cells, strict=True)
        if cell.reviewed
    }
    for cell in sorted(reviewed.keys() | person.cells.keys()):
        if (now := reviewed.get(cell)) != (given := person.cells.get(cell)):
            yield f"a person's word on {cell} was {given}, and the table has {now}"
    excluded = {row.step.id for row in table.rows if row.exclusion}
    if excluded != person.excluded:
        yield f"a person excluded {sorted(person.excluded)}, and the table {sorted(excluded)}"


def no_followup_is_lost(life):
    with Run.open(life.scene.folder) as run:
        # Only the mark of a later correction may be added to an answer.
        kept = [replace(each, corrected=()) for each in run.followups()]
    for question, answer in life.person.answers.items():
        if answer is None or replace(answer, corrected=()) not in kept:
            yield f"the answer to {question!r} was acknowledged and is lost"
        elif answer.failure:
            yield f"{question!r} got no answer: {answer.failure}"
        elif life.ended and question not in life.file("report.md"):
            yield f"the report leaves out the follow-up {question!r}"
    if life.ended and not all(row.answered for row in life.after.followups):
        yield "the run ended with a follow-up still waiting"


def a_spot_check_is_counted_truly(life):
    """They only ever confirm a cell of its column, so just an excluded one is wrong."""
    person = life.person
    with Run.open(life.scene.folder) as run:
        checks, said = run.status().accuracy, reports(run)
    if (drawn := checks[0].steps if checks else ()) != person.sample:
        yield f"the sample was {person.sample}, and is now {drawn}"
    if not drawn or checks[0].lapsed:
        return
    right = {step for step in drawn if (step, "Q1") in person.cells} - person.excluded
    reviewed = right | person.excluded.intersection(drawn)
    number, verb = (len(right), "w") if len(reviewed) == len(drawn) else (len(reviewed), "reviewed")
    for name, report in said.items():
        if not re.search(rf"(?m)^{number} of {len(drawn)} cells? drawn at random {verb}", report):
            yield f"of {drawn}, {len(right)} of {len(reviewed)} were right, unlike in {name}"


def a_source_has_each_of_its_rows_once(life):
    with Run.open(life.scene.folder) as run:
        for row in run.table().rows:
            if row.step.state == "done" and (rows := row.cells[2].rows) != paying.ROWS:
                yield f"{row.step.id} is done, and its rows are {rows}"


class Corrected(Scene):
    person = Reviewer
    errands = ("spot-check", "confirm", "confirm", "set", "exclude", "redo")
    promises = (
        *PROMISES,
        a_persons_word_stands,
        no_followup_is_lost,
        a_spot_check_is_counted_truly,
    )


class Paid(Corrected):
    errands = ("confirm", "followup", "redo")
    promises = (*Corrected.promises, *paying.PROMISES, a_source_has_each_of_its_rows_once)

    @cached_property
    def model(self):
        return paying.Model(self.witness)

    def is_really_done(self, part, seen):
        return seen >= {"read", "spend"}


@contextmanager
def corrections(place, rng, size=12):
    scene = Corrected.at("corrections", place, rng)
    plan(scene, size)
    yield scene


@contextmanager
def followups(place, rng, size=6):
    scene = Paid.at("followups", place, rng)
    with Server(scene.model, latency=LATENCY) as server:
        plan(
            scene,
            size,
            "What happened? [rows: thing, event]",
            model="openai:stand-in",
            base_url=server.url,
        )
        yield scene


def plan(scene, size, *more_questions, **settings):
    Run.research(
        QUESTION,
        write_sources(scene.project, size),
        ask=["After how long did it fail? [duration]", *more_questions],
        settings=Settings(jobs=scene.jobs, order="given", **settings),
        folder=scene.folder,
        root=scene.project,
    ).close()
