"""A run that finds its sources at two services, screens them and skims them."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from functools import cached_property
from urllib.parse import parse_qsl, urlsplit

from harness import Run, Settings
from tests.haul import promises
from tests.haul.evidence import PART, Journal
from tests.haul.person import Person
from tests.haul.research import paying
from tests.haul.scene import LATENCY, QUESTION, Scene
from tests.models.server import Server
from tests.research.literature.conftest import Library

_LATER = "find later pumps"
_UNFIT_PAPER = 1
_FILLER = "".join(f"\n\nThe canteen was painted again in week {week}." for week in range(130))


class Papers(Library):
    """Paper n is by `partNN`. `wrongs` has what was amiss with any search, as it arrived."""

    def __init__(self, scene):
        super().__init__()
        self._scene, self.wrongs = scene, []

    def answer(self, path, asked):
        if path.endswith(".txt"):
            number = int(path.removeprefix("/paper/").removesuffix(".txt"))
            self._scene.witness.note("call", _part(number), path)
            return self._file(number).read_bytes()
        self._check(path, asked)
        page = super().answer(path, asked)
        for work in page.get("results", ()):
            number = int(work["doi"].rpartition("P")[2])
            work["authorships"] = [{"author": {"display_name": _part(number)}}]
            unfit = f" {paying.UNFIT}" if number == _UNFIT_PAPER else ""
            text = f"The pump did fail when valve {number} stuck.{unfit}{_FILLER}\n"
            self._file(number).write_text(text)
        return page

    def handle_error(self, *_):
        """A client that was killed has hung up."""

    def _file(self, number):
        """It has the name of the paper's source, where the check of the quotes looks for it."""
        return self._scene.project / f"{_part(number)} 2020"

    def _check(self, path, asked):
        journal = Journal(self._scene.witness.database)
        service = "openalex" if path == "/works" else "europepmc"
        query = asked.get("search.title_and_abstract") or asked["query"]
        cursor = asked.get("cursor") or asked["cursorMark"]
        start = 0 if cursor == "*" else int(cursor)
        [search] = (row for row in journal.searches if (row.service, row.query) == (service, query))
        held = sum(row.search == search.id for row in journal.search_results)
        if start < held or search.cursor is None:
            self.wrongs.append(f"{service} was asked again for {query!r} from result {start}")
        # Only this very request counts: the other service's may arrive after the journal was read.
        audited = [_parameters(row) for row in journal.audit if row.tool == "search"]
        if audited.count(asked) <= self.searches.count(asked):
            self.wrongs.append(f"no audit row came before the search of {service} for {query!r}")


def _parameters(audit_row):
    [call] = json.loads(audit_row.effects)
    return dict(parse_qsl(urlsplit(call["url"]).query))


def _part(number):
    return f"part{number:03}"


class Seeker(Person):
    """Asks for one more search: at a whim, or else once the run has ended."""

    def next_command(self, last):
        if last and last.is_settled and _LATER not in self.said.values():
            with Run.open(self._scene.folder) as run:
                self.say(run, _LATER)
            return last.command
        return super().next_command(last)

    def _steer(self, run, status):
        if _LATER not in self.said.values() and self._rng.random() < 0.2:
            self.say(run, _LATER)
        elif status.steps:
            super()._steer(run, status)


def no_stored_page_is_asked_for_again(life):
    yield from life.scene.papers.wrongs


def each_work_found_gets_one_step(life):
    journal, size = life.after, life.scene.papers.size
    parts = Counter(PART.search(step.source)[0] for step in journal.steps)
    yield from (f"{part} has {times} steps" for part, times in parts.items() if times > 1)
    if not life.is_settled:
        return
    firsts = (0, 100) if _LATER in life.person.said.values() else (0,)
    wanted = {_part(first + n) for first in firsts for n in range(size)}
    if missing := wanted - parts.keys():
        yield f"the searches found {sorted(missing)}, and the plan lacks them"
    if len(journal.duplicates) != len(wanted):  # The second service has the same papers.
        yield f"{len(wanted)} works were found twice, and {len(journal.duplicates)} are counted so"


def screening_and_skimming_hold(life):
    for step in life.after.steps:
        is_unfit = _part(_UNFIT_PAPER) in step.source
        is_screened_out = step.reason.startswith("screened out")
        if (is_screened_out and not is_unfit) or (is_unfit and step.state == "done"):
            yield f"{step.source} is {step.state}, against its verdict"
    if not all(answer.skimmed for answer in life.after.answers):
        yield "a long source was read whole"


class Searching(Scene):
    person = Seeker
    promises = (
        # A download is a call too, and may be repeated.
        *(check for check in promises.PROMISES if check is not promises.no_effect_is_repeated),
        *paying.PROMISES,
        no_stored_page_is_asked_for_again,
        each_work_found_gets_one_step,
        screening_and_skimming_hold,
    )

    @cached_property
    def model(self):
        return paying.Model(self.witness)

    @cached_property
    def papers(self):
        return Papers(self)

    def is_really_done(self, part, seen):
        return seen >= {"call", "spend"}


@contextmanager
def search(place, rng, size=4):
    scene = Searching.at("search", place, rng)
    scene.project.mkdir(parents=True)
    with scene.papers as papers, Server(scene.model, latency=LATENCY) as server:
        papers.size = size
        settings = Settings(
            jobs=scene.jobs,
            model="openai:stand-in",
            base_url=server.url,
            screen=("the pump was in service",),
            skim=True,
        )
        Run.research(
            QUESTION,
            [],
            find=[f"openalex={papers.url}", f"europepmc={papers.url}"],
            settings=settings,
            folder=scene.folder,
            root=scene.project,
        ).close()
        threading.Thread(target=papers.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield scene
        finally:
            papers.shutdown()
