"""Fixtures for research with the stand-in model. A folder takes them in its conftest.py."""

import pytest

from harness import Run, Settings
from harness.events import Notice
from harness.models import ledger, retrying, waiting
from tests.models.server import Server


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_WAIT", 0.0005)
    monkeypatch.setattr(waiting, "SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(ledger, "LONGEST_REST", 0)


@pytest.fixture(params=["openai", "anthropic"])
def model(request):
    """The stand-in, by each protocol."""
    return f"{request.param}:stand-in"


class Research(Run):
    def finish(self):
        return self.start().wait()

    @property
    def notices(self):
        return "\n".join(event.detail for event in self.events() if isinstance(event, Notice))


@pytest.fixture
def research(project, server):
    """Plan a run on the stand-in over some texts, or over that many one-sentence sources."""
    made = []

    def plan(sources=1, *, ask=(), question="Why did the pump fail?", **settings):
        if isinstance(sources, int):
            sources = [f"The pump failed at station number {n}.\n" for n in range(sources)]
        if isinstance(sources, list):
            sources = {f"{number:03}.txt": text for number, text in enumerate(sources)}
        folder = project / f"sources{len(made)}"
        for name, text in sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        settings = {"model": "openai:stand-in", "base_url": server.url, "order": "given"} | settings
        made.append(
            Research.research(question, [folder.name], ask=ask, settings=Settings(**settings))
        )
        return made[-1]

    yield plan
    for run in made:
        run.close()


@pytest.fixture
def long_text():
    """That many sentences, all different, in paragraphs of five."""
    return lambda sentences: "".join(
        f"The inspector wrote entry {n} about the valves and the seals.{' ' if n % 5 else '|'}"
        for n in range(1, sentences + 1)
    ).replace("|", "\n\n")
