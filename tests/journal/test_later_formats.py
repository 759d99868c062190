"""Run folders as formats 2 to 4 stored them, laid out like those of `test_format_1.py`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Run
from harness.journal.migrations import MIGRATIONS, run_step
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


def test_a_report_that_counted_unjudged_sources_as_included_is_told(opened_whole):
    command = opened_whole("format_3/review")
    with closing(sqlite3.connect("run/cockpit.db")) as db, db:
        db.execute("DELETE FROM screenings WHERE verdict != 'out'")
    assert "does not say that 0 are included" in command("verify").stdout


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


def test_a_batch_that_was_out_is_still_known(opened_whole):
    opened_whole("format_4/batch")
    with Run.open("run") as run:
        assert [bool(batch.handle) for batch in run.status().batches] == [True]
        assert run.row("S01").cells[0].caveats == ("only at night",)


def test_screening_goes_on_with_the_records_that_nobody_has_judged(opened_whole):
    opened_whole("format_4/screening")
    with Run.open("run") as run:
        assert [step.id for step in run.to_screen(4)] == ["S02", "S04"]
        assert run.lookalikes("S02")


def test_a_round_of_errors_goes_on_from_its_open_request(opened_whole, project):
    command = opened_whole("format_4/errors")
    done = command("resume", "--no-ui", "--trust", "--allow", "write:{file}")
    assert (done.returncode, (project / "config/c.ini").read_text()) == (3, "timeout = 5\n")
    with Run.open("run") as run:
        assert [group.steps for group in run.failures()] == [("S02",)]
        assert "retries = 30" in run.show("S02").checks[0].output


@pytest.mark.parametrize("name", ["format_2/table", "format_3/review", "format_4/errors"])
def test_no_released_migration_has_changed_its_tables(name):
    schema = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    stored = f"{(STORED / name / 'run/cockpit.db').as_uri()}?immutable=1"
    with (
        closing(sqlite3.connect(stored, uri=True)) as then,
        closing(sqlite3.connect(":memory:")) as now,
    ):
        [format] = then.execute("PRAGMA user_version").fetchone()
        for migration in MIGRATIONS[:format]:
            for step in migration:
                run_step(now, step)
        assert now.execute(schema).fetchall() == then.execute(schema).fetchall()
