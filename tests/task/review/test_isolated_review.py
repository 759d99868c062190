"""Where isolated steps meet review: redo, rejection, mending by hand and undo."""

import subprocess
from pathlib import Path

import pytest

from harness import Propose, Run, Status
from tests.task.kit import ANYWHERE, finish, task

A, B = Path("a.txt"), Path("b.txt")
TEXT = "first\n\nmiddle\n\nlast\n"


@pytest.fixture(autouse=True)
def _two_files(project):
    for path in (A, B):
        path.write_text(TEXT)


class Editor:
    """Each step makes one edit of a.txt, and finishes."""

    def __init__(self, first):
        self.edits = {"S01": ("first", first), "S02": ("last", "second step")}

    async def propose(self, seen):
        if seen.turns:
            return Propose("finish", {})
        old, new = self.edits[seen.step]
        return Propose("edit", {"path": "a.txt", "old": old, "new": new})


def edited(each, **settings):
    run = task(each=[each], isolate=True, allow=ANYWHERE, **settings)
    finish(run, proposer=Editor("one"))
    return run


def redo(run, first):
    run.steer("redo S01")
    return finish(run, proposer=Editor(first))


def added(diff):
    return [line[1:] for line in diff.splitlines() if line[:1] == "+" and line[:3] != "+++"]


def test_a_redo_keeps_other_work_in_its_file_and_does_not_claim_it():
    run = edited("*.txt")
    A.write_text(A.read_text().replace("middle", "by hand"))
    assert redo(run, "two").status == Status.CANDIDATE_READY
    assert A.read_text() == "two\n\nby hand\n\nsecond step\n"
    assert added(run.diff("S01")) == ["two"]
    assert added(run.report("patch")) == ["two", "second step"]
    assert "something else changed" not in run.report("md")


def test_steps_that_took_turns_at_a_file_are_rejected_one_at_a_time():
    run = edited("*.txt")
    redo(run, "two")
    assert run.reject("no", "S01").steps == ["S01"]
    assert (A.read_text(), run.verify()) == (TEXT.replace("last", "second step"), [])
    assert added(run.report("patch")) == ["second step"]
    assert run.reject("no", "S02").steps == ["S02"]
    assert A.read_text() == TEXT


def test_an_undo_drops_a_failed_redo_and_the_step_starts_afresh():
    run = edited("a.txt", checks=["! grep -q bad {file}"])
    redo(run, "bad")
    run.undo()
    assert (run.diff("all"), A.read_text()) == ("", TEXT)
    assert finish(run, proposer=Editor("three")).status == Status.CANDIDATE_READY
    assert A.read_text() == TEXT.replace("first", "three")


def test_a_recheck_takes_in_what_a_formatter_makes_of_the_hand_edit():
    run = edited("a.txt", checks=["sed -i.bak s/rough/neat/ {file}; rm {file}.bak"])
    A.write_text(A.read_text() + "rough\n")
    assert run.recheck().steps == ["S01"]
    assert added(run.report("patch")) == ["one", "neat"]
    assert run.verify() == []


def test_a_recheck_drops_a_change_that_was_not_applied_only_if_it_passes_and_says_so():
    run = edited("a.txt", checks=["grep -q mended {file}"])
    A.write_text(TEXT + "no better\n")
    assert list(run.recheck().refused) == ["S01"]
    assert added(run.diff("all")) == ["one"]
    A.write_text(TEXT + "mended\n")
    [remark] = run.recheck().remarks
    assert remark.startswith("S01: its change that was not applied is dropped")
    assert added(run.diff("all")) == ["mended"]


def test_git_does_not_see_a_run_folder_in_the_project_and_still_sees_the_persons_files():
    subprocess.run(["git", "init", "-q"], check=True)
    Path("mine").mkdir()
    Path("mine/notes").touch()
    for folder in ("run", "mine"):
        with Run.task("Fix it", folder=folder):
            pass
    seen = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    assert "mine/notes" in seen and "run/" not in seen
