"""Review by file: looking at steps, accepting and rejecting them, and mending them by hand."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import CheckResult, CockpitError, Status, StepState
from harness.changes import disk
from harness.task import ending
from tests.task.kit import ANYWHERE, CHECK, CONFIG, FIXED, call, events, finish, task, tree

FIX = call("edit", path="{file}", old="30", new="5")
A, B, C = (Path(f"{name}.json") for name in "abc")


@pytest.fixture(autouse=True)
def _three_files(project):
    for path in (A, B, C):
        path.write_text(CONFIG)


def finished(*lines, **settings):
    settings = {"allow": ANYWHERE, "checks": (CHECK,)} | settings
    run = task(*lines or [FIX], each=["*.json"], **settings)
    run.by = "ada"
    finish(run)
    return run


def verdicts(run):
    return [change.review for change in run.changes()]


def test_a_candidate_is_accepted_with_its_last_step():
    run = finished()
    assert run.select("accepted") == []
    run.accept("a.json")
    assert verdicts(run) == ["accepted", "", ""]
    assert run.select("unreviewed") == ["S02", "S03"]
    assert run.status().status == Status.CANDIDATE_READY
    assert "accepted by ada" in run.folder.report.read_text()
    run.accept("all")
    assert run.status().status == Status.ACCEPTED
    assert [(e.step, e.decided_by) for e in events(run, "step_reviewed")] == [
        (step, "ada") for step in ("S01", "S02", "S03")
    ]
    assert run.verify() == []


def test_a_rejected_step_is_put_back_at_once_and_redone_on_resume():
    run = finished()
    assert run.reject("keep it short", "b.json").files == ["b.json"]
    assert (A.read_text(), B.read_text()) == (FIXED, CONFIG)
    assert run.status().status == Status.REJECTED
    assert run.select("rejected") == ["S02"]
    assert "rejected by ada: keep it short" in run.folder.report.read_text()
    assert run.verify() == []
    assert finish(run).status == Status.CANDIDATE_READY
    assert (B.read_text(), list(run.plan().guidance)) == (FIXED, ["keep it short"])
    assert verdicts(run) == ["", "", ""]


def test_a_failed_step_that_is_mended_by_hand_becomes_done():
    B.write_text(CONFIG.replace("3\n", "4\n"))
    run = finished()
    assert run.status().status == Status.BLOCKED
    assert "retry rule changed" in run.recheck("failed").refused["S02"]
    B.write_text(FIXED)
    receipt = run.recheck("failed")
    assert (receipt.steps, receipt.files) == (["S02"], ["b.json"])
    assert run.step("S02").state == StepState.DONE
    assert run.status().status == Status.CANDIDATE_READY
    assert '+  "retries": 3' in run.report("patch")
    assert "This includes a hand edit by ada." in run.folder.report.read_text()
    assert run.diff("S02").startswith("# S02 b.json: changed, mended by hand by ada\n")
    assert run.verify() == []


def test_a_rejected_result_does_not_come_back_when_the_redo_fails():
    run = finished()
    run.accept("all")
    run.reject("no", "a.json")
    run.configure(checks=("test {file} != a.json",), restore_failed=True)
    assert finish(run).status == Status.BLOCKED
    assert (A.read_text(), run.step("S01").state) == (CONFIG, StepState.FAILED)
    assert verdicts(run) == ["", "accepted", "accepted"]
    assert "a.json" not in run.report("patch")


def test_an_acceptance_holds_for_one_result_only():
    run = finished()
    run.accept("all")
    run.steer("redo a.json")
    finish(run)
    run.undo("b.json")
    assert verdicts(run) == ["", "", "accepted"]
    assert run.status().status == Status.UNDONE
    C.write_text(FIXED + "\n")
    run.recheck()
    assert verdicts(run) == ["", "", ""]


def test_accepting_the_whole_run_accepts_its_steps():
    run = finished()
    run.accept()
    assert (run.select("unreviewed"), events(run, "step_reviewed")) == ([], [])


def test_only_a_step_that_is_done_can_be_accepted():
    run = finished(checks=("test {file} != a.json",))
    with pytest.raises(CockpitError, match="S01: failed"):
        run.accept("a.json")
    with pytest.raises(CockpitError, match="only a candidate"):
        run.accept()
    assert run.accept("all").passed_over == ["S01"]
    assert run.status().status == Status.BLOCKED


def test_a_step_that_a_hand_edit_overlaps_is_not_rejected_in_part():
    run = finished(FIX, call("write", path="{file}.bak", content=""))
    mine = FIXED.replace("5,", "5, ")
    A.write_text(mine)
    receipt = run.reject("no", "all")
    assert (receipt.steps, list(receipt.refused)) == (["S02", "S03"], ["S01"])
    assert (A.read_text(), Path("a.json.bak").exists()) == (mine, True)
    assert run.status().reason == "2 steps to redo: no"
    finish(run)
    assert list(run.plan().guidance) == ["no"]


def test_steps_that_share_a_file_go_back_latest_first():
    Path("log").write_text("end")
    run = finished(call("edit", path="log", old="end", new="{file} end"), checks=())
    assert "changed since, by S03" in run.reject("no", "S01").refused["S01"]
    assert not run.reject("no", "all").refused
    assert Path("log").read_text() == "end"


def test_a_file_that_its_step_never_changed_can_be_mended():
    run = finished(call("stop", reason="too hard"), checks=("true",))
    A.write_text(FIXED)
    receipt = run.recheck()
    assert (receipt.steps, receipt.files) == (["S01"], ["a.json"])
    assert "none of its files has been changed" in receipt.refused["S02"]
    assert '-  "timeout": 30,\n+  "timeout": 5,' in run.report("patch")
    assert run.status().reason.startswith("2 steps failed")
    assert run.verify() == []


def test_a_hand_edit_that_breaks_the_check_fails_the_step():
    run = finished()
    run.accept("all")
    A.write_text("{}")
    assert "timeout is not 5" in run.recheck().refused["S01"]
    assert (run.status().status, verdicts(run)[0]) == (Status.BLOCKED, "")
    A.write_text(FIXED)
    assert run.recheck("failed").steps == ["S01"]


def test_a_checkout_that_lacks_an_edit_is_no_hand_edit():
    run = finished(checks=("true",))
    A.write_text(CONFIG)
    assert "lacks the run's edit" in run.recheck().refused["S01"]
    assert run.missing_edits() == ["a.json"]


def test_a_recheck_runs_the_final_check_of_a_blocked_run_again():
    run = finished(final_checks=("test -e mended",))
    assert run.status().status == Status.BLOCKED
    Path("mended").touch()
    run.recheck()
    assert run.status().status == Status.CANDIDATE_READY


def test_a_step_is_mended_while_the_run_is_paused(until):
    A.write_text("30")
    run = task(FIX, each=["*.json"], allow=ANYWHERE, checks=(CHECK,))
    run.steer("pause", at=1)
    run.start(attended=True)
    until(lambda: run.status().status == Status.PAUSED)
    A.write_text(FIXED)
    assert run.recheck().passed_over == ["S02", "S03"]
    run.accept("done")
    run.unpause()
    assert run.wait().status == Status.CANDIDATE_READY
    assert (verdicts(run), run.verify()) == (["accepted", "", ""], [])


def test_a_programs_own_check_cannot_be_left_out_of_a_recheck():
    class IsFixed:
        name = "is fixed"

        async def run(self, root, file):
            return CheckResult((root / file).read_text() == FIXED)

    run = task(call("finish"), each=["a.json"])
    finish(run, checks=[IsFixed()])
    A.write_text(FIXED)
    with pytest.raises(CockpitError, match="is fixed"):
        run.recheck()
    assert run.recheck(checks=[IsFixed()]).steps == ["S01"]


def test_a_failed_isolated_step_shows_its_draft_until_it_is_mended():
    B.write_text(CONFIG.replace("3\n", "4\n"))
    run = finished(isolate=True)
    assert run.diff("failed").startswith("# S02 b.json: not applied\n--- b.json\n")
    assert run.changes("failed")[0].files == ("b.json",)
    B.write_text(FIXED)
    assert run.recheck("failed").files == ["b.json"]
    assert "not applied" not in run.diff()
    assert (run.status().status, run.verify()) == (Status.CANDIDATE_READY, [])


def test_an_isolated_step_is_rejected_whole_and_redone_afresh():
    before = tree(Path())
    command = "mkdir -p made && cp {file} made/{file} && chmod +x {file}"
    run = finished(FIX, call("shell", command=command), isolate=True)
    after = tree(Path())
    assert len(after) == 7
    assert not run.reject("again", "all").refused
    assert tree(Path()) == before
    assert finish(run).status == Status.CANDIDATE_READY
    assert tree(Path()) == after


def test_an_isolated_step_that_waits_shows_its_diff_and_has_no_result_yet():
    run = finished(isolate=True, allow=(), approvals="defer")
    assert run.diff("a.json").startswith("# S01 a.json: not applied\n")
    with pytest.raises(CockpitError, match="answer its request"):
        run.accept("a.json")


def test_a_mended_step_is_not_said_to_have_run_under_later_guidance():
    run = finished()
    run.reject("keep it short", "b.json")
    finish(run)
    A.write_text(FIXED + "\n")
    assert run.recheck("a.json").files == ["a.json"]
    assert "**1 step** under “keep it short” (#1): S02" in run.report()
    assert run.select("before #1") == ["S01", "S03"]


class Killed(Exception):
    """Stands for a kill: nothing handles it."""


@pytest.mark.parametrize("selector", [None, "all"])
def test_half_an_undo_is_taken_back_before_the_run_is_accepted(selector, monkeypatch):
    run, write = finished(), disk.write_file

    def write_and_die(change):
        write(change)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(disk, "write_file", write_and_die)
        run.undo()
    assert run.status().status == Status.INTERRUPTED
    run.accept(selector)
    assert [path.read_text() for path in (A, B, C)] == [FIXED] * 3
    assert (run.status().status, run.verify()) == (Status.ACCEPTED, [])


def test_a_recheck_that_is_cut_off_before_the_final_check_leaves_no_candidate(monkeypatch):
    run = finished(final_checks=("! grep -q extra a.json",))
    A.write_text(FIXED + "extra\n")

    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(ending, "conclude", die)
        run.recheck("a.json")
    assert run.status().status == Status.BLOCKED
    assert "has not been run" in run.report()
    A.write_text(FIXED)
    run.recheck("a.json")
    assert run.status().status == Status.CANDIDATE_READY


def test_a_recheck_names_the_edits_that_it_does_not_take_in():
    C.write_text(" " * (disk.SIZE_LIMIT + 1))
    Path(".gitignore").write_text("*.log\n")
    Path("untouched.txt").write_text("old")
    run = finished()
    for path in (A, C, Path("helper.txt"), Path("debug.log")):
        path.write_text(FIXED + "\n")
    receipt = run.recheck()
    assert receipt.files == ["a.json"]
    assert receipt.remarks == ["changed since the run began, not taken in: c.json, helper.txt"]
    assert "has no copy of its file" in receipt.refused["S03"]


def test_a_hand_edit_of_a_large_file_is_taken_in():
    C.write_text("line\n" * 100_000)
    run = finished(call("finish"), checks=("true",))
    C.write_text("line\n" * 100_000 + "by hand\n")
    assert run.recheck().files == ["c.json"]
    assert "+by hand" in run.report("patch")


@pytest.mark.parametrize("edit", [C.unlink, lambda: C.write_text(FIXED)], ids=["gone", "edited"])
def test_a_step_does_not_pass_on_an_edit_that_cannot_be_recorded(edit):
    C.write_text(" " * (disk.SIZE_LIMIT + 1))
    run = finished(call("finish"), checks=("true",))
    assert run.recheck().refused == {}
    edit()
    assert "has no copy of its file" in run.recheck().refused["S03"]


def test_deleting_a_steps_file_or_one_that_it_added_is_a_hand_edit():
    run = finished([FIX, call("write", path="{file}.bak", content="old")], checks=("true",))
    Path("a.json.bak").unlink()
    B.unlink()
    receipt = run.recheck()
    assert (receipt.refused, receipt.files) == ({}, ["a.json.bak", "b.json"])
    assert "a.json.bak" not in run.report("patch")
    assert (run.status().status, run.missing_edits()) == (Status.CANDIDATE_READY, [])
    assert run.verify() == []


def test_a_recheck_names_the_deleted_and_moved_files_that_it_does_not_take_in():
    for name in ("earlier/gone.txt", "lib/helper.txt", "old.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    subprocess.run("git init -q && git add earlier lib old.txt", shell=True, check=True)
    Path("earlier/gone.txt").unlink()
    run = finished(checks=("true",))
    shutil.rmtree("lib")
    Path("old.txt").rename("new.txt")
    B.unlink()
    [remark] = run.recheck("a.json").remarks
    assert remark.endswith("not taken in: b.json, lib/helper.txt, new.txt, old.txt")


def test_a_file_that_its_step_failed_to_make_can_be_made_by_hand():
    Path("../steps.txt").write_text("Make it (file: new.json)\n")
    run = task(call("finish"), each=["@../steps.txt"], checks=(CHECK,))
    assert finish(run).status == Status.BLOCKED
    Path("new.json").write_text(FIXED)
    assert run.recheck().files == ["new.json"]
    assert run.status().status == Status.CANDIDATE_READY


def test_no_check_is_said_to_have_passed_if_every_step_was_skipped():
    run = task(FIX, each=["*.json"], checks=(CHECK,))
    run.steer("skip a.json, b.json, c.json")
    finish(run)
    assert [(e.checked, e.detail) for e in events(run, "verification")] == [
        (False, "no check had to run")
    ]
