import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.events import EVENT_TYPES

REPO = Path(__file__).parent.parent
PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_each_example_runs(code, project):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_table_of_events_has_each_event_with_its_keys():
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|", (REPO / "docs/formats.md").read_text(), re.M)
    listed = {event: re.findall(r"`(\w+)`", keys) for event, keys in rows[1:]}
    assert listed == {
        event: [field.name for field in dataclasses.fields(kind) if not field.kw_only]
        for event, kind in EVENT_TYPES.items()
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
