import json
from contextlib import ExitStack

import pytest

from harness import Run, Settings


@pytest.fixture
def research(project):
    """Plan a run over `sources`, or over a folder `docs` made from a dict of names and contents."""
    with ExitStack() as runs:

        def plan(question, sources, *, ask=(), **settings):
            if isinstance(sources, dict):
                for name, content in sources.items():
                    path = project / "docs" / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content if isinstance(content, bytes) else content.encode())
                sources = ["docs"]
            run = Run.research(question, sources, ask=ask, settings=Settings(**settings))
            return runs.enter_context(run)

        yield plan


@pytest.fixture
def findings():
    """The rows of a run's findings.jsonl."""
    return lambda run: list(map(json.loads, run.folder.findings.read_text().splitlines()))


@pytest.fixture
def events():
    """A run's events of one kind."""
    return lambda run, kind, after=0: [e for e in run.events(after) if e.event == kind]
