import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import CockpitError, Run, Settings, Untrusted, UsageError


@pytest.fixture
def docs(project):
    (project / "docs").mkdir()
    for number in range(4):
        (project / "docs" / f"{number}.txt").write_text(f"The pump failed on day {number}.\n")
    return "docs"


def research(docs, **options):
    return Run.research("Why did the pump fail?", [docs], **options)


@pytest.mark.parametrize(
    ("question", "source", "message"),
    [
        (" ", "docs", "question is empty"),
        ("Why?", "nowhere", "no such file"),
        ("Why?", "e", "no s"),
    ],
)
def test_a_wrong_call_leaves_nothing_behind(docs, project, question, source, message):
    (project / "e").mkdir()
    with pytest.raises(UsageError, match=message):
        Run.research(question, [source])
    assert not (project / ".cockpit").exists()


def test_the_latest_run_is_the_default(docs):
    first, second = research(docs), research(docs)
    assert Run.folders() == [second.folder.path, first.folder.path]
    assert Run.open().folder == second.folder
    assert Run.open(first.folder.path.name).folder == first.folder


def test_a_detached_loop_is_the_only_one_and_can_be_killed_and_resumed(docs, until):
    run = research(docs)
    run.steer("pause", at=2)
    run.detach()
    until(lambda: run.status().status == "paused")
    with pytest.raises(CockpitError, match="another loop"):
        Run.open().start()
    run.kill()
    assert run.status().status == "interrupted"
    assert run.start().wait().status == "candidate_ready"
    assert sum(event.event == "step_started" for event in run.events()) == 4


def test_follow_gives_every_event_in_order_and_ends_with_the_run(docs):
    run = research(docs).start()
    events = list(run.follow())
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert (events[0].event, events[-1].event) == ("run_started", "run_finished")


def test_a_stop_that_no_loop_saw_does_not_end_the_next_one(docs):
    run = research(docs)
    for stop in (run.stop, lambda: run.steer("stop")):
        with pytest.raises(CockpitError, match="not running"):
            stop()
    with run.folder.hold():
        run.stop()
    assert run.start().wait().status == "candidate_ready"


def test_only_a_candidate_is_accepted(docs):
    run = research(docs)
    with pytest.raises(CockpitError, match="only a candidate"):
        run.accept()
    run.start().wait()
    run.accept()
    with pytest.raises(CockpitError, match="was accepted"):
        run.start()
    assert run.status().status == "accepted"


def test_the_reason_for_a_rejection_becomes_guidance(docs):
    run = research(docs)
    run.start().wait()
    run.reject("skip the history, look at the valves")
    assert run.start().wait().counts["done"] == 4
    assert list(run.plan().guidance) == ["skip the history, look at the valves"]


def test_a_moved_project_resumes_without_being_asked(docs, project, monkeypatch):
    with research(docs, settings=Settings(allow=("net:localhost",))) as run:
        run.steer("stop", at=1)
        run.start().wait()
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    assert Run.open().start().wait().counts["done"] == 4


def test_a_copied_run_shows_its_grants_before_it_uses_them(docs, project, monkeypatch):
    research(docs, settings=Settings(allow=("read:/**",))).close()
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    run = Run.open()
    with pytest.raises(Untrusted) as refusal:
        run.start()
    assert refusal.value.concerns == ["grant: read:/**"]
    assert not run.alive
    run.trust()
    assert run.start().wait().status == "candidate_ready"


@pytest.mark.parametrize("statement", ["DELETE FROM {}", "UPDATE {} SET time = ''"])
@pytest.mark.parametrize("table", ["events", "audit"])
def test_the_record_cannot_be_rewritten(docs, table, statement):
    run = research(docs)
    run.start().wait()
    with (
        closing(sqlite3.connect(run.folder.database)) as db,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        db.execute(statement.format(table))


def test_a_run_folder_that_moved_alone_keeps_its_project(docs, project):
    with research(docs, folder="out") as run:
        run.steer("stop", at=1)
        run.start().wait()
    (project / "old").mkdir()
    assert Run.open((project / "out").rename("old/out")).start().wait().counts["done"] == 4


def test_a_copied_run_shows_the_sources_that_it_is_about_to_add(docs, project, monkeypatch):
    with research(docs) as run:
        run.steer("add /elsewhere/notes.md")
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    assert Run.open().concerns() == ["source to be added: /elsewhere/notes.md"]


def test_a_bare_string_is_a_list_of_one(project):
    (project / "a.txt").write_text("It was on Monday.")
    settings = Settings(checks="make test", final_checks="true", allow="net:a", convert="x=cat")
    assert (settings.checks, settings.final_checks) == (("make test",), ("true",))
    assert (settings.allow, settings.convert) == (("net:a",), ("x=cat",))
    with Run.research("Why?", "a.txt", ask="When?") as run:
        assert [question.text for question in run.plan().questions] == ["Why?", "When?"]
        assert run.configure(allow="write:*.md").allow == ("write:*.md",)


def test_a_task_has_no_estimate(project):
    with Run.task("Tidy up") as run, pytest.raises(UsageError, match="a task has no estimate"):
        run.estimate()


def test_every_public_call_of_a_run_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    public = {name for name in vars(Run) if not name.startswith("_")} - {"by"}
    assert "steer" in public
    assert {name for name in public if not re.search(rf"`(Run\.)?{name}`", manual)} == set()
