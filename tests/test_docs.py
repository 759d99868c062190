import dataclasses
import re
import shlex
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


@pytest.mark.parametrize("name", ["first-table.md", "first-change.md"])
def test_each_walk_through_prints_what_it_shows(name, project, monkeypatch):
    """Each `sh` block prints the lines of the `text` block after it, or else just succeeds."""
    (project.parent / "gitconfig").write_text("[user]\nname = Ana\nemail = ana@example.test\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.parent / "gitconfig"))
    cockpit = f'cockpit() {{ {shlex.quote(sys.executable)} -m cockpit "$@"; }}\n'
    page = (REPO / "docs" / name).read_text()
    blocks = re.findall(r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", page, re.S)
    assert len(blocks) > 1
    for commands, shown in blocks:
        done = subprocess.run(["sh", "-ec", cockpit + commands], capture_output=True, text=True)
        printed = [line.split() for line in done.stdout.splitlines()]
        missing = [line for line in shown.splitlines() if line.split() not in printed]
        assert missing == [], done.stdout + done.stderr
        assert shown or done.returncode == 0, done.stderr


def test_the_table_of_events_has_each_event_with_its_keys():
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|", (REPO / "docs/formats.md").read_text(), re.M)
    listed = {event: re.findall(r"`(\w+)`", keys) for event, keys in rows[1:]}
    assert listed == {
        event: [field.name for field in dataclasses.fields(kind) if not field.kw_only]
        for event, kind in EVENT_TYPES.items()
    }


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, REPO / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_its_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
