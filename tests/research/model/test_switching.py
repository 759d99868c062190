"""A run whose model or converter changes partway, and the answers that it has stored."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Run, Status

ANSWER = "The sources agree."
MODEL = "openai:stand-in"
FORMAT_1 = Path(__file__).parents[2] / "format_1" / "model"


@pytest.fixture
def pause(until):
    def start_and_pause(run, at):
        run.steer("pause", at=at)
        run.start()
        until(lambda: run.status().status == "paused" and not run.status().counts["running"])

    return start_and_pause


def sql(run, statement, *values):
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.mark.parametrize("text", ["The pump failed in the frost.\n", "Lunch is at noon.\n"])
def test_an_answer_does_not_outlive_its_findings(research, project, text):
    run = research(2)
    run.finish()
    assert ANSWER in run.report()
    (project / "sources0/000.txt").write_text(text)
    run.configure(model=None, base_url=None)
    run.steer("redo S01")
    assert run.finish().status == Status.CANDIDATE_READY
    assert ANSWER not in run.report() + run.report("html") + run.folder.report.read_text()


def test_an_answer_stays_without_a_model_while_its_findings_do(research):
    run = research(2)
    run.finish()
    run.configure(model=None, base_url=None)
    run.finish()
    assert ANSWER in run.folder.report.read_text()


@pytest.mark.parametrize("budget", ["200k", "300k"])
def test_an_answer_stored_in_format_1_is_shown_and_not_paid_for_again(project, server, budget):
    shutil.copytree(FORMAT_1, project, dirs_exist_ok=True)
    with Run.open("run") as run:
        assert f"{ANSWER} [F1] [F2]" in run.report()
        run.trust()
        run.configure(base_url=server.url, budget=budget)
        run.steer("skip S03, S04")
        assert run.start().wait().status == Status.CANDIDATE_READY
        assert f"{ANSWER} [F1] [F2]" in run.folder.report.read_text()
    assert server.requests == []


def test_a_paused_offline_run_goes_on_with_a_model(research, server, pause):
    run = research(3, model=None, base_url=None, jobs=1)
    pause(run, at=1)
    run.configure(model=MODEL, base_url=server.url)
    run.unpause()
    assert run.wait().status == Status.CANDIDATE_READY
    assert ["number 0" in seen.text for seen in server.readings] == [False, False]
    assert f"Read by {MODEL}, and in part without a language model" in run.report()
    notes = [run.folder.note(step).read_text() for step in ("S01", "S02", "S03")]
    assert ["Read by" in note for note in notes] == [False, True, True]
    assert run.verify() == []


def test_a_paused_run_goes_on_without_its_model(research, server, pause):
    run = research(3, jobs=1)
    pause(run, at=1)
    run.configure(model=None, base_url=None)
    run.unpause()
    assert run.wait().status == Status.CANDIDATE_READY
    assert len(server.requests) == 1
    assert f"Read by {MODEL}, and in part without a language model" in run.report()
    assert run.verify() == []


def test_a_model_is_not_credited_with_what_was_read_before_it(research, server):
    run = research(2, model=None, base_url=None)
    run.finish()
    run.configure(model=MODEL, base_url=server.url)
    run.finish()
    assert "Read by" not in run.report()
    assert "A model wrote this answer from the quotes" in run.report()
    run.steer("ask Which station was it?")
    run.finish()
    note = run.folder.note("S01").read_text()
    assert "Q1: Provisional" in note
    assert f"Q2: Read by {MODEL}" in note


def test_verify_tells_when_the_named_model_was_never_called(research):
    run = research(1, model=None, base_url=None)
    run.finish()
    sql(run, "UPDATE attempts SET model = ?", MODEL)
    miscounted, *_, untrue, uncalled = run.verify()
    assert "true counts" in miscounted
    assert "who read the sources" in untrue
    assert uncalled == f"{MODEL} was never called for sources0/000.txt: redo S01"


def test_a_paused_run_takes_up_a_new_converter(research, pause):
    sources = {"a.odd": "The Pump failed in May.\n", "b.odd": "The Pump failed in June.\n"}
    run = research(sources, model=None, base_url=None, jobs=1, convert=("odd=tr A-Z a-z <",))
    pause(run, at=1)
    run.configure(convert=("odd=tr a-z A-Z <",))
    run.unpause()
    run.wait()
    quotes = {finding.quote for finding in run.findings()}
    assert quotes == {"the pump failed in may.", "THE PUMP FAILED IN JUNE."}
