"""A run that reads through a batch service, which bills whatever it is sent."""

from collections import Counter
from contextlib import contextmanager
from functools import cached_property

from harness import Run, Settings
from tests.haul.evidence import PART
from tests.haul.person import Person
from tests.haul.promises import PROMISES
from tests.haul.scene import LATENCY, QUESTION, Scene, write_sources
from tests.models.server import Server


def nothing_is_paid_twice(life):
    """An ordinary call in flight is lost with its process. One in a batch never is."""
    readings = life.scene.server.readings
    paid = Counter((PART.search(s.source)[0], id) for s in readings for id in s.questions)
    for (part, question), times in paid.items():
        if times > 1 + life.person.reopened[life.after.step_of(part).id]:
            yield f"{question} was paid for {times} times in {part}"
    if not all(seen.batched for seen in readings):
        yield "a source was read at the full price"
    stored = sum(bool(call.batch and call.answer) for call in life.after.calls)
    if life.is_settled and stored != len(readings):
        yield f"the service billed {len(readings)} readings, and {stored} are stored"


class Waiter(Person):
    """Also stands for the time that a batch takes: it ends at one of their visits."""

    def act(self):
        super().act()
        for batch in self._scene.server.batches:
            if not batch.ended and (not self._whims or self._rng.random() < 0.2):
                batch.end()


class Batched(Scene):
    person = Waiter
    promises = (*PROMISES, nothing_is_paid_twice)
    moment = "batches"

    @cached_property
    def server(self):
        return Server(latency=LATENCY)


@contextmanager
def batch(place, rng, size=4):
    planned = Scene.at("batch", place, rng)
    # Every step may be out at once, so a kill may find them all unfinished.
    scene = Batched(**vars(planned) | {"jobs": size})
    with scene.server as server:
        model = rng.choice(["openai:stand-in", "anthropic:stand-in"])
        Run.research(
            QUESTION,
            write_sources(scene.project, size),
            settings=Settings(
                model=model, base_url=server.url, batch=True, jobs=planned.jobs, order="given"
            ),
            folder=scene.folder,
            root=scene.project,
        ).close()
        yield scene
