"""A refresh reads a run's lists again, and never drops an acceptance in silence."""

import shutil

import pytest

from harness import Run, Settings, Untrusted, UsageError

QUESTION = "Why did the pump fail?"


@pytest.fixture
def listing(project):
    for name in "abc":
        (project / f"{name}.txt").write_text(f"The pump failed on day {name}.\n")
    (project / "list").write_text("a.txt\n")
    return project / "list"


def refreshed(run):
    run.refresh()
    return run.start().wait()


def notices(run):
    return " ".join(event.detail for event in run.events() if event.event == "notice")


def test_an_acceptance_stands_until_a_list_brings_something_new(listing, tmp_path):
    with Run.research(QUESTION, ["@list"]) as run:
        run.start().wait()
        run.accept()
        assert refreshed(run).status == "accepted" and run.verify() == []

        outside = tmp_path / "more"
        outside.mkdir()
        (outside / "d.txt").write_text("The pump failed again.\n")
        listing.write_text(f"b.txt\na.txt\n{outside}\n")
        ended = refreshed(run)
        assert (ended.status, ended.counts["done"]) == ("candidate_ready", 3)
        assert "accept it again" in notices(run)

        listing.unlink()
        (outside / "e.txt").write_text("The pump failed once more.\n")
        assert refreshed(run).counts["done"] == 4
        assert "@list is gone" in notices(run)


def test_a_tasks_list_gains_files_and_words_and_a_skip_stands(listing, project):
    (project / "script").write_text('{"tool": "finish"}\n')
    listing.write_text("a.txt\nWrite one (file: one.txt)\n")
    with Run.task("Fix", each=["@list"], script="script", settings=Settings()) as run:
        run.steer("skip S02")
        run.start().wait()
        (project / "a.txt").unlink()
        listing.write_text(listing.read_text() + "b.txt\nWrite two (file: two.txt)\n")
        done = {step.source: step.state == "done" for step in refreshed(run).steps}
        assert done == {"a.txt": True, "one.txt": False, "b.txt": True, "two.txt": True}

        listing.write_text("b.txt\ntypo.txt\n")
        with pytest.raises(UsageError, match="line 2: no such file"):
            run.refresh()


def test_a_copied_run_reads_no_list_outside_the_project_unasked(listing, project, monkeypatch):
    outside = listing.rename(project.parent / "list")
    Run.research(QUESTION, [f"@{outside}"]).close()
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    with Run.open() as run, pytest.raises(Untrusted) as refusal:
        run.refresh()
    assert refusal.value.concerns == [f"list: @{outside}"]
