"""Run folders as formats 2 and 3 stored them, laid out like those of `test_format_1.py`."""

import shutil
from pathlib import Path

import pytest

from harness import Run
from tests.journal.test_format_1 import as_far_as, records, started

STORED = Path(__file__).parents[1]


@pytest.fixture
def opened_whole(project, cockpit):
    """Copy one project here, see that it says what it said then, and return its command."""

    def command(*args):
        return cockpit(*args, "--run", "run")

    def copy(name):
        shutil.copytree(STORED / name, project, dirs_exist_ok=True)
        for path in (project / "expected").iterdir():
            then = records(path.read_text())
            assert as_far_as(records(command(path.stem, "--json").stdout), then) == then
        assert command("verify").returncode == 0
        return command

    return copy


def test_a_corrected_table_goes_on_and_keeps_its_corrections(opened_whole):
    command = opened_whole("format_2/table")
    done = command("resume", "--no-ui", "--json")
    assert (done.returncode, started(done)) == (0, ["S04"])
    cells = records(command("table", "--json").stdout)
    dates = {cell["step"]: cell["values"] for cell in cells if cell["question"] == "Q1"}
    assert (dates["S01"], dates["S04"]) == (["2014-05-21"], ["2017-08-30"])


def test_a_review_keeps_its_searches_works_and_verdicts(opened_whole):
    opened_whole("format_3/review")
    with Run.open("run") as run:
        assert "| openalex | melatonin |" in run.report()
        assert "screened out by “a study in humans”" in run.report()
        assert "author = {Sample, Bo}" in run.report("bib")


def test_an_isolated_step_applies_the_diff_that_it_had_kept(opened_whole, project):
    def timeouts():
        return [path.read_text().split()[2] for path in sorted(project.glob("config/*.ini"))]

    command = opened_whole("format_3/isolated")
    assert timeouts() == ["5", "5", "30"]
    done = command("resume", "--no-ui", "--json", "--trust", "--allow", "write:{file}")
    assert (done.returncode, timeouts()) == (0, ["5", "5", "5"])
    assert "proposal" not in [event["event"] for event in records(done.stdout)]
    with Run.open("run") as run:
        run.undo()
    assert timeouts() == ["30", "30", "30"]
