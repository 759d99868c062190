"""Batches, on the screen."""

from harness import Run, Settings
from tests.models.server import Server


async def test_the_header_shows_what_is_out(screen, project, runs):
    (project / "a.txt").write_text("The pump failed when a valve stuck.\n")
    with Server() as server:
        settings = Settings(model="openai:stand-in", base_url=server.url, batch=True, order="given")
        async with screen(Run.research("Why?", ["a.txt"], settings=settings)) as person:
            await person.press("ctrl+r")
            await person.sees("1 out since")
            person.app.shown.stop()
            await person.loses_sight_of("out since")
