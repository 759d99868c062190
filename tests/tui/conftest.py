import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress

import pytest
from textual import events

from cockpit.tui.app import Cockpit
from cockpit.tui.run.requests import RequestDialog
from harness import CockpitError, Run, Settings

SOURCES = {
    "a-intro.md": ("Welcome", "team", "The checkout team meets on Monday."),
    "b-outage.md": ("The outage", "incident", "Checkout failed because a migration locked orders."),
    "c-banner.md": ("Spring banner", "marketing", "The banner is green this year."),
    "d-mail.md": ("Newsletter", "marketing", "Most readers open it on a phone."),
    "e-drill.md": (
        "Rollback drill",
        "safety",
        "A rehearsed rollback stops checkout failing again.",
    ),
    "f-pager.md": ("Pager review", "safety", "Priya was paged at noon."),
}


class Person:
    """Sits at the screen: presses keys, and waits until something can be seen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def view(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def draft(self):
        return self.app.run_screen.steering.box.text

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(lambda: not self.app.keys_pending or self.app.return_code is not None)

    def type(self, text):
        """All at once, as over a slow link. A newline is Enter, and \\b is Backspace."""
        for character in text:
            named = {"\n": "enter", "\b": "backspace", "/": "slash"}.get(character, character)
            self.app.post_message(events.Key(named, character))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline, f"it never came to pass:\n{self.view}"
            await asyncio.sleep(0.03)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.view for text in texts))

    async def loses_sight_of(self, text):
        await self.until(lambda: text not in self.view)

    async def can_answer(self):
        await self.until(
            lambda: isinstance(self.app.screen, RequestDialog) and self.app.screen.ready
        )

    async def left(self):
        await self.until(lambda: self.app.return_code is not None)
        assert self.app.return_code == 0


@pytest.fixture
def screen():
    @asynccontextmanager
    async def sit(run, size=(120, 32)):
        async with Cockpit(run).run_test(size=size, notifications=True) as pilot:
            person = Person(pilot)
            if run:
                await person.until(lambda: pilot.app.run_screen and pilot.app.run_screen.frame)
            yield person

    return sit


@pytest.fixture
def runs(project):
    """Whatever loop a test leaves behind in the project is stopped."""
    yield
    for folder in Run.folders(project):
        with suppress(CockpitError), Run.open(folder) as run:
            run.stop()
            run.wait()


@pytest.fixture
def docs(project, runs):
    (project / "docs").mkdir()
    for name, (title, tag, text) in SOURCES.items():
        (project / "docs" / name).write_text(f"---\ntags: [{tag}]\n---\n# {title}\n\n{text}\n")
    return project / "docs"


@pytest.fixture
def research(docs):
    """A run that will pause after two of its six steps, by instruction #1."""
    run = Run.research("Why did checkout fail?", ["docs"], settings=Settings(jobs=1))
    run.steer("pause", at=2)
    return run


@pytest.fixture
def paused(research, until):
    research.start(attended=True)
    until(lambda: research.status().status == "paused")
    return research


@pytest.fixture
def finished(docs):
    run = Run.research("Why did checkout fail?", ["docs"], settings=Settings(jobs=1))
    run.start().wait()
    return run


@pytest.fixture
def task(project, runs):
    """Plans a task that would overwrite each of some files, and so must ask for each."""

    def plan(*names, content="new\n"):
        for name in names:
            (project / name).write_text("old\n")
        write = {"tool": "write", "args": {"path": "{file}", "content": content}}
        (project / "script.jsonl").write_text(json.dumps(write))
        in_place = Settings(isolate=False)
        return Run.task("Renew the files", each=["*.txt"], script="script.jsonl", settings=in_place)

    return plan
