"""What format 4 makes of an earlier format's findings, rankings and report."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Run
from harness.journal import database
from harness.journal.research import evidence

STORED = Path(__file__).parents[1]
RESEARCH = ["format_1/research", "format_1/model", "format_2/table", "format_3/review"]


@pytest.fixture
def stored(project):
    """Copy a stored project here, change its database as it is, and open its run."""

    def restore(name, script=""):
        shutil.copytree(STORED / name, project, dirs_exist_ok=True)
        with closing(sqlite3.connect(project / "run/cockpit.db")) as db:
            db.executescript(script)
        return Run.open("run")

    return restore


@pytest.mark.parametrize("name", RESEARCH)
def test_the_ranked_findings_keep_their_order_and_scores(stored, name):
    with stored(name) as run:
        then = [json.loads(line) for line in run.folder.findings.read_text().splitlines()]
        now = [json.loads(line) for line in run.report("jsonl").splitlines()]
    assert then
    assert [{key: row[key] for key in then[0]} for row in now] == then


@pytest.mark.parametrize("name", RESEARCH)
def test_an_edit_of_the_stored_report_is_named(stored, name):
    with stored(name) as run:
        assert run.verify() == []
        report = run.folder.report
        report.write_text(report.read_text().replace("\n\n> ", "\n\n> Never: ", 1))
        problems = run.verify()
    assert "has a quote that the run does not: > Never:" in problems[0]
    assert problems[-1] == "report.md has been changed since the host wrote it"


def test_an_edit_of_the_stored_record_is_named(stored):
    with stored("format_2/table", "UPDATE steps SET state = 'failed' WHERE id = 'S04'") as run:
        assert any("true counts: 3 done · 0 skipped · 1 failed" in each for each in run.verify())


def test_a_run_that_was_killed_before_it_ranked_keeps_its_provisional_findings(stored):
    never_ranked = """
        DELETE FROM findings; DELETE FROM facts WHERE name = 'ranked';
        DROP TRIGGER events_no_delete; DELETE FROM events WHERE event = 'verification';
    """
    with stored("format_1/model", never_ranked) as run:
        quotes = {
            json.loads(line)["quote"] for line in run.folder.findings.read_text().splitlines()
        }
        assert {(f.quote, f.sure, f.score % 1) for f in run.findings()} == {
            (quote, True, 0) for quote in quotes
        }


@pytest.mark.parametrize(
    ("type", "values", "state"),
    [
        ("", ("dry; worn",), "found"),
        (" [names]", ("dry", "worn"), "found"),
        (" [dry|worn]", ("dry", "worn"), "unsure"),
    ],
)
def test_a_joined_answer_becomes_items_and_free_text_stays_whole(stored, type, values, state):
    script = f"""
        DROP TRIGGER revisions_no_update;
        UPDATE revisions SET changes = replace(changes, 'pump fail?', 'pump fail?{type}');
        UPDATE answers SET answer = 'dry; worn' WHERE answer != '';
    """
    with stored("format_1/model", script) as run:
        cell = next(row.cells[0] for row in run.table().rows if row.cells[0].findings)
    assert (cell.values, cell.state) == (values, state)
    assert all(item.findings == cell.findings for item in cell.items)


def test_old_corrections_become_items_and_still_cannot_be_changed(stored):
    with stored("format_2/table") as run, closing(sqlite3.connect(run.folder.database)) as db:
        [given], [confirmed] = (run.row(step).cells[0].items for step in ("S01", "S02"))
        assert (given.value, given.findings, confirmed.value) == ("2014-05-21", (), "2015-06-01")
        assert confirmed.findings[0].quote.startswith("This lease takes effect")
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            db.execute("UPDATE corrections SET note = 'changed'")


def test_text_that_ocr_read_and_abstracts_are_still_known(stored):
    scan = """
        UPDATE documents SET marks = '[[0, "page 1, by OCR"]]'
            WHERE hash IN (SELECT document FROM attempts WHERE step = 'S03');
        UPDATE documents SET gaps = 'abstract only: a.pdf is gone'
            WHERE hash IN (SELECT document FROM attempts WHERE step = 'S02');
    """
    with stored("format_2/table", scan) as run:
        cells = [run.row(step).cells[0] for step in ("S03", "S02")]
    assert [(cell.by_ocr, cell.abstract_only) for cell in cells] == [(True, False), (False, True)]


def test_joined_models_and_the_failure_of_a_full_text_become_values(stored):
    script = """
        UPDATE attempts SET model = 'a:one and b:two' WHERE step = 'S02';
        UPDATE documents SET gaps = 'abstract only: a.pdf: it is gone'
            WHERE hash IN (SELECT document FROM attempts WHERE step = 'S02');
        UPDATE documents SET gaps = 'abstract only'
            WHERE hash IN (SELECT document FROM attempts WHERE step = 'S03');
    """
    with stored("format_2/table", script) as run:
        with closing(database.connect(run.folder.database)) as db:
            read = {reading.step: reading for reading in evidence.readings(db)}
        report = run.report()
    assert read["S02"].models == ("a:one", "b:two")
    assert [read[step].full_text_failure for step in ("S02", "S03")] == ["a.pdf: it is gone", ""]
    assert "1 source read only in part" in report


@pytest.mark.parametrize("name", [*RESEARCH, "format_3/isolated"])
def test_a_note_is_whole_and_its_body_lacks_the_head(stored, name):
    with stored(name) as run:
        path = min(run.folder.notes.iterdir())
        attempt = run.attempts(path.stem)[-1]
        with closing(database.connect(run.folder.database)) as db:
            query = "SELECT note FROM attempts WHERE step = ? AND number = ?"
            [body] = db.execute(query, (attempt.step, attempt.number)).fetchone()
    assert attempt.note == path.read_text()
    assert attempt.note.startswith(f"# {path.stem} ")
    assert body.strip()
    assert not body.lstrip().startswith(("# ", "Source: "))
